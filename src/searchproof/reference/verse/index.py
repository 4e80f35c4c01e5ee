"""The SQLite FTS5 index of a corpus, cached on disk by a hash of what it indexes."""

import hashlib
import os
import secrets
import sqlite3
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from searchproof.core.version import __version__
from searchproof.core.words import words
from searchproof.files.cache import cache_folder
from searchproof.reference.verse.fold import Fold, plain

Form = Literal["words", "keys", "initials"]

_SCHEMA_VERSION = 1  # part of the hash, so an index of another schema is never opened
_LONG_RUN = 400  # characters
_KEPT = 16  # indexes in the cache
# Each field of each row is an entry, numbered `row * fields + field`, so entries sort in corpus order. Words are
# split before SQLite sees them, and its ascii tokenizer leaves every other script alone.
_SCHEMA = "CREATE TABLE entries (entry INTEGER PRIMARY KEY, words TEXT, keys TEXT, initials TEXT)"
_INDEXES = """
    CREATE INDEX whole ON entries (words);
    CREATE VIRTUAL TABLE by_words USING fts5(words, content=entries, content_rowid=entry, tokenize=ascii);
    CREATE VIRTUAL TABLE by_keys USING fts5(keys, content=entries, content_rowid=entry, tokenize=ascii);
    INSERT INTO by_words (by_words) VALUES ('rebuild'), ('optimize');
    INSERT INTO by_keys (by_keys) VALUES ('rebuild'), ('optimize');
"""
_STEMS = """
    CREATE VIRTUAL TABLE temp.by_stems USING fts5(words, content='', tokenize='porter ascii');
    INSERT INTO by_stems (rowid, words) SELECT entry / {fields}, group_concat(words, ' ') FROM entries GROUP BY 1;
"""


class IndexedField(NamedTuple):
    """A field of a row, in which something was found."""

    row: int
    field: int
    words: str
    starts: bool  # whether it starts with what was sought
    length: int  # in the form that was searched


class TextIndex:
    """Safe to share between threads."""

    def __init__(self, columns: Sequence[Sequence[str]], fold: Fold) -> None:
        self.fields = len(columns)
        path = cache_folder("verse") / f"{_digest(columns, fold)}.sqlite"
        self._db = _cached(path) or _keep(_build(columns, fold), path)
        self._lock, self._stemmed = threading.Lock(), False

    def equal_to(self, text: str) -> list[IndexedField]:
        """The entries that have these words and no others."""
        found = self._ask("SELECT entry FROM entries WHERE words = ? ORDER BY entry", text)
        return [IndexedField(n // self.fields, n % self.fields, text, True, len(text)) for (n,) in found]

    def holding(self, form: Form, run: str, rows: int = -1) -> list[IndexedField]:
        """Entries with this run in them, enough for so many rows: those that start with it, then the shortest."""
        if len(run) > _LONG_RUN:
            found = self._holding_long_run(form, run)[: rows * self.fields if rows >= 0 else None]
        else:
            found = self._holding_short_run(form, run, rows * self.fields)
        return [
            IndexedField(n // self.fields, n % self.fields, text, bool(starts), size) for n, text, starts, size in found
        ]

    def _holding_short_run(self, form: Form, run: str, most: int) -> list[Any]:
        if form == "initials":
            where, sought, start = "instr(initials, ?1)", run, run
        else:  # a word holds only letters, marks and digits, so nothing in the run can end the quotes
            where, sought, start = f"entry IN (SELECT rowid FROM by_{form}(?1))", f'"{run}"', run + " "
        return self._ask(
            f"SELECT entry, words, instr({form} || ' ', ?2) = 1 AS starts, length({form}) AS length"
            f" FROM entries WHERE {where} ORDER BY starts DESC, length, entry LIMIT ?3",
            sought,
            start,
            most,
        )

    def _holding_long_run(self, form: Form, run: str) -> list[Any]:
        """SQLite's time goes by the run's length times the row's. So it finds the start, and Python checks the rest."""
        if form == "initials":
            where, sought, gap = "instr(initials, ?1)", run[:_LONG_RUN], ""
        else:
            where, sought, gap = f"entry IN (SELECT rowid FROM by_{form}(?1))", f'"{" ".join(run.split()[:8])}"', " "
        sql = f"SELECT entry, words, {form} FROM entries WHERE length({form}) >= ?2 AND {where}"
        found = [
            (entry, its_words, place == 0, len(text))
            for entry, its_words, text in self._ask(sql, sought, len(run))
            if (place := f"{gap}{text}{gap}".find(f"{gap}{run}{gap}")) >= 0
        ]
        return sorted(found, key=lambda entry: (not entry[2], entry[3], entry[0]))

    def about(self, keywords: Sequence[str], rows: int) -> list[tuple[int, float]]:
        """Rows by BM25 over English stems, best first. Only prose needs this index, so it is made on first use."""
        with self._lock:
            if not self._stemmed:
                self._db.executescript(_STEMS.format(fields=self.fields))
                self._stemmed = True
        sql = "SELECT rowid, -rank FROM by_stems(?) ORDER BY rank, rowid LIMIT ?"
        return self._ask(sql, " OR ".join(f'"{word}"' for word in keywords), rows)

    def words(self) -> list[str]:
        """Each field of each row, in order."""
        return [text for (text,) in self._ask("SELECT words FROM entries ORDER BY entry")]

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _ask(self, sql: str, *values: object) -> list[Any]:
        with self._lock:
            return self._db.execute(sql, values).fetchall()


def _digest(columns: Sequence[Sequence[str]], fold: Fold) -> str:
    digest = hashlib.sha256(repr((_SCHEMA_VERSION, __version__, unicodedata.unidata_version, fold.rules)).encode())
    for column in columns:
        digest.update(repr(list(map(len, column))).encode())
        for text in column:
            digest.update(text.encode(errors="surrogatepass"))
    return digest.hexdigest()


def _entries(columns: Sequence[Sequence[str]], fold: Fold) -> Iterator[tuple[int, str, str, str]]:
    for entry, text in enumerate(text for row in zip(*columns, strict=True) for text in row):
        its_words = words(text)
        yield entry, " ".join(its_words), fold(its_words), "".join([plain(word)[:1] for word in its_words])


def _build(columns: Sequence[Sequence[str]], fold: Fold) -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", check_same_thread=False)
    db.execute(_SCHEMA)
    db.executemany("INSERT INTO entries VALUES (?, ?, ?, ?)", _entries(columns, fold))
    db.executescript(_INDEXES)
    return db


def _cached(path: Path) -> sqlite3.Connection | None:
    """None if it is missing or damaged."""
    with suppress(OSError, sqlite3.Error):
        db = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True, check_same_thread=False)
        with suppress(sqlite3.Error):
            db.execute("PRAGMA cache_size = -131072")  # KiB
            if db.execute("PRAGMA quick_check").fetchone() == ("ok",) and db.execute("SELECT 1 FROM entries"):
                with suppress(OSError):
                    os.utime(path)
                return db
        db.close()
    return None


def _keep(db: sqlite3.Connection, path: Path) -> sqlite3.Connection:
    """Copy the index to the cache if that can be done, and drop the ones longest unused."""
    temporary = path.with_suffix(f".{secrets.token_hex(4)}.tmp")
    with suppress(OSError, sqlite3.Error):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(temporary)) as copy:
                db.backup(copy)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
        for old in sorted(path.parent.iterdir(), key=lambda file: file.stat().st_mtime)[:-_KEPT]:
            old.unlink()
    return db
