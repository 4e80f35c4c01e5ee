"""Sends writes on a schedule of their own beside the load, and puts the collection back afterwards."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from searchproof.core.errors import InputError, TargetError
from searchproof.core.loop import shared_loop
from searchproof.core.report import Finding
from searchproof.core.threads import in_thread
from searchproof.proofs.knee.data.blocks import store_of
from searchproof.proofs.knee.data.filling import NO_SUCH_ROUTE, await_count, insert_rows
from searchproof.proofs.knee.data.workload import Scores
from searchproof.proofs.knee.writes.audit import Auditor
from searchproof.proofs.knee.writes.claim import claim
from searchproof.proofs.knee.writes.history import History, Write
from searchproof.proofs.knee.writes.probes import WriteProber
from searchproof.proofs.knee.writes.truth import ChangingNeighbours
from searchproof.runner.open_loop.samples import Samples, clock
from searchproof.runner.progress import progress
from searchproof.targets.connections import ConnectionCap
from searchproof.targets.protocols import Items, Target

_CONNECTIONS = 32  # for writes, and as many for probes
_SHARE_OF_A_CAP = 6  # writes get one part in so many of a database's connections, and so do probes
_QUIET_S, _QUIET_LIMITS = 10.0, 5  # how long nothing may show at rest before the rest is audited
_DELETE_BATCH = 250
_NO_SUCH_ITEM = 2**31 - 1
_RECOUNT_S = 5.0


class Written(NamedTuple):
    """What happened during one part of a stage."""

    samples: Samples
    scores: Scores
    writes: list[Write]
    probes: int


class Writer:
    def __init__(self, target: Target, history: History, truth: ChangingNeighbours, qps: float, limit_s: float) -> None:
        """Raises if the target cannot delete, before anything is written."""
        self.history, self.qps, self.limit_s = history, qps, limit_s
        self._target, self._store, self._truth = target, store_of(target), truth
        self._auditor = Auditor(self._store, history)
        cap = target.cap
        self.connections = max(1, min(_CONNECTIONS, cap.count // _SHARE_OF_A_CAP)) if cap else _CONNECTIONS
        self._under_way = threading.Semaphore(self.connections)  # a thread outlives the task that was waiting for it
        self._load_ended = threading.Event()
        if cap and cap.count <= 2 * self.connections:
            raise InputError(
                f"--write-qps needs three connections, and there are {cap.count}: {cap.reason}.", cap.remedy
            )
        try:
            self._store.delete([_NO_SUCH_ITEM])
        except TargetError as error:
            if error.kind not in NO_SUCH_ROUTE:
                raise
            raise InputError(
                f"the target {target.name} cannot delete, which --write-qps needs: {error.message}",
                'Give the server POST /items/delete {"ids": [...]}, or leave out --write-qps.',
            ) from None

    def cap_for_load(self, cap: ConnectionCap | None) -> ConnectionCap | None:
        """Returns what is left of a cap for the load."""
        if cap is None:
            return None
        ours = 2 * self.connections
        return replace(cap, count=cap.count - ours, reason=f"{cap.reason}, less {ours} for writes and their probes")

    def write_during(
        self, send_load: Callable[[Callable[[float], object]], Samples], seconds: float, ef_search: int | None
    ) -> Written:
        """Writes while `send_load` runs, which must announce its start. Returns once every write's fate is known."""
        if not self.history.new_items:
            claim(self._store, self.history, self.limit_s, self._target.name)
        planned = max(1, round(self.qps * seconds))
        self.history.prepare(planned, forget_before=clock() - self.limit_s)
        prober, writes = WriteProber(self._target, ef_search, self.limit_s, self.connections), list[Write]()
        started: list[tuple[float, Future[None]]] = []

        def begin(start: float) -> None:
            work = self._write_all([start + number / self.qps for number in range(planned)], writes, prober)
            started.append((start, asyncio.run_coroutine_threadsafe(work, shared_loop())))

        self._load_ended.clear()
        try:
            samples = send_load(begin)
            if samples.cut_short:
                self._load_ended.set()
            [(start, writing)] = started
            with progress("Waiting for the writes to show"):
                writing.result()
        finally:
            for _, writing in started:
                writing.cancel()
        probes = prober.probes
        self._auditor.settle(writes, prober)
        return Written(samples, self._truth.score_all(samples, start), writes, probes)

    def restore(self) -> list[Finding]:
        """Puts back what the collection was filled with. Returns a finding if it could not."""
        history = self.history
        if not history.new_items:
            return []
        problem = "it was interrupted"
        with suppress(KeyboardInterrupt), progress("Restoring the collection"):
            try:
                self._wait_for_writes()
                insert_rows(self._store, replace(history.corpus, rows=range(len(history.changed_rows))))
                added = list(history.new_items)  # these go last, so that the count is wrong until all is right
                for first in range(0, len(added), _DELETE_BATCH):
                    self._store.delete(added[first : first + _DELETE_BATCH])
                counted = await_count(self._store, len(history.corpus), _RECOUNT_S, exactly=True).count
                if counted == len(history.corpus):
                    return []
                problem = f"it counts {counted:,} items, not {len(history.corpus):,}"
            except TargetError as error:
                problem = error.message.rstrip(".")
        message = (
            f"The collection could not be put back as it was: {problem}. "
            "To refill it, drop the collection, and run without --skip-insert."
        )
        return [Finding("not-restored", message, data={"items": len(history.corpus)})]

    async def _write_all(self, due_times: list[float], writes: list[Write], prober: WriteProber) -> None:
        connections, sending = asyncio.Semaphore(self.connections), len(due_times)
        quiet_s = max(_QUIET_S, _QUIET_LIMITS * self.limit_s)

        async def write_and_watch(write: Write) -> None:
            nonlocal sending
            async with connections:
                await self._send(write)
            prober.last_seen = clock()
            if write.error is None:
                await prober.watch(write, tasks)
            sending -= 1

        def goes_on() -> bool:
            return sending > 0 or (bool(prober.unseen) and clock() - prober.last_seen < quiet_s)

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(prober.poll(tasks, goes_on))
            for due in due_times:
                if self._load_ended.is_set():
                    sending -= 1
                    continue
                await asyncio.sleep(due - clock())
                writes.append(self.history.next_write(due))
                tasks.create_task(write_and_watch(writes[-1]))

    async def _send(self, write: Write) -> None:
        timeout_s = self._target.options.timeout_s
        if clock() - write.due > timeout_s:
            write.error = f"it waited over {timeout_s:g} s for earlier writes to end."
            return
        write.sent = clock()
        try:
            self.history.acknowledge(write, await in_thread(self._apply, write))
        except TargetError as error:
            write.error = error.message

    def _apply(self, write: Write) -> float:
        """Makes the write, and returns when it was acknowledged."""
        with self._under_way:
            if write.kind == "delete":
                self._store.delete([write.item])
            else:
                fields = {name: [value] for name, value in write.fields.items()}
                self._store.insert(Items([write.item], write.vector[None], fields))
            return clock()

    def _wait_for_writes(self) -> None:
        for _ in range(self.connections):
            if not self._under_way.acquire(timeout=self._target.options.timeout_s):
                raise TargetError("timeout", "a write was never answered.")
