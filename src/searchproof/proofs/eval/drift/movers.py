"""Reports the queries on which two targets differ: as findings, as tables, and as a query list for a bake-off."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import json

from searchproof.analysis.titles import Titles
from searchproof.core.evidence import Cell, Column, Comparison, Ranked, Ranking, Table
from searchproof.core.gates import nearly_all
from searchproof.core.report import Finding
from searchproof.core.wording import clip, count
from searchproof.files.ownership import beside_inputs
from searchproof.files.queries import ListedQuery
from searchproof.files.sanitize import csv_text
from searchproof.files.writing import write_lines, write_text
from searchproof.proofs.eval.drift.overlap import RankingChange
from searchproof.proofs.eval.measures.ordering import TOP
from searchproof.proofs.eval.runs.gates import format_against
from searchproof.proofs.eval.runs.tables import DETAIL_ROWS

_FOR_A_BAKEOFF = 100
_BIGGEST = 10
_EXAMPLES = 3
_HEADER = ["id", "query", "count", "rbo", "top before", "top after"]
_COLUMNS = [Column(name, "score") if name == "rbo" else name for name in _HEADER]


def headline(rbo: float, changed: int, cases: int, erred: int) -> str:
    if erred == cases:
        return f"None of the {count(cases, 'query')} got a whole answer from both targets"
    unanswered = f", and {erred:,} got no whole answer" if erred else ""
    return (
        f"{changed:,} of {count(cases, 'query')} changed{unanswered}; rank-biased overlap {format_against(rbo, 1)}. "
        "This shows change, not improvement"
    )


def findings(
    names: Sequence[str],
    changes: Sequence[RankingChange],
    moved: Sequence[RankingChange],
    file: Path,
    titles: Titles,
    *,
    is_graded: bool,
) -> Iterator[Finding]:
    target, against = names
    both_empty = sum(change.both_empty for change in changes)
    if nearly_all(both_empty, len(changes)):
        yield Finding(
            "all-empty",
            f"Neither target found anything for {both_empty:,} of {count(len(changes), 'query')}, "
            "so there is next to nothing to compare.",
            data={"queries": both_empty, "answered": len(changes)},
        )
    if emptied := [change for change in moved if change.newly_empty]:
        yield Finding(
            "newly-empty",
            f"For {count(len(emptied), 'query')}, {target} finds nothing where {against} has hits.",
            [change.query.id for change in emptied],
            [f"{_quoted(change)}: the top hit was {titles.label(change.before[0])}" for change in emptied[:_EXAMPLES]],
            {"queries": len(emptied), "target": target, "against": against},
        )
    if new_top := [change for change in moved if change.top_changed and change.before and change.after]:
        yield Finding(
            "top-changed",
            f"The top hit changed for {count(len(new_top), 'query')}.",
            [change.query.id for change in new_top],
            [
                f"{_quoted(change)}: {titles.label(change.before[0])} to {titles.label(change.after[0])}"
                for change in new_top[:_EXAMPLES]
            ],
            {"queries": len(new_top)},
        )
    if moved:
        advice = "" if is_graded else f" To learn which is better, run a bake-off on the biggest movers in {file}."
        yield Finding(
            "movers",
            f"The ranking changed for {count(len(moved), 'query')}.{advice}",
            [change.query.id for change in moved],
            [f"{_quoted(change)}: overlap {change.rbo:.2f}" for change in moved[:_EXAMPLES]],
            {"queries": len(moved), "path": str(file)},
        )


def tables(moved: Sequence[RankingChange], titles: Titles, *, per_query: bool) -> list[Table]:
    rows = [_row(change, titles.label) for change in moved[:DETAIL_ROWS]]
    every = Table("Each query that changed", _COLUMNS, rows, "", len(moved) - len(rows), detail=not per_query)
    return [Table("The biggest movers", _COLUMNS, rows[:_BIGGEST]), every] if moved else []


def side_by_side(names: Sequence[str], change: RankingChange) -> Comparison:
    sides = (names[1], change.before), (names[0], change.after)
    rankings = [Ranking(name, [Ranked(doc) for doc in docs[: 2 * TOP]]) for name, docs in sides]
    return Comparison(change.query.text, rankings, f"overlap {change.rbo:.2f}")


def as_csv(changes: Sequence[RankingChange]) -> str:
    return csv_text([_HEADER, *map(_row, changes)])


def write_files(out: Path, changes: Sequence[RankingChange], moved: Sequence[RankingChange], *, partial: bool) -> Path:
    """Writes every query's overlap, and the biggest movers. Returns the path of the movers.

    The movers are JSON lines, since a CSV would have to alter a query that looks like a formula.
    """
    suffix = ".partial" if partial else ""
    write_text(beside_inputs(out / f"per-query{suffix}.csv"), as_csv(changes))
    path = beside_inputs(out / f"movers{suffix}.jsonl")
    write_lines(path, (_query_line(change.query) for change in moved[:_FOR_A_BAKEOFF]))
    return path


def _quoted(change: RankingChange) -> str:
    return f'"{clip(change.query.text)}"'


def _row(change: RankingChange, name: Callable[[str], str] = str) -> list[Cell]:
    query = change.query
    times = int(query.count) if float(query.count).is_integer() else query.count
    top_before = name(change.before[0]) if change.before else ""
    top_after = name(change.after[0]) if change.after else ""
    return [query.id, query.text, times, change.rbo, top_before, top_after]


def _query_line(query: ListedQuery) -> bytes:
    row = {"id": query.id, "query": query.text, "count": query.count}
    extras = {"expected": query.expected, "params": query.params}
    return json.encode(row | {key: value for key, value in extras.items() if value})
