"""The whole proof against servers with a planted fault: the right limit, verdict and cause."""

import numpy as np
import pytest

import searchproof
from searchproof.proofs.knee.data import caching
from searchproof.proofs.knee.ramp import idle
from searchproof.runner.open_loop import pacer
from tests.support.files import write, write_jsonl
from tests.support.knee import SMALL, corpus, planted, ranked, results
from tests.support.web import refusing_url, web_server

VECTORS = corpus()
PROBES = 6  # searches made with no load, before the first stage


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(idle, "_FIRST_PROBE", PROBES)
    monkeypatch.setattr(caching, "_MOST_PAIRS", 0)
    monkeypatch.setattr(idle, "_PROBE_S", 60)
    monkeypatch.setattr(idle, "_DRAIN_S", 0.3)


def knee(clock, search, **settings):
    """With no clock, the server is on a socket."""
    with planted(search, clock=clock) as server:
        return searchproof.knee(target=server.url, **SMALL | settings)


def knee_of_function(function, **settings):
    return searchproof.knee(target=function, skip_insert=True, **SMALL | {"qps": 100, "stage_seconds": 0.4} | settings)


def with_short_timeout(url, **settings):
    write("searchproof.toml", f'[targets.t]\nurl = "{url}"\ntimeout_s = 1.5')
    return searchproof.knee(target="t", **SMALL | settings)


def in_second_stage(server):
    """30 requests at 30 qps, then 60 at 60. On the fake clock, each stage first makes one call to open a lane."""
    return PROBES + 31 < server.searches <= PROBES + 92


def kinds(report):
    return [finding.kind for finding in report.findings if finding.kind not in ("few-samples", "unchecked")]


def data_of(report, kind):
    [data] = [finding["data"] for finding in report.summary()["findings"] if finding["kind"] == kind]
    return data


def limit(report):
    return report.metrics["knee_qps"], report.metrics["limited_by"], report.verdict


def test_a_sound_server_passes_and_its_knee_is_a_lower_bound(clock):
    report = knee(clock, None, qps=[60, 30], min_qps=60)
    assert limit(report) == (60, None, "pass") and report.metrics["at_least"]
    stages = report.summary()["metrics"]["stages"]
    assert [(stage["qps"], stage["requests"], stage["errors"], stage["recall"]) for stage in stages] == [
        (30, 30, 0, 1),
        (60, 60, 0, 1),
    ]
    assert [finding.kind for finding in report.findings] == ["few-samples"]
    p99, recall, over_time = report.charts
    assert [(marker.axis, marker.value) for marker in p99.markers] == [("y", 5000), ("x", 60)]
    assert [(marker.axis, marker.value) for marker in recall.markers] == [("y", 0.95), ("x", 60)]
    assert len(over_time.series[0].points) == 90


def test_a_server_that_stalls_is_limited_by_latency(clock):
    until = 0

    def stall(server, seen, ids):
        nonlocal until
        if server.searches == PROBES + 5:
            until = clock.now + 3
        clock.sleep(max(0, until - clock.now))
        return results(ids[:10])

    report = knee(clock, stall, max_p99_ms=1000, stage_seconds=2, fail_on_knee=True)
    assert limit(report) == (None, "latency", "fail") and "pauses" in kinds(report)
    assert report.metrics["stages"][0]["p99_ms"] >= 3000
    assert data_of(report, "pauses")["longest_ms"] > 1000
    assert data_of(report, "latency")["p99_ms"] == report.metrics["stages"][0]["p99_ms"]


def test_a_server_that_stays_fast_by_returning_worse_neighbours_is_limited_by_recall(clock):
    report = knee(
        clock, lambda server, seen, ids: results(ids[5:15] if in_second_stage(server) else ids[:10]), qps=[30, 60]
    )
    assert limit(report) == (30, "recall", "pass") and not report.metrics["at_least"]
    assert kinds(report)[0] == "quality-shed"
    facts = {"qps": 60, "measure": "recall@10", "before": 1, "after": 0.5, "compared_with": "same-queries"}
    assert report.findings[0].data == facts


def test_quality_that_is_shed_only_once_the_load_is_noticed_is_still_put_down_to_load(clock):
    def late(server, seen, ids):
        return results(ids[1:11] if PROBES + 62 < server.searches <= PROBES + 92 else ids[:10])

    assert kinds(knee(clock, late, qps=[30, 60], sample=60, min_recall=0.98))[0] == "quality-shed"


def test_a_straggler_at_the_end_of_a_stage_is_no_pause(clock):
    def straggle(server, seen, ids):
        clock.sleep(3 * (PROBES + 30 <= server.searches <= PROBES + 31))
        return results(ids[:10])

    assert kinds(knee(clock, straggle, qps=[30], max_p99_ms=2000)) == ["slow-tail", "latency"]


def test_a_server_that_repeats_an_id_ten_times_is_limited_by_recall(clock):
    report = knee(clock, lambda server, seen, ids: results(ids[:1] * 10), fail_on_knee=True)
    assert limit(report) == (None, "recall", "fail") and kinds(report)[0] == "duplicate-hits"
    assert report.metrics["stages"][0]["recall"] == 0.1
    assert data_of(report, "duplicate-hits") == {"share": 1, "answers": 30}


def test_a_server_that_sheds_load_with_503s_is_limited_by_errors(clock):
    def shed(server, seen, ids):
        return (503, b"busy") if in_second_stage(server) and seen.json["vector"][0] > 0 else results(ids[:10])

    report = knee(clock, shed, qps=[30, 60], min_qps=50)
    assert limit(report) == (30, "errors", "fail")
    last = report.summary()["metrics"]["stages"][-1]
    assert last["p99_ms"] is None and last["errors_by_kind"] == {"http-503": last["errors"]}
    assert data_of(report, "errors")["by_kind"] == last["errors_by_kind"]


def test_a_server_that_accepts_and_never_answers_is_limited_by_errors_and_is_an_outage(monkeypatch):
    monkeypatch.setattr(pacer, "_SILENCE_S", 1)
    monkeypatch.setattr(idle, "_PROBE_S", 1)
    with planted(lambda server, seen, ids: server.released.wait() and None) as server:
        report = with_short_timeout(server.url, stage_seconds=None, fail_on_knee=True)
    assert limit(report) == (None, "errors", "inconclusive")
    [stage] = report.metrics["stages"]
    assert stage["errors_by_kind"] == {"timeout": stage["requests"]} and stage["cut_short"]


def test_a_server_that_dies_halfway_is_inconclusive_and_keeps_its_stages():
    def dying(server, seen, ids):
        return None if server.searches > PROBES + 40 else results(ids[:10])

    report = knee(None, dying, qps=[30, 60, 90], min_qps=60)
    assert limit(report) == (30, "errors", "inconclusive") and kinds(report)[0] == "outage"
    assert len(report.metrics["stages"]) == 2


@pytest.mark.parametrize("reply", [b"<html>Sign in</html>", b'{"results": [{"id": 1, "score": NaN}]}', {"hits": []}])
def test_a_server_that_answers_nonsense_is_inconclusive(reply):
    report = knee(None, lambda server, seen, ids: reply, stage_seconds=0.2, fail_on_knee=True)
    assert limit(report) == (None, "errors", "inconclusive")
    with web_server(lambda seen: reply) as url:
        assert searchproof.knee(target=url, **SMALL).verdict == "inconclusive"


def test_a_refused_connection_is_inconclusive_without_a_stage():
    corpus_file = write_jsonl("c.jsonl", [{"text": "one two"}])
    with refusing_url() as url:
        for report in (searchproof.knee(target=url), searchproof.knee(target=url, corpus=corpus_file)):
            assert (report.verdict, report.metrics["stages"], kinds(report)) == ("inconclusive", [], ["outage"])


def test_a_floor_that_was_never_tried_is_inconclusive(clock):
    assert knee_of_function(lambda vector, k: ranked(VECTORS, vector)[:k], min_qps=500).verdict == "inconclusive"


def test_a_rate_beyond_the_generator_is_not_blamed_on_the_server():
    report = knee_of_function(lambda vector, k: range(k), qps=2e7, stage_seconds=0.00005, max_p99_ms=1, min_recall=0)
    assert limit(report) == (None, "generator", "inconclusive") and kinds(report) == ["generator"]


def test_a_slow_leak_is_named(clock):
    calls = []

    def leaking(vector, k):
        calls.append(None)
        clock.sleep(min(0.9, 0.04 * max(0, len(calls) - PROBES)))
        return ranked(VECTORS, vector)[:k]

    report = knee_of_function(leaking, max_p99_ms=200, fail_on_knee=True, qps=30, stage_seconds=1)
    assert report.verdict == "fail" and kinds(report)[0] == "slowdown"


@pytest.mark.parametrize(
    ("search", "settings", "cause", "facts"),
    [
        (lambda vector, k: ranked(VECTORS, vector, "l2")[:k], {}, "wrong-distance", {"target_distance": "l2"}),
        (lambda vector, k: ranked(np.round(VECTORS * 5), vector)[:k], {}, "coarse-distances", {}),
        (
            lambda vector, k: [row for row in ranked(VECTORS, vector) if row % 4][:k],
            {},
            "never-returned",
            {"by": "remainder", "divisor": 4, "value": 0},
        ),
        (
            lambda vector, k: [row for row in ranked(VECTORS, vector) if not 100 <= row <= 179][:k],
            {},
            "never-returned",
            {"by": "id", "first": 100, "last": 179},
        ),
        (lambda vector, k: [row + 1000 for row in ranked(VECTORS, vector)[:k]], {}, "unknown-ids", {"share": 1}),
        (lambda vector, k: ranked(VECTORS, vector)[::2][:k], {}, "low-recall", {"recall": 0.5, "min_recall": 0.95}),
        (
            lambda vector, k, filter: ranked(VECTORS, vector)[:k],
            {"filter": "half=1"},
            "filter-ignored",
            {"unfiltered_recall": 1},
        ),
        (
            lambda vector, k, filter: [row for row in ranked(VECTORS, vector)[:k] if row % 2 == filter["half"]],
            {"filter": "half=1"},
            "short-answers",
            {"answers": 100},
        ),
    ],
)
def test_poor_recall_is_traced_to_its_cause(clock, search, settings, cause, facts):
    report = knee_of_function(search, sample=100, qps=200, stage_seconds=0.5, **settings)
    assert (report.metrics["limited_by"], kinds(report)[0]) == (
        "violations" if cause == "filter-ignored" else "recall",
        cause,
    )
    assert facts.items() <= data_of(report, cause).items()


def test_each_ef_search_gets_a_knee_and_the_best_is_named(clock):
    report = knee_of_function(lambda vector, k, ef_search: ranked(VECTORS, vector)[:ef_search], ef_search="5,10")
    assert (report.metrics["best_ef"], report.metrics["knee_qps"]) == (10, 100)
    assert {ef: metrics["knee_qps"] for ef, metrics in report.metrics["by_ef"].items()} == {"5": None, "10": 100}
    assert [row[:3] for row in report.tables[0].rows] == [[5, "none", False], [10, 100, True]]


def test_without_qps_it_searches_and_confirms(clock):
    report = knee_of_function(lambda vector, k: ranked(VECTORS, vector)[:k], qps=None, max_qps=50)
    assert [stage["qps"] for stage in report.metrics["stages"]] == [50, 50] and report.metrics["at_least"]


def test_the_search_does_not_go_on_down_when_answers_are_as_poor_at_rest(clock):
    report = knee_of_function(lambda vector, k: range(k), qps=None, max_qps=50)
    assert len(report.metrics["stages"]) == 1 and limit(report) == (None, "recall", "pass")


def test_a_text_engine_that_sheds_quality_under_load_is_caught(clock):
    rows = [{"id": f"r{n}", "text": f"line {n // 2}" + "!" * (n % 2)} for n in range(40)]
    calls = []

    def search(query, k):
        calls.append(query)
        twin = f"r{int(query.split()[1].strip('!')) * 2}"  # has the same words as the row, so it is as good
        return ["x", "x", "x", twin] if PROBES + 1 + 30 < len(calls) <= PROBES + 2 + 90 else ["x", "y", twin]

    settings = {"qps": [30, 60], "stage_seconds": 1, "max_p99_ms": 5000}
    report = searchproof.knee(target=search, corpus=write_jsonl("c.jsonl", rows), **settings)
    assert limit(report) == (30, "recall", "pass") and kinds(report) == ["quality-shed", "duplicate-hits"]
    assert "pass@3" in report.headline


def test_one_hit_that_breaks_the_filter_fails_the_stage(clock):
    matching, calls = [0, 100, 200], []

    def search(vector, k, filter):
        calls.append(vector)
        return matching + [7] * (len(calls) == PROBES + 10)

    report = knee_of_function(search, filter="hundredth=0", fail_on_knee=True)
    [stage] = report.metrics["stages"]
    assert (report.verdict, stage["limited_by"], stage["filter_violations"], stage["recall"]) == (
        "fail",
        "violations",
        1,
        1,
    )
    assert [finding.ids for finding in report.findings if finding.kind == "filter-broken"] == [["7"]]


def test_a_target_that_finds_nothing_fails_with_no_gate_and_no_floor(clock):
    assert knee_of_function(lambda vector, k: [], min_recall=0).verdict == "fail"
