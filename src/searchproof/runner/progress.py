"""Progress bars and notices. They go to stderr, and most of them only when that is a terminal."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

from searchproof.core.terminal import visible
from searchproof.core.wording import duration

T = TypeVar("T")

_REDRAW_S = 0.1
_LOGGED_EVERY_S = 30

_relabel = ContextVar[Callable[[str], None] | None]("relabel", default=None)
_is_hushed = ContextVar("is_hushed", default=False)


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number of steps just done. It is cheap enough for every case."""
    if relabel := _relabel.get():
        relabel(description)
    if relabel or not _on_terminal():
        yield lambda steps: None
        return
    with _bar(description, total) as (advance, _):
        yield advance


@contextmanager
def whole_progress(total: int, clock: Callable[[], float] = time.monotonic) -> Iterator[Callable[[int], None]]:
    """The progress of a whole run, in queries. Any bar within it only says what is being done. A log gets lines."""
    with _bar("", total) if _on_terminal() else nullcontext(_lines(total, clock)) as (advance, relabel):
        token = _relabel.set(relabel)
        try:
            yield advance
        finally:
            _relabel.reset(token)


_Display: TypeAlias = tuple[Callable[[int], None], Callable[[str], None]]  # to advance it, and to relabel it


def _lines(total: int, clock: Callable[[], float]) -> _Display:
    started = logged = 0.0
    done, labels = 0, ["run"]

    def advance(steps: int) -> None:
        nonlocal done, started, logged
        now = clock()
        if not done:  # the time that reading a corpus took says nothing of what a query takes
            started = logged = now
        done += steps
        if now - logged >= _LOGGED_EVERY_S:
            left = f"{duration((now - started) * (total - done) / done)} left" if done < total else "nearly done"
            notice(f"{labels[-1]}: {done:,} of about {max(total, done):,} queries, {left}", always=True)
            logged = now

    return advance, labels.append


@contextmanager
def _bar(description: str, total: int | None) -> Iterator[_Display]:
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn())
    tally = (bars.MofNCompleteColumn(), bars.TimeRemainingColumn()) if total else (bars.TimeElapsedColumn(),)
    with bars.Progress(*columns, *tally, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(visible(description), total=total)
        done, drawn = 0, 0.0

        def advance(steps: int) -> None:
            nonlocal done, drawn
            done += steps
            if (now := time.monotonic()) - drawn > _REDRAW_S:
                bar.update(task, completed=done, total=total and max(total, done))
                drawn = now

        yield advance, lambda label: bar.update(task, description=visible(label))


def tracked(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    with progress(description, total) as advance:
        for item in items:
            yield item
            advance(1)


def notice(message: str, *, always: bool = False) -> None:
    """Prints a line about the run. Set `always` for what a log must show too, such as money about to be spent."""
    if sys.stderr and not _is_hushed.get() and (always or _on_terminal()):
        with suppress(OSError, ValueError):  # a Python caller's stderr may be full or closed
            print(visible(message), file=sys.stderr, flush=True)


@contextmanager
def without_notices() -> Iterator[None]:
    """For steps that nobody asked for by name, and that cost nothing. Their bars are still drawn."""
    token = _is_hushed.set(True)
    try:
        yield
    finally:
        _is_hushed.reset(token)


def _on_terminal() -> bool:
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is no stderr, or it was closed
        return False
