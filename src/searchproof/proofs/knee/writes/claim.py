"""Keeps two runs from writing to one collection, wherever they run and whatever they call it.

Each run inserts an item with an id of its own, and only then counts. Of two runs, the later one therefore counts both
items, and withdraws before it has changed anything else.
"""

import secrets
import time
from contextlib import suppress

from searchproof.core.errors import InputError, TargetError
from searchproof.proofs.knee.data.filling import await_count
from searchproof.proofs.knee.writes.history import History
from searchproof.targets.protocols import Items, VectorStore

_IDS = range(2**30, 2**31 - 1)  # above those of any corpus, and within a 32-bit column


def claim(store: VectorStore, history: History, limit_s: float, name: str) -> None:
    """Leaves the claim in the collection, for a restore to delete. Raises if another run has one there."""
    size, marker = len(history.corpus), history.add_marker(secrets.choice(_IDS))
    with suppress(TargetError):  # if writes fail, the stage's own will show it
        store.insert(Items([marker.item], marker.vector[None], {key: [value] for key, value in marker.fields.items()}))
    time.sleep(limit_s)
    if await_count(store, size + 1, limit_s).count > size + 1:
        store.delete([marker.item])
        history.new_items.clear()  # nothing is left to restore
        raise InputError(
            f"another run is writing to the collection of {name}.", "Let it finish, or name another collection."
        )
