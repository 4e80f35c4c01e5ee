from pathlib import Path

import numpy as np
import pytest

from searchproof import InputError
from searchproof.core.search import Query, VectorQuery
from searchproof.runner.search import ask
from tests.engines.helpers import ids, nearest, opened
from tests.support.web import web_server

ODD = 'a&b=c #"\\ {k} ${HOME} é\n'
ONE = np.ones(2, np.float32)


def exchange(reply, query, path="/s", **keys):
    seen = []
    with web_server(lambda each: seen.append(each) or reply) as url, opened(url + path, **keys) as target:
        return (ask if isinstance(query, Query) else nearest)(target, query), seen


def test_text_and_params_reach_a_url_as_typed():
    answer, [seen] = exchange({"results": [7]}, Query(ODD, 3, {"in": "a/b"}), "/s?q={query}&n={k}&in={in}")
    assert (seen.method, seen.query, ids(answer)) == ("GET", {"q": ODD, "n": "3", "in": "a/b"}, ["7"])


@pytest.mark.parametrize(
    "body", [{"q": "{query}", "n": "{k}", "f": ["{ok}"]}, '{"q":"{query}","n":"{k}","f":["{ok}"]}']
)
def test_a_body_is_posted_with_its_values_in_their_own_types(body):
    _, [seen] = exchange({"results": []}, Query(ODD, 3, {"ok": True}), body=body, headers={"X-Shop": "north"})
    assert (seen.method, seen.json) == ("POST", {"q": ODD, "n": 3, "f": [True]})
    assert (seen.headers["x-shop"], seen.headers["content-type"]) == ("north", "application/json")


@pytest.mark.parametrize("hits", ["$.data.edges[*].node", "$.data.edges[?@.node].node"])
def test_hits_and_fields_are_found_by_jsonpath(hits):
    reply = {"data": {"edges": [{"node": {"doc": {"sku": 5}, "w": 0.5}}]}}
    keys = {"hits": hits, "fields": {"id": "doc.sku", "score": "w"}}
    answer, _ = exchange(reply, Query("a"), "/?q={query}", **keys)
    assert [(hit.id, hit.score) for hit in answer.hits] == [("5", 0.5)]
    assert ids(exchange({"data": {"edges": []}}, Query("a"), "/?q={query}", **keys)[0]) == []


def test_a_reply_without_the_list_is_an_error_and_not_a_miss():
    answer, _ = exchange({"items": []}, Query("a"), "/?q={query}")
    assert "it has: items" in answer.failure.message


def test_a_vector_its_effort_and_its_filter_fill_their_holes():
    body = {"v": "{vector}", "ef": "{ef_search}", "where": {"tenth": "{tenth}"}}
    _, [seen] = exchange({"results": []}, VectorQuery(ONE, 5, 40, {"tenth": 3}), body=body)
    assert seen.json == {"v": [1, 1], "ef": 40, "where": {"tenth": 3}}


@pytest.mark.parametrize("query", [VectorQuery(ONE, 5, 40), VectorQuery(ONE, 5, None, {"tenth": 3})])
def test_an_effort_or_filter_that_would_be_dropped_is_refused(query):
    with pytest.raises(InputError, match=r"no place for (ef_search|tenth)"):
        exchange({"results": []}, query, body={"v": "{vector}"})


def test_a_template_with_no_place_for_the_query_is_refused():
    with pytest.raises(InputError, match="no place for the query"):
        exchange({}, Query("a"), "/?q=shoes")


def test_a_hybrid_template_gets_both_the_text_and_its_vector():
    Path("model.py").write_text("def embed(text): return [len(text), 0]")
    _, [seen] = exchange({"results": []}, Query("abc"), body={"v": "{vector}", "q": "{query}"}, embed="model:embed")
    assert seen.json == {"v": [3, 0], "q": "abc"}
