"""`knee` beside rows that are the user's own: it filters them as they are stored, and never overwrites them."""

import numpy as np
import pytest

import searchproof
from searchproof.api.execute import execute, prepare
from searchproof.proofs.knee.data.dataset import synthetic_dataset
from searchproof.proofs.knee.data.ownership import refuse_others_data
from searchproof.targets.engines.milvus.connection import MilvusConnection
from searchproof.targets.protocols import Items
from searchproof.targets.spec import target_spec
from tests.engines.helpers import VECTORS, on, opened
from tests.engines.own_collections import OWN_COLLECTIONS, milvus_client
from tests.engines.servers import http

HELD = np.random.default_rng(0).normal(size=(60, 8)).astype(np.float32)
BRIEF = {"qps": 10, "stage_seconds": 1, "max_p99_ms": 5000}


def variants(row):
    """Most rows have a list of them, and some only one."""
    colour = {"colour": "red" if row % 2 else "blue"}
    return [{"colour": "green"}, colour] if row % 3 else colour


@on("qdrant")
def test_qdrant_follows_a_filter_through_a_list_of_objects(site):
    address = f"{site.server}/collections/{(name := site.new_name())}"
    http("PUT", address, {"vectors": {"size": 8, "distance": "Cosine"}})
    points = [{"id": n, "vector": HELD[n].tolist(), "payload": {"variants": variants(n)}} for n in range(60)]
    http("PUT", f"{address}/points?wait=true", {"points": points})
    report = searchproof.knee(target=site.url(name), existing=True, filter="variants.colour=red", **BRIEF)
    assert (report.verdict, report.metrics["stages"][0]["recall"]) == ("pass", 1)


@on("milvus", "lancedb")
def test_a_filter_that_cannot_follow_a_list_of_objects_is_refused(site):
    fixed = {"price": 1.0, "label": "a", "sold": False, "tags": ["a"], "shop": {"Floor": 1}}
    rows = [fixed | {"id": n, "v": HELD[n].tolist(), "extra": {"variants": variants(n)}} for n in range(60)]
    OWN_COLLECTIONS[site.kind](site, name := site.new_name(), rows)
    with pytest.raises(searchproof.InputError, match="leads through a list"):
        searchproof.knee(target=site.url(name), existing=True, filter="extra.variants.colour=red", **BRIEF)


@on("milvus")
def test_rows_that_milvus_has_not_flushed_are_not_overwritten(site, monkeypatch):
    """Lite counts them, so a full server's statistics are planted."""
    from pymilvus.client.types import LoadState

    calls, real = [], MilvusConnection.call

    def call(self, method, *arguments, **keywords):
        calls.append(method)
        if method == "get_load_state":
            return {"state": LoadState.NotLoad}
        if method == "get_collection_stats" and "flush" not in calls:
            return {"row_count": 0}
        return real(self, method, *arguments, **keywords)

    OWN_COLLECTIONS["milvus"](site, name := site.new_name())
    with milvus_client(site) as client:
        client.insert(name, [{"id": 0, "v": HELD[0].tolist()}])
    monkeypatch.setattr(MilvusConnection, "call", call)
    with pytest.raises(searchproof.InputError, match="not empty"):
        searchproof.knee(target=site.url(name), items=60, **BRIEF)
    assert "upsert" not in calls


@on(*VECTORS)
def test_rows_that_a_count_may_miss_are_not_taken_for_an_empty_collection(site):
    with opened(site.url(site.new_name())) as target:
        target.store.create(8, "cosine", {})
        target.store.insert(Items([0], HELD[:1]))
        with pytest.raises(searchproof.InputError, match="not empty"):
            target.store.create(8, "cosine", {})


@on(*VECTORS)
def test_a_collection_is_known_for_knees_own_until_it_has_a_value_of_the_users(site):
    url = site.url(site.new_name())
    settings = prepare("knee", {"target": url, "items": 60, "dim": 8} | BRIEF)
    execute("knee", settings)
    spec, dataset = target_spec(url, settings), synthetic_dataset(settings, None)
    with opened(url) as target:
        refuse_others_data(spec, target, dataset)
        edited = {"half": [7], "tenth": [0], "hundredth": [0]}
        target.store.insert(Items([0], dataset.corpus.source.read(0, 1), edited))
        target.store.wait_until_indexed()
        with pytest.raises(searchproof.InputError, match='"half" in item 0'):
            refuse_others_data(spec, target, dataset)
