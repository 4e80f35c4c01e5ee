"""Puts a changed query to the target, and sees whether a failing case passes with it."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from searchproof.analysis.corpus import Wanted
from searchproof.analysis.matching import Matcher
from searchproof.analysis.ranking import repeated_ids
from searchproof.analysis.ties import USUAL_TIES
from searchproof.analysis.titles import Titles
from searchproof.analysis.vocabulary import text_cells
from searchproof.core.rng import evenly
from searchproof.core.search import Answer, Hit, Query
from searchproof.core.words import lower, terms
from searchproof.diagnosis.cases import FailingCase
from searchproof.diagnosis.experiments import Experiments

PAGE = 10
UNKNOWN_WORDS = [f"zq{first}{second}" for first in "xjvk" for second in "bcdfghjklmnp"]
_BESIDE = 8  # words; fewer may not tell a row from its variants
_COUNTED_CHARACTERS = 2_000_000  # of the corpus; enough to tell a rare word from a common one


class RankedQuery(NamedTuple):
    """A query that was asked, and the row's rank in its answer, or 0."""

    query: Query
    rank: int


class DeepPlace(NamedTuple):
    """Where a case's row is for the case's own query, as deep as the target goes."""

    hits: list[Hit]
    depth: int
    rank: int
    has_ended: bool

    @property
    def is_unmatched(self) -> bool:
        """Whether the query does not match the row at all, which no change of ranking could bring about."""
        return self.has_ended and not self.rank


class Trials:
    def __init__(self, experiments: Experiments, matcher: Matcher, titles: Titles | None = None) -> None:
        self.experiments, self.matcher, self.index = experiments, matcher, matcher.index
        self.titles = titles or Titles(matcher.index.corpus)

    def own_text(self, row: str) -> Wanted:
        return Wanted("", row, self.index.text_of(row))

    def rank(self, wanted: Wanted, hits: Sequence[Hit]) -> int:
        return self.matcher.rank(wanted, self.matcher.read(wanted, hits))

    def rank_of(self, case: FailingCase, hits: Sequence[Hit]) -> int:
        return self.rank(case.wanted or Wanted("", case.rows[0]), hits) if case.rows else 0

    def passes_with(self, case: FailingCase, hits: Sequence[Hit]) -> bool:
        if case.repeats_a_hit:
            return not repeated_ids([hit.id for hit in hits[: case.query.k]])
        rank = self.rank_of(case, hits)
        if case.rows and not 0 < rank <= case.top:
            return False
        above = hits[: rank - 1] if case.rows else hits[: case.query.k]
        rivals = {row for rival in case.rivals for row in (self.index.relatives(rival) if case.rows else [rival])}
        return not any(hit.id in rivals for hit in above)

    def passes(self, case: FailingCase, query: Query) -> bool:
        return self.passes_in(case, self.experiments.ask(query))

    def passes_in(self, case: FailingCase, answer: Answer) -> bool:
        return answer.whole and (case.erred or self.passes_with(case, answer.hits))

    def standing(self, case: FailingCase) -> DeepPlace | None:
        """Returns None if the target gives no whole answer."""
        answer, depth = self.experiments.ask_deeply(case.query)
        if not answer.whole:
            return None
        has_ended = self.experiments.has_ended(answer.hits, depth)
        return DeepPlace(answer.hits, depth, self.rank_of(case, answer.hits), has_ended)

    def matches_by(self, row: str, query: Query) -> bool:
        """Returns whether the query's words count for the row. Its rare words are put beside them, to bring it up."""
        rare = " ".join([word for word in self.plain_words(row) if word not in terms(lower(query.text))][:_BESIDE])
        if not rare:
            return False
        beside = [structs.replace(query, text=f"{text} {rare}") for text in (query.text, UNKNOWN_WORDS[0])]
        return counts_for(self.index.relatives(row), *self.experiments.ask_all(beside))

    def texts_of(self, row: str) -> dict[str, str]:
        """Returns the row's text, and then its other text columns, the longest first."""
        corpus = self.index.corpus
        if corpus is None or row not in self.index.row_of:
            return {}
        cells = sorted(text_cells(corpus, self.index.cells_of(row)).items(), key=lambda cell: -len(cell[1]))
        return {corpus.source.text_field: self.index.text_of(row) or ""} | dict(cells)

    def by_rarity(self, words: Iterable[str]) -> list[str]:
        return sorted(dict.fromkeys(words), key=lambda word: (self._holders[lower(word)], -len(word)))

    def plain_words(self, row: str) -> list[str]:
        """Returns the row's words, the rarest first. Plain lower-case ones get past most faults in reading a query."""
        words = [lower(word) for word in self.by_rarity(terms((self.index.text_of(row) or "")[:1000]))]
        return [word for word in words if is_plain(word)] or words

    @cached_property
    def _holders(self) -> Counter[str]:
        texts = self.index.texts
        most = max(1, _COUNTED_CHARACTERS * len(texts) // max(1, sum(map(len, texts))))
        return Counter(word for row in evenly(range(len(texts)), most) for word in set(terms(lower(texts[row]))))


def is_plain(word: str) -> bool:
    """A word of up to three letters may be a stop word, or too short for the tokenizer."""
    return word.isascii() and word.isalpha() and len(word) > 3


def counts_for(family: Collection[str], with_it: Answer, with_nonsense: Answer) -> bool:
    """Returns whether a word does for a row what a word that no row has does not: it finds it, or raises its score."""
    found, other = (next((hit for hit in answer.hits if hit.id in family), None) for answer in (with_it, with_nonsense))
    if found is None or other is None:
        return found is not None and with_nonsense.whole
    if found.score is None or other.score is None:
        return False
    return found.score > other.score and not USUAL_TIES.tie(found.score, other.score)
