import threading

import numpy as np
import pytest

from searchproof import InputError
from searchproof.reference.vector.index import VectorIndex, knn_probe
from searchproof.reference.vector.space import Space

VECTORS, QUERIES = np.split(np.random.default_rng(0).standard_normal((630, 24), np.float32), [600])


def exact(query, distance):
    if distance == "l2":
        return np.linalg.norm(VECTORS - query, axis=1)
    dots = VECTORS @ query
    return -dots if distance == "dot" else 1 - dots / np.linalg.norm(VECTORS, axis=1) / np.linalg.norm(query)


def filled(**settings):
    index = VectorIndex(Space(24, "l2"), **settings)
    index.add(range(600), VECTORS, [{"tenth": n % 10, "rare": n % 200 == 0} for n in range(600)])
    return index


@pytest.mark.parametrize("distance", ["cosine", "l2", "dot"])
@pytest.mark.parametrize(("storage", "shards", "error"), [("f32", 1, 1e-5), ("f16", 3, 2e-3)])
def test_a_wide_search_gives_the_true_neighbours_and_distances(distance, storage, shards, error):
    probe = knn_probe(VECTORS, distance=distance, storage=storage, shards=shards, ef_construction=60)
    for query in QUERIES[:5]:
        truth, found = exact(query, distance), probe(query, 10, ef_search=600)
        assert [each.distance for each in found] == pytest.approx(np.sort(truth)[:10], rel=error, abs=error)
        assert [each.distance for each in found] == pytest.approx([truth[n] for n, _ in found], rel=error, abs=error)


def test_ef_search_is_for_one_query_alone():
    probe = knn_probe(VECTORS, distance="l2", m=4, ef_construction=20)

    def recall(ef):
        return np.mean([np.isin(np.argsort(exact(q, "l2"))[:10], [n for n, _ in probe(q, 10, ef)]) for q in QUERIES])

    narrow, wide, narrow_again = recall(10), recall(400), recall(10)
    assert narrow == narrow_again < 0.8 < 0.95 < wide


def test_a_k_beyond_the_items_gives_each_once():
    assert [n for n, _ in knn_probe([[1, 0], [0, 1], [1, 0]], shards=2)([1, 0], 50)] == [0, 2, 1]


def test_the_graph_does_not_depend_on_the_batches():
    whole, pieces = filled(m=4, ef_construction=10), VectorIndex(Space(24, "l2"), m=4, ef_construction=10)
    for start in range(0, 600, 75):
        pieces.add(range(start, start + 75), VECTORS[start : start + 75])
    assert [whole.search(q, 5, 5) for q in QUERIES] == [pieces.search(q, 5, 5) for q in QUERIES]


def test_an_id_sent_again_is_replaced():
    index = filled()
    index.add([7], [QUERIES[0]])
    assert len(index) == 600
    assert index.search(QUERIES[0], 1) == [(7, 0)]
    assert index.search(VECTORS[7], 1)[0].distance > 0
    assert 7 not in dict(index.search(VECTORS[7], 600, filter={"tenth": 7}))


def test_a_filter_gives_k_matching_items_however_few_match():
    index = filled(m=4)
    assert {n % 10 for n, _ in index.search(QUERIES[0], 10, filter={"tenth": "3"})} == {3}
    assert sorted(n for n, _ in index.search(QUERIES[0], 3, 3, {"rare": True, "tenth": 0})) == [0, 200, 400]
    assert index.search(QUERIES[0], filter={"unknown": 1}) == []


@pytest.mark.parametrize("bad", [[1.0], [np.nan, 1], [np.inf, 1], [1e39, 1], [1e20, 1], ["a", 1], [[1], [2]], 7])
def test_a_bad_batch_adds_nothing(bad):
    index = VectorIndex(Space())
    with pytest.raises(InputError, match="item 1"):
        index.add([0, 1], [[1.0, 2.0], bad])
    assert (len(index), index.space.dim) == (0, None)


def test_a_value_that_half_precision_cannot_hold_is_refused():
    with pytest.raises(InputError, match="65504"):
        knn_probe([[70_000.0]], distance="l2", storage="f16")


@pytest.mark.parametrize("asked", [{"k": 0}, {"k": 10**9}, {"ef_search": -1}, {"vector": [1, 2, 3]}])
def test_the_public_probe_refuses_bad_input(asked):
    with pytest.raises(InputError):
        knn_probe([[1, 2]])(**{"vector": [1, 2]} | asked)


def test_searches_are_answered_during_an_insert():
    index, seen = VectorIndex(Space(24, "l2")), []
    index.add([0], VECTORS[:1])
    adding = threading.Thread(target=index.add, args=(range(1, 3001), np.tile(VECTORS + 1, (5, 1))))
    adding.start()
    while adding.is_alive():
        assert len(index.search(VECTORS[0], 1)) == 1
        seen.append(len(index))
    assert any(1 < count < 3001 for count in seen)
