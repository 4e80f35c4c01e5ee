"""Presents scored runs as a headline, tables, charts and rankings side by side."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any, TypeAlias

import numpy as np

from searchproof.core.evidence import (
    Axis,
    Cell,
    Chart,
    Column,
    Comparison,
    Interval,
    Point,
    Ranked,
    Ranking,
    Series,
    Table,
)
from searchproof.core.wording import SEARCHABLE, one_line, score
from searchproof.proofs.eval.measures.formulas import Measure
from searchproof.proofs.eval.measures.ranks import Flags
from searchproof.proofs.eval.measures.scoring import ScoredRun, Scorer
from searchproof.proofs.eval.runs.compare import PairedDifference, PairedTests

TopHits: TypeAlias = Callable[[ScoredRun, Sequence[int]], list[list[Ranked]]]  # of a run, for these queries

DETAIL_ROWS = 1000
_BARS = 1000
_CHARTS = 8
_WIDEST = 8  # measures across a table
_MOVERS = 5  # each way
_SIDE_BY_SIDE = 100
_DIFFERENCE = Column("difference", "difference"), Column("95% interval", "difference")


def headline(runs: Sequence[ScoredRun], scorer: Scorer, differences: Sequence[PairedDifference]) -> str:
    cases = scorer.counted
    if scorer.weights is not None:
        cases += " weighted by count"
    erred = _erred(runs)
    is_paired = bool(differences) and not erred.all()
    if erred.any():
        cases += f", {erred.sum():,} of them {'left out ' if is_paired else ''}with no whole answer"

    def mean(run: ScoredRun, measure: Measure) -> float:
        return _paired_mean(run, measure, runs) if differences else run.overall(measure)

    if len(runs) == 1:
        figures = (f"{measure.name} {_figure(mean(runs[0], measure))}" for measure in scorer.measures[:5])
        return f"{', '.join(figures)} over {cases}"
    measure = (scorer.compared or scorer.measures)[0]
    if len(runs) > 2 or not differences:
        best = max(runs, key=lambda run: mean(run, measure))
        highest = _figure(mean(best, measure))
        return f"{best.name} has the highest {measure.name} of {len(runs)}, {highest}, over {cases}"
    if not is_paired:
        return f"The runs cannot be compared over {cases}"
    [leading] = _leading(differences)
    before, after = (_figure(mean(run, leading.measure)) for run in runs)
    return f"{leading.measure.name} went from {before} to {after} over {cases}: {outcome_of(leading)}"


def _erred(runs: Sequence[ScoredRun]) -> Flags:
    return np.asarray(np.any([run.erred for run in runs], axis=0))


def _paired_mean(run: ScoredRun, measure: Measure, runs: Sequence[ScoredRun]) -> float:
    """Runs are compared on the queries that all of them answered, since an outage is not a loss."""
    erred = _erred(runs)
    is_partial = erred.any() and not erred.all()
    return run.overall_of(measure, run.values[measure.name], ~erred) if is_partial else run.overall(measure)


def scores(
    runs: Sequence[ScoredRun],
    scorer: Scorer,
    intervals: Mapping[str, Interval],
    saved: Mapping[str, str],
    differences: Sequence[PairedDifference],
) -> Iterator[Table]:
    """Yields the overall values. Two runs get their differences, and more get a grid. Their intervals are a detail."""
    title = f"Over {scorer.counted}"
    note = " ".join(f"The run of {name} is saved as {path}." for name, path in saved.items())
    columns: list[str | Column] = ["run", "measure", Column("value", "score"), Column("95% interval", "score")]
    rows: list[list[Cell]] = [
        [run.name, measure.name, run.overall(measure), intervals.get(f"{run.name} {measure.name}")]
        for run, measure in product(runs, scorer.measures)
    ]
    if len(runs) == 1:
        yield Table(title, columns[1:], [row[1:] for row in rows], note)
        return
    if len(runs) == 2:
        yield _before_and_after(runs, scorer, differences)
    elif len(scorer.measures) > max(_WIDEST, len(runs)):
        grid = [[measure.name, *(run.overall(measure) for run in runs)] for measure in scorer.measures]
        yield Table(title, ["measure", *(Column(run.name, "score") for run in runs)], grid)
    else:
        grid = [[run.name, *map(run.overall, scorer.measures)] for run in runs]
        yield Table(title, ["run", *_measure_columns(scorer)], grid)
    yield Table("Each mean's interval", columns, rows, note, detail=True)


def _before_and_after(runs: Sequence[ScoredRun], scorer: Scorer, differences: Sequence[PairedDifference]) -> Table:
    changes = {one.measure.name: [one.mean, one.interval, outcome_of(one)] for one in differences}
    rows: list[list[Cell]] = []
    for measure in scorer.measures:
        change: Sequence[Any] = changes.get(measure.name, [None, None, "not compared"])
        rows.append([measure.name, *(_paired_mean(run, measure, runs) for run in runs), *change])
    title = f"From {runs[0].name} to {runs[1].name}"
    return Table(title, ["measure", Column("before", "score"), Column("after", "score"), *_DIFFERENCE, "outcome"], rows)


def differences_and_movers(
    tests: PairedTests, differences: Sequence[PairedDifference], texts: Mapping[str, str]
) -> Iterator[Table]:
    if not differences:
        return
    yield Table(
        f"Against {tests.baseline.name}",
        ["run", "measure", *_DIFFERENCE, Column("p", "p"), "wins", "ties", "losses", "outcome"],
        [_difference_row(difference) for difference in differences],
        "p is from a paired randomisation test."
        if len(differences) == 1
        else f"p is from a paired randomisation test, with Holm's correction over {len(differences)} rows. "
        "The intervals are not corrected.",
        detail=len(tests.candidates) == 1,
    )
    values = [Column("before", "score"), Column("after", "score"), Column("change", "difference")]
    for difference in _leading(differences):
        measure, run = difference.measure.name, difference.run
        before, after = tests.baseline.values[measure], run.values[measure]
        rows: list[list[Cell]] = [
            [
                one_line(query_label(tests.scorer, position, texts), 80),
                float(before[position]),
                float(after[position]),
                float(difference.deltas[position]),
            ]
            for position in difference.movers(-1)[:_MOVERS] + difference.movers(1)[:_MOVERS]
        ]
        if rows:
            title = f"The queries that moved most in {run.name}, by {measure}"
            yield Table(title, ["query", *values], rows, detail=True)


def by_query(runs: Sequence[ScoredRun], scorer: Scorer, texts: Mapping[str, str], *, detail: bool) -> Table:
    queries = len(scorer.queries)
    rows: list[list[Cell]] = []
    for position, run in islice(product(range(queries), runs), DETAIL_ROWS):
        row: list[Cell] = [one_line(query_label(scorer, position, texts), SEARCHABLE if detail else 80)]
        if len(runs) > 1:
            row.append(run.name)
        for measure in scorer.measures:
            value = run.values[measure.name][position]
            as_number = int if measure.is_count else float
            row.append(None if np.isnan(value) else as_number(value))
        rows.append(row)
    labels = ["query", "run"] if len(runs) > 1 else ["query"]
    total = len(runs) * queries
    note = f"These are {len(rows):,} of {total:,} rows. All are in per-query.csv." if total > len(rows) else ""
    return Table("Each query", [*labels, *_measure_columns(scorer)], rows, note, total - len(rows), detail=detail)


def gains_and_losses(tests: PairedTests, differences: Sequence[PairedDifference]) -> list[Chart]:
    charts = []
    for difference in _leading(differences)[:_CHARTS]:
        order = np.argsort(-difference.deltas, kind="stable")[: len(difference.paired)]  # NaN sorts last
        note = "{:,} won, {:,} tied and {:,} lost.".format(*difference.tally)
        if len(order) > _BARS:
            note += f" The bars are {_BARS} of the {len(order):,} queries, evenly spaced from best to worst."
            order = order[np.linspace(0, len(order) - 1, _BARS).round().astype(int)]
        points = [Point(tests.scorer.queries[position], float(difference.deltas[position])) for position in order]
        title = f"Each query's gain or loss: {difference.run.name} against {tests.baseline.name}"
        axes = Axis("query"), Axis(f"change in {difference.measure.name}")
        if points:
            charts.append(Chart(title, "bars", [Series(difference.run.name, points)], *axes, note=note))
    return charts


def side_by_side(
    tests: PairedTests, differences: Sequence[PairedDifference], texts: Mapping[str, str], top_hits: TopHits
) -> tuple[list[Comparison], int]:
    """Returns the rankings of the queries that moved most, losses before gains, and how many moved in all."""
    leading, comparisons = _leading(differences)[:_CHARTS], []
    for difference in leading:
        movers = sorted(difference.movers(), key=(difference.deltas > 0).__getitem__)
        positions, runs = movers[: _SIDE_BY_SIDE // len(leading)], (tests.baseline, difference.run)
        sides = [[Ranking(run.name, hits) for hits in top_hits(run, positions)] for run in runs]
        for position, *rankings in zip(positions, *sides, strict=True):
            note = f"{difference.measure.name} {difference.deltas[position]:+.4f}"
            is_worse = bool(difference.deltas[position] < 0)
            comparisons.append(Comparison(query_label(tests.scorer, position, texts), rankings, note, worse=is_worse))
    return comparisons, sum(len(difference.movers()) for difference in _leading(differences))


def weakest_queries(
    run: ScoredRun, scorer: Scorer, texts: Mapping[str, str], top_hits: TopHits
) -> tuple[list[Comparison], int]:
    """Returns the hits of the queries with the lowest scores by the first measure, and the number of queries."""
    measure = next((measure for measure in scorer.measures if measure.is_mean), None)
    if measure is None:
        return [], 0
    values = run.values[measure.name]
    scored = np.flatnonzero(~np.isnan(values) & ~run.erred)
    positions = scored[np.argsort(values[scored], kind="stable")][:_SIDE_BY_SIDE].tolist()
    comparisons = [
        Comparison(
            query_label(scorer, position, texts), [Ranking(run.name, hits)], f"{measure.name} {values[position]:.4f}"
        )
        for position, hits in zip(positions, top_hits(run, positions), strict=True)
    ]
    return comparisons, len(scored)


def _leading(differences: Sequence[PairedDifference]) -> list[PairedDifference]:
    """Returns one difference for each run: its first significant loss, or else its first measure."""
    leading: dict[str, PairedDifference] = {}
    for difference in sorted(differences, key=lambda difference: not difference.is_loss):
        leading.setdefault(difference.run.name, difference)
    return list(leading.values())


def query_label(scorer: Scorer, position: int, texts: Mapping[str, str]) -> str:
    query = scorer.queries[position]
    return query if texts.get(query, query) == query else f"{query}: {texts[query]}"


def outcome_of(difference: PairedDifference) -> str:
    return difference.outcome if difference.significant or difference.is_open else "no clear difference"


def _figure(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else score(value)


def _measure_columns(scorer: Scorer) -> list[Column]:
    return [Column(measure.name, "score") for measure in scorer.measures]


def _difference_row(difference: PairedDifference) -> list[Cell]:
    statistics: list[Cell] = [difference.mean, difference.interval, difference.p_holm, *difference.tally]
    return [difference.run.name, difference.measure.name, *statistics, outcome_of(difference)]
