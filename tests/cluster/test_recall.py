"""Recall, on a real scheduler."""

import json
import os
import re
import threading
import time
from pathlib import Path

import msgspec
import pytest

import searchproof
from tests.support.cluster import WORKERS_SECRET
from tests.support.files import write, write_jsonl
from tests.support.web import refusing_url, web_server

WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heron"]
ROWS = [{"id": f"r{n}", "text": f"{WORDS[n % 8]} {WORDS[n // 8 % 8]} {WORDS[n // 64]} line"} for n in range(200)]
# Identical rows need deeper queries, and a hit that cannot be pickled must still be read.
ENGINE = """
import json, os, threading, time
rows = [json.loads(line) for line in open("rows.jsonl")]
with open("opened.txt", "a") as opened:
    print(os.getppid(), file=opened)

def search(query, k):
    return [row | {"lock": threading.Lock()} for row in rows if row["text"] == query and row["id"] != "r7"][:k]

def fatal(query, k):
    if query == rows[150]["text"] and not os.path.exists("killed"):
        open("killed", "w").close()
        os.kill(os.getppid(), 9)
        time.sleep(60)
    return search(query, k)

def hanging(query, k):
    time.sleep(600)

def crashing(query, k):
    os._exit(1)
"""


@pytest.fixture(autouse=True)
def project():
    write_jsonl("rows.jsonl", ROWS + [{"id": f"twin{n}", "text": "the same words"} for n in range(25)])
    write("engine.py", ENGINE)


def roundtrip(out="o", table=None, **settings):
    if table:
        write("searchproof.toml", f'target = "subject"\n[targets.subject]\n{table}')
    return searchproof.recall_roundtrip(corpus="rows.jsonl", out=out, **settings)


def untimed(text):
    return json.loads(text, object_hook=lambda part: {key: part[key] for key in part if not key.endswith("_ms")})


def outcome(report):
    """Everything but timings."""
    records = map(untimed, Path(report.provenance["out"], "records.jsonl").read_text().splitlines())
    return report.verdict, report.headline, untimed(msgspec.json.encode(report.metrics)), report.findings, list(records)


def found(seen):
    return {"results": [row for row in ROWS if row["text"] == seen.query["q"]]}


def test_the_embedded_engine_gives_one_machines_records(cluster):
    settings = {"corpus": "rows.jsonl", "sample": 120}
    shared = searchproof.recall_chaos(**settings, out="shared", cluster=cluster.address)
    assert outcome(shared) == outcome(searchproof.recall_chaos(**settings, out="alone"))
    assert (shared.provenance["cluster"], shared.provenance["workers"]) == (cluster.address, 2)


def test_a_killed_worker_changes_no_record_and_each_opens_the_target_once(cluster):
    shared = roundtrip(target="python:engine:fatal", match="id", cluster=cluster.address)
    assert sorted(map(int, Path("opened.txt").read_text().split())) == sorted(worker.pid for worker in cluster.workers)
    assert shared.provenance["workers_lost"] == 1
    assert outcome(shared) == outcome(roundtrip("alone", target="python:engine:fatal", match="id"))


def test_concurrency_and_max_qps_hold_in_total(cluster):
    arrivals, busy, most, lock = [], set(), 0, threading.Lock()

    def reply(seen):
        nonlocal most
        with lock:
            arrivals.append(time.monotonic())
            busy.add(seen.connection)
            most = max(most, len(busy))
        time.sleep(0.03)
        busy.discard(seen.connection)
        return found(seen)

    with web_server(reply) as url:
        table = f'url = "{url}/?q={{query}}"\nhits = "$.results"\n'
        roundtrip(table=table + "concurrency = 3", sample=40, cluster=cluster.address)
        assert most <= 3
        arrivals.clear()
        roundtrip(table=table + "max_qps = 40", sample=120, cluster=cluster.address)
    assert len(arrivals) >= 120 and max(arrivals) - min(arrivals) > 2.2  # it would be 1.5 s at 40 each


def test_an_outage_is_given_up_on_with_every_case_accounted_for(cluster):
    table = 'function = "engine:hanging"\ntimeout_s = 0.1'
    report = roundtrip(table=table, cluster=cluster.address)
    kinds = [record["failure"]["kind"] for record in outcome(report)[-1]]
    assert report.verdict == "inconclusive"
    assert len(kinds) == 225 and 3 <= kinds.count("timeout") < 30 and set(kinds) == {"timeout", "not-sent"}


def test_a_query_that_crashes_every_worker_is_inconclusive(cluster):
    report = roundtrip(target="python:engine:crashing", sample=1, cluster=cluster.address)
    assert report.verdict == "inconclusive"
    assert "3 workers in turn were lost" in Path("o/summary.json").read_text()


def test_secrets_resolve_on_workers_and_reach_no_log(cluster):
    typed, received = "typed-into-the-url-91c4", set()

    def reply(seen):
        received.add((seen.headers["x-token"], seen.query["api_key"]))
        return 401, {"error": f"{seen.headers} {seen.query}"}

    assert "WORKERS_TOKEN" not in os.environ
    with web_server(reply) as url, refusing_url() as nowhere:
        table = 'url = "%s/?q={query}&api_key=%s"\nhits = "$.results"\nheaders = { X-Token = "${WORKERS_TOKEN}" }\n'
        assert roundtrip(table=table % (url, typed), sample=5, cluster=cluster.address).verdict == "inconclusive"
        with pytest.raises(searchproof.InputError, match="on the Dask worker") as refused:
            roundtrip(table=table % (nowhere, typed) + "no_such_key = 1", cluster=cluster.address)
    assert received == {(WORKERS_SECRET, typed)}
    remembered = cluster.client.run_on_scheduler(lambda dask_scheduler: repr(list(dask_scheduler.transition_log)))
    written = "".join(path.read_text() for path in Path("o").iterdir() if path.is_file())
    everything = cluster.log + remembered + repr(cluster.client.get_events()) + written + str(refused.value)
    assert re.search("searchproof-[0-9a-f]{32}", cluster.log)  # so it does log our tasks
    assert typed not in everything and WORKERS_SECRET not in everything
