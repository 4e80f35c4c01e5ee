"""Keeps users' text from acting as a path or as a formula."""

import re

from searchproof.core.errors import InputError

_FILE_NAME = re.compile(r"\w[\w+@=-]*(?:[. ]+[\w+@=-]+)*")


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
