"""A small catalogue, and a search over it into which each test puts one fault."""

import csv
import os
import random
import sys
from collections import Counter, defaultdict
from pathlib import Path

import searchproof
from tests.support.files import write_jsonl

COLOURS = ["red", "green", "blue", "black", "white", "amber", "violet"]
THINGS = ["kettle", "toaster", "lamp", "chair", "blanket", "speaker"]
IMPORTABLE = {"PYTHONPATH": os.pathsep.join(sys.path)}  # for a command whose target is in a test
STOCK = {"in-stock": "in_stock = true"}
TENANT = {"own-tenant": "tenant = {tenant}"}


def catalogue(size=240):
    rng = random.Random(size)
    return [
        {
            "id": f"p{n}",
            "text": f"{rng.choice(COLOURS)} {rng.choice(THINGS)} model{n} café",
            "tenant": f"t{n % 3}",
            "category": rng.choice(["home", "garden", "office", "kitchen", "travel"]),
            "price": round(rng.uniform(2, 300), 2),
            "in_stock": n % 7 != 0,
        }
        for n in range(size)
    ]


class Shop:
    """Ranks by the rarity of the words that a row shares with the query."""

    def __init__(self, rows):
        self.rows, self.holders = rows, defaultdict(list)
        for place, row in enumerate(rows):
            for word in row["text"].split()[:-1]:
                self.holders[word].append(place)

    def ranked(self, query, keep=lambda row: True):
        scores = Counter()
        for word in query.split():
            scores.update(dict.fromkeys(self.holders[word], 1 / (len(self.holders[word]) or 1)))
        kept = [(-score, place) for place, score in scores.items() if keep(self.rows[place])]
        return [self.rows[place] | {"score": -score} for score, place in sorted(kept)]

    def search(self, query, k, offset=0, tenant=None, category=None):
        def keep(row):
            return row["in_stock"] and tenant in (None, row["tenant"]) and category in (None, row["category"])

        return self.ranked(query, keep)[offset : offset + k]


ROWS = catalogue()
SHOP = Shop(ROWS)


def changed(change):
    """The sound search, with `change` applied to each page."""
    return lambda query, k: change(SHOP.search(query, k))


def check(target=SHOP.search, rows=ROWS, **settings):
    if "corpus" not in settings:
        write_jsonl("corpus.jsonl", rows)
    return searchproof.rules(target=target, **{"corpus": "corpus.jsonl"} | settings)


def write_csv(name, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def broken(report):
    """The rules that were broken, each with the hits that broke it."""
    assert report.verdict == ("fail" if report.findings else "pass")
    return {finding.kind: finding.ids for finding in report.findings}
