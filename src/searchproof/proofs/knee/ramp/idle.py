"""How the target does with next to no load: what the stages are compared with, and how we know it has drained."""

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
_FIRST_LOOK, _LATER_LOOK = 20, 5  # queries
_LOOK_S = 2.0
_DRAIN_S = 5.0
_LONGEST_DRAIN_S = 300.0


@dataclass(frozen=True)
class IdleProbe:
    """Its times are closed-loop. They steer the ramp, and sign off nothing."""

    answers: dict[int, Answer]
    scores: dict[int, float]
    seconds: list[float]
    failures: list[Failure]

    @property
    def usual_s(self) -> float:
        return statistics.median(self.seconds) if self.seconds else 0.0

    def slower_than(self, earlier: "IdleProbe") -> bool:
        return bool(self.seconds) and min(self.seconds) > 2 * earlier.usual_s + 0.005

    def worse_than(self, earlier: "IdleProbe") -> bool:
        changes = [score - earlier.scores[case] for case, score in self.scores.items() if case in earlier.scores]
        return bool(changes) and statistics.fmean(changes) < -0.05


def look(target: Target, workload: Workload, ef_search: int | None, qps: float, queries: int = 0) -> IdleProbe:
    """Ask a few queries, one at a time."""
    asked = workload.queries(ef_search)
    search: Callable[[Any], Any] = search_for(target, asked[0])
    limits = Limits(timeout_s=target.options.timeout_s, concurrency=1, retries=0, max_qps=qps)
    cases = [number % len(asked) for number in range(queries or _FIRST_LOOK)]
    rest, deadline = IdleProbe({}, {}, [], []), time.monotonic() + _LOOK_S
    with closing(send_all(search, cases, asked.__getitem__, limits)) as sent:
        for case, outcome in sent:
            answer = outcome.value or Answer(failure=outcome.failure)
            if trouble := answer.trouble:
                rest.failures.append(trouble)
            else:
                rest.answers[case], rest.scores[case] = answer, workload.score(case, answer)
                rest.seconds.append(outcome.latency_ms / 1000)
            if time.monotonic() > deadline and len(rest.seconds) != 1:  # a first call may have had a model to load
                break
    return rest


def drain(look_again: Callable[[int], IdleProbe], before: IdleProbe, unanswered: int) -> IdleProbe:
    """Wait until the target is as it was `before`, and give the last look at it, which may show that it is not."""
    started = time.monotonic()
    # A server goes on with the requests that we gave up on, and is silent until it is through them.
    owed_s = min(_LONGEST_DRAIN_S, 2 * unanswered * before.usual_s)
    while True:
        now = look_again(_LATER_LOOK)
        answering = now.seconds and (before.failures or not now.failures)
        if answering and not now.slower_than(before) and not now.worse_than(before):
            return now
        busy = any(failure.kind == "timeout" for failure in now.failures)
        if time.monotonic() - started > _DRAIN_S + owed_s * busy:
            return now
