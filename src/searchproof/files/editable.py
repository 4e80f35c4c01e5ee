"""Writes a file that people are meant to edit, such as questions or attacks, and never replaces their edits.

How such a file starts does not show whether it was edited. So the cache keeps a receipt for the bytes that were
written, and a file with no receipt is taken for a person's.
"""

from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from searchproof.core.errors import InputError
from searchproof.files.cache import cache_folder
from searchproof.files.ownership import is_stream
from searchproof.files.writing import DiskError, atomic, disk_errors, write_text


def refuse_if_edited(path: Path) -> None:
    if (content := _content(path)).strip() and not _receipt(content).exists():
        raise InputError(
            f"{path} would be replaced, and it has been edited, or was not written from this folder.",
            "Name another file to write, or move that one away.",
        )


def write_editable(path: Path, lines: Iterable[bytes]) -> None:
    content = b"".join(line + b"\n" for line in lines)
    if content.splitlines() != lines_in(path):
        refuse_if_edited(path)
    with atomic(path) as stream:
        stream.write(content)
    with suppress(DiskError):  # a cache that cannot be written must never fail a run
        write_text(_receipt(content), "")


def lines_in(path: Path) -> list[bytes]:
    """Returns the lines that writing to this path would replace."""
    return [line for line in _content(path).splitlines() if line.strip()]


def _content(path: Path) -> bytes:
    with disk_errors(path):
        return path.read_bytes() if path.exists() and not is_stream(path) else b""


def _receipt(content: bytes) -> Path:
    return cache_folder("written") / sha256(content).hexdigest()
