"""A run's value for each measure and query."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from searchproof.core.evidence import Interval
from searchproof.core.search import Failure
from searchproof.core.stats import mean_interval
from searchproof.core.wording import count
from searchproof.files.trec.tables import Pairs
from searchproof.proofs.eval.measures.formulas import Measure
from searchproof.proofs.eval.measures.ordering import Judgments, RankedRun, rank
from searchproof.proofs.eval.measures.ranks import Flags, Floats, Ints, JudgedRanks


class Spending(NamedTuple):
    """What a live target's answers took."""

    median_ms: float
    money: float  # for each query; 0 if it has no price


@dataclass(frozen=True, kw_only=True)
class ScoredRun:
    name: str
    values: Mapping[str, Floats]  # by the measure's name; NaN for a query that the measure does not apply to
    erred: Flags  # the queries that a live target gave no whole answer to. They score 0.
    lengths: Ints  # for each query, how many hits it got
    meets_judgments: bool  # some hit of it could have scored
    weights: Floats | None = None
    tag: str = ""
    spending: Spending | None = None
    params: Mapping[str, Any] | None = None  # of a sweep

    def overall(self, measure: Measure) -> Any:
        value = self.overall_of(measure, self.values[measure.name])
        return round(value) if measure.is_count else value

    def overall_of(self, measure: Measure, values: Floats, group: Flags | None = None) -> float:
        counted, weights = self._counted(values, group)
        if not len(counted):
            return np.nan
        return float(np.average(counted, weights=weights)) if measure.is_mean else measure.overall(counted)

    def interval(self, measure: Measure, group: Flags | None = None) -> Interval:
        counted, weights = self._counted(self.values[measure.name], group)
        return mean_interval(counted, (0.0, measure.family.highest), times=weights)

    def _counted(self, values: Floats, group: Flags | None) -> tuple[Floats, Floats | None]:
        kept = ~np.isnan(values) if group is None else group & ~np.isnan(values)
        return values[kept], None if self.weights is None else self.weights[kept]


@dataclass(frozen=True, kw_only=True)
class Scorer:
    """What all runs are scored on. Every query counts, whether or not a run has it."""

    queries: list[str]
    measures: Sequence[Measure]
    weights: Floats | None = None  # how often each query is asked, if the means are over the traffic
    noun: str = "query"

    # Whether the grades are themselves measured. Their error is then a query's own, however often it is asked.
    has_estimates: ClassVar[bool] = False

    @property
    def compared(self) -> list[Measure]:
        return [measure for measure in self.measures if measure.family.quality]

    @property
    def counted(self) -> str:
        return count(len(self.queries), self.noun)

    def at_best(self, measure: Measure, run: ScoredRun) -> Floats:
        """Returns the run's values as if each query that erred had been answered perfectly."""
        values = run.values[measure.name]
        return np.where(run.erred & ~np.isnan(values), self._perfect(measure), values) if run.erred.any() else values

    def extremes(self, measure: Measure, run: str, baseline: str, sign: int) -> Iterator[Floats]:
        """Yields the differences under each reading of the grades that is still plausible, if there are several.

        What is not known counts for the run if `sign` is 1, and against it if that is -1.
        """
        yield from ()

    def _perfect(self, measure: Measure) -> Floats | float:
        return 1.0


@dataclass(frozen=True, kw_only=True)
class JudgedRun(ScoredRun):
    ranked: RankedRun


@dataclass(frozen=True, kw_only=True)
class JudgedScorer(Scorer):
    """Scores runs against one set of judgments."""

    judgments: Judgments
    depth: int | None

    def score(self, name: str, run: Pairs, failures: Sequence[tuple[str, Failure]] = ()) -> JudgedRun:
        ranked, failed = rank(run, self.judgments), dict(failures)
        return JudgedRun(
            name=name,
            values={measure.name: self.values(measure, ranked.ranks) for measure in self.measures},
            erred=np.array([query in failed for query in self.queries]),
            lengths=ranked.ranks.lengths,
            meets_judgments=len(ranked.ranks.query) > 0,
            weights=self.weights,
            tag=run.tag,
            ranked=ranked,
        )

    def values(self, measure: Measure, ranks: JudgedRanks) -> Floats:
        return measure.of(ranks.top(self.depth), self.judgments.ideal)

    def _perfect(self, measure: Measure) -> Floats | float:
        return np.inf if measure.is_count else self.values(measure, self.judgments.ideal)
