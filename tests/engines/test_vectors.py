"""What every vector adapter must do."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import searchproof
from searchproof.api.execute import execute, prepare
from searchproof.core.errors import TargetError
from searchproof.core.search import Query, VectorQuery
from searchproof.runner.search import ask
from searchproof.targets.protocols import Items
from tests.engines.fakes.base import similarity
from tests.engines.helpers import VECTORS, ids, nearest, on, opened, read_jsonl
from tests.engines.own_collections import OWN_COLLECTIONS
from tests.support.files import write, write_jsonl

pytestmark = on(*VECTORS)

AWKWARD = '"big" \\ tall) or (é'
COUNT, DIM = 120, 8
HELD = np.random.default_rng(0).normal(size=(COUNT, DIM)).astype(np.float32)
ASKED = np.random.default_rng(1).normal(size=(5, DIM)).astype(np.float32)
FIELDS = {"tenth": [n % 10 for n in range(COUNT)], "tenant": [("a", "b", AWKWARD)[n % 3] for n in range(COUNT)]}
ONLY_COSINE = ("redis", "meilisearch")
UNQUANTISED = {"redis": {"hnsw": {"NOQUANT": True}}}

_TERM = [{"term": {"tenant": "{tenant}"}}]
TEMPLATES = {
    "elasticsearch": {"body": {"knn": {"field": "embedding", "query_vector": "{vector}", "k": "{k}", "filter": _TERM}}},
    "opensearch": {
        "body": {
            "query": {"knn": {"embedding": {"vector": "{vector}", "k": "{k}", "filter": {"bool": {"filter": _TERM}}}}}
        }
    },
    "meilisearch": {
        "body": {"vector": "{vector}", "hybrid": {"embedder": "embedding"}, "filter": ["tenant = {tenant}"]}
    },
    "qdrant": {"body": {"query": "{vector}", "filter": {"must": [{"key": "tenant", "match": {"value": "{tenant}"}}]}}},
    "chroma": {"body": {"query_embeddings": ["{vector}"], "where": {"tenant": "{tenant}"}}},
    "milvus": {"filter": 'tenant == "{tenant}"'},
    "lancedb": {"filter": "tenant = {tenant}"},
    "redis": {"filter": ".tenant == '{tenant}'"},
    "pgvector": {"sql": "select id, embedding <=> {vector} as distance from TABLE where tenant = {tenant} order by 2"},
}


def filled(site, distance="cosine", row_id=range(COUNT), name=None):
    url = site.url(name or site.new_name())
    with opened(url, **UNQUANTISED.get(site.kind, {})) as target:
        target.store.create(DIM, distance, {"tenth": int, "tenant": str})
        for part in (slice(0, 50), slice(50, None)):
            target.store.insert(Items(list(row_id)[part], HELD[part], {n: each[part] for n, each in FIELDS.items()}))
        target.store.wait_until_indexed()
    return url


@pytest.fixture
def stocked(site):
    if "stocked" not in site.kept:
        site.kept["stocked"] = filled(site)
    return site.kept["stocked"]


def truth(vector, k, distance="cosine", **wanted):
    order = np.argsort(-similarity(HELD, vector, distance))
    return [str(row) for row in order if all(FIELDS[name][row] == each for name, each in wanted.items())][:k]


def effort(site):
    return None if site.kind == "meilisearch" else 200


@pytest.mark.parametrize("distance", ["cosine", "l2", "dot"])
def test_neighbours_come_nearest_first_and_scores_mean_the_same_everywhere(site, distance):
    if distance != "cosine" and site.kind in ONLY_COSINE:
        with pytest.raises(searchproof.InputError, match="--distance cosine"):
            filled(site, distance)
        return
    with opened(filled(site, distance)) as target:
        held = target.store.describe()
        assert (held.count, held.dim, held.distance) == (COUNT, DIM, distance)
        for vector in ASKED:
            answer = nearest(target, VectorQuery(vector, 25, effort(site)))
            assert ids(answer)[:25] == truth(vector, 25, distance)
            expected = np.sort(similarity(HELD, vector, distance))[::-1][:25]
            assert [hit.score for hit in answer.hits[:25]] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("wanted", [{"tenth": 3}, {"tenant": AWKWARD}, {"tenth": 1, "tenant": "b"}, {"tenant": "z"}])
def test_a_filter_selects_by_equality(site, stocked, wanted):
    with opened(stocked) as target:
        found = ids(nearest(target, VectorQuery(ASKED[0], 5, effort(site), wanted)))
    assert found[:5] == truth(ASKED[0], 5, **wanted)


@pytest.mark.parametrize(
    ("wanted", "keeps"),
    [
        ({"tenth": [1, 4]}, lambda row: row % 10 in (1, 4)),
        ({"tenant": ["b", AWKWARD]}, lambda row: row % 3 > 0),
        ({"tenth": {"gte": 3, "lt": 5}}, lambda row: row % 10 in (3, 4)),
        ({"tenth": {"gt": 3, "lte": 5}, "tenant": "a"}, lambda row: row % 10 in (4, 5) and row % 3 == 0),
        ({"tenth": {"gte": 2.5, "lt": 4.5}}, lambda row: row % 10 in (3, 4)),
        ({"tenth": {"gt": -0.5, "lte": 0.5}}, lambda row: row % 10 == 0),
    ],
)
def test_a_filter_selects_by_a_list_or_a_range(site, stocked, wanted, keeps):
    with opened(stocked) as target:
        found = ids(nearest(target, VectorQuery(ASKED[0], COUNT, effort(site), wanted)))
    assert found == [row for row in truth(ASKED[0], COUNT) if keeps(int(row))]


@pytest.mark.parametrize(
    ("conditions", "refused_by"),
    [
        (["price>=2.5", "price<30", "sold=true"], ()),
        (["price=0.25,1.5,7.75,11.25"], ()),
        (["meta.tenant=a,b", "meta.year>2001"], ("redis",)),
        (["tags=t1"], ("redis", "chroma")),
    ],
)
def test_knee_filters_a_file_by_its_columns_or_says_why_the_engine_cannot(site, conditions, refused_by):
    if site.kind == "qdrant" and "sold=true" in conditions and site.is_live:
        pytest.skip("the Python binding of Qdrant's embedded build turns true into 1")
    rows = [
        {"emb": vector, "price": n / 4, "sold": n % 2 == 0, "tags": [f"t{n % 3}", "all"]}
        | {"meta": {"tenant": "abc"[n % 3], "year": 2000 + n % 5}}
        for n, vector in enumerate(HELD.tolist())
    ]
    pl.DataFrame(rows).write_parquet("held.parquet")
    np.save("asked.npy", ASKED)
    keys = {"url": site.url(site.new_name())} | UNQUANTISED.get(site.kind, {})
    options = {"target": "it", "targets": {"it": keys}, "filter": conditions, "ef_search": effort(site)}
    options |= {"query_vectors": "asked.npy", "qps": 20, "stage_seconds": 0.3, "max_p99_ms": 5000}
    if site.kind in refused_by:
        with pytest.raises(searchproof.InputError, match="cannot filter"):
            searchproof.knee(vectors="held.parquet", **options)
        return
    for source in ({"vectors": "held.parquet"}, {"existing": True}):
        [stage] = searchproof.knee(**source, **options).metrics["stages"]
        assert (stage["errors"], stage["recall"], stage["filter_violations"]) == (0, 1, 0), source


def test_a_deleted_item_is_gone_and_an_absent_id_is_no_error(site):
    with opened(filled(site)) as target:
        target.store.delete([7, 8, 5000])
        target.store.delete([7])
        target.store.wait_until_indexed()
        assert target.store.describe().count == COUNT - 2
        found = ids(nearest(target, VectorQuery(HELD[7], 5, effort(site))))
        assert found[:5] == [row for row in truth(HELD[7], 7) if row not in ("7", "8")][:5]


def test_a_template_takes_the_vector_and_the_filter_as_data(site, stocked):
    keys = TEMPLATES[site.kind]
    keys = {"sql": keys["sql"].replace("TABLE", stocked.partition("=")[2])} if "sql" in keys else keys
    with opened(stocked, **keys) as target:
        answer = nearest(target, VectorQuery(ASKED[0], 5, None, {"tenant": AWKWARD}))
    assert ids(answer) == truth(ASKED[0], 5, tenant=AWKWARD)
    assert answer.hits[0].score > answer.hits[-1].score


def test_scrolling_gives_every_vector_once_with_its_fields(stocked, monkeypatch):
    for module in ("base.elastic", "meilisearch", "base.table", "qdrant", "chroma", "redis"):
        monkeypatch.setattr(f"searchproof.targets.engines.{module}.PAGE", 50)
    for module in ("milvus", "lancedb"):
        monkeypatch.setattr(f"searchproof.targets.engines.{module}.engine.PAGE", 50)
    with opened(stocked) as target:
        batches = list(target.store.scroll(["tenant"]))
    rows = [int(each) for batch in batches for each in batch.ids]
    vectors = np.concatenate([batch.vectors for batch in batches])
    assert len(batches) == 3 and sorted(rows) == list(range(COUNT))
    assert all(similarity(HELD[[row]], vector, "cosine") > 0.9999 for row, vector in zip(rows, vectors, strict=True))
    assert [each for batch in batches for each in batch.fields["tenant"]] == [FIELDS["tenant"][row] for row in rows]


def test_ids_need_not_be_numbers(site):
    name, row_id = site.new_name(), [str(uuid.UUID(int=n * 7919**9, version=4)) for n in range(COUNT)]
    if site.kind == "pgvector":
        site.sql(f'create extension if not exists vector; create table {name} ("Key" uuid primary key, v vector(8))')
    if site.kind in OWN_COLLECTIONS:
        OWN_COLLECTIONS[site.kind](site, name, text_ids=True)
    with opened(filled(site, row_id=row_id, name=name)) as target:
        assert ids(nearest(target, VectorQuery(HELD[7], 1))) == [row_id[7]]
        assert sorted(each for batch in target.store.scroll() for each in batch.ids) == sorted(row_id)


def test_an_id_sent_again_replaces_its_item(site):
    with opened(filled(site), **UNQUANTISED.get(site.kind, {})) as target:
        target.store.insert(Items([7], ASKED[:1], {"tenth": [7], "tenant": ["a"]}))
        target.store.wait_until_indexed()
        assert target.store.describe().count == COUNT
        assert ids(nearest(target, VectorQuery(ASKED[0], 1))) == ["7"]


def test_a_missing_collection_is_an_error_and_looking_does_not_make_it(site):
    with opened(site.url("absent")) as target:
        assert target.store.describe() is None
        assert nearest(target, VectorQuery(ASKED[0])).failure
        assert target.store.describe() is None


def test_a_vector_of_the_wrong_size_is_an_error_to_search_or_to_store(site, stocked):
    with opened(stocked) as target:
        assert nearest(target, VectorQuery(ASKED[0][:5])).failure
        with pytest.raises(TargetError):
            target.store.insert(Items([999], HELD[:1, :5], {"tenth": [0], "tenant": ["a"]}))
            target.store.wait_until_indexed()
        with pytest.raises(searchproof.InputError, match="made for 8 dimensions"):
            target.store.create(5, "cosine", {})


def test_searches_from_many_threads_keep_their_own_answers(site, stocked):
    with opened(stocked) as target, ThreadPoolExecutor(16) as pool:
        found = pool.map(lambda vector: ids(nearest(target, VectorQuery(vector, 1))), HELD[:48])
        assert list(found) == [[str(row)] for row in range(48)]


def test_embed_lets_the_text_proofs_run_and_params_filter(site, stocked):
    np.save("held.npy", HELD)
    write("model.py", "import numpy\ndef embed(text): return numpy.load('held.npy')[int(text.split()[-1])]\n")
    write_jsonl("rows.jsonl", [{"id": row, "text": f"row number {row}"} for row in range(20)])
    keys = {"url": stocked, "embed": "python:model:embed"}
    report = searchproof.recall_roundtrip(target="it", targets={"it": keys}, corpus="rows.jsonl")
    assert (report.metrics["pass_at_1_by_id"], report.metrics["errors"]) == (1, 0)
    with opened(**keys) as target:
        answer = ask(target, Query("row 0", 3, {"tenant": "b"}))
    assert ids(answer) == truth(HELD[0], 3, tenant="b")
    assert answer.hits[0].field("tenant") == "b"
    with opened(**keys) as target:
        assert ids(ask(target, Query("row 0", 3, {"tenant": "nobody"}))) == []
        with pytest.raises(searchproof.InputError, match=r'no (field|column) "tennant"'):
            ask(target, Query("row 0", 3, {"tennant": "b"}))


def test_knee_refuses_a_filter_on_a_column_that_the_collection_was_filled_without(stocked):
    pl.DataFrame({"emb": HELD, "colour": ["red", "blue"] * (COUNT // 2)}).write_parquet("held.parquet")
    np.save("asked.npy", ASKED)
    with pytest.raises(searchproof.InputError, match='no field "colour"'):
        searchproof.knee(target=stocked, vectors="held.parquet", query_vectors="asked.npy", filter="colour=red", qps=20)


def test_knee_fills_a_new_collection_and_measures_it_under_a_filter(site):
    url, gentle = site.url(site.new_name()), {"qps": 20, "stage_seconds": 0.5, "max_p99_ms": 5000, "sample": 10}
    for how in ({"items": 200, "dim": 16, "filter": "half=0"}, {"existing": True}):
        metrics = searchproof.knee(target=url, ef_search=effort(site), **gentle, **how).metrics
        [stage] = metrics["stages"]
        assert stage["errors"] == 0 and stage["recall"] > 0.9, how
        assert (metrics["fill_s"] is None) == (metrics["index_build_s"] is None) == ("existing" in how)
        if site.kind in ("pgvector", "redis", "lancedb"):
            assert 200 * 16 < metrics["index_bytes"] < 2_000_000


def test_init_reads_a_collection_out_and_writes_a_config(site, stocked):
    report = execute("init", prepare("init", {"target": stocked}))
    assert (report.verdict, report.metrics["kind"]) == ("pass", site.kind)
    assert sorted(int(row["id"]) for row in read_jsonl("corpus.jsonl")) == list(range(COUNT))
    assert prepare("knee", {}).existing
