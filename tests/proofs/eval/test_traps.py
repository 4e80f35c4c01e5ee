from math import log2

import pytest

import searchproof
from tests.support.files import write
from tests.support.judged import answered_at, findings, means, one_answer_each


def evaluate(qrels, run, measure="RR"):
    report = searchproof.evaluate(qrels, run, measures=measure)
    [values] = report.metrics["runs"].values()
    return values[measure], findings(report)


def test_sound_inputs_have_no_findings():
    assert evaluate(one_answer_each(3), answered_at([1, 1, 1])) == (1, {})


def test_a_judged_query_that_the_run_lacks_scores_zero_and_is_named():
    value, found = evaluate(one_answer_each(4), answered_at([1, 1, 1]))
    assert (value, found["missing-query"].ids) == (0.75, ["q3"])


def test_a_query_with_no_judgments_is_named_and_left_out():
    value, found = evaluate(one_answer_each(2), answered_at([1, 1, 5]))
    assert (value, found["unjudged-query"].ids) == (1, ["q2"])


@pytest.mark.parametrize(("run", "what"), [({"q0": ["doc-d0"]}, "document"), ({"0": ["d0"]}, "query")])
def test_ids_that_never_meet_are_shown_from_both_sides(run, what):
    value, found = evaluate(one_answer_each(1), run)
    assert value == 0
    assert found["ids-never-meet"].data["id_kind"] == what
    assert len(found["ids-never-meet"].examples) == 2


def test_a_duplicate_document_counts_once_at_its_best_place():
    run = write("run", "q Q0 a 1 1 x\nq Q0 b 2 2 x\nq Q0 a 3 3 x\nq Q0 a 4 2.5 x\n")
    value, found = evaluate({"q": {"a": 1, "b": 1}}, run, "nDCG")
    assert (value, found["duplicate-document"].ids) == (1, ["q"])


def test_a_query_with_nothing_relevant_stays_in_the_mean():
    value, found = evaluate({"q": {"a": 1}, "spam": {"a": -2}}, {"q": ["a"], "spam": ["a"]}, "nDCG")
    assert (value, found["no-relevant"].ids) == (0.5, ["spam"])


def test_ties_go_to_the_greater_id_and_their_range_is_shown():
    value, found = evaluate({"q": {"9": 1}}, {"q": {"10": 1.0, "9": 1.0, "91": 1.0}})
    assert value == 0.5
    assert found["ties"].ids == ["q"]
    assert found["ties"].data["ranges"] == [{"run": "run", "measure": "RR", "low": pytest.approx(1 / 3), "high": 1}]


def test_ties_that_decide_nothing_are_not_mentioned():
    assert "ties" not in evaluate({"q": {"a": 1, "b": 1}}, {"q": {"a": 1, "b": 1, "x": 0, "y": 0}}, "AP")[1]


def test_scores_a_billionth_apart_are_not_tied():
    assert evaluate({"q": {"a": 1}}, write("run", "q Q0 b 1 1.0 x\nq Q0 a 2 1.000000001 x\n")) == (1, {})


def test_a_mostly_unjudged_top_ten_is_named():
    found = evaluate(one_answer_each(2), answered_at([1, 10]))[1]["unjudged-top"]
    assert (found.ids, found.data) == (["q1"], {"unjudged": {"run": pytest.approx(9 / 11)}})


def test_a_fractional_grade_is_a_gain_and_is_never_truncated():
    qrels, run = write("qrels", "q 0 a 0.5\nq 0 b 1.5\n"), {"q": ["a", "b"]}
    value, found = evaluate(qrels, run, "nDCG")
    assert value == pytest.approx((0.5 + 1.5 / log2(3)) / (1.5 + 0.5 / log2(3)))
    assert found["fractional-grade"].data == {"queries": 1, "rel": 1}
    assert means(qrels, run, "RR", "RR(rel=0.5)") == {"RR": 0.5, "RR(rel=0.5)": 1}


def test_distances_given_as_scores_are_noticed():
    run = write("run", "q Q0 a 1 0.1 x\nq Q0 b 2 0.2 x\nq Q0 c 3 0.3 x\n")
    assert "reversed-order" in evaluate({"q": {"a": 1}}, run)[1]


def test_rows_that_await_a_rating_are_named():
    qrels = write("case.csv", "query,docid,rating\nshoes,a,3\nshoes,b,\nhats\n")
    value, found = evaluate(qrels, {"shoes": ["a"]})
    assert (value, found["blank-grade"].ids) == (1, ["shoes", "hats"])
