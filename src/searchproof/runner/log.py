"""Raw records, one for each case, written as the run goes and read back to be scored."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Generic, TypeVar

import msgspec

from searchproof.core.errors import InputError
from searchproof.core.jsontext import to_json
from searchproof.core.secrets import any_remembered, hide, holds_a_secret
from searchproof.files.ownership import claim_file
from searchproof.files.stored import read_stored
from searchproof.files.writing import atomic, disk_errors, write_json

T = TypeVar("T")

RECORDS_FORMAT = 1
_FLUSH_S = 0.2


class _InputsStamp(msgspec.Struct):
    format: int
    inputs: str


class RecordLog(Generic[T]):
    def __init__(self, path: Path, stream: IO[bytes], shape: type[T]) -> None:
        self._path, self._stream, self._shape = path, stream, shape
        self._flushed = 0.0

    def kept(self) -> Iterator[T]:
        """Returns the records that were kept from the resumed run. Read them before appending."""
        return read_records(self._path, self._shape)

    def append(self, record: T, *, flush: bool = False) -> None:
        """Writes a record. Set `flush` for one that cost money, so that it survives a kill."""
        try:
            self._stream.write(record_line(record))
            if flush or time.monotonic() - self._flushed > _FLUSH_S:
                self._stream.flush()
                self._flushed = time.monotonic()
        except OSError:
            with disk_errors(self._path):  # entered only on failure, since this runs for every case
                raise

    def extend(self, records: Sequence[T]) -> None:
        """Writes many records at once, and flushes them."""
        with disk_errors(self._path):
            self._stream.write(b"".join(map(record_line, records)))
            self._stream.flush()


@contextmanager
def record_log(
    path: Path, shape: type[T], *, inputs: Sequence[object] = (None,), resume: Callable[[T], bool] | None = None
) -> Iterator[RecordLog[T]]:
    """Yields a log that is written beside `path`, and replaces it when the block ends without an error.

    `inputs` describes whatever decides the cases and their answers. Its first item is this release's description, and
    the others are those of earlier releases. With `resume`, the log starts from the last run's records that `resume`
    accepts. It raises if that run had other inputs.
    """
    partial_path, stamp_path = unfinished(path), path.with_suffix(".stamp.json")
    stamps = [_InputsStamp(RECORDS_FORMAT, hashlib.sha256(to_json(form)).hexdigest()) for form in inputs]
    with disk_errors(path):
        claim_file(path)
    earlier = None
    if resume and stamp_path.exists():
        earlier = next((candidate for candidate in (partial_path, path) if candidate.exists()), None)
    if earlier and read_stored(stamp_path, _InputsStamp, what="record stamp", newest=RECORDS_FORMAT) not in stamps:
        raise InputError(
            f"the run in {path.parent} had another target, corpus or settings, so it cannot be resumed.",
            "Give the same ones as before, or start afresh.",
        )
    with atomic(partial_path) as stream:
        if earlier and resume:
            stream.writelines(line for line, record in _lines(earlier, shape) if resume(record))
    write_json(stamp_path, stamps[0])
    with disk_errors(partial_path):
        stream = partial_path.open("ab")
    try:
        yield RecordLog(partial_path, stream, shape)
        with disk_errors(path):
            stream.close()
            partial_path.replace(path)
    finally:
        with suppress(OSError):
            stream.close()


def unfinished(path: Path) -> Path:
    """Returns where a log lies until its run has ended well."""
    return path.with_suffix(".partial.jsonl")


def read_records(path: Path, shape: type[T]) -> Iterator[T]:
    return (record for _, record in _lines(path, shape))


def record_line(record: object) -> bytes:
    """Returns a record as a line of JSON, with its secrets hidden."""
    line = to_json(record)
    return (to_json(hide(record)) if any_remembered() and holds_a_secret(line.decode()) else line) + b"\n"


def _lines(path: Path, shape: type[T]) -> Iterator[tuple[bytes, T]]:
    decode = msgspec.json.Decoder(shape).decode
    with path.open("rb") as stream:
        for number, line in enumerate(stream, 1):
            if not line.endswith(b"\n"):
                return  # the run was killed while writing it
            try:
                yield line, decode(line)
            except msgspec.MsgspecError as error:
                raise InputError(f"{path} line {number} is damaged: {error}.", "Start afresh.") from None
