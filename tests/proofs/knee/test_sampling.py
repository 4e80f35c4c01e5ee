"""Which queries a stage asks, and what the report says of them."""

import json
from pathlib import Path

import numpy as np
import pytest

import searchproof
from tests.support.files import write_jsonl
from tests.support.knee import DIM, corpus, planted, ranked, results

VECTORS = corpus()


def wrong_for_a_topic(vector, k):
    return ranked(VECTORS, vector)[:: 1 if vector[0] >= 0 else -1][:k]


def grouped(count):
    """The last quarter are of the topic that the index gets wrong."""
    queries = np.random.default_rng(3).normal(size=(count, DIM)).astype(np.float32)
    queries[:, 0] = np.abs(queries[:, 0]) * np.where(np.arange(count) < 0.75 * count, 1, -1)
    return queries


def knee_of_file(queries):
    np.save("v.npy", VECTORS)
    np.save("q.npy", queries)
    files = {"vectors": "v.npy", "query_vectors": "q.npy"}
    return searchproof.knee(target=wrong_for_a_topic, skip_insert=True, **files, qps=100, min_qps=100)


@pytest.mark.parametrize("count", [1000, 4000])
def test_the_order_of_a_file_of_queries_changes_no_figure(clock, count):
    queries = grouped(count)
    reports = [knee_of_file(order) for order in (queries, queries[::-1])]
    first, second = (report.metrics["stages"][0] for report in reports)
    assert [report.verdict for report in reports] == ["fail", "fail"]
    assert first["recall"] == second["recall"] == pytest.approx(0.75, abs=0.08)
    assert all(int(worst["query"]) >= 0.75 * count for worst in first["worst_queries"])
    left_out = [finding.data.get("queries_left_out") for finding in reports[0].findings if finding.kind == "caveat"]
    assert left_out == [3000] * (count > 1000)


def test_a_query_that_a_file_repeats_is_drawn_as_often(clock):
    queries = grouped(4000)
    queries[3000:] = queries[-1]
    assert knee_of_file(queries).metrics["stages"][0]["recall"] == pytest.approx(0.75, abs=0.08)


def test_stored_vectors_are_not_asked_in_the_order_of_their_ids(clock):
    def search(server, seen, ids):
        return results(ids[:11] if ids[0] < 225 else ids[-11:])

    with planted(search, items=enumerate(VECTORS.tolist()), clock=clock) as server:
        report = searchproof.knee(target=server.url, existing=True, qps=100, stage_seconds=1)
    assert report.metrics["stages"][0]["recall"] == pytest.approx(0.75, abs=0.1)


def test_the_order_of_a_corpus_does_not_decide_which_rows_are_typed(clock):
    def typed(rows):
        rows = write_jsonl("c.jsonl", rows)
        searchproof.knee(target=lambda query, k: query.split()[1:], corpus=rows, qps=20, stage_seconds=1)
        return [json.loads(line)["query"] for line in Path(".searchproof/knee/requests.jsonl").read_text().splitlines()]

    rows = [{"id": f"r{n}", "text": f"row r{n}"} for n in range(200)]
    assert typed(rows) == typed(rows[::-1])


@pytest.mark.parametrize("source", ["stored", "given", "synthetic"])
def test_a_best_ef_search_says_which_queries_it_is_the_best_for(clock, source):
    np.save("q.npy", corpus(20, seed=6))
    given = {"existing": source != "synthetic", "query_vectors": "q.npy" if source == "given" else None}
    with planted(items=enumerate(VECTORS.tolist()), clock=clock) as server:
        report = searchproof.knee(target=server.url, ef_search=[20, 40], qps=20, stage_seconds=1, sample=20, **given)
    assert (report.metrics["best_ef"], report.metrics["query_source"]) == (20, source)
    for beside in (report.headline, report.tables[0].rows[0][-1]):
        assert (f"{source} vectors" in beside) is (source != "given")
    assert "caveat" not in [finding.kind for finding in report.findings]


@pytest.mark.parametrize(
    ("settings", "verdict", "best_ef"),
    [
        ({"ef_search": [20, 30]}, "inconclusive", None),
        ({"ef_search": [20, 40]}, "pass", 40),
        ({"ef_search": [20, 30], "min_recall": 0.9}, "pass", 20),
        ({"ef_search": [20, 30], "query_vectors": "q.npy"}, "pass", 20),
    ],
)
def test_stored_vectors_sign_off_only_a_recall_with_room_for_harder_queries(clock, settings, verdict, best_ef):
    def search(server, seen, ids):
        is_poor = seen.json["ef_search"] < 40 and server.searches % 12 == 0
        return results((ids[4:] if is_poor else ids)[: seen.json["k"]])

    np.save("q.npy", VECTORS[:50])
    with planted(search, items=enumerate(VECTORS[:50].tolist()), clock=clock) as server:
        report = searchproof.knee(target=server.url, existing=True, qps=50, stage_seconds=1, min_qps=50, **settings)
    assert 0.95 < report.metrics["by_ef"]["20"]["stages"][0]["recall"] < 0.98
    assert (report.verdict, report.metrics["best_ef"]) == (verdict, best_ef)


def test_an_index_that_is_right_only_for_the_vectors_that_it_holds_does_not_pass(clock):
    def search(server, seen, ids):
        is_a_node = np.allclose(seen.json["vector"], server.items[ids[0]], atol=1e-3)
        return results(ids[:11] if is_a_node else ids[:22:2])

    with planted(search, items=enumerate(VECTORS.tolist()), clock=clock) as server:
        report = searchproof.knee(target=server.url, existing=True, qps=50, stage_seconds=1, min_qps=50)
    assert (report.verdict, report.metrics["limited_by"]) == ("fail", "recall")


@pytest.mark.parametrize("kind", ["bytes", "unit length"])
def test_a_query_that_is_made_from_stored_vectors_is_of_their_kind(clock, kind):
    def search(server, seen, ids):
        asked.append(seen.json["vector"])
        return results(ids[:11])

    unit, asked = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True), []
    vectors = (unit * 400).round().clip(0, 255) if kind == "bytes" else unit
    with planted(search, items=enumerate(vectors.tolist()), clock=clock, distance="dot") as server:
        report = searchproof.knee(target=server.url, existing=True, distance="dot", qps=50, stage_seconds=1, min_qps=50)
    assert report.verdict == "pass"
    assert np.isin(asked, range(256)).all() if kind == "bytes" else np.allclose(np.linalg.norm(asked, axis=1), 1)
