"""The queries that stand for the traffic: a log, or rows of the corpus typed back."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from searchproof.analysis.corpus import CorpusIndex
from searchproof.analysis.spread import head_and_tail
from searchproof.config.rules import RulesSettings
from searchproof.core.errors import InputError
from searchproof.core.rng import sample
from searchproof.core.search import Query
from searchproof.core.words import start_of, words
from searchproof.files.queries import ListedQuery, weights_of

_ROWS_FOR_A_WORD = 1500  # that are read to find the commonest words


@dataclass(frozen=True)
class RowQueries:
    """Makes the query that finds a row: its text, with the parameters that its own user would send."""

    index: CorpusIndex
    k: int
    carried: Sequence[str]  # parameters whose values are the row's own
    constant: Mapping[str, Any]  # those that every query of the log has, and the corpus does not
    required: Collection[str]  # those that the target's template cannot do without

    def params(self, row: int) -> dict[str, Any]:
        assert self.index.corpus
        return {**self.constant, **self.index.corpus.params_of(row, self.carried)}

    def typing(self, row: int, instead: Mapping[str, Any] | None = None) -> Query:
        params = self.params(row) | dict(instead) if instead else self.params(row)
        return Query(start_of(self.index.texts[row]), self.k, params or None)

    @property
    def can_type(self) -> bool:
        """Whether a query that is made from a row has every parameter that the target needs."""
        assert self.index.corpus
        return {*self.required} <= {*self.carried, *self.constant} and any(
            self.typable([row]) for row in self.index.corpus.probed
        )

    def typable(self, rows: Iterable[int]) -> list[int]:
        """Returns the rows that have a word to type, and a value for each parameter that must be sent."""
        assert self.index.corpus
        needed = [self.index.corpus.required(name).written for name in self.carried if name in self.required]
        rows = filter(self.index.lengths.__getitem__, rows)
        return [row for row in rows if all(column[row] is not None for column in needed)] if needed else list(rows)


@dataclass(frozen=True)
class Traffic:
    queries: list[Query]
    weights: list[float]  # how often each is asked; 0 for one that is there only to fill pages
    broad: Sequence[Query] = ()  # the corpus's commonest words, which are among the queries
    searches: float | None = None  # the share of the log's that the queries are

    def beside(self, own: "Traffic") -> "Traffic":
        """Returns a log with the queries that were drawn from the corpus. Only the log's are traffic."""
        return Traffic(self.queries + own.queries, self.weights + [0.0] * len(own.queries), own.broad, self.searches)


def from_log(log: Sequence[ListedQuery], settings: RulesSettings, most: int, turn: str) -> Traffic:
    """If there is room for only the `most` commonest and a sample of the rest, that sample weighs as all the rest."""
    searches = sum(weights_of([query.count for query in log]))
    if settings.sample:
        log = sample(log, settings.sample, settings.seed, key=lambda query: query.id)
    counts = weights = weights_of([query.count for query in log])
    if most < len(log):
        head, tail = head_and_tail(counts, [query.text for query in log], most, turn)
        of_head, of_tail = ([counts[place] for place in places] for places in (head, tail))
        scale = (sum(counts) - sum(of_head)) / (sum(of_tail) or 1)
        log, counts, weights = [log[n] for n in head + tail], of_head + of_tail, of_head + [n * scale for n in of_tail]
    share = min(1, sum(counts) / searches) if searches else None
    return Traffic([query.asking_for(settings.k) for query in log], weights, searches=share)


def from_corpus(maker: RowQueries, most: int, most_broad: int, seed: object) -> Traffic:
    """Each row's text finds that row. A few single words find many, which paging and filters need."""
    index = maker.index
    assert index.corpus
    rows = maker.typable(index.corpus.probed)
    if not rows:
        raise InputError("no row of the corpus has a word to type.", "Check --text-field and --where.")
    typed = index.some(rows, most, seed)
    read = index.some(typed if most > _ROWS_FOR_A_WORD else rows, _ROWS_FOR_A_WORD, seed)
    broad = _broad_queries(maker, read)[:most_broad]
    return Traffic([*map(maker.typing, typed), *broad], [1.0] * len(typed) + [0.0] * len(broad), broad)


def _broad_queries(maker: RowQueries, rows: Sequence[int]) -> list[Query]:
    """Returns the commonest words, each with the parameters of a row that has it. Short ones may be stop words."""
    holders: dict[str, int] = {}
    frequency: Counter[str] = Counter()
    for row in rows:
        for word in dict.fromkeys(words(start_of(maker.index.texts[row]))):
            if len(word.encode()) > 2:
                holders.setdefault(word, row)
                frequency[word] += 1
    common = [word for word, times in frequency.most_common(len(rows)) if times > 1]
    return [Query(word, maker.k, maker.params(holders[word]) or None) for word in common]
