"""What the HTTP adapters send and how they read replies, in cases that a sound engine does not show."""

import sys
from contextlib import contextmanager

import numpy as np
import pytest

import searchproof
from searchproof.core.search import Query, VectorQuery
from searchproof.runner.search import ask
from tests.engines.fakes import FAKES
from tests.engines.fakes.typesense import BEST_MATCH
from tests.engines.helpers import ids, nearest, opened
from tests.engines.sites import Site
from tests.support.files import write_jsonl
from tests.support.web import refusing_url, web_server

ONE = np.ones(2, np.float32)
SECRET = "marked-secret-123"
HTTP_KINDS = ["elasticsearch", "opensearch", "solr", "meilisearch", "typesense", "qdrant", "chroma"]
_ELASTIC = {"hits": {"hits": [{"_id": "a", "_score": 1}]}}
_TYPESENSE = {"hits": [{"document": {"id": "a"}, "text_match": BEST_MATCH}]}


@contextmanager
def answering(kind, reply, path="/books", **keys):
    """An engine whose key may only search."""
    seen = []
    if kind in ("solr", "meilisearch"):  # such a key cannot read which field is the id
        keys = {"fields": {"id": "id"}} | keys

    def respond(each):
        if each.method == "GET" and not each.path.endswith("/documents/search"):
            return 403, {}
        seen.append(each)
        return reply

    with web_server(respond) as url, opened(f"{kind}+{url}{path}", **keys) as target:
        yield target, seen


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        ("elasticsearch", _ELASTIC | {"timed_out": True}),
        ("elasticsearch", _ELASTIC | {"_clusters": {"total": 2, "skipped": 1}}),
        ("opensearch", _ELASTIC | {"_shards": {"total": 3, "successful": 2, "failed": 1}}),
        ("opensearch", _ELASTIC | {"_shards": {"total": 3, "successful": 2, "failed": 0}}),
        ("solr", {"responseHeader": {"partialResults": True}, "response": {"docs": [{"id": "a"}]}}),
        ("typesense", _TYPESENSE | {"search_cutoff": True}),
        ("meilisearch", {"hits": [{"id": "a"}], "remoteErrors": {"b": {}}}),
        ("meilisearch", {"hits": [{"id": "a"}] * 1000, "limit": 2000}),
    ],
)
def test_a_partial_answer_behind_a_200_keeps_its_hits_and_is_marked(kind, reply):
    with answering(kind, reply) as (target, _):
        answer = ask(target, Query("red"))
    assert answer.partial and answer.hits[0].id == "a"


def test_partial_answers_make_a_run_inconclusive_and_not_failed():
    write_jsonl("rows.jsonl", [{"id": "a", "text": "red"}, {"id": "b", "text": "blue"}])
    with web_server(lambda _: _ELASTIC | {"timed_out": True}) as url:
        report = searchproof.recall_roundtrip(target=f"opensearch+{url}/b", corpus="rows.jsonl", min_pass_at_1=1)
    assert report.verdict == "inconclusive"


@pytest.mark.parametrize("kind", HTTP_KINDS)
@pytest.mark.parametrize("reply", [b"<html>", {"unexpected": 1}, [1], (500, {})])
def test_a_reply_of_another_shape_is_an_error(kind, reply):
    with web_server(lambda _: reply) as url, opened(f"{kind}+{url}/books") as target:
        assert (ask(target, Query("red")) if target.text else nearest(target, VectorQuery(ONE))).failure


@pytest.mark.parametrize("kind", [*HTTP_KINDS, "redis", "postgres", "pgvector"])
def test_an_engine_that_is_down_is_an_outage_that_shows_no_password(kind):
    scheme = {"redis": "redis", "postgres": "postgresql", "pgvector": "postgresql"}.get(kind, "http")
    with refusing_url() as url, opened(f"{kind}+{scheme}://me:{SECRET}@{url[7:]}/books", retries=0) as target:
        failure = (ask(target, Query("red")) if target.text else nearest(target, VectorQuery(ONE))).failure
    assert failure.outage and failure.kind == "refused" and SECRET not in failure.message


@pytest.mark.parametrize(
    ("kind", "path", "searched"),
    [
        ("elasticsearch", "/gateway/books/_search?routing=7", "/gateway/books/_search"),
        ("solr", "/books", "/solr/books/select"),
        ("solr", "/gateway/solr/books/browse", "/gateway/solr/books/browse"),
        ("meilisearch", "/indexes/books/search", "/indexes/books/search"),
        ("meilisearch", "/indexes/search", "/indexes/search/search"),
        ("typesense", "/books/", "/collections/books/documents/search"),
    ],
)
def test_the_url_may_be_the_collections_or_a_whole_search_url(kind, path, searched):
    with answering(kind, {}, path) as (target, seen):
        ask(target, Query("red"))
    assert seen[0].path == searched
    assert ("routing" in path) == ("routing" in seen[0].query)


@pytest.mark.parametrize("kind", HTTP_KINDS)
def test_a_url_without_a_collection_is_refused(kind):
    with pytest.raises(searchproof.InputError, match="name of an index"), answering(kind, {}, ""):
        pass


@pytest.mark.parametrize(
    ("kind", "header", "value"),
    [
        ("elasticsearch", "authorization", f"ApiKey {SECRET}"),
        ("meilisearch", "authorization", f"Bearer {SECRET}"),
        ("typesense", "x-typesense-api-key", SECRET),
        ("qdrant", "api-key", SECRET),
    ],
)
def test_the_key_comes_from_the_environment_and_goes_in_the_engines_header(kind, header, value, monkeypatch):
    monkeypatch.setenv(f"{kind.upper()}_API_KEY", SECRET)
    with answering(kind, (401, {"error": f"bad key {SECRET}"})) as (target, seen):
        answer = ask(target, Query("red")) if target.text else nearest(target, VectorQuery(ONE))
    assert seen[0].headers[header] == value and SECRET not in answer.failure.message


@pytest.mark.parametrize(
    ("kind", "effort"),
    [
        ("elasticsearch", lambda body: body["knn"]["num_candidates"]),
        ("opensearch", lambda body: body["query"]["knn"]["embedding"]["method_parameters"]["ef_search"]),
        ("qdrant", lambda body: body["params"]["hnsw_ef"]),
    ],
)
def test_ef_search_is_the_engines_own_effort_setting(kind, effort):
    with answering(kind, {}, ef_search=33) as (target, seen):
        nearest(target, VectorQuery(ONE, 5, 77))
        nearest(target, VectorQuery(ONE, 5))
    assert [effort(each.json) for each in seen] == [77, 33]


def test_meilisearch_refuses_an_effort_that_it_would_ignore():
    with answering("meilisearch", {}) as (target, _), pytest.raises(searchproof.InputError, match="--ef-search"):
        nearest(target, VectorQuery(ONE, 5, 77))


def test_a_hole_in_a_script_is_refused():
    body = {"query": {"script_score": {"script": {"source": "'{query}'.length()"}}}}
    with (
        answering("elasticsearch", {}, body=body) as (target, _),
        pytest.raises(searchproof.InputError, match="params"),
    ):
        ask(target, Query("red"))


def test_the_id_may_be_a_field_of_the_document():
    reply = {"hits": {"hits": [{"_id": "generated", "_score": 1, "_source": {"id": 7, "shop": {"sku": "x"}}}]}}
    for fields, expected in (({}, "generated"), ({"id": "id"}, "7"), ({"id": "shop.sku"}, "x")):
        with answering("elasticsearch", reply, fields=fields) as (target, _):
            assert ids(ask(target, Query("red"))) == [expected]


def test_typesense_keeps_every_digit_of_a_score_and_sees_an_error_behind_a_200():
    with answering("typesense", _TYPESENSE) as (target, _):
        assert ask(target, Query("red")).hits[0].score == BEST_MATCH
    with answering("typesense", {"results": [{"code": 404, "error": "Not found."}]}) as (target, seen):
        assert ask(target, Query("long " * 1000)).failure.kind == "http-404"
    assert seen[0].path == "/multi_search"


def test_typesense_is_read_out_by_searching_when_its_key_may_not_export():
    fake = FAKES["typesense"]()
    with web_server(lambda seen: (401, {}) if seen.path.endswith("export") else fake(seen)) as url:
        rows = [{"id": n, "text": "thing", "category": "x"} for n in range(3)]
        with opened(Site("typesense", url).holding(rows)) as target:
            assert [row["id"] for row in target.contents.documents()] == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("url", "module", "extra"), [("redis+redis://h/v", "redis", "redis"), ("postgresql://h/db", "psycopg", "postgres")]
)
def test_a_missing_driver_gives_the_install_command(url, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(searchproof.InputError, match=rf"pip install '\.\[{extra}\]'"), opened(url):
        pass


def test_a_solr_url_may_be_the_template_or_add_to_the_default_query():
    with answering("solr", {}, "/solr/books/select?q=title:({query})&fq=a:1&fq=b:2") as (target, seen):
        ask(target, Query("x:y"))
    assert (seen[0].json["params"]["q"], seen[0].json["params"]["fq"]) == ("title:(x\\:y)", ["a:1", "b:2"])
    with answering("solr", {}, "/books?qf=title&fq=a:1") as (target, seen):
        ask(target, Query("x", 3, {"c": "d"}))
    assert (seen[0].json["params"]["qf"], seen[0].json["params"]["fq"]) == ("title", ["c:d", "a:1"])


@pytest.mark.parametrize("kind", ["solr", "elasticsearch", "typesense"])
def test_a_query_left_in_the_url_is_refused_since_it_would_answer_every_case(kind):
    with pytest.raises(searchproof.InputError, match="hold no query"), answering(kind, {}, "/books?q=shoes"):
        pass
