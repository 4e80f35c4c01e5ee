"""A hit that breaks the filter fails the run, whenever it came and whatever the gates."""

from itertools import count

import pytest

import searchproof
from searchproof.core.errors import TargetError
from searchproof.proofs.knee.data import caching
from tests.support.files import write_jsonl
from tests.support.knee import SMALL

MATCHING = [0, 100, 200]
PROBES = 6 + 20  # for a cache, and with no load


def knee(leaks, **settings):
    calls = []

    def search(vector, k, filter, ef_search=None):
        calls.append(vector)
        return MATCHING + [7] * leaks(len(calls), ef_search)

    return searchproof.knee(target=search, skip_insert=True, filter="hundredth=0", **SMALL | settings)


def leaked(report):
    assert report.verdict == "fail" and [gate.name for gate in report.gates if gate.verdict == "fail"] == ["filter"]
    [finding] = [finding for finding in report.findings if finding.kind == "filter-broken"]
    return finding.ids, finding.data["qps"], finding.data["hits"]


@pytest.mark.parametrize(
    ("call", "settings", "qps"),
    [
        (PROBES + 10, {}, 30),
        (2, {}, None),
        (9, {}, None),
        (PROBES + 10, {"qps": None, "max_qps": 50}, 50),
        (PROBES + 50, {"qps": [30, 60], "min_qps": 30}, 60),
        (PROBES + 10, {"ef_search": [10, 20], "min_qps": 30}, 30),
    ],
    ids=["no gate", "a repeat", "no load", "the warm-up", "above the floor", "not the best ef_search"],
)
def test_one_leak_fails_the_run(clock, call, settings, qps):
    assert leaked(knee(lambda number, ef_search: number == call, **settings)) == (["7"], qps, 1)


def test_a_leak_in_a_partial_answer_counts(clock):
    calls = count(1)

    def search(vector, k, filter):
        return {"results": [0, 7], "partial": True} if next(calls) == PROBES + 10 else MATCHING

    report = searchproof.knee(target=search, skip_insert=True, filter="hundredth=0", **SMALL | {"qps": 200})
    assert leaked(report) == (["7"], 200, 1) and report.metrics["stages"][0]["errors"] == 1


def test_an_outage_afterwards_does_not_excuse_a_leak(clock):
    def leaks_and_dies(number, ef_search):
        if number > PROBES + 20:
            raise TargetError("refused", "planted")
        return number == PROBES + 10

    report = knee(leaks_and_dies)
    assert leaked(report) == (["7"], 30, 1) and report.findings[0].kind == "outage"


@pytest.mark.parametrize("leaks", [False, True])
def test_a_rare_query_of_a_log_that_leaks_is_seen_though_no_stage_draws_it(clock, monkeypatch, leaks):
    monkeypatch.setattr(caching, "_MOST_PAIRS", 0)

    def search(query, k, tenant):
        return ["d0", "d1" if leaks and query == "rare" else "d2"]

    rows = [{"id": f"d{n}", "text": "thing", "tenant": "ab"[n % 2]} for n in range(4)]
    log = [{"query": f"q{n}", "count": 1000} for n in range(30)] + [{"query": "rare", "count": 1}]
    files = {
        "corpus": write_jsonl("c.jsonl", rows),
        "queries": write_jsonl("log.jsonl", [query | {"params": {"tenant": "a"}} for query in log]),
    }
    report = searchproof.knee(target=search, param_field=["tenant"], qps=20, stage_seconds=1, **files)
    assert leaked(report) == (["d1"], None, 1) if leaks else report.verdict == "pass"
