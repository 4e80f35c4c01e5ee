"""Exact neighbours, from a stream of blocks, in memory that does not grow with the corpus.

A float32 matrix product only picks candidates, with room for its rounding. Each candidate is then measured on its
own in float64, so the result does not depend on where blocks begin or how workers share them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from searchproof.analysis.ties import RELATIVE_TIE
from searchproof.core.errors import InputError
from searchproof.core.search import Distance, Route, Vectors
from searchproof.proofs.knee.data.blocks import selected_by
from searchproof.targets.protocols import Items

_ROUNDING = 2e-5  # of a float32 dot product, relative to the two lengths
_QUERIES_AT_ONCE = 1024
_FLOATS_AT_ONCE = 1 << 16  # few enough to stay in the processor's cache
_MOST_TIES = 10_000_000


@dataclass(frozen=True)
class NeighbourQuestion:
    """What the exact neighbours are computed for: the queries, k, the distance and the filter."""

    queries: Vectors
    k: int
    distance: Distance
    filter: Mapping[str, Any] = field(default_factory=dict)
    own_ids: Sequence[str] = ()  # for queries taken from the corpus: each one's id, which is not an answer to it
    rows: Sequence[int] = ()  # for queries drawn from a file: each one's row in it
    routes: Mapping[str, Sequence[Route]] = field(default_factory=dict)  # as for `VectorQuery`


@dataclass(frozen=True)
class Neighbours:
    """Each query's k nearest and whatever ties with the last, nearest first, then in corpus order."""

    query: NDArray[np.int64]
    ids: NDArray[Any]
    closeness: NDArray[np.float64]  # the cosine, the dot product, or minus the squared L2 distance

    def by_query(self, queries: int) -> Iterator[slice]:
        edges = np.searchsorted(self.query, np.arange(queries + 1)).tolist()
        return (slice(start, stop) for start, stop in pairwise(edges))


_NONE = Neighbours(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))


def scan(blocks: Iterable[Items], question: NeighbourQuestion) -> Neighbours:
    oracle = _Oracle(question)
    for block in blocks:
        oracle.add_block(block)
    return oracle.prune()


def nearest(parts: Sequence[Neighbours], question: NeighbourQuestion) -> Neighbours:
    """Merges the neighbours found in the parts of a corpus. The parts must be in corpus order."""
    return _pruned(parts, question)[0]


def _pruned(parts: Sequence[Neighbours], question: NeighbourQuestion) -> tuple[Neighbours, NDArray[np.float64]]:
    """Returns the merged neighbours, and each query's floor: the closeness that a further item must reach."""
    parts = [part for part in parts if len(part.query)] or [_NONE]
    query = np.concatenate([part.query for part in parts])
    closeness = np.concatenate([part.closeness for part in parts])
    order = np.lexsort((-closeness, query))
    edges = np.searchsorted(query[order], np.arange(len(question.queries) + 1))
    full = np.diff(edges) >= question.k
    kth = closeness[order[edges[:-1][full] + question.k - 1]]
    floor = np.full(len(question.queries), -np.inf)
    floor[full] = kth - RELATIVE_TIE * np.abs(kth)
    kept = order[closeness[order] >= floor[query[order]]]
    if len(kept) > _MOST_TIES + question.k * len(question.queries):
        raise InputError(
            f"over {_MOST_TIES:,} items tie as nearest, so nearly any answer would be right.",
            "Remove the repeated vectors, or use fewer queries with --sample.",
        )
    return Neighbours(query[kept], np.concatenate([part.ids for part in parts])[kept], closeness[kept]), floor


class _Oracle:
    def __init__(self, question: NeighbourQuestion) -> None:
        self._question = question
        exact = question.queries.astype(np.float64)
        self._lengths = np.linalg.norm(exact, axis=1)
        if question.distance == "cosine":
            exact, self._lengths = exact / _or_one(self._lengths)[:, None], np.ones(len(exact))
        self._exact, self._rough = exact, exact.astype(np.float32)
        self._own = {item: query for query, item in enumerate(question.own_ids)}
        self._kept, self._floor = _pruned([], question)
        self._unpruned: list[Neighbours] = []

    def add_block(self, block: Items) -> None:
        ids, vectors = _selected(block, self._question.filter)
        if not len(ids):
            return
        squares = np.einsum("ij,ij->i", vectors, vectors)
        owner = np.array([self._own.get(item, -1) for item in ids]) if self._own else None
        for start in range(0, len(self._rough), _QUERIES_AT_ONCE):
            query, row = self._candidates(slice(start, start + _QUERIES_AT_ONCE), vectors, squares)
            if owner is not None:
                others = owner[row] != query
                query, row = query[others], row[others]
            self._unpruned.append(Neighbours(query, ids[row], self._exact_closeness(query, vectors, row)))
        if 3 * sum(len(part.query) for part in self._unpruned) > len(self._kept.query):
            self.prune()

    def prune(self) -> Neighbours:
        self._kept, self._floor = _pruned([self._kept, *self._unpruned], self._question)
        self._unpruned = []
        return self._kept

    def _candidates(self, queries: slice, vectors: Vectors, squares: Vectors) -> tuple[Any, Any]:
        """Returns the (query, row) pairs that may reach the floor, as two arrays."""
        scores = self._rough[queries] @ vectors.T
        floor, lengths, longest = self._floor[queries], self._lengths[queries], float(np.sqrt(squares.max()))
        scale = lengths * longest
        if self._question.distance == "cosine":
            scores *= 1 / np.sqrt(_or_one(squares))
            scale = lengths
        elif self._question.distance == "l2":  # -|q - x|² = 2 (q·x - |x|²/2) - |q|²
            scores -= squares / 2
            floor, scale = (floor + lengths**2) / 2, (lengths + longest) ** 2 / 2
        slack = _ROUNDING * scale
        reach = scores >= (floor - slack).astype(np.float32)[:, None]
        depth = self._question.k + 1 if self._own else self._question.k
        if np.count_nonzero(reach) > 2 * depth * len(scores):  # early on, the block's own k-th is the better floor
            kth = np.partition(scores, -depth, axis=1)[:, -depth]
            reach &= scores >= (kth - 2 * slack - RELATIVE_TIE * scale).astype(np.float32)[:, None]
        query, row = np.divmod(np.flatnonzero(reach), len(vectors))
        return query + queries.start, row

    def _exact_closeness(
        self, query: NDArray[np.int64], vectors: Vectors, row: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        closeness = np.empty(len(query))
        step = max(1, _FLOATS_AT_ONCE // vectors.shape[1])
        for start in range(0, len(query), step):
            chunk = slice(start, start + step)
            query_vectors, found = self._exact[query[chunk]], vectors[row[chunk]].astype(np.float64)
            if self._question.distance == "l2":
                found -= query_vectors
                closeness[chunk] = -np.einsum("ij,ij->i", found, found)
            else:
                closeness[chunk] = np.einsum("ij,ij->i", query_vectors, found)
            if self._question.distance == "cosine":
                closeness[chunk] /= np.sqrt(_or_one(np.einsum("ij,ij->i", found, found)))
        return closeness


def _or_one(lengths: NDArray[Any]) -> NDArray[Any]:
    """Dividing by these gives a zero vector the cosine 0 with every other."""
    return np.where(lengths > 0, lengths, 1)


def _selected(block: Items, wanted: Mapping[str, Any]) -> tuple[NDArray[Any], Vectors]:
    ids = np.arange(block.ids.start, block.ids.stop) if isinstance(block.ids, range) else np.array(block.ids, object)
    if not wanted:
        return ids, block.vectors
    chosen = selected_by(wanted, block.fields)
    return ids[chosen], block.vectors[chosen]
