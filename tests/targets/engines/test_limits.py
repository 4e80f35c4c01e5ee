"""Adapters keep to the limits and habits that each engine's maker documents. These meet stand-ins only."""

import numpy as np
import pytest

import searchproof
from searchproof.core.search import Query, VectorQuery
from searchproof.runner.search import ask
from searchproof.targets.protocols import Items
from tests.engines.fakes import FAKES
from tests.engines.helpers import ids, opened, stand_in
from tests.engines.sites import Site
from tests.support.files import write_jsonl
from tests.support.web import web_server

ROWS = [{"id": f"r{n}", "text": f"red thing{n}", "category": "x"} for n in range(7)]


def lucene_index(vector, segments, passing=0, **settings):
    shard = {"segments": {f"_{n}": {"num_docs": rows} for n, rows in enumerate(segments)}}
    return {
        "/_mapping": {"books": {"mappings": {"properties": {"v": vector, "shelf": {"type": "long"}}}}},
        "/_segments": {"indices": {"books": {"shards": {"0": [shard]}}}},
        "/_count": {"count": passing},
        "advanced.*": {"books": {"settings": {f"index.knn.advanced.{name}": str(n) for name, n in settings.items()}}},
    }


DENSE = {"type": "dense_vector", "dims": 128}
FAISS = {"type": "knn_vector", "dimension": 128, "method": {"engine": "faiss"}}
LUCENE = FAISS | {"method": {"engine": "lucene"}}


@pytest.mark.parametrize(
    ("kind", "replies", "is_exact"),
    [
        ("elasticsearch", lucene_index(DENSE, [50_000, 50_000], passing=200), True),
        ("elasticsearch", lucene_index(DENSE, [90_000, 10_000], passing=200), False),
        ("opensearch", lucene_index(LUCENE, [100_000], passing=100), True),
        ("opensearch", lucene_index(LUCENE, [100_000], passing=1000), False),
        ("opensearch", lucene_index(FAISS, [100_000], passing=16_000), True),
        ("opensearch", lucene_index(FAISS, [100_000], passing=16_001), False),
        ("opensearch", lucene_index(FAISS, [100_000], passing=1000, filtered_exact_search_threshold=500), False),
        ("opensearch", lucene_index(FAISS, [14_000] * 3, approximate_threshold=15_000), True),
        ("opensearch", lucene_index(FAISS, [100_000], approximate_threshold=-1), True),
        ("opensearch", lucene_index(FAISS, [14_000] * 3), False),
    ],
)
def test_a_narrow_filter_or_small_segments_are_known_to_be_scanned(kind, replies, is_exact):
    wanted = {"shelf": 1} if replies["/_count"]["count"] else None
    with stand_in(kind, replies) as (target, _):
        assert bool(target.store.exact_scan(VectorQuery(np.ones(128, np.float32), 10, 100, wanted))) is is_exact


def test_where_segments_are_hidden_a_scan_is_said_not_to_be_known():
    with stand_in("opensearch", lucene_index(FAISS, [], passing=9) | {"/_segments": (404, {})}) as (target, _):
        assert "not known" in target.store.describe().caveat


def test_an_index_with_no_scroll_and_no_refresh_is_read_whole(monkeypatch):
    monkeypatch.setattr("searchproof.targets.engines.base.elastic.PAGE", 3)

    def serverless(seen):
        if not seen.path.endswith("/_search"):
            return 404, {}
        [after] = seen.json.get("search_after", [""])
        hits = [{"_id": row["id"], "_source": row, "sort": [row["id"]]} for row in ROWS if row["id"] > after]
        return {"hits": {"hits": hits[: seen.json["size"]]}, "_scroll_id": "of no use"}

    with web_server(serverless) as url, opened(f"opensearch+{url}/books") as target:
        target.store.wait_until_indexed()
        assert list(target.contents.documents()) == ROWS


def test_rules_says_when_it_could_not_look_for_deleted_rows():
    fake = FAKES["opensearch"]()
    with web_server(lambda seen: (403, {}) if "scroll" in seen.query else fake(seen)) as url:
        report = searchproof.rules(target=Site("opensearch", url).holding(ROWS), corpus=write_jsonl("rows.jsonl", ROWS))
    assert report.verdict == "pass" and report.metrics["rules"]["unknown-ids"]["not_probed"]


@pytest.mark.parametrize("kind", ["opensearch", "qdrant", "meilisearch"])
def test_a_batch_that_a_gateway_refuses_is_sent_in_parts(kind):
    fake = FAKES[kind]()
    with (
        web_server(lambda seen: (413, {}) if len(seen.body) > 1000 else fake(seen)) as url,
        opened(f"{kind}+{url}/books") as target,
    ):
        target.store.create(8, "cosine", {})
        target.store.insert(Items(range(20), np.ones((20, 8), np.float32)))
        target.store.wait_until_indexed()
        assert target.store.describe().count == 20


def test_no_bulk_request_is_as_large_as_aws_refuses():
    with stand_in("opensearch", {"/_bulk": {}}) as (target, requests):
        target.store.insert(Items(range(682), np.full((682, 768), -1 / 3e3, np.float32)))
    bodies = [seen.body for seen in requests if seen.path.endswith("_bulk")]
    assert max(map(len, bodies)) < 6e6 and sum(body.count(b"\n") for body in bodies) == 2 * 682


def test_a_key_of_hnsw_that_the_engine_would_ignore_is_refused():
    with (
        stand_in("qdrant", {}, hnsw={"ef_construction": 9}) as (target, _),
        pytest.raises(searchproof.InputError, match='mean "ef_construct"'),
    ):
        target.store.create(8, "l2", {})


def test_qdrant_in_strict_mode_gives_an_estimated_count_and_says_so():
    fake = FAKES["qdrant"]()
    with (
        web_server(lambda seen: (400, {}) if b'"exact":true' in seen.body else fake(seen)) as url,
        opened(f"qdrant+{url}/books") as target,
    ):
        target.store.create(2, "l2", {})
        target.store.insert(Items(range(3), np.ones((3, 2), np.float32)))
        held = target.store.describe()
    assert held.count == 3 and "estimate" in held.caveat


@pytest.mark.parametrize(
    ("params", "sent"),
    [
        ({"stock": "10", "sold": "true", "shelf": "a b"}, "stock:=10 && sold:=true && shelf:=`a b`"),
        ({"price": {"gte": 2.5, "lt": 10}}, "price:>=2.5 && price:<10"),
        ({"stock": {"gt": 2.5, "lt": 9.5}}, "stock:>2 && stock:<10"),
        ({"stock": ["1", 2]}, "stock:=[1,2]"),
    ],
)
def test_typesense_is_sent_numbers_truths_and_ranges_in_its_own_grammar(params, sent):
    types = {"stock": "int32", "price": "float", "sold": "bool", "shelf": "string"}
    schema = {"fields": [{"name": name, "type": kind} for name, kind in types.items()]}
    with stand_in("typesense", {"/books": schema, "/search": {"hits": []}}) as (target, requests):
        ask(target, Query("red", params=params))
    assert requests[-1].query["filter_by"] == sent


def test_rules_goes_on_when_typesense_refuses_a_deeper_page():
    fake = FAKES["typesense"]()
    with web_server(lambda seen: (422, {}) if int(seen.query.get("per_page", 0)) > 250 else fake(seen)) as url:
        target, corpus = Site("typesense", url).holding(ROWS), write_jsonl("rows.jsonl", ROWS)
        assert searchproof.rules(target=target, corpus=corpus, k=130, filters="category").verdict == "pass"


def meilisearch(reply, **settings):
    replies = {"/books": {"primaryKey": "id"}, "/settings": settings, "/search": reply}
    with stand_in("meilisearch", replies) as (target, _):
        return ask(target, Query("red"))


@pytest.mark.parametrize(
    ("hits", "paging", "is_cut"),
    [
        (5, {"offset": 995, "limit": 10, "estimatedTotalHits": 1000}, True),
        (0, {"offset": 1200, "limit": 10, "estimatedTotalHits": 1000}, True),
        (0, {"page": 101, "hitsPerPage": 10, "totalHits": 1000}, True),
        (10, {"offset": 990, "limit": 10, "estimatedTotalHits": 1000}, False),
        (0, {"offset": 1200, "limit": 10, "estimatedTotalHits": 40}, False),
    ],
)
def test_a_later_page_that_meilisearch_cuts_is_partial(hits, paging, is_cut):
    assert bool(meilisearch({"hits": [{"id": n} for n in range(hits)]} | paging).partial) is is_cut


@pytest.mark.parametrize(("rules", "third"), [(["words", "price:asc"], None), (["price:asc", "words"], 1.0)])
def test_a_hit_that_meilisearch_pins_has_no_score(rules, third):
    hits = [{"id": n, "_rankingScore": score} for n, score in enumerate([1.0, 0.8, 1.0, 0.7])]
    answer = meilisearch({"hits": hits}, rankingRules=rules)
    assert (ids(answer), [hit.score for hit in answer.hits]) == (["0", "1", "2", "3"], [1.0, 0.8, third, 0.7])
