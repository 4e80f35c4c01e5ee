"""Is this run better than the baseline? Paired by query, and corrected for asking several times."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from searchproof.core.evidence import Interval
from searchproof.core.stats import SIGNIFICANCE, holm, mean_interval, paired_p_value
from searchproof.proofs.eval.measures.formulas import Measure
from searchproof.proofs.eval.measures.ranks import Floats
from searchproof.proofs.eval.measures.scoring import Scored, Scorer


@dataclass(frozen=True)
class Difference:
    run: Scored
    measure: Measure
    deltas: Floats  # for each query; NaN where either side erred
    p_value: float
    p_holm: float

    @property
    def paired(self) -> Floats:
        return self.deltas[~np.isnan(self.deltas)]

    @property
    def mean(self) -> float:
        return float(self.paired.mean()) if len(self.paired) else 0.0

    @cached_property
    def interval(self) -> Interval:
        return mean_interval(self.paired, (-1.0, 1.0))

    @property
    def tally(self) -> tuple[int, int, int]:
        """Wins, ties and losses."""
        return int((self.deltas > 0).sum()), int((self.deltas == 0).sum()), int((self.deltas < 0).sum())

    @property
    def significant(self) -> bool:
        return self.p_holm <= SIGNIFICANCE

    @property
    def is_loss(self) -> bool:
        return self.significant and self.mean < 0

    def movers(self, sign: int = 0) -> list[int]:
        """The queries that moved, or with a sign those that moved that way, the furthest first."""
        deltas = np.nan_to_num(self.deltas)
        sizes = np.maximum(deltas * sign, 0) if sign else np.abs(deltas)
        return [int(place) for place in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]

    @property
    def span(self) -> str:
        return self.interval.shown("{:+.4f}".format)

    def __str__(self) -> str:
        return f"{self.measure.name} {self.mean:+.4f} ({self.span}, p {self.p_holm:.2g})"


@dataclass(frozen=True)
class Contest:
    scorer: Scorer
    baseline: Scored
    rivals: Sequence[Scored]
    seed: int

    def as_answered(self) -> list[Difference]:
        """Over the queries that both sides answered: an outage is not a loss."""
        return self._tested(
            lambda run, m: np.where(
                run.erred | self.baseline.erred, np.nan, run.values[m.name] - self.baseline.values[m.name]
            )
        )

    def at_worst(self) -> list[Difference]:
        """Had every query that erred gone against the rival."""
        return self._tested(lambda run, m: run.values[m.name] - self.scorer.at_best(m, self.baseline))

    def at_best(self) -> list[Difference]:
        return self._tested(lambda run, m: self.scorer.at_best(m, run) - self.baseline.values[m.name])

    def _tested(self, subtract: Callable[[Scored, Measure], Floats]) -> list[Difference]:
        # Rounding keeps the last bits of a sum from counting as a win.
        tests = [(run, m, subtract(run, m).round(12)) for run in self.rivals for m in self.scorer.compared]
        p_values = [paired_p_value(deltas[~np.isnan(deltas)], self.seed) for _, _, deltas in tests]
        return [Difference(*test, *ps) for test, *ps in zip(tests, p_values, holm(p_values), strict=True)]


def too_few_to_tell(queries: int, tests: int) -> bool:
    """Returns whether no difference could be significant. The smallest p-value comes when all move one way."""
    return bool(tests * 2.0 ** (1 - queries) > SIGNIFICANCE)
