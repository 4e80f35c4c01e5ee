"""Computes one stage's figures and verdict from its raw samples."""

import math
from collections import Counter

import numpy as np
from msgspec import Struct

from searchproof.core.evidence import Interval
from searchproof.core.report import Verdict
from searchproof.core.stats import percentile, percentile_interval
from searchproof.core.wording import rate, score
from searchproof.proofs.knee.data.workload import Scores
from searchproof.proofs.knee.ramp.bottleneck import Limit, StageLimits, find_bottleneck, latency_rise
from searchproof.proofs.knee.ramp.certainty import RecallByQuery, is_close
from searchproof.runner.open_loop.samples import Samples, Seconds

_WORST_LISTED = 5


class WorstQuery(Struct, frozen=True):
    query: str
    recall: float


class Stage(Struct, frozen=True, kw_only=True):
    """One rate that was held, as the summary lists it. An infinite percentile is None."""

    qps: float
    achieved_qps: float
    requests: int
    errors: int
    p50_ms: float | None
    p90_ms: float | None
    p99_ms: float | None
    p999_ms: float | None
    max_ms: float | None
    recall: float
    recall_interval: Interval
    worst_queries: list[WorstQuery]
    errors_by_kind: dict[str, int]
    resent: int
    lateness_p99_ms: float
    lateness_max_ms: float
    lateness_p99_ms_by_worker: list[float]
    backlog_ms_per_s: float  # how fast the quicker requests' latency rose
    verdict: Verdict
    limited_by: Limit | None
    cut_short: bool
    ef_search: int | None = None
    filter_violations: int = 0  # hits that break the filter; one is enough to fail the stage
    worker_lost: bool = False  # then it has no samples, and its figures mean nothing
    p99_interval_ms: tuple[float | None, float | None] = (None, None)
    close: bool = False  # a limit lies within the interval of p99 or of recall
    writes: int = 0
    write_errors: int = 0
    write_p50_ms: float | None = None
    write_p99_ms: float | None = None
    freshness_p50_ms: float | None = None  # of the writes that showed at all
    freshness_p99_ms: float | None = None
    late_writes: int = 0
    lost_writes: int = 0
    deleted_returned: int = 0  # items that were hits for longer than the limit after their delete
    lost_deletes: int = 0  # those of them that never went, or came back
    probes: int = 0  # searches for written items, on top of the load
    turnover: float = 0.0  # share of the original items that had been replaced or deleted by its end

    @property
    def lost_data(self) -> bool:
        return bool(self.lost_writes or self.lost_deletes)

    @property
    def is_conclusive(self) -> bool:
        """Whether it failed in a way that luck cannot explain."""
        return self.lost_data or self.filter_violations > 0


def assess(
    samples: Samples, scored: Scores, names: list[str], qps: float, stage_limits: StageLimits, idle_s: float
) -> Stage:
    """Returns the stage that these samples make. `idle_s` is the target's latency with no load."""
    latency, failed, scores = samples.latency, samples.failed, scored.recall
    violations = int(scored.violations.sum())
    # No delay of the generator's can excuse a hit that breaks the filter.
    limit = "violations" if violations else find_bottleneck(samples, scores, qps, stage_limits, idle_s)
    recall = RecallByQuery.of(samples, scored)
    worst = [index for index in np.argsort(recall.means, kind="stable")[:_WORST_LISTED] if recall.means[index] < 1]
    span = max(len(samples) / qps, float(samples.done[~failed].max(initial=0) - latency.min()))
    p99_low, p99_high = percentile_interval(latency, 99)
    return Stage(
        qps=qps,
        achieved_qps=round(int((~failed).sum()) / span, 2),
        requests=len(samples),
        errors=int(failed.sum()),
        p50_ms=finite_ms(percentile(latency, 50)),
        p90_ms=finite_ms(percentile(latency, 90)),
        p99_ms=finite_ms(percentile(latency, 99)),
        p999_ms=finite_ms(percentile(latency, 99.9)),
        max_ms=finite_ms(float(latency.max())),
        p99_interval_ms=(finite_ms(max(0.0, p99_low)), finite_ms(p99_high)),
        close=limit in (None, "errors", "recall", "latency") and is_close(samples, recall, stage_limits),
        recall=recall.mean,
        recall_interval=recall.interval,
        worst_queries=[WorstQuery(names[recall.cases[index]], round(float(recall.means[index]), 4)) for index in worst],
        errors_by_kind=_errors_by_kind(samples),
        resent=samples.resent,
        lateness_p99_ms=_lateness_ms(samples.late, 99),
        lateness_max_ms=_lateness_ms(samples.late, 100),
        lateness_p99_ms_by_worker=[
            _lateness_ms(samples.late[samples.worker == worker], 99) for worker in np.unique(samples.worker)
        ],
        backlog_ms_per_s=round(1000 * latency_rise(samples.due, latency).slope, 3),
        verdict=verdict_of(limit),
        limited_by=limit,
        cut_short=samples.cut_short is not None,
        filter_violations=violations,
    )


def lost_stage(qps: float, ef_search: int | None) -> Stage:
    """Returns a stage in which a worker was lost, so that the target was not offered the rate."""
    return Stage(
        qps=qps,
        achieved_qps=0.0,
        requests=0,
        errors=0,
        p50_ms=None,
        p90_ms=None,
        p99_ms=None,
        p999_ms=None,
        max_ms=None,
        recall=0.0,
        recall_interval=Interval(0.0, 1.0, 0),
        worst_queries=[],
        errors_by_kind={},
        resent=0,
        lateness_p99_ms=0.0,
        lateness_max_ms=0.0,
        lateness_p99_ms_by_worker=[],
        backlog_ms_per_s=0.0,
        verdict=Verdict.INCONCLUSIVE,
        limited_by="generator",
        cut_short=True,
        ef_search=ef_search,
        worker_lost=True,
    )


def ms(value: float | None) -> str:
    """Returns a time for a sentence. None stands for an infinite one."""
    if value is None:
        return "infinite"
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"


def outcome(stage: Stage) -> str:
    words = f"{stage.verdict}: {stage.limited_by}" if stage.limited_by else str(stage.verdict)
    return f"{words} (close)" if stage.close else words


def stage_line(stage: Stage, measure: str) -> str:
    return f"{rate(stage.qps)} qps: p99 {ms(stage.p99_ms)}, {measure} {score(stage.recall)}, {outcome(stage)}"


def verdict_of(limit: Limit | None) -> Verdict:
    if limit is None:
        return Verdict.PASS
    return Verdict.INCONCLUSIVE if limit == "generator" else Verdict.FAIL


def _errors_by_kind(samples: Samples) -> dict[str, int]:
    """Returns the number of failed requests of each kind, the most common first."""
    kinds = Counter[str]()
    for reply, failure in samples.replies.failures.items():
        if requests := int((samples.reply == reply).sum()):
            kinds[failure.kind] += requests
    return dict(kinds.most_common())


def finite_ms(seconds: float) -> float | None:
    return round(seconds * 1000, 3) if math.isfinite(seconds) else None


def _lateness_ms(late: Seconds, rank: float) -> float:
    return round(percentile(late, rank) * 1000, 3)
