"""Faults that were written down, with their causes, before the diagnosis had seen them.

Do not edit a row. One whose true finding it does not declare counts as missed. The diagnosis has seen them all by now.
"""

import re
import unicodedata
from dataclasses import replace

from scoreboard.rows import Cause, fault, lacks, told, trait
from scoreboard.shop.catalogue import Product, first_day
from scoreboard.shop.engine import WEIGHTS, Build, Hit, split
from scoreboard.shop.faults import ABSENT, allowing, number_of, without

_BRAND = first_day()[7]["brand"]
_SOLD = [product["id"] for product in first_day() if product["in_stock"]]
_RECALLED = [product for product in first_day() if product["in_stock"]][300:340]


def _is_recalled(product: Product) -> bool:
    return any(product["id"] == recalled["id"] for recalled in _RECALLED)


def _one_of_each_name(hits: list[Hit]) -> list[Hit]:
    first_of = {hit["title"].split()[0]: hit for hit in reversed(hits)}
    return [hit for hit in hits if first_of[hit["title"].split()[0]] is hit]


def _mangled(product: Product) -> Product:
    return product | {"title": product["title"].encode().decode("cp1252", "replace")}


def _without_marked_letters(text: str) -> str:
    return unicodedata.normalize("NFC", text).encode("ascii", "ignore").decode()


# fmt: off
_ROWS = [
    fault("brand-blocked", "a block list matches one brand by mistake",
          without(lambda row: row["brand"] == _BRAND), trait(field="brand", value=_BRAND), also=ABSENT),
    fault("outlet-unindexed", "the outlet's products go to the wrong index",
          without(lambda row: row["store"] == "outlet"), trait(field="store", value="outlet"),
          also=[*ABSENT, told("filter-incomplete")]),
    fault("bulk-load-stopped", "a bulk load stopped after 1,200 rows",
          without(lambda row: number_of(row) >= 2200), told("not-indexed"),
          also=[*ABSENT, trait(by="row")]),
    fault("unseen-rows-dropped", "a join with the view counts drops rows with under ten views",
          without(lambda row: row["views"] < 10), trait(field="views", first=None), also=ABSENT),
    fault("one-row-lost", "one product was rejected by the indexer",
          without(lambda row: row["id"] == _SOLD[777]), told("not-indexed"), [_SOLD[777]]),
    fault("deletes-ignored", "40 recalled products left the catalogue and stayed in the index",
          Build(export=lambda rows: [row for row in rows if not _is_recalled(row)], rows=lambda rows: rows + _RECALLED),
          told("unknown-ids")),
    fault("titles-mis-decoded", "the indexer reads UTF-8 as Windows-1252",
          Build(rows=lambda rows: [_mangled(row) for row in rows]), told("stale-text"),
          also=[lacks("accents"), lacks("case")]),
    fault("accents-deleted", "a letter with an accent is deleted, and not folded",
          Build(fold=_without_marked_letters), lacks("accents")),
    fault("synonyms-unloaded", "the file of synonyms was not deployed", Build(synonyms={}), lacks("synonyms")),
    fault("maker-unsearched", "the maker was left out of the new mapping",
          Build(weights={name: weight for name, weight in WEIGHTS.items() if name != "maker"}), lacks("field:maker")),
    fault("split-at-spaces", "the tokenizer splits only at white space",
          Build(split=str.split), lacks("punctuation"),
          also=[lacks("model-numbers"), lacks("digits"), lacks("long-texts")]),
    fault("plurals-only", "a lighter stemmer takes off nothing but s",
          Build(stem=lambda word: re.sub(r"(?<=\w{3})s$", "", word)), lacks("stemming")),
    fault("query-box-limit", "the front end cuts a query at 24 characters",
          Build(query=lambda query: query[:24]), lacks("long-queries")),
    fault("short-tokens-dropped", "the tokenizer drops tokens of under five characters",
          Build(split=lambda text: [word for word in split(text) if len(word) >= 5]), lacks("digits"),
          also=[lacks("model-numbers"), lacks("prefixes"), lacks("synonyms")]),
    fault("cheap-first", "an experiment divides each score by the price",
          Build(boost=lambda product: 1 / product["price"]), told("what-rose", field="price", direction="lower")),
    fault("campaign-left-on", "a campaign still triples the score of audio products",
          Build(boost=lambda product: Build().boost(product) * (3 if product["category"] == "audio" else 1)),
          told("what-rose", field="category", value="audio")),
    fault("collapsed-by-brand", "variants are collapsed by brand, and not by product",
          Build(ranking=_one_of_each_name), Cause(("crowded-out", "filter-incomplete", "what-rose"))),
    fault("stock-filter-inverted", "the stock filter keeps what is sold out",
          allowing(stock=lambda product, _: not product["in_stock"]), told("in-stock"),
          also=[told("filter-incomplete")]),
    fault("first-page-only", "every page is the first",
          Build(page=lambda _, k: slice(0, k)), told("paging-broken")),
    fault("cache-ignores-offset", "a cache's key leaves out the offset",
          Build(cache_key=lambda request: repr(request | {"offset": 0})), told("paging-broken"),
          also=[told("cache")]),
]
# fmt: on

_MISSED = ("collapsed-by-brand", "stock-filter-inverted", "short-tokens-dropped")
FROZEN = [replace(row, is_a_known_miss=row.name in _MISSED) for row in _ROWS]
