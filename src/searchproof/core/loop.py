"""One event loop on a background thread, shared by everything asynchronous.

Proofs are plain blocking code, so they run alike in a script, a test, and a notebook whose own loop is
already running.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent import futures
from contextlib import suppress
from typing import Any, TypeVar

from searchproof.core.forks import after_fork

T = TypeVar("T")

_SLICE_S = 0.25

# By process id. A forked child keeps its parent's loop unused, since closing it would disturb the parent's sockets.
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_starting = threading.Lock()


def new_loop() -> asyncio.AbstractEventLoop:
    try:
        import uvloop
    except ImportError:
        return asyncio.new_event_loop()
    return uvloop.new_event_loop()


def shared_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        if os.getpid() not in _loops:
            _loops[os.getpid()] = loop = new_loop()
            threading.Thread(target=_run, args=(loop,), name="searchproof-io", daemon=True).start()
        return _loops[os.getpid()]


def wait(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on the shared loop, and block until it is done. Ctrl-C cancels it."""
    future = asyncio.run_coroutine_threadsafe(work, shared_loop())
    try:
        interruptibly(future.exception, TimeoutError)
        return future.result()
    except futures.CancelledError:  # asyncio has turned what the coroutine raised into an ordinary exception
        raise asyncio.CancelledError from None
    finally:
        future.cancel()


def interruptibly(block: Callable[..., T], timed_out: type[Exception]) -> T:
    """Calls a blocking function until it does not time out.

    Polars has the system resume a wait after Ctrl-C, so one with no time limit would not end before its answer came.
    """
    while True:
        with suppress(timed_out):
            return block(timeout=_SLICE_S)


def _run(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # A task that raises one of these stops its loop. Whoever awaits the task still gets the error.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def _new_lock() -> None:
    global _starting
    _starting = threading.Lock()


after_fork(_new_lock)
