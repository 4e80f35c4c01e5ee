"""Generated rows, and SQLite's FTS5 over them as a target that says how much CPU it took.

The target reads its index from the working directory, and writes its time there when the process ends.
"""

import atexit
import json
import random
import re
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

_INDEX, _SECONDS = "index.db", "engine-seconds.txt"
_SMALL_WORDS = "the of and to in a is that for it as was with be by on not this are or from at which but have"
_ENDINGS = ("", "", "", "s", "ed", "ing", "er", "ly")
_spent: list[float] = []
_lock = threading.Lock()


class Prose:
    """Made-up words with English endings, as often as Zipf's law has them."""

    def __init__(self, seed: int, size: int = 60_000) -> None:
        self.rng = rng = random.Random(seed)
        syllables = [first + vowel + last for first in "bcdfghlmnprstvw" for vowel in "aeiou" for last in ("", *"nrt")]
        stems = ["".join(rng.choices(syllables, k=rng.randint(2, 3))) for _ in range(size // 2)]
        self._words = _SMALL_WORDS.split() + [rng.choice(stems) + rng.choice(_ENDINGS) for _ in range(size)]
        self._weights = list(accumulate(1 / rank for rank in range(2, 2 + len(self._words))))

    def words(self, count: int) -> str:
        return " ".join(self.rng.choices(self._words, cum_weights=self._weights, k=count))

    def sentences(self, count: int) -> str:
        return " ".join(f"{self.words(self.rng.randint(8, 25)).capitalize()}." for _ in range(count))


def passages(rows: int, seed: int = 0) -> Iterator[dict[str, Any]]:
    """Yields passages of about 120 words. One in three has typographer's quotes, which are not ASCII."""
    prose = Prose(seed)
    for n in range(rows):
        quote = f" “{prose.words(4)}” — {prose.rng.randint(1900, 2030)}." if n % 3 == 0 else ""
        yield {"id": f"p{n}", "title": prose.words(4).title(), "text": prose.sentences(7) + quote}


def products(rows: int, seed: int = 0) -> Iterator[dict[str, Any]]:
    """Yields products of about 400 bytes."""
    prose = Prose(seed)
    brands = [prose.words(2).title() for _ in range(200)]
    for n in range(rows):
        title = f"{prose.words(4).title()} {prose.rng.choice('ABQXZ')}{prose.rng.randint(100, 9999)}"
        stock = {"brand": prose.rng.choice(brands), "price": prose.rng.randint(100, 90_000) / 100}
        yield {"id": f"p{n}", "title": title, "text": prose.sentences(2), **stock}


def build(folder: Path, rows: Iterable[dict[str, Any]]) -> None:
    """Writes the rows to corpus.jsonl, and indexes their titles and texts."""
    index = open_index(folder)
    index.execute("CREATE VIRTUAL TABLE rows USING fts5(id UNINDEXED, title, text, tokenize='porter unicode61')")
    with index, (folder / "corpus.jsonl").open("w", encoding="utf-8") as corpus:
        for row in rows:
            corpus.write(json.dumps(row, ensure_ascii=False) + "\n")
            index.execute("INSERT INTO rows VALUES (?, ?, ?)", (row["id"], row.get("title", ""), row["text"]))
    index.close()


def search(query: str, k: int, boost: float = 1.0) -> list[dict[str, Any]]:
    """`boost` is the weight of the title."""
    with _lock:
        started = time.thread_time()
        hits = ask(_index(), query, k, boost)
        _spent.append(time.thread_time() - started)
    return hits


def boosted(query: str, k: int) -> list[dict[str, Any]]:
    return search(query, k, 3.0)


def ask(index: sqlite3.Connection, query: str, k: int, boost: float = 1.0) -> list[dict[str, Any]]:
    """It wants each of the query's three longest words, since common short ones would make a benchmark take an hour."""
    longest = sorted(dict.fromkeys(re.findall(r"\w+", query)), key=len)[-3:]
    every_word = " ".join(f'"{word}"' for word in longest) or '""'
    statement = "SELECT id, -bm25(rows, 0, ?, 1) AS score FROM rows WHERE rows MATCH ? ORDER BY score DESC LIMIT ?"
    return [{"id": row, "score": score} for row, score in index.execute(statement, (boost, every_word, k))]


def open_index(folder: Path) -> sqlite3.Connection:
    return sqlite3.connect(folder / _INDEX, check_same_thread=False)


def take_engine_seconds(folder: Path) -> list[float]:
    """Returns the CPU-seconds of each query that the engine answered in that folder since this was last asked."""
    path = folder / _SECONDS
    seconds = list(map(float, path.read_text().split())) if path.exists() else []
    path.unlink(missing_ok=True)
    return seconds


@cache
def _index() -> sqlite3.Connection:
    atexit.register(_write_seconds)
    return open_index(Path())


def _write_seconds() -> None:
    with Path(_SECONDS).open("a") as stream:
        print(*_spent, file=stream)
