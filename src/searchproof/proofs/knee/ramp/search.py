"""Which rates to try, and what the stages add up to. Nothing here touches a target or a clock."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import mode

from msgspec import Struct

from searchproof.core.report import Verdict
from searchproof.proofs.knee.ramp.bottleneck import Limit
from searchproof.proofs.knee.ramp.holding import BRIEF_S, ENOUGH_REQUESTS, FULL_S, Step
from searchproof.proofs.knee.ramp.stage import Stage

_RESOLUTION = 1.1
_UNDER_CAPACITY = 0.95  # of the rate that an overloaded target kept up; the next step then lands just over it
_MOST_TRIES = 4


class Knee(Struct, frozen=True):
    at: Stage | None  # the highest passing stage below `limit`
    limit: Stage | None  # the lowest stage that did not pass
    low: float = 0.0  # the highest rate up to `at` that passed and was not close
    high: float | None = None  # the lowest that failed and was not close

    @property
    def qps(self) -> float | None:
        return self.at.qps if self.at else None

    @property
    def limited_by(self) -> Limit | None:
        return self.limit.limited_by if self.limit else None

    @property
    def at_least(self) -> bool:
        """Whether the target may hold more: nothing above the knee was seen to fail."""
        return self.at is not None and self.limited_by in (None, "generator")


def knee_of(stages: Sequence[Stage]) -> Knee:
    deciding = [_deciding(_tries(stages, qps)) for qps in sorted({stage.qps for stage in stages})]
    passed = list(takewhile(lambda stage: stage.verdict is Verdict.PASS, deciding))
    return Knee(
        at=passed[-1] if passed else None,
        limit=deciding[len(passed)] if len(passed) < len(deciding) else None,
        low=max((stage.qps for stage in passed if not stage.close), default=0.0),
        high=next((stage.qps for stage in deciding if stage.verdict is Verdict.FAIL and not stage.close), None),
    )


def outvoted(stages: Sequence[Stage]) -> list[Stage]:
    """Returns the failed stages whose rates passed more often than not."""
    failed = (stage for stage in stages if stage.verdict is Verdict.FAIL)
    return [stage for stage in failed if _deciding(_tries(stages, stage.qps)).verdict is Verdict.PASS]


@dataclass(frozen=True)
class ListedRates:
    """Runs each listed rate once, lowest first. A failure that sets the knee is then tried again."""

    rates: Sequence[float]
    as_planned: bool  # the user set the stages' length too, so only a failure below a pass is tried again

    def next_step(self, stages: Sequence[Stage]) -> Step | None:
        if len(stages) < len(self.rates):
            return Step(self.rates[len(stages)], FULL_S)
        limit = knee_of(stages).limit
        if limit is None or not _is_in_doubt(limit, stages):
            return None
        contradicted = any(stage.verdict is Verdict.PASS and stage.qps > limit.qps for stage in stages)
        return _step(limit.qps, stages) if contradicted or not self.as_planned else None


@dataclass(frozen=True)
class RateSearch:
    """Doubles until a stage fails, narrows down to 10%, and confirms both sides of the knee."""

    start: float
    floor: float
    ceiling: float
    gate: float | None  # --min-qps, which is tried first
    hopeless: Callable[[Stage], bool]  # whether a stage failed for a reason that less load would not mend

    def next_step(self, stages: Sequence[Stage]) -> Step | None:
        """Returns the stage to run after these, or None when the knee is known."""
        if not stages:
            return Step(min(self.gate, self.ceiling), FULL_S) if self.gate else Step(min(self.start, self.ceiling))
        if any(stage.lost_data for stage in stages):
            return None
        knee = knee_of(stages)
        doubtful = knee.limit if knee.limit and _is_in_doubt(knee.limit, stages) else None
        if doubtful and doubtful.limited_by == "recall" and self.hopeless(doubtful):
            doubtful = None
        # A backlog is seldom bad luck, so it is tried again only if it turns out to be the limit.
        if doubtful and doubtful.limited_by != "backlog":
            return _step(doubtful.qps, stages)
        if (qps := self._new_rate(knee, stages)) is not None:
            is_likely_the_knee = knee.limit is not None and qps == _just_under_capacity(knee.limit)
            return _step(qps, stages, FULL_S if is_likely_the_knee else BRIEF_S)
        if doubtful:
            return _step(doubtful.qps, stages)
        return _step(knee.at.qps, stages) if knee.at and not _is_confirmed(knee.at, stages) else None

    def _new_rate(self, knee: Knee, stages: Sequence[Stage]) -> float | None:
        limit = knee.limit
        if limit is None:
            assert knee.at
            return min(2 * knee.at.qps, self.ceiling) if knee.at.qps < self.ceiling else None
        if knee.at is None:
            is_lowest = limit.qps <= self.floor or self.hopeless(limit) or _misses_at_any_load(limit, stages)
            return None if is_lowest else max(self.floor, rounded(limit.qps / 2))
        low, high = knee.at.qps, limit.qps
        if high <= low * _RESOLUTION:
            return self.gate if self.gate and low < self.gate < high else None
        guess = _just_under_capacity(limit)
        if limit.limited_by == "backlog" and guess < high / _RESOLUTION:
            if guess > low * 1.02:
                return guess
            if guess > low / 1.02:
                return rounded(low * (_RESOLUTION - 0.01))
        return rounded(math.sqrt(low * high))


def rounded(qps: float, digits: int = 3) -> float:
    return float(f"{qps:.{digits}g}")


def _misses_at_any_load(limit: Stage, stages: Sequence[Stage]) -> bool:
    """Returns whether p99 was only just over its limit both at this rate and at a higher one.

    Then the load is not the cause. Lower rates would take ever longer, until one passed by luck.
    """
    narrowly_slow = {
        stage.qps
        for stage in stages
        if stage.limited_by == "latency" and stage.requests > max(ENOUGH_REQUESTS, 2 * FULL_S * stage.qps)
    }  # only a stage that was not clear is held for so long
    heavier = [stage.p99_ms or math.inf for stage in stages if stage.qps in narrowly_slow and stage.qps > limit.qps]
    return limit.qps in narrowly_slow and any(p99_ms < (limit.p99_ms or 0) * _RESOLUTION for p99_ms in heavier)


def _just_under_capacity(overloaded: Stage) -> float:
    return rounded(_UNDER_CAPACITY * overloaded.achieved_qps)


def _tries(stages: Sequence[Stage], qps: float) -> list[Stage]:
    return [stage for stage in stages if stage.qps == qps]


def _deciding(tries: Sequence[Stage]) -> Stage:
    """A rate passes if most of its stages that had a verdict did, and none failed in a way that luck cannot explain.

    Otherwise it is put down to what most tries blamed: first the target or the generator, and then which limit.
    """
    passed = [stage for stage in tries if stage.verdict is Verdict.PASS]
    failed = [stage for stage in tries if stage.verdict is Verdict.FAIL]
    if conclusive := [stage for stage in failed if stage.is_conclusive]:
        return conclusive[0]
    if len(passed) > len(failed):
        return passed[-1]
    spoilt = [stage for stage in tries if stage.verdict is Verdict.INCONCLUSIVE]
    latest_first = (spoilt if len(spoilt) > len(failed) else failed)[::-1]
    cause = mode(stage.limited_by for stage in latest_first)
    return next(stage for stage in latest_first if stage.limited_by == cause)


def _is_confirmed(knee: Stage, stages: Sequence[Stage]) -> bool:
    return len(_tries(stages, knee.qps)) > 1 or knee.requests >= max(ENOUGH_REQUESTS, FULL_S * knee.qps)


def _is_in_doubt(limit: Stage, stages: Sequence[Stage]) -> bool:
    """Returns whether a stage that did not pass may only have met a bad moment, on either machine."""
    tries = _tries(stages, limit.qps)
    if limit.verdict is Verdict.INCONCLUSIVE:
        return len(tries) == 1
    overloaded = [stage for stage in stages if stage.limited_by == "backlog" and stage.achieved_qps < limit.qps]
    if limit in overloaded and len(overloaded) > 1:
        return False  # another stage has shown that the target cannot keep this rate up
    failures = sum(stage.verdict is Verdict.FAIL for stage in tries)
    return failures == 1 and not limit.is_conclusive and len(tries) < _MOST_TRIES


def _step(qps: float, stages: Sequence[Stage], least_s: float = BRIEF_S) -> Step:
    """Each try of a rate is longer than the last.

    Once a rate has both passed and failed, the target may have a pause that comes only now and then. Brief stages
    would miss that, so all later ones are long.
    """
    tries = _tries(stages, qps)
    verdicts = {(stage.qps, stage.verdict) for stage in stages}
    is_erratic = any(verdict is Verdict.FAIL and (rate, Verdict.PASS) in verdicts for rate, verdict in verdicts)
    least_s = max(least_s, FULL_S * len(tries), 2 * FULL_S if is_erratic else 0)
    return Step(qps, least_s, has_failed=bool(tries) and tries[-1].verdict is Verdict.FAIL)
