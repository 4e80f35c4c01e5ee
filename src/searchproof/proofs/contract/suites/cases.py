"""Reads a suite's cases. A case is the canonical JSON of its arguments, and those bytes also identify it."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from searchproof.core.errors import InputError
from searchproof.core.jsontext import typed_cell
from searchproof.core.search import Query, asks_for_a_sort
from searchproof.core.wording import clip, count, listed
from searchproof.files.delimited import column_key
from searchproof.files.queries import USUAL_COLUMNS, QueryColumns, read_traffic
from searchproof.files.rows import has_types, read_rows
from searchproof.proofs.contract.store.canonical import canonical, decode
from searchproof.proofs.contract.suites.suite import Suite

Numbered = Iterable[tuple[int, dict[str, Any]]]

_USUAL_COLUMNS = ("q", "query", "text", "k")  # these help to find a header below a title
_FIRST_PAGE = {"offset": 0, "from": 0, "start": 0, "skip": 0, "page": 1}


class ChosenCases(NamedTuple):
    """A suite's cases, and those of them that are to be asked for as long as so many queries last."""

    all: Container[bytes]
    in_order: Sequence[bytes]
    queries: float


def read_cases(suite: Suite, named: QueryColumns = USUAL_COLUMNS) -> list[bytes]:
    return list(counted_cases(suite, named))


def counted_cases(suite: Suite, named: QueryColumns = USUAL_COLUMNS) -> dict[bytes, float]:
    """Returns each case, with how often it is asked. Only a list of queries has counts."""
    if suite.short:
        counts = defaultdict[bytes, float](float)
        for query in read_traffic(suite.source, named):
            params = {"params": query.params} if query.params else {}
            counts[canonical({"query": query.text, "k": suite.k} | params)] += query.count
        return dict(counts)
    wanted = suite.route.arguments if suite.route else set()
    lines: dict[bytes, int] = {}
    repeats, present = [], set[str]()
    for line, args in _rows(suite.source, wanted):
        case = canonical(args)
        if b"null" in case and any(value in (math.inf, -math.inf) for value in args.values()):
            raise InputError(f"{suite.source} line {line} has an infinite number.", "JSON has none: use a finite one.")
        if case in lines:
            repeats.append(f"{label(case)} (lines {lines[case]} and {line})")
        lines.setdefault(case, line)
        present.update(args)
    if not lines:
        raise InputError(f"{suite.source} has no cases.", 'Write one object of arguments a line, like {"q": "shoes"}.')
    if repeats:
        raise InputError(f"{suite.source} has {count(len(repeats), 'duplicate case')}: {listed(repeats)}.", "Keep one.")
    _check_arguments(suite, wanted, present)
    return dict.fromkeys(lines, 1)


def label(case: bytes) -> str:
    return clip(case.decode(), 160)


def query_of(case: bytes) -> str:
    return query_in(decode(case))


def search_of(case: bytes) -> Query:
    """Returns a case as a log would have it. A later page is another search, which no log has."""
    args = decode(case)
    return Query(query_in(args), params=params_of(args) if "offset" in args else args.get("params"))


def query_in(args: Mapping[str, Any]) -> str:
    return str(args.get(query_arg(args), ""))


def query_arg(args: Mapping[str, Any]) -> str:
    """Returns the argument that is the query: the one with a usual name, or else the longest text."""
    texts = {name: value for name, value in args.items() if isinstance(value, str)}
    longest = max(texts, key=lambda name: len(texts[name]), default="")
    return next((name for name in _USUAL_COLUMNS if name in texts), longest)


def params_of(args: Mapping[str, Any]) -> dict[str, Any]:
    """Returns all that a case gives besides its query."""
    own = {name: value for name, value in args.items() if name not in (query_arg(args), "params")}
    return own | (args["params"] if isinstance(args.get("params"), dict) else {})


def is_first_page(args: Mapping[str, Any]) -> bool:
    given = params_of(args)
    return not any(type(given.get(name)) is int and given[name] > first for name, first in _FIRST_PAGE.items())


def is_by_relevance(args: Mapping[str, Any]) -> bool:
    return not asks_for_a_sort(params_of(args))


def _check_arguments(suite: Suite, wanted: set[str], present: set[str]) -> None:
    """Raises if the route wants an argument that no case has, or if a case has one that the route would not send."""
    if suite.ranking and suite.ranking.record_depth:
        present = present | {suite.ranking.depth_arg}
    if absent := sorted(wanted - present):
        raise InputError(
            f"the suite {suite.name} asks for {{{absent[0]}}}, but no case in {suite.source} has it "
            f"(they have: {listed(sorted(present), 20)}).",
            "Correct the name in its http or body.",
        )
    # A server may have its own number of hits, unless record_depth must ask it for more.
    optional = {"note"} if suite.ranking and suite.ranking.record_depth else {"note", "k"}
    if suite.route and suite.call is None and (unsent := sorted(suite.route.unsent(present) - optional)):
        raise InputError(
            f'the suite {suite.name} would never send "{unsent[0]}": its http route has no place for it.',
            f"Put {{{unsent[0]}}} in its http or body, or take it out. A remark on a case can be named note.",
        )


def _rows(path: Path, wanted: set[str]) -> Numbered:
    if has_types(path):
        return ((row.line, row.values) for row in read_rows(path, wanted))
    rows = read_rows(path, [*_USUAL_COLUMNS, *wanted])
    return _typed([(row.line, {_argument(name, wanted): cell for name, cell in row.values.items()}) for row in rows])


def _argument(column: str, wanted: set[str]) -> str:
    """Returns the argument that a column holds: `Top K` becomes `top_k`, and `topK` stays as it is."""
    return column if column in wanted or (column.isidentifier() and column[0].islower()) else column_key(column)


def _typed(rows: list[tuple[int, dict[str, Any]]]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Gives types to a table's text. If every cell of a column is JSON, it is read so, and empty cells are absent."""
    text_columns = {name for _, cells in rows for name, cell in cells.items() if cell and _value(cell) is cell}
    for line, cells in rows:
        given = {name: cell for name, cell in cells.items() if cell or name in text_columns}
        yield line, {name: cell if name in text_columns else _value(cell) for name, cell in given.items()}


def _value(cell: str) -> Any:
    """Returns the cell's JSON value, or the cell itself if it is not plain JSON."""
    return cell if cell in ("True", "False") else typed_cell(cell)  # stored records are keyed by these as text
