"""Sends cases as fast as the target and its limits allow: a closed loop."""

import asyncio
import queue
import time
from collections.abc import Awaitable, Callable, Generator, Iterable
from functools import partial
from itertools import count, islice
from typing import Any, Generic, TypeVar

from msgspec import Struct

from searchproof.core.errors import TargetError
from searchproof.core.loop import interruptibly, shared_loop, wait
from searchproof.core.search import Failure
from searchproof.core.threads import in_thread
from searchproof.runner.retry import RetryPolicy, following_on
from searchproof.runner.time_limit import time_limit
from searchproof.targets.failures import raised, timed_out
from searchproof.targets.options import Limits
from searchproof.targets.protocols import is_async

C = TypeVar("C")
Q = TypeVar("Q")
R = TypeVar("R")

_WINDOW = 1024  # cases taken but not yet handed back, which bounds memory
_BATCH_S = 0.002


class Sent(Struct, Generic[R], frozen=True, gc=False):
    """A value or a failure. The latency is that of the last attempt."""

    value: R | None = None
    failure: Failure | None = None
    latency_ms: float = 0.0


def send_all(
    call: Callable[[Q], R | Awaitable[R]],
    cases: Iterable[C],
    request: Callable[[C], Q],
    limits: Limits,
    *,
    in_order: bool = True,
    retry_policy: RetryPolicy | None = None,
) -> Generator[tuple[C, Sent[R]], None, None]:
    """Yields each case with the outcome of `call(request(case))`. Every case comes back, sent or not.

    A plain function with a concurrency of 1 runs on the calling thread, one case at a time. Anything else
    takes cases ahead of need. Without `in_order`, each comes back as soon as it is done.
    Calls that share a `retry_policy` are paced, and given up on, as one.
    """
    retry_policy = retry_policy or following_on(limits)
    if limits.concurrency == 1 and not is_async(call):
        return _one_by_one(call, cases, request, limits, retry_policy)
    pool = _Pool(call if is_async(call) else partial(in_thread, call), limits, retry_policy)
    return _pooled(pool, cases, request, limits, in_order)


def _one_by_one(
    call: Callable[[Q], Any], cases: Iterable[C], request: Callable[[C], Q], limits: Limits, retry_policy: RetryPolicy
) -> Generator[tuple[C, Sent[Any]], None, None]:
    def send(message: Q) -> Sent[Any]:
        for attempt in count():
            if not retry_policy.may_send():
                break
            if pause := retry_policy.wait_to_send():
                time.sleep(pause)
            started = time.perf_counter()
            try:
                value = watchdog.call(call, message)
            except TargetError as error:
                if (backoff := retry_policy.wait_to_retry(error, attempt)) is None:
                    return Sent(None, retry_policy.failed(error), _ms_since(started))
                time.sleep(backoff)
            else:
                retry_policy.answered()
                return Sent(value, None, _ms_since(started))
        return Sent(None, retry_policy.gave_up)

    with time_limit(limits.timeout_s) as watchdog:
        for case in cases:
            yield case, send(request(case))


class _Pool:
    """The part that runs on the event loop: tasks that take numbered requests and post their outcomes."""

    def __init__(self, call: Callable[[Any], Any], limits: Limits, retry_policy: RetryPolicy) -> None:
        self.finished: queue.SimpleQueue[tuple[int, Sent[Any]] | BaseException] = queue.SimpleQueue()
        self._call, self._limits, self._retry_policy = call, limits, retry_policy
        self._waiting: asyncio.Queue[tuple[int, Any]] = asyncio.Queue()
        self._workers: list[asyncio.Task[None]] = []
        self._stopping = False

    def add(self, requests: list[tuple[int, Any]]) -> None:
        for numbered in requests:
            self._waiting.put_nowait(numbered)
            if len(self._workers) < self._limits.concurrency:
                self._workers.append(asyncio.create_task(self._work()))

    async def stop(self) -> None:
        self._stopping = True
        for worker in self._workers:
            worker.cancel()
        if self._workers:
            await asyncio.wait(self._workers, timeout=5)

    async def _work(self) -> None:
        try:
            while True:
                number, message = await self._waiting.get()
                try:
                    outcome = await self._send(message)
                except GeneratorExit as error:  # from a task that the function awaited; it closes every handler below
                    if self._stopping:
                        raise
                    outcome = Sent(None, raised(error).failure)
                self.finished.put((number, outcome))
        except BaseException as error:  # for the calling thread to raise; here it would stop the loop
            self.finished.put(error)

    async def _send(self, message: Any) -> Sent[Any]:
        retry_policy = self._retry_policy
        for attempt in count():
            if not retry_policy.gave_up and (pause := retry_policy.wait_to_send()):
                await asyncio.sleep(pause)
            if not retry_policy.may_send():
                break
            started = time.perf_counter()
            try:
                value = await self._in_time(message)
            except TargetError as error:
                if (backoff := retry_policy.wait_to_retry(error, attempt)) is None:
                    return Sent(None, retry_policy.failed(error), _ms_since(started))
                await asyncio.sleep(backoff)
            else:
                retry_policy.answered()
                return Sent(value, None, _ms_since(started))
        return Sent(None, retry_policy.gave_up)

    async def _in_time(self, message: Any) -> Any:
        try:
            async with asyncio.timeout(self._limits.timeout_s):
                return await self._call(message)
        except TimeoutError:
            raise timed_out(self._limits.timeout_s) from None
        except asyncio.CancelledError as error:
            if self._stopping or (task := asyncio.current_task()) is None:
                raise
            while task.uncancel():  # the function cancelled the task that it ran in
                pass
            raise raised(error) from None


def _pooled(
    pool: _Pool, cases: Iterable[C], request: Callable[[C], Q], limits: Limits, in_order: bool
) -> Generator[tuple[C, Sent[Any]], None, None]:
    """The part that runs on the calling thread: it feeds the pool a window of cases, and yields their outcomes."""
    window = max(_WINDOW, 4 * limits.concurrency)
    numbered = enumerate(cases)
    taken: dict[int, C] = {}
    done: dict[int, Sent[Any]] = {}
    next_number = 0
    try:
        while True:
            if len(taken) <= window // 2 and (more := dict(islice(numbered, window - len(taken)))):
                taken |= more
                shared_loop().call_soon_threadsafe(pool.add, [(n, request(case)) for n, case in more.items()])
            if not taken:
                return
            if pool.finished.empty() and len(taken) > 8 * limits.concurrency:
                time.sleep(_BATCH_S)  # waking for each answer would cost more than reading it
            posted = interruptibly(pool.finished.get, queue.Empty)
            if isinstance(posted, BaseException):
                raise posted
            number, outcome = posted
            done[number] = outcome
            if not in_order:
                next_number = number
            while next_number in done:
                yield taken.pop(next_number), done.pop(next_number)
                next_number += 1
    finally:
        wait(pool.stop())


def _ms_since(started: float) -> float:
    return round((time.perf_counter() - started) * 1000, 3)
