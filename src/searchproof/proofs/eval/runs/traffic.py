"""What the query log says about the scored queries: how often each is asked, and the columns that group them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from searchproof.core.errors import InputError
from searchproof.core.evidence import Cell, Column, Estimate, Table
from searchproof.core.gates import ceiling_gate
from searchproof.core.report import Finding, Gate
from searchproof.core.stats import SIGNIFICANCE, holm, paired_p_value
from searchproof.core.wording import clip, count, listed, percent
from searchproof.files.queries import ListedQuery, weights_of
from searchproof.proofs.eval.measures.formulas import Measure
from searchproof.proofs.eval.measures.ranks import Flags, Floats
from searchproof.proofs.eval.measures.scoring import ScoredRun
from searchproof.proofs.eval.runs.compare import PairedDifference, PairedTests

_NO_VALUE = "(none)"
_MOST_GROUPS = 200


def judged_weights(log: Sequence[ListedQuery], judged: Sequence[str]) -> Floats | None:
    """Returns how often each judged query is asked, or None with no counts. One that the log lacks weighs least."""
    if all(query.count == 1 for query in log):
        return None
    counts = {query.id: query.count for query in log}
    weights = np.array(weights_of([counts.get(query, 0) for query in judged]), np.float64)
    return weights * max(1.0, len(weights) / weights.sum())  # shares of the traffic stand for one asking each


def reversed_by_weight(
    differences: Sequence[PairedDifference], weighted: Sequence[PairedDifference], queries: Sequence[str]
) -> Iterator[Finding]:
    """Yields a finding for each run that the traffic would judge the other way."""
    reported = set()
    for plain, by_traffic in zip(differences, weighted, strict=True):
        is_reversed = plain.mean * by_traffic.mean < 0 or (by_traffic.is_loss and plain.mean == 0)
        if is_reversed and by_traffic.significant and plain.run.name not in reported:
            reported.add(plain.run.name)
            yield Finding(
                "weighting-reverses",
                f"Weighted by the log's count, {plain.run.name} is {'worse' if by_traffic.mean < 0 else 'better'}: "
                f"{plain.measure.name} changes by {by_traffic.mean:+.4f}, and by {plain.mean:+.4f} with every query "
                "alike. Give --weighted to gate on the traffic.",
                [queries[position] for position in by_traffic.movers(-1 if by_traffic.mean < 0 else 1)],
                data={
                    "run": plain.run.name,
                    "measure": plain.measure.name,
                    "unweighted": plain.mean,
                    "weighted": by_traffic.mean,
                },
            )


class NewlyEmpty:
    """The queries for which a run finds nothing, and the baseline has hits."""

    def __init__(self, run: ScoredRun, baseline: ScoredRun, weights: Floats | None) -> None:
        self.run, self._baseline, self._weights = run, baseline, weights
        self._unknown: Flags = run.erred | baseline.erred
        self._flags: Flags = (run.lengths == 0) & (baseline.lengths > 0) & ~self._unknown
        self.share = float(np.average(self._flags, weights=weights))

    def gate(self, most: float) -> Gate:
        statement = f"the share newly empty in {self.run.name} is {percent(self.share)}; the limit is {most * 100:g}%"
        at_worst = float(np.average(self._flags | self._unknown, weights=self._weights))
        unknown = count(int(self._unknown.sum()), "query")
        return ceiling_gate(
            "max_newly_empty", statement, most, observed=self.share, at_worst=at_worst, unknown=unknown
        ).naming("newly-empty")

    def findings(self, queries: Sequence[str]) -> Iterator[Finding]:
        if ids := [queries[position] for position in np.flatnonzero(self._flags).tolist()]:
            traffic = "" if self._weights is None else f", {percent(self.share)} of the traffic"
            yield Finding(
                "newly-empty",
                f"For {count(len(ids), 'query')}{traffic}, {self.run.name} finds nothing where {self._baseline.name} "
                f"has hits: {listed(ids)}.",
                ids,
                data={
                    "queries": len(ids),
                    "target": self.run.name,
                    "against": self._baseline.name,
                    "share": self.share,
                },
            )


class TrafficBreakdown:
    """The measures within each value of one column of the log."""

    def __init__(self, column: str, log: Sequence[ListedQuery], tests: PairedTests) -> None:
        self.column, self._tests, self._runs = column, tests, [tests.baseline, *tests.candidates]
        values = {query.id: query.tags[column] for query in log if query.tags and column in query.tags}
        labels = np.array([values.get(query, _NO_VALUE) for query in tests.scorer.queries])
        if (labels == _NO_VALUE).all():
            raise InputError(
                f'no query has a "{column}" to give the measures by.', "Give a table of them that has that column."
            )
        sizes = Counter(labels.tolist())
        self._groups: dict[str, Flags] = {label: labels == label for label, _ in sizes.most_common(_MOST_GROUPS)}
        self._left_out = len(sizes) - len(self._groups)
        self._measures = [measure for measure in tests.scorer.measures if measure.is_mean]

    def metrics(self) -> dict[str, Any]:
        return {
            label: {
                "queries": int(group.sum()),
                "runs": {
                    run.name: {measure.name: _mean(run, measure, group) for measure in self._measures}
                    for run in self._runs
                },
            }
            for label, group in self._groups.items()
        }

    def table(self) -> Table:
        rows: list[list[Cell]] = []
        for label, group in self._groups.items():
            for run in self._runs:
                means = [_estimate(run, measure, group) for measure in self._measures]
                rows.append([clip(label, 60), int(group.sum()), run.name, *means])
        columns: list[str | Column] = [
            self.column,
            "queries",
            "run",
            *(Column(measure.name, "score") for measure in self._measures),
        ]
        return Table(f"By {self.column}", columns, rows, left_out=self._left_out * len(self._runs))

    def findings(self, differences: Sequence[PairedDifference]) -> Iterator[Finding]:
        """Yields the groups in which a run loses on its first measure, allowing for the number of groups."""
        queries = self._tests.scorer.queries
        for difference in {difference.run.name: difference for difference in reversed(differences)}.values():
            deltas = np.nan_to_num(difference.deltas)
            p_values = holm([paired_p_value(deltas[group], self._tests.seed) for group in self._groups.values()])
            for (label, group), p_value in zip(self._groups.items(), p_values, strict=True):
                if p_value <= SIGNIFICANCE and (mean := float(deltas[group].mean())) < 0:
                    yield Finding(
                        "group-loss",
                        f"Where {self.column} is {clip(label, 60)}, {difference.run.name} is worse: "
                        f"{difference.measure.name} {mean:+.4f} over {count(int(group.sum()), 'query')}.",
                        [queries[position] for position in np.flatnonzero(group & (deltas < 0))],
                        data={
                            "run": difference.run.name,
                            "by": self.column,
                            "value": label,
                            "difference": mean,
                            "p_holm": p_value,
                        },
                    )


def _estimate(run: ScoredRun, measure: Measure, group: Flags) -> Estimate | None:
    mean = _mean(run, measure, group)
    return None if mean is None else Estimate(mean, run.interval(measure, group))


def _mean(run: ScoredRun, measure: Measure, group: Flags) -> float | None:
    mean = run.overall_of(measure, run.values[measure.name], group)
    return None if np.isnan(mean) else mean
