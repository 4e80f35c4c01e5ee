"""What a recording keeps of a day's export: a few bytes for each row that `--where` keeps, and none of its text.

A row's key is a hash of its id, of its own words, and of the words in its other columns. Words with digits are left
out of the last, so a new price, view count or date leaves the key as it was. Those have a byte each, beside the key.
"""

import base64
import hashlib
import zlib
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from searchproof.analysis.ordered import EMPTY, labels_of, ordered_columns
from searchproof.core.errors import InputError
from searchproof.core.search import as_text
from searchproof.core.words import phrase, words
from searchproof.files.context import made_once
from searchproof.files.corpus import Corpus
from searchproof.files.rows import cell_text
from searchproof.files.stored import read_stored
from searchproof.files.writing import write_json

Keys: TypeAlias = NDArray[np.uint64]
Cells: TypeAlias = NDArray[np.uint8]

ROWS_FORMAT = 2  # the first had only the keys
ID_BITS, OWN_BITS, OTHER_BITS = 28, 16, 12
REAL_SHARE = 0.02  # of the rows; a value with fewer may leave in an ordinary day's churn
_KEY_BYTES = 7
_MOST_COLUMNS = 8  # with a byte of their own; any further ones share the last
_WITNESSES = 9
_LONGEST_VALUE = 80  # characters; a longer cell is no label


class CommonValue(Struct, frozen=True, array_like=True):
    """A value that a real share of the rows have."""

    column: str
    value: str
    rows: int
    witnesses: list[int]  # the hashed ids of a few of them, which tell a renamed value from one whose rows have left


class StoredSnapshot(Struct, frozen=True):
    size: int
    checksum: int | None
    columns: list[str]
    values: list[CommonValue]
    packed: str  # the steps between the sorted keys, and then the cells: one byte of each row at a time, deflated


class _RowsFile(Struct):
    format: int
    rows: str | StoredSnapshot


@dataclass(frozen=True)
class Snapshot:
    keys: Keys  # sorted
    size: int  # the rows of that day, which are more than the keys if some were left out since
    checksum: int | None = None  # of every cell of the export, in whatever order its rows are
    columns: Sequence[str] = ()  # the text as it is spelt, and then each number and date
    cells: Cells = field(default_factory=lambda: np.zeros((0, 0), np.uint8))  # by column, and then by key
    values: Sequence[CommonValue] = ()

    @classmethod
    def decode(cls, stored: str | StoredSnapshot) -> Self:
        """Raises `ValueError` if it is damaged."""
        if isinstance(stored, str):
            keys = _as_keys(np.frombuffer(base64.b64decode(stored, validate=True), np.uint8).reshape(-1, _KEY_BYTES))
            return cls(np.sort(keys), len(keys))
        try:
            packed = zlib.decompress(base64.b64decode(stored.packed, validate=True))
        except zlib.error as error:
            raise ValueError(f"its rows cannot be unpacked ({error})") from None
        planes = np.frombuffer(packed, np.uint8).reshape(_KEY_BYTES + len(stored.columns), -1)
        keys = np.cumsum(_as_keys(planes[:_KEY_BYTES].T))
        return cls(keys, stored.size, stored.checksum, stored.columns, planes[_KEY_BYTES:], stored.values)

    def encode(self) -> StoredSnapshot:
        packed = base64.b64encode(zlib.compress(self._planes())).decode()
        return StoredSnapshot(self.size, self.checksum, list(self.columns), list(self.values), packed)

    @property
    def digest(self) -> str:
        """The name by which a baseline refers to the recording's snapshot."""
        return hashlib.sha256(msgspec.json.encode([self.size, self.checksum]) + self._planes()).hexdigest()[:16]

    def only(self, kept: NDArray[np.bool_]) -> Self:
        return self if kept.all() else replace(self, keys=self.keys[kept], checksum=None, cells=self.cells[:, kept])

    def _planes(self) -> bytes:
        steps = np.diff(self.keys, prepend=np.uint64(0)).astype(">u8").view(np.uint8).reshape(-1, 8)
        return steps[:, -_KEY_BYTES:].T.tobytes() + self.cells.tobytes()


@dataclass(frozen=True)
class TodaysRows:
    snapshot: Snapshot
    ids: list[str]  # in the order of its keys


def todays_rows(corpus: Corpus) -> TodaysRows:
    return made_once("snapshot", corpus, lambda: _todays_rows(corpus))


def id_hash(row_id: str) -> int:
    return _hash(row_id, ID_BITS)


def read_snapshot(path: Path) -> Snapshot:
    try:
        return Snapshot.decode(read_stored(path, _RowsFile, what="snapshot of a corpus", newest=ROWS_FORMAT).rows)
    except ValueError:
        raise InputError(f"{path} is damaged.", "Restore it from version control, or record again.") from None


def snapshot_in(path: Path) -> Snapshot | None:
    """Returns the snapshot in a baseline or a contract's file, if it has one. Its own proof says if it is damaged."""
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_RowsFile)
        return Snapshot.decode(stored.rows)
    except (OSError, ValueError):
        return None


def write_snapshot(path: Path, snapshot: Snapshot) -> Path:
    write_json(path, _RowsFile(ROWS_FORMAT, snapshot.encode()))
    return path


def _todays_rows(corpus: Corpus) -> TodaysRows:
    keys = np.asarray(array("Q", _row_keys(corpus)), np.uint64)
    order = np.argsort(keys)
    rows = np.asarray(corpus.probed)[order].tolist()
    names = [corpus.source.text_field, *sorted(ordered_columns(corpus))]
    cells = np.zeros((min(len(names), _MOST_COLUMNS), len(rows)), np.uint8)
    for place, name in enumerate(names):
        cells[min(place, _MOST_COLUMNS - 1)] ^= cell_hashes(corpus.required(name).written)[rows]
    hashed_ids = (keys[order] >> np.uint64(OWN_BITS + OTHER_BITS)).tolist()
    labelled = (name for name in sorted(corpus.names) if name not in (*names, corpus.id_field))
    values = [value for name in labelled for value in _common_values(corpus, name, rows, hashed_ids)]
    snapshot = Snapshot(keys[order], len(rows), corpus.checksum, names[:_MOST_COLUMNS], cells, values)
    return TodaysRows(snapshot, [corpus.ids[row] for row in rows])


def cell_hashes(cells: Sequence[Any]) -> Cells:
    checksums = (zlib.crc32(as_text(cell).encode(errors="surrogatepass")) for cell in cells)
    return np.fromiter(checksums, np.uint32, len(cells)).astype(np.uint8)


def _common_values(corpus: Corpus, name: str, rows: Sequence[int], hashed_ids: Sequence[int]) -> Iterator[CommonValue]:
    column = corpus.required(name)
    cells = [column.written[row] for row in rows]
    for value, holders in sorted(count_labels(cells).items()):
        if holders >= max(_WITNESSES, REAL_SHARE * len(rows)) and value != EMPTY and len(value) <= _LONGEST_VALUE:
            having = (hashed for hashed, cell in zip(hashed_ids, cells, strict=True) if value in labels_of(cell))
            yield CommonValue(name, value, holders, [next(having) for _ in range(_WITNESSES)])


def count_labels(cells: Sequence[Any]) -> Counter[str]:
    """Returns how many of the cells have each value. A list has each of its members."""
    if set(map(type, cells)) <= {str, type(None)}:
        return Counter(filter(None, cells))
    return Counter(label for cell in cells if not isinstance(cell, dict) for label in set(labels_of(cell)))


def _as_keys(rows_of_bytes: Cells) -> Keys:
    return np.ascontiguousarray(np.pad(rows_of_bytes, ((0, 0), (1, 0)))).view(">u8").ravel().astype(np.uint64)


def _row_keys(corpus: Corpus) -> Iterator[int]:
    """A row's own words are those that are searched, and the parameters under which it is found."""
    source = corpus.source
    own = [source.text_field, *source.index_fields, *source.param_fields]
    for number in corpus.probed:
        row = corpus.row(number)
        own_words = "\0".join(phrase(cell_text(row.get(name))) for name in own)
        others = sorted(word for name, value in row.items() if name not in own for word in _words_in(value))
        key = id_hash(corpus.ids[number]) << OWN_BITS | _hash(own_words, OWN_BITS)
        yield key << OTHER_BITS | _hash(" ".join(others), OTHER_BITS)


def _words_in(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [word for part in (value.values() if isinstance(value, dict) else value) for word in _words_in(part)]
    if not isinstance(value, str | bool):
        return []
    return [word for word in words(as_text(value)) if word.isalpha() or not any(map(str.isdigit, word))]


def _hash(text: str, bits: int) -> int:
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=4).digest()
    return int.from_bytes(digest, "big") >> (32 - bits)
