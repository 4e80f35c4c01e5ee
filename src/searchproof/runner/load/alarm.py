"""Wakes the generator on time. An event loop's own timers tick in whole milliseconds; a timerfd does not."""

import asyncio
import ctypes
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LOOP_TICK_S = 0.001  # uvloop treats a shorter sleep as none, and would spin


@contextmanager
def alarm(ring: Callable[[], None]) -> Iterator[Callable[[float], None]]:
    """Gives a function that has `ring` called in so many seconds. `ring` must set it again each time."""
    with (_timerfd if sys.platform == "linux" else _loop_timer)(asyncio.get_running_loop(), ring) as set_in:
        yield set_in


@contextmanager
def _loop_timer(loop: asyncio.AbstractEventLoop, ring: Callable[[], None]) -> Iterator[Callable[[float], None]]:
    handle: asyncio.Handle | None = None

    def set_in(seconds: float) -> None:
        nonlocal handle
        handle = loop.call_later(max(seconds, _LOOP_TICK_S), ring) if seconds > 0 else loop.call_soon(ring)

    try:
        yield set_in
    finally:
        if handle:
            handle.cancel()


@contextmanager
def _timerfd(loop: asyncio.AbstractEventLoop, ring: Callable[[], None]) -> Iterator[Callable[[float], None]]:
    libc = ctypes.PyDLL(None)  # keeps the GIL, which a target's threads would be slow to give back
    descriptor = libc.timerfd_create(time.CLOCK_MONOTONIC, os.O_NONBLOCK | os.O_CLOEXEC)
    if descriptor < 0:
        with _loop_timer(loop, ring) as fallback:
            yield fallback
        return
    when = (ctypes.c_long * 4)()  # struct itimerspec: an interval, left at zero, then seconds and nanoseconds

    def set_in(seconds: float) -> None:
        when[2], when[3] = divmod(max(1, int(seconds * 1e9)), 10**9)
        libc.timerfd_settime(descriptor, 0, when, None)  # also clears the last expiry, so nothing need be read

    loop.add_reader(descriptor, ring)
    try:
        yield set_in
    finally:
        loop.remove_reader(descriptor)
        os.close(descriptor)
