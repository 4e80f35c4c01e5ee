"""The rules on a real catalogue in real engines: a sound index passes, and each fault fails under its own name.

The products have no tenants and no stock, so both are given out by row number.
"""

import gzip
import json
import time
from dataclasses import dataclass

import pytest

import searchproof
from searchproof.core.search import Query
from searchproof.runner.search import ask
from tests.engines.helpers import on, opened
from tests.engines.servers import http
from tests.engines.sites import Site
from tests.proofs.rules.shop import STOCK, TENANT, broken
from tests.support.files import write_jsonl

pytestmark = [on("meilisearch", "postgres", "opensearch"), pytest.mark.data]

EVERYTHING = {"every": STOCK | TENANT, "filters": ["category"], "sample": 60, "probes": 200}
BRIEF = {"sample": 25, "probes": 25, "skip": ["unrepeatable", "filter-incomplete"]}


@dataclass
class Index:
    """One collection of products, and the query that a shop would put to it."""

    site: Site
    name: str

    def target(self, *, stock=True, leaked="none", order=None):
        keys = self.search_keys(stock, leaked, order)
        return {"url": self.site.url(self.name), **keys}


class Postgres(Index):
    def create(self):
        columns = "id text primary key, title text, category text, price numeric, tenant text, in_stock boolean"
        words = "words tsvector generated always as (to_tsvector('english', title)) stored"
        self.site.sql(f"create table {self.name} ({columns}, {words}); create index on {self.name} using gin (words)")

    def write(self, rows, deleted=()):
        columns = "id, title, category, price, tenant, in_stock"
        self.site.sql(f"delete from {self.name} where id = any(%s)", [[*deleted, *(row["id"] for row in rows)]])
        given = f"select {columns} from json_populate_recordset(null::{self.name}, %s)"
        self.site.sql(f"insert into {self.name} ({columns}) {given}", [json.dumps(rows)])
        self.site.sql(f"vacuum analyze {self.name}")

    def search_keys(self, stock, leaked, order):
        return {
            "sql": f"select id, title, ts_rank(words, q) as score"
            f" from {self.name}, plainto_tsquery('english', {{query}}) q"
            f" where words @@ q and (tenant = {{tenant}} or id = '{leaked}') and (in_stock or not {stock})"
            " and ({category}::text is null or category = {category})"
            f" order by {f'price {order}' if order else 'score desc'}, id limit {{k}} offset {{offset}}"
        }


class Meilisearch(Index):
    def create(self):
        settings = {"searchableAttributes": ["title"], "sortableAttributes": ["price"]}
        settings["filterableAttributes"] = ["id", "category", "tenant", "in_stock"]
        settings["rankingRules"] = ["sort", "words", "typo", "proximity", "attribute", "exactness"]
        self._task("PATCH", "settings", settings)

    def write(self, rows, deleted=()):
        self._task("POST", "documents?primaryKey=id", rows)
        if deleted:
            self._task("POST", "documents/delete-batch", list(deleted))

    def search_keys(self, stock, leaked, order):
        filters = [f"tenant = '{{tenant}}' OR id = '{leaked}'", "category = '{category}'", *["in_stock = true"] * stock]
        return {"body": {"q": "{query}", "filter": filters} | ({"sort": [f"price:{order}"]} if order else {})}

    def _task(self, method, path, body):
        number = http(method, f"{self.site.server}/indexes/{self.name}/{path}", body)["taskUid"]
        while (state := http("GET", f"{self.site.server}/tasks/{number}"))["status"] in ("enqueued", "processing"):
            time.sleep(0.05)
        assert state["status"] == "succeeded", state


class OpenSearch(Index):
    def create(self):
        types = {"title": "text", "category": "keyword", "tenant": "keyword", "price": "float", "in_stock": "boolean"}
        properties = {name: {"type": kind} for name, kind in types.items()}
        http("PUT", f"{self.site.server}/{self.name}", {"mappings": {"properties": properties}})

    def write(self, rows, deleted=()):
        lines = [line for row in rows for line in ({"index": {"_id": row["id"]}}, row)]
        lines += [{"delete": {"_id": name}} for name in deleted]
        body = "".join(json.dumps(line) + "\n" for line in lines).encode()
        url = f"{self.site.server}/{self.name}/_bulk?refresh=true"
        assert not http("POST", url, body, "application/x-ndjson")["errors"]

    def search_keys(self, stock, leaked, order):
        tenant = {"bool": {"should": [{"term": {"tenant": "{tenant}"}}, {"ids": {"values": [leaked]}}]}}
        filters = [tenant, {"term": {"category": "{category}"}}, *[{"term": {"in_stock": True}}] * stock]
        query = {"bool": {"must": [{"match": {"title": "{query}"}}], "filter": filters}}
        return {"body": {"query": query} | ({"sort": [{"price": order}]} if order else {})}


def filled(site, rows):
    index = {"postgres": Postgres, "meilisearch": Meilisearch, "opensearch": OpenSearch}[site.kind](
        site, site.new_name()
    )
    index.create()
    index.write(rows)
    return index


@pytest.fixture
def products(data):
    with gzip.open(data / "products/corpus.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [
            {name: row[name] for name in ("id", "title", "category")}
            | {"price": float(row["price"]) if row["price"] else None, "tenant": f"t{n % 2}", "in_stock": n % 11 != 0}
            for n, row in enumerate(map(json.loads, lines))
        ]


@pytest.fixture
def index(site, products):
    if "products" not in site.kept:
        site.kept["products"] = filled(site, products)
    return site.kept["products"]


def check(target, rows, **settings):
    named = {"target": target} if callable(target) else {"target": "shop", "targets": {"shop": target}}
    corpus = {"corpus": write_jsonl("products.jsonl", rows), "text_field": "title", "param_field": ["tenant"]}
    return searchproof.rules(**named, **corpus, **EVERYTHING | settings)


def test_a_sound_index_passes_and_still_does_when_three_percent_of_it_changes(site, products):
    index = filled(site, products)
    report = check(index.target(), products)
    assert broken(report) == {}
    unchecked = [name for name, rule in report.metrics["rules"].items() if not rule["checked"]]
    assert unchecked == ["total-wrong"] * (site.kind == "meilisearch")  # its total is an estimate
    deleted = {row["id"] for row in products[::100]}
    edited = [row | {"title": f"new {row['title']}", "in_stock": not row["in_stock"]} for row in products[1::100]]
    added = [row | {"id": f"new-{row['id']}", "title": f"{row['title']} mark two"} for row in products[2::100]]
    index.write(edited + added, deleted)
    now = {row["id"]: row for row in products + edited + added if row["id"] not in deleted}
    assert broken(check(index.target(), now.values())) == {}


def test_a_dropped_stock_filter(index, products):
    assert list(broken(check(index.target(stock=False), products, **BRIEF))) == ["in-stock"]


def test_one_product_that_leaks_to_another_tenant(index, products):
    leaked = products[4321]["id"]
    report = check(index.target(leaked=leaked), products, sample=20, probes=6000, skip=["filter-broken"])
    assert broken(report) == {"own-tenant": [leaked]}


def test_a_product_that_was_not_deleted(index, products):
    gone = products.pop(1234)
    assert broken(check(index.target(), products, **BRIEF)) == {"unknown-ids": [gone["id"]]}


def test_a_reversed_sort(index, products):
    assert broken(check(index.target(order="desc"), products, sorted_by="-price", **BRIEF)) == {}
    assert list(broken(check(index.target(order="asc"), products, sorted_by="-price", **BRIEF))) == ["sorted_by"]


def test_pages_that_overlap(index, products):
    with opened(**index.target(), optional=("category",)) as engine:

        def application(query, k, offset=0, **params):
            answer = ask(engine, Query(query, k, params, max(0, offset - 1)))
            return [(hit.id, hit.score) for hit in answer.hits]

        assert list(broken(check(application, products, **BRIEF))) == ["paging-broken"]
