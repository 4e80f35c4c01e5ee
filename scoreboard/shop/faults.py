"""The shop's faults that the diagnosis was tuned on. Each has the finding that points at it, and what else is true."""

import math
import re
import zlib
from collections.abc import Callable
from itertools import count, pairwise

from scoreboard.rows import Cause, fault, lacks, told, trait, unchanged
from scoreboard.shop.catalogue import Product, after, first_day
from scoreboard.shop.engine import SYNONYMS, WEIGHTS, Build, Hit, Request

ABSENT = [told("not-indexed"), told("new-rows-missing"), told("edited-rows-missing")]
_IN_STOCK = [product["id"] for product in first_day() if product["in_stock"]]
_THREE = _IN_STOCK[20:900:400]
_turns = count()


def without(is_gone: Callable[[Product], bool]) -> Build:
    return Build(rows=lambda rows: [row for row in rows if not is_gone(row)])


def allowing(**overrides: Callable[[Product, Request], object]) -> Build:
    """Returns the shop with some of its three filters replaced."""
    filters = {
        "stock": lambda product, _: product["in_stock"],
        "store": lambda product, request: product["store"] == request["store"],
        "category": lambda product, request: request["category"] in (None, product["category"]),
    } | overrides
    return Build(allowed=lambda product, request: all(test(product, request) for test in filters.values()))


def number_of(product: Product) -> int:
    return int(product["id"].removeprefix("sku-"))


def _pinned(hits: list[Hit]) -> list[Hit]:
    promoted = next(product for product in first_day() if product["id"] == _IN_STOCK[5])
    return [
        {"id": promoted["id"], "score": 999.0, "title": promoted["title"]},
        *(hit for hit in hits if hit["id"] != promoted["id"]),
    ]


def _one_stale_replica(hits: list[Hit]) -> list[Hit]:
    return hits if next(_turns) % 3 else [hit for hit in hits if zlib.crc32(hit["id"].encode()) % 4]


# fmt: off
TUNED = [
    fault("three-rows-lost", "three products never reached the index",
          without(lambda row: row["id"] in _THREE), told("not-indexed"), _THREE),
    fault("category-lost", "the garden feed failed to load",
          without(lambda row: row["category"] == "garden"), trait(field="category", value="garden"), also=ABSENT),
    fault("shard-lost", "one shard of four is down, and the engine hides it",
          without(lambda row: number_of(row) % 4 == 1), trait(divisor=4), also=ABSENT),
    fault("dear-rows-lost", "a price over 300 overflows, and the row is dropped",
          without(lambda row: row["price"] > 300), trait(field="price", last=None), also=ABSENT),
    fault("indexer-stopped", "the index is a week behind the catalogue",
          Build(export=lambda _: list(after(8)), rows=lambda _: list(after(1))), told("not-indexed"),
          also=[*ABSENT, told("unknown-ids"), told("stale-text"), told("in-stock"), told("shared-trait")]),
    fault("ids-off-by-one", "every row has the id of the one before it",
          Build(rows=lambda rows: [later | {"id": row["id"]} for row, later in pairwise(rows)]), told("shifted-ids"),
          also=[told("wrong-ids"), told("stale-text"), told("filter-broken"), told("in-stock")]),
    fault("batch-twice", "a retried batch was indexed twice",
          Build(rows=lambda rows: rows + rows[100:300]), told("duplicate-hits"), also=[trait(by="row")]),
    fault("typos-off", "typo tolerance was switched off", Build(typos=False), lacks("typos")),
    fault("stemmer-off", "the stemmer is gone", Build(stem=unchanged), lacks("stemming")),
    fault("folding-off", "accents are no longer folded", Build(fold=unchanged), lacks("accents")),
    fault("lower-case-off", "nothing is lower-cased", Build(lower=unchanged), lacks("case"), also=[lacks("synonyms")]),
    fault("prefixes-off", "the last word is no longer a prefix", Build(prefixes=False), lacks("prefixes")),
    fault("every-word", "OR became AND", Build(every_word=True), lacks("extra-words")),
    fault("models-unjoined", "a model number is indexed only in its parts",
          Build(split=lambda text: re.findall(r"\w+", text)), lacks("model-numbers")),
    fault("digits-dropped", "the tokenizer keeps only letters",
          Build(split=lambda text: re.findall(r"[a-z]+", text)), lacks("digits"), also=[lacks("model-numbers")]),
    fault("one-synonym-lost", "couch no longer finds a sofa",
          Build(synonyms={typed: meant for typed, meant in SYNONYMS.items() if typed != "couch"}), lacks("synonyms")),
    fault("description-unsearched", "the description is no longer searched",
          Build(weights={name: weight for name, weight in WEIGHTS.items() if name != "description"}),
          lacks("field:description")),
    fault("text-cut", "only the first 20 words of a field are indexed",
          Build(indexed=lambda text: " ".join(text.split()[:20])), lacks("long-texts")),
    fault("query-cut", "only the first four words of a query are read",
          Build(query=lambda query: " ".join(query.split()[:4])), lacks("long-queries", limit=4)),
    fault("title-boost-lost", "the title weighs less than the description",
          Build(weights=WEIGHTS | {"title": 0.5, "description": 2}),
          told("what-rose", by="field", to="description")),
    fault("popularity-runaway", "views are multiplied in, and not their logarithm",
          Build(boost=lambda product: math.sqrt(product["views"])),
          told("what-rose", field="views", direction="higher")),
    fault("margin-boost", "dear products are boosted",
          Build(boost=lambda product: product["price"]), told("what-rose", field="price", direction="higher")),
    fault("one-product-pinned", "a promotion applies to every query",
          Build(ranking=_pinned), told("dominant-hit"), [_IN_STOCK[5]], also=[told("filter-broken")]),
    fault("worst-first", "hits are sorted by rising score",
          Build(ranking=lambda hits: hits[::-1]), told("out-of-order"), also=[told("ranking", hint="reversed-sort")]),
    fault("stock-filter-lost", "what is sold out is shown",
          allowing(stock=lambda *_: True), told("in-stock")),
    fault("store-filter-lost", "every store sees the others' products",
          allowing(store=lambda *_: True), told("filter-broken")),
    fault("cache-ignores-store", "a cache's key leaves out the store",
          Build(cache_key=lambda request: repr(request | {"store": ""})), told("cache", ignores=["store"]),
          also=[told("filter-broken")]),
    fault("cache-by-start", "a cache is keyed by the first twelve characters",
          Build(cache_key=lambda request: repr(request | {"query": request["query"][:12]})),
          told("cache", ignores=["text"])),
    fault("pages-overlap", "the second page starts one hit early",
          Build(page=lambda offset, k: slice(max(0, offset - 1), max(0, offset - 1) + k)), told("paging-broken")),
    fault("titles-cut", "a column holds only 30 characters",
          Build(hit=lambda hit: hit | {"title": hit["title"][:30]}), told("stale-text")),
    fault("stale-replica", "one replica of three lacks a quarter of the rows",
          Build(ranking=_one_stale_replica), Cause(("unrepeatable", "flaky"))),
]
# fmt: on
