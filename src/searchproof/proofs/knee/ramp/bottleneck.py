"""Decides what limited a stage, if anything did: the target, or our own load generator."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from searchproof.core.gates import TOLERATED_ERRORS
from searchproof.core.stats import percentile
from searchproof.proofs.knee.data.workload import mean_score
from searchproof.runner.open_loop.samples import OUR_FAULT, Samples, Seconds

Limit: TypeAlias = Literal["generator", "violations", "freshness", "errors", "recall", "backlog", "latency"]

# A backlog is growing if it gains this share of the requests sent, and more than a healthy queue wanders by.
_GROWTH, _WANDER = 0.01, 15
_RECOVERY = 5  # the burst after a stall is taken to disturb the target for this many times the stall
_DISTURBING_S = 0.05
_BUSIEST_DRIVER = 0.7  # of a core; beyond it, threads queue for the interpreter and not for the target
_FASTEST_WORKER_QPS = 100_000  # above what one process has been measured to send


class StageLimits(Struct, frozen=True):
    max_p99_ms: float
    min_recall: float


class VerdictColumns(NamedTuple):
    """The columns that a verdict rests on."""

    due: Seconds
    latency: Seconds
    scores: NDArray[np.float64]


class Rise(NamedTuple):
    seconds: float
    slope: float  # seconds of delay gained in each second


def find_bottleneck(
    samples: Samples, scores: NDArray[np.float64], qps: float, stage_limits: StageLimits, idle_s: float
) -> Limit | None:
    """Returns what limited the stage, or None if it passed. `idle_s` is the target's latency with no load.

    The stage is judged twice: as it was measured, and again with every delay of the generator's taken off. Only a
    limit that is broken both times counts against the target. Say p99 is 400 ms against a limit of 100 ms. If the
    generator sent those requests 350 ms late, 50 ms remain, and the generator is the bottleneck. If it sent them
    20 ms late, 380 ms remain, and the target's latency is.
    """
    if samples.cut_short == "generator" or is_growing(samples.due, samples.late, qps):
        return "generator"
    breaches = _breaches(VerdictColumns(samples.due, samples.latency, scores), qps, stage_limits)
    if not breaches:
        return None
    if _beyond_generator(samples, qps, stage_limits, idle_s):
        return "generator"
    discounted = _without_generator_delays(samples, scores, stage_limits)
    if not len(discounted.due):
        return "generator"
    remaining = _breaches(discounted, qps, stage_limits)
    return next((breach for breach in breaches if breach in remaining), "generator")


def latency_rise(due: Seconds, delay: Seconds) -> Rise:
    """Returns how far the 25th percentile of the delay rose from the stage's first quarter to its last."""
    finite = np.isfinite(delay)
    due, delay, quarter = due[finite], delay[finite], int(finite.sum()) // 4
    if quarter == 0:
        return Rise(0.0, 0.0)
    seconds = percentile(delay[-quarter:], 25) - percentile(delay[:quarter], 25)
    elapsed = float(due[-quarter:].mean() - due[:quarter].mean())
    return Rise(seconds, seconds / max(elapsed, 1e-9))


def held_by_cap(samples: Samples) -> bool:
    """Returns whether requests were delayed by the wait for a connection, and not by a late or busy generator."""
    waited_longer = percentile(samples.waited, 99) > percentile(samples.late, 99)
    return waited_longer and samples.driver_busy <= _BUSIEST_DRIVER


def _without_generator_delays(
    samples: Samples, scores: NDArray[np.float64], stage_limits: StageLimits
) -> VerdictColumns:
    """Returns the requests that the target can be judged by, with the generator's delays taken off their latency.

    After a stall, the generator sends all that is overdue in one burst, which slows the requests that follow too. So
    a stall's allowance fades: after a stall of 200 ms it is 200 ms at first, 100 ms half a second later, and gone
    after a second. The target may also refuse a burst or answer it badly. So while the allowance is large, only the
    requests that got a fully right answer are kept.
    """
    faded = samples.due / _RECOVERY
    allowance = np.maximum.accumulate(samples.late + faded) - faded
    undisturbed = allowance < _DISTURBING_S
    fully_right = ~(scores < 1) & ~samples.failed
    our_failures = _failed_with(samples, OUR_FAULT) | _timed_out_waiting(samples, stage_limits)
    kept = (undisturbed | fully_right) & ~our_failures
    latency = (samples.latency - allowance - samples.unread - samples.waited).clip(min=0)
    return VerdictColumns(samples.due[kept], latency[kept], scores[kept])


def _failed_with(samples: Samples, kind: str) -> NDArray[np.bool_]:
    return np.isin(
        samples.reply, [reply for reply, failure in samples.replies.failures.items() if failure.kind == kind]
    )


def _timed_out_waiting(samples: Samples, stage_limits: StageLimits) -> NDArray[np.bool_]:
    """Returns the requests whose time ran out because of our cap on connections.

    A time-out counts from the due time. With a limit of 10 s, a request that waited 9.99 s for a connection gave the
    target 10 ms, and shows nothing. One that waited 1 s and then got no answer for 9 s is the target's failure.
    """
    waited = samples.waited
    too_brief = samples.service <= np.maximum(waited, stage_limits.max_p99_ms / 1000)
    excused: NDArray[np.bool_] = _failed_with(samples, "timeout") & (waited > 0) & too_brief
    return excused


def _breaches(measured: VerdictColumns, qps: float, stage_limits: StageLimits) -> list[Limit]:
    """Returns the limits that these requests break, in the order in which they are reported."""
    due, latency, scores = measured
    slow = percentile(latency, 99) * 1000 > stage_limits.max_p99_ms
    # A pause near the end looks like a backlog, but is no sign that the rate is too high.
    paused = slow and _longest_silence(due, latency) > latency_rise(due, latency).seconds / 2
    recall = mean_score(scores)
    applies: dict[Limit, bool] = {
        "errors": bool(np.isinf(latency).mean() > TOLERATED_ERRORS),
        "recall": recall is not None and recall < stage_limits.min_recall,
        "backlog": is_growing(due, latency, qps) and not paused,
        "latency": slow,
    }
    return [limit for limit, breached in applies.items() if breached]


def _longest_silence(due: Seconds, latency: Seconds) -> float:
    answered_at = np.sort((due + latency)[np.isfinite(latency)])
    return float(np.diff(answered_at).max(initial=0))


def _beyond_generator(samples: Samples, qps: float, stage_limits: StageLimits, idle_s: float) -> bool:
    """Returns whether the generator could not have sent this rate, however well the target coped with it."""
    if not samples.saturated:
        return False
    if qps > _FASTEST_WORKER_QPS * (int(samples.worker.max()) + 1) or samples.driver_busy > _BUSIEST_DRIVER:
        return True
    if samples.capped:
        return False  # each wait for a connection was measured and is taken off, so the target can still be judged
    # By Little's law, 2,000 qps at 50 ms each keep 100 connections busy, so 64 cannot carry them.
    return qps * idle_s > 0.7 * samples.connections and idle_s * 1000 <= stage_limits.max_p99_ms


def is_growing(due: Seconds, delay: Seconds, qps: float) -> bool:
    rise = latency_rise(due, delay)
    return rise.slope > _GROWTH and rise.seconds * qps > _WANDER
