"""One HNSW graph."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

import faiss
import numpy as np
from numpy.typing import NDArray

from searchproof.core.forks import after_fork
from searchproof.core.search import Vectors
from searchproof.reference.vector.fields import FieldCondition, FieldIndex
from searchproof.reference.vector.space import Neighbour, Space

Conditions = frozenset[FieldCondition]

_REMEMBERED_FILTERS = 256


class Shard:
    """Safe to share between threads. A faiss graph cannot forget, so a replaced or deleted item is only hidden."""

    def __init__(self, space: Space, m: int, ef_construction: int) -> None:
        metric = faiss.METRIC_L2 if space.distance == "l2" else faiss.METRIC_INNER_PRODUCT
        encoding = "SQfp16" if space.storage == "f16" else "Flat"
        graph: Any = faiss.index_factory(space.dim or 0, f"HNSW{m},{encoding}", metric)
        graph.is_trained = True  # neither encoding has anything to learn
        graph.hnsw.efConstruction = ef_construction
        self._graph, self._distance = graph, space.distance
        self._ids: list[int] = []  # by place in the graph
        self._places: dict[int, int] = {}
        self._shown = bytearray()  # a bit for each place, kept up to date so that a write costs no search anything
        self._fields = FieldIndex()
        self._allowed: dict[Conditions, tuple[NDArray[np.uint8], int]] = {}
        self._lock = _FairLock()

    def __len__(self) -> int:
        return len(self._places)

    def add(self, item: int, vector: Vectors, fields: Mapping[str, Any]) -> None:
        """One at a time, so the graph depends on the order of the items, and not on batches or threads."""
        row = self._row(vector)
        with self._lock, _one_thread():
            self._graph.add(row)
            self._hide(item)
            self._places[item] = place = len(self._ids)
            if place % 8 == 0:
                self._shown.append(0)
            self._shown[-1] |= 1 << place % 8
            self._fields.add(place, fields)
            self._ids.append(item)
            self._allowed.clear()

    def delete(self, item: int) -> None:
        with self._lock:
            self._hide(item)
            self._allowed.clear()

    def _hide(self, item: int) -> None:
        if (place := self._places.pop(item, None)) is not None:
            self._shown[place // 8] &= ~(1 << place % 8)

    def search(self, vector: Vectors, k: int, ef_search: int, wanted: Conditions) -> list[Neighbour]:
        row = self._row(vector)
        options = faiss.SearchParametersHNSW()
        with self._lock, _one_thread():
            if not self._places:
                return []
            # Hidden items take up the walk's candidates, so it keeps that many more.
            options.efSearch = max(ef_search, k) * len(self._ids) // len(self._places)
            if wanted or len(self._places) < len(self._ids):
                scores, places = self._search_among(row, k, options, wanted)
            else:
                scores, places = self._graph.search(row, k, params=options)
        found = zip(places[0].tolist(), scores[0].tolist(), strict=True)
        return [Neighbour(self._ids[place], self._as_distance(score)) for place, score in found if place >= 0]

    def _search_among(self, row: Vectors, k: int, options: Any, wanted: Conditions) -> Any:
        bits, allowed = self._bitmap(wanted)
        selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))  # named, to outlive the search
        options.sel = selector
        scores, places = self._graph.search(row, k, params=options)
        if (places >= 0).sum() < min(k, allowed):  # the walk met too few of them, so look at each
            return self._graph.storage.search(row, k, params=options)
        return scores, places

    def _bitmap(self, wanted: Conditions) -> tuple[NDArray[np.uint8], int]:
        if wanted not in self._allowed:
            if len(self._allowed) >= _REMEMBERED_FILTERS:
                self._allowed.clear()
            bits = np.frombuffer(bytes(self._shown), np.uint8)
            for condition in wanted:
                mask = np.zeros(len(self._ids), np.bool_)
                mask[self._fields.places(condition)] = True
                bits = bits & np.packbits(mask, bitorder="little")
            self._allowed[wanted] = bits, int(np.bitwise_count(bits).sum())
        return self._allowed[wanted]

    def _row(self, vector: Vectors) -> Vectors:
        if self._distance == "cosine":
            wide = vector.astype(np.float64)  # the squares of small values would vanish in float32
            vector = (wide / (np.sqrt(wide @ wide) or 1.0)).astype(np.float32)
        return vector.reshape(1, -1)

    def _as_distance(self, score: float) -> float:
        if self._distance == "dot":
            return 0.0 - score
        return max(0.0, 1.0 - score) if self._distance == "cosine" else float(max(0.0, score) ** 0.5)


@contextmanager
def _one_thread() -> Iterator[None]:
    """One vector gains nothing from OpenMP's threads, and after a fork it would wait for them for ever."""
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(threads)


class _FairLock:
    """A thread that inserts would retake a plain lock at once, and starve the one that searches."""

    def __init__(self) -> None:
        self._turnstile, self._lock = threading.Lock(), threading.Lock()
        _LOCKS.add(self)

    def __enter__(self) -> None:
        with self._turnstile:
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


def _renew_locks() -> None:
    """A thread that was searching at the time of a fork is not there to release its lock."""
    for lock in _LOCKS:
        lock._turnstile, lock._lock = threading.Lock(), threading.Lock()


_LOCKS: WeakSet[_FairLock] = WeakSet()
after_fork(_renew_locks)
