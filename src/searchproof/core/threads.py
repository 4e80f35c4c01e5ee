"""Runs blocking calls for async code, on threads that cannot keep the process alive."""

import asyncio
import contextlib
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from searchproof.core.forks import after_fork

R = TypeVar("R")

_IDLE_S = 5.0
_jobs: queue.SimpleQueue[tuple[Future[Any], Callable[..., Any], tuple[Any, ...]]] = queue.SimpleQueue()
_idle = threading.Semaphore(0)


async def in_thread(function: Callable[..., R], *arguments: Any) -> R:
    """Like `asyncio.to_thread`, whose threads are joined at exit: one hung call there hangs the program.

    There is a thread for each call under way, so the caller bounds their number.
    """
    future: Future[R] = Future()
    _jobs.put((future, function, arguments))
    if not _idle.acquire(blocking=False):
        threading.Thread(target=_work, name="searchproof-call", daemon=True).start()
    return await asyncio.wrap_future(future)


def _forget_threads() -> None:
    global _jobs, _idle
    _jobs, _idle = queue.SimpleQueue(), threading.Semaphore(0)


after_fork(_forget_threads)


def _work() -> None:
    while True:
        with contextlib.suppress(queue.Empty):
            future, function, arguments = _jobs.get(timeout=_IDLE_S)
            if future.set_running_or_notify_cancel():
                try:
                    result = function(*arguments)
                except BaseException as error:
                    _idle.release()
                    future.set_exception(error)
                else:
                    _idle.release()  # before the caller hears, so that its next call finds this thread
                    future.set_result(result)
            else:
                _idle.release()
            continue
        if _idle.acquire(blocking=False):
            return
