"""What an adapter makes of a collection that it cannot inspect, or that has something it does not know."""

import json

import numpy as np
import pytest

from searchproof import InputError
from searchproof.api.execute import execute, prepare
from searchproof.core.search import Query, VectorQuery
from searchproof.runner.search import ask
from searchproof.targets.routes import routes_in
from tests.engines.helpers import ids, nearest, stand_in
from tests.support.files import write_jsonl
from tests.support.web import web_server

NO_HITS = {"hits": {"hits": []}}


def mapped(**properties):
    return {
        "/_mapping": {"books": {"mappings": {"properties": properties}}},
        "/_search": NO_HITS,
        "/_count": {"count": 9},
    }


def filter_sent(replies):
    with stand_in("elasticsearch", replies) as (target, requests):
        ask(target, Query("red", params={"shelf": "Top Left"}))
    return requests[-1].json["query"]["bool"]["filter"]


def test_an_analysed_field_is_filtered_by_its_keyword_twin_of_any_name():
    replies = mapped(shelf={"type": "text", "fields": {"raw": {"type": "keyword"}}})
    assert filter_sent(replies) == [{"term": {"shelf.raw": "Top Left"}}]


def test_a_key_that_may_not_read_the_mapping_learns_the_types_of_the_fields():
    types = {"fields": {"shelf": {"text": {}}, "shelf.keyword": {"keyword": {}}}}
    assert filter_sent({"/_field_caps": types, "/_search": NO_HITS}) == [{"term": {"shelf.keyword": "Top Left"}}]


@pytest.mark.parametrize(
    ("replies", "said"), [({"/_search": NO_HITS}, "not known"), (mapped(shelf={"type": "text"}), "no keyword")]
)
def test_a_filter_that_could_silently_match_nothing_is_refused(replies, said):
    with pytest.raises(InputError, match=said):
        filter_sent(replies)


def test_skipped_shards_do_not_hide_a_lost_one():
    shards = {"total": 4, "successful": 3, "skipped": 2, "failed": 0}
    with stand_in("elasticsearch", {"/_search": NO_HITS | {"_shards": shards}}) as (target, _):
        assert ask(target, Query("red")).partial


def test_every_page_of_a_query_goes_to_the_same_replicas():
    with stand_in("elasticsearch", mapped(title={"type": "text"})) as (target, requests):
        for query in (Query("red", 5), Query("red", 20, offset=5), Query("blue", 5)):
            ask(target, query)
    first, second, other = (seen.query["preference"] for seen in requests[-3:])
    assert first == second != other


def test_semantic_text_is_searched_beside_plain_text():
    replies = mapped(title={"type": "text"}, body={"type": "semantic_text"})
    with stand_in("elasticsearch", replies) as (target, requests):
        ask(target, Query("red"))
    assert requests[-1].json["query"]["bool"]["should"] == [
        {"match": {"body": "red"}},
        {"multi_match": {"query": "red", "fields": ["title"]}},
    ]


@pytest.mark.parametrize(
    ("kind", "version", "keys", "sent"),
    [
        ("elasticsearch", "8.15.0", {"hnsw": {"m": 32}}, '"type": "int8_hnsw"'),
        ("elasticsearch", "9.2.0", {"hnsw": {"m": 32}}, '"type": "bbq_hnsw"'),
        ("opensearch", "2.17.0", {}, '"engine": "lucene"'),
        ("opensearch", "2.19.1", {}, '"engine": "faiss"'),
    ],
)
def test_a_new_index_is_the_usual_one_of_the_servers_version(kind, version, keys, sent):
    replies = {"/_mapping": (404, {}), "/books": {}, "/": {"version": {"number": version}}}
    with stand_in(kind, replies, **keys) as (target, requests):
        target.store.create(384, "cosine", {})
    [made] = [seen.json for seen in requests if seen.method == "PUT"]
    assert sent in json.dumps(made)


def qdrant(status="green", indexed=5000, **vectors):
    config = {"params": {"vectors": {"size": 4, "distance": "Cosine"} | vectors}}
    state = {"status": status, "points_count": 5000, "indexed_vectors_count": indexed, "config": config}
    return {"/books": {"result": state}, "/count": {"result": {"count": 5000}}}


@pytest.mark.parametrize(
    ("kind", "replies", "said"),
    [
        ("qdrant", qdrant(distance="Manhattan"), "Manhattan"),
        ("qdrant", qdrant(multivector_config={"comparator": "max_sim"}), "several vectors"),
        ("opensearch", mapped(v={"type": "knn_vector", "dimension": 4, "space_type": "l1"}), "l1"),
        ("opensearch", mapped(v={"type": "knn_vector", "model_id": "pq"}), "the model pq"),
        ("elasticsearch", mapped(v={"type": "dense_vector", "dims": 8, "element_type": "bit"}), "hamming"),
        ("elasticsearch", mapped(p={"type": "nested", "properties": {"v": {"type": "dense_vector"}}}), "nested"),
    ],
)
def test_vectors_with_no_exact_neighbours_are_refused(kind, replies, said):
    with stand_in(kind, replies) as (target, _), pytest.raises(InputError, match=said):
        target.store.describe()


@pytest.mark.parametrize(("state", "doubted"), [({}, False), ({"status": "grey"}, True), ({"indexed": 2000}, True)])
def test_a_qdrant_index_that_is_not_finished_has_a_caveat(state, doubted):
    with stand_in("qdrant", qdrant(**state)) as (target, _):
        assert bool(target.store.describe().caveat) is doubted


@pytest.mark.parametrize(("kind", "is_exact"), [("int8_flat", True), ("int8_hnsw", False)])
def test_a_flat_index_is_known_to_be_an_exact_scan(kind, is_exact):
    replies = mapped(v={"type": "dense_vector", "dims": 2, "index_options": {"type": kind}})
    with stand_in("elasticsearch", replies) as (target, _):
        assert bool(target.store.exact_scan(VectorQuery(np.ones(2, np.float32), 5))) is is_exact


def test_meilisearch_does_not_guess_between_two_fields_that_could_be_the_id():
    hits = {"hits": [{"id": 1, "sku": "a"}, {"id": 2, "sku": "b"}]}
    with stand_in("meilisearch", {"/search": hits}) as (target, _), pytest.raises(InputError, match="id, sku"):
        ask(target, Query("red"))


@pytest.mark.parametrize(("took", "is_partial"), [(1500, True), (20, False)])
def test_a_search_that_meilisearch_cut_off_is_partial(took, is_partial):
    replies = {"/books": {"primaryKey": "id"}, "/settings": {"searchCutoffMs": None}}
    with stand_in("meilisearch", replies | {"/search": {"hits": [], "processingTimeMs": took}}) as (target, _):
        assert bool(ask(target, Query("red")).partial) is is_partial


def test_meilisearch_is_not_asked_for_scores_under_load():
    write_jsonl("rows.jsonl", [{"id": "a", "text": "red"}])
    asked = []

    def respond(seen):
        asked.append(seen.body)
        return {"primaryKey": "id", "hits": [{"id": "a"}]}

    with web_server(respond) as url:
        settings = {"target": f"meilisearch+{url}/books", "corpus": "rows.jsonl", "qps": 40, "stage_seconds": 1}
        execute("knee", prepare("knee", settings))
    assert sum(b'"showRankingScore":false' in body for body in asked) >= 30


@pytest.mark.parametrize(
    ("kind", "typed", "sent"),
    [
        ("meilisearch", '6" cable', '6" cable'),
        ("meilisearch", '"red" hat', " red  hat"),
        ("typesense", "M*A*S*H t-shirt", "M*A*S*H t-shirt"),
        ("typesense", '"red" -hat', "red hat"),
    ],
)
def test_only_the_signs_that_are_operators_are_taken_out(kind, typed, sent):
    with stand_in(kind, {"/search": {"hits": []}}, search_fields=["text"], fields={"id": "id"}) as (target, requests):
        ask(target, Query(typed))
    assert (requests[-1].query or requests[-1].json)["q"] == sent


def test_a_hybrid_typesense_hit_has_its_fused_score():
    hit = {"document": {"id": "a"}, "text_match": 9, "hybrid_search_info": {"rank_fusion_score": 0.7}}
    with stand_in("typesense", {"/search": {"hits": [hit]}}, search_fields=["text"]) as (target, _):
        assert ask(target, Query("red")).hits[0].score == 0.7


def test_a_solr_group_stands_in_the_ranking_as_its_first_document():
    groups = [{"doclist": {"docs": [{"id": first}, {"id": "z"}]}} for first in "ab"]
    with stand_in("solr", {"/select": {"grouped": {"brand": {"groups": groups}}}}, fields={"id": "id"}) as (target, _):
        assert ids(ask(target, Query("red"))) == ["a", "b"]


def test_init_knows_a_secured_elasticsearch_by_its_refusal(monkeypatch):
    monkeypatch.setenv("ELASTICSEARCH_API_KEY", "made-up-key")
    write_jsonl("rows.jsonl", [{"id": "a", "text": "red hat"}])

    def respond(seen):
        if seen.headers.get("authorization") != "ApiKey made-up-key":
            return 401, {"error": {"type": "security_exception"}}
        hits = {"hits": {"hits": [{"_id": "a", "_score": 1, "_source": {"text": "red hat"}}]}}
        return hits if seen.path.endswith("/_search") else mapped(text={"type": "text"})["/_mapping"]

    with web_server(respond) as url:
        execute("init", prepare("init", {"target": f"{url}/books", "corpus": "rows.jsonl"}))
        assert execute("recall.roundtrip", prepare("recall.roundtrip", {})).metrics["pass_at_1"] == 1


@pytest.mark.parametrize("proof", ["rules", "knee"])
@pytest.mark.parametrize("own", ["", "?preference=mine"])
def test_rules_and_the_knee_leave_the_choice_of_replica_to_the_engine_or_the_user(proof, own):
    searches = []

    def respond(seen):
        if seen.path.endswith("/_mapping"):
            return {"books": {"mappings": {"properties": {"text": {"type": "text"}}}}}
        if not seen.path.endswith("/_search"):
            return 404, {}
        searches.append(seen)
        return {"hits": {"hits": [{"_id": "a", "_score": 1.0, "_source": {"text": "red"}}]}}

    settings = {"qps": 10, "stage_seconds": 0.2} if proof == "knee" else {}
    with web_server(respond) as url:
        given = {"target": f"opensearch+{url}/books{own}", "queries": write_jsonl("log.jsonl", [{"query": "red"}])}
        execute(proof, prepare(proof, given | settings))
    assert {seen.query.get("preference") for seen in searches} == {"mine" if own else None}


def test_qdrant_is_told_of_a_list_that_its_own_index_names():
    params = {"vectors": {"size": 2, "distance": "Cosine"}}
    described = {"config": {"params": params}, "payload_schema": {"variants[].colour": {}}}
    with stand_in("qdrant", {"/books": {"result": described}}) as (target, requests):
        nearest(target, VectorQuery(np.ones(2, np.float32), 5, None, {"variants.colour": "red"}))
    assert requests[-1].json["filter"] == {"must": [{"key": "variants[].colour", "match": {"value": "red"}}]}


@pytest.mark.parametrize(
    ("payloads", "path", "keys"),
    [
        ([{"a": {"b": ["x"]}}], "a.b", ["a.b"]),
        ([{"a": [{"b": "x"}, {"c": 1}]}], "a.b", ["a[].b"]),
        ([{"a": {"b": "x"}}, {}, {"a": [{"b": "x"}]}], "a.b", ["a.b", "a[].b"]),
        ([{"a": [{"b": [{"c": "x"}]}]}], "a.0.b.c", ["a[0].b[].c"]),
        ([{"a.b": "x"}], "a.b", ['"a.b"']),
    ],
)
def test_qdrant_is_told_where_the_stored_points_have_lists(payloads, path, keys):
    routes = {path: list({route for payload in payloads for route in routes_in(payload, path)})}
    with stand_in("qdrant", {}) as (target, requests):
        nearest(target, VectorQuery(np.ones(2, np.float32), 5, None, {path: "x"}, routes))
    [condition] = requests[-1].json["filter"]["must"]
    assert [way["key"] for way in condition.get("should", [condition])] == keys
