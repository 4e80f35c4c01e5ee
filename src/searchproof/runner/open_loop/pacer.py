"""Sends each request when it falls due, times out the unanswered ones, and notes when the generator was late."""

import asyncio
import ctypes
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, Protocol

import numpy as np

from searchproof.core.gates import TOLERATED_ERRORS
from searchproof.runner.open_loop.samples import PENDING, SampleBuffer, Seconds, clock, view
from searchproof.targets.failures import timed_out

_LOOP_TICK_S = 0.001  # uvloop treats a shorter sleep as none, and would spin
_SHORTEST_SLEEP_S = 0.0002  # at high rates, requests this close together share one waking
_HEARTBEAT_S = 0.01  # so that a stall is seen even when nothing falls due
_STALL_S = 0.002
_BURST = 256  # requests sent before replies get their turn
_HOPELESSLY_LATE_S = 2.0
_SILENCE_S = 5.0


class Sender(Protocol):
    """Sends requests, and writes to the `SampleBuffer` how each one ended. A request is its index there."""

    connections: int
    saturated: bool

    async def prepare(self, connections: int) -> None:
        """Opens this many connections, so that the first requests do not pay for it."""

    def send(self, request: int) -> None: ...

    def abandon(self, before: int) -> None:
        """Gives up on the requests with a lower index than `before`, which have all ended or timed out."""

    async def close(self) -> int:
        """Stops everything, and returns how many requests were sent twice."""


class Pacer:
    def __init__(self, due: Seconds, sender: Sender, buffer: SampleBuffer, timeout_s: float) -> None:
        """`due` holds the requests' due times, as readings of `clock`."""
        self.late = np.zeros(len(due))
        self.cut_short: Literal["generator", "silence"] | None = None
        self._due, self._late = view(due), view(self.late)
        self._sender, self._buffer, self._timeout_s = sender, buffer, timeout_s
        self._next, self._oldest, self._end = 0, 0, len(due)
        self._stalls: list[tuple[float, float]] = []
        self._stalled_since: float | None = None
        self._expected = buffer.answered_at = clock()

    async def run(self) -> int:
        """Waits for the requests to end. Returns how many count, which is all unless the stage was cut short."""
        self._finished = asyncio.get_running_loop().create_future()
        with _alarm(self._on_alarm) as self._set_alarm:
            self._set_alarm(0)
            await self._finished
        return self._oldest

    def unread(self, due: Seconds, done: Seconds) -> Seconds:
        """Returns for each reply how long it may have waited to be read, because the generator was stalled."""
        began, ended = np.array([*self._stalls, (np.inf, np.inf)]).T
        stall = np.searchsorted(ended, done - _HEARTBEAT_S - _STALL_S)
        unread: Seconds = done - np.maximum(began[stall], due + self.late[: len(due)])
        return unread.clip(min=0)

    def _on_alarm(self) -> None:
        if self._finished.done():
            return
        try:
            self._tick()
        except Exception as error:
            self._finished.set_exception(error)

    def _tick(self) -> None:
        woke = clock()
        stalled_since = self._expected if woke - self._expected > _STALL_S else None
        if stalled_since is not None:  # reading what piled up in one stall may make the next tick late too
            self._stalls.append((self._stalled_since or stalled_since, woke))
        self._stalled_since = stalled_since
        now = self._send_what_is_due(woke)
        # Replies that came during a stall are read before anything is said to have timed out.
        self._time_out(min(woke, self._expected) - self._timeout_s)
        if self._buffer.crash:
            self._finished.set_exception(self._buffer.crash)
        elif self._oldest == self._end:
            self._finished.set_result(None)
        elif self._fell_silent(now):
            self.cut_short = self.cut_short or "silence"
            self._finished.set_result(None)
        else:
            wait = self._due[self._next] - now if self._next < self._end else _HEARTBEAT_S
            wait = 0 if wait <= 0 else min(max(wait, _SHORTEST_SLEEP_S), _HEARTBEAT_S)
            self._expected = now + wait
            self._set_alarm(wait)

    def _send_what_is_due(self, now: float) -> float:
        due, late, send = self._due, self._late, self._sender.send
        request, stop = self._next, min(self._end, self._next + _BURST)
        while request < stop and (lateness := now - due[request]) >= 0:
            late[request] = lateness
            send(request)
            request += 1
            now = clock()
        if self._next < request < self._end and late[request - 1] > _HOPELESSLY_LATE_S:
            self.cut_short, self._end = "generator", request
        self._next = request
        return now

    def _time_out(self, overdue: float) -> None:
        due, reply, request, expired = self._due, self._buffer.reply, self._oldest, None
        while request < self._next:
            if reply[request] == PENDING:
                if due[request] > overdue:
                    break
                expired = expired or timed_out(self._timeout_s)
                self._buffer.fail(request, expired)
            request += 1
        self._oldest = request
        if expired:
            self._sender.abandon(request)

    def _fell_silent(self, now: float) -> bool:
        """Returns whether the stage has already failed and nothing is being answered, so more load is useless."""
        lost = self._buffer.failures > TOLERATED_ERRORS * len(self._due)
        return lost and self._oldest > 0 and self._next < self._end and now - self._buffer.answered_at > _SILENCE_S


@contextmanager
def _alarm(callback: Callable[[], None]) -> Iterator[Callable[[float], None]]:
    """Yields a function that schedules `callback` in so many seconds. The callback must set the alarm again.

    An event loop's own timers tick in whole milliseconds, so Linux's finer timerfd is used where there is one.
    """
    timer = _timerfd if sys.platform == "linux" else _loop_timer
    with timer(asyncio.get_running_loop(), callback) as set_in:
        yield set_in


@contextmanager
def _loop_timer(loop: asyncio.AbstractEventLoop, callback: Callable[[], None]) -> Iterator[Callable[[float], None]]:
    handle: asyncio.Handle | None = None

    def set_in(seconds: float) -> None:
        nonlocal handle
        handle = loop.call_later(max(seconds, _LOOP_TICK_S), callback) if seconds > 0 else loop.call_soon(callback)

    try:
        yield set_in
    finally:
        if handle:
            handle.cancel()


@contextmanager
def _timerfd(loop: asyncio.AbstractEventLoop, callback: Callable[[], None]) -> Iterator[Callable[[float], None]]:
    libc = ctypes.PyDLL(None)  # keeps the GIL, which a target's threads would be slow to give back
    descriptor = libc.timerfd_create(time.CLOCK_MONOTONIC, os.O_NONBLOCK | os.O_CLOEXEC)
    if descriptor < 0:
        with _loop_timer(loop, callback) as fallback:
            yield fallback
        return
    when = (ctypes.c_long * 4)()  # struct itimerspec: an interval, left at zero, then seconds and nanoseconds

    def set_in(seconds: float) -> None:
        when[2], when[3] = divmod(max(1, int(seconds * 1e9)), 10**9)
        libc.timerfd_settime(descriptor, 0, when, None)  # also clears the last expiry, so nothing need be read

    loop.add_reader(descriptor, callback)
    try:
        yield set_in
    finally:
        loop.remove_reader(descriptor)
        os.close(descriptor)
