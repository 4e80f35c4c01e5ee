"""Decides from paired scores. A winner needs evidence, and a recommendation needs only that something scored."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from searchproof.core.stats import SIGNIFICANCE, holm, paired_p_value

SMALL_GAP = 0.05  # the gap to plan for when two mean scores are equal
_Z_TEST, _Z_POWER = 1.959964, 0.841621  # two-sided 5%, and four chances in five of seeing the gap
_FEWEST_DECISIVE = 6  # five straight wins are still one chance in 16


@dataclass(frozen=True)
class PairedTest:
    """The paired test of the leader against one rival."""

    rival: str
    gap: float
    wins: int
    ties: int
    losses: int
    p_value: float
    queries_needed: int | None  # None when they scored alike on every query
    p_corrected: float = 1.0  # for the leader having been chosen by these same scores

    @property
    def settled(self) -> bool:
        return self.gap > 0 and self.p_corrected < SIGNIFICANCE


@dataclass(frozen=True)
class Decision:
    leader: str
    tests: list[PairedTest]
    winner: str | None
    unbeaten: list[str]  # the leader and the rivals that it did not beat, cheapest and then fastest first
    all_zero: bool  # no list earned anything, so the judging says nothing about the contenders

    @property
    def recommended(self) -> str | None:
        return None if self.all_zero else self.unbeaten[0]

    @property
    def queries_needed(self) -> int | None:
        """About how many queries in all would settle every test that more queries can settle."""
        return max(
            (test.queries_needed for test in self.tests if not test.settled and test.queries_needed), default=None
        )


def decide(
    scores: Mapping[str, Sequence[float]], cost_and_latency: Mapping[str, tuple[float, float]], seed: int = 0
) -> Decision:
    """Tests the contender with the best mean against each of the others."""
    cheapest_first = sorted(scores, key=lambda name: (cost_and_latency[name], name))
    leader = max(cheapest_first, key=lambda name: round(math.fsum(scores[name]), 9))
    tests = _corrected([_paired_test(name, scores[leader], scores[name], seed) for name in scores if name != leader])
    beaten = {test.rival for test in tests if test.settled}
    unbeaten = [name for name in cheapest_first if name not in beaten]
    winner = leader if unbeaten == [leader] else None
    return Decision(leader, tests, winner, unbeaten, all_zero=not any(scores[leader]))


def wins_ties_losses(name: str, scores: Mapping[str, Sequence[float]]) -> tuple[int, int, int]:
    """Counts the queries on which a contender was alone at the top, shared the top, and was beaten."""
    best_other = np.max([row for other, row in scores.items() if other != name], axis=0)
    return _count_signs(_differences(scores[name], best_other))


def _corrected(tests: list[PairedTest]) -> list[PairedTest]:
    """Corrects the tests, so that equal contenders have any of them called beaten at most one time in twenty.

    The leader of many is partly the luckiest, and any pair could have been the one with the widest gap. So Holm's
    correction is over all pairs, with those that were not tested counted as showing nothing. A leader that beats every
    rival needs no correction, since each further rival only makes that rarer by chance.
    """
    p_values = [test.p_value for test in tests]
    if any(p_value >= SIGNIFICANCE for p_value in p_values):
        p_values = holm(p_values + [1.0] * math.comb(len(tests), 2))
    return [replace(test, p_corrected=p_value) for test, p_value in zip(tests, p_values, strict=False)]


def _paired_test(rival: str, leader: Sequence[float], other: Sequence[float], seed: int) -> PairedTest:
    differences = _differences(leader, other)
    gap = round(float(differences.mean()), 9)
    wins, ties, losses = _count_signs(differences)
    return PairedTest(
        rival=rival,
        gap=gap,
        wins=wins,
        ties=ties,
        losses=losses,
        p_value=paired_p_value(differences, seed),
        queries_needed=_queries_needed(differences, gap),
    )


def _differences(one: Sequence[float], other: Sequence[float]) -> np.ndarray:
    """Returns the differences rounded, since equal means of thirds can differ in their last bit."""
    return np.round(np.subtract(one, other, dtype=np.float64), 12)


def _count_signs(differences: np.ndarray) -> tuple[int, int, int]:
    return int((differences > 0).sum()), int((differences == 0).sum()), int((differences < 0).sum())


def _queries_needed(differences: np.ndarray, gap: float) -> int | None:
    """Estimates how many queries would show the gap, if it and its spread stay as they are.

    It takes the largest of three numbers: what a power calculation gives, enough for six queries that do not tie, and
    one more than now. Small samples overstate a gap, so the estimate tends to be low.
    """
    n, decisive = len(differences), np.count_nonzero(differences)
    if not decisive:
        return None
    spread = float(differences.std(ddof=1)) if n > 1 else 0.0
    by_power = ((_Z_TEST + _Z_POWER) * spread / (gap or SMALL_GAP)) ** 2
    return max(math.ceil(by_power), math.ceil(_FEWEST_DECISIVE * n / decisive), n + 1)
