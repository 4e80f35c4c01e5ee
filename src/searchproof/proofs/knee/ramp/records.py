"""What is kept of a stage: a raw record of each request on disk, and in memory what the report needs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from searchproof.core.errors import TargetError
from searchproof.core.report import Finding
from searchproof.core.search import Answer
from searchproof.core.stats import percentile
from searchproof.proofs.knee.data.caching import CacheProbe
from searchproof.proofs.knee.data.reflection import REAL_MISSES_PER_STORED
from searchproof.proofs.knee.ramp.bottleneck import held_by_cap
from searchproof.proofs.knee.ramp.idle import IdleProbe
from searchproof.proofs.knee.ramp.search import Knee, knee_of
from searchproof.proofs.knee.ramp.stage import Stage
from searchproof.proofs.knee.writes.figures import StageWrites
from searchproof.runner.collect import Stop
from searchproof.runner.open_loop.samples import Samples
from searchproof.targets.connections import ConnectionCap

_TIME_SLICES = 60
_ROWS_AT_ONCE = 4096


class RequestRecord(Struct, frozen=True, gc=False, omit_defaults=True):
    """A line of requests.jsonl. `stage` counts the lines of stages.jsonl from 0."""

    stage: int
    query: str
    due_s: float
    late_ms: float
    latency_ms: float  # from the due time, to the answer or to the failure
    recall: float | None  # None if the answer could be neither right nor wrong
    error: str | None = None


class TimeSlice(Struct, frozen=True):
    """The latency of the requests that fell due in one slice of a stage. A failed request's is infinite."""

    at_s: float
    p50_ms: float
    max_ms: float


class Pause(NamedTuple):
    at_s: float
    seconds: float


class Leak(NamedTuple):
    """An answer with hits that broke the filter, and how often it came."""

    qps: float | None  # None with no load
    query: str
    ids: list[str]
    times: int


@dataclass(frozen=True)
class Trial:
    """A stage, with the evidence for why it went as it did."""

    stage: Stage
    time_slices: list[TimeSlice]
    pauses: list[Pause]
    answers: list[tuple[int, Answer]]  # the last whole answer to each query
    scores: dict[int, float]  # each query's mean, over its whole answers
    failures: dict[str, str]  # a message for each kind
    connections: int | None  # how many there were, if requests had to wait for one
    cap: ConnectionCap | None = None  # the cap on connections, if it held requests back
    service_p99_ms: float | None = None  # of the whole answers under that cap, without their wait for a connection
    writes: StageWrites | None = None


@dataclass
class Ramp:
    """The ramp at one value of `ef_search`. It is filled in as it goes, so that Ctrl-C loses nothing finished."""

    ef_search: int | None
    before: IdleProbe
    after: IdleProbe | None = None
    exact_scan: bool = False  # the target did not use its index, so this says nothing of `ef_search`
    trials: list[Trial] = field(default_factory=list)
    attempts: list[Stage] = field(default_factory=list)  # the stages, and among them those that lost a worker
    # With writes: the scores with no load just after a stage failed on recall, by the stage's rate.
    at_rest: dict[float, dict[int, float]] = field(default_factory=dict)

    @property
    def stages(self) -> list[Stage]:
        return [trial.stage for trial in self.trials]

    @property
    def knee(self) -> Knee:
        return knee_of(self.stages)

    def trial_of(self, stage: Stage) -> Trial:
        return next(trial for trial in self.trials if trial.stage is stage)


@dataclass
class KneeRun:
    """Everything that the report is made from."""

    target: str
    min_recall: float
    measure: str = "recall"
    facts: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)  # beyond those of the ramps
    ramps: list[Ramp] = field(default_factory=list)
    leaks: list[Leak] = field(default_factory=list)  # of every answer, in a stage or not
    findings: list[Finding] = field(default_factory=list)
    cache: CacheProbe = field(default_factory=CacheProbe)
    stop: Stop = field(default_factory=Stop)

    @property
    def query_source(self) -> str | None:
        """Where the query vectors came from, as `Dataset` names it. None for text."""
        return self.facts.get("query_source")

    @property
    def outage(self) -> TargetError | None:
        return self.stop.outage

    @property
    def interrupted(self) -> bool:
        return self.stop.interrupted

    @property
    def candidates(self) -> list[Ramp]:
        """The ramps that may be the best. An exact scan counts only if no ramp used the index."""
        return [ramp for ramp in self.ramps if not ramp.exact_scan] or self.ramps

    def may_be_flattered(self, ramp: Ramp) -> bool:
        """Returns whether real queries might miss the floor on recall, which those made from stored vectors met."""
        stage = ramp.knee.at
        if self.query_source != "stored" or ramp.exact_scan or stage is None:
            return False
        real_misses = min(1.0, REAL_MISSES_PER_STORED * (1 - stage.recall))
        return round(1 - real_misses, 9) < self.min_recall

    @property
    def best(self) -> Ramp:
        """The ramp with the highest knee that real queries would have too. Between equals, the better recall."""

        def merit(ramp: Ramp) -> tuple[bool, float, float]:
            knee = ramp.knee
            stage = knee.at or knee.limit
            is_sure = knee.at is not None and not self.may_be_flattered(ramp)
            return is_sure, knee.qps or 0, stage.recall if stage else -1

        return max(self.candidates, key=merit, default=Ramp(None, IdleProbe({}, {}, [], [])))


def make_trial(stage: Stage, samples: Samples, scores: NDArray[np.float64], writes: StageWrites | None) -> Trial:
    answered = ~samples.failed
    cases = samples.case[answered]
    last_reply = dict(zip(cases.tolist(), samples.reply[answered].tolist(), strict=True))
    totals, times = np.bincount(cases, scores[answered]), np.bincount(cases)
    cap = samples.capped.cap if samples.capped and held_by_cap(samples) else None
    return Trial(
        stage=stage,
        time_slices=_time_slices(samples),
        pauses=_find_pauses(samples, answered, stage.qps),
        answers=[(case, samples.replies[reply]) for case, reply in last_reply.items()],
        scores={case: float(totals[case] / times[case]) for case in last_reply if not np.isnan(totals[case])},
        failures={failure.kind: failure.message for failure in samples.replies.failures.values()},
        connections=samples.connections if samples.saturated else None,
        cap=cap,
        service_p99_ms=1000 * percentile(samples.service[answered], 99) if cap and answered.any() else None,
        writes=writes,
    )


def request_records(
    stage: int, samples: Samples, scores: NDArray[np.float64], names: list[str]
) -> Iterator[list[RequestRecord]]:
    """Yields them a batch at a time."""
    kinds = {reply: failure.kind for reply, failure in samples.replies.failures.items()}
    times = (samples.due.round(6), (samples.late * 1000).round(3), ((samples.done - samples.due) * 1000).round(3))
    for start in range(0, len(samples), _ROWS_AT_ONCE):
        cases, replies, recall, *own = (
            column[start : start + _ROWS_AT_ONCE].tolist() for column in (samples.case, samples.reply, scores, *times)
        )
        known = [None if math.isnan(score) else score for score in recall]
        yield list(
            map(RequestRecord, repeat(stage), map(names.__getitem__, cases), *own, known, map(kinds.get, replies))
        )


def _time_slices(samples: Samples) -> list[TimeSlice]:
    parts = min(_TIME_SLICES, len(samples))
    slices = zip(np.array_split(samples.due, parts), np.array_split(samples.latency * 1000, parts), strict=True)
    return [TimeSlice(float(due[0]), percentile(ms, 50), float(ms.max())) for due, ms in slices]


def _find_pauses(samples: Samples, answered: NDArray[np.bool_], qps: float) -> list[Pause]:
    """Returns the long periods in which requests were with the target and it answered none.

    The silence before an answer starts at the previous answer or, if that is later, when the oldest request that was
    still open was sent. Time in which the generator was stalled, and could not have read an answer, is taken off.
    """
    if not answered.any():
        return []
    order = np.argsort(samples.done[answered])
    done = samples.done[answered][order]
    sent = (samples.due + samples.late + samples.waited)[answered][order]
    waiting_since = np.minimum.accumulate(sent[::-1])[::-1]
    began = np.maximum(np.concatenate([[0], done[:-1]]), waiting_since)
    lasted = done - began - samples.unread[answered][order]
    long = lasted > max(0.05, 2 / qps, 5 * percentile(done - sent, 5))
    return list(map(Pause, began[long].tolist(), lasted[long].tolist()))
