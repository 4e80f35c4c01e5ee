"""Writes a file whole or not at all."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec

from searchproof.core.errors import InputError

_FILE_NAME = re.compile(r"\w[\w+@=-]*(?:[. ]+[\w+@=-]+)*")


@contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """A stream whose bytes replace `path` only if the block ends well."""
    with disk_errors(path):
        if path.exists() and not path.is_file():  # /dev/stdout or a pipe, which must not be replaced
            with path.open("wb") as stream:
                yield stream
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")
        try:
            with draft.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as stream:
        stream.write(text.encode())


def write_json(path: Path, value: object) -> None:
    with atomic(path) as stream:
        stream.write(pretty_json(value))


def pretty_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


@contextmanager
def disk_errors(path: Path) -> Iterator[None]:
    """A full disk or a forbidden folder is for the user to mend, and is no bug of ours."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"could not write {path}: {error.strerror or error}.",
            "Free some space or choose another place, then run again. What was there before is untouched.",
        ) from None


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
