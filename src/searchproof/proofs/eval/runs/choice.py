"""Chooses the best of many runs on half of the queries, and measures its gain on the other half.

The best of twenty equal runs is always ahead on the queries that chose it. On the others, its luck has run out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from searchproof.core.evidence import Axis, Cell, Chart, Column, Estimate, Interval, Point, Series, Table
from searchproof.core.gates import Z_95
from searchproof.core.report import Finding
from searchproof.core.rng import SeededRng
from searchproof.core.stats import SIGNIFICANCE
from searchproof.core.wording import count
from searchproof.proofs.eval.measures.formulas import Measure
from searchproof.proofs.eval.measures.scoring import ScoredRun
from searchproof.proofs.eval.runs.compare import PairedDifference, PairedTests
from searchproof.proofs.eval.runs.tables import outcome_of


@dataclass(frozen=True)
class Choice:
    tests: PairedTests
    measure: Measure
    run: ScoredRun
    gain: PairedDifference | None  # over the baseline, on the other half; None if the baseline itself is chosen

    @classmethod
    def among(cls, tests: PairedTests, *, baseline_contends: bool) -> "Choice":
        scorer, measure = tests.scorer, tests.scorer.compared[0]
        draws = np.array([SeededRng(tests.seed, "choice", query).random() for query in scorer.queries])
        choosing = draws <= np.median(draws)
        runs = [*[tests.baseline] * baseline_contends, *tests.candidates]
        best = max(runs, key=lambda run: np.nan_to_num(run.overall_of(measure, run.values[measure.name], choosing)))
        if best is tests.baseline:
            return cls(tests, measure, best, None)
        held_out = replace(tests, scorer=replace(scorer, measures=[measure]), candidates=[best], only=~choosing)
        return cls(tests, measure, best, held_out.as_answered()[0])

    @property
    def sentence(self) -> str:
        lead = f"{self.run.name} is the best of {len(self.tests.candidates) + 1} by {self.measure.name}"
        if self.gain is None:
            return f"{lead}, so no other is a gain"
        others = count(len(self.gain.paired), self.tests.scorer.noun)
        held_out = f"{self.gain.mean:+.4f} against {self.tests.baseline.name} on the {others} that did not choose it"
        return f"{lead}, and {held_out}: {outcome_of(self.gain)}"

    def metrics(self) -> dict[str, Any]:
        gain, held_out = self.gain, {"measure": self.measure.name, "difference": 0.0, "outcome": "unclear"}
        if gain:
            held_out |= {"difference": gain.mean, "low": gain.interval.low, "high": gain.interval.high}
            held_out |= {"p_value": gain.p_value, "queries": len(gain.paired), "outcome": gain.outcome}
        return {"best": dict(self.run.params or {}), "best_run": self.run.name, "held_out": held_out}

    def finding(self) -> Finding:
        kind = "winner" if self.gain and self.gain.outcome == "better" else "no-winner"
        interval = f" That is {self.gain}." if self.gain else ""
        return Finding(kind, f"{self.sentence}.{interval}", data=self.metrics())

    def table(self, differences: Sequence[PairedDifference]) -> Table:
        """Each interval is widened by Bonferroni's rule, so that all hold at once."""
        baseline, measure = self.tests.baseline, self.measure
        own = {one.run.name: one for one in differences if one.measure.name == measure.name}
        wider = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2 / len(own)) / Z_95
        rows: list[list[Cell]] = []
        for run in sorted([baseline, *self.tests.candidates], key=lambda run: -np.nan_to_num(run.overall(measure))):
            change: list[Cell] = [None, None, "baseline"]
            if one := own.get(run.name):
                low, high = (one.mean + wider * (end - one.mean) for end in (one.interval.low, one.interval.high))
                change = [Estimate(one.mean, Interval(low, high, one.interval.n)), one.p_holm, outcome_of(one)]
            spent: list[Cell] = (
                [run.spending.median_ms, 1000 * run.spending.money or None] if run.spending else [None] * 2
            )
            rows.append([run.name, Estimate(run.overall(measure), run.interval(measure)), *change, *spent])
        columns: list[str | Column] = ["run", Column(measure.name, "score"), Column("difference", "difference")]
        columns += [Column("p", "p"), "outcome", Column("median latency", "ms"), Column("cost of 1,000", "money")]
        note = f"On every query. The differences' intervals and p are corrected for {count(len(own), 'comparison')}."
        return Table("Every configuration", columns, rows, note)

    def chart(self) -> Chart:
        """A sweep over one number is a curve."""
        runs, measure = [self.tests.baseline, *self.tests.candidates], self.measure
        swept = [run for run in runs if run.params]
        values = [value for run in swept for value in (run.params or {}).values()]
        is_a_curve = len(swept) == len(set(map(repr, values))) == len(values) > 2
        is_a_curve = is_a_curve and all(type(value) in (int, float) for value in values)
        places = sorted(zip(values, swept, strict=True)) if is_a_curve else [(run.name, run) for run in runs]
        points = [Point(x, run.overall(measure), (ends := run.interval(measure)).low, ends.high) for x, run in places]
        axes = Axis(next(iter(swept[0].params or ())) if is_a_curve else "run"), Axis(measure.name)
        title = f"{measure.name} of each configuration"
        return Chart(title, "lines" if is_a_curve else "bars", [Series(measure.name, points)], *axes)
