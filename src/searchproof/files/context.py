"""What holds while one command runs: the encoding that was named, who hears of an assumption, and what was read."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

_encoding = ContextVar[str | None]("encoding", default=None)
_listener = ContextVar[Callable[[str], None] | None]("listener", default=None)
_made = ContextVar[dict[str, tuple[object, Any]] | None]("made", default=None)

T = TypeVar("T")


@contextmanager
def reading_files(encoding: str | None, listener: Callable[[str], None] | None = None) -> Iterator[None]:
    """Within the block, text that is not Unicode is in this encoding, and the listener hears each assumption once."""
    named = _encoding.set(encoding or _encoding.get())
    heard = _listener.set(_listener.get() or (cache(listener) if listener else None))
    made = _made.set({} if _made.get() is None else _made.get())
    try:
        yield
    finally:
        _made.reset(made)
        _listener.reset(heard)
        _encoding.reset(named)


def named_encoding() -> str | None:
    return _encoding.get()


def assume(message: str) -> None:
    """Tells the user of something that a reader took for granted."""
    if listener := _listener.get():
        listener(message)


def made_once(what: str, key: object, make: Callable[[], T]) -> T:
    """Returns what `make` gives, which the proofs of one run share for as long as they ask with the same key."""
    made = _made.get()
    if made is None:
        return make()
    if what not in made or made[what][0] != key:
        made.pop(what, None)  # first, since the next may be as large
        with _no_collecting():
            made[what] = key, make()
    shared: T = made[what][1]
    return shared


@contextmanager
def _no_collecting() -> Iterator[None]:
    """What is made here is large and stays, so Python's collector would walk it again and again for nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
