"""The items as they were sent, in SQLite. The graphs are rebuilt from these."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from searchproof.core.errors import InputError, TargetError
from searchproof.core.search import Vectors
from searchproof.files.stored import check_format
from searchproof.files.writing import disk_errors
from searchproof.reference.vector.space import Fields, Space

FORMAT = 1
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE space (json TEXT NOT NULL);
    CREATE TABLE items (arrival INTEGER PRIMARY KEY, id INTEGER UNIQUE, vector BLOB NOT NULL, fields BLOB NOT NULL);
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class StoredVector(NamedTuple):
    id: int
    vector: Vectors
    fields: Fields


class Store:
    """In a folder, what `put` or `delete` has returned from survives a kill. With none, it is a temporary file."""

    def __init__(self, folder: Path | None) -> None:
        self._lock = threading.Lock()
        path = folder / "items.sqlite" if folder else None
        try:
            if path:
                with disk_errors(path):
                    path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path or "", timeout=2, check_same_thread=False)
            self._db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
            if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
                self._db.executescript(_SCHEMA)
            check_format(self._db.execute("PRAGMA user_version").fetchone()[0], path or Path(), "vector store", FORMAT)
        except sqlite3.Error as error:
            busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            remedy = "Stop the other server that uses it" if busy else "Restore it from a backup"
            raise InputError(f"{path} cannot be opened: {error}.", f"{remedy}, or give another --data.") from None

    def space(self) -> Space | None:
        """That of the items, if there are any."""
        with self._transaction() as db:
            row = db.execute("SELECT json FROM space").fetchone()
        return msgspec.json.decode(row[0], type=Space) if row else None

    def put(self, space: Space, items: Sequence[StoredVector]) -> list[StoredVector]:
        """Keep all of them or none. Returns those that are new or changed, so a retry costs nothing."""
        changed = []
        with self._transaction() as db:
            db.execute("INSERT OR REPLACE INTO space (rowid, json) VALUES (1, ?)", [msgspec.json.encode(space)])
            for item in items:
                row = (item.id, item.vector.astype("<f4").tobytes(), msgspec.json.encode(item.fields))
                if not db.execute("SELECT 1 FROM items WHERE (id, vector, fields) = (?, ?, ?)", row).fetchone():
                    db.execute("INSERT OR REPLACE INTO items (id, vector, fields) VALUES (?, ?, ?)", row)
                    changed.append(item)
        return changed

    def delete(self, ids: Sequence[int]) -> int:
        """Returns how many of them were there."""
        with self._transaction() as db:
            return db.executemany("DELETE FROM items WHERE id = ?", [(item,) for item in ids]).rowcount

    def after(self, item: int, limit: int) -> list[StoredVector]:
        with self._transaction() as db:
            rows = db.execute("SELECT id, vector, fields FROM items WHERE id > ? ORDER BY id LIMIT ?", (item, limit))
            return [_stored(*row) for row in rows]

    def in_order_of_arrival(self) -> Iterator[StoredVector]:
        with self._transaction() as db:
            yield from (_stored(*row) for row in db.execute("SELECT id, vector, fields FROM items ORDER BY arrival"))

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.Error as error:
            raise TargetError("storage", f"the items could not be read or written: {error}.") from None


def _stored(item: int, vector: bytes, fields: bytes) -> StoredVector:
    return StoredVector(item, np.frombuffer(vector, "<f4"), msgspec.json.decode(fields))
