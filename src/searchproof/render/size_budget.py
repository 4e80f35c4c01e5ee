"""Keeps an output within a size, whatever the report holds. Callers say what did not fit."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
Piece = TypeVar("Piece", bound=str)


def size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def fit(pieces: Iterable[Piece], room: int) -> list[Piece]:
    """The leading pieces that fit in `room` bytes. Given a generator, it never makes the rest."""
    kept = []
    for piece in pieces:
        room -= size(piece) + 1
        if room < 0:
            break
        kept.append(piece)
    return kept


def share(items: Sequence[T], render: Callable[[T, int], Piece], room: int, *, least: int) -> list[Piece]:
    """The leading items, each rendered in an even share of the room that is left, so that none starves the rest.

    A share is never under `least`: a few items shown well are worth more than many shown as stubs.
    """
    kept = []
    for done, item in enumerate(items):
        piece = render(item, min(room, max(least, room // (len(items) - done))))
        room -= size(piece) + 1
        if room < 0:
            break
        kept.append(piece)
    return kept
