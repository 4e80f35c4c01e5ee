"""Polars' threads do not survive a fork, and it would wait for them for ever."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cache

from searchproof.core.errors import InputError

_PROBE_S = 2.0

# The fork may have come before this module was imported.
_polars_inherited = "polars" in sys.modules and bool(
    "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process()
)


class PolarsUnusable(InputError):
    """The Python API answers this by running the command in a fresh process, where it can."""


def after_fork(reset: Callable[[], object]) -> None:
    """Calls `reset` in every forked child, which inherits its parent's locks and queues but not its threads."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=reset)


def require_polars() -> None:
    """Call this before any work with polars."""
    if _polars_inherited and not _polars_answers():
        raise PolarsUnusable(
            "this needs polars, which cannot run in a process that was forked after its parent had used it.",
            'Start the process with the "spawn" start method: multiprocessing.get_context("spawn").',
        )


@cache
def _polars_answers() -> bool:
    """A parent that only imported polars started no threads, and polars does not say whether it did."""
    import polars as pl

    def work() -> None:
        pl.LazyFrame({"key": [2, 1, 2]}).group_by("key").len().sort("key").collect()

    probe = threading.Thread(target=work, daemon=True)
    probe.start()
    probe.join(_PROBE_S)
    return not probe.is_alive()


def _note_fork() -> None:
    global _polars_inherited
    _polars_inherited = "polars" in sys.modules
    _polars_answers.cache_clear()


after_fork(_note_fork)
