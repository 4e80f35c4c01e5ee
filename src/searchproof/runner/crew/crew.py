"""Shares jobs among worker processes, and replaces those that are lost."""

import pickle
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import suppress
from functools import partial
from typing import Any, Protocol, TypeVar

from searchproof.core.errors import InputError
from searchproof.runner.crew.briefing import Briefing
from searchproof.runner.crew.clocks import Offset, measure_offset
from searchproof.runner.crew.member import ATTEMPTS, Member, WorkerLost, unsendable

R = TypeVar("R")

_HEAD_START_S, _HEAD_START_TRIPS = 0.05, 3  # for the last worker to hear when the start is
_ARRIVAL_S = 60.0  # how long a cluster may be without the workers that it needs
_RETURN_S = 5.0  # how long to wait for a lost worker, when there are others to go on with
_POLL_S = 0.25


class Source(Protocol):
    """Where members come from."""

    def recruit(self, most: int | None) -> list[Member]:
        """As many new ones as there is room for now."""

    def pack(self, message: object) -> bytes:
        """The message, pickled."""


class Crew:
    def __init__(self, source: Source, briefing: Briefing, cluster: str | None) -> None:
        self._source, self._briefing, self._cluster = source, briefing, cluster
        self._members: list[Member] = []
        self._idle: queue.LifoQueue[Member] = queue.LifoQueue()  # so that a narrow `map` keeps to the same few
        self._recruiting = threading.Lock()
        self._strength: int | None = None
        self._offsets: list[Offset] = []
        self._lost, self._disbanded = 0, False

    @property
    def count(self) -> int:
        return len(self._members)

    @property
    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"cluster": self._cluster, "workers": self._strength, "workers_lost": self._lost}
        if self._cluster and self._offsets:
            facts["clock_offset_ms_by_worker"] = [round(1000 * each.seconds, 1) for each in self._offsets]
            facts["clock_offset_within_ms"] = round(1000 * max(each.doubt for each in self._offsets), 1)
        return facts

    def assemble(self, wanted: int | None) -> None:
        """Take on this many, or else all that there are."""
        self._strength = wanted
        if not self._muster(wanted or 1, _ARRIVAL_S):
            raise WorkerLost(f"only {self.count} of {wanted or 'any'} workers were ready after {_ARRIVAL_S:g} s.")
        self._strength = self.count

    def disband(self) -> None:
        self._disbanded = True
        for member in self._members.copy():
            member.dismiss()

    def map(self, jobs: Iterable[Callable[[], R]], at_once: int | None = None) -> Generator[R, None, None]:
        width = at_once or self._strength or 1
        threads, pending = ThreadPoolExecutor(width), deque[Future[R]]()
        try:
            for job in jobs:
                pending.append(threads.submit(self._carry_out, job))
                if len(pending) > 2 * width:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def together(self, jobs: Sequence[Callable[[Callable[[], float]], R]]) -> list[R]:
        members = self._members.copy()
        try:
            self._offsets = _each(
                lambda member: measure_offset(partial(self._ask, member, (time.time, False))), members
            )
            _each(lambda member, job: self._ask(member, (job, True)), members, jobs)
            start = time.time() + _HEAD_START_S + _HEAD_START_TRIPS * max(each.slowest_trip for each in self._offsets)
            results = _each(lambda member, offset: self._ask(member, start + offset.correction), members, self._offsets)
        except WorkerLost:
            self._lost += 1
            self._start_afresh()  # the others' work is worth nothing now, and may have minutes to run
            raise
        self._recruit()
        return results

    def _carry_out(self, job: Callable[[], R]) -> Any:
        for _ in range(ATTEMPTS):
            member = self._take()
            try:
                return self._ask(member, (job, False))
            except WorkerLost:
                self._lost += 1
                self._drop(member)
            finally:
                if member in self._members:
                    self._idle.put(member)
        raise WorkerLost(
            f"{ATTEMPTS} workers in turn were lost on one piece of work: it may crash them, or fill memory."
        )

    def _ask(self, member: Member, order: object) -> Any:
        try:
            packed = self._source.pack(order)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise unsendable(error) from None
        reply = pickle.loads(member.exchange(packed))
        if isinstance(reply, InputError) and member.place:
            raise InputError(f"on {member.place}: {reply.problem}", reply.remedy)
        if isinstance(reply, BaseException):
            raise reply
        return reply

    def _take(self) -> Member:
        while True:
            if self._disbanded or (self._idle.empty() and not self._muster(1, _ARRIVAL_S)):
                raise WorkerLost("every worker was lost, and none came back.")
            with suppress(queue.Empty):
                return self._idle.get(timeout=_POLL_S)

    def _drop(self, member: Member) -> None:
        self._members.remove(member)
        member.dismiss()

    def _start_afresh(self) -> None:
        for member in self._members.copy():
            self._drop(member)
        self._idle = queue.LifoQueue()
        if not self._muster(self._strength or 1, _RETURN_S):
            self._muster(1, _ARRIVAL_S)

    def _muster(self, least: int, patience_s: float) -> bool:
        deadline = time.monotonic() + patience_s
        while self._recruit() < least:
            if self._disbanded or time.monotonic() > deadline:
                return False
            time.sleep(_POLL_S)
        return True

    def _recruit(self) -> int:
        """Fill what places can be filled now, and say how many members that makes."""
        with self._recruiting:
            if self.count != self._strength and not self._disbanded:
                recruits = self._source.recruit(self._strength and self._strength - self.count)
                self._members += recruits
                _each(self._brief, recruits)
            return self.count

    def _brief(self, member: Member) -> None:
        try:
            if self._disbanded:
                raise WorkerLost
            self._ask(member, (self._briefing, False))
            self._idle.put(member)
        except WorkerLost:
            self._drop(member)


def _each(work: Callable[..., R], *arguments: Sequence[Any]) -> list[R]:
    """Like `map`, all at once. The first error is raised without waiting for the rest."""
    threads = ThreadPoolExecutor(len(arguments[0]) or 1)
    try:
        futures = [threads.submit(work, *row) for row in zip(*arguments, strict=True)]
        for future in as_completed(futures):
            future.result()
        return [future.result() for future in futures]
    finally:
        threads.shutdown(wait=False)
