"""Decides what became of the writes that no probe saw. An approximate index may miss an item that it holds."""

from collections.abc import Sequence

import numpy as np

from searchproof.core.errors import TargetError
from searchproof.core.loop import wait
from searchproof.core.search import Vectors, as_text
from searchproof.core.stats import is_more_often
from searchproof.proofs.knee.data.filling import NO_SUCH_ROUTE, direction
from searchproof.proofs.knee.writes.history import NEVER, History, ItemVersion, Write
from searchproof.proofs.knee.writes.probes import TOP, WriteProber, places_that_count
from searchproof.runner.progress import progress
from searchproof.targets.protocols import VectorStore

_CONTROLS = 1000
_TRIES = 3
_SAME_VECTOR = 0.98  # the cosine that a stored copy keeps after quantising


class Auditor:
    """A write is lost if the collection, read without its index, lacks it.

    One that is stored and cannot be found is only unreachable, unless that happens to new items clearly more often
    than to those that were there before.
    """

    def __init__(self, store: VectorStore, history: History) -> None:
        self._store, self._history = store, history
        self._written = self._unreachable = 0
        self._controls: tuple[int, int] | None = None  # how many older items could not be found, and of how many

    def settle(self, writes: Sequence[Write], prober: WriteProber) -> None:
        """Gives a fate to each of the prober's unseen writes. Raises `TargetError` if the target will not say."""
        self._written += sum(write.kind != "delete" and write.acknowledged < NEVER for write in writes)
        if not prober.unseen:
            return
        with progress("Looking for writes that did not show"):
            self._store.wait_until_indexed()
            wait(prober.probe_unseen())
            unseen = [write for write in prober.unseen if not self._shows(write, prober)]
            suspects = [write for write in unseen if write.kind != "delete"]
            stored = self._read_back({write.item for write in suspects}) if suspects else {}
            for write in unseen:
                is_there = write.kind != "delete" and (stored is None or _holds(stored, write))
                write.fate = "unreachable" if is_there else "lost"
            unreachable = [write for write in suspects if write.fate == "unreachable"]
            self._unreachable += len(unreachable)
            if unreachable and is_more_often(self._unreachable, self._written, *self._missed_controls(prober)):
                for write in unreachable:
                    write.fate = "lost"

    def _shows(self, write: Write, prober: WriteProber) -> bool:
        """Asks once more, and this time a failure to answer is an outage, not a lost write."""
        found = wait(prober.finds(write.item, write.vector, among=places_that_count(write)))
        if found != (write.kind == "delete"):
            write.seen = write.probed
        return write.seen < NEVER

    def _read_back(self, items: set[int]) -> dict[str, Vectors] | None:
        """Returns the stored vectors of these items, or None if the target cannot list what it holds."""
        wanted, stored = set(map(str, items)), dict[str, Vectors]()
        try:
            for block in self._store.scroll():
                ids = map(as_text, block.ids)
                stored |= {item: vector for item, vector in zip(ids, block.vectors, strict=True) if item in wanted}
        except TargetError as error:
            if error.kind not in NO_SUCH_ROUTE:
                raise
            return None
        return stored

    def _missed_controls(self, prober: WriteProber) -> tuple[int, int]:
        if self._controls is None:
            history = self._history
            size = len(history.corpus)
            controls = list(history.rows(range(max(len(history.changed_rows), size - _CONTROLS), size)))
            self._controls = sum(not _can_be_found(version, prober) for version in controls), len(controls)
        return self._controls


def _can_be_found(version: ItemVersion, prober: WriteProber) -> bool:
    """Held to the stricter of the probes' two tests, so that the controls do not look easier to find."""
    return any(wait(prober.finds(version.item, version.vector, among=TOP)) for _ in range(_TRIES))


def _holds(stored: dict[str, Vectors], write: Write) -> bool:
    if (vector := stored.get(str(write.item))) is None:
        return False
    one, other = direction(np.stack([vector, write.vector]))
    return write.kind == "insert" or float(one @ other) > _SAME_VECTOR
