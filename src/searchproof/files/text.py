"""Opens a text file however it was saved: gzipped or not, in UTF-8, UTF-16 or Windows-1252."""

import codecs
import gzip
import hashlib
import io
import re
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from searchproof.core.errors import InputError
from searchproof.core.limits import MAX_LINE_BYTES

_BLOCK = 1 << 20
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_SAVE_AS_UTF8 = "Save it as UTF-8, then run again."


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
            raise InputError(f"{path} is not valid {encoding} after line {number}.", _SAVE_AS_UTF8) from None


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
    """Returns the codec to read the file with. A byte-order mark may remain at the start of UTF-8."""
    with open_bytes(path) as raw:
        block = raw.read(_BLOCK)
        if wide := _wide_encoding(path, block):
            return wide
        decoder = codecs.getincrementaldecoder("utf-8")()
        lines = unbroken = 0
        seen_utf8 = False
        while block:
            try:
                seen_utf8 |= not decoder.decode(block).isascii()
            except UnicodeDecodeError as error:
                line = lines + error.object.count(b"\n", 0, error.start) + 1
                return _legacy_encoding(path, block, line, seen_utf8)
            breaks = block.count(b"\n")
            lines += breaks
            unbroken = 0 if breaks else unbroken + len(block)
            if unbroken > MAX_LINE_BYTES:
                break  # reading will refuse this line, so a huge one is not scanned to its end
            block = raw.read(_BLOCK)
    return "utf-8"


def _wide_encoding(path: Path, start: bytes) -> str | None:
    """Returns UTF-16 or UTF-32, if the file has that byte-order mark or many zeros in every other byte."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    even, odd = start[:4096:2].count(0), start[1:4096:2].count(0)
    if max(even, odd) * 50 <= len(start[:4096]):
        return None
    if min(even, odd) * 4 < max(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    raise InputError(f"{path} is not a text file.", "Check that this is the right file.")


def _legacy_encoding(path: Path, block: bytes, line: int, seen_utf8: bool) -> str:
    """Returns Windows-1252 if the bytes look like it. Raises if not, since a guess could garble text unnoticed."""
    text = block.decode("utf-8", "replace")
    valid = len(re.findall(r"[^\x00-\x7f\ufffd]", text))
    if seen_utf8 or valid >= text.count("\ufffd"):
        raise InputError(f"{path} is UTF-8, but line {line} holds bytes that are not.", "Correct that line.")
    # Western text has accented letters one or two at a time; other scripts have them in long runs.
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", block)]
    if sum(run for run in runs if run > 2) * 2 < sum(runs) and not re.search(rb"[\x81\x8d\x8f\x90\x9d]", block):
        return "cp1252"
    from charset_normalizer import from_bytes

    guess = from_bytes(block).best()
    hint = f" (it may be {guess.encoding})" if guess else ""
    raise InputError(f"{path} line {line} is not UTF-8, UTF-16 or Windows-1252{hint}.", _SAVE_AS_UTF8)
