"""Turns a grid of cells (CSV, TSV, a spreadsheet) into records, by finding its delimiter and header."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.limits import MAX_LINE_BYTES
from searchproof.core.search import as_text
from searchproof.files.text import open_bytes, read_lines

Cells = Iterator[tuple[int, list[str]]]
Numbered = Iterator[tuple[int, dict[str, Any]]]

_DELIMITERS = "\t,;|"
_HEADER_WITHIN = 30  # rows


def column_key(name: str) -> str:
    """What is left of a column's name when case and spacing are set aside."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def has_header(start: Sequence[str], known: Collection[str]) -> bool:
    """Whether the first lines of a file, whose name does not say, are a table rather than plain lines."""
    for delimiter in _DELIMITERS:
        rows = _split(start, delimiter)
        for place, cells in enumerate(rows[:5]):
            named = _known_cells(cells, known)
            below = rows[place + 1 :]
            aligned = bool(below) and len(cells) > 1 and all(len(row) == len(cells) for row in below[:-1] or below)
            if named > 1 or (named and aligned):
                return True
    return False


def is_unheaded(start: Sequence[str], known: Collection[str], width: int) -> bool:
    rows = [line.rstrip("\n").split("\t") for line in start]
    return (
        all(len(cells) == width for cells in rows)
        and not _known_cells(rows[0], known)
        and any(map(str.isdigit, rows[0][0]))
    )


def unheaded(path: Path, names: Sequence[str]) -> Numbered:
    return _under(path, list(names), _cells(path, "\t"))


def delimited(path: Path, start: Sequence[str], known: Collection[str]) -> Numbered:
    def fit(delimiter: str) -> tuple[int, int]:
        rows = _split(start, delimiter)
        width, times = Counter(map(len, rows)).most_common(1)[0]
        named = [(_known_cells(cells, known), len(cells)) for cells in rows]
        most, header_width = max(named, key=lambda pair: pair[0])
        return (most * 2 + (header_width > 1) if most else 0), (times if width > 1 else 0)

    delimiter = max(_DELIMITERS, key=fit)
    if fit(delimiter)[0] == 2:
        delimiter = "\0"  # one known column and nothing beside it: commas below it are text
    header = max(_split(start, delimiter), key=lambda cells: _known_cells(cells, known))
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])  # "id, text", as people type it
    return _records(path, _cells(path, delimiter, spaced), known)


def spreadsheet(path: Path, known: Collection[str]) -> Numbered:
    """The one sheet that holds the known columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with open_bytes(path) as raw:
            book = CalamineWorkbook.from_filelike(raw)
            sheets = {name: book.get_sheet_by_name(name).to_python(False) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"{path} is not a readable spreadsheet ({error}).", "Save it as .xlsx or CSV.") from None
    grids = {name: [[as_text(cell) for cell in row] for row in rows] for name, rows in sheets.items() if rows}
    fits = {name: max(_known_cells(row, known) for row in rows[:_HEADER_WITHIN]) for name, rows in grids.items()}
    best = [name for name in grids if fits[name] == max(fits.values())]
    if len(best) > 1:
        raise InputError(f"{path} has several sheets that could be meant: {', '.join(best)}.", "Keep one.")
    return _records(path, enumerate(grids[best[0]] if best else [], 1), known)


def _split(lines: Iterable[str], delimiter: str) -> list[list[str]]:
    csv.field_size_limit(MAX_LINE_BYTES)
    return list(csv.reader(lines, delimiter=delimiter))


def _known_cells(cells: Iterable[str], known: Collection[str]) -> int:
    return len({key for cell in cells if len(cell) < 200 and (key := column_key(cell)) in known})


def _cells(path: Path, delimiter: str, spaced: bool = False) -> Cells:
    csv.field_size_limit(MAX_LINE_BYTES)
    literal = delimiter in "\t\0" and _quotes_are_text(path, delimiter)
    quote = None if literal else '"'
    reader = csv.reader(read_lines(path), delimiter=delimiter, quotechar=quote, skipinitialspace=spaced, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path} line {line} has a stray or unclosed quote ({error}).",
            'Put the whole cell in quotes, and double each quote inside it: "say ""hi""".',
        ) from None


def _quotes_are_text(path: Path, delimiter: str) -> bool:
    """Spreadsheets quote the cells of a TSV; scripts do not, and there a quote must not swallow rows."""
    try:
        for cells in csv.reader(read_lines(path), delimiter=delimiter, strict=True):
            if any("\n" in cell and cell.count(delimiter) >= max(1, len(cells) - 1) for cell in cells):
                return True
    except csv.Error:
        return True
    return False


def _records(path: Path, grid: Cells, known: Collection[str]) -> Numbered:
    filled = ((line, cells) for line, cells in grid if any(map(str.strip, cells)))
    start = list(islice(filled, _HEADER_WITHIN))
    if not start:
        return iter(())
    widths = [sum(1 for cell in cells if cell.strip()) for _, cells in start]
    usual = Counter(widths).most_common(1)[0][0]

    def likeness(place: int) -> tuple[bool, int]:
        return widths[place] >= min(usual, 2), _known_cells(start[place][1], known)

    # Only a title, which is narrower than the table, may stand above the header.
    first_full = next(place for place, width in enumerate(widths) if width >= usual)
    place = max(range(len(start) if usual == 1 else first_full + 1), key=likeness)
    if not likeness(place)[1]:
        place = max(range(len(start)), key=lambda other: (likeness(other)[1] > 1, other == first_full))
    line, header = start[place]
    names = [cell.strip() for cell in header]
    if twice := [name for name, times in Counter(names).items() if name and times > 1]:
        raise InputError(f'{path} line {line} has two columns named "{twice[0]}".', "Rename or remove one.")
    return _under(path, names, chain(start[place + 1 :], filled))


def _under(path: Path, names: list[str], grid: Cells) -> Numbered:
    while not names[-1]:
        names.pop()
    for line, cells in grid:
        # Files joined end to end repeat their header, and a table copied from a chat ends in a fence.
        if cells in (names, ["```"]) or not any(map(str.strip, cells)):
            continue
        if len(cells) != len(names):
            if any(map(str.strip, cells[len(names) :])):
                raise InputError(
                    f"{path} line {line} has {len(cells)} cells, but the header has {len(names)}.",
                    "Put quotes around a cell that holds the delimiter.",
                )
            cells = (cells + [""] * len(names))[: len(names)]
        record = dict(zip(names, cells, strict=True))
        record.pop("", None)
        yield line, record
