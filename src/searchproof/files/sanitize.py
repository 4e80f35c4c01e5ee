"""Keeps users' text from acting as a path or as a formula."""

import re

from searchproof.core.errors import InputError

_FILE_NAME = re.compile(r"\w[\w+@=-]*(?:[. ]+[\w+@=-]+)*")


def file_name(name: str, what: str) -> str:
    """A user's name for something that gets a file of its own. It cannot lead out of its folder."""
    if len(name.encode(errors="replace")) > 100 or not _FILE_NAME.fullmatch(name):
        raise InputError(
            f'the {what} name "{name}" cannot be part of a file name.',
            "Use letters, digits, underscores and hyphens, at most 100 of them.",
        )
    return name


def spreadsheet_safe(cell: str) -> str:
    """Text that a spreadsheet would run as a formula gets the leading apostrophe that keeps it text."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
