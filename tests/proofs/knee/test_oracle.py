"""Exact neighbours, and how an answer is scored against them."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchproof import InputError
from searchproof.api.execute import execute, prepare
from searchproof.core.search import Answer, Hit
from searchproof.proofs.knee.data import neighbours
from searchproof.proofs.knee.data.oracle import NeighbourQuestion, nearest, scan
from searchproof.proofs.knee.data.synthetic import Synthetic
from searchproof.proofs.knee.data.workload import NearestNeighbours
from searchproof.targets.protocols import Items
from tests.support.knee import corpus, planted, ranked

DISTANCES = ["cosine", "l2", "dot"]


def blocks(vectors, size):
    starts = range(0, len(vectors), size)
    return [Items(range(at, min(at + size, len(vectors))), vectors[at : at + size]) for at in starts]


def lists(neighbours, queries):
    return [neighbours.ids[found].tolist() for found in neighbours.by_query(queries)]


def truth(output="truth.ivecs", **settings):
    report = execute("truth", prepare("truth", {"output": output, **settings}))
    if output.endswith(".jsonl"):
        return [json.loads(line) for line in Path(output).read_text().splitlines()]
    rows = np.fromfile(output, "<i4").reshape(report.metrics["queries"], -1)
    assert (rows[:, 0] == rows.shape[1] - 1).all()
    return rows[:, 1:].tolist()


def scorer(vectors, query, k, **options):
    question = NeighbourQuestion(np.array([query], dtype=np.float32), k, "l2", **options)
    ids = [str(row) for row in range(len(vectors))]
    workload = NearestNeighbours(question, scan([Items(ids, np.array(vectors, dtype=np.float32))], question))
    return lambda *ids: workload.score(0, Answer([Hit(str(item)) for item in ids]))


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("offset", [0, 1000], ids=["centred", "far from the origin"])
def test_it_agrees_with_the_plain_way(distance, offset):
    vectors, queries = corpus(2000, 24) + np.float32(offset), corpus(30, 24, seed=1) + np.float32(offset)
    found = lists(scan(blocks(vectors, 300), NeighbourQuestion(queries, 10, distance)), 30)
    assert [ids[:10] for ids in found] == [ranked(vectors, query, distance)[:10] for query in queries]


@given(st.integers(0, 99), st.integers(1, 70), st.integers(1, 12), st.sampled_from(["l2", "dot"]))
def test_every_tie_is_kept_wherever_the_blocks_fall(seed, size, k, distance):
    vectors, queries = np.split(np.random.RandomState(seed).randint(-2, 3, (63, 2)).astype(np.float32), [60])
    question = NeighbourQuestion(queries, k, distance)
    gaps = -queries @ vectors.T if distance == "dot" else ((queries[:, None] - vectors) ** 2).sum(axis=2)
    expected = [[i for i in np.argsort(row, kind="stable") if row[i] <= np.sort(row)[k - 1]] for row in gaps]
    assert lists(scan(blocks(vectors, size), question), 3) == expected
    assert lists(nearest([scan([block], question) for block in blocks(vectors, size)], question), 3) == expected


def test_a_tie_with_the_kth_counts_however_deep():
    score = scorer([[0], *[[1]] * 900, [2]], [0], k=3)
    assert score(0, 1, 2) == score(0, 899, 900) == 1
    assert score(0, 1, 901) == pytest.approx(2 / 3)


def test_repeats_unknown_ids_short_answers_and_extra_hits_gain_nothing():
    score = scorer([[row] for row in range(20)], [0], k=4)
    assert score(3, 2, 1, 0) == 1
    assert score(0, 0, 0, 0) == score(0, -1, 99, "x") == score(0) == score(9, 8, 7, 0, 1, 2, 3) == 0.25
    assert score() == 0


def test_a_corpus_smaller_than_k_can_be_fully_recalled():
    assert scorer([[0], [1]], [0], k=10)(1, 0) == 1


def test_a_stored_query_is_not_its_own_neighbour():
    score = scorer([[0], [1], [2], [3]], [0], k=2, own_ids=["0"])
    assert score(0, 1, 2) == score(1, 2, 3) == 1
    assert score(0, 1) == 0.5


def test_synthetic_vectors_depend_on_seed_id_and_dimension_alone():
    whole = Synthetic(3, 500, 48).read(0, 500)
    assert (Synthetic(3, 9000, 48).read(123, 124) == whole[123]).all()
    for other in (Synthetic(4, 500, 48), Synthetic(3, 500, 48, "queries")):
        assert not {row.tobytes() for row in whole} & {row.tobytes() for row in other.read(0, 500)}
    assert np.linalg.matrix_rank(whole.astype(np.float64)) == 32


def test_synthetic_fields_select_a_half_a_tenth_and_a_hundredth():
    columns = Synthetic(0, 1000, 4).columns(["half", "tenth", "hundredth"], 0, 1000)
    assert [values.count(0) for values in columns.values()] == [500, 100, 10]


def test_truth_writes_the_neighbours_and_workers_change_nothing(monkeypatch):
    settings = {"items": 5000, "dim": 8, "sample": 20, "k": 5}
    queries, vectors = Synthetic(0, 20, 8, "queries").read(0, 20), corpus(5000, 8)
    assert truth(**settings) == [ranked(vectors, query)[:5] for query in queries]
    alone = truth("a.jsonl", **settings)
    monkeypatch.setenv("SEARCHPROOF_CACHE", "another")
    assert truth("b.jsonl", **settings, workers=2) == alone


def test_a_filter_narrows_the_truth():
    [found] = truth(items=1000, dim=8, sample=1, filter="tenth=3")
    query = Synthetic(0, 1, 8, "queries").read(0, 1)[0]
    assert found == [row for row in ranked(corpus(1000, 8), query) if row % 10 == 3][:10]


def test_the_cache_goes_by_content_and_a_damaged_one_is_ignored(monkeypatch):
    np.save("q.npy", corpus(3, seed=1))
    np.save("a.npy", corpus())
    np.save("b.npy", corpus())
    first = truth(vectors="a.npy", query_vectors="q.npy")
    with monkeypatch.context() as patch:
        patch.setattr(neighbours, "scan", None)
        assert truth(vectors="b.npy", query_vectors="q.npy") == first
    for cached in Path(".cache").rglob("*.npz"):
        cached.write_bytes(cached.read_bytes()[:100])
    assert truth(vectors="a.npy", query_vectors="q.npy") == first
    np.save("a.npy", corpus()[::-1])
    assert truth(vectors="a.npy", query_vectors="q.npy") == [[299 - row for row in rows] for rows in first]


def test_truth_of_a_live_collection_names_its_queries():
    vectors = corpus(50)
    with planted(items={f"doc-{row}": vector for row, vector in enumerate(vectors.tolist())}) as server:
        rows = truth("truth.jsonl", existing=True, target=server.url, sample=5, k=3)
        with pytest.raises(InputError, match="jsonl"):
            truth(existing=True, target=server.url)
    assert len(rows) == 5
    for row in rows:
        assert row["ids"] == [f"doc-{item}" for item in ranked(vectors, vectors[int(row["query"][4:])])[1:4]]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"output": "base.fvecs"}, "does not end in .ivecs"),
        ({"items": 5}, "only 5 neighbours"),
        ({"items": 50, "filter": "colour=red"}, 'no field "colour"'),
        ({"items": 50, "filter": "half=7"}, "no item has half = 7"),
        ({"items": 50, "existing": True}, "cannot go with --existing"),
    ],
)
def test_an_impossible_request_is_refused(settings, words):
    with pytest.raises(InputError, match=words):
        truth(**settings)
    assert not list(Path().glob("*vecs"))
