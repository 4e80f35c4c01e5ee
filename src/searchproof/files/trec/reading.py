"""Judgments and runs are both a number for each pair of query and document. This reads either from a file."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.forks import require_polars
from searchproof.core.wording import clip
from searchproof.files.delimited import column_key
from searchproof.files.formats import container_of, suffix_of
from searchproof.files.parquet import read_parquet
from searchproof.files.rows import read_rows
from searchproof.files.text import read_text
from searchproof.files.trec.columns import BLANKS, Columns, cells_of, read_columns, text_blocks
from searchproof.files.trec.tables import Entries, Pairs, TableLayout, from_frame, from_nested, from_rows, is_nested

_DELIMITERS = ("\t", BLANKS, ",", ";", "|")
_SAMPLE = 30  # lines
_TITLE = 3  # lines

Line = tuple[int, str]


def read_pairs(source: Any, name: str, layout: TableLayout) -> Pairs:
    """`source` is a path, a mapping from query to documents, or a data frame. `name` is for messages."""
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
    return pairs or from_rows(read_rows(path, layout.columns), str(path), layout)


def _from_text(path: Path, blocks: Iterator[bytes], layout: TableLayout) -> Pairs | None:
    """None if it is JSON records or a table with a header, which `read_rows` knows better."""
    first = next(blocks, b"")
    lines = enumerate(first.decode().split("\n", 100 * _SAMPLE)[:-1])
    sample = list(islice(((at, line) for at, line in lines if cells_of(line.strip(",;| \t"), BLANKS)), _SAMPLE))
    if not sample:
        raise InputError(f"{path} has no {layout.holds}.", layout.remedy)
    if sample[0][1].lstrip(" \t[").startswith(('{"', "{ ")) or sample[0][1].strip() in ("{", "[", "[{", "[]", "{}"):
        return _nested_json(path, layout)
    if any(layout.named(cells_of(line, each)) for _, line in sample for each in _DELIMITERS if each != BLANKS):
        return None
    columns, value_column = _headed(sample, layout) or (_unheaded(path, sample, layout), "")
    frame = read_columns(path, chain([first], blocks), columns, value_column or layout.values[0])
    cells = next((cells_of(line, columns.delimiter) for at, line in sample if at >= columns.skip), [])
    tag = cells[5].split()[0] if columns.open_ended and cells[5:] and cells[5] else ""
    return Pairs(frame, value_column or (layout.values[0] if columns.width > 3 else ""), tag=tag)


def _headed(sample: list[Line], layout: TableLayout) -> tuple[Columns, str] | None:
    """A header whose names are set apart by spaces."""
    for at, line in sample[: _TITLE + 1]:
        cells = cells_of(line, BLANKS)
        if (named := layout.named(cells)) and named.value:
            query, doc, value = (cells.index(name) for name in (named.query, named.doc, named.value))
            return Columns(BLANKS, len(cells), query, doc, value, at + 1), column_key(named.value)
    return None


def _unheaded(path: Path, sample: list[Line], layout: TableLayout) -> Columns:
    """The delimiter and width that most of the first lines fit."""

    def fitting(columns: Columns) -> list[Line]:
        return [(at, line) for at, line in sample if _fits(cells_of(line, columns.delimiter), columns)]

    shapes = [replace(shape, delimiter=delimiter) for delimiter in _DELIMITERS for shape in layout.unheaded]
    # Where spaces and tabs are mixed, TREC's constant second column tells them from a query of two words.
    is_trec = cells_of(sample[-1][1], BLANKS)[1:2] in (["0"], ["Q0"])
    columns = max(shapes, key=lambda shape: (len(fitting(shape)), is_trec and shape.width > 3))
    if not (fit := fitting(columns)):
        at, line = sample[0]
        raise InputError(f"{path} line {at + 1} does not hold {layout.holds}: {clip(line.strip(), 80)}", layout.remedy)
    above = [cells_of(line, columns.delimiter) for at, line in sample if at < fit[0][0]]
    if above and len(above[-1]) == columns.width and not any(map(_is_number, above[-1])):
        raise InputError(f"{path} has a header that is not known: {clip(', '.join(above[-1]), 80)}", layout.remedy)
    # A title is passed over. A damaged first record, which has cells in common with the rest, is not.
    seen = {cell for _, line in fit for cell in enumerate(cells_of(line, columns.delimiter)[:2])}
    titled = len(above) <= _TITLE and all(
        (len(cells) == 1 or columns.delimiter == BLANKS)
        and seen.isdisjoint(enumerate(cells))
        and not any(map(str.isdigit, cells[0]))
        for cells in above
    )
    return replace(columns, skip=fit[0][0] if titled else 0)


def _fits(cells: list[str], columns: Columns) -> bool:
    wide_enough = len(cells) >= columns.width if columns.open_ended else len(cells) == columns.width
    return wide_enough and _is_number(cells[columns.value])


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", ".", 1))
    except ValueError:
        return False
    return True


def _nested_json(path: Path, layout: TableLayout) -> Pairs | None:
    """`{query: {document: value}}`. A key that is written twice is kept twice, so that it can be named."""
    try:
        document = json.loads(read_text(path), object_pairs_hook=Entries)
    except (ValueError, RecursionError):
        return None  # JSON lines, or damaged: `read_rows` reads the one and explains the other
    return from_nested(document, str(path), layout) if is_nested(document, layout) else None
