"""A waterfall of tiers, each tried when those before it are not confident."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeAlias

from msgspec import Struct

from searchproof.core.words import words
from searchproof.files.corpus import Corpus
from searchproof.reference.verse.align import FIELD_LETTERS, QUERY_LETTERS, distances, within
from searchproof.reference.verse.fold import ROMANISED, Fold, Rule, plain, plain_words
from searchproof.reference.verse.fuzzy import Fuzzy
from searchproof.reference.verse.index import IndexedField, TextIndex
from searchproof.reference.verse.reader import Reader

Scored: TypeAlias = list[tuple[int, float]]  # rows, each with how good a match it is for its tier, up to 1

_QUERY_CHARACTERS = 20_000  # the rest is read only to find a row with the very same words
_SURE_BYTES = 22  # bytes of UTF-8, so that a denser script needs fewer characters
_FEWEST_INITIALS = 3
_REALIGNED = 100  # folded matches that are ranked by edit distance
_PROSE_WORDS = 32  # in the mean row
_KEYWORDS = 100  # of one query
_REPEATS = 16  # of one keyword; SQLite's time goes by their square
_CHANCE, _CHANCE_PER_LETTER = 8.0, 0.3  # a folded match that costs more is left to the last tier
_LIKELY = 0.5  # the least score of a fuzzy match that is taken for a quotation


class VerseMatch(Struct, frozen=True, gc=False):
    id: str
    score: float
    text: str
    section: str | None


class Found(Struct, frozen=True, gc=False):
    tier: str  # that of the first result, or "none"
    results: list[VerseMatch]


class _Typed(Struct, frozen=True, gc=False):
    text: str
    words: list[str]
    k: int
    sure: bool  # long enough that a match is no accident


Tier: TypeAlias = tuple[str, float, float, Callable[[_Typed], Scored]]  # a name, a band of scores, and a search


class VerseEngine:
    """Searches the text and the index fields of every row of a corpus. Safe to share between threads."""

    def __init__(self, corpus: Corpus, rules: Sequence[Rule] = ROMANISED) -> None:
        self.corpus, self.fold, self.reader = corpus, Fold(rules), Reader(corpus)
        self.columns = [corpus.texts, *(corpus.required(name).texts for name in corpus.source.index_fields)]
        self.index = TextIndex(self.columns, self.fold)
        some = corpus.texts[:: len(corpus) // 200 + 1]
        self._prose = sum(len(words(text)) for text in some) >= _PROSE_WORDS * len(some)
        self._tiers: list[Tier] = [
            ("exact", 0.9, 1.0, self._exact_words),
            ("folded", 0.8, 0.9, self._folded_words),
            ("initials", 0.7, 0.8, self._initials),
        ]
        if self._prose:  # it is asked about as well as quoted
            self._tiers += [("fuzzy", 0.4, 0.7, self._likely), ("keywords", 0.2, 0.4, self._keywords)]
        self._tiers.append(("fuzzy", 0.0, self._tiers[-1][1], self._fuzzy))

    @cached_property
    def fuzzy(self) -> Fuzzy:
        """Built when first needed, which in a round trip is never."""
        return Fuzzy(self.index)

    def search(self, query: str, k: int = 10) -> Found:
        tier, scores = self.rank(query, k)
        ids, texts, sections = self.corpus.ids, self.corpus.texts, self.corpus.sections
        return Found(
            tier, [VerseMatch(ids[n], score, texts[n], sections[n] if sections else None) for n, score in scores]
        )

    def rank(self, query: str, k: int) -> tuple[str, Scored]:
        """Each tier has a band of scores to itself, so they fall down the list. Ties go by corpus order."""
        its_words = words(query[:_QUERY_CHARACTERS])
        typed = _Typed(query, its_words, k, sure=len(" ".join(its_words).encode()) >= _SURE_BYTES)
        first, scores = "none", dict[int, float]()
        for name, low, high, tier in self._tiers:
            found = tier(typed)
            if name == "fuzzy" and scores and not self._prose:
                found = [(row, quality) for row, quality in found if quality > _LIKELY]
            for row, quality in found:
                scores[row] = max(scores.get(row, 0), round(low + (high - low) * quality, 6))
            first = name if first == "none" and scores else first
            if len(scores) >= k or not typed.words or self._confident(typed, name, scores):
                break
        return first, sorted(scores.items(), key=lambda pair: (-pair[1], pair[0]))[:k]

    def close(self) -> None:
        self.index.close()

    def _confident(self, typed: _Typed, tier: str, scores: dict[int, float]) -> bool:
        """Words that match one line exactly may be a misspelling of another's, unless they are it to the letter."""
        if tier == "exact" or self._prose:
            return 1.0 in scores.values()
        return typed.sure and bool(scores)

    def _exact_words(self, typed: _Typed) -> Scored:
        """First a line to the letter, then one with the same words, then one that holds them."""
        text, phrase = typed.text.strip(), " ".join(typed.words)
        whole = " ".join(words(text)) if len(typed.text) > _QUERY_CHARACTERS else phrase
        same = self.index.equal_to(whole) if text else []
        verbatim = [(entry.row, 1.0) for entry in same if self.columns[entry.field][entry.row].strip() == text]
        if not phrase:
            return verbatim
        holding = same if verbatim and typed.sure else self.index.holding("words", phrase, typed.k)
        return verbatim + [(entry.row, 0.9 * _fit(entry, phrase)) for entry in holding]

    def _folded_words(self, typed: _Typed) -> Scored:
        """The fold is loose, so edit distance tells apart lines that fold alike, and refuses a chance match."""
        found = self.index.holding("keys", self.fold(typed.words), max(typed.k, _REALIGNED))
        if not found or (typed.sure and len({entry.words for entry in found}) == 1):
            return [(entry.row, 1.0) for entry in found]
        query = within(plain_words(typed.words), QUERY_LETTERS)
        costs = distances(query, [[within(plain_words(entry.words.split()), FIELD_LETTERS)] for entry in found])
        least, most = min(costs), _CHANCE + _CHANCE_PER_LETTER * len("".join(query))
        return [(entry.row, 1 / (1 + cost - least)) for entry, cost in zip(found, costs, strict=True) if cost < most]

    def _initials(self, typed: _Typed) -> Scored:
        """First letters, typed apart or as one word. A word may be a misspelling, so it must start the line."""
        letters = "".join(map(plain, typed.words))
        apart = len(letters) == len(typed.words)
        if len(letters) < _FEWEST_INITIALS or not (apart or len(typed.words) == 1):
            return []
        found = self.index.holding("initials", letters, typed.k)
        return [(entry.row, _fit(entry, letters)) for entry in found if apart or entry.starts]

    def _fuzzy(self, typed: _Typed) -> Scored:
        return self.fuzzy.rank(typed.words, typed.k)

    def _likely(self, typed: _Typed) -> Scored:
        return [(row, quality) for row, quality in self._fuzzy(typed) if quality > _LIKELY]

    def _keywords(self, typed: _Typed) -> Scored:
        keywords = typed.words[:_KEYWORDS]
        keywords = [word for at, word in enumerate(keywords) if keywords[:at].count(word) < _REPEATS]
        found = self.index.about(keywords, typed.k)
        return [(row, score / found[0][1]) for row, score in found]


def _fit(entry: IndexedField, typed: str) -> float:
    """People quote the start of a line; and the more of a line was typed, the likelier it was meant."""
    return (entry.starts + len(typed) / entry.length) / 2
