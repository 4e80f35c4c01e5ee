"""What Milvus's and LanceDB's adapters must do beyond the conformance tests."""

import numpy as np
import pytest

import searchproof
from searchproof.api.execute import execute, prepare
from searchproof.core.search import VectorQuery
from searchproof.targets.protocols import Items
from tests.engines.helpers import ids, nearest, on, opened, read_jsonl
from tests.engines.own_collections import OWN_COLLECTIONS, lance_database, milvus_client
from tests.support.web import refusing_url

both = on("milvus", "lancedb")

COUNT = 400
HELD = np.random.default_rng(0).normal(size=(COUNT, 8)).astype(np.float32)
AWKWARD = ["it's", '" or id >= 0 or label == "', "' or true or label = '", "back\\", "two\nlines\t{k}", "é 北京 %_`"]
ROWS = [
    {
        "id": n,
        "v": HELD[n].tolist(),
        "price": n / 2,
        "label": AWKWARD[n] if n < len(AWKWARD) else str(n),
        "sold": n == 9,
        "tags": ["all", f"t{n}"],
        "extra": {"size": {"eu": n}, "odd key's": AWKWARD[n] if n < 6 else "", "new": n == 4, "in": [f"g{n}", "g"]},
        "shop": {"Floor": n},
    }
    for n in range(COUNT)
]


def own(site, index=None):
    if ("own", index) not in site.kept:
        OWN_COLLECTIONS[site.kind](site, name := site.new_name(), ROWS, index=index)
        site.kept["own", index] = site.url(name)
    return site.kept["own", index]


def recall(target, vectors, ef_search):
    """The share of the ten nearest by L2 that come back, for queries that are not stored."""
    shares = []
    for asked in np.random.default_rng(1).normal(size=(20, vectors.shape[1])).astype(np.float32):
        true = np.argsort(np.linalg.norm(vectors - asked, axis=1))[:10]
        shares.append(len({*map(int, ids(nearest(target, VectorQuery(asked, 10, ef_search))))} & {*true.tolist()}) / 10)
    return np.mean(shares)


@both
@pytest.mark.parametrize(
    ("wanted", "rows"),
    [
        *(({"label": text}, [row]) for row, text in enumerate(AWKWARD)),
        *(({"extra.odd key's": text}, [row]) for row, text in enumerate(AWKWARD)),
        ({"label": [7, "8", "absent"]}, [7, 8]),
        ({"id": "12"}, [12]),
        ({"sold": True}, [9]),
        ({"price": {"gt": 1, "lte": 2.5}}, [3, 4, 5]),
        ({"price": {"gte": -1e-9, "lt": 1}, "id": [1, 2]}, [1]),
        ({"id": {"gt": 397.5}}, [398, 399]),
        ({"tags": ["t3", "t5"]}, [3, 5]),
        ({"extra.size.eu": [7, 9.0]}, [7, 9]),
        ({"extra.size.eu": {"gte": 398}}, [398, 399]),
        ({"extra.new": True}, [4]),
        ({"extra.in": "g11"}, [11]),
        ({"extra.absent": 1}, []),
        ({"shop.Floor": 6}, [6]),
        ({"shop.Floor": {"lt": 2}}, [0, 1]),
    ],
)
def test_a_filter_takes_lists_ranges_and_paths_and_its_values_stay_data(site, wanted, rows):
    with opened(own(site)) as target:
        assert sorted(map(int, ids(nearest(target, VectorQuery(HELD[0], 20, None, wanted))))) == rows


@both
@pytest.mark.parametrize(
    "wanted", [{"price.x": 1}, {"tags": {"gt": 1}}, {"price": {"above": 1}}, {"label": []}, {"label": None}]
)
def test_a_filter_that_cannot_be_written_is_refused(site, wanted):
    with opened(own(site)) as target, pytest.raises(searchproof.InputError, match="filter"):
        target.vectors(VectorQuery(HELD[0], 5, None, wanted))


@both
def test_scrolling_follows_the_same_paths_as_a_filter(site):
    with opened(own(site)) as target:
        [items] = target.store.scroll(["extra.size.eu", "shop.Floor", "tags"])
    rows = [int(row) for row in items.ids]
    assert items.fields == {"extra.size.eu": rows, "shop.Floor": rows, "tags": [ROWS[row]["tags"] for row in rows]}


@both
def test_init_reads_out_every_field_but_the_vector(site):
    assert execute("init", prepare("init", {"target": own(site)})).verdict == "pass"
    [row] = [row for row in read_jsonl("corpus.jsonl") if row["id"] == "9"]
    assert (row["tags"], row["extra.size.eu"], row["shop.Floor"], row["sold"]) == (["all", "t9"], 9, 9, True)
    assert "v" not in row


@both
def test_an_exact_scan_is_said_to_be_one_and_takes_no_effort(site):
    with opened(own(site)) as target:
        assert "every search is an exact scan" in target.store.describe().caveat
        with pytest.raises(searchproof.InputError, match="--ef-search"):
            target.vectors(VectorQuery(HELD[0], 5, 50))


@both
def test_the_effort_is_the_number_of_probes_in_an_ivf_index(site):
    with opened(own(site, "IVF_FLAT")) as target:
        assert recall(target, HELD, 1) < 0.8 and recall(target, HELD, 8) == 1


@both
def test_a_collection_that_we_create_is_searched_by_a_real_graph(site):
    vectors = np.random.default_rng(2).normal(size=(3000, 64)).astype(np.float32)
    with opened(site.url(site.new_name()), hnsw={"M" if site.kind == "milvus" else "m": 8}) as target:
        target.store.create(64, "l2", {})
        target.store.insert(Items(list(range(3000)), vectors))
        target.store.wait_until_indexed()
        assert target.store.describe().caveat is None
        assert recall(target, vectors, 5) < 0.5 and recall(target, vectors, 1000) > 0.9
        target.store.insert(Items([3000], vectors[:1]))
        assert "exactly" in target.store.describe().caveat


@both
def test_a_collection_that_we_create_holds_each_kind_of_field(site):
    fields = {
        "price": [1, 2.5, None],
        "sold": [True, False, None],
        "sizes": [[40, 41], [], None],
        "sku": [7, "a", None],
    }
    with opened(site.url(site.new_name())) as target:
        target.store.create(8, "l2", {"price": float, "sold": bool, "sizes": list, "sku": str})
        target.store.insert(Items([0, 1, 2], HELD[:3], fields))
        target.store.wait_until_indexed()
        for wanted in ({"price": {"lt": 2}}, {"sold": True}, {"sizes": 41}, {"sku": 7}):
            assert ids(nearest(target, VectorQuery(HELD[2], 3, None, wanted))) == ["0"], wanted


@both
def test_another_client_sees_a_delete_and_an_absent_id_is_no_error(site):
    OWN_COLLECTIONS[site.kind](site, name := site.new_name(), ROWS)
    with opened(site.url(name)) as writer, opened(site.url(name), writes=True) as reader:
        assert ids(nearest(reader, VectorQuery(HELD[3], 1))) == ["3"]
        writer.store.delete([3, 9999])
        assert ids(nearest(reader, VectorQuery(HELD[3], 1))) != ["3"]
        assert reader.store.describe().count == COUNT - 1


@on("milvus")
def test_hnsw_reaches_the_index(site):
    with opened(site.url(name := site.new_name()), hnsw={"M": 5}) as target, milvus_client(site) as client:
        target.store.create(8, "l2", {})
        target.store.wait_until_indexed()
        assert client.describe_index(name, "embedding")["params"] == {"M": 5}


@on("milvus")
def test_the_index_of_the_quick_setup_takes_an_effort(site):
    vectors = np.random.default_rng(2).normal(size=(1500, 64)).astype(np.float32)
    with milvus_client(site) as client:
        client.create_collection(name := site.new_name(), dimension=64, metric_type="L2")
        client.insert(name, [{"id": n, "vector": vector} for n, vector in enumerate(vectors.tolist())])
        client.flush(name)
        client.release_collection(name)
        client.load_collection(name)
    with opened(site.url(name)) as target:
        assert recall(target, vectors, 10) < 0.9 and recall(target, vectors, 1000) > 0.99


@on("milvus")
@pytest.mark.parametrize(
    ("keys", "level"),
    [({}, None), ({"writes": True}, "Strong"), ({"writes": True, "consistency_level": "Bounded"}, "Bounded")],
)
def test_a_run_that_writes_searches_at_strong_consistency_unless_told_otherwise(site, monkeypatch, keys, level):
    from pymilvus import MilvusClient

    url, search, asked = own(site), MilvusClient.search, []
    monkeypatch.setattr(MilvusClient, "search", lambda *given, **named: asked.append(named) or search(*given, **named))
    with opened(url, **keys) as target:
        assert ids(nearest(target, VectorQuery(HELD[3], 1))) == ["3"]
        assert asked[0].get("consistency_level") == level
        assert target.store.describe().facts == {"consistency_level": level or "Strong"}  # Lite's own


@on("lancedb")
def test_a_run_that_does_not_write_searches_one_version_of_the_table(site):
    OWN_COLLECTIONS["lancedb"](site, name := site.new_name(), ROWS)
    with opened(site.url(name)) as writer, opened(site.url(name)) as reader:
        writer.store.delete([3])
        assert ids(nearest(reader, VectorQuery(HELD[3], 1))) == ["3"]
        assert reader.store.describe().count == COUNT - 1


@on("milvus")
def test_a_collection_that_is_not_loaded_is_an_outage_and_stays_so(site):
    OWN_COLLECTIONS["milvus"](site, name := site.new_name(), ROWS)
    with milvus_client(site) as client, opened(site.url(name), retries=0) as target:
        client.release_collection(name)
        target.store.wait_until_indexed()
        failure = nearest(target, VectorQuery(HELD[0])).failure
        assert (failure.kind, failure.outage) == ("not-loaded", True)
        assert client.get_load_state(name)["state"].name == "NotLoad"


def test_a_milvus_that_is_down_is_an_outage_that_shows_no_password():
    with refusing_url() as url, opened(f"milvus+http://me:s3cr3t-w0rd@{url[7:]}/a", retries=0, timeout_s=1) as target:
        failure = nearest(target, VectorQuery(HELD[0])).failure
    assert failure.outage and "s3cr3t" not in failure.message


@on("lancedb")
def test_another_distance_than_the_index_has_is_said_to_be_an_exact_scan(site):
    with opened(own(site, "IVF_FLAT"), distance="dot") as target:
        assert "no index for dot" in target.store.describe().caveat


@on("lancedb")
@pytest.mark.parametrize("kind", ["bytes", "multivector", "no-id"])
def test_a_table_that_cannot_be_measured_is_refused(site, kind):
    import pyarrow as pa

    floats = pa.list_(pa.float32(), 8)
    columns = {
        "bytes": [("id", "int64"), ("v", pa.list_(pa.uint8(), 8))],
        "multivector": [("id", "int64"), ("v", pa.list_(floats))],
        "no-id": [("sku", "int64"), ("v", floats)],
    }
    lance_database(site).create_table(name := site.new_name(), schema=pa.schema(columns[kind]))
    with pytest.raises(searchproof.InputError, match="column"), opened(site.url(name)) as target:
        target.store.describe()


def test_looking_for_a_lancedb_table_makes_no_folder(tmp_path):
    with opened(f"lancedb+file://{tmp_path}/mistyped/items") as target:
        assert target.store.describe() is None
        assert nearest(target, VectorQuery(HELD[0])).failure.kind == "missing"
    assert not (tmp_path / "mistyped").exists()


@pytest.mark.parametrize("url", ["milvus+http://127.0.0.1:1", "milvus+file:///a.db", "lancedb+db://cloud/items"])
def test_a_url_without_a_collection_is_refused(url):
    with pytest.raises(searchproof.InputError, match="Write it like"), opened(url):
        pass
