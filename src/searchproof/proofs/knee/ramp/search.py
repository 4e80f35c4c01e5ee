"""Which rates to try, and what the stages add up to. Nothing here touches a target or a clock."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from searchproof.core.report import Verdict
from searchproof.proofs.knee.ramp.bottleneck import Limit
from searchproof.proofs.knee.ramp.stage import Stage

_RESOLUTION = 1.1


class Knee(Struct, frozen=True):
    at: Stage | None  # the highest passing stage below `limit`
    limit: Stage | None  # the lowest stage that did not pass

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
    """A rate that was tried more than once fails if it ever failed, and otherwise passes if it ever passed."""
    weight = [Verdict.INCONCLUSIVE, Verdict.PASS, Verdict.FAIL].index
    # Of the stages at one rate, the one that is sorted last decides.
    deciding = {stage.qps: stage for stage in sorted(stages, key=lambda stage: weight(stage.verdict))}
    at = None
    for _, stage in sorted(deciding.items()):
        if stage.verdict is not Verdict.PASS:
            return Knee(at, stage)
        at = stage
    return Knee(at, None)


@dataclass(frozen=True)
class RateSearch:
    """Doubles until a stage fails, bisects to 10%, and confirms the knee by running it again."""

    start: float
    floor: float
    ceiling: float
    gate: float | None  # --min-qps, which is tried itself if it lies between a pass and a failure
    hopeless: Callable[[Stage], bool]  # whether a stage failed for a reason that less load would not mend

    def next_rate(self, stages: Sequence[Stage]) -> float | None:
        """Returns the rate to try after these stages, or None when the knee is known."""
        if not stages:
            return min(self.start, self.ceiling)
        knee = knee_of(stages)
        if knee.limit and knee.limited_by == "generator" and _tries(stages, knee.limit) == 1:
            return knee.limit.qps  # this machine may only have been busy for a moment
        if knee.at is None:
            assert knee.limit
            if knee.limit.qps <= self.floor or self.hopeless(knee.limit):
                return None
            return max(self.floor, rounded(knee.limit.qps / 2))
        low = knee.at.qps
        if knee.limit is None and low < self.ceiling:
            return min(2 * low, self.ceiling)
        high = knee.limit.qps if knee.limit else low
        if high > low * _RESOLUTION:
            return rounded(math.sqrt(low * high))
        if self.gate and low < self.gate < high:
            return self.gate
        return low if _tries(stages, knee.at) == 1 else None


def rounded(qps: float, digits: int = 3) -> float:
    return float(f"{qps:.{digits}g}")


def _tries(stages: Sequence[Stage], stage: Stage) -> int:
    return sum(other.qps == stage.qps for other in stages)
