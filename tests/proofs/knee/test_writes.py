"""`knee --write-qps`, and a collection that others change, against planted servers."""

import json
import math
import random
import signal
from copy import deepcopy
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import searchproof
from searchproof.core.report import Interrupted
from searchproof.proofs.knee.data import caching, filling
from searchproof.proofs.knee.data.blocks import NumberedRows
from searchproof.proofs.knee.data.synthetic import Synthetic
from searchproof.proofs.knee.ramp import idle, runner
from searchproof.proofs.knee.writes import writer
from searchproof.proofs.knee.writes.history import History
from tests.support.changing import Changing, changing
from tests.support.knee import DIM, ITEMS, SMALL, corpus, planted

WRITING = SMALL | {"write_qps": 60, "stage_seconds": 2, "max_freshness_ms": 600, "fail_on_knee": True}
# For what needs other processes, and so the real clock. It takes a delay of seconds to change a verdict at these rates.
GENTLE = {"qps": 5, "write_qps": 5, "stage_seconds": 4, "max_freshness_ms": 3000}
jitter = random.Random()


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    jitter.seed(0)
    monkeypatch.setattr(idle, "_FIRST_PROBE", 4)
    monkeypatch.setattr(caching, "_MOST_PAIRS", 0)
    monkeypatch.setattr(idle, "_DRAIN_S", 0.3)
    monkeypatch.setattr(writer, "_QUIET_S", 2)
    monkeypatch.setattr(writer, "_QUIET_LIMITS", 1)
    monkeypatch.setattr(writer, "_RECOUNT_S", 0.3)


def knee(server, **settings):
    report = searchproof.knee(target=server.url, **WRITING | settings)
    return report, report.metrics["stages"][-1]


def found(report, kind):
    [finding] = [finding for finding in report.findings if finding.kind == kind]
    return finding


@pytest.mark.parametrize("settings", [{}, {"filter": "half=0"}, {"items": 40}])
def test_a_sound_server_passes_with_perfect_recall_and_is_put_back(clock, settings):
    with changing(clock) as server:
        report, stage = knee(server, **settings)
        size = settings.get("items", ITEMS)
        assert (report.verdict, stage["recall"], stage["writes"]) == ("pass", 1, 120)
        assert stage["lost_writes"] == stage["deleted_returned"] == stage["late_writes"] == 0
        assert "60 writes a second" in report.headline
        assert stage["turnover"] == pytest.approx(min(1, 80 / size), abs=0.06) and stage["freshness_p50_ms"] < 300
        assert sorted(server.items) == list(range(size))
        assert np.array_equal([server.items[item]["vector"] for item in range(size)], corpus(size))
        assert knee(server, skip_insert=True, stage_seconds=0.2, **settings)[0].verdict == "pass"


def test_the_writes_of_each_ef_search_are_told_apart(clock):
    with changing(clock) as server:
        report, _ = knee(server, ef_search=[10, 20], stage_seconds=0.2)
    [table] = [table for table in report.tables if table.title == "Writes"]
    assert (table.names[0], {row[0] for row in table.rows}) == ("ef_search", {10, 20})


def test_workers_in_other_processes_are_scored_by_the_writers_clock():
    with changing(None) as server:
        report, stage = knee(server, workers=2, items=40, **GENTLE)
    assert (report.verdict, stage["recall"], stage["writes"]) == ("pass", 1, 20)
    assert stage["lost_writes"] == stage["deleted_returned"] == stage["late_writes"] == 0
    assert np.array_equal([server.items.pop(item)["vector"] for item in range(40)], corpus(40)) and not server.items


def test_a_write_may_show_at_any_time_within_the_limit(clock):
    with changing(clock, lambda number, kind, now: now + jitter.uniform(0, 0.5)) as server:
        report, stage = knee(server, max_freshness_ms=1500)
    assert (report.verdict, stage["recall"], stage["deleted_returned"]) == ("pass", 1, 0)


def test_the_time_until_visible_is_measured(clock):
    with changing(clock, lambda number, kind, now: math.ceil(now)) as server:
        report, stage = knee(server, max_freshness_ms=3000)
    assert report.verdict == "pass" and 800 < stage["freshness_p99_ms"] < 1600 and stage["probes"] < 700


def test_an_ignored_delete_is_a_violation_and_fails_with_no_gate(clock):
    deletes = count()
    with changing(clock, lambda number, kind, now: None if kind == "delete" and next(deletes) == 5 else now) as server:
        report, stage = knee(server, fail_on_knee=False)
    assert (report.verdict, stage["limited_by"], stage["deleted_returned"]) == ("fail", "violations", 1)
    assert len(found(report, "deleted-returned").ids) == 1 and stage["lost_writes"] == 0


@pytest.mark.parametrize("nth", [30, 31])  # an insert, or a replacement
def test_one_lost_write_is_found(clock, nth):
    inserts = count()
    with changing(
        clock, lambda number, kind, now: None if kind == "insert" and next(inserts) == nth else now
    ) as server:
        report, stage = knee(server)
    assert (report.verdict, stage["limited_by"], stage["lost_writes"]) == ("fail", "freshness", 1)
    records = map(json.loads, Path(".searchproof/knee/writes.jsonl").read_text().splitlines())
    assert found(report, "lost-writes").ids == [str(record["id"]) for record in records if "fate" in record]


def test_a_lag_is_limited_by_freshness_and_is_not_called_a_loss(clock):
    with changing(clock, lambda number, kind, now: now + 1.5) as server:
        report, stage = knee(server)
    assert (report.verdict, stage["limited_by"], stage["lost_writes"], stage["lost_deletes"]) == (
        "fail",
        "freshness",
        0,
        0,
    )
    assert stage["freshness_p99_ms"] > 1400 and found(report, "late-writes").data["late"] > 60


def test_deletes_that_alone_are_late_are_violations(clock):
    with changing(clock, lambda number, kind, now: now + 1.5 * (kind == "delete")) as server:
        report, stage = knee(server)
    assert (stage["limited_by"], stage["lost_deletes"]) == ("violations", 0) and stage["deleted_returned"] > 20
    assert [gate.name for gate in report.gates] == ["fail_on_knee"]


@pytest.mark.parametrize("hides", [lambda item: item % 29 == 0, lambda item: jitter.random() < 0.04])
def test_an_approximate_miss_is_not_a_lost_write(clock, hides):
    with changing(clock, hides=hides) as server:
        report, stage = knee(server, min_recall=0.85)
    assert (report.verdict, stage["lost_writes"]) == ("pass", 0)


def test_new_items_that_are_stored_and_never_indexed_are_lost(clock):
    with changing(clock, hides=lambda item: item >= ITEMS) as server:
        _, stage = knee(server)
    assert stage["limited_by"] == "freshness" and stage["lost_writes"] > 30


def test_recall_that_decays_with_turnover_is_not_blamed_on_the_load(clock, monkeypatch):
    monkeypatch.setattr(runner, "_QUERIES_AT_REST", 20)
    with changing(clock, hides=lambda item: server.writes > 70 and 200 <= item < ITEMS) as server:
        report, _ = knee(server, qps=[30, 31], stage_seconds=1)
    assert report.metrics["limited_by"] == "recall" and found(report, "quality-lost").data["turnover"] > 0.2


def test_your_own_vectors_are_written_to_only_where_knee_filled_them(clock):
    np.save("base.npy", corpus(seed=5))
    np.save("asked.npy", corpus(20, seed=6))
    own = {"items": None, "dim": None, "vectors": "base.npy", "query_vectors": "asked.npy", "stage_seconds": 0.5}
    with changing(clock) as server:
        assert knee(server, **own)[1]["recall"] == knee(server, skip_insert=True, **own)[1]["recall"] == 1
        with (
            changing(clock, items=server.items) as others,
            pytest.raises(searchproof.InputError, match="that knee filled"),
        ):
            knee(others, **own)
        with pytest.raises(searchproof.InputError, match="--existing"):
            knee(server, items=None, dim=None, existing=True)


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize(
    "edit", [{"fields": {"title": "mine"}}, {"fields": {"half": 7}}, {"vector": corpus(1, seed=8)[0].tolist()}]
)
def test_a_collection_that_the_user_has_edited_since_it_was_filled_is_left_alone(clock, monkeypatch, from_file, edit):
    monkeypatch.setattr(filling, "_CHECKED_FLOATS", 1)  # the check before any ramp reads the first page alone
    np.save("base.npy", corpus(600, seed=5))
    own = {"items": None, "dim": None, "vectors": "base.npy", "query_vectors": "base.npy"}
    settings = own if from_file else {"items": 600}
    with changing(clock) as server:
        knee(server, **settings)
        server.put(599, server.items[599] | edit)
        held, server.writes = deepcopy(server.items), 0
        with pytest.raises(searchproof.InputError, match="item 599"):
            knee(server, **settings)
    assert (server.items, server.writes) == (held, 0)


def test_a_receipt_is_not_enough_for_a_collection_that_cannot_be_read_back(clock):
    server = Changing(clock=clock)
    with clock.web_server(lambda seen: (404, b"") if seen.query.get("limit") else server(seen)) as server.url:
        assert knee(server)[0].verdict == "pass"
        with pytest.raises(searchproof.InputError, match="cannot be read back"):
            knee(server)


def another_writer(server, at_search):
    """From that search on, the collection has an item of someone else's, and a third of its own are gone."""
    if server.searches == at_search:
        for item in range(0, ITEMS, 3):
            server.put(item, None)
            server.put(5000 + item, {"id": 5000 + item, "vector": corpus(seed=4)[item].tolist()})
        server.put(4999, {"id": 4999, "vector": corpus(1, seed=3)[0].tolist()})


def test_a_run_that_finds_another_runs_claim_withdraws_and_changes_nothing(clock):
    with changing(clock) as server:
        server.on_search = lambda: server.put(2**30, server.items[0] | {"id": 2**30})
        with pytest.raises(searchproof.InputError, match="another run"):
            knee(server)
    assert sorted(server.items) == [*range(ITEMS), 2**30] and server.writes == 2


@pytest.mark.parametrize("settings", [{}, {"write_qps": None, "max_freshness_ms": None}], ids=["writing", "reading"])
def test_what_another_writer_did_is_not_blamed_on_the_engine(clock, settings):
    with changing(clock) as server:
        server.on_search = lambda: another_writer(server, at_search=10)
        report = searchproof.knee(target=server.url, **WRITING | settings)
    assert report.verdict == "inconclusive" and found(report, "outage").data == {"error": "changed"}
    assert {finding.kind for finding in report.findings} <= {"outage", "not-restored"}


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM"])
@pytest.mark.parametrize("times", [1, 2], ids=["while restoring", "under load too"])
def test_a_closed_terminal_or_a_cancelled_job_puts_the_collection_back(clock, monkeypatch, name, times):
    def signalling(step):
        def after_a_signal(*arguments):
            signal.raise_signal(number)
            return step(*arguments)

        return after_a_signal

    number = signal.Signals[name]
    monkeypatch.setattr(writer, "insert_rows", signalling(writer.insert_rows))
    if times == 2:
        monkeypatch.setattr(runner, "make_trial", signalling(runner.make_trial))
    before = signal.signal(number, signal.default_int_handler)  # not the default, which would end the tests
    try:
        with changing(clock) as server, pytest.raises(Interrupted):
            knee(server)
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, before)
    assert np.array_equal([server.items.pop(item)["vector"] for item in range(ITEMS)], corpus()) and not server.items


def test_a_server_that_cannot_delete_is_refused_before_any_write(clock):
    with planted(clock=clock) as server, pytest.raises(searchproof.InputError, match="cannot delete"):
        knee(server)
    assert len(server.items) == ITEMS


def test_ctrl_c_puts_the_collection_back(clock, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(runner, "make_trial", interrupt)
    with changing(clock) as server, pytest.raises(Interrupted):
        knee(server, stage_seconds=0.5)
    assert server.writes > 20 and sorted(server.items) == list(range(ITEMS))


def test_after_a_kill_skip_insert_says_how_to_refill(clock, monkeypatch):
    monkeypatch.setattr(writer.Writer, "restore", lambda self: [])
    with changing(clock) as server:
        knee(server, stage_seconds=0.5)
        with pytest.raises(searchproof.InputError, match="refill"):
            knee(server, skip_insert=True, write_qps=None, max_freshness_ms=None)


@pytest.mark.parametrize("in_flight", [1, 2, 7])
def test_the_size_stays_steady_and_never_returns_to_what_it_was(in_flight):
    history = History(NumberedRows(Synthetic(0, 50, DIM), "cosine", range(50)), 0)
    history.prepare(600, 0)
    writes, surplus = [], 0
    for number in range(600):
        writes.append(history.next_write(number))
        surplus -= writes[-1].kind == "delete"
        if number >= in_flight - 1:
            oldest = writes[number - in_flight + 1]
            history.acknowledge(oldest, number)
            oldest.seen, surplus = number, surplus + (oldest.kind == "insert")
            assert 1 <= surplus <= in_flight + 1


@pytest.mark.parametrize(("hides", "limited_by"), [(lambda item: False, None), (lambda item: item % 3 == 0, "recall")])
def test_what_changes_in_an_existing_collection_is_noticed_and_not_blamed_on_the_index(clock, hides, limited_by):
    fresh = corpus(100, seed=9).tolist()

    def churn():
        if server.searches <= 33:
            server.put(server.searches * 4, None)
            server.put(1000 + server.searches, {"id": 1000 + server.searches, "vector": fresh[server.searches]})
            server.put(server.searches * 4 + 1, {"id": server.searches * 4 + 1, "vector": fresh[-server.searches]})

    items = {item: {"id": item, "vector": vector} for item, vector in enumerate(corpus().tolist())}
    with changing(clock, items=items, hides=hides) as server:
        server.on_search = churn
        report = searchproof.knee(target=server.url, existing=True, **SMALL | {"items": None, "dim": None})
    assert report.metrics["limited_by"] == limited_by and server.writes == 0
    assert found(report, "collection-changed").data == {"added": 33, "removed": 33, "edited": 33}
    if limited_by is None:
        assert report.metrics["stages"][0]["recall"] == 1
        assert {finding.kind for finding in report.findings} == {"collection-changed", "few-samples"}


def test_the_embedded_engine_passes():
    report = searchproof.knee(**WRITING | GENTLE)
    assert (report.verdict, report.metrics["stages"][0]["lost_writes"]) == ("pass", 0)
