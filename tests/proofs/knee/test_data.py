"""What is written to a target, and what is checked before the ramp."""

import numpy as np
import pytest

import searchproof
from searchproof import InputError
from searchproof.proofs.knee.data import filling
from searchproof.proofs.knee.data import prepare as preparing
from searchproof.proofs.knee.ramp import idle
from tests.support.files import write, write_jsonl
from tests.support.knee import ITEMS, SMALL, Planted, corpus, planted
from tests.support.serve import serving
from tests.support.web import web_server

BRIEF = SMALL | {"qps": 50, "stage_seconds": 0.2}
UNSIZED = BRIEF | {"items": None, "dim": None}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(idle, "_FIRST_PROBE", 2)
    monkeypatch.setattr(preparing, "_STILL_COUNTING_S", 0)


def holding(vectors):
    return planted(items=enumerate(vectors.tolist()))


def recall(report):
    return report.metrics["stages"][0]["recall"]


def test_a_server_that_was_filled_earlier_is_proved_without_writing():
    with planted() as server:
        searchproof.knee(target=server.url, **BRIEF)
        assert (np.array(list(server.items.values())) == corpus()).all()
        server.writes = 0
        assert recall(searchproof.knee(target=server.url, skip_seed=True, **UNSIZED)) == 1
        assert recall(searchproof.knee(target=server.url, **BRIEF)) == 1
    assert server.writes == 0


@pytest.mark.parametrize("skip_insert", [False, True])
@pytest.mark.parametrize(
    ("held", "words"),
    [
        (corpus(seed=1), "holds other data"),
        (np.vstack([corpus()[:-1], corpus(1, seed=1)]), "such as that of item 299"),
        (corpus(200), "holds 200 vectors, not the 300"),
        (corpus(dim=8), "made for 8 dimensions"),
    ],
)
def test_a_collection_with_other_data_is_refused_and_left_alone(held, words, skip_insert):
    with holding(held) as server, pytest.raises(InputError, match=words):
        searchproof.knee(target=server.url, skip_insert=skip_insert, **BRIEF)
    assert (server.writes, server.searches) == (0, 0)


def test_skip_insert_does_not_fill_an_empty_server():
    with planted() as server, pytest.raises(InputError, match="holds 0 vectors"):
        searchproof.knee(target=server.url, skip_insert=True, **BRIEF)
    assert server.writes == 0


def test_vectors_that_were_normalised_and_rounded_in_store_are_still_the_same_data():
    unit = corpus() / np.linalg.norm(corpus(), axis=1, keepdims=True)
    with holding(np.round(unit * 127)) as server:
        assert recall(searchproof.knee(target=server.url, skip_insert=True, **BRIEF)) > 0.9


def test_a_bad_row_is_found_before_anything_is_inserted():
    np.save("v.npy", np.vstack([corpus(5000), np.full(16, np.nan)]))
    np.save("q.npy", corpus(3))
    with planted() as server, pytest.raises(InputError, match="row 5000"):
        searchproof.knee(target=server.url, vectors="v.npy", query_vectors="q.npy")
    assert server.writes == 0


def test_the_ramp_waits_until_every_item_is_counted():
    server, counts = Planted(), iter([0, 0, 100, 200])

    def indexing(seen):
        if seen.path == "/health":
            return {"count": next(counts, ITEMS), "dim": 16}
        return (500, b"early") if seen.path == "/vector_search" and next(counts, None) else server(seen)

    with web_server(indexing) as url:
        assert searchproof.knee(target=url, **BRIEF).metrics["knee_qps"] == 50


def test_a_server_that_loses_what_it_accepted_is_inconclusive(monkeypatch):
    monkeypatch.setattr(filling, "_COUNTING_S", 0)
    with web_server(lambda seen: {"count": 0}) as url:
        report = searchproof.knee(target=url, **BRIEF)
    assert report.verdict == "inconclusive" and report.findings[0].data == {"error": "lost-items"}


def test_a_gateways_limit_on_bodies_and_a_missing_scroll_route_are_lived_with():
    server = Planted()

    def gateway(seen):
        if len(seen.body) > 20_000:
            return 413, b"too large"
        return (404, b"") if (seen.method, seen.path) == ("GET", "/items") else server(seen)

    with web_server(gateway) as url:
        report = searchproof.knee(target=url, **BRIEF)
    assert recall(report) == 1 and report.findings[0].kind == "unchecked"
    assert report.findings[0].data == {"count_checked": True}


def test_an_existing_collection_is_measured_with_its_own_ids_and_never_written_to():
    with planted(items={f"sku {row}/é": vector for row, vector in enumerate(corpus(seed=5).tolist())}) as server:
        assert recall(searchproof.knee(target=server.url, existing=True, **UNSIZED)) == 1
        server.search = lambda server, seen, ids: {"results": ["sku 0/é", "sku 1/é"]}
        server.items = dict(list(server.items.items())[:3])  # of two hits, a query's own item earns nothing
        [stage] = searchproof.knee(target=server.url, existing=True, **UNSIZED).metrics["stages"]
        assert {worst["query"]: worst["recall"] for worst in stage["worst_queries"]} == {"sku 0/é": 0.5, "sku 1/é": 0.5}
    assert server.writes == 0


def test_serve_is_filled_by_workers_and_filters_as_the_oracle_does():
    with serving("--distance", "l2") as url:
        assert recall(searchproof.knee(target=url, workers=2, ef_search=300, filter="tenth=4", **BRIEF)) == 1
        assert recall(searchproof.knee(target=url, existing=True, ef_search=300, filter="half=1", **UNSIZED)) == 1
        report = searchproof.knee(target=url, distance="dot", **BRIEF)
    assert [finding.kind for finding in report.findings][:3] == ["wrong-distance", "low-recall", "distance-differs"]


def test_with_no_target_the_embedded_engine_answers_text_too():
    rows = [{"line": f"verse number {word}"} for word in ("one", "two", "three", "four", "five")]
    report = searchproof.knee(corpus=write_jsonl("c.jsonl", rows), text_field="line", **UNSIZED)
    assert (report.target, recall(report)) == ("embedded", 1)


def test_a_template_with_a_vector_is_proved_with_skip_insert():
    with holding(corpus()) as server:
        body = '{ vector = "{vector}", k = "{k}" }'
        write("searchproof.toml", f'corpus = "unused.jsonl"\n[targets.t]\nurl = "{server.url}/knn"\nbody = {body}')
        assert recall(searchproof.knee(target="t", skip_insert=True, **BRIEF)) == 1
        with pytest.raises(InputError, match="--skip-insert"):
            searchproof.knee(target="t", **BRIEF)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"existing": True}, "starts empty"),
        ({"corpus": "c.jsonl", "items": 5}, "--items would have no effect"),
        ({"vectors": "v.npy", "dim": 5}, "cannot go with --vectors"),
        ({"query_vectors": "q.npy"}, "no corpus to search"),
        ({"vectors": "v.npy"}, "does not exist"),
        ({"qps": 500, "max_qps": 100}, "above --max-qps"),
        ({"qps": 1e9}, "the limit is"),
        ({"qps": "0"}, "cannot be used"),
        ({"filter": "red"}, "not a field and a value"),
        ({"dim": 100_000}, "cannot be used"),
    ],
)
def test_an_impossible_request_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        searchproof.knee(**settings)
