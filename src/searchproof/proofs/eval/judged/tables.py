"""Judged runs as tables, charts and rankings side by side."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product

import numpy as np
import polars as pl

from searchproof.core.evidence import Axis, Cell, Chart, Comparison, Interval, Point, Ranked, Ranking, Series, Table
from searchproof.core.wording import clip, count
from searchproof.proofs.eval.judged.compare import Contest, Difference
from searchproof.proofs.eval.measures.scoring import Scored, Scorer

DETAIL_ROWS = 1000
_BARS = 1000
_CHARTS = 8
_WIDEST = 8  # measures across a table
_MOVERS = 5  # each way
_SIDE_BY_SIDE = 100


def headline(runs: Sequence[Scored], scorer: Scorer, differences: Sequence[Difference]) -> str:
    cases = count(len(scorer.judgments.queries), "query")
    if erred := max(int(run.erred.sum()) for run in runs):
        cases += f", {erred:,} of them with no whole answer"
    if len(runs) == 1:
        return ", ".join(f"{m.name} {_figure(runs[0].overall(m))}" for m in scorer.measures[:5]) + f" over {cases}"
    measure = (scorer.compared or scorer.measures)[0]
    if len(runs) > 2 or not differences:
        best = max(runs, key=lambda run: run.overall(measure))
        return (
            f"{best.name} has the highest {measure.name} of {len(runs)}, {_figure(best.overall(measure))}, over {cases}"
        )
    before, after = (_figure(run.overall(measure)) for run in runs)
    return f"{measure.name} went from {before} to {after} over {cases}: {_outcome(differences[0])}"


def scores(
    runs: Sequence[Scored], scorer: Scorer, intervals: Mapping[str, Interval], saved: Mapping[str, str]
) -> Iterator[Table]:
    title, several = f"Over {count(len(scorer.judgments.queries), 'query')}", len(runs) > 1
    note = " ".join(f"The run of {name} is saved as {path}." for name, path in saved.items())
    if several:
        grid: list[list[Cell]] = [["run", *(measure.name for measure in scorer.measures)]]
        grid += [[run.name, *map(run.overall, scorer.measures)] for run in runs]
        if len(scorer.measures) > max(_WIDEST, len(runs)):
            grid = [list(column) for column in zip(*grid, strict=True)]
            grid[0][0] = "measure"
        yield Table(title, list(map(str, grid[0])), grid[1:], note)
    rows: list[list[Cell]] = []
    for run, measure in product(runs, scorer.measures):
        interval = intervals.get(f"{run.name} {measure.name}")
        span = interval.shown("{:.4f}".format) if interval else ""
        rows.append([*[run.name] * several, measure.name, run.overall(measure), span])
    columns = [*["run"] * several, "measure", "value", "95% interval"]
    yield Table("Each mean's interval", columns, rows, detail=True) if several else Table(title, columns, rows, note)


def differences_and_movers(
    contest: Contest, differences: Sequence[Difference], texts: Mapping[str, str]
) -> Iterator[Table]:
    if not differences:
        return
    yield Table(
        f"Against {contest.baseline.name}",
        ["run", "measure", "difference", "95% interval", "p", "wins", "ties", "losses", "outcome"],
        [
            [each.run.name, each.measure.name, f"{each.mean:+.4f}", each.span, each.p_holm, *each.tally, _outcome(each)]
            for each in differences
        ],
        f"p is from a paired randomisation test, with Holm's correction over these {len(differences)} rows. "
        "The intervals are not corrected.",
    )
    for each in _leading(differences):
        before, after = (run.values[each.measure.name] for run in (contest.baseline, each.run))
        rows: list[list[Cell]] = [
            [
                clip(_label(contest.scorer, at, texts), 80),
                float(before[at]),
                float(after[at]),
                f"{each.deltas[at]:+.4f}",
            ]
            for at in each.movers(-1)[:_MOVERS] + each.movers(1)[:_MOVERS]
        ]
        if rows:
            title = f"The queries that moved most in {each.run.name}, by {each.measure.name}"
            yield Table(title, ["query", "before", "after", "change"], rows, detail=len(contest.rivals) > 2)


def by_query(runs: Sequence[Scored], scorer: Scorer, texts: Mapping[str, str], *, shown: bool) -> Table:
    total, several = len(runs) * len(scorer.judgments.queries), len(runs) > 1
    cells = ((at, run) for at in range(len(scorer.judgments.queries)) for run in runs)
    rows: list[list[Cell]] = [
        [
            clip(_label(scorer, at, texts), 80),
            *[run.name] * several,
            *((int if m.is_count else float)(run.values[m.name][at]) for m in scorer.measures),
        ]
        for at, run in islice(cells, DETAIL_ROWS)
    ]
    columns = ["query", *["run"] * several, *(measure.name for measure in scorer.measures)]
    note = f"These are {len(rows):,} of {total:,} rows. All are in per-query.csv." if total > len(rows) else ""
    return Table("Each query", columns, rows, note, total - len(rows), detail=not shown)


def gains_and_losses(contest: Contest, differences: Sequence[Difference]) -> list[Chart]:
    charts = []
    for each in _leading(differences)[:_CHARTS]:
        order = np.argsort(-each.deltas, kind="stable")[: len(each.paired)]  # NaN sorts last
        note = "{:,} won, {:,} tied and {:,} lost.".format(*each.tally)
        if len(order) > _BARS:
            note += f" The bars are {_BARS} of the {len(order):,} queries, evenly spaced from best to worst."
            order = order[np.linspace(0, len(order) - 1, _BARS).round().astype(int)]
        points = [Point(contest.scorer.judgments.queries[at], float(each.deltas[at])) for at in order]
        title = f"Each query's gain or loss: {each.run.name} against {contest.baseline.name}"
        axes = Axis("query"), Axis(f"change in {each.measure.name}")
        charts += [Chart(title, "bars", [Series(each.run.name, points)], *axes, note=note)] * bool(points)
    return charts


def side_by_side(contest: Contest, differences: Sequence[Difference], texts: Mapping[str, str]) -> list[Comparison]:
    def ranking(run: Scored, at: int) -> Ranking:
        this = pl.col("query") == at
        grades = dict(contest.scorer.judgments.frame.filter(this).select("doc", "grade").iter_rows())
        hits = [
            Ranked(doc, f"grade {grades[doc]:g}" if doc in grades else "unjudged", grades.get(doc, 0) > 0)
            for doc in run.ranked.top.filter(this)["doc"]
        ]
        return Ranking(run.name, hits)

    leading = _leading(differences)[:_CHARTS]
    return [
        Comparison(
            _label(contest.scorer, at, texts),
            [ranking(contest.baseline, at), ranking(each.run, at)],
            f"{each.measure.name} {each.deltas[at]:+.4f}",
        )
        for each in leading
        for at in each.movers()[: _SIDE_BY_SIDE // len(leading)]
    ]


def _leading(differences: Sequence[Difference]) -> list[Difference]:
    """For each run, the first measure on which it loses, or else the first of all."""
    leading: dict[str, Difference] = {}
    for each in sorted(differences, key=lambda each: not each.is_loss):
        leading.setdefault(each.run.name, each)
    return list(leading.values())


def _label(scorer: Scorer, place: int, texts: Mapping[str, str]) -> str:
    query = scorer.judgments.queries[place]
    return query if texts.get(query, query) == query else f"{query}: {texts[query]}"


def _outcome(difference: Difference) -> str:
    if not difference.significant:
        return "no clear difference"
    return "worse" if difference.mean < 0 else "better"


def _figure(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.4f}"
