"""Reads pairs of query and document from sources with named parts: rows, data frames and nested mappings."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from searchproof.core.errors import InputError
from searchproof.core.search import as_text
from searchproof.core.wording import clip, listed
from searchproof.files.delimited import column_key
from searchproof.files.rows import Row
from searchproof.files.trec.columns import Columns
from searchproof.files.trec.grades import as_numbers, usual_grades

QUERY_IDS = ("query_id", "qid", "q_id", "queryid", "topic_id", "topic")
QUERY_TEXTS = ("query", "query_text")
DOC_IDS = ("doc_id", "docid", "docno", "corpus_id", "document_id", "passage_id", "pid", "product_id")
_LISTS = ("results", "hits", "docs", "doc_ids")  # a record that holds all of one query's documents
_DOCS = (*DOC_IDS, "doc", "document", *_LISTS, "id", "url")
_LAST_RESORTS = ("score", "esci_label", "gain")  # one of these is the grade only where no other column could be


class ColumnNames(NamedTuple):
    """The columns that were recognised, as the table spells them."""

    query: str
    doc: str
    value: str | None
    text: str | None


@dataclass(frozen=True)
class TableLayout:
    """What sets judgments apart from runs."""

    holds: str
    values: tuple[str, ...]  # names for the column of numbers, the likeliest first
    unheaded: tuple[Columns, ...]
    remedy: str
    ordered: bool  # whether a bare list of documents is a ranking, or the relevant ones
    grade_field: str | None = None  # the column that the user named, which is then the only one of `values`
    grades: Mapping[str, float] = field(default_factory=dict)  # the user's number for each grade

    def no_grade_field(self, name: str) -> InputError:
        return InputError(
            f'{name} has no column "{self.grade_field}", since its grades have no name.', "Leave out --grade-field."
        )

    @property
    def columns(self) -> tuple[str, ...]:
        return (*QUERY_IDS, *QUERY_TEXTS, *_DOCS, *self.values, *filter(None, [self.grade_field]))

    def named(self, header: Iterable[str]) -> ColumnNames | None:
        present = {column_key(name): name for name in reversed([*header]) if len(name) < 200}
        query, doc, value, text = (
            next((present[name] for name in names if name in present), None)
            for names in (QUERY_IDS + QUERY_TEXTS, _DOCS, self.values, QUERY_TEXTS)
        )
        return ColumnNames(query, doc, value, text) if query and doc else None


@dataclass(frozen=True)
class Pairs:
    frame: pl.DataFrame  # query, doc, value
    value_column: str  # empty if nothing says what the numbers are
    texts: dict[str, str] = field(default_factory=dict)  # each query's text, where the table has it
    blank: list[str] = field(default_factory=list)  # the query of each row that had no number
    tag: str = ""  # a TREC run's name for itself


class Entries:
    """A JSON object that keeps a repeated key."""

    def __init__(self, entries: list[tuple[str, Any]]) -> None:
        self._entries = entries

    def items(self) -> list[tuple[str, Any]]:
        return self._entries


def is_nested(document: Any, layout: TableLayout) -> bool:
    """Returns whether a JSON document maps queries to documents, rather than being or wrapping records."""
    if not isinstance(document, Entries):
        return False
    parts = [part for _, part in document.items()]
    records = (record for part in parts if isinstance(part, list) for record in part[:1] if isinstance(record, Entries))
    wraps_records = len(parts) == 1 and any(layout.named(dict(record.items())) for record in records)
    return not wraps_records and all(isinstance(part, Entries | list) for part in parts)


def from_nested(nested: Any, name: str, layout: TableLayout) -> Pairs:
    if not hasattr(nested, "items"):
        raise InputError(f"{name} is a {type(nested).__name__}.", "Give a path, a dict or a data frame.")
    rows = [
        (query, doc, value)
        for query, docs in nested.items()
        for doc, value in _documents(docs, f'{name}, query "{query}"', layout) or [(None, None)]
    ]
    queries, docs, values = zip(*rows, strict=True) if rows else ((), (), ())
    frame = pl.DataFrame({"query": _texts(queries), "doc": _texts(docs), "value": _texts(values)})
    return _checked(frame, range(1, len(rows) + 1), f"{name} entry", layout.values[0], layout)


def from_rows(rows: Iterator[Row], name: str, layout: TableLayout) -> Pairs:
    first = next(rows, None) or Row(Path(), 0, dict.fromkeys(("query", "doc", layout.values[0])))
    named = _required(first.values, name, layout)
    found: list[tuple[int, Any, Any, Any, Any]] = []
    for row in chain([first], rows):
        values = row.values
        query, text = values.get(named.query), values.get(named.text or "")
        if named.doc not in values or (named.value and named.value not in values):
            raise InputError(f"{row.where} lacks {named.doc} or {named.value}.", "Give every record the same keys.")
        if named.value is None:
            found += [(row.line, query, *pair, text) for pair in _documents(values[named.doc], row.where, layout)]
        else:
            found.append((row.line, query, values[named.doc], values[named.value], text))
    lines, *columns = zip(*found, strict=True) if found else [()] * 5
    frame = pl.DataFrame(dict(zip(("query", "doc", "value", "text"), map(_texts, columns), strict=True)))
    return _checked(frame, lines, f"{name} line", column_key(named.value or layout.values[0]), layout)


def from_frame(table: Any, name: str, layout: TableLayout) -> Pairs:
    """Reads a Polars or pandas data frame."""
    table = table.collect() if isinstance(table, pl.LazyFrame) else table
    named = _required([column for column in table.columns if isinstance(column, str)], name, layout)
    if named.value is None:
        nested = Entries(list(zip(table[named.query].to_list(), table[named.doc].to_list(), strict=True)))
        return from_nested(nested, name, layout)
    roles = {role: table[column] for role, column in named._asdict().items() if column}
    frame = pl.DataFrame(
        {role: _column(cells, numbers=role == "value" and not layout.grades) for role, cells in roles.items()}
    )
    return _checked(frame, range(1, frame.height + 1), f"{name} row", column_key(named.value), layout)


def _required(header: Collection[str], name: str, layout: TableLayout) -> ColumnNames:
    named = layout.named(header)
    if named and column_key(named.doc) in _LISTS:
        return named._replace(value=None)
    if named and named.value:
        grades = [
            name for name in header if column_key(name) in layout.values and column_key(name) not in _LAST_RESORTS
        ]
        if not layout.ordered and len(grades) > 1:
            raise InputError(
                f"{name} has several columns that could be the grade: {listed(grades)}.", "Name one with --grade-field."
            )
        return named
    lacks = layout.values[0] if named else "queries or documents"
    has = listed((clip(column, 40) for column in header), 20)
    remedy = "Name the column of grades with --grade-field." if named and not layout.ordered else layout.remedy
    raise InputError(f"{name} has no column of {lacks} (it has: {has}).", remedy)


def _documents(docs: Any, where: str, layout: TableLayout) -> Iterable[tuple[Any, Any]]:
    """Returns one query's (document, value) pairs, from a mapping or from a list of ids, pairs or records."""
    if hasattr(docs, "items"):
        if layout.grade_field:
            raise layout.no_grade_field(where)
        return docs.items()  # type: ignore[no-any-return]
    if isinstance(docs, str | bytes) or not isinstance(docs, Iterable) or (layout.ordered and isinstance(docs, set)):
        raise InputError(f"{where} has {clip(repr(docs), 40)}, not a list or mapping of documents.", layout.remedy)
    pairs = []
    for index, entry in enumerate(docs):
        default = -index if layout.ordered else 1
        if isinstance(entry, Mapping | Entries):
            record = dict(entry.items())
            named = layout.named(["query", *map(str, record)])
            value = record[named.value] if named and named.value else None
            doc = record[named.doc] if named else None
        elif layout.grade_field:
            raise layout.no_grade_field(where)
        else:
            doc, value = entry if isinstance(entry, list | tuple) and len(entry) == 2 else (entry, default)
        pairs.append((doc, default if layout.ordered else value))  # a list's order is the ranking
    return pairs


def _column(cells: Any, *, numbers: bool) -> pl.Series:
    if isinstance(cells, pl.Series):
        if numbers and cells.dtype.is_numeric():
            return cells.cast(pl.Float64).fill_nan(None)
        if cells.dtype.is_integer() or cells.dtype == pl.String:
            return cells.cast(pl.String)
        return _texts(cells.to_list())
    if cells.dtype.kind in ("iuf" if numbers else "iu") and not cells.hasnans:
        return _column(pl.Series(cells.to_numpy()), numbers=numbers)
    return _texts(cells.astype(object).where(cells.notna(), None).to_list())


def _texts(cells: Iterable[Any]) -> pl.Series:
    try:
        return pl.Series([cell if type(cell) is str else _text(cell) for cell in cells], dtype=pl.String)
    except (UnicodeError, TypeError):
        raise InputError("an id holds half of a surrogate pair.", "Save the ids as valid Unicode.") from None


def _text(cell: Any) -> str | None:
    if isinstance(cell, list | tuple | Mapping | Entries) or cell is None:
        return None
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    return None if cell != cell else as_text(int(cell) if isinstance(cell, bool) else cell)


def _checked(frame: pl.DataFrame, lines: Iterable[int], where: str, value_column: str, layout: TableLayout) -> Pairs:
    """Returns the frame as `Pairs`. Raises for a row that lacks its query or document, or in a run its score.

    Judging tools leave a grade blank until it is given, so in judgments such a row is only set aside.
    """
    frame = frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None), line=pl.Series(lines))
    no_query, no_doc, no_value = (pl.col(name).is_null() for name in ("query", "doc", "value"))
    frame = frame.filter(~(no_query & no_doc & no_value))
    incomplete = frame.filter(no_query | (no_doc & ~no_value) | (~no_doc & no_value & layout.ordered))
    if incomplete.height:
        row = incomplete.row(0, named=True)
        lacks = "query" if row["query"] is None else "document" if row["doc"] is None else value_column
        raise InputError(f"{where} {row['line']} has no {lacks}.", "Fill it in, or remove the row.")
    blank, frame = frame.filter(no_value)["query"].to_list(), frame.filter(~no_value)
    numbers = frame["value"]
    if numbers.dtype == pl.String:
        grades = layout.grades if layout.ordered else layout.grades or usual_grades(numbers, where.rpartition(" ")[0])
        numbers = as_numbers(numbers, frame["line"].to_list(), where, value_column, grades)
    texts = frame.select("query", "text").drop_nulls().unique(maintain_order=True).rows() if "text" in frame else []
    return Pairs(frame.select("query", "doc", value=numbers), value_column, dict(texts), blank)
