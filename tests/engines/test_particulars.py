"""What only one engine does, on its real server."""

from dataclasses import replace

import numpy as np
import pytest
import redis

import searchproof
from searchproof.api.execute import execute, prepare
from searchproof.core.search import Query, VectorQuery
from searchproof.runner.search import ask
from searchproof.targets.protocols import Items
from tests.engines.fakes.base import similarity
from tests.engines.helpers import ids, nearest, on, opened
from tests.engines.servers import http

HELD = np.random.default_rng(0).normal(size=(3000, 32)).astype(np.float32)
ASKED = np.random.default_rng(1).normal(size=(20, 32)).astype(np.float32)
SPARSE_GRAPH = {
    "pgvector": {"m": 4, "ef_construction": 16},
    "redis": {"M": 4, "EF": 16, "NOQUANT": True},
    "chroma": {"max_neighbors": 4, "ef_construction": 16, "ef_search": 10},
    "qdrant": {"m": 4, "ef_construct": 16, "full_scan_threshold": 100},
}


@pytest.fixture
def sparse(site):
    """A collection whose graph is so thin that effort matters. It is filled as a worker would fill it."""
    if "sparse" not in site.kept:
        url, keys = site.url(site.new_name()), {"hnsw": SPARSE_GRAPH[site.kind]}
        with opened(url, **keys) as target:
            target.store.create(32, "cosine", {"tenth": int})
            with opened(url, **keys) as worker:
                worker.store.insert(Items(range(len(HELD)), HELD, {"tenth": np.arange(len(HELD)) % 10}))
            target.store.wait_until_indexed()
        site.kept["sparse"] = url
    return site.kept["sparse"]


def recall(target, effort):
    truths = [{str(row) for row in np.argsort(-similarity(HELD, vector, "cosine"))[:10]} for vector in ASKED]
    found = [ids(nearest(target, VectorQuery(vector, 10, effort)))[:10] for vector in ASKED]
    return np.mean([len(truth.intersection(each)) / 10 for truth, each in zip(truths, found, strict=True)])


@on("pgvector", "redis", "chroma", "qdrant")
def test_more_effort_finds_more_and_does_not_linger(sparse):
    with opened(sparse) as target:
        usual, least, most = recall(target, None), recall(target, 10), recall(target, 900)
        assert most > least + 0.2
        assert recall(target, None) == usual


@on("chroma")
def test_chroma_refuses_an_effort_below_its_collections(sparse):
    with opened(sparse) as target, pytest.raises(searchproof.InputError, match="cannot lower"):
        nearest(target, VectorQuery(ASKED[0], 3, 5))


@on("pgvector")
def test_a_filter_starves_pgvector_unless_it_scans_on(sparse):
    query, by_index = VectorQuery(ASKED[0], 10, None, {"tenth": 0}), {"enable_seqscan": "off"}
    with opened(sparse, settings=by_index) as target:
        assert len(ids(nearest(target, query))) < 10
    with opened(sparse, settings=by_index | {"hnsw": {"iterative_scan": "strict_order"}}) as target:
        assert len(ids(nearest(target, query))) == 10


@on("pgvector")
@pytest.mark.parametrize(
    ("index", "distance"),
    [
        ("hnsw (v vector_ip_ops)", "dot"),
        ("ivfflat (v) with (lists = 2)", "l2"),
        ("hnsw ((v::halfvec(2)) halfvec_l2_ops)", "l2"),
    ],
)
def test_pgvector_searches_by_the_distance_of_its_index_and_says_when_it_has_none(site, index, distance):
    name = site.new_name()
    site.sql(f"create extension if not exists vector; create table {name} (id int primary key, v vector(2))")
    site.sql(f"insert into {name} values (1, '[1,0]'), (2, '[9,1]'), (3, null)")
    with opened(site.url(name)) as target:
        assert "exact scan" in target.store.describe().caveat
        site.sql(f"create index on {name} using {index}")
        held = target.store.describe()
        assert (held.count, held.distance, held.caveat) == (2, distance, None)
        found = ids(nearest(target, VectorQuery(np.array([1, 0], np.float32), 5, 2 if "ivf" in index else 9)))
    assert found == (["2", "1"] if distance == "dot" else ["1", "2"])


@on("pgvector")
def test_vectors_go_only_into_a_table_that_is_named(site):
    with opened(f"pgvector+{site.server}") as target, pytest.raises(searchproof.InputError, match="names no table"):
        target.store.create(2, "l2", {})


@on("postgres")
def test_a_users_own_sql_cannot_write(site):
    url = site.holding([{"id": 1, "text": "red", "category": "x"}])
    name = url.partition("=")[2]
    with opened(url, sql=f"delete from {name} where text = {{query}} returning id") as target:
        assert "read-only" in ask(target, Query("red")).failure.message
    assert site.sql(f"select count(*) from {name}") == [(1,)]


@on("postgres")
@pytest.mark.parametrize("indexed", [True, False])
def test_postgres_searches_by_the_expression_and_language_of_its_index(site, indexed):
    name = f"Odd 100% {site.new_name()}"
    site.sql(f'create table "{name}" (code text primary key, "Title" text, added date, price numeric)')
    site.sql(f"""insert into "{name}" values ('a', 'les chevaux', '2020-01-02', 1.50)""")
    if indexed:
        site.sql(f"""create index on "{name}" using gin (to_tsvector('french', "Title"))""")
    with opened(site.server, table=name, **({} if indexed else {"language": "french"})) as target:
        [hit] = ask(target, Query("cheval")).hits
    assert (hit.id, hit.field("added"), hit.field("price")) == ("a", "2020-01-02", "1.50")


@on("opensearch")
def test_a_shard_that_fails_makes_a_partial_answer(site):
    sound, odd = site.holding([{"id": "a", "text": "red", "category": "x"}]), site.new_name()
    http(
        "PUT", f"{site.server}/{odd}/_doc/1?refresh=true", {"text": 5}
    )  # a number, which "red" cannot be compared with
    with opened(f"{sound},{odd}", body={"query": {"match": {"text": "{query}"}}}) as target:
        answer = ask(target, Query("red"))
    assert (answer.partial, answer.hits[0].id) == ("1 of 2 shards failed", "a")


@on("solr")
def test_a_limit_that_solr_meets_makes_a_partial_answer(site):
    url = site.holding([{"id": str(n), "text": f"red thing{n}", "category": "x"} for n in range(50)])
    with opened(url, body={"query": "text:({query})", "params": {"maxHitsAllowed": 3}}) as target:
        assert "partialResults" in ask(target, Query("red")).partial


@on("solr")
@pytest.mark.parametrize(
    "body",
    [
        {"q": "{query}", "defType": "dismax", "qf": "text", "mm": "100%", "fq": "{!term f=category}{category}"},
        {"q": "{!edismax qf=text v='{query}'}", "fq": "{!term f=category v='{category}'}"},
        {"q": "{!edismax qf=text v=$words}", "words": "{query}", "fq": "{!term f=category v=$c}", "c": "{category}"},
    ],
)
def test_solr_reads_no_text_as_syntax_by_any_of_its_routes(site, body):
    category = "men's (big) & tall"
    with opened(site.holding([{"id": "a", "text": "red leather shoes", "category": category}]), body=body) as target:
        for text in ("red -leather", '"shoes red"', "red' NOT leather\\"):
            text = text.replace(" NOT", "") if "mm" in body else text  # every word must then be there
            assert ids(ask(target, Query(text, 5, {"category": category}))) == ["a"], text


@on("postgres")
def test_init_pins_the_table_that_it_chose(site):
    database = site.new_name()
    site.sql(f"create database {database}")
    alone = replace(site, server=f"{site.server.rpartition('/')[0]}/{database}")
    table = alone.holding([{"id": n, "text": f"red thing{n}", "category": "x"} for n in range(5)]).partition("=")[2]
    assert f'The table is "public.{table}"' in str(execute("init", prepare("init", {"target": alone.server})))
    alone.holding([{"id": 1, "text": "another", "category": "x"}])
    assert searchproof.recall_roundtrip().metrics["pass_at_1"] == 1


@on("pgvector")
def test_only_the_run_that_made_a_table_gives_it_an_index(site):
    url = site.url(site.new_name())
    with opened(url) as interrupted:
        interrupted.store.create(32, "cosine", {})
        interrupted.store.insert(Items(range(5), HELD[:5]))
    with opened(url) as reader:
        reader.store.wait_until_indexed()
        assert "has no index" in reader.store.describe().caveat


@on("pgvector")
def test_vectors_too_wide_for_an_hnsw_index_are_stored_at_half_precision(site):
    wide = np.random.default_rng(0).normal(size=(5, 3072)).astype(np.float32)
    with opened(site.url(site.new_name())) as target:
        target.store.create(3072, "l2", {})
        target.store.insert(Items(range(5), wide))
        target.store.wait_until_indexed()
        assert target.store.describe().caveat is None
        assert ids(nearest(target, VectorQuery(wide[3], 1))) == ["3"]
        assert next(target.store.scroll()).vectors == pytest.approx(wide, abs=0.01)


@on("redis")
def test_the_attributes_of_a_users_own_redis_filter_must_exist(sparse):
    with opened(sparse, filter='.tenth == {n} and 1.5 > 1 and "a .b" != ".c"') as target:
        target.store.require_fields(["n"])
    with opened(sparse, filter=".tenht == 1") as target, pytest.raises(searchproof.InputError, match='mean "tenth"'):
        target.store.require_fields([])


@on("solr")
def test_solr_filters_by_a_range(site):
    with opened(site.holding([{"id": str(n), "text": "red", "category": "x", "n_i": n - 2} for n in range(5)])) as it:
        assert sorted(ids(ask(it, Query("red", 10, {"n_i": {"gt": -2, "lte": 1}})))) == ["1", "2", "3"]


@on("redis")
def test_a_redis_without_vrange_is_still_read_whole(site, sparse):
    with redis.Redis.from_url(site.server) as admin:
        admin.execute_command("ACL", "SETUSER", "older", "on", ">marked-secret", "~*", "+@all", "-vrange")
    with opened(sparse.replace("://", "://older:marked-secret@")) as target:
        assert sorted(int(each) for batch in target.store.scroll() for each in batch.ids) == list(range(len(HELD)))
