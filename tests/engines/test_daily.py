"""The daily gate on real products in OpenSearch, collapsed by family and boosted by a popularity that moves.

The colours, the stock and the sales are made up.
"""

import csv
import gzip
import json
import random
from collections import Counter

import pytest

import searchproof
from tests.engines.helpers import on
from tests.engines.servers import http
from tests.engines.test_rules import OpenSearch
from tests.support.files import write, write_jsonl

pytestmark = [on("opensearch"), pytest.mark.data, pytest.mark.timeout(1500)]

CONFIG = """
live = true
queries = "log.txt"
corpus = { path = "products.jsonl", text_field = "title", where = "in_stock=true", collapse = "family" }
run.recording = "recording"
run.proofs = ["recall.roundtrip", "recall.chaos", "recall.capabilities", "rules", "contract.check"]
recall = { match = "row", roundtrip = { sample = 1000 } }
rules.every.in-stock = "in_stock = true"
contract.suites.top.queries = "log.txt"
"""
COLOURS = ["black", "white", "silver", "blue", "red"]
FAMILIES = 1300


class Shop(OpenSearch):
    def create(self):
        types = dict.fromkeys(("title", "brand", "category"), "text") | {"family": "keyword", "sales": "integer"}
        properties = {name: {"type": kind} for name, kind in (types | {"in_stock": "boolean"}).items()}
        http("PUT", f"{self.site.server}/{self.name}", {"mappings": {"properties": properties}})

    def holding(self, rows, before=()):
        self.write(rows, {row["id"] for row in before} - {row["id"] for row in rows})
        write_jsonl("products.jsonl", rows)
        return rows

    def settings(self, *, by_sales=True, title=3):
        fields = [f"title^{title}", "brand", "category"]
        match = {"multi_match": {"query": "{query}", "fields": fields, "fuzziness": "AUTO:5,9", "prefix_length": 1}}
        query = {"bool": {"must": [match], "filter": [{"term": {"in_stock": True}}]}}
        if by_sales:
            query = {"function_score": {"query": query, "field_value_factor": {"field": "sales", "modifier": "log2p"}}}
        body = {"query": query, "collapse": {"field": "family"}}
        return {"target": "shop", "targets": {"shop": {"url": self.site.url(self.name), "body": body}}}


def family(product, chance):
    sales = chance.lognormvariate(4, 1.2)
    return [
        {"id": f"{product['id']}-{colour}", "family": product["id"], "title": f"{product['title']} {colour}"}
        | {"brand": product["brand"], "category": product["category"], "in_stock": chance.random() < 0.9}
        | {"sales": round(sales * chance.uniform(0.85, 1.15))}
        for colour in chance.sample(COLOURS, chance.choice([1, 1, 2, 3]))
    ]


def a_day_later(rows, reserve, chance, arriving=0.01):
    """Sales move by up to 15%. One family in a hundred leaves, and some arrive. A few rows are edited or restocked."""
    leaving = set(chance.sample(sorted({row["family"] for row in rows}), FAMILIES // 100))
    staying = (row for row in rows if row["family"] not in leaving)
    today = [row | {"sales": round(row["sales"] * chance.uniform(0.85, 1.15))} for row in staying]
    for row in chance.sample(today, len(today) // 100):
        row["title"] = f"refurbished {row['title']}"
    for row in chance.sample(today, len(today) // 50):
        row["in_stock"] = chance.random() < 0.9
    return today + [row for _ in range(round(arriving * FAMILIES)) for row in family(reserve.pop(), chance)]


def test_ten_days_and_an_import_pass_and_a_lost_boost_fails_with_its_cause(site, data):
    chance = random.Random(0)
    with gzip.open(data / "products/corpus.jsonl.gz", "rt", encoding="utf-8") as lines:
        reserve = [row for row in map(json.loads, lines) if row["brand"] and row["category"]]
    chance.shuffle(reserve)
    rows = [row for _ in range(FAMILIES) for row in family(reserve.pop(), chance)]
    with (data / "products/qrels.csv").open(encoding="utf-8") as table:
        long_queries = list(dict.fromkeys(row["query"] for row in csv.DictReader(table)))[:100]
    common = [text for name in ("category", "brand") for text, _ in Counter(row[name] for row in rows).most_common(100)]
    write("log.txt", "\n".join([*common, *long_queries]))
    write("searchproof.toml", CONFIG)
    shop = Shop(site, site.new_name())
    shop.create()
    shop.holding(rows)
    searchproof.record(**shop.settings()).assert_passed()

    failures = []
    for day in range(11):
        rows = shop.holding(a_day_later(rows, reserve, chance, 0.15 if day == 10 else 0.01), rows)
        if (report := searchproof.run(**shop.settings())).verdict != "pass":
            failures.append(f"day {day + 1}: {[[finding.message, finding.examples] for finding in report.findings]}")
    causes = []
    for change in ({"by_sales": False}, {"title": 1}):
        report = searchproof.run(**shop.settings(**change))
        causes += [(report.verdict, finding.kind, finding.data.get("feature")) for finding in report.findings[:1]]
    assert not failures, "\n".join(failures)
    assert causes == [("fail", "weight-changed", "sales"), ("fail", "weight-changed", "title")]
