"""Truth, inserting and load, on a real scheduler."""

import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import searchproof
from searchproof.proofs.knee.data import neighbours
from searchproof.runner.workers.opening import open_workers
from tests.support.cli import COMMAND
from tests.support.knee import ITEMS, SMALL, Planted, corpus, planted, results
from tests.support.processes import eventually
from tests.support.project import carry_out
from tests.support.web import web_server


def truth(monkeypatch, name, **settings):
    monkeypatch.setenv("SEARCHPROOF_CACHE", f"cache-{name}")
    report = carry_out("truth", output=f"{name}.jsonl", **settings)
    assert report.verdict == "pass"
    return Path(f"{name}.jsonl").read_bytes(), report.provenance


def test_truth_of_a_shared_file_with_ties_across_workers_is_one_machines(cluster, monkeypatch):
    np.save("base.npy", np.tile(corpus(250), (4, 1)))
    np.save("asked.npy", corpus(20, seed=1))
    settings = {"vectors": "base.npy", "query_vectors": "asked.npy", "distance": "l2"}
    shared, provenance = truth(monkeypatch, "shared", **settings, cluster=cluster.address)
    assert shared == truth(monkeypatch, "alone", **settings)[0]
    assert (provenance["workers"], provenance["workers_lost"]) == (2, 0)


def test_truth_survives_a_killed_worker_and_counts_nothing_twice(cluster, monkeypatch):
    settings = {"items": 3001, "dim": 16, "sample": 30}
    alone, _ = truth(monkeypatch, "alone", **settings)
    scan, victim = neighbours.scan, cluster.workers[0].pid

    def fatal_to_one(part, question):
        found = scan(part, question)
        if os.getppid() == victim:
            os.kill(victim, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
            time.sleep(60)
        return found

    monkeypatch.setattr(neighbours, "scan", fatal_to_one)
    monkeypatch.setattr(neighbours, "_ROWS_A_JOB", 500)
    shared, provenance = truth(monkeypatch, "shared", **settings, cluster=cluster.address)
    assert shared == alone
    assert provenance["workers_lost"] == 1


def test_workers_fill_a_target_and_share_one_schedule(cluster):
    with planted() as server:
        report = searchproof.knee(target=server.url, cluster=cluster.address, out="o", **SMALL)
    assert np.array_equal(np.float32([server.items[item] for item in range(ITEMS)]), corpus())
    [stage] = report.metrics["stages"]
    assert (stage["requests"], stage["recall"], len(stage["lateness_p99_ms_by_worker"])) == (30, 1, 2)
    requests = [json.loads(line) for line in Path("o/requests.jsonl").read_text().splitlines()]
    assert [request["due_s"] for request in requests] == pytest.approx(np.arange(30) / 30, abs=1e-5)
    assert stage["p50_ms"] == pytest.approx(sorted(request["latency_ms"] for request in requests)[14], abs=0.002)
    offsets, doubt = report.provenance["clock_offset_ms_by_worker"], report.provenance["clock_offset_within_ms"]
    assert len(offsets) == 2 and all(abs(offset) <= doubt for offset in offsets)  # it is all one clock


def test_workers_start_together_though_one_clock_is_an_hour_fast(cluster):
    fast = cluster.workers[0].pid

    def set_clock(rendezvous):
        rendezvous()
        if os.getppid() == fast:
            time.time = lambda true=time.time: true() + 3600

    def true_start(rendezvous):
        return rendezvous() - time.time() + time.time_ns() / 1e9

    with open_workers(None, cluster.address) as workers:
        workers.together([set_clock] * 2)
        first, second = workers.together([true_start] * 2)
        facts = workers.facts
    doubt = facts["clock_offset_within_ms"] + 100
    assert sorted(facts["clock_offset_ms_by_worker"]) == pytest.approx([0, 3_600_000], abs=doubt)
    assert first == pytest.approx(second, abs=doubt / 1000)


def test_a_worker_killed_while_inserting_is_redone_and_one_killed_in_a_stage_has_it_run_again(cluster):
    server, both_inserting = Planted(), threading.Barrier(2, action=cluster.workers[0].kill, timeout=120)
    under_load = threading.Event()

    def from_a_worker(seen):
        return any(
            connection.laddr == seen.connection.getpeername()
            for child in cluster.children
            for connection in child.net_connections()
        )

    def reply(seen):
        answer = server(seen)
        if seen.path == "/items":
            if seen.method == "POST" and server.writes <= 2:
                both_inserting.wait()
        elif seen.method == "POST" and not under_load.is_set() and from_a_worker(seen):
            under_load.set()
            cluster.workers[1].kill()  # the only one left, so the run has to wait for new ones
            cluster.workers[1].wait()
            cluster.restore()
        return answer

    with web_server(reply) as url:
        report = searchproof.knee(target=url, cluster=cluster.address, out="o", **SMALL)
    assert server.writes == 3 and sorted(server.items) == list(range(ITEMS))
    lost, again = report.metrics["stages"]
    assert (lost["qps"], lost["verdict"], lost["worker_lost"]) == (30, "inconclusive", True)
    assert (again["qps"], again["requests"], again["recall"], again["worker_lost"]) == (30, 30, 1, False)
    assert "worker-lost" in [finding.kind for finding in report.findings]
    assert [json.loads(line)["stage"] for line in Path("o/requests.jsonl").read_text().splitlines()] == [1] * 30


def test_load_does_not_outlive_a_killed_run(cluster):
    with planted(lambda server, seen, ids: results(ids[:10])) as server:
        flags = f"knee --items 50 --dim 4 --sample 5 --qps 20 --stage-seconds 200 --target {server.url}"
        with subprocess.Popen([*COMMAND, *flags.split(), "--cluster", cluster.address]) as run:
            try:
                eventually(lambda: server.searches > 60)
                assert len(cluster.children) == 2
            finally:
                run.kill()
        eventually(lambda: not cluster.children, 60)
