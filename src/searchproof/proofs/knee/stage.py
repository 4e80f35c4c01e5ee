"""One stage's figures and verdict, from its raw samples."""

import math
from collections import Counter
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from searchproof.core.report import Interval, Verdict
from searchproof.core.stats import mean_interval, percentile
from searchproof.core.verdicts import TOLERATED_ERRORS
from searchproof.runner.load.samples import OUR_FAULT, Samples, Seconds

Limit: TypeAlias = Literal["generator", "errors", "recall", "backlog", "latency"]

ENOUGH_REQUESTS = 2000
_WORST_SHOWN = 5
# A backlog is growing if it gains this share of the requests sent, and more than a healthy queue wanders by.
_GROWTH, _WANDER = 0.01, 15
_RECOVERY = 5  # the burst after a stall is taken to disturb the target for this many times the stall
_DISTURBING_S = 0.05
_BUSIEST_DRIVER = 0.7  # of a core; beyond it, threads queue for the interpreter and not for the target
_FASTEST_WORKER_QPS = 100_000  # above what one process has been measured to send


class Standard(Struct, frozen=True):
    max_p99_ms: float
    min_recall: float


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
    worker_lost: bool = False  # then it has no samples, and its figures mean nothing


class Measured(NamedTuple):
    """The columns that a verdict rests on."""

    due: Seconds
    latency: Seconds
    scores: NDArray[np.float64]


def assess(
    samples: Samples, scores: NDArray[np.float64], names: list[str], qps: float, standard: Standard, rest_s: float
) -> Stage:
    """`rest_s` is how long the target takes with no load."""
    latency, failed = samples.latency, samples.failed
    limit = _limit(samples, scores, qps, standard, rest_s)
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
        backlog_ms_per_s=round(1000 * _rise(samples.due, latency)[1], 3),
        verdict=Verdict.PASS if limit is None else Verdict.INCONCLUSIVE if limit == "generator" else Verdict.FAIL,
        limited_by=limit,
        cut_short=samples.cut_short is not None,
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


def _limit(
    samples: Samples, scores: NDArray[np.float64], qps: float, standard: Standard, rest_s: float
) -> Limit | None:
    """The target is blamed only for what stands when it is given the benefit of every delay of the generator's."""
    if samples.cut_short == "generator" or _growing(samples.due, samples.late, qps):
        return "generator"
    breaches = _breaches(Measured(samples.due, samples.latency, scores), qps, standard)
    if not breaches:
        return None
    if _out_of_reach(samples, qps, standard, rest_s):
        return "generator"
    decayed = samples.due / _RECOVERY
    excuse = np.maximum.accumulate(samples.late + decayed) - decayed
    calm = excuse < _DISTURBING_S
    ours = np.array([bool(reply.failure and reply.failure.kind == OUR_FAULT) for reply in samples.replies])
    # A burst may have been refused or served badly, so those requests are left out. Slow ones are only discounted.
    counted = (calm | ((scores == 1) & ~samples.failed)) & ~ours[samples.reply]
    if not counted.any():
        return "generator"
    latency = (samples.latency - excuse - samples.blind).clip(min=0)
    forgiven = _breaches(Measured(samples.due[counted], latency[counted], scores[counted]), qps, standard)
    return next((breach for breach in breaches if breach in forgiven), "generator")


def _breaches(measured: Measured, qps: float, standard: Standard) -> list[Limit]:
    due, latency, scores = measured
    slow = percentile(latency, 99) * 1000 > standard.max_p99_ms
    # A pause near the end looks like a backlog, but is no sign that the rate is too high.
    paused = (
        slow and np.diff(np.sort((due + latency)[np.isfinite(latency)])).max(initial=0) > _rise(due, latency)[0] / 2
    )
    applies: dict[Limit, bool] = {
        "errors": bool(np.isinf(latency).mean() > TOLERATED_ERRORS),
        "recall": round(float(scores.mean()), 9) < standard.min_recall,
        "backlog": _growing(due, latency, qps) and not paused,
        "latency": slow,
    }
    return [limit for limit, breached in applies.items() if breached]


def _out_of_reach(samples: Samples, qps: float, standard: Standard, rest_s: float) -> bool:
    """Whether this rate is more than the generator could have put on the wire, however quick the target."""
    short_of_lanes = qps * rest_s > 0.7 * samples.lanes and rest_s * 1000 <= standard.max_p99_ms  # Little's law
    too_fast = qps > _FASTEST_WORKER_QPS * (int(samples.worker.max()) + 1)
    return samples.crowded and (short_of_lanes or too_fast or samples.driver_busy > _BUSIEST_DRIVER)


def _growing(due: Seconds, delay: Seconds, qps: float) -> bool:
    rise, slope = _rise(due, delay)
    return slope > _GROWTH and rise * qps > _WANDER


def _rise(due: Seconds, delay: Seconds) -> tuple[float, float]:
    """How far the 25th percentile rose from the first quarter to the last: in seconds, and in seconds a second."""
    finite = np.isfinite(delay)
    due, delay, quarter = due[finite], delay[finite], int(finite.sum()) // 4
    if quarter == 0:
        return 0.0, 0.0
    rise = percentile(delay[-quarter:], 25) - percentile(delay[:quarter], 25)
    return rise, rise / max(float(due[-quarter:].mean() - due[:quarter].mean()), 1e-9)


def _ms(seconds: float) -> float | None:
    return round(seconds * 1000, 3) if math.isfinite(seconds) else None


def _lateness_ms(late: Seconds, rank: float) -> float:
    return round(percentile(late, rank) * 1000, 3)
