"""The rules, and a whole run, on a real scheduler."""

import os
from pathlib import Path

import pytest

import searchproof
from tests.support.files import write, write_jsonl

ROWS = [{"id": f"r{n}", "text": f"lamp w{n}", "price": n, "kind": "ab"[n % 2], "in_stock": n != 7} for n in range(30)]
ENGINE = """
import json, os, threading
rows = [json.loads(line) for line in open("rows.jsonl")]

def search(query, k, offset=0, kind=None):
    with open("asked.txt", "a") as asked:
        print(os.getpid(), file=asked)
    hits = [row for row in rows if query in (row["text"], "lamp") and kind in (None, row["kind"])]
    shown = [row | {"price": row["price"] + (row["id"] == "r3"), "lock": threading.Lock()} for row in hits]
    return {"results": shown[offset : offset + k], "total": len(hits)}
"""
CONFIG = """
target = "site"
corpus = { path = "rows.jsonl", where = "in_stock=true" }
targets.site = { function = "site_engine:search", total = "$.total" }
run.proofs = ["recall.roundtrip", "rules"]
rules = { filters = ["kind"], shown = ["price"], every = { in-stock = "in_stock = true" } }
"""


@pytest.mark.parametrize(("command", "settings"), [(searchproof.rules, {}), (searchproof.run, {"budget": 400})])
def test_the_workers_send_every_query_and_the_findings_are_one_machines(cluster, command, settings):
    write_jsonl("rows.jsonl", ROWS)
    write("site_engine.py", ENGINE)
    write("searchproof.toml", CONFIG)
    shared = command(cluster=cluster.address, **settings)
    askers = Path("asked.txt").read_text().split()
    alone = command(**settings)
    assert str(os.getpid()) not in askers
    assert {finding.kind for finding in shared.findings} >= {"in-stock", "stale-field"}
    assert (shared.findings, shared.metrics) == (alone.findings, alone.metrics)
    assert len(askers) <= settings.get("budget", len(askers))
