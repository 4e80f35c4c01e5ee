"""A time limit on a plain function that is called for one case at a time.

On the main thread of a POSIX system the function stays there, and a signal interrupts it. No other thread can
be interrupted, so there the function runs on a helper thread, which is left behind if it hangs. A function
that turns out to be tied to the calling thread, as by a SQLite connection, moves back to it. Its late answer
is still a time-out, but nothing can cut it short.
"""

import contextvars
import queue
import signal
import sys
import threading
import time
import weakref
from collections.abc import Callable
from concurrent import futures
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Self, TypeVar

from searchproof.core.errors import TargetError
from searchproof.targets.failures import USERS_ERRORS, Overdue, timed_out

Q = TypeVar("Q")
R = TypeVar("R")

_MOST_HELPERS = 8  # for each calling thread
# How sqlite3, Django, greenlet, asyncio and threading.local say that they were used from the wrong thread.
_WRONG_THREAD = ("same thread", "different thread", "event loop in thread", "_thread._local")


def time_limit(timeout_s: float) -> AbstractContextManager["Watchdog | _HelperCalls"]:
    """Returns a context with `call(function, argument)`, which raises a time-out if the function takes too long."""
    if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
        return Watchdog(timeout_s)
    return nullcontext(_HelperCalls(timeout_s))


class Watchdog:
    """Interrupts a call on the main thread with a signal, once it is overdue."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._deadline: float | None = None
        self._done = threading.Event()
        self._previous: Any = None

    def __enter__(self) -> Self:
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
        except Overdue:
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
            raise Overdue
        if callable(self._previous):  # another target's watchdog, when two are asked in step
            self._previous(number, frame)


class _HelperCalls:
    """Runs calls on a helper thread, until one shows that the function is tied to the calling thread."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._first, self._tied = True, False

    def call(self, function: Callable[[Q], R], argument: Q) -> R:
        if not self._tied:
            errors: list[BaseException] = []
            context = contextvars.copy_context()
            context.run(USERS_ERRORS.set, errors)
            work = partial(_traced, function, errors) if self._first else function
            self._first = False
            future = _HELPERS.submit(partial(context.run, work, argument))
            if not futures.wait([future], self._timeout_s).done:
                raise timed_out(self._timeout_s)
            self._tied = any(map(_is_wrong_thread, errors))
            if not self._tied:
                result: R = future.result()
                return result
        started = time.monotonic()
        result = function(argument)
        if time.monotonic() - started > self._timeout_s:
            raise timed_out(self._timeout_s)
        return result


def _is_wrong_thread(error: BaseException) -> bool:
    return any(words in f"{error} {error.__context__}" for words in _WRONG_THREAD)


def _traced(function: Callable[[Q], R], errors: list[BaseException], argument: Q) -> R:
    """Calls the function, and notes the SQLite errors that it catches itself. They would pass for an empty answer."""

    def trace(frame: Any, event: str, detail: Any) -> Any:
        frame.f_trace_lines = False
        if event == "exception" and detail[0].__module__ == "sqlite3":
            errors.append(detail[1])
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        return function(argument)
    finally:
        sys.settrace(previous)


class _Helper:
    """A daemon thread, which ends once this object is gone."""

    def __init__(self) -> None:
        self.latest: futures.Future[Any] = futures.Future()
        self.jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._work, args=(self.jobs,), name="searchproof-helper", daemon=True).start()
        weakref.finalize(self, self.jobs.put, None)

    @staticmethod
    def _work(jobs: queue.SimpleQueue[Any]) -> None:
        for future, job in iter(jobs.get, None):
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)


class _Helpers(threading.local):
    """Each calling thread keeps its helper for life, since a function may tie things to it on its first call."""

    def __init__(self) -> None:
        self._helpers: list[_Helper] = []

    def submit(self, job: Callable[[], Any]) -> futures.Future[Any]:
        helper = next((helper for helper in self._helpers if helper.latest.done()), None)
        if helper is None:
            if len(self._helpers) == _MOST_HELPERS:
                raise TargetError(
                    "not-sent", f"not sent: {_MOST_HELPERS} calls that timed out are still running.", True
                )
            self._helpers.append(helper := _Helper())
        helper.latest = futures.Future()
        helper.jobs.put((helper.latest, job))
        return helper.latest


_HELPERS = _Helpers()
