"""What a tie is, and when one may go on past the end of a page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

Score: TypeAlias = int | float | None

# A target that computes in float32 cannot order two scores that are closer than this share of their size.
RELATIVE_TIE = 1e-6
_ZERO = 1e-12  # rounding around zero, where a share of the size means nothing


@dataclass(frozen=True)
class Ties:
    """Scores tie when only rounding tells them apart. A tolerance that the user wrote is absolute instead."""

    absolute: float | None = None

    def tie(self, one: Score, other: Score) -> bool:
        if one is None or other is None:
            return False
        if self.absolute is not None:
            return gap(one, other) <= self.absolute
        if isinstance(one, int) and isinstance(other, int):  # an integer score may pack several sort keys
            return one == other
        return gap(one, other) <= max(_ZERO, RELATIVE_TIE * min(abs(one), abs(other), 1e300))

    def tie_at(self, scores: Sequence[Score], one: int, other: int) -> bool:
        """Returns whether the hits at these two ranks, counted from 1, tie."""
        return max(one, other) <= len(scores) and self.tie(scores[one - 1], scores[other - 1])

    def may_go_on(self, scores: Sequence[Score], rank: int, asked_for: int) -> bool:
        """Returns whether hits that tie with this rank may lie past the page, so that it takes asking deeper."""
        return len(scores) >= asked_for and self.tie_at(scores, rank, len(scores))


USUAL_TIES = Ties()


def gap(one: float, other: float) -> float:
    """Returns how far apart two numbers are. An integer too large for a float keeps every digit."""
    if type(one) is not type(other) and one % 1 == 0 == other % 1:
        one, other = int(one), int(other)
    try:
        return float(abs(one - other))
    except OverflowError:
        return math.inf
