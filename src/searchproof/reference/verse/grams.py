"""Finds the rows that share the most character n-grams with a query."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_BUCKET_BITS = 22
_BLOCK = 20_000  # rows hashed at a time, which bounds memory


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


class Grams:
    """Postings are arrays, since summing them in numpy is many times quicker than an OR in FTS5."""

    def __init__(self, texts: Sequence[str], n: int) -> None:
        self._n, self._size = n, len(texts)
        pairs = np.concatenate([self._pairs(texts[at : at + _BLOCK], at) for at in range(0, len(texts), _BLOCK)])
        pairs.sort()
        self._rows = pairs.astype(np.int32)
        buckets = pairs >> 32
        starts = np.flatnonzero(np.diff(buckets, prepend=-1))
        self._buckets, self._starts = buckets[starts], np.append(starts, len(pairs))
        lengths = np.bincount(self._rows, minlength=len(texts))
        self._damping = 1 / (0.7 + 0.3 * lengths / max(lengths.mean(), 1))  # a long row shares more by chance

    def scores(self, text: str) -> NDArray[np.float64]:
        """For each row, the summed rarity of the n-grams that it shares with the text."""
        scores = np.zeros(self._size)
        wanted = np.intersect1d(self._hashes(code_points(text)), self._buckets, return_indices=True)[2]
        for start, end in zip(self._starts[wanted].tolist(), self._starts[wanted + 1].tolist(), strict=True):
            scores[self._rows[start:end]] += np.log(1 + self._size / (end - start))
        return scores * self._damping

    def _hashes(self, points: NDArray[np.uint32]) -> NDArray[np.int64]:
        count = max(len(points) - self._n + 1, 0)
        hashes = np.zeros(count, np.uint64)
        for offset in range(self._n):
            hashes = (hashes + points[offset : offset + count]) * np.uint64(0x9E3779B97F4A7C15)
        return (hashes >> np.uint64(64 - _BUCKET_BITS)).astype(np.int64)

    def _pairs(self, texts: Sequence[str], first_row: int) -> NDArray[np.int64]:
        """Each distinct (n-gram, row), as one number."""
        hashes = self._hashes(code_points("".join(texts)))
        rows = np.repeat(np.arange(first_row, first_row + len(texts)), [len(text) for text in texts])
        starts, ends = rows[: len(hashes)], rows[self._n - 1 :]
        pairs = np.sort((hashes << 32 | starts)[starts == ends])
        return pairs[np.diff(pairs, prepend=-1) != 0]
