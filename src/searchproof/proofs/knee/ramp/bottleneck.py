"""What limited a stage, if anything did: the target, or our own load generator."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from searchproof.core.gates import TOLERATED_ERRORS
from searchproof.core.stats import percentile
from searchproof.runner.open_loop.samples import OUR_FAULT, Samples, Seconds

Limit: TypeAlias = Literal["generator", "violations", "errors", "recall", "backlog", "latency"]

# A backlog is growing if it gains this share of the requests sent, and more than a healthy queue wanders by.
_GROWTH, _WANDER = 0.01, 15
_RECOVERY = 5  # the burst after a stall is taken to disturb the target for this many times the stall
_DISTURBING_S = 0.05
_BUSIEST_DRIVER = 0.7  # of a core; beyond it, threads queue for the interpreter and not for the target
_FASTEST_WORKER_QPS = 100_000  # above what one process has been measured to send


class StageLimits(Struct, frozen=True):
    max_p99_ms: float
    min_recall: float


class Measured(NamedTuple):
    """The columns that a verdict rests on."""

    due: Seconds
    latency: Seconds
    scores: NDArray[np.float64]


def limit_of(
    samples: Samples, scores: NDArray[np.float64], qps: float, stage_limits: StageLimits, rest_s: float
) -> Limit | None:
    """The target is blamed only for what stands when it is given the benefit of every delay of the generator's."""
    if samples.cut_short == "generator" or _growing(samples.due, samples.late, qps):
        return "generator"
    breaches = _breaches(Measured(samples.due, samples.latency, scores), qps, stage_limits)
    if not breaches:
        return None
    if _out_of_reach(samples, qps, stage_limits, rest_s):
        return "generator"
    decayed = samples.due / _RECOVERY
    excuse = np.maximum.accumulate(samples.late + decayed) - decayed
    calm = excuse < _DISTURBING_S
    ours = np.array([bool(reply.failure and reply.failure.kind == OUR_FAULT) for reply in samples.replies])
    # A burst may have been refused or served badly, so those requests are left out. Slow ones are only discounted.
    counted = (calm | ((scores == 1) & ~samples.failed)) & ~ours[samples.reply]
    counted &= ~_timed_out_waiting(samples, stage_limits)
    if not counted.any():
        return "generator"
    latency = (samples.latency - excuse - samples.blind - samples.waited).clip(min=0)
    forgiven = _breaches(Measured(samples.due[counted], latency[counted], scores[counted]), qps, stage_limits)
    return next((breach for breach in breaches if breach in forgiven), "generator")


def held_by_cap(samples: Samples) -> bool:
    """Whether the wait for a connection, more than a late or overworked generator, is what delayed the requests."""
    waited_longer = percentile(samples.waited, 99) > percentile(samples.late, 99)
    return waited_longer and samples.driver_busy <= _BUSIEST_DRIVER


def _timed_out_waiting(samples: Samples, stage_limits: StageLimits) -> NDArray[np.bool_]:
    """The requests whose time ran out because of our cap on connections.

    A time-out counts from the due time. With a limit of 10 s, a request that waited 9.99 s for a connection gave the
    target 10 ms, and shows nothing. One that waited 1 s and then got no answer for 9 s is the target's failure.
    """
    timeouts = np.array([bool(reply.failure and reply.failure.kind == "timeout") for reply in samples.replies])
    waited = samples.waited
    too_brief = samples.service <= np.maximum(waited, stage_limits.max_p99_ms / 1000)
    excused: NDArray[np.bool_] = timeouts[samples.reply] & (waited > 0) & too_brief
    return excused


def _breaches(measured: Measured, qps: float, stage_limits: StageLimits) -> list[Limit]:
    due, latency, scores = measured
    slow = percentile(latency, 99) * 1000 > stage_limits.max_p99_ms
    # A pause near the end looks like a backlog, but is no sign that the rate is too high.
    paused = (
        slow and np.diff(np.sort((due + latency)[np.isfinite(latency)])).max(initial=0) > rise_of(due, latency)[0] / 2
    )
    applies: dict[Limit, bool] = {
        "errors": bool(np.isinf(latency).mean() > TOLERATED_ERRORS),
        "recall": round(float(scores.mean()), 9) < stage_limits.min_recall,
        "backlog": _growing(due, latency, qps) and not paused,
        "latency": slow,
    }
    return [limit for limit, breached in applies.items() if breached]


def _out_of_reach(samples: Samples, qps: float, stage_limits: StageLimits, rest_s: float) -> bool:
    """Whether this rate is more than the generator could have put on the wire, however quick the target."""
    short_of_connections = (
        qps * rest_s > 0.7 * samples.connections and rest_s * 1000 <= stage_limits.max_p99_ms
    )  # Little's law
    if samples.capped:  # each wait was measured, and is taken off, so a target that is slow itself is still blamed
        short_of_connections = False
    too_fast = qps > _FASTEST_WORKER_QPS * (int(samples.worker.max()) + 1)
    return samples.saturated and (short_of_connections or too_fast or samples.driver_busy > _BUSIEST_DRIVER)


def _growing(due: Seconds, delay: Seconds, qps: float) -> bool:
    rise, slope = rise_of(due, delay)
    return slope > _GROWTH and rise * qps > _WANDER


def rise_of(due: Seconds, delay: Seconds) -> tuple[float, float]:
    """How far the 25th percentile rose from the first quarter to the last: in seconds, and in seconds a second."""
    finite = np.isfinite(delay)
    due, delay, quarter = due[finite], delay[finite], int(finite.sum()) // 4
    if quarter == 0:
        return 0.0, 0.0
    rise = percentile(delay[-quarter:], 25) - percentile(delay[:quarter], 25)
    return rise, rise / max(float(due[-quarter:].mean() - due[:quarter].mean()), 1e-9)
