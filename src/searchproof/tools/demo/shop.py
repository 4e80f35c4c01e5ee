"""The demo's shop: an invented catalogue, its log of searches, and its search before and after a bad release."""

import sqlite3
from functools import cache
from itertools import product
from typing import NamedTuple

from searchproof.core.words import words

LOST_CATEGORY = "mice"

_BRANDS = ("Alder", "Brisa", "Corvo", "Dunlin", "Eland")
_FINISHES = ("black", "white", "silver", "navy")
_GOODS = {
    "headphones": "wireless headphones",
    "keyboards": "mechanical keyboard",
    "mice": "optical mouse",
    "kettles": "steel kettle",
    "lamps": "desk lamp",
    "backpacks": "laptop backpack",
}
_SOLD_OUT = 7  # one product in so many


class Product(NamedTuple):
    id: str
    title: str
    category: str
    in_stock: bool


def catalogue() -> list[Product]:
    return [
        Product(f"sku-{number}", f"{brand} {_GOODS[category]}, {finish}", category, number % _SOLD_OUT > 0)
        for number, (category, brand, finish) in enumerate(product(_GOODS, _BRANDS, _FINISHES), 101)
    ]


def searches() -> dict[str, int]:
    """Returns how often each query is typed. As in any log, a few short ones are most of it."""
    goods = [name.split()[-1] for name in _GOODS.values()]
    queries = [*goods, *(f"{brand.lower()} {name}" for brand in _BRANDS for name in goods)]
    return {query: 1000 // rank for rank, query in enumerate(queries, 1)}


def sound(query: str, k: int) -> list[dict[str, str]]:
    return _search(query, k, "in_stock")


def released(query: str, k: int) -> list[dict[str, str]]:
    """The stock filter is gone, and one category never reached the index."""
    return _search(query, k, f"category != '{LOST_CATEGORY}'")


def _search(query: str, k: int, condition: str) -> list[dict[str, str]]:
    every_word = " ".join(f'"{word}"' for word in words(query)) or '""'
    statement = f"SELECT id, title FROM products(?) WHERE {condition} ORDER BY rank, id LIMIT ?"
    return [{"id": sku, "text": title} for sku, title in _index().execute(statement, (every_word, k))]


@cache
def _index() -> sqlite3.Connection:
    database = sqlite3.connect(":memory:", check_same_thread=False)
    database.execute(
        "CREATE VIRTUAL TABLE products USING fts5(id UNINDEXED, title, category UNINDEXED, in_stock UNINDEXED)"
    )
    database.executemany("INSERT INTO products VALUES (?, ?, ?, ?)", catalogue())
    return database
