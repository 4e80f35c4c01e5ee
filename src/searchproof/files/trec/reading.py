"""Judgments and runs are both a number for each pair of query and document. This reads either from a file."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import polars as pl

from searchproof.core.errors import InputError
from searchproof.core.forks import require_polars
from searchproof.core.wording import clip
from searchproof.files.delimited import BLANKS, DELIMITERS, SAMPLE_ROWS, Header, column_key, find_header
from searchproof.files.formats import container_of, suffix_of
from searchproof.files.parquet import read_parquet
from searchproof.files.rows import Row, read_rows
from searchproof.files.text import read_text
from searchproof.files.trec.columns import Columns, cells_of, read_columns, text_blocks
from searchproof.files.trec.exports import book_rows, exported_judgments, snapshot_run
from searchproof.files.trec.grades import grade_key
from searchproof.files.trec.ranklib import is_ranklib, ranklib_rows
from searchproof.files.trec.tables import Entries, Pairs, TableLayout, from_frame, from_nested, from_rows, is_nested

_TITLE_LINES = 3  # the most that may stand above fixed columns

Line = tuple[int, str]  # its index in the file, and its text


def read_pairs(source: Any, name: str, layout: TableLayout) -> Pairs:
    """Reads a path, a mapping from query to documents, or a data frame. `name` is for messages."""
    require_polars()
    if isinstance(source, Path):
        pairs = _from_file(source, layout)
    elif hasattr(type(source), "columns"):
        pairs = from_frame(source, name, layout)
    else:
        pairs = from_nested(source, name, layout)
    if pairs.frame.is_empty():
        raise InputError(f"{name} has no {layout.holds}.", layout.remedy)
    return pairs


def _from_file(path: Path, layout: TableLayout) -> Pairs:
    container = container_of(path)
    if container == "parquet":
        return from_frame(read_parquet(path), str(path), layout)
    pairs = None
    if suffix_of(path) == ".json":
        pairs = _nested_json(path, layout)
    elif container == "text":
        with closing(text_blocks(path)) as blocks:
            pairs = _from_text(path, blocks, layout)
    if pairs:
        return pairs
    rows = read_rows(path, layout.columns)
    first = list(islice(rows, 1))
    if first and not layout.ordered and not _is_flat(first[0], layout):
        first += rows
        exported = [flat for row in first for flat in _exported(row.values, path, layout)]
        first = exported or book_rows(first, layout) or first
    return from_rows(chain(first, rows), str(path), layout)


def _is_flat(row: Row, layout: TableLayout) -> bool:
    named = layout.named(row.values)
    return named is not None and named.value is not None


def _exported(document: Any, path: Path, layout: TableLayout) -> list[Row]:
    records = snapshot_run(document) if layout.ordered else exported_judgments(document, str(path), layout)
    return [Row(path, number, record) for number, record in enumerate(records, 1)]


def _from_text(path: Path, blocks: Iterator[bytes], layout: TableLayout) -> Pairs | None:
    """Reads fixed columns or nested JSON. Returns None for JSON records or a headed CSV, which `read_rows` reads."""
    first = next(blocks, b"")
    lines = enumerate(first.decode().split("\n", 100 * SAMPLE_ROWS)[:-1])
    sample = list(islice(((index, line) for index, line in lines if _has_content(line)), SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{path} has no {layout.holds}.", layout.remedy)
    texts = [line for _, line in sample]
    if _starts_json(texts[0]):
        return _nested_json(path, layout)
    if is_ranklib(texts):
        if layout.ordered:
            raise InputError(f"{path} holds judgments in RankLib's lines, and no results.", layout.remedy)
        if layout.grade_field:
            raise layout.no_grade_field(str(path))
        return from_rows(ranklib_rows(path, layout.values[0]), str(path), layout)
    if find_header(texts, lambda header: layout.named(header.cells) is not None, split=_split):
        return None
    columns, value_column = _headed(sample, layout) or (_unheaded(path, sample, layout), "")
    if layout.grade_field and not value_column:
        raise layout.no_grade_field(str(path))
    is_smart = not value_column and _is_smart(sample, columns, layout)
    columns = replace(columns, doc=1) if is_smart else columns
    frame = read_columns(path, chain([first], blocks), columns, value_column or layout.values[0], layout.grades)
    if is_smart:  # its topics lose their padding too, and it lists only what is relevant
        grade = pl.col("value") if (frame["value"] != 0).any() else pl.lit(1.0)
        frame = frame.with_columns(pl.col("query").str.replace(r"^0+(\d+)$", "$1"), value=grade)
    elif not layout.ordered and (frame["doc"] == "0").all() and (frame["value"] == 0).all():
        raise InputError(f"{path} only gives the document 0 the grade 0, so its columns are not known.", layout.remedy)
    if not value_column and columns.width > 3:  # in three columns, the numbers may be ranks or scores
        value_column = layout.values[0]
    return Pairs(frame, value_column, tag=_run_tag(sample, columns))


def _is_smart(sample: list[Line], columns: Columns, layout: TableLayout) -> bool:
    """SMART's judgments are `query doc 0 0.000000`. Read as TREC's, each would be of the document "0"."""
    rows = [cells_of(line, columns.delimiter) for index, line in sample if index >= columns.skip]
    if layout.ordered or any(len(cells) != 4 or grade_key(cells[2]) != "0" for cells in rows):
        return False
    return any(grade_key(cells[1]) not in ("0", "q0") for cells in rows)


def _has_content(line: str) -> bool:
    """Returns whether the line is more than a comment or bare delimiters."""
    return bool(cells_of(line.strip("".join(DELIMITERS)), BLANKS))


def _starts_json(line: str) -> bool:
    return line.lstrip(" \t[").startswith(('{"', "{ ")) or line.strip() in ("{", "[", "[{", "[]", "{}")


def _split(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    return [cells_of(line, delimiter) for line in lines]


def _run_tag(sample: list[Line], columns: Columns) -> str:
    """Returns a TREC run's name for itself, which is in its sixth column."""
    cells = next((cells_of(line, columns.delimiter) for index, line in sample if index >= columns.skip), [])
    return cells[5].split()[0] if columns.open_ended and len(cells) > 5 and cells[5] else ""


def _headed(sample: list[Line], layout: TableLayout) -> tuple[Columns, str] | None:
    """Returns the columns and the name of the values, if there is a header whose names are set apart by spaces."""

    def names_all_three(header: Header) -> bool:
        named = layout.named(header.cells)
        return named is not None and named.value is not None

    texts = [line for _, line in sample]
    header = find_header(texts, names_all_three, split=_split, delimiters=[BLANKS], within=_TITLE_LINES + 1)
    if header is None:
        return None
    named = layout.named(header.cells)
    assert named and named.value
    query, doc, value = map(header.cells.index, (named.query, named.doc, named.value))
    line_index, _ = sample[header.row]
    return Columns(BLANKS, len(header.cells), query, doc, value, skip=line_index + 1), column_key(named.value)


def _unheaded(path: Path, sample: list[Line], layout: TableLayout) -> Columns:
    """Returns the delimiter and the columns that most of the first lines fit."""

    def fitting(columns: Columns) -> list[Line]:
        return [(index, line) for index, line in sample if _fits(cells_of(line, columns.delimiter), columns, layout)]

    shapes = [replace(shape, delimiter=delimiter) for delimiter in DELIMITERS for shape in layout.unheaded]
    # Where spaces and tabs are mixed, TREC's constant second column tells them from a query of two words, and so
    # do SMART's two zeros.
    last = cells_of(sample[-1][1], BLANKS)
    is_trec = last[1:2] in (["0"], ["Q0"]) or list(map(grade_key, last[2:])) == ["0", "0"]
    columns = max(shapes, key=lambda shape: (len(fitting(shape)), is_trec and shape.width > 3))
    if not (fit := fitting(columns)):
        index, line = sample[0]
        raise InputError(
            f"{path} line {index + 1} does not hold {layout.holds}: {clip(line.strip(), 80)}", layout.remedy
        )
    first_record, _ = fit[0]
    above = [cells_of(line, columns.delimiter) for index, line in sample if index < first_record]
    if above and len(above[-1]) == columns.width and not any(map(_is_number, above[-1])):
        raise InputError(f"{path} has a header that is not known: {clip(', '.join(above[-1]), 80)}", layout.remedy)
    # A title is passed over. A damaged first record, which has cells in common with the rest, is not.
    seen = {cell for _, line in fit for cell in enumerate(cells_of(line, columns.delimiter)[:2])}
    titled = len(above) <= _TITLE_LINES and all(
        (len(cells) == 1 or columns.delimiter == BLANKS)
        and seen.isdisjoint(enumerate(cells))
        and not any(map(str.isdigit, cells[0]))
        for cells in above
    )
    return replace(columns, skip=first_record if titled else 0)


def _fits(cells: list[str], columns: Columns, layout: TableLayout) -> bool:
    wide_enough = len(cells) >= columns.width if columns.open_ended else len(cells) == columns.width
    return wide_enough and (
        _is_number(cells[columns.value]) or grade_key(cells[columns.value]) in map(grade_key, layout.grades)
    )


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", ".", 1))
    except ValueError:
        return False
    return True


def _nested_json(path: Path, layout: TableLayout) -> Pairs | None:
    """Reads a tool's export, or `{query: {document: value}}`. A key that is written twice is kept, to be reported."""
    try:
        document = json.loads(read_text(path), object_pairs_hook=Entries)
    except (ValueError, RecursionError):
        return None  # JSON lines, or damaged: `read_rows` reads the one and explains the other
    if isinstance(document, Entries) and (rows := _exported(document, path, layout)):
        return from_rows(iter(rows), str(path), layout)
    return from_nested(document, str(path), layout) if is_nested(document, layout) else None
