from pathlib import Path

import pytest
import pytrec_eval

import searchproof
from tests.support.files import write, write_jsonl
from tests.support.judged import answered_at, findings, one_answer_each

QRELS = one_answer_each(10)


@pytest.fixture(autouse=True)
def queries():
    write_jsonl("queries.jsonl", [{"id": f"q{i}", "query": f"find {i}"} for i in range(10)])


def perfect(query, k):
    return [f"d{query.split()[1]}", "x"]


def failing_on(*numbers, search=perfect):
    def broken(query, k):
        if int(query.split()[1]) in numbers:
            raise ConnectionError("down")
        return search(query, k)

    return broken


def live(target, **settings):
    return searchproof.evaluate(QRELS, target=target, queries="queries.jsonl", out="out", **{"m": "RR"} | settings)


def test_the_saved_run_keeps_the_targets_order_whatever_its_scores():
    report = live(lambda query, k: [(f"d{query[-1]}", 0.1), ("z", 0.9), ("z", 0.9), ("y", 0.9)])
    assert list(report.metrics["runs"].values()) == [{"RR": 1}]
    assert len(findings(report)["duplicate-document"].ids) == 10
    with Path("out/run.txt").open() as saved:
        scores = pytrec_eval.RelevanceEvaluator(QRELS, {"recip_rank"}).evaluate(pytrec_eval.parse_run(saved))
    assert [values["recip_rank"] for values in scores.values()] == [1] * 10


def test_it_asks_for_as_many_hits_as_the_measures_need():
    depths = set()
    live(lambda query, k: depths.add(k) or [], m="nDCG@10 R@250")
    assert depths == {250}
    assert findings(live(perfect, m="R@250", k=10))["shallow-run"].data == {"k": 10, "measures": ["R@250"]}


def test_quepid_judgments_carry_their_own_queries_and_the_saved_run_reads_back():
    qrels = write("case.csv", "query,docid,rating\nfind 1,d1,3\nfind 2,x,1\n")
    report = searchproof.evaluate(qrels, target=perfect, m="RR", out="out")
    again = searchproof.evaluate(qrels, "out/run.jsonl", m="RR")
    listed = searchproof.evaluate(qrels, target=perfect, queries=write("list.txt", "find 2\nfind 1\n"), m="RR")
    assert [[*result.metrics["runs"].values()] for result in (report, again, listed)] == [[{"RR": 0.75}]] * 3


def test_a_beir_folder_is_enough_for_the_embedded_engine():
    write("set/qrels/test.tsv", "query-id\tcorpus-id\tscore\n1\ta\t1\n")
    write("set/qrels/train.tsv", "query-id\tcorpus-id\tscore\n2\tb\t1\n")
    write_jsonl("set/queries.jsonl", [{"_id": "1", "text": "green pastures"}, {"_id": "2", "text": "waters"}])
    write_jsonl("set/corpus.jsonl", [{"_id": "a", "text": "in green pastures"}, {"_id": "b", "text": "still waters"}])
    report = searchproof.evaluate("set", m="RR")
    assert (report.metrics["runs"], report.findings) == ({"embedded": {"RR": 1}}, [])


@pytest.mark.parametrize(
    ("floor", "verdict"),
    [
        (None, "inconclusive"),
        ("RR=0.8", "pass"),
        ("RR=0.9", "inconclusive"),
        ("P@2=0.5", "inconclusive"),
        ("P@2=0.51", "fail"),
    ],
)
def test_errors_decide_a_floor_only_when_they_could(floor, verdict):
    report = live(failing_on(3, 4), min=floor)
    assert (report.verdict, report.metrics["errors"]) == (verdict, 2)
    assert findings(report)["error"].ids == ["q3", "q4"]
    assert "missing-query" not in findings(report)


def test_an_outage_is_not_a_loss_and_does_not_hide_one():
    baseline = answered_at([1] * 10)
    down = live(failing_on(*range(8)), baseline=baseline)
    assert down.verdict == "inconclusive"
    assert "significant-loss" not in findings(down)
    assert live(failing_on(0, search=lambda query, k: ["x"]), baseline=baseline).verdict == "fail"


def test_against_with_judgments_is_a_live_baseline():
    assert live(lambda query, k: ["x", *perfect(query, k)], against=perfect).verdict == "fail"
    assert Path("out/against.txt").read_text().startswith("q0 Q0 d0 1 2 ")


def test_neither_an_outage_nor_a_comparison_overwrites_the_last_good_run():
    live(perfect)
    good = Path("out/run.txt").read_bytes()
    live(failing_on(1))
    assert live(lambda query, k: ["x"], baseline="out/run.txt").verdict == "fail"
    assert Path("out/run.txt").read_bytes() == good
