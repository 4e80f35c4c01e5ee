"""Writes a file whole or not at all."""

import errno
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec

from searchproof.core.errors import InputError
from searchproof.files.ownership import claim_file, is_stream


class DiskError(InputError):
    """A file could not be written. Whatever was there before is left as it was."""


@contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """Yields a stream whose bytes replace `path` only if the block ends without an error."""
    with disk_errors(path):
        if is_stream(path):
            with path.open("ab") as stream:
                yield stream
            return
        claim_file(path)
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.tmp")
        try:
            with temporary.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as stream:
        stream.write(text.encode())


def write_lines(path: Path, lines: Iterable[bytes]) -> None:
    with atomic(path) as stream:
        stream.writelines(line + b"\n" for line in lines)


def append_line(path: Path, line: bytes) -> None:
    """Adds a line whole or not at all. It is one write to the end, so runs that share the file lose nothing."""
    if is_stream(path):
        write_lines(path, [line])
        return
    with disk_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b", buffering=0) as stream:
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - 1))
            was_cut_off = stream.read(1) not in (b"", b"\n")
            addition = (b"\n" if was_cut_off else b"") + line + b"\n"
            if (written := stream.write(addition)) < len(addition):
                stream.truncate(stream.tell() - written)
                raise OSError(errno.ENOSPC, "there was room for only part of a line")


def write_json(path: Path, value: object) -> None:
    with atomic(path) as stream:
        stream.write(pretty_json(value))


def pretty_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


@contextmanager
def disk_errors(path: Path) -> Iterator[None]:
    """Turns an `OSError` into a `DiskError`, since a full disk or a forbidden folder is for the user to fix."""
    try:
        yield
    except OSError as error:
        raise DiskError(
            f"could not write {path}: {error.strerror or error}.",
            "Free some space or choose another place, then run again. What was there before is untouched.",
        ) from None
