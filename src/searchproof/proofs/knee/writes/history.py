"""Chooses each write, and remembers what the collection may hold at any moment. Times are readings of one clock."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from searchproof.core.search import Vectors
from searchproof.proofs.knee.data.blocks import NumberedRows
from searchproof.proofs.knee.data.filling import storable
from searchproof.proofs.knee.data.synthetic import Synthetic

NEVER = math.inf
_NOISE = 0.2  # of a file's own spread, added to one of its rows to make a new item
_FEWEST_ROWS = 64


@dataclass(eq=False, slots=True)
class Write:
    """One insert, replacement or delete, and what the probes saw of it."""

    kind: Literal["insert", "replace", "delete"]
    item: int
    vector: Vectors  # the new one; for a delete, the one that is to go
    fields: dict[str, Any]
    due: float
    sent: float = NEVER
    acknowledged: float = NEVER
    error: str | None = None
    probed: float = -NEVER  # when a probe was last started; `NEVER` while one is under way
    missed: float = -NEVER  # when the last probe that showed no effect was sent
    seen: float = NEVER  # when the first that showed its effect was sent
    fate: Literal["lost", "unreachable"] | None = None  # if it was never seen: not carried out, or only hard to find
    returned: int = 0  # for a delete, the answers that held the item after the limit

    @property
    def counts_from(self) -> float:
        """The moment from which the limit on freshness runs. A write that went astray is reported, and not scored."""
        return NEVER if self.fate and self.kind != "delete" else self.acknowledged


@dataclass(eq=False, slots=True)
class ItemVersion:
    """An item between two writes. One of the original rows was begun by none."""

    item: int
    vector: Vectors
    fields: dict[str, Any]
    begun_by: Write | None = None
    ended_by: Write | None = None


class History:
    """The oldest items go first, as they do under a retention rule.

    From the first insert until the collection is restored, it holds at least one item more than it did. So a run
    that was killed always leaves a count that a later `--skip-insert` refuses.
    """

    def __init__(self, corpus: NumberedRows, seed: int) -> None:
        self.corpus, self._seed = corpus, seed
        self.changed_rows: list[Write] = []  # the write that ended each original row, from row 0 on
        self.versions: list[ItemVersion] = []  # those that were written, and may still be found
        self.new_items: dict[int, dict[str, Any]] = {}  # the fields of every id that was ever inserted
        self.deleted: dict[int, Write] = {}
        self._originals, self._written, self._spare = deque[ItemVersion](), deque[ItemVersion](), deque[ItemVersion]()
        self._made = self._writes = self._surplus = 0

    @property
    def turnover(self) -> float:
        """The share of the original items that have been replaced or deleted."""
        return len(self.changed_rows) / len(self.corpus)

    def prepare(self, writes: int, forget_before: float) -> None:
        """Reads all that so many writes may need, and drops the versions whose end was acknowledged long ago."""
        self.versions = [
            version
            for version in self.versions
            if version.ended_by is None or version.ended_by.acknowledged >= forget_before
        ]
        start = len(self.changed_rows) + len(self._originals)
        self._originals += self.rows(range(start, min(len(self.changed_rows) + writes, len(self.corpus))))
        while len(self._spare) < writes:
            self._spare += self._new_versions(max(_FEWEST_ROWS, writes - len(self._spare)))

    def add_marker(self, item: int) -> ItemVersion:
        """Returns a new item that stays to the end. It is never acknowledged, so answers may have it or lack it."""
        self._spare += self._new_versions(_FEWEST_ROWS)
        new = self._spare.popleft()
        marker = replace(new, item=item, begun_by=Write("insert", item, new.vector, new.fields, -NEVER, sent=-NEVER))
        self.versions.append(marker)
        self.new_items[item] = marker.fields
        return marker

    def next_write(self, due: float) -> Write:
        """Every third write is a replacement. The others are inserts and deletes, as the size requires."""
        self._writes += 1
        replaces = self._writes % 3 == 0 and self._surplus >= 1
        old = self._take_oldest() if replaces or self._surplus >= 2 else None
        if old and not replaces:
            self._surplus -= 1
            self.deleted[old.item] = write = Write("delete", old.item, old.vector, old.fields, due)
        else:
            new = self._spare.popleft()
            if old:
                new.item, new.fields = old.item, old.fields
            else:
                self.new_items[new.item] = new.fields
            new.begun_by = write = Write("replace" if old else "insert", new.item, new.vector, new.fields, due)
            self.versions.append(new)
            self._written.append(new)
        if old:
            old.ended_by = write
            if old.begun_by is None:
                self.changed_rows.append(write)
        return write

    def acknowledge(self, write: Write, at: float) -> None:
        write.acknowledged = at
        if write.kind == "insert":
            self._surplus += 1

    def rows(self, numbers: range) -> Iterator[ItemVersion]:
        for block in replace(self.corpus, rows=numbers):
            for row, item in enumerate(map(int, block.ids)):
                fields = {name: storable(values[row]) for name, values in block.fields.items()}
                yield ItemVersion(item, block.vectors[row].copy(), fields)

    def _take_oldest(self) -> ItemVersion | None:
        """An item whose own write has not been seen is left alone, or that write could never be judged."""
        if self._originals:
            return self._originals.popleft()
        for place, version in enumerate(self._written):
            if version.begun_by and version.begun_by.seen < NEVER:
                del self._written[place]
                return version
        return None

    def _new_versions(self, most: int) -> list[ItemVersion]:
        """The generator has as many more as are wanted. A file has not, so its own rows are moved a little."""
        size = len(self.corpus)
        first = size + self._made
        if isinstance(self.corpus.source, Synthetic):
            versions = list(self.rows(range(first, first + most)))
        else:
            start = (self._made + size // 2) % size  # far from the rows that are being replaced
            versions = list(self.rows(range(start, min(start + most, size))))
            vectors = np.stack([version.vector for version in versions])
            noise = np.random.RandomState([self._seed % 2**32, self._made]).standard_normal(vectors.shape)
            moved = (vectors + _NOISE * vectors.std(axis=0) * noise).astype(np.float32)
            versions = [ItemVersion(first + row, moved[row], version.fields) for row, version in enumerate(versions)]
        self._made += len(versions)
        return versions
