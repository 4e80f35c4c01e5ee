"""The shop's rows that must not fail: ordinary days, harmless changes, and outages."""

import random
import zlib
from collections.abc import Callable

import numpy as np

from scoreboard.rows import harmless, outage
from scoreboard.shop.catalogue import Product, repriced
from scoreboard.shop.engine import Build, Hit

_DAYS = 30
_chance = random.Random(0)


def _with_new_rows(products: list[Product]) -> list[Product]:
    return products + [row | {"id": f"new-{row['id']}", "title": f"{row['title']} Mark Two"} for row in products[::100]]


def _rescored(change: Callable[[float], float]) -> Build:
    return Build(hit=lambda hit: hit | {"score": change(hit["score"])})


def _sometimes_nothing(hits: list[Hit]) -> list[Hit]:
    return [] if _chance.random() < 0.01 else hits


def _down(hits: list[Hit]) -> list[Hit]:
    raise ConnectionRefusedError("the shop is down")


def _stamped(products: list[Product]) -> list[Product]:
    return [product | {"exported": "Tuesday morning", "updated": "2026-12-01T08:00:00Z"} for product in products]


# fmt: off
HARMLESS = [
    harmless("same-day", "nothing has changed", Build()),
    harmless("new-rows", "1% of the rows are new", Build(export=_with_new_rows)),
    harmless("three-percent", "two days' churn", Build(), day=2),
    harmless("withdrawn", "8 rows left the corpus and the index", Build(export=lambda rows: rows[8:])),
    harmless("sold-out", "2% of the rows went out of stock",
             Build(export=lambda rows: [row if n % 50 else row | {"in_stock": False} for n, row in enumerate(rows)])),
    harmless("popularity-refreshed", "every view count is new, and some prices",
             Build(export=lambda rows: repriced(rows, random.Random(5)))),
    harmless("popularity-reset", "view counts start again, in another order",
             Build(export=lambda rows: [row | {"views": 1 + zlib.crc32(row["id"].encode()) % 200} for row in rows])),
    harmless("reindexed", "the same rows are indexed in another order", Build(rows=lambda rows: rows[::-1])),
    harmless("export-reordered", "the export is sorted by category",
             Build(export=lambda rows: sorted(rows, key=lambda row: row["category"]))),
    harmless("export-stamped", "the export has two new columns", Build(export=_stamped)),
    harmless("float32", "scores are kept in single precision", _rescored(lambda score: float(np.float32(score)))),
    harmless("rescaled", "an upgrade divides every score by 2.2", _rescored(lambda score: score / 2.2)),
    harmless("field-added", "hits have a new field", Build(hit=lambda hit: hit | {"badge": "new"})),
    harmless("cached", "a cache is keyed by the whole request", Build(cache_key=repr)),
    harmless("always-flaky", "one answer in a hundred is empty, as it was when recorded",
             Build(ranking=_sometimes_nothing), day=1, from_the_start=True),
]

OUTAGES = [
    outage("shop-down", "every connection is refused", Build(ranking=_down)),
    outage("export-cut-short", "the export, and the index made from it, have a third of the rows",
           Build(export=lambda rows: rows[:len(rows) // 3])),
]
# fmt: on

MONTH = [
    harmless(f"day-{day}", f"{day} days of churn, against one recording", Build(), day=day)
    for day in range(1, _DAYS + 1)
]
