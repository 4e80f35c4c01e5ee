"""Real engines' totals, facets and sorts pass, and fail once the application in front of them is broken."""

import gzip
import json

import pytest

import searchproof
from searchproof.core.search import Query
from searchproof.runner.search import ask
from tests.engines.helpers import on, opened
from tests.engines.servers import http
from tests.engines.test_rules import Index, Meilisearch, OpenSearch
from tests.support.files import write_jsonl

pytestmark = [on("meilisearch", "opensearch", "solr"), pytest.mark.data]

# Each engine's own query, and its words for the cheapest and the dearest first.
KEYS = {
    "meilisearch": {
        "body": {"q": "{query}", "filter": ["category = '{category}'"], "facets": ["category"], "sort": ["{sort}"]},
        "facets": "$.facetDistribution",
    },
    "opensearch": {
        "body": {
            "query": {
                "bool": {"must": {"match": {"title": "{query}"}}, "filter": [{"term": {"category": "{category}"}}]}
            },
            "aggs": {"category": {"terms": {"field": "category"}}},
            "sort": [{"price": "{sort}"}],
        },
        "facets": "$.aggregations",
    },
    "solr": {
        "body": {"q": "{query}", "defType": "edismax", "qf": "title", "fq": "{!term f=category}{category}"}
        | {"facet": "true", "facet.field": "category", "facet.mincount": 1, "sort": "{sort}"},
        "facets": "$.facet_counts",
    },
}
WAYS = {"meilisearch": ("price:asc", "price:desc"), "opensearch": ("asc", "desc"), "solr": ("price asc", "price desc")}


class Solr(Index):
    def create(self):
        self.name = self.site.holding([{"id": "first", "text": "", "category": ""}]).rpartition("/")[2]
        fields = [{"name": "title", "type": "text_general", "multiValued": False}, {"name": "price", "type": "pfloat"}]
        http("POST", f"{self.site.server}/solr/{self.name}/schema", {"add-field": fields})
        http("POST", f"{self.site.server}/solr/{self.name}/update", {"delete": "first"})

    def write(self, rows):
        http("POST", f"{self.site.server}/solr/{self.name}/update?commit=true", rows)


@pytest.fixture
def engine(site, data):
    with gzip.open(data / "products/corpus.jsonl.gz", "rt", encoding="utf-8") as lines:
        priced = [row for row in map(json.loads, lines) if row["price"] and row["category"]][:900]
    rows = [
        {name: row[name] for name in ("id", "title", "category")} | {"price": float(row["price"])} for row in priced
    ]
    write_jsonl("products.jsonl", rows)
    if "priced" not in site.kept:
        index = {"meilisearch": Meilisearch, "opensearch": OpenSearch, "solr": Solr}[site.kind](site, site.new_name())
        index.create()
        index.write(rows)
        site.kept["priced"] = {"url": site.url(index.name)} | KEYS[site.kind]
    return site.kept["priced"]


def check(site, table):
    rules = {
        "filters": ["category"],
        "shown": ["price"],
        "sorts": dict(zip(WAYS[site.kind], ("price", "-price"), strict=True)),
    }
    corpus = {"corpus": "products.jsonl", "text_field": "title", "sample": 60, "probes": 60}
    return searchproof.rules(target="shop", targets={"shop": table}, **corpus, **rules)


def test_the_engine_itself_passes(site, engine):
    report = check(site, engine)
    report.assert_passed()
    checked = {name for name, rule in report.metrics["rules"].items() if rule["checked"]}
    assert checked >= {"facet-wrong", "sort-broken", "stale-field", "query-error"}
    assert ("total-wrong" in checked) == (site.kind != "meilisearch")  # which calls its total an estimate


@pytest.mark.parametrize(("fault", "found"), [
    (None, {}),
    ("caps its total", {"total-wrong": "capped"}),
    ("keeps its first facets", {"facet-wrong": "constant"}),
    ("drops the sort", {"sort-broken": "ignored"}),
    ("shows cents", {"stale-field": "factor"}),
])  # fmt: skip
def test_an_application_in_front_of_it(site, engine, fault, found):
    with opened(optional=("category", "sort"), **engine) as target:
        first = ask(target, Query("black"))

        def application(query, k, offset=0, **params):
            params = {name: value for name, value in params.items() if (name, fault) != ("sort", "drops the sort")}
            answer = ask(target, Query(query, k, params or None, offset))
            assert answer.whole, answer
            factor = 100 if fault == "shows cents" else 1
            return {
                "results": [{"id": hit.id, "price": factor * hit.fields["price"]} for hit in answer.hits],
                "total": min(answer.total.hits, 50) if fault == "caps its total" else answer.total.hits,
                "facets": (first if fault == "keeps its first facets" else answer).facets,
            }

        report = check(site, {"function": application, "total": "$.total", "facets": "$.facets"})
    assert {finding.kind: finding.data.get("seen") for finding in report.findings} == found, str(report)
