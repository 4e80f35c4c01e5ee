"""Computes one stage's figures and verdict from its raw samples."""

import math
from collections import Counter

import numpy as np
from msgspec import Struct

from searchproof.core.evidence import Interval
from searchproof.core.report import Verdict
from searchproof.core.stats import mean_interval, percentile
from searchproof.core.wording import rate, score
from searchproof.proofs.knee.data.workload import Scores
from searchproof.proofs.knee.ramp.bottleneck import Limit, StageLimits, find_bottleneck, latency_rise
from searchproof.runner.open_loop.samples import Samples, Seconds

ENOUGH_REQUESTS = 2000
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


def assess(
    samples: Samples, scored: Scores, names: list[str], qps: float, stage_limits: StageLimits, idle_s: float
) -> Stage:
    """Returns the stage that these samples make. `idle_s` is the target's latency with no load."""
    latency, failed, scores = samples.latency, samples.failed, scored.recall
    violations = int(scored.violations.sum())
    # No delay of the generator's can excuse a hit that breaks the filter.
    limit = "violations" if violations else find_bottleneck(samples, scores, qps, stage_limits, idle_s)
    requests_by_case = np.bincount(samples.case, minlength=len(names))
    cases = np.flatnonzero(requests_by_case)
    by_query = np.bincount(samples.case, scores)[cases] / requests_by_case[cases]
    worst = [index for index in np.argsort(by_query, kind="stable")[:_WORST_LISTED] if by_query[index] < 1]
    span = max(len(samples) / qps, float(samples.done[~failed].max(initial=0) - latency.min()))
    recall, interval = round(float(scores.mean()), 9), mean_interval(by_query)
    return Stage(
        qps=qps,
        achieved_qps=round(int((~failed).sum()) / span, 2),
        requests=len(samples),
        errors=int(failed.sum()),
        p50_ms=_finite_ms(percentile(latency, 50)),
        p90_ms=_finite_ms(percentile(latency, 90)),
        p99_ms=_finite_ms(percentile(latency, 99)),
        p999_ms=_finite_ms(percentile(latency, 99.9)),
        max_ms=_finite_ms(float(latency.max())),
        recall=recall,
        recall_interval=Interval(min(interval.low, recall), max(interval.high, recall), interval.n),
        worst_queries=[WorstQuery(names[cases[index]], round(float(by_query[index]), 4)) for index in worst],
        errors_by_kind=_errors_by_kind(samples),
        resent=samples.resent,
        lateness_p99_ms=_lateness_ms(samples.late, 99),
        lateness_max_ms=_lateness_ms(samples.late, 100),
        lateness_p99_ms_by_worker=[
            _lateness_ms(samples.late[samples.worker == worker], 99) for worker in np.unique(samples.worker)
        ],
        backlog_ms_per_s=round(1000 * latency_rise(samples.due, latency).slope, 3),
        verdict=_verdict(limit),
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
    return f"{stage.verdict}: {stage.limited_by}" if stage.limited_by else str(stage.verdict)


def stage_line(stage: Stage, measure: str) -> str:
    return f"{rate(stage.qps)} qps: p99 {ms(stage.p99_ms)}, {measure} {score(stage.recall)}, {outcome(stage)}"


def _verdict(limit: Limit | None) -> Verdict:
    if limit is None:
        return Verdict.PASS
    return Verdict.INCONCLUSIVE if limit == "generator" else Verdict.FAIL


def _errors_by_kind(samples: Samples) -> dict[str, int]:
    """Returns the number of failed requests of each kind, the most common first."""
    kinds = Counter[str]()
    requests_by_reply = np.bincount(samples.reply, minlength=len(samples.replies)).tolist()
    for reply, requests in zip(samples.replies, requests_by_reply, strict=True):
        if reply.failure and requests:
            kinds[reply.failure.kind] += requests
    return dict(kinds.most_common())


def _finite_ms(seconds: float) -> float | None:
    return round(seconds * 1000, 3) if math.isfinite(seconds) else None


def _lateness_ms(late: Seconds, rank: float) -> float:
    return round(percentile(late, rank) * 1000, 3)
