"""One stage's figures, from its raw samples."""

import math
from collections import Counter

import numpy as np
from msgspec import Struct

from searchproof.core.evidence import Interval
from searchproof.core.report import Verdict
from searchproof.core.stats import mean_interval, percentile
from searchproof.proofs.knee.data.workload import Scores
from searchproof.proofs.knee.ramp.bottleneck import Limit, StageLimits, limit_of, rise_of
from searchproof.runner.open_loop.samples import Samples, Seconds

ENOUGH_REQUESTS = 2000
_WORST_SHOWN = 5


class WorstQuery(Struct, frozen=True):
    query: str
    recall: float


class Stage(Struct, frozen=True, kw_only=True):
    """As the summary lists it. An infinite percentile is None."""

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
    samples: Samples, scored: Scores, names: list[str], qps: float, stage_limits: StageLimits, rest_s: float
) -> Stage:
    """`rest_s` is how long the target takes with no load."""
    latency, failed, scores = samples.latency, samples.failed, scored.recall
    violations = int(scored.violations.sum())
    # No delay of the generator's can excuse a hit that breaks the filter.
    limit = "violations" if violations else limit_of(samples, scores, qps, stage_limits, rest_s)
    asked = np.bincount(samples.case, minlength=len(names))
    cases = np.flatnonzero(asked)
    by_query = np.bincount(samples.case, scores)[cases] / asked[cases]
    worst = [place for place in np.argsort(by_query, kind="stable")[:_WORST_SHOWN] if by_query[place] < 1]
    replies = zip(samples.replies, np.bincount(samples.reply, minlength=len(samples.replies)).tolist(), strict=True)
    kinds = sum((Counter({reply.failure.kind: times}) for reply, times in replies if reply.failure), Counter[str]())
    span = max(len(samples) / qps, float(samples.done[~failed].max(initial=0) - latency.min()))
    recall, interval = round(float(scores.mean()), 9), mean_interval(by_query)
    return Stage(
        qps=qps,
        achieved_qps=round(int((~failed).sum()) / span, 2),
        requests=len(samples),
        errors=int(failed.sum()),
        p50_ms=_ms(percentile(latency, 50)),
        p90_ms=_ms(percentile(latency, 90)),
        p99_ms=_ms(percentile(latency, 99)),
        p999_ms=_ms(percentile(latency, 99.9)),
        max_ms=_ms(float(latency.max())),
        recall=recall,
        recall_interval=Interval(min(interval.low, recall), max(interval.high, recall), interval.n),
        worst_queries=[WorstQuery(names[cases[place]], round(float(by_query[place]), 4)) for place in worst],
        errors_by_kind=dict(kinds.most_common()),
        resent=samples.resent,
        lateness_p99_ms=_lateness_ms(samples.late, 99),
        lateness_max_ms=_lateness_ms(samples.late, 100),
        lateness_p99_ms_by_worker=[
            _lateness_ms(samples.late[samples.worker == worker], 99) for worker in np.unique(samples.worker)
        ],
        backlog_ms_per_s=round(1000 * rise_of(samples.due, latency)[1], 3),
        verdict=Verdict.PASS if limit is None else Verdict.INCONCLUSIVE if limit == "generator" else Verdict.FAIL,
        limited_by=limit,
        cut_short=samples.cut_short is not None,
        filter_violations=violations,
    )


def lost_stage(qps: float, ef_search: int | None) -> Stage:
    """A stage in which a worker was lost, so that the target was not offered the rate."""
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


def _ms(seconds: float) -> float | None:
    return round(seconds * 1000, 3) if math.isfinite(seconds) else None


def _lateness_ms(late: Seconds, rank: float) -> float:
    return round(percentile(late, rank) * 1000, 3)


def rate(qps: float) -> str:
    return f"{qps:,.0f}" if qps >= 100 else f"{qps:.3g}"


def ms(value: float | None) -> str:
    if value is None:
        return "infinite"
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"


def share(recall: float) -> str:
    """Never rounds up to 1, since "all" and "nearly all" differ."""
    return f"{recall if recall == 1 else min(recall, 0.9999):.4f}"


def outcome(stage: Stage) -> str:
    return f"{stage.verdict}: {stage.limited_by}" if stage.limited_by else str(stage.verdict)


def stage_line(stage: Stage, measure: str) -> str:
    return f"{rate(stage.qps)} qps: p99 {ms(stage.p99_ms)}, {measure} {share(stage.recall)}, {outcome(stage)}"
