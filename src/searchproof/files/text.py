"""Opens a text file however it was saved: gzipped or not, in Unicode, Windows-1252 or the encoding that was named."""

import gzip
import hashlib
import io
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from searchproof.core.errors import InputError
from searchproof.core.limits import MAX_LINE_BYTES
from searchproof.files.context import assume, named_encoding

_BLOCK = 1 << 16
# With further code pages to choose from, short Western files are misread.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_LEAST_CONFIDENCE = 0.001  # chardet gives one row of Western text more than this, and other scripts less


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Yields the file's bytes, unzipped if need be. Whatever goes wrong with the file is an `InputError`."""
    try:
        with path.open("rb") as raw:
            if not raw.seekable():
                raise InputError(f"{path} is a pipe, and is read more than once.", "Save it to a file first.")
            zipped = raw.peek(2)[:2] == b"\x1f\x8b"
            yield cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if zipped else raw
    except FileNotFoundError:
        raise InputError(
            f"{path} does not exist.",
            "Check the path. One in a config file is relative to that file; any other, to the working folder.",
        ) from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder, not a file.", "Name the file inside it.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}).", "Copy or compress it again.") from None
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.", "Check the path and its rights.") from None


def read_lines(path: Path, *, whole_document: bool = False) -> Iterator[str]:
    """Yields each line, with LF as its ending. Only a `whole_document`, such as JSON, may have a line of any length."""
    encoding = encoding_of(path)
    most = -1 if whole_document else MAX_LINE_BYTES
    with open_bytes(path) as raw, io.TextIOWrapper(raw, encoding) as text:
        number = 0
        try:
            while line := text.readline(most):
                number += 1
                if len(line) == most:
                    raise line_too_long(f"{path} line {number} is")
                # Files joined end to end keep a byte-order mark at each seam.
                yield line.lstrip("\ufeff")
        except UnicodeError:
            raise undecodable(path, encoding) from None


def read_text(path: Path) -> str:
    return "".join(read_lines(path, whole_document=True))


def read_toml(path: Path, hint: str) -> dict[str, Any]:
    """Reads a TOML file. `hint` names the likeliest mistake in this kind of file, for the error message."""
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.", f"Correct that line. {hint}") from None


def line_too_long(which: str) -> InputError:
    return InputError(
        f"{which} longer than the limit of {MAX_LINE_BYTES >> 20} MB.",
        "Check that this is the right file, with one record on each line.",
    )


def sha256(path: Path) -> str:
    """Returns the hash of the file as it is on disk, as `sha256sum` gives it."""
    with open_bytes(path), path.open("rb") as raw:
        return hashlib.file_digest(raw, "sha256").hexdigest()


def encoding_of(path: Path) -> str:
    """Returns the codec to read the file with.

    Unicode is read as Unicode even if another encoding was named, since one command reads several files.
    """
    sample, named = _sample(path), named_encoding()
    if not sample:
        return named if named and named.startswith("iso2022") else "utf-8"  # those encodings use only ASCII's bytes
    import chardet

    found = chardet.detect(sample, include_encodings=_ENCODINGS, no_match_encoding=None, compat_names=False)
    encoding = found["encoding"] if found["confidence"] >= _LEAST_CONFIDENCE else None
    if encoding and encoding.startswith("utf"):
        return encoding.removesuffix("-sig")
    if named:
        return named
    if encoding is None or not sample.decode(errors="ignore").isascii():  # then a part of it is UTF-8
        raise undecodable(path, "utf-8")
    assume(f"{path} is not Unicode, so it is read as Windows-1252. If that is wrong, give --encoding NAME.")
    return encoding


def undecodable(path: Path, encoding: str) -> InputError:
    """Returns the error for a file that is not in this encoding, with the first line that shows it."""
    with open_bytes(path) as raw, io.TextIOWrapper(raw, encoding, errors="replace") as text:
        lines = enumerate(iter(lambda: text.readline(MAX_LINE_BYTES), ""), 1)
        number = next((number for number, line in lines if "\ufffd" in line or "\0" in line), 1)
    return InputError(
        f"{path} line {number} holds bytes that are not text in {encoding.upper()}.",
        "Save it as UTF-8, or name its encoding, as in --encoding cp1250.",
    )


def _sample(path: Path) -> bytes:
    """Returns the first blocks that are more than plain ASCII, since a whole file may not fit in memory."""
    with open_bytes(path) as raw:
        blocks = iter(lambda: raw.read(_BLOCK), b"")
        return next((block for block in blocks if not block.isascii() or b"\0" in block), b"") + raw.read(_BLOCK)
