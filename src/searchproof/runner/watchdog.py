"""A time limit on a plain function that stays on the calling thread.

Moving the function to a thread of its own would break whatever is tied to this one, such as a SQLite
connection. So a signal interrupts it, which needs POSIX and the main thread; elsewhere it has no limit.
"""

import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Self, TypeVar

from searchproof.targets.failures import timed_out

Q = TypeVar("Q")
R = TypeVar("R")


class _Overdue(BaseException):
    """Not an `Exception`, so that the function's own handlers let it through."""


class Watchdog:
    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._deadline: float | None = None
        self._done = threading.Event()
        self._previous: Any = None

    def __enter__(self) -> Self:
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            # SIGURG is ignored by default, so one that arrives after we have gone does no harm.
            self._previous = signal.signal(signal.SIGURG, self._interrupt)
            threading.Thread(target=self._watch, args=(threading.get_ident(),), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        if self._previous is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGURG, self._previous)

    def call(self, function: Callable[[Q], R], argument: Q) -> R:
        try:
            try:
                self._deadline = time.monotonic() + self._timeout_s
                return function(argument)
            finally:
                self._deadline = None
        except _Overdue:
            raise timed_out(self._timeout_s) from None

    def _overdue(self) -> bool:
        deadline = self._deadline
        return deadline is not None and time.monotonic() > deadline

    def _watch(self, thread: int) -> None:
        while not self._done.wait(min(0.25, self._timeout_s / 4)):
            if self._overdue():
                signal.pthread_kill(thread, signal.SIGURG)

    def _interrupt(self, number: int, frame: object) -> None:
        if self._overdue():
            raise _Overdue
        if callable(self._previous):  # another target's watchdog, when two are asked in step
            self._previous(number, frame)
