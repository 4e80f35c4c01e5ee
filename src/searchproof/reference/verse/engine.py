"""A waterfall of tiers, each tried when those before it are not confident."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeAlias

from msgspec import Struct

from searchproof.core.words import words
from searchproof.files.corpus import Corpus
from searchproof.reference.verse.align import distances
from searchproof.reference.verse.fold import ROMANISED, Fold, Rule, plain, plain_words
from searchproof.reference.verse.fuzzy import Fuzzy
from searchproof.reference.verse.index import Entry, TextIndex
from searchproof.reference.verse.reader import Reader

Scored: TypeAlias = list[tuple[int, float]]  # rows, each with how good a match it is for its tier, up to 1

MAX_QUERY_CHARACTERS = 20_000  # the rest is not read
_SURE_BYTES = 22  # a shorter query may match a line by chance; in UTF-8 a denser script weighs more
_FEWEST_INITIALS = 3
_REALIGNED = 100
_LIKELY = 0.5  # the least score of a fuzzy match that is listed under surer ones


class Match(Struct, frozen=True, gc=False):
    id: str
    score: float
    text: str
    section: str | None


class Found(Struct, frozen=True, gc=False):
    tier: str  # that of the first result, or "none"
    results: list[Match]


class _Typed(Struct, frozen=True, gc=False):
    text: str
    words: list[str]
    k: int


class VerseEngine:
    """Searches the text and the index fields of every row of a corpus. Safe to share between threads."""

    def __init__(self, corpus: Corpus, rules: Sequence[Rule] = ROMANISED) -> None:
        self.corpus, self.fold, self.reader = corpus, Fold(rules), Reader(corpus)
        self.columns = [corpus.texts, *(corpus.columns[name] for name in corpus.source.index_fields)]
        self.index = TextIndex(self.columns, self.fold)

    @cached_property
    def fuzzy(self) -> Fuzzy:
        """Built when first needed, which a round trip never does."""
        return Fuzzy(self.index, self.fold)

    def search(self, query: str, k: int = 10) -> Found:
        tier, scores = self.rank(query, k)
        ids, texts, sections = self.corpus.ids, self.corpus.texts, self.corpus.sections
        return Found(tier, [Match(ids[n], score, texts[n], sections[n] if sections else None) for n, score in scores])

    def rank(self, query: str, k: int) -> tuple[str, Scored]:
        """Each tier has a band of scores to itself, so they fall down the list. Ties go by corpus order."""
        typed = _Typed(query, words(query[:MAX_QUERY_CHARACTERS]), k)
        sure = len(" ".join(typed.words).encode()) >= _SURE_BYTES
        tiers: list[tuple[str, float, float, Callable[[_Typed], Scored]]] = [
            ("exact", 0.98, 1.0, self._whole_line),
            ("exact", 0.9, 0.98, self._exact_words),
            ("folded", 0.8, 0.9, self._folded_words),
            ("initials", 0.7, 0.8, self._initials),
            ("fuzzy", 0.0, 0.7, self._fuzzy),
        ]
        first, scores = "none", dict[int, float]()
        for name, low, high, tier in tiers:
            least = _LIKELY if scores and name == "fuzzy" else 0
            for row, quality in sorted(tier(typed), key=lambda pair: -pair[1]):
                if quality > least:
                    scores.setdefault(row, round(low + (high - low) * quality, 6))
            first = name if first == "none" and scores else first
            if len(scores) >= k or (scores and sure) or not typed.words:
                break
        return first, sorted(scores.items(), key=lambda pair: (-pair[1], pair[0]))[:k]

    def close(self) -> None:
        self.index.close()

    def _whole_line(self, typed: _Typed) -> Scored:
        """Of lines with the same words, one whose punctuation and verse number match too comes first."""
        text = typed.text.strip()
        found = self.index.equal_to(" ".join(typed.words)) if text else []
        same = [(entry.row, self.columns[entry.field][entry.row].strip() == text) for entry in found]
        return [(row, 1.0 if verbatim else 0.5) for row, verbatim in same if verbatim or typed.words]

    def _exact_words(self, typed: _Typed) -> Scored:
        phrase = " ".join(typed.words)
        return [(entry.row, _fit(entry, phrase)) for entry in self.index.holding("words", phrase, typed.k)]

    def _folded_words(self, typed: _Typed) -> Scored:
        """Lines that fold alike are told apart by edit distance."""
        found = self.index.holding("keys", self.fold(typed.words), max(typed.k, _REALIGNED))
        if len({entry.words for entry in found}) < 2:
            return [(entry.row, 1.0) for entry in found]
        costs = distances(plain_words(typed.words), [[plain_words(entry.words.split())] for entry in found])
        return [(entry.row, 1 / (1 + cost - min(costs))) for entry, cost in zip(found, costs, strict=True)]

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


def _fit(entry: Entry, typed: str) -> float:
    """People quote the start of a line; and the more of a line was typed, the likelier it was meant."""
    return (entry.starts + len(typed) / entry.length) / 2
