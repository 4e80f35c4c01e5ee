"""One stage of load as a job for the workers: its schedule, and how each worker sends its part."""

import gc
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from searchproof.core.loop import wait
from searchproof.core.search import Query, VectorQuery
from searchproof.runner.open_loop.calls import MOST_THREADS, CallSender
from searchproof.runner.open_loop.http import HttpSender
from searchproof.runner.open_loop.pacer import Pacer, Sender
from searchproof.runner.open_loop.samples import Capped, SampleBuffer, Samples, clock, merge
from searchproof.runner.workers.opening import Rendezvous, Workers
from searchproof.targets.connections import ConnectionCap
from searchproof.targets.http.search import HttpSearch
from searchproof.targets.opening import open_target
from searchproof.targets.options import LocalOptions
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec

_USUAL_LATENCY_S = 0.005  # decides how many connections are opened before the start; more open as they are needed
_MOST_PREPARED = 32
_LEAD_S = 0.005


class Schedule(Struct, frozen=True):
    """When each request falls due. It is a pure function, so every worker can work out its own part."""

    qps: float
    requests: int
    arrivals: Literal["even", "poisson"] = "even"
    seed: int = 0

    @property
    def seconds(self) -> float:
        return self.requests / self.qps

    def share(self, worker: int, workers: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Returns one worker's requests: their numbers, and their due times in seconds from the start."""
        numbers = np.arange(worker, self.requests, workers, dtype=np.int64)
        if self.arrivals == "even":
            return numbers, numbers / self.qps
        # Given their number, Poisson arrivals are uniform over the time. So the rate offered is exactly `qps`.
        generator = np.random.RandomState(self.seed % 2**32)  # its stream is frozen across numpy releases
        return numbers, np.sort(generator.uniform(0, self.seconds, self.requests))[numbers]


@dataclass(frozen=True)
class Load:
    """Request `n` of the schedule asks query `cases[n]`, starting over when they run out."""

    spec: TargetSpec
    queries: Sequence[Query] | Sequence[VectorQuery]
    schedule: Schedule
    fields: Collection[str] = ()  # the fields of a hit that scoring reads
    connections: int | None = None  # for each worker; by default, what suits the target
    worker: int = 0
    workers: int = 1
    cap: ConnectionCap | None = None  # on the connections of all workers together
    cases: NDArray[np.int64] | None = None  # by default, the queries in their order

    def run_on(self, workers: Workers, on_start: Callable[[float], object] = lambda start: None) -> Samples:
        """Sends the load and returns its samples. If there are more workers than connections, the rest send nothing.

        `on_start` is told the moment from which the samples count their times, as a reading of `clock`.
        """
        sending = min(workers.count, self.cap.count) if self.cap else workers.count
        jobs: list[Callable[[Rendezvous], Samples | None]] = [
            self._for_worker(worker, sending) for worker in range(sending)
        ]
        jobs += [_stand_by] * (workers.count - sending)
        parts = workers.together(jobs, lambda start: on_start(_by_clock(start)))
        return merge([samples for samples in parts if samples is not None])

    def _for_worker(self, worker: int, workers: int) -> "Load":
        part = replace(self, worker=worker, workers=workers)
        if self.cap is None:
            return part
        connections = len(range(worker, self.cap.count, workers))
        if connections > MOST_THREADS and "concurrency" not in self.spec.table:
            return replace(part, connections=MOST_THREADS, cap=None)
        return replace(part, connections=connections)

    def __call__(self, rendezvous: Rendezvous) -> Samples:
        """Sends this worker's part of the schedule, and returns its samples."""
        numbers, due = self.schedule.share(self.worker, self.workers)
        cases = numbers % len(self.queries) if self.cases is None else self.cases[numbers % len(self.cases)]
        distinct, asks = np.unique(cases, return_inverse=True)  # the sender needs to encode only these
        buffer = SampleBuffer(len(due), self.fields)
        with open_target(self.spec) as target:
            sender = self._sender(target, [self.queries[case] for case in distinct.tolist() or [0]], asks.data, buffer)
            try:
                in_flight = int(self.schedule.qps / self.workers * _USUAL_LATENCY_S)
                wait(sender.prepare(min(_MOST_PREPARED, 1 + in_flight)))
                gc.freeze()  # a full collection of a large heap would stall the schedule
                start = _by_clock(rendezvous())
                pacer = Pacer(due + start, sender, buffer, target.options.timeout_s)
                cpu_s = time.process_time()
                ended = wait(pacer.run())
                busy = (time.process_time() - cpu_s) / max(clock() - start, _LEAD_S)
            finally:
                gc.unfreeze()
                resent = wait(sender.close())
        # A function's work is the target's own. A driver's is ours, and its waiting threads never show as lateness.
        has_driver = isinstance(sender, CallSender) and not isinstance(target.options, LocalOptions)
        done = np.asarray(buffer.done)[:ended]
        waited = np.minimum(np.asarray(buffer.started)[:ended], done) - (start + due + pacer.late)[:ended]
        return Samples(
            case=cases[:ended],
            due=due[:ended],
            late=pacer.late[:ended],
            unread=pacer.unread(due[:ended] + start, done),
            done=done - start,
            worker=np.full(ended, self.worker, dtype=np.int32),
            reply=np.asarray(buffer.reply)[:ended],
            replies=buffer.replies,
            connections=sender.connections,
            saturated=sender.saturated,
            capped=Capped(self.cap, waited.clip(min=0)) if self.cap else None,
            driver_busy=busy if has_driver else 0.0,
            resent=resent,
            partial=[(int(cases[request]), ids) for request, ids in buffer.partial.items()],
            cut_short=pacer.cut_short,
        )

    def _sender(self, target: Target, queries: Sequence[Any], asks: Sequence[int], buffer: SampleBuffer) -> Sender:
        search = search_for(target, queries[0])
        # The ordinary client knows about proxies, and signs each request as it is sent, so that none expires.
        if isinstance(search, HttpSearch) and not search.client.proxy and not search.client.signer:
            return HttpSender(search.for_load(), queries, asks, buffer, target.options.timeout_s, self.connections)
        return CallSender(search, queries, asks, buffer, target.options, self.connections)


def _by_clock(start: float) -> float:
    return start - time.time() + clock() + _LEAD_S


def _stand_by(rendezvous: Rendezvous) -> None:
    rendezvous()


def search_for(target: Target, query: Query | VectorQuery) -> Any:
    return target.text_search() if isinstance(query, Query) else target.vector_search()
