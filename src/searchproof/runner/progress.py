"""Progress bars and notices. They go to stderr, and only when that is a terminal."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from searchproof.core.terminal import visible

T = TypeVar("T")

_REDRAW_S = 0.1


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number of steps just done. It is cheap enough for every case."""
    if not _on_terminal():
        yield lambda steps: None
        return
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
                bar.update(task, completed=done)
                drawn = now

        yield advance


def tracked(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    with progress(description, total) as advance:
        for item in items:
            yield item
            advance(1)


def notice(message: str, *, always: bool = False) -> None:
    """Prints a line about the run. Set `always` for what a log must show too, such as money about to be spent."""
    if sys.stderr and (always or _on_terminal()):
        with suppress(OSError, ValueError):  # a Python caller's stderr may be full or closed
            print(visible(message), file=sys.stderr, flush=True)


def _on_terminal() -> bool:
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # there is no stderr, or it was closed
        return False
