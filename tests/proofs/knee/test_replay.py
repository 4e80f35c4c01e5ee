"""`knee --queries`: a log as the load, scored against the answers with no load."""

import random
from collections import Counter

import pytest

import searchproof
from searchproof.proofs.knee.data import prepare
from searchproof.proofs.knee.data.replay import read_log
from searchproof.proofs.knee.ramp import idle
from tests.support.files import write, write_jsonl
from tests.support.web import refusing_url, web_server

LOG = [{"query": "kettle", "count": 90}, {"query": "mug", "count": 9, "params": {"shop": "b"}}, {"query": "zzz"}]
QUICK = {"qps": 200, "stage_seconds": 2, "max_p99_ms": 5000, "fail_on_knee": True}
AT_REST = 2 + 3 + 3 + 3  # a query and its repeat, each query at k and deeper, then the idle probe


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(idle, "_FIRST_PROBE", 3)
    monkeypatch.setattr(idle, "_DRAIN_S", 0.3)
    monkeypatch.setattr(prepare, "_UNLOADED_QPS", 1000)


def ranking(query, k):
    return [(f"{query}-{rank}", 1000.0 - rank) for rank in range(k)]


def replay(answer, log=LOG, **settings):
    calls = []

    def search(query, k, shop=None):
        calls.append((query, shop))
        return answer(query, k, len(calls) > AT_REST + 5)

    return searchproof.knee(target=search, queries=write_jsonl("log.jsonl", log), **QUICK | settings), calls


def data_of(report, kind):
    [data] = [finding.data for finding in report.findings if finding.kind == kind]
    return data


def test_queries_are_drawn_by_their_counts_with_their_parameters_and_the_repeats_are_stated(clock):
    report, calls = replay(lambda query, k, loaded: ranking(query, k))
    assert (report.verdict, report.metrics["stages"][0]["recall"]) == ("pass", 1)
    asked = Counter(calls[-400:])
    assert 330 < asked["kettle", None] < 390 and 15 < asked["mug", "b"] < 60
    assert report.metrics["repeat_share"] == 1 - 3 / 400
    assert data_of(report, "repeats")["log_share"] == 0.97


@pytest.mark.parametrize(("kept", "recall"), [(5, 0.5), (0, 0)])
def test_an_engine_that_sheds_quality_or_returns_nothing_under_load_fails(clock, kept, recall):
    report, _ = replay(lambda query, k, loaded: ranking(query, kept if loaded else k))
    assert (report.verdict, report.metrics["limited_by"]) == ("fail", "recall")
    assert report.metrics["stages"][0]["recall"] == pytest.approx(recall, abs=0.02)


def test_queries_with_no_hits_at_rest_do_not_hide_a_loss_in_the_others(clock):
    report, _ = replay(
        lambda query, k, loaded: [] if loaded or query == "kettle" else ranking(query, k), min_recall=0.8
    )
    assert report.metrics["limited_by"] == "recall" and data_of(report, "unscored")["share"] == 0.9


@pytest.mark.parametrize("tied", [30, 400])
def test_a_tie_that_goes_on_past_the_page_may_be_cut_anywhere(clock, tied):
    def shuffled(query, k, loaded):
        return [*ranking(query, 4), *((f"tie-{n}", 5.0) for n in random.sample(range(tied), tied))][:k]

    assert replay(shuffled)[0].verdict == "pass"


def test_a_stranger_with_a_tied_score_is_not_excused(clock):
    def padded(query, k, loaded):
        return [*ranking(query, 4), *((f"{'junk' if loaded else 'tie'}-{n}", 5.0) for n in range(30))][:k]

    assert replay(padded)[0].metrics["limited_by"] == "recall"


def test_a_target_that_finds_nothing_at_rest_is_an_error_and_one_that_is_down_is_an_outage():
    with pytest.raises(searchproof.InputError, match="found nothing"):
        replay(lambda query, k, loaded: [])
    with refusing_url() as url:
        assert searchproof.knee(target=url, queries=write("log.txt", "a\nb"), **QUICK).verdict == "inconclusive"


def test_a_long_log_is_sampled_without_changing_the_share_of_its_head():
    rows = [{"query": "head", "count": 5000}, *({"query": f"tail {n}"} for n in range(5000))]
    log = read_log(write_jsonl("log.jsonl", rows), 500, seed=0)
    assert (len(log.queries), log.distinct) == (500, 5001)
    assert log.queries[0].count / sum(query.count for query in log.queries) == pytest.approx(0.5, abs=0.04)


def test_a_raw_log_counts_its_repeated_lines():
    log = read_log(write("log.txt", "a\nb\na\na"), 500, seed=0)
    assert [(query.text, query.count) for query in log.queries] == [("a", 3), ("b", 1)]


@pytest.mark.parametrize("flag", ["partial", "error"])
def test_a_reply_with_the_usual_ids_is_still_a_failure_if_it_says_so(flag):
    seen_count = iter(range(10**6))

    def reply(seen):
        number = next(seen_count)
        hits = {"hits": {"hits": [{"_id": str(n), "_source": {"at": number}} for n in range(10)]}}
        return (
            hits
            if number < 30 or number % 2
            else {"partial": hits | {"partial": True}, "error": {"error": "busy"}}[flag]
        )

    with web_server(reply) as url:
        table = {"url": url + "/?q={query}", "hits": "$.hits.hits", "fields": {"id": "_id"}}
        report = searchproof.knee(
            target="t", targets={"t": table}, queries=write("log.txt", "a"), **QUICK | {"qps": 50}
        )
    [stage] = report.metrics["stages"]
    assert stage["limited_by"] == "errors" and 30 <= stage["errors"] <= 40


def test_a_log_at_the_top_of_the_config_is_left_to_the_other_proofs(clock):
    write("searchproof.toml", 'queries = "absent.csv"')
    report = searchproof.knee(target=lambda vector, k: range(k), skip_insert=True, **QUICK | {"stage_seconds": 0.1})
    assert report.provenance["measure"] == "recall@10"
