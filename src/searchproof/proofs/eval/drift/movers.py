"""The queries on which two targets differ: as findings, as tables, and as a list for a bake-off."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import json

from searchproof.core.evidence import Cell, Comparison, Ranked, Ranking, Table
from searchproof.core.gates import nearly_all
from searchproof.core.report import Finding
from searchproof.core.wording import clip, count
from searchproof.files.ownership import beside_inputs
from searchproof.files.queries import ListedQuery
from searchproof.files.writing import write_lines, write_text
from searchproof.proofs.eval.drift.overlap import Shift
from searchproof.proofs.eval.judged.gates import beside
from searchproof.proofs.eval.judged.tables import DETAIL_ROWS
from searchproof.proofs.eval.measures.ordering import TOP
from searchproof.proofs.eval.script_output import csv_text

_FOR_A_BAKEOFF = 100
_SHOWN = 10
_COLUMNS = ["id", "query", "count", "rbo", "top before", "top after"]


def headline(rbo: float, changed: int, cases: int, erred: int) -> str:
    if erred == cases:
        return f"None of the {count(cases, 'query')} got a whole answer from both targets"
    unanswered = f", and {erred:,} got no whole answer" if erred else ""
    return (
        f"{changed:,} of {count(cases, 'query')} changed{unanswered}; rank-biased overlap {beside(rbo, 1)}. "
        "This shows change, not improvement"
    )


def findings(names: Sequence[str], shifts: Sequence[Shift], moved: Sequence[Shift], file: Path) -> Iterator[Finding]:
    def finding(kind: str, message: str, found: Sequence[Shift], example: Callable[[Shift], str]) -> Iterator[Finding]:
        examples = [f'"{clip(shift.query.text)}": {example(shift)}' for shift in found[:3]]
        if found:
            yield Finding(
                kind, message.replace("{}", count(len(found), "query"), 1), [s.query.id for s in found], examples
            )

    if nearly_all(empty_on_both := sum(not shift.before and not shift.after for shift in shifts), len(shifts)):
        message = f"Neither target found anything for {empty_on_both:,} of {count(len(shifts), 'query')}"
        yield Finding("all-empty", f"{message}, so there is next to nothing to compare.")
    empty = [shift for shift in moved if shift.newly_empty]
    topped = [shift for shift in moved if shift.top_changed and shift.before and shift.after]
    lost = f"For {{}}, {names[0]} finds nothing where {names[1]} has hits."
    yield from finding("newly-empty", lost, empty, lambda shift: f"the top hit was {shift.before[0]}")
    yield from finding("top-changed", "The top hit changed for {}.", topped, lambda s: f"{s.before[0]} to {s.after[0]}")
    judge = f"The ranking changed for {{}}. To learn which is better, run a bake-off on the biggest movers in {file}."
    yield from finding("movers", judge, moved, lambda shift: f"overlap {shift.rbo:.2f}")


def _row(shift: Shift) -> list[Cell]:
    count = int(shift.query.count) if float(shift.query.count).is_integer() else shift.query.count
    return [
        shift.query.id,
        shift.query.text,
        count,
        shift.rbo,
        *("".join(each[:1]) for each in (shift.before, shift.after)),
    ]


def tables(moved: Sequence[Shift], *, per_query: bool) -> list[Table]:
    rows = [_row(shift) for shift in moved[:DETAIL_ROWS]]
    every = Table("Each query that changed", _COLUMNS, rows, "", len(moved) - len(rows), detail=not per_query)
    return [Table("The biggest movers", _COLUMNS, rows[:_SHOWN]), every] if moved else []


def side_by_side(names: Sequence[str], shift: Shift) -> Comparison:
    sides = (names[1], shift.before), (names[0], shift.after)
    rankings = [Ranking(name, [Ranked(doc) for doc in docs[: 2 * TOP]]) for name, docs in sides]
    return Comparison(shift.query.text, rankings, f"overlap {shift.rbo:.2f}")


def as_csv(shifts: Sequence[Shift]) -> str:
    return csv_text([_COLUMNS, *map(_row, shifts)])


def write_files(out: Path, shifts: Sequence[Shift], moved: Sequence[Shift], *, whole: bool) -> Path:
    """The movers are JSON lines, since a CSV would have to alter a query that looks like a formula."""
    mark = "" if whole else ".partial"
    write_text(beside_inputs(out / f"per-query{mark}.csv"), as_csv(shifts))
    path = beside_inputs(out / f"movers{mark}.jsonl")
    write_lines(path, (_query_line(shift.query) for shift in moved[:_FOR_A_BAKEOFF]))
    return path


def _query_line(query: ListedQuery) -> bytes:
    row = {"id": query.id, "query": query.text, "count": query.count}
    extras = {"expected": query.expected, "params": query.params}
    return json.encode(row | {key: each for key, each in extras.items() if each})
