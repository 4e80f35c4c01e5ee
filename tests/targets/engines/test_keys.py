"""A key of an engine or a provider is applied or refused, and our searches stay out of the engine's analytics."""

import pytest

from searchproof import InputError
from searchproof.core.search import Query
from searchproof.runner.search import ask
from searchproof.targets.engines.base.statement import Statement
from tests.engines.fakes import FAKES
from tests.engines.helpers import opened
from tests.support.web import refusing_url, web_server

TEXT, VECTOR, SQL = {"q": "{query}"}, {"query": "{vector}"}, "select {query}"


@pytest.mark.parametrize(
    ("kind", "query_string", "keys", "named"),
    [
        ("elasticsearch", "", {"body": TEXT, "search_fields": ["a"]}, "search_fields"),
        ("elasticsearch", "", {"embed": "python:m:f", "search_fields": ["a"]}, "search_fields"),
        ("elasticsearch", "", {"body": TEXT, "vector_field": "v"}, "vector_field"),
        ("elasticsearch", "", {"api_key": "first-key", "headers": {"authorization": "second-key"}}, "api_key"),
        ("opensearch", "", {"body": TEXT, "hnsw": {"m": 4}}, "hnsw"),
        ("meilisearch", "", {"body": TEXT, "search_fields": ["a"]}, "search_fields"),
        ("meilisearch", "?filter=a", {}, "filter"),
        ("solr", "?qf=b", {"search_fields": ["a"]}, "search_fields"),
        ("solr", "?fq=a:1", {"body": TEXT | {"params": {"fq": "b:2"}}}, "fq"),
        ("typesense", "?preset=p", {"search_fields": ["a"]}, "search_fields"),
        ("typesense", "?filter_by=a:1", {"body": TEXT | {"filter_by": "b:2"}}, "filter_by"),
        ("qdrant", "", {"body": VECTOR, "ef_search": 9}, "ef_search"),
        ("qdrant", "?hnsw_ef=9", {}, "hnsw_ef"),
        ("chroma", "?tenant=t", {}, "tenant"),
        ("postgres", "", {"sql": SQL, "language": "french"}, "language"),
        ("postgres", "", {"sql": SQL, "search_fields": ["a"]}, "search_fields"),
        ("postgres", "?table=a", {"table": "b"}, "several tables"),
        ("postgres", "", {"settings": {"default_transaction_read_only": False}}, "read-only"),
        ("pgvector", "", {"ef_search": 9, "settings": {"hnsw": {"ef_search": 20}}}, "ef_search"),
        ("searxng", "", {"params": {"format": "csv"}}, "format"),
        ("brave", "", {"params": {"q": "fixed"}}, "has q"),
        ("tavily", "", {"params": {"query": "fixed"}}, "has query"),
        ("exa", "", {"api_key": "first-key", "headers": {"X-Api-Key": "second-key"}}, "api_key"),
    ],
)
def test_a_key_that_would_have_no_effect_is_refused(kind, query_string, keys, named):
    scheme = "postgresql" if kind in ("postgres", "pgvector") else "http"
    with refusing_url() as url:
        address = f"{kind}+{url.replace('http', scheme)}/books{query_string}"
        with pytest.raises(InputError, match=named), opened(address, retries=0, **keys) as target:
            ask(target, Query("red"))


def test_hnsw_for_a_collection_that_already_exists_is_reported():
    with web_server(FAKES["elasticsearch"]()) as url:
        with opened(f"elasticsearch+{url}/books", hnsw={"m": 4}) as first:
            first.store.create(2, "cosine", {})
            assert first.store.describe().caveat is None
        with opened(f"elasticsearch+{url}/books", hnsw={"m": 32}) as second:
            assert "hnsw" in second.store.describe().caveat


@pytest.mark.parametrize("sql", ["/* x */ PREPARE p as select {query}", 'select "pg_try_advisory_lock" (1), {query}'])
def test_sql_whose_effect_would_outlast_a_rollback_is_refused(sql):
    with pytest.raises(InputError, match="outlast"):
        Statement(sql, "it")


def test_the_same_words_in_a_string_or_a_comment_are_only_text():
    sql = "select 'setseed(1)', pg_advisory_xact_lock(1), {query} -- pg_advisory_lock(1)"
    assert Statement(sql, "it").parameters(Query("red")) == ["red"]


def test_typesense_searches_stay_out_of_its_analytics_unless_the_user_asks():
    def sent(text, **keys):
        seen = []
        with web_server(lambda request: seen.append(request) or (403, {})) as url:
            with opened(f"typesense+{url}/books", **keys) as target:
                ask(target, Query(text))
            return seen[-1]

    assert sent("red").query["enable_analytics"] == "false"
    assert sent("long " * 1000).json["searches"][0]["enable_analytics"] is False
    own = sent("red", body=TEXT | {"enable_analytics": True}, search_fields=["title"]).query
    assert (own["enable_analytics"], own["query_by"]) == ("true", "title")
