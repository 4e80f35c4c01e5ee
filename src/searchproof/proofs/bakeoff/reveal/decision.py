"""From paired scores to a decision: a winner only on evidence, and a recommendation if anything scored."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from searchproof.core.stats import SIGNIFICANCE, paired_p_value

SMALL_GAP = 0.05  # what to plan for when the scores are level
_Z_TEST, _Z_POWER = 1.959964, 0.841621  # two-sided 5%, and four chances in five of seeing the gap
_FEWEST_DECISIVE = 6  # five straight wins are still one chance in 16


@dataclass(frozen=True)
class Duel:
    """The leader against one rival, query by query."""

    rival: str
    gap: float
    wins: int
    ties: int
    losses: int
    p_value: float
    queries_needed: int | None  # None when they scored alike on every query

    @property
    def settled(self) -> bool:
        return self.gap > 0 and self.p_value < SIGNIFICANCE


@dataclass(frozen=True)
class Decision:
    leader: str
    duels: list[Duel]
    winner: str | None
    level: list[str]  # the leader and those that cannot be told from it, cheapest and then fastest first
    all_zero: bool  # no list earned anything, so the judging says nothing about the contenders

    @property
    def recommended(self) -> str | None:
        return None if self.all_zero else self.level[0]

    @property
    def queries_needed(self) -> int | None:
        """About how many queries in all would settle every duel that any number can."""
        return max(
            (duel.queries_needed for duel in self.duels if not duel.settled and duel.queries_needed), default=None
        )


def decide(scores: Mapping[str, Sequence[float]], thrift: Mapping[str, tuple[float, float]], seed: int = 0) -> Decision:
    """`thrift` is each contender's (cost, latency).

    The winner must beat every rival, so the tests need no correction for their number: each one more only
    makes a false winner rarer.
    """
    by_thrift = sorted(scores, key=lambda name: (thrift[name], name))
    leader = max(by_thrift, key=lambda name: round(math.fsum(scores[name]), 9))
    duels = [_duel(name, scores[leader], scores[name], seed) for name in scores if name != leader]
    beaten = {duel.rival for duel in duels if duel.settled}
    level = [name for name in by_thrift if name not in beaten]
    return Decision(leader, duels, leader if level == [leader] else None, level, all_zero=not any(scores[leader]))


def record(name: str, scores: Mapping[str, Sequence[float]]) -> tuple[int, int, int]:
    """The queries on which it was alone at the top, shared the top, and was beaten."""
    best_other = np.max([each for other, each in scores.items() if other != name], axis=0)
    return _counted(_differences(scores[name], best_other))


def _duel(rival: str, leader: Sequence[float], other: Sequence[float], seed: int) -> Duel:
    differences = _differences(leader, other)
    gap = round(float(differences.mean()), 9)
    return Duel(rival, gap, *_counted(differences), paired_p_value(differences, seed), _needed(differences, gap))


def _differences(one: Sequence[float], other: Sequence[float]) -> np.ndarray:
    """Rounded, since means of thirds that are equal can differ in their last bit."""
    return np.round(np.subtract(one, other, dtype=np.float64), 12)


def _counted(differences: np.ndarray) -> tuple[int, int, int]:
    return int((differences > 0).sum()), int((differences == 0).sum()), int((differences < 0).sum())


def _needed(differences: np.ndarray, gap: float) -> int | None:
    """If the gap and its spread stay as they were seen. Small samples flatter a gap, so this is a low estimate."""
    n, decisive = len(differences), np.count_nonzero(differences)
    if not decisive:
        return None
    spread = float(differences.std(ddof=1)) if n > 1 else 0.0
    by_power = ((_Z_TEST + _Z_POWER) * spread / (gap or SMALL_GAP)) ** 2
    return max(math.ceil(by_power), math.ceil(_FEWEST_DECISIVE * n / decisive), n + 1)
