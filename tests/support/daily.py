"""A small shop whose ranking follows popularity, gated as the catalogue's guide has it."""

import math
import random
from functools import cache

import searchproof
from scoreboard.shop.catalogue import first_day
from scoreboard.shop.engine import Build, Shop
from tests.support.files import write, write_jsonl

CONFIG = """
live = true
corpus = { path = "products.jsonl", text_field = "title", where = "in_stock=true" }
run = { recording = "recording", proofs = ["recall.roundtrip", "rules", "contract.check"] }
rules = { sample = 300, every = { in-stock = "in_stock = true" } }
contract.suites.top.queries = "log.txt"
"""


def by_views(product):
    return 1 + 0.3 * math.log(product["views"])


@cache
def rows():
    return [row | {"store": "north"} for row in first_day() if row["family"] < 250]


def later(move=0.3, seed=1):
    """Every view count has moved, and one family in twenty-five has made way for a new one."""
    chance = random.Random(seed)
    kept = [row for row in rows() if row["family"] % 25 != 3]
    new = [row | {"store": "north"} for row in first_day() if 250 <= row["family"] < 260]
    return [row | {"views": max(1, round(row["views"] * chance.uniform(1 - move, 1 + move)))} for row in kept + new]


def site(products=None, *, scores=True, **build):
    """Exports the products, and returns the settings for a shop over them."""
    products = rows() if products is None else products
    write_jsonl("products.jsonl", products)
    shop = Shop(Build(**{"boost": by_views} | build), products)

    def search(query, k):
        return [hit if scores else hit["id"] for hit in shop.search(query, k)]

    return {"target": "shop", "targets": {"shop": {"function": search}}}


def lay_out(config=CONFIG):
    write("searchproof.toml", config)
    things = {word for row in rows() for word in row["title"].lower().split()[3:5]}
    write("log.txt", "\n".join(sorted(things)))


def recorded(config=CONFIG, **build):
    lay_out(config)
    report = searchproof.record(**site(**build))
    report.assert_passed()
    return report


def one_of_each_family(hits):
    family_of = {row["id"]: row["family"] for row in first_day()}
    first = {family_of[hit["id"]]: hit for hit in reversed(hits)}
    return [hit for hit in hits if first[family_of[hit["id"]]] is hit]
