"""Probes the target with almost no load. The stages are compared with this, and it shows when a target has drained."""

import math
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from searchproof.core.search import Answer, Failure
from searchproof.proofs.knee.data.workload import Workload
from searchproof.runner.closed_loop import send_all
from searchproof.runner.open_loop.job import search_for
from searchproof.targets.options import Limits
from searchproof.targets.protocols import Target

GENTLE_QPS = 20.0
_FIRST_PROBE, _LATER_PROBE = 20, 5  # numbers of queries
_PROBE_S = 2.0
_DRAIN_S = 5.0
_LONGEST_DRAIN_S = 300.0


@dataclass(frozen=True)
class IdleProbe:
    """A few answers with no load. Its times are closed-loop, so they only steer the ramp and decide no verdict."""

    answers: dict[int, Answer]
    scores: dict[int, float]
    seconds: list[float]
    failures: list[Failure]

    @property
    def median_s(self) -> float:
        return statistics.median(self.seconds) if self.seconds else 0.0

    def slower_than(self, earlier: "IdleProbe") -> bool:
        return bool(self.seconds) and min(self.seconds) > 2 * earlier.median_s + 0.005

    def worse_than(self, earlier: "IdleProbe") -> bool:
        changes = [score - earlier.scores[case] for case, score in self.scores.items() if case in earlier.scores]
        return bool(changes) and statistics.fmean(changes) < -0.05


def probe_idle(target: Target, workload: Workload, ef_search: int | None, qps: float, size: int = 0) -> IdleProbe:
    """Sends a few queries, one at a time."""
    queries = workload.queries(ef_search)
    search: Callable[[Any], Any] = search_for(target, queries[0])
    limits = Limits(timeout_s=target.options.timeout_s, concurrency=1, retries=0, max_qps=qps)
    cases = [int(workload.order[number % len(queries)]) for number in range(size or _FIRST_PROBE)]
    probe, deadline = IdleProbe({}, {}, [], []), time.monotonic() + _PROBE_S * max(1, size / _FIRST_PROBE)
    with closing(send_all(search, cases, queries.__getitem__, limits)) as sent:
        for case, outcome in sent:
            answer = outcome.value or Answer(failure=outcome.failure)
            if trouble := answer.trouble:
                probe.failures.append(trouble)
            else:
                probe.answers[case] = answer
                if not math.isnan(score := workload.score(case, answer)):
                    probe.scores[case] = score
                probe.seconds.append(outcome.latency_ms / 1000)
            if time.monotonic() > deadline and len(probe.seconds) != 1:  # a first call may have had a model to load
                break
    return probe


def drain(probe_again: Callable[[int], IdleProbe], before: IdleProbe, unanswered: int) -> IdleProbe:
    """Waits until the target is as it was `before`. Returns the last probe, which may show that it is not."""
    started = time.monotonic()
    # A server goes on with the requests that we gave up on, and is silent until it is through them.
    backlog_s = min(_LONGEST_DRAIN_S, 2 * unanswered * before.median_s)
    while True:
        now = probe_again(_LATER_PROBE)
        answering = now.seconds and (before.failures or not now.failures)
        if answering and not now.slower_than(before) and not now.worse_than(before):
            return now
        still_busy = any(failure.kind == "timeout" for failure in now.failures)
        longest_wait_s = _DRAIN_S + backlog_s if still_busy else _DRAIN_S
        if time.monotonic() - started > longest_wait_s:
            return now
