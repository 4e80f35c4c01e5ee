"""Keeps users' text from acting as a path or as a formula."""

import re
from collections.abc import Iterable, Sequence

from searchproof.core.errors import InputError
from searchproof.core.evidence import Cell
from searchproof.core.secrets import hide
from searchproof.core.terminal import visible

_FILE_NAME = re.compile(r"\w[\w+@=-]*(?:[. ]+[\w+@=-]+)*")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def file_name(name: str, what: str) -> str:
    """Returns a user's name for something that gets its own file. Raises if it could lead out of its folder."""
    if len(name.encode(errors="replace")) > 100 or not _FILE_NAME.fullmatch(name):
        raise InputError(
            f'the {what} name "{name}" cannot be part of a file name.',
            "Use letters, digits, underscores and hyphens, at most 100 of them.",
        )
    return name


def spreadsheet_safe(cell: str) -> str:
    """Returns the cell, with a leading apostrophe if a spreadsheet would otherwise run it as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def csv_text(rows: Iterable[Sequence[Cell]]) -> str:
    return "".join(",".join(map(_csv_cell, row)) + "\n" for row in rows)


def _csv_cell(cell: Cell) -> str:
    if not isinstance(cell, str):
        return str(cell) if cell is not None and cell == cell else ""
    if (cell := hide(cell)).isalnum():
        return cell
    cell = visible(spreadsheet_safe(cell))
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
