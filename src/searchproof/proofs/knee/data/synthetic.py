"""Made-up vectors that are a pure function of (seed, id, dimension), the same to the bit on any machine.

Each is a hashed 32-dimensional latent times one hashed matrix. So, like real embeddings, they have a low intrinsic
dimension: on independent noise no index finds anything. All of it is done in integers small enough for float32 to
hold exactly, so the result does not depend on the order in which a BLAS adds.

Users prove servers that an earlier release filled, so these values can never change.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from searchproof.core.errors import InputError
from searchproof.core.search import Vectors

VERSION = 1
FIELDS = {"half": 2, "tenth": 10, "hundredth": 100}  # each holds the id modulo this

_LATENT = 32
_STREAMS = {"matrix": 0, "items": 1, "queries": 2}


@dataclass(frozen=True)
class Synthetic:
    seed: int
    count: int
    dim: int
    stream: Literal["items", "queries"] = "items"

    def read(self, start: int, stop: int) -> Vectors:
        # The sum of two bytes is bell-like. One odd term among even ones keeps every value off zero.
        pairs = self._bytes(self.stream, start, stop, 2 * _LATENT).astype(np.float32)
        latent = 2 * (pairs[:, :_LATENT] + pairs[:, _LATENT:] - 255)
        latent[:, 0] += 1
        matrix = 2 * self._bytes("matrix", 0, self.dim, _LATENT).astype(np.float32) - 255
        # A power of two scales exactly. This one brings the length near 1, but leaves it varied, so that cosine,
        # L2 and dot disagree and a target that uses the wrong one is caught.
        scale = math.ldexp(1, -17 - (self.dim.bit_length() + 1) // 2)
        return np.asarray(latent @ (matrix.T * np.float32(scale)), dtype=np.float32)

    def columns(self, names: Sequence[str], start: int, stop: int) -> dict[str, list[Any]]:
        if unknown := [name for name in names if name not in FIELDS]:
            raise InputError(
                f'synthetic items have no field "{unknown[0]}".',
                "Use --filter half=0, tenth=0 or hundredth=0, which select 50%, 10% and 1% of them.",
            )
        return {name: (np.arange(start, stop) % FIELDS[name]).tolist() for name in names}

    def _bytes(self, stream: str, start: int, stop: int, width: int) -> NDArray[np.uint8]:
        """Returns `width` hashed bytes for each row."""
        key = _mix(_mix(np.array([self.seed % 2**64], dtype=np.uint64)) + np.uint64(_STREAMS[stream]))
        counters = np.arange(start * width // 8, stop * width // 8, dtype=np.uint64)
        return _mix(key + counters * np.uint64(0x9E3779B97F4A7C15)).astype("<u8").view(np.uint8).reshape(-1, width)


def _mix(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's output function."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))
