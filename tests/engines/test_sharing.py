"""searchproof shares a real database with the application: it leaves no state, and takes only some connections."""

import threading
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import psycopg
import redis

import searchproof
from searchproof.core.search import Query, VectorQuery
from searchproof.runner.search import ask, search_all
from searchproof.targets.opening import open_target
from searchproof.targets.protocols import Items
from searchproof.targets.spec import TargetSpec
from tests.engines.helpers import ids, nearest, on, opened
from tests.support.cli import searchproof as command
from tests.support.files import write, write_jsonl

ROWS = [{"id": n, "text": f"red thing{n}", "category": "x"} for n in range(10)]
SESSION = "select pg_backend_pid(), array(select name || setting from pg_settings order by name)"


def one_session(site):
    return replace(site, kind="postgres", server=site.server.rpartition("/")[0] + "/single")


def slow_search(url, seconds):
    table = url.partition("=")[2]
    return f"select id, text from {table}, pg_sleep({seconds}) where text = {{query}}"


def knee(keys, qps, **options):
    write_jsonl("rows.jsonl", ROWS)
    options = {"stage_seconds": 1, "max_p99_ms": 1000} | options
    return searchproof.knee(target="it", targets={"it": keys}, corpus="rows.jsonl", qps=qps, **options)


@contextmanager
def watching(count):
    """Yields a list that fills with what `count` returns."""
    counts, stop = [], threading.Event()

    def watch():
        while not stop.wait(0.01):
            counts.append(count())

    (thread := threading.Thread(target=watch)).start()
    try:
        yield counts
    finally:
        stop.set()
        thread.join()


@contextmanager
def our_connections(site):
    ours = "select count(*) from pg_stat_activity where application_name = 'searchproof'"
    with (
        psycopg.connect(site.server, autocommit=True) as admin,
        watching(lambda: admin.execute(ours).fetchone()[0]) as counts,
    ):
        yield counts


def limited_role(site, url, connections):
    role = site.new_name()
    site.sql(f"create role {role} login connection limit {connections} in role pg_read_all_data")
    return url.replace("//postgres@", f"//{role}@")


@on("pgbouncer")
def test_the_application_can_still_write_after_a_query_through_its_pooler(site):
    pool = one_session(site)
    url, before = pool.holding(ROWS), pool.sql(SESSION)
    assert command("query", "thing1", "--target", url).code == 0
    pool.sql(f"insert into {url.partition('=')[2]} (id, text) values (99, 'new')")
    assert pool.sql(SESSION) == before


@on("pgbouncer")
def test_neither_settings_nor_a_users_sql_nor_its_errors_change_the_pooled_session(site, caplog):
    pool = one_session(site)
    before = pool.sql(SESSION)
    sql = "select current_setting('work_mem') as id, set_config('search_path', 'x', false), 1 / {query}::int"
    with opened(pool.server, sql=sql, settings={"work_mem": "9MB"}) as target:
        for _ in range(50):
            assert ids(ask(target, Query("1"))) == ["9MB"]
            assert "division by zero" in ask(target, Query("0")).failure.message
    with opened(pool.server, sql="commit; set work_mem = '9MB'; select {query}") as target:
        assert ask(target, Query("1")).failure.kind == "rejected"
    assert pool.sql(SESSION) == before
    assert not caplog.records


@on("pgbouncer")
def test_ef_search_gives_the_same_neighbours_through_a_pooler_as_directly(site):
    vectors = np.random.default_rng(0).normal(size=(3020, 32)).astype(np.float32)
    pool = replace(site, kind="pgvector")
    direct = replace(pool, server=f"postgresql://postgres@127.0.0.1:{site.sql('show port')[0][0]}/postgres")
    table = site.new_name()
    with opened(pool.url(table), hnsw={"m": 4, "ef_construction": 16}) as target:
        target.store.create(32, "cosine", {})
        target.store.insert(Items(range(3000), vectors[:3000]))
        target.store.wait_until_indexed()

    def neighbours(where):
        """Two clients take turns, so that behind the pooler each gets the session that the other had."""
        with opened(where.url(table), ef_search=10) as low, opened(where.url(table), ef_search=100) as high:
            return [[ids(nearest(client, VectorQuery(row, 10))) for client in (low, high)] for row in vectors[3000:]]

    expected = neighbours(direct)
    assert any(low != high for low, high in expected)
    assert neighbours(pool) == expected


@on("pgbouncer")
def test_behind_a_pooler_only_concurrency_takes_more_than_half_of_a_default_pool(site):
    with opened(site.server) as usual, opened(site.server, concurrency=15) as raised:
        assert (usual.cap.source, usual.cap.count) == ("assumed", 10)
        assert (raised.cap.source, raised.cap.count) == ("concurrency", 15)


@on("postgres")
def test_two_workers_together_leave_half_of_the_servers_connections_free(site):
    url = site.holding(ROWS)
    with our_connections(site) as counts:
        report = knee({"url": url, "sql": slow_search(url, 0.4)}, 300, workers=2)
    [stage] = report.metrics["stages"]
    assert 40 <= max(counts) <= 48
    assert (stage["errors"], stage["limited_by"]) == (0, "generator")
    assert report.findings[0].data["cap_source"] == "server"


@on("postgres")
def test_concurrency_caps_a_ramp_even_with_more_workers_than_connections(site):
    url = site.holding(ROWS)
    with our_connections(site) as counts:
        report = knee({"url": url, "sql": slow_search(url, 0.02), "concurrency": 1}, 120, workers=2)
    assert np.percentile(counts, 95) == 1  # a closed connection's process may be listed for a moment longer
    assert (report.metrics["limited_by"], report.findings[0].kind) == ("generator", "generator")
    assert report.metrics["stages"][0]["requests"] == 120
    assert report.findings[0].data["cap_source"] == "concurrency"


@on("postgres")
def test_a_slow_database_is_blamed_though_the_cap_was_reached(site):
    url = site.holding(ROWS)
    report = knee({"url": url, "sql": slow_search(url, 0.1), "concurrency": 2, "timeout_s": 1}, 60, max_p99_ms=50)
    assert report.metrics["limited_by"] == "latency"
    assert report.metrics["stages"][0]["errors_by_kind"].keys() == {"timeout"}
    assert [finding.kind for finding in report.findings][:2] == ["latency", "connection-cap"]


@on("postgres")
def test_the_closed_loop_stays_under_a_roles_limit_and_counts_its_other_clients(site):
    url = limited_role(site, site.holding(ROWS), 5)
    with psycopg.connect(url.partition("+")[2].partition("?")[0]), opened(url, sql=slow_search(url, 0.02)) as target:
        assert target.options.concurrency == 2
        assert all(answer.whole for _, answer in search_all(target, ROWS, lambda row: Query(row["text"])))


@on("postgres")
def test_a_databases_own_limit_caps_connections_and_a_full_server_is_told_from_a_dead_one(site):
    database = site.new_name()
    site.sql(f"create database {database} connection limit 6")
    url = f"{site.server.rpartition('/')[0]}/{database}"
    with opened(url, concurrency=50) as target:
        assert (target.cap.source, target.options.concurrency) == ("server", 3)
    with opened(limited_role(site, url, 0), retries=0) as target:
        assert ask(target, Query("red")).failure.kind == "server-full"


@on("postgres")
def test_the_databases_of_a_fused_target_divide_the_servers_room(site):
    url = limited_role(site, site.holding(ROWS), 21)
    targets = {"a": {"url": url}, "b": {"url": url}, "it": {"kind": "fused", "targets": ["a", "b"], "concurrency": 30}}
    with open_target(TargetSpec("", "", {}, Path(), None, targets).sibling("it")) as target:
        assert target.cap.count == target.options.concurrency == 5


@on("pgvector")
def test_concurrency_caps_a_ramp_through_an_async_embed(site):
    table = site.new_name()
    site.sql(f"create extension if not exists vector; create table {table} (id int primary key, v vector(2))")
    site.sql(f"insert into {table} select n, array[n, 1] from generate_series(0, 9) n")
    write("model.py", "async def embed(text): return [int(text[-1]), 1]")
    sql = f"select id from {table}, pg_sleep(0.05) order by v <-> {{vector}} limit {{k}}"
    with our_connections(site) as counts:
        report = knee({"url": site.url(table), "sql": sql, "embed": "python:model:embed", "concurrency": 3}, 120)
    assert np.percentile(counts, 95) == 3
    assert report.metrics["limited_by"] == "generator"


@on("redis")
def test_a_ramp_leaves_half_of_maxclients_free(site):
    with redis.Redis.from_url(site.server) as admin:
        usual = admin.config_get("maxclients")["maxclients"]
        admin.config_set("maxclients", 9)
        try:
            with watching(lambda: admin.info("clients")["connected_clients"] - 1) as counts:
                report = searchproof.knee(
                    target=site.url(site.new_name()), items=200, dim=16, qps=20_000, stage_seconds=0.1
                )
        finally:
            admin.config_set("maxclients", usual)
    assert max(counts) == 4
    assert report.metrics["stages"][0]["errors"] == 0
