"""Decides from paired scores. A winner needs evidence, and a recommendation needs only that something scored."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from searchproof.core.gates import Z_95
from searchproof.core.stats import SIGNIFICANCE, holm, paired_p_value

_POWER = 0.8  # the usual aim of a power calculation: four chances in five
_MOST_GROWTH = 100_000  # times the present queries; 25 level rivals, the most there can be, need half of that


@dataclass(frozen=True)
class PairedTest:
    """The paired test of the leader against one rival."""

    rival: str
    gap: float
    wins: int
    ties: int
    losses: int
    p_value: float
    spread: float  # the root mean square of the differences; 0 if they scored alike on every query
    p_corrected: float = 1.0  # for the leader having been chosen by these same scores

    @property
    def settled(self) -> bool:
        return self.gap > 0 and self.p_corrected < SIGNIFICANCE

    @property
    def queries(self) -> int:
        return self.wins + self.ties + self.losses

    def chance_to_settle(self, queries: int) -> float:
        """Returns the chance that a new bake-off on so many queries would part the two, in either direction.

        The power at the measured gap would be too high, since a leader is partly lucky. So this is the power averaged
        over the gaps that the present scores leave possible, which is known as the predictive power.
        """
        measured = self.gap / self.spread
        next_gap = NormalDist(measured, math.sqrt(1 / self.queries + 1 / queries))
        too_small = Z_95 / math.sqrt(queries)
        return 1 - (next_gap.cdf(too_small) - next_gap.cdf(-too_small))

    def gap_shown_by(self, queries: int) -> float:
        """Returns the least true gap that so many queries would show, four times in five."""
        return (Z_95 + NormalDist().inv_cdf(_POWER)) * self.spread / math.sqrt(queries)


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
    def open_tests(self) -> list[PairedTest]:
        """The tests that more queries could settle."""
        return [test for test in self.tests if not test.settled and test.spread]

    @property
    def queries_needed(self) -> int | None:
        """How many queries would settle all the open tests, four times in five."""
        tests = self.open_tests
        if not tests:
            return None

        def is_enough(queries: int) -> bool:
            return math.prod(test.chance_to_settle(queries) for test in tests) >= _POWER

        sizes = range(tests[0].queries + 1, _MOST_GROWTH * tests[0].queries)
        return sizes.start + bisect_left(sizes, True, key=is_enough)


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
        spread=math.sqrt(np.mean(differences**2)),
    )


def _differences(one: Sequence[float], other: Sequence[float]) -> np.ndarray:
    """Returns the differences rounded, since equal means of thirds can differ in their last bit."""
    return np.round(np.subtract(one, other, dtype=np.float64), 12)


def _count_signs(differences: np.ndarray) -> tuple[int, int, int]:
    return int((differences > 0).sum()), int((differences == 0).sum()), int((differences < 0).sum())
