"""One stage of load, as a job for each worker."""

import gc
import math
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from searchproof.core.loop import wait
from searchproof.core.search import Query, VectorQuery
from searchproof.runner.load.calls import MOST_THREADS, CallSender
from searchproof.runner.load.http import HttpSender
from searchproof.runner.load.pacer import Pacer, Sender
from searchproof.runner.load.samples import Capped, Ledger, Samples, clock, merge
from searchproof.runner.load.schedule import Schedule
from searchproof.runner.workers import Rendezvous, Workers
from searchproof.targets.connections import ConnectionCap
from searchproof.targets.http.search import HttpSearch
from searchproof.targets.opening import open_target
from searchproof.targets.options import LocalOptions
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec

_USUAL_LATENCY_S = 0.005  # sizes the lanes opened before the start; more open as they are needed
_MOST_PREPARED = 32
_LEAD_S = 0.005


@dataclass(frozen=True)
class Load:
    """Request `n` of the schedule asks query `n`, starting over when they run out."""

    spec: TargetSpec
    queries: Sequence[Query] | Sequence[VectorQuery]
    schedule: Schedule
    fields: Collection[str] = ()  # those of a hit that scoring reads
    lanes: int | None = None  # for each worker; by default, what suits the target
    worker: int = 0
    workers: int = 1
    cap: ConnectionCap | None = None  # on the lanes of all workers together

    def run_on(self, workers: Workers) -> Samples:
        """Where there are more workers than connections, the spare workers send nothing."""
        sending = min(workers.count, self.cap.count) if self.cap else workers.count
        jobs: list[Callable[[Rendezvous], Samples | None]] = [self._share(worker, sending) for worker in range(sending)]
        jobs += [_stand_by] * (workers.count - sending)
        return merge([samples for samples in workers.together(jobs) if samples is not None])

    def _share(self, worker: int, workers: int) -> "Load":
        share = replace(self, worker=worker, workers=workers)
        if self.cap is None:
            return share
        connections = len(range(worker, self.cap.count, workers))
        if connections > MOST_THREADS and "concurrency" not in self.spec.table:
            return replace(share, lanes=MOST_THREADS, cap=None)
        return replace(share, lanes=connections)

    def __call__(self, rendezvous: Rendezvous) -> Samples:
        numbers, due = self.schedule.share(self.worker, self.workers)
        cases = numbers % len(self.queries)
        cycle = cases[: len(self.queries) // math.gcd(len(self.queries), self.workers)].tolist() or [0]
        ledger = Ledger(len(due), self.fields)
        with open_target(self.spec) as target:
            sender = self._sender(target, [self.queries[case] for case in cycle], ledger)
            try:
                wait(sender.prepare(min(_MOST_PREPARED, 1 + int(self.schedule.qps / self.workers * _USUAL_LATENCY_S))))
                gc.freeze()  # a full collection of a large heap would stall the schedule
                start = rendezvous() - time.time() + clock() + _LEAD_S
                pacer = Pacer(due + start, sender, ledger, target.options.timeout_s)
                cpu_s = time.process_time()
                ended = wait(pacer.run())
                busy = (time.process_time() - cpu_s) / max(clock() - start, _LEAD_S)
            finally:
                gc.unfreeze()
                resent = wait(sender.close())
        # A function's work is the target's own. A driver's is ours, and its waiting threads never show as lateness.
        has_driver = isinstance(sender, CallSender) and not isinstance(target.options, LocalOptions)
        done = np.asarray(ledger.done)[:ended]
        waited = np.minimum(np.asarray(ledger.started)[:ended], done) - (start + due + pacer.late)[:ended]
        return Samples(
            case=cases[:ended],
            due=due[:ended],
            late=pacer.late[:ended],
            blind=pacer.blind(due[:ended] + start, done),
            done=done - start,
            worker=np.full(ended, self.worker, dtype=np.int32),
            reply=np.asarray(ledger.reply)[:ended],
            replies=ledger.replies,
            lanes=sender.lanes,
            crowded=sender.crowded,
            capped=Capped(self.cap, waited.clip(min=0)) if self.cap else None,
            driver_busy=busy if has_driver else 0.0,
            resent=resent,
            cut_short=pacer.cut_short,
        )

    def _sender(self, target: Target, queries: Sequence[Any], ledger: Ledger) -> Sender:
        search = search_for(target, queries[0])
        if isinstance(search, HttpSearch) and not search.client.proxy:  # the ordinary client knows about proxies
            return HttpSender(search, queries, ledger, target.options.timeout_s, self.lanes)
        return CallSender(search, queries, ledger, target.options, self.lanes)


def _stand_by(rendezvous: Rendezvous) -> None:
    rendezvous()


def search_for(target: Target, query: Query | VectorQuery) -> Any:
    return target.text_search() if isinstance(query, Query) else target.vector_search()
