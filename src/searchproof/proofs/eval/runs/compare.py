"""Tests whether each run differs from the baseline. The tests are paired by query, with Holm's correction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from searchproof.core.evidence import Interval
from searchproof.core.stats import (
    SIGNIFICANCE,
    holm,
    mean_interval,
    paired_p_value,
    repeated_p_value,
    weighted_mean_interval,
)
from searchproof.proofs.eval.measures.formulas import Measure
from searchproof.proofs.eval.measures.ranks import Flags, Floats
from searchproof.proofs.eval.measures.scoring import ScoredRun, Scorer


@dataclass(frozen=True)
class PairedDifference:
    """The difference between one run and the baseline, on one measure."""

    run: ScoredRun
    measure: Measure
    deltas: Floats  # for each query; NaN where either side erred
    p_value: float
    p_holm: float
    weights: Floats | None = None
    is_estimated: bool = False  # see `Scorer.has_estimates`
    is_in_doubt: bool = False  # under some plausible reading of the grades, it is not significant this way
    possible_loss: float = 0  # the largest that is significant under some such reading

    @property
    def paired(self) -> Floats:
        return self.deltas[~np.isnan(self.deltas)]

    @property
    def _times(self) -> Floats | None:
        return None if self.weights is None else self.weights[~np.isnan(self.deltas)]

    @property
    def mean(self) -> float:
        return float(np.average(self.paired, weights=self._times)) if len(self.paired) else 0.0

    @cached_property
    def interval(self) -> Interval:
        """If every query moved alike, those that were not seen are taken to move no further, either way."""
        is_even = len(self.paired) > 1 and not np.ptp(self.paired)
        if self.is_estimated and self._times is not None and not is_even:
            return weighted_mean_interval(self.paired, self._times)
        highest = self.measure.family.highest if len(self.paired) > 1 and not is_even else max(1.0, abs(self.mean))
        reach = abs(self.mean) if is_even and self.mean else highest
        return mean_interval(self.paired, (-reach, reach), times=self._times)

    @property
    def tally(self) -> tuple[int, int, int]:
        """The numbers of wins, ties and losses."""
        return int((self.deltas > 0).sum()), int((self.deltas == 0).sum()), int((self.deltas < 0).sum())

    @property
    def significant(self) -> bool:
        """Whether the test says so, and the interval, as it is printed, leaves out zero."""
        is_clear = self.p_holm <= SIGNIFICANCE and not self.is_in_doubt
        return is_clear and not round(self.interval.low, 4) <= 0 <= round(self.interval.high, 4)

    @property
    def outcome(self) -> Literal["better", "worse", "unclear"]:
        return "unclear" if not self.significant else "worse" if self.mean < 0 else "better"

    @property
    def is_loss(self) -> bool:
        return self.significant and self.mean < 0

    @property
    def is_open(self) -> bool:
        """Whether what is not known of the grades decides the outcome."""
        return self.is_in_doubt and (self.possible_loss > 0 or self.p_holm <= SIGNIFICANCE)

    def with_deltas(self, deltas: Floats) -> "PairedDifference":
        """Returns it with other deltas, for the same queries."""
        return replace(self, deltas=np.where(np.isnan(self.deltas), np.nan, deltas))

    def movers(self, sign: int = 0) -> list[int]:
        """Returns the queries that moved, the furthest first. A `sign` of 1 keeps only gains, and -1 only losses."""
        deltas = np.nan_to_num(self.deltas) * (1 if self.weights is None else self.weights)
        sizes = np.maximum(deltas * sign, 0) if sign else np.abs(deltas)
        return [int(position) for position in np.lexsort((deltas, -sizes))[: np.count_nonzero(sizes)]]

    def __str__(self) -> str:
        interval = f"{self.interval.low:+.4f} to {self.interval.high:+.4f}"
        return f"{self.measure.name} {self.mean:+.4f} ({interval}, p {self.p_holm:.2g})"


@dataclass(frozen=True)
class PairedTests:
    """Compares each candidate run with the baseline, on each measure of quality."""

    scorer: Scorer
    baseline: ScoredRun
    candidates: Sequence[ScoredRun]
    seed: int
    only: Flags | None = None  # the queries to test on, if not all

    def as_answered(self) -> list[PairedDifference]:
        """Tests the queries that both sides answered, since an outage is not a loss."""
        return self._tested(
            lambda run, measure: np.where(
                run.erred | self.baseline.erred, np.nan, run.values[measure.name] - self.baseline.values[measure.name]
            )
        )

    def at_worst(self) -> list[PairedDifference]:
        """Tests as if every query that erred had gone against the candidate."""
        return self._tested(lambda run, measure: run.values[measure.name] - self.scorer.at_best(measure, self.baseline))

    def at_best(self) -> list[PairedDifference]:
        """Tests as if every query that erred had gone for the candidate."""
        return self._tested(lambda run, measure: self.scorer.at_best(measure, run) - self.baseline.values[measure.name])

    def _tested(self, subtract: Callable[[ScoredRun, Measure], Floats]) -> list[PairedDifference]:
        pairs = [(run, measure) for run in self.candidates for measure in self.scorer.compared]
        # Rounding keeps the last bits of a sum from counting as a win.
        kept = True if self.only is None else self.only
        all_deltas = [np.where(kept, subtract(run, measure).round(12), np.nan) for run, measure in pairs]
        p_values = [self._p_value(deltas) for deltas in all_deltas]
        weights, is_estimated = self.scorer.weights, self.scorer.has_estimates
        return [
            self._doubted(PairedDifference(run, measure, deltas, p_value, p_holm, weights, is_estimated))
            for (run, measure), deltas, p_value, p_holm in zip(pairs, all_deltas, p_values, holm(p_values), strict=True)
        ]

    def _doubted(self, difference: PairedDifference) -> PairedDifference:
        """A gain must hold with all that is unknown counted against the run, and a loss with it counted for it."""

        def clear_means(favour: int) -> list[float]:
            """Returns the mean under each reading, or 0 where it is not significant."""
            means = []
            for extreme in self.scorer.extremes(difference.measure, difference.run.name, self.baseline.name, favour):
                read = difference.with_deltas(extreme.round(12))
                means.append(read.mean if self._p_value(read.deltas) <= SIGNIFICANCE else 0)
            return means

        if not (at_worst := clear_means(-1)):
            return difference
        is_sure = min(at_worst) > 0 if difference.mean > 0 else max(clear_means(1)) < 0
        return replace(difference, is_in_doubt=not is_sure, possible_loss=max(0, -min(at_worst)))

    def _p_value(self, deltas: Floats) -> float:
        answered, weights = ~np.isnan(deltas), self.scorer.weights
        if weights is None:
            return paired_p_value(deltas[answered], self.seed)
        if self.scorer.has_estimates:
            return paired_p_value(deltas[answered] * weights[answered], self.seed)
        return repeated_p_value(deltas[answered], weights[answered])


def too_few_for_significance(queries: int, tests: int) -> bool:
    """Returns whether no difference could be significant. The smallest p-value comes when all move one way."""
    return bool(tests * 2.0 ** (1 - queries) > SIGNIFICANCE)
