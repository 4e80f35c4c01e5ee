"""Searches for each written item by its own vector, to see when the write takes effect.

Every write is probed when it is acknowledged, which is all that an engine with no lag needs, and again at the limit.
Those that are still unseen share a fixed rate of probes, oldest first. When one of them shows, the next two are probed
at once, since a refresh shows many writes together.
"""

import asyncio
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from searchproof.core.errors import TargetError
from searchproof.core.search import VectorQuery, Vectors
from searchproof.core.threads import in_thread
from searchproof.proofs.knee.writes.history import NEVER, Write
from searchproof.runner.open_loop.samples import clock
from searchproof.targets.protocols import Target, is_async

RESOLUTION = 0.05  # of a write's age: how long after one probe its next is due
_TICK_S = 0.02
_SHORTEST_GAP_S = 0.01
_TIMER_SLACK_S = 0.002
_USUAL_K, _DEEP_K, _DEEP_EF = 10, 100, 400
TOP = 3  # a replaced item's old vector may be near enough to be a hit, but hardly one of these
_JITTER = 0.01


class WriteProber:
    def __init__(self, target: Target, ef_search: int | None, limit_s: float, connections: int) -> None:
        self._search: Callable[[VectorQuery], Any] = target.vector_search()
        self._timeout_s, self._ef_search, self._limit_s = target.options.timeout_s, ef_search, limit_s
        self._connections = asyncio.Semaphore(connections)
        self._noise = np.random.RandomState(0)
        self.unseen: dict[Write, None] = {}  # in the order in which they were acknowledged
        self.last_seen = 0.0
        self.probes = 0

    async def watch(self, write: Write, tasks: asyncio.TaskGroup) -> None:
        """Probes a write that has just been acknowledged. A deleted item is looked for twice, as it may come back."""
        self.unseen[write] = None
        await self._probe(write, tasks)
        if write in self.unseen or write.kind == "delete":
            await asyncio.sleep(write.acknowledged + self._limit_s + _TIMER_SLACK_S - clock())
        if write in self.unseen or write.kind == "delete":
            await self._probe(write, tasks)

    async def poll(self, tasks: asyncio.TaskGroup, goes_on: Callable[[], bool]) -> None:
        while goes_on():
            await asyncio.sleep(_TICK_S)
            self._probe_oldest(1, tasks)

    async def probe_unseen(self) -> None:
        """Probes once more each write that has not been seen."""
        async with asyncio.TaskGroup() as tasks:
            for write in list(self.unseen):
                await self._probe(write, tasks)

    async def finds(self, item: int, vector: Vectors, *, deep: bool = True, among: int | None = None) -> bool:
        """Returns whether a search for the vector returns the item. Raises `TargetError` if it gets no whole answer.

        A deep search tries harder, and from a slightly different place each time, so that an approximate index
        seldom misses twice.
        """
        query = VectorQuery(vector, _USUAL_K, self._ef_search)
        if deep:
            moved = (vector * (1 + _JITTER * self._noise.standard_normal(len(vector)))).astype(np.float32)
            query = VectorQuery(moved, _DEEP_K, self._ef_search and max(self._ef_search, _DEEP_EF))
        self.probes += 1
        try:
            async with asyncio.timeout(self._timeout_s):
                answer = await (self._search(query) if is_async(self._search) else in_thread(self._search, query))
        except TimeoutError:
            raise TargetError("timeout", "a probe got no answer in time.", outage=True) from None
        if trouble := answer.trouble:
            raise TargetError(trouble.kind, trouble.message)
        return any(hit.id == str(item) for hit in answer.hits[:among])

    def _probe_oldest(self, most: int, tasks: asyncio.TaskGroup) -> None:
        now = clock()
        due = (
            write
            for write in self.unseen
            if now - write.probed >= max(_SHORTEST_GAP_S, RESOLUTION * (now - write.acknowledged))
        )
        for write in list(islice(due, most)):
            write.probed = NEVER
            tasks.create_task(self._probe(write, tasks))

    async def _probe(self, write: Write, tasks: asyncio.TaskGroup) -> None:
        write.probed = NEVER
        async with self._connections:
            sent = clock()
            deep = sent - write.acknowledged > self._limit_s / 2
            try:
                found = await self.finds(write.item, write.vector, deep=deep, among=places_that_count(write))
            except TargetError:
                return  # it shows nothing, and the load's own errors are counted
            finally:
                write.probed = sent
        if found == (write.kind == "delete"):
            self._note_miss(write, sent)
        elif write in self.unseen and sent > write.missed:
            del self.unseen[write]
            write.seen, self.last_seen = sent, clock()
            if sent - write.acknowledged > _SHORTEST_GAP_S:
                self._probe_oldest(2, tasks)

    def _note_miss(self, write: Write, sent: float) -> None:
        """To miss an item that was once found is only approximation. To find one that was once gone is not."""
        if write.kind == "delete" and sent >= write.acknowledged + self._limit_s:
            write.returned += 1
        if write.kind == "delete" and sent > write.seen:
            write.seen, self.unseen[write] = NEVER, None
        if sent < write.seen:
            write.missed = max(write.missed, sent)


def places_that_count(write: Write) -> int | None:
    return TOP if write.kind == "replace" else None
