"""Reads a contract: `_meta.json`, and a golden file for each suite."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec import UNSET, Raw, Struct, structs

from searchproof.core.errors import InputError
from searchproof.files.stored import read_stored
from searchproof.files.text import open_bytes
from searchproof.proofs.contract.store.canonical import canonical, decode

CONTRACT_FORMAT = 1
META = "_meta.json"
ROWS = "_rows.json"  # a live contract's snapshot of its corpus
WEIGHTS = "_weights.json"  # and what its rankings followed
GOLDEN_START = r'\A\{"args":'


class Meta(Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: int  # of the golden files too
    db_sha256: str | None
    files: dict[str, int]
    generator: str
    tool_versions: dict[str, str]
    flaky: dict[str, int] = {}  # by file: the cases that got an odd answer, of the two that each was asked for
    recorded_rows: str | None = None  # in place of `_rows.json`, the digest of the snapshot in the recording
    partial: list[str] = []  # the files that a budget had no room for every case of
    unfinished: bool = False  # set while the files are being swapped: see `commit`


class GoldenRecord(Struct, frozen=True, omit_defaults=True, gc=False):
    """One case and its answer: a line of a golden file."""

    args: Raw  # in canonical bytes, these identify the case
    result: Any = UNSET  # what was returned, or the JSON body; absent if `select` matched nothing
    status: int | None = None
    text: str | None = None  # a body that is not JSON
    error: Any = UNSET  # what a function raised, or a port gave as its error
    raised: str | None = None  # the exception's class
    depth: int | None = None  # how deep `tied` was looked for
    tied: list[Any] = []  # hits beyond the cut-off that tie with the last one
    below: list[Any] | None = None  # on live data: each further hit's id, score and sort values, down to the depth
    unreadable: str | None = None  # why this answer cannot be recorded; it is never set in a golden file
    control: "GoldenRecord | None" = None  # the control's answer, until a `Caller` has handed it on

    @property
    def refused(self) -> bool:
        return self.error is not UNSET or (self.status or 0) >= 300


parse_record = msgspec.json.Decoder(GoldenRecord).decode


class GoldenFile:
    """Looks up records by case. It holds only their offsets, so memory does not grow with the size of the answers."""

    def __init__(self, path: Path, stream: IO[bytes]) -> None:
        self.path, self._stream = path, stream
        self.offsets: dict[bytes, int] = {}
        self.damaged: list[int] = []  # lines that are not a record, or that repeat a case
        self.count = 0
        offset = 0
        for number, line in enumerate(stream, 1):
            if text := _trimmed(line):
                self.count += 1
                try:
                    if self.offsets.setdefault(canonical(decode(parse_record(text).args)), offset) != offset:
                        self.damaged.append(number)
                except (ValueError, RecursionError):
                    self.damaged.append(number)
            offset += len(line)

    def line(self, case: bytes) -> bytes | None:
        offset = self.offsets.get(case)
        if offset is None:
            return None
        self._stream.seek(offset)
        return _trimmed(self._stream.readline())

    def record(self, case: bytes) -> GoldenRecord | None:
        line = self.line(case)
        return None if line is None else structs.replace(parse_record(line), args=Raw(case))

    def has_varied(self, case: bytes) -> bool:
        """Returns whether the reference itself gave two answers to the case. A file never does."""
        return False

    def __iter__(self) -> Iterator[GoldenRecord]:
        return filter(None, map(self.record, self.offsets))


@contextmanager
def open_golden(folder: Path, suite: str) -> Iterator[GoldenFile]:
    """Opens a suite's golden file. A file that does not exist has no records."""
    path = folder / golden_name(suite)
    with open_bytes(path) if path.exists() else io.BytesIO() as stream:
        yield GoldenFile(path, stream)


def golden_name(suite: str) -> str:
    return f"golden_{suite}.ndjson"


def golden_files(folder: Path) -> set[str]:
    return {path.name for path in folder.glob(golden_name("*"))}


def read_meta(folder: Path) -> Meta:
    if not (folder / META).exists():
        raise InputError(f"{folder} holds no contract: it has no {META}.", "Make one: searchproof contract record")
    return read_stored(folder / META, Meta, what="contract", newest=CONTRACT_FORMAT)


def read_finished_meta(folder: Path) -> Meta:
    meta = read_meta(folder)
    if meta.unfinished:
        raise InputError(f"{folder} is a mixture from a write that never finished.", "Record it again.")
    return meta


def _trimmed(line: bytes) -> bytes:
    """Git on Windows may check a file out with CRLF, and an editor may add a byte-order mark."""
    return line.strip().removeprefix(b"\xef\xbb\xbf")
