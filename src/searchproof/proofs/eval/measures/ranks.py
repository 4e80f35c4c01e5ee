"""What every measure is computed from: where the judged documents stand in each query's ranking."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True)
class JudgedRanks:
    """One entry for each judged document, by query and then by rank. The unjudged ones only take up ranks."""

    query: Ints  # a place in the list of judged queries
    rank: Ints  # from 1
    grade: Floats
    lengths: Ints  # for each query, how many documents were returned

    @classmethod
    def in_order(cls, query: Ints, rank: Ints, grade: Floats, lengths: Ints) -> Self:
        order = np.argsort(query << 32 | rank)
        return cls(query[order], rank[order], grade[order], lengths)

    def where(self, kept: Flags) -> Self:
        return replace(self, query=self.query[kept], rank=self.rank[kept], grade=self.grade[kept])

    def top(self, k: int | None) -> Self:
        return self if k is None else replace(self.where(self.rank <= k), lengths=np.minimum(self.lengths, k))

    def judged_only(self) -> Self:
        """As in trec_eval, a negative grade stands for a document that was never judged."""
        judged = self.relevant(0)
        return replace(judged, rank=judged.nth(), lengths=judged.total().astype(np.int64))

    def relevant(self, rel: float) -> Self:
        return self.where(self.grade >= rel)

    def total(self, values: NDArray[Any] | None = None) -> Floats:
        """Returns, for each query, the sum of its documents' values. With no values, it counts the documents."""
        return np.bincount(self.query, values, len(self.lengths)).astype(np.float64)

    def highest(self, values: Floats) -> Floats:
        """Returns, for each query, the highest of its documents' values, or 0."""
        highest = np.zeros(len(self.lengths))
        np.maximum.at(highest, self.query, values)
        return highest

    def nth(self) -> Ints:
        """Returns each document's position, from 1, among these documents of its query."""
        return positions_in_groups(self.query) + 1


def positions_in_groups(groups: NDArray[Any]) -> Ints:
    """Counts from 0 within each stretch of equal values: [7, 7, 7, 9, 9] gives [0, 1, 2, 0, 1]."""
    positions = np.arange(len(groups))
    starts = np.ones(len(groups), bool)
    starts[1:] = groups[1:] != groups[:-1]
    return positions - np.maximum.accumulate(positions * starts)
