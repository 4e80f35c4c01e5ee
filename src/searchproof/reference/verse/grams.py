"""Finds the rows that share the most character n-grams with a query."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_N = 3
_BUCKET_BITS = 30
_BLOCK = 20_000  # rows hashed at a time, which bounds memory


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


class Grams:
    """Postings are arrays, since summing them in numpy is many times quicker than an OR in FTS5."""

    def __init__(self, texts: Sequence[str], weight: float) -> None:
        self._size = len(texts)
        pairs = np.concatenate([self._pairs(texts[at : at + _BLOCK], at) for at in range(0, len(texts), _BLOCK)])
        pairs.sort()
        self._rows = pairs.astype(np.int32)
        pairs >>= 32  # in place, since this is the largest array that the engine makes
        starts = np.flatnonzero(np.append(len(pairs) > 0, pairs[1:] != pairs[:-1]))
        self._buckets, self._starts = pairs[starts], np.append(starts, len(pairs))
        lengths = np.bincount(self._rows, minlength=len(texts))
        # A long row shares more by chance.
        self._damping = (weight / (0.7 + 0.3 * lengths / max(lengths.mean(), 1))).astype(np.float32)

    def scores(self, text: str) -> NDArray[np.float32]:
        """For each row, the summed rarity of the n-grams that it shares with the text."""
        scores = np.zeros(self._size, np.float32)
        wanted = np.unique(self._hashes(code_points(text)))
        starts, ends = (self._starts[np.searchsorted(self._buckets, wanted, side)] for side in ("left", "right"))
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            if end > start:
                np.add.at(scores, self._rows[start:end], np.float32(math.log1p(self._size / (end - start))))
        return scores * self._damping

    def _hashes(self, points: NDArray[np.uint32]) -> NDArray[np.int64]:
        count = max(len(points) - _N + 1, 0)
        hashes = np.zeros(count, np.uint64)
        for offset in range(_N):
            hashes = (hashes + points[offset : offset + count]) * np.uint64(0x9E3779B97F4A7C15)
        return (hashes >> np.uint64(64 - _BUCKET_BITS)).astype(np.int64)

    def _pairs(self, texts: Sequence[str], first_row: int) -> NDArray[np.int64]:
        """Each distinct (n-gram, row), as one number."""
        hashes = self._hashes(code_points("".join(texts)))
        rows = np.repeat(np.arange(first_row, first_row + len(texts)), [len(text) for text in texts])
        starts, ends = rows[: len(hashes)], rows[_N - 1 :]
        pairs = np.sort((hashes << 32 | starts)[starts == ends])
        return np.compress(np.diff(pairs, prepend=-1) != 0, pairs)
