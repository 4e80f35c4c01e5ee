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

    def relevant(self, rel: float) -> Self:
        return self.where(self.grade >= rel)

    def total(self, values: NDArray[Any] | None = None) -> Floats:
        """For each query, the sum of its documents' values, or with none their number."""
        return np.bincount(self.query, values, len(self.lengths)).astype(np.float64)

    def highest(self, values: Floats) -> Floats:
        """For each query, the highest of its documents' values, or 0."""
        highest = np.zeros(len(self.lengths))
        np.maximum.at(highest, self.query, values)
        return highest

    def nth(self) -> Ints:
        """Each document's place among these in its query, from 1."""
        return places_in_groups(self.query) + 1


def places_in_groups(groups: NDArray[Any]) -> Ints:
    """0, 1, 2, ... within each stretch of equal values."""
    places = np.arange(len(groups))
    starts = np.ones(len(groups), bool)
    starts[1:] = groups[1:] != groups[:-1]
    return places - np.maximum.accumulate(places * starts)
