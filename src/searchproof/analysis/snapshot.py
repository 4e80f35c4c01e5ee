"""What a recording keeps of a day's export: a few bytes for each row that `--where` keeps, and none of its text.

A row's key is a hash of its id, of its own words, and of the words in its other columns. Words with digits are left
out of the last, so a new price, view count or date leaves the key as it was. Those have a byte each, beside the key.
"""

import base64
import hashlib
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any, Self, TypeAlias

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from searchproof.analysis.corpus import index_of
from searchproof.analysis.ordered import EMPTY, labels_of, ordered_columns
from searchproof.analysis.vocabulary import is_named_as_an_id
from searchproof.core.errors import InputError
from searchproof.core.rng import digests
from searchproof.core.search import as_text
from searchproof.core.words import letters, phrases, words
from searchproof.files.columns import CorpusColumn, converted
from searchproof.files.context import made_once
from searchproof.files.corpus import Corpus
from searchproof.files.stored import read_stored
from searchproof.files.writing import write_json

Keys: TypeAlias = NDArray[np.uint64]
Cells: TypeAlias = NDArray[np.uint8]

ROWS_FORMAT = 2  # the first had only the keys
ID_BITS, OWN_BITS, OTHER_BITS = 28, 16, 12
REAL_SHARE = 0.02  # of the rows; a value with fewer may leave in an ordinary day's churn
_KEY_BYTES = 7
_MOST_COLUMNS = 8  # with a byte of their own; any further ones share the last
_MOST_PLACES = 255  # that a byte can tell apart
_WITNESSES, _SAMPLED = 9, 5000
WORD_BITS = np.uint64(OWN_BITS + OTHER_BITS)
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
    labels: str = ""  # packed alike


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
    # By column, and then by key: the row's place among `values`, from 1, or 0. Of a list it is one member's.
    labels: Cells = field(default_factory=lambda: np.zeros((0, 0), np.uint8))

    @classmethod
    def decode(cls, stored: str | StoredSnapshot) -> Self:
        """Raises `ValueError` if it is damaged."""
        if isinstance(stored, str):
            keys = _as_keys(np.frombuffer(base64.b64decode(stored, validate=True), np.uint8).reshape(-1, _KEY_BYTES))
            return cls(np.sort(keys), len(keys))
        planes = _unpacked(stored.packed).reshape(_KEY_BYTES + len(stored.columns), -1)
        keys = np.cumsum(_as_keys(planes[:_KEY_BYTES].T))
        snapshot = cls(keys, stored.size, stored.checksum, stored.columns, planes[_KEY_BYTES:], stored.values)
        return replace(snapshot, labels=_unpacked(stored.labels).reshape(-1, len(keys))) if stored.labels else snapshot

    def encode(self) -> StoredSnapshot:
        packed, labels = _packed(self._planes()), _packed(self.labels.tobytes()) if self.labels.size else ""
        return StoredSnapshot(self.size, self.checksum, list(self.columns), list(self.values), packed, labels)

    @property
    def digest(self) -> str:
        """The name by which a baseline refers to the recording's snapshot."""
        return hashlib.sha256(msgspec.json.encode([self.size, self.checksum]) + self._planes()).hexdigest()[:16]

    def only(self, kept: NDArray[np.bool_]) -> Self:
        if kept.all():
            return self
        labels = self.labels[:, kept] if self.labels.size else self.labels
        return replace(self, keys=self.keys[kept], checksum=None, cells=self.cells[:, kept], labels=labels)

    def _planes(self) -> bytes:
        steps = np.diff(self.keys, prepend=np.uint64(0)).astype(">u8").view(np.uint8).reshape(-1, 8)
        return steps[:, -_KEY_BYTES:].T.tobytes() + self.cells.tobytes()


def _packed(planes: bytes) -> str:
    return base64.b64encode(zlib.compress(planes)).decode()


def _unpacked(text: str) -> Cells:
    try:
        return np.frombuffer(zlib.decompress(base64.b64decode(text, validate=True)), np.uint8)
    except zlib.error as error:
        raise ValueError(f"its rows cannot be unpacked ({error})") from None


@dataclass(frozen=True)
class TodaysRows:
    snapshot: Snapshot
    rows: NDArray[np.int64]  # of the corpus, in the order of its keys


def todays_rows(corpus: Corpus) -> TodaysRows:
    return made_once("snapshot", corpus, lambda: _todays_rows(corpus))


def id_hash(row_id: str) -> int:
    return int.from_bytes(digests([row_id], 4), "big") >> (32 - ID_BITS)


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


def as_of_today(snapshot: Snapshot, corpus: Corpus) -> Snapshot:
    """Returns the snapshot with keys that compare with today's. The first format hashed the other columns otherwise."""
    if snapshot.columns:
        return snapshot
    today, other_bits = todays_rows(corpus), np.uint64(OTHER_BITS)
    sorted_words = (" ".join(sorted(_other_words(corpus, row))) for row in today.rows.tolist())
    as_they_were = today.snapshot.keys >> other_bits << other_bits | _hashes(digests(sorted_words, 4), OTHER_BITS)
    unchanged = np.isin(as_they_were, snapshot.keys)
    keys = np.concatenate([today.snapshot.keys[unchanged], snapshot.keys[~np.isin(snapshot.keys, as_they_were)]])
    return replace(snapshot, keys=np.sort(keys))


def _other_words(corpus: Corpus, row: int) -> Iterator[str]:
    own = _own_columns(corpus)
    texts = (text for name, cell in corpus.row(row).items() if name not in own for text in _texts_in(cell))
    return (word for text in texts for word in words(text) if word.isalpha() or not any(map(str.isdigit, word)))


def _todays_rows(corpus: Corpus) -> TodaysRows:
    probed = np.asarray(corpus.probed, np.int64)
    keys = _row_keys(corpus)[probed]
    order = np.argsort(keys)
    keys, rows = keys[order], probed[order]
    names = [corpus.source.text_field, *sorted(ordered_columns(corpus))]
    cells = np.zeros((min(len(names), _MOST_COLUMNS), len(rows)), np.uint8)
    for place, name in enumerate(names):
        cells[min(place, _MOST_COLUMNS - 1)] ^= cell_hashes(corpus.required(name).written)[rows]
    labelled = (name for name in sorted(corpus.names) if name not in (*names, corpus.id_field))
    values = [value for name in labelled for value in _common_values(corpus, name, rows, keys)]
    labels = np.array(
        [_places(corpus, name, values)[rows] for name in sorted({one.column for one in values})], np.uint8
    )
    return TodaysRows(Snapshot(keys, len(rows), corpus.checksum, names[:_MOST_COLUMNS], cells, values, labels), rows)


def _places(corpus: Corpus, name: str, values: Sequence[CommonValue]) -> Cells:
    places = {one.value: place for place, one in enumerate(values[:_MOST_PLACES], 1) if one.column == name}

    def place_of(cell: Any) -> int:
        return max(places.get(label, 0) for label in labels_of(cell))

    return np.frombuffer(bytes(converted(corpus.required(name).written, place_of)), np.uint8)


def cell_hashes(cells: Sequence[Any]) -> Cells:
    texts = cells if set(map(type, cells)) == {str} else converted(cells, as_text)
    return _checksums((text.encode("utf-8", "surrogatepass") for text in texts), len(cells)).astype(np.uint8)


def _checksums(texts: Iterable[bytes], size: int) -> NDArray[np.uint32]:
    return np.fromiter(map(zlib.crc32, texts), np.uint32, size)


def _common_values(corpus: Corpus, name: str, rows: NDArray[np.int64], keys: Keys) -> Iterator[CommonValue]:
    """The rows are in the order of their hashed ids, so the first few are a fair sample. Prose has no such value."""
    cells, fewest = corpus.required(name).written, max(_WITNESSES, REAL_SHARE * len(rows))
    if len(rows) > _SAMPLED:
        sampled = count_labels([cells[row] for row in rows[:_SAMPLED].tolist()])
        if max(sampled.values(), default=0) < REAL_SHARE * _SAMPLED / 2:
            return
    for value, holders in sorted(count_labels(list(compress(cells, corpus.kept))).items()):
        if holders >= fewest and value != EMPTY and len(value) <= _LONGEST_VALUE:
            having = (key for key, row in zip(keys, rows, strict=True) if value in labels_of(cells[row]))
            yield CommonValue(name, value, holders, [int(next(having) >> WORD_BITS) for _ in range(_WITNESSES)])


def count_labels(cells: Sequence[Any]) -> Counter[str]:
    """Returns how many of the cells have each value. A list has each of its members."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds not in ({str}, {bool}):
        return Counter(label for cell in cells if not isinstance(cell, dict) for label in set(labels_of(cell)))
    counts = Counter[str]()
    for cell, times in Counter(cells).items():
        counts[labels_of(cell)[0]] += times
    return counts


def _as_keys(rows_of_bytes: Cells) -> Keys:
    return np.ascontiguousarray(np.pad(rows_of_bytes, ((0, 0), (1, 0)))).view(">u8").ravel().astype(np.uint64)


def _row_keys(corpus: Corpus) -> Keys:
    own, size = _own_columns(corpus), len(corpus)
    by_column = (phrases(corpus.required(name).texts) for name in own)
    own_words = digests(map(bytes.decode, map(b"\0".join, zip(*by_column, strict=True))), 4)
    others = np.zeros(size, np.uint32)
    for name in corpus.names:
        if name not in (*own, corpus.id_field) and not is_named_as_an_id(name):
            others += _letter_hashes(corpus.required(name))
    ids = index_of(corpus).id_hashes.astype(np.uint64) >> np.uint64(32 - ID_BITS)
    keys = ids << np.uint64(OWN_BITS) | _hashes(own_words, OWN_BITS)
    return np.asarray(keys << np.uint64(OTHER_BITS) | others >> np.uint32(32 - OTHER_BITS))


def _own_columns(corpus: Corpus) -> list[str]:
    """Returns those that are searched, and the parameters under which a row is found."""
    return [corpus.source.text_field, *corpus.source.index_fields, *corpus.source.param_fields]


def _letter_hashes(column: CorpusColumn) -> NDArray[np.uint32]:
    """A cell with no such word has the hash 0, so a column of numbers may come or go. A list's order does not count."""
    if column.kinds <= {int, float, type(None)}:
        return np.zeros(len(column.cells), np.uint32)
    texts = (
        column.cells
        if column.kinds == {str}
        else converted(column.cells, lambda cell: " ".join(sorted(_texts_in(cell))))
    )
    return _checksums(letters(texts), len(texts))


def _texts_in(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [text for part in (value.values() if isinstance(value, dict) else value) for text in _texts_in(part)]
    return [as_text(value)] if isinstance(value, str | bool) else []


def _hashes(digested: bytes, bits: int) -> Keys:
    return np.frombuffer(digested, ">u4").astype(np.uint64) >> np.uint64(32 - bits)
