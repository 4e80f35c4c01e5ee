"""Keeps an output within a size, whatever the report holds. Callers say what did not fit."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
Piece = TypeVar("Piece", bound=str)


def size(text: str) -> int:
    """Returns the text's length in bytes, as UTF-8."""
    return len(text) if text.isascii() else len(text.encode())


def fit(pieces: Iterable[Piece], budget: int) -> list[Piece]:
    """Returns the leading pieces that fit in `budget` bytes. From a generator, the rest are never made."""
    kept = []
    for piece in pieces:
        budget -= size(piece) + 1
        if budget < 0:
            break
        kept.append(piece)
    return kept


def fit_evenly(items: Sequence[T], render: Callable[[T, int], Piece], budget: int, *, least: int) -> list[Piece]:
    """Renders the leading items, each in an even share of the remaining budget, so that none starves the rest.

    A share is never under `least`, since a few items shown well are worth more than many shown as stubs.
    """
    kept = []
    for done, item in enumerate(items):
        piece = render(item, min(budget, max(least, budget // (len(items) - done))))
        budget -= size(piece) + 1
        if budget < 0:
            break
        kept.append(piece)
    return kept
