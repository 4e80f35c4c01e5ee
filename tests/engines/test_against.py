"""`run --against` on two indexes of real products in OpenSearch, each with one change that a pull request might make.

The products have no accents, so one title in twenty gets some.
"""

import gzip
import json
from collections import Counter

import pytest

import searchproof
from tests.engines.helpers import on
from tests.engines.servers import http
from tests.engines.test_capabilities import ACCENTS
from tests.engines.test_rules import OpenSearch
from tests.support.files import write, write_jsonl

pytestmark = [on("opensearch"), pytest.mark.data]

CONFIG = """
queries = "log.txt"
corpus = { path = "products.jsonl", text_field = "title" }
run.proofs = ["recall.roundtrip", "recall.capabilities", "rules", "contract.check"]
recall = { match = "row", roundtrip = { sample = 300 }, capabilities = { synonyms = "synonyms.txt" } }
rules.sample = 100
"""
SYNONYMS = ["television => tv", "cellphone => phone", "earphones => headphones", "rucksack => backpack"]
FILTERS = ("lowercase", "asciifolding", "synonyms", "porter_stem")


@pytest.fixture
def rows(data):
    with gzip.open(data / "products/corpus.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [{name: row[name] for name in ("id", "title", "brand", "category")} for row in map(json.loads, lines)]
    for row in rows[::20]:
        row["title"] = row["title"].translate(ACCENTS)
    common = [text for name in ("category", "brand") for text, _ in Counter(row[name] for row in rows).most_common(80)]
    write("log.txt", "\n".join(filter(None, [*common, *(pair.split()[0] for pair in SYNONYMS)])))
    write("synonyms.txt", "\n".join(SYNONYMS))
    write("searchproof.toml", CONFIG)
    write_jsonl("products.jsonl", rows)
    return rows


def indexed(site, rows, without=None, keyword=None, **query):
    analysis = {
        "filter": {"synonyms": {"type": "synonym", "synonyms": SYNONYMS}},
        "analyzer": {"default": {"tokenizer": "standard", "filter": [name for name in FILTERS if name != without]}},
    }
    properties = {name: {"type": "keyword" if name == keyword else "text"} for name in ("title", "brand", "category")}
    index = OpenSearch(site, site.new_name())
    http(
        "PUT",
        f"{site.server}/{index.name}",
        {"settings": {"analysis": analysis}, "mappings": {"properties": properties}},
    )
    index.write(rows)
    match = {"query": "{query}", "fields": ["title^3", "brand", "category"], "type": "most_fields"} | query
    return {"url": site.url(index.name), "body": {"query": {"multi_match": match}}}


def against(site, rows, changed):
    if "prod" not in site.kept:
        site.kept["prod"] = indexed(site, rows)
    return searchproof.run(target="staging", against="prod", targets={"staging": changed, "prod": site.kept["prod"]})


@pytest.mark.parametrize(("change", "cause"), [
    ({"without": "porter_stem"}, "stemming"),
    ({"without": "asciifolding"}, "accents"),
    ({"without": "synonyms"}, "synonyms"),
    ({"operator": "and"}, "extra-words"),
    ({"keyword": "category"}, "field:category"),
    ({"fields": ["title", "brand", "category^3"]}, "title"),
], ids=["another analyser", "no folding", "no synonyms", "operator and", "a keyword", "inverted boosts"])  # fmt: skip
def test_each_change_fails_with_its_cause_first(site, rows, change, cause):
    report = against(site, rows, indexed(site, rows, **change))
    print(*(f"{finding.kind}: {finding.message}" for finding in report.findings), sep="\n")
    facts = report.findings[0].data
    assert (report.verdict, facts.get("capability") or facts.get("feature")) == ("fail", cause)


def test_the_same_rows_in_another_order_pass(site, rows):
    against(site, rows, indexed(site, rows[::-1])).assert_passed()
