"""What has happened to a corpus's rows since an earlier day."""

from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from searchproof.analysis.corpus import index_of
from searchproof.analysis.ordered import ordered_columns
from searchproof.analysis.snapshot import (
    OTHER_BITS,
    OWN_BITS,
    WORD_BITS,
    CommonValue,
    Keys,
    Snapshot,
    as_of_today,
    cell_hashes,
    id_hash,
    read_snapshot,
    todays_rows,
)
from searchproof.config.recording import RECORDED_ROWS
from searchproof.core.errors import InputError
from searchproof.files.context import made_once
from searchproof.files.corpus import Corpus

Flags = NDArray[np.bool_]

_MOST_EDITED = 0.5  # a column that differs in more of the rows is a counter, or the export's own stamp


class Churn:
    """Today's corpus beside an earlier day's. With no snapshot of that day, only what is gone can be told."""

    def __init__(self, corpus: Corpus, then: Snapshot | None) -> None:
        self.corpus, self.then = corpus, then and as_of_today(then, corpus)
        today, index = todays_rows(corpus), index_of(corpus)
        self.now, self._rows, self._row_of = today.snapshot, today.rows, index.row_of
        self._then = self.then or self.now
        self._place_of_row = np.full(len(corpus), -1, np.int32)
        self._place_of_row[self._rows] = np.arange(len(self._rows))

    def is_kept(self, row_id: str) -> bool:
        """Returns whether today's corpus has the row, and `--where` keeps it."""
        return self._place(row_id) >= 0

    def is_steady(self, row_id: str) -> bool:
        """Returns whether both days hold the row with the same words."""
        return (place := self._place(row_id)) >= 0 and bool(self._steady[place])

    def is_reworded(self, row_id: str) -> bool:
        """Returns whether the row is known to have other words in the columns that the corpus names."""
        return (place := self._place(row_id)) >= 0 and bool(self._reworded[place])

    def has_changed(self, row_id: str) -> bool:
        """Returns whether the row was added, edited or removed. A counter that moves in most rows edits none."""
        if (place := self._place(row_id)) >= 0:
            return not self._untouched[place]
        return self._place_then(row_id) is not None

    def had(self, row_id: str, column: str, value: object) -> bool:
        """Returns whether the row seems to have had this value. Only a byte of each number and date is kept."""
        place, columns = self._place_then(row_id), list(self._then.columns)
        if place is None or column not in columns[1:]:
            return place is not None and self.has_changed(row_id)
        return bool(self._then.cells[columns.index(column)][place] == cell_hashes([value])[0])

    def had_value(self, row_id: str, value: CommonValue) -> bool:
        """Returns whether the row is known to have had one of the earlier day's common values."""
        place, then = self._place_then(row_id), self._then
        return place is not None and bool(then.labels.size) and then.values.index(value) + 1 in then.labels[:, place]

    def has_moved(self, column: str) -> bool:
        """Returns whether some row has another number or date in the column."""
        shares_a_byte = column in ordered_columns(self.corpus) and column not in self.now.columns
        return (self.now.columns[-1] if shares_a_byte else column) in self.moving_columns

    def moved_to(self, row_id: str) -> str | None:
        """Returns the id under which a row's very text now stands, if that is another."""
        place = None if self.is_steady(row_id) else self._place_then(row_id)
        moved = None if place is None else self._arrivals.get(int(self._texts_then[place]))
        return None if moved == row_id else moved

    def changes(self) -> dict[str, list[str]]:
        return {"new": self.new, "edited": self.edited}

    @cached_property
    def new(self) -> list[str]:
        return self._named(~self._known)

    @cached_property
    def edited(self) -> list[str]:
        return self._named(self._known & ~self._untouched)

    @cached_property
    def moving_columns(self) -> set[str]:
        """The columns of numbers and dates in which some row has another value."""
        return {name for name, differs in self._differing_cells.items() if differs.any()} - {
            self.corpus.source.text_field
        }

    @cached_property
    def is_still(self) -> bool:
        """Whether it is known that nothing has changed."""
        return self.then is not None and (self.then.checksum, self.then.size) == (self.now.checksum, self.now.size)

    @property
    def share_changed(self) -> float:
        """Of today's rows, those that are new or have other words."""
        return float((~self._steady).mean())

    def in_common(self) -> Snapshot:
        """Returns the snapshot for answers that come partly from each day."""
        return self.now.only(self._steady)

    def counts(self) -> dict[str, int]:
        known, steady = int(self._known.sum()), int(self._steady.sum())
        removed = int((~_are_among(self._then.keys >> WORD_BITS, self.now.keys >> WORD_BITS)).sum())
        return {"added": len(self._rows) - known, "removed": removed, "edited": known - steady, "steady": steady}

    def _named(self, rows: Flags) -> list[str]:
        return [self.corpus.ids[row] for row in self._rows[rows].tolist()]

    def _place(self, row_id: str) -> int:
        """Returns where today's snapshot has the row, or -1."""
        return int(self._place_of_row[self._row_of[row_id]]) if row_id in self._row_of else -1

    def _place_then(self, row_id: str) -> int | None:
        keys, hashed = self._then.keys, id_hash(row_id)
        place = int(np.searchsorted(keys, np.uint64(hashed) << WORD_BITS))
        return place if place < len(keys) and keys[place] >> WORD_BITS == hashed else None

    @cached_property
    def _known(self) -> Flags:
        return self._held_then(OWN_BITS + OTHER_BITS)

    @cached_property
    def _reworded(self) -> Flags:
        return self._known & ~self._held_then(OTHER_BITS)

    @cached_property
    def _steady(self) -> Flags:
        same, same_own_words = self._held_then(0), self._known & ~self._reworded
        return same if same.sum() >= (1 - _MOST_EDITED) * same_own_words.sum() else same_own_words

    @cached_property
    def _untouched(self) -> Flags:
        untouched = self._steady.copy()
        for differs in self._differing_cells.values():
            if differs.sum() <= _MOST_EDITED * self._steady.sum():
                untouched &= ~differs
        return untouched

    @cached_property
    def _differing_cells(self) -> dict[str, Flags]:
        """Marks, for each column that both days have, the steady rows that have another value in it."""
        then, now = self._then, self.now
        if not len(then.keys):
            return {}
        ignored = np.uint64(OTHER_BITS)
        places = np.searchsorted(then.keys, now.keys >> ignored << ignored).clip(max=len(then.keys) - 1)
        before = dict(zip(then.columns, then.cells, strict=True))
        today = zip(now.columns, now.cells, strict=True)
        return {name: self._steady & (cells != before[name][places]) for name, cells in today if name in before}

    @cached_property
    def _arrivals(self) -> dict[int, str]:
        """The id of each row that is new or has other words, by its text."""
        return dict(zip(self._texts(self.now)[~self._steady].tolist(), self._named(~self._steady), strict=True))

    @cached_property
    def _texts_then(self) -> Keys:
        return self._texts(self._then)

    def _texts(self, snapshot: Snapshot) -> Keys:
        """Returns a hash of each row's own text, from as many bits as both days have."""
        own_words = snapshot.keys >> np.uint64(OTHER_BITS) & np.uint64(2**OWN_BITS - 1)
        return own_words << np.uint64(8) | (snapshot.cells[0] if self._then.columns else np.uint64(0))

    def _held_then(self, ignored_bits: int) -> Flags:
        return _are_among(self.now.keys >> np.uint64(ignored_bits), self._then.keys >> np.uint64(ignored_bits))


def _are_among(keys: Keys, in_order: Keys) -> Flags:
    """`np.isin` would sort them all again."""
    return np.asarray(np.searchsorted(in_order, keys, "right") > np.searchsorted(in_order, keys))


def recorded_snapshot(recording: Path | None, digest: str | None = None) -> Snapshot | None:
    """Returns the snapshot that `record` keeps for all its proofs. A stored file that relies on it has its digest."""
    path = recording / RECORDED_ROWS if recording else None
    snapshot = made_once("recorded rows", path, lambda: read_snapshot(path)) if path and path.exists() else None
    if digest and (snapshot is None or snapshot.digest != digest):
        lack = f"{path} is missing, or of another day" if path else "the config names no recording under [run]"
        raise InputError(
            f"this proof was recorded with a snapshot of the corpus, but {lack}.",
            "Restore it from version control, or record again: searchproof record --accept",
        )
    return snapshot
