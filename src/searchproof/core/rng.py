"""Seeded choices that come out the same on any machine, Python version and number of workers."""

import hashlib
import heapq
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

T = TypeVar("T")

_MULTIPLIER, _INCREMENT = 6364136223846793005, 1442695040888963407  # Knuth's MMIX


def _digest(*key: object) -> int:
    text = "\0".join(map(str, key)).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "big")


class SeededRng:
    """A stream of choices that depends on its key alone, such as (seed, row id, purpose).

    `random.Random` keeps only `random()` stable between Python versions, and is slow to seed per case.
    """

    __slots__ = ("_state",)

    def __init__(self, *key: object) -> None:
        self._state = _digest(*key)

    def random(self) -> float:
        self._state = (self._state * _MULTIPLIER + _INCREMENT) % 2**64
        return (self._state >> 11) / 2**53

    def below(self, n: int) -> int:
        return int(self.random() * n)

    def choice(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self.random())


def digests(texts: Iterable[str], size: int) -> bytes:
    """Returns so many bytes for each text, one after another. It is for whole columns."""
    blake2b = hashlib.blake2b
    return b"".join([blake2b(text.encode("utf-8", "surrogatepass"), digest_size=size).digest() for text in texts])


def first_randoms(keys: Iterable[str], purpose: str) -> "NDArray[np.float64]":
    """Returns `SeededRng(key, purpose).random()` for each key."""
    import numpy as np

    states = np.frombuffer(digests((f"{key}\0{purpose}" for key in keys), 8), ">u8")
    return np.asarray(((states * np.uint64(_MULTIPLIER) + np.uint64(_INCREMENT)) >> np.uint64(11)) / 2**53)


def sample(items: Iterable[T], n: int, seed: object, key: Callable[[T], object] = str) -> list[T]:
    """`n` of the items, in their given order. Adding or removing others barely changes the choice."""
    chosen = heapq.nsmallest(n, enumerate(items), key=lambda pair: _digest(seed, key(pair[1])))
    return [item for _, item in sorted(chosen, key=lambda pair: pair[0])]


def evenly(numbers: "Sequence[int] | NDArray[np.int64]", most: int) -> list[int]:
    """Returns at most that many of the numbers, evenly spaced from the first to the last."""
    if len(numbers) <= most:
        return list(map(int, numbers))
    return [int(numbers[step * (len(numbers) - 1) // max(1, most - 1)]) for step in range(most)]
