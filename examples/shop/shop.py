"""A shop's search, on SQLite's full-text index, and a careless copy of it."""

import csv
import re
import sqlite3
from pathlib import Path

database = sqlite3.connect(":memory:", check_same_thread=False)
database.execute(
    "create virtual table products using fts5"
    "(id unindexed, title, store unindexed, category unindexed, price unindexed, in_stock unindexed)"
)
with Path(__file__).with_name("products.csv").open(encoding="utf-8", newline="") as stream:
    database.executemany("insert into products values (?, ?, ?, ?, ?, ?)", list(csv.reader(stream))[1:])


def search(query: str, k: int, store: str, category: str | None = None, offset: int = 0) -> list[dict]:
    return _find("store = :store and in_stock = 'true'", query, k=k, store=store, category=category, offset=offset)


def careless(query: str, k: int, store: str, category: str | None = None, offset: int = 0) -> list[dict]:
    return _find("(store = :store or id = 'n1')", query, k=k, store=store, category=category, offset=offset)


def _find(condition: str, query: str, **values: object) -> list[dict]:
    every_word = " ".join(f'"{word}"' for word in re.findall(r"\w+", query)) or '""'
    rows = database.execute(
        f"select id, title, -rank from products(:words) where {condition}"
        " and (:category is null or category = :category) order by rank, id limit :k offset :offset",
        {"words": every_word, **values},
    )
    return [{"id": product, "title": title, "score": score} for product, title, score in rows]
