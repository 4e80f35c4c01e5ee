"""Totals and facets, in the shapes that engines and APIs give them."""

import pytest

from searchproof.core.search import Answer, Total
from searchproof.targets.counts import CountsReader, facets_in
from searchproof.targets.options import TargetOptions


def read(reply, **keys):
    return CountsReader(TargetOptions(**keys)).added_to(Answer([]), reply)


@pytest.mark.parametrize(("reply", "path", "total"), [
    ({"total": 0}, "$.total", Total(0)),
    ({"meta": {"count": "1,204"}}, "$.meta.count", Total(1204)),
    ({"total": "1,000+"}, "$.total", Total(1000, "at-least")),
    ({"hits": {"total": {"value": 10000, "relation": "gte"}}}, "$.hits.total", Total(10000, "at-least")),
    ({"hits": {"total": {"value": 10000, "relation": "gte"}}}, "$.hits.total.value", Total(10000, "at-least")),
    ({"hits": {"total": {"value": 7, "relation": "eq"}}}, "$.hits.total.value", Total(7)),
    ({"estimatedTotalHits": 66}, "$.estimatedTotalHits", Total(66, "estimate")),
    ({"nbHits": 66, "exhaustiveNbHits": False}, "$.nbHits", Total(66, "estimate")),
    ({"nbHits": 66, "exhaustiveNbHits": True}, "$.nbHits", Total(66)),
    ({"total": True}, "$.total", None),
    ({}, "$.total", None),
])  # fmt: skip
def test_a_total_says_how_exact_it_is(reply, path, total):
    assert read(reply, total=path).total == total


@pytest.mark.parametrize("facets", [
    {"brand": {"Acme": 3, "Zed": 1}},
    {"brand": [{"value": "Acme", "count": 3}, {"value": "Zed", "count": 1}]},
    {"brand": [["Acme", 3], ["Zed", 1]]},
    {"brand": {"sum_other_doc_count": 0, "buckets": [{"key": "Acme", "doc_count": 3}, {"key": "Zed", "doc_count": 1}]}},
    {"facet_queries": {}, "facet_fields": {"brand": ["Acme", 3, "Zed", 1]}},
    {"facet_fields": {"brand": ["Acme", 3, "Zed", 1, None, 2]}},
    [{"field_name": "brand", "counts": [{"value": "Acme", "count": 3}, {"value": "Zed", "count": 1}]}],
    {"brand": {"Acme": 3, "Zed": 1}, "price": {"min": 1.5, "max": 9.99}},
], ids=["mapping", "list", "pairs", "Elasticsearch", "Solr", "missing", "Typesense", "statistics"])  # fmt: skip
def test_facets_are_read_in_each_shape(facets):
    assert facets_in(facets) == {"brand": {"Acme": 3, "Zed": 1}}


def test_counts_that_no_key_reads_are_noticed():
    reply = {"results": [], "meta": {"totalCount": 9, "took": 3}, "facets": {"brand": {"Acme": 3}}}
    assert dict(read(reply).unread) == {"total": "$.meta.totalCount", "facets": "$.facets"}
    assert dict(read(reply, total="$.meta.totalCount").unread) == {"facets": "$.facets"}
