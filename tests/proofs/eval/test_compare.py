import pytest

import searchproof
from tests.support.files import write
from tests.support.judged import answered_at, findings, one_answer_each

QRELS = one_answer_each(12)
GOOD = answered_at([1] * 11 + [2])
WORSE = answered_at([4] + [2] * 8 + [1] * 3)
NOISY = answered_at([2, 2] + [1] * 10)


def test_a_comparison_has_the_difference_its_test_and_the_movers():
    report = searchproof.evaluate(QRELS, {"good": GOOD, "worse": WORSE}, measures="RR")
    compared = report.metrics["comparisons"]["worse"]["RR"]
    assert compared["difference"] == pytest.approx((-0.75 - 8 * 0.5 + 0.5) / 12)
    assert compared["low"] < compared["difference"] < compared["high"] < 0
    assert (compared["wins"], compared["ties"], compared["losses"]) == (1, 2, 9)
    assert compared["p_value"] == pytest.approx(20 / 1024)  # at most one of the nine halves goes the other way
    assert next(iter(compared["movers"].items())) == ("q0", -0.75)
    loss = findings(report)["significant-loss"]
    assert (loss.ids[0], loss.data["run"], loss.data["baseline"]) == ("q0", "worse", "good")
    assert loss.data["measures"]["RR"]["difference"] == compared["difference"]
    assert (report.verdict, report.ungated) == ("pass", True)


def test_holm_corrects_for_every_run_and_measure():
    runs = {"good": GOOD, "worse": WORSE, "noisy": NOISY}
    report = searchproof.evaluate(QRELS, runs, measures="RR P@1 NumRet", fail_on_loss=True)
    assert report.metrics["comparisons"]["worse"]["RR"]["p_holm"] == pytest.approx(4 * 20 / 1024)
    assert report.verdict == "pass"


@pytest.mark.parametrize(
    ("run", "baseline", "verdict"),
    [
        (WORSE, GOOD, "fail"),
        (GOOD, WORSE, "pass"),
        (NOISY, GOOD, "pass"),
        (GOOD, GOOD, "pass"),
        ({"q0": ["d0"]}, GOOD, "fail"),
        (WORSE, {"other": ["ids"]}, "inconclusive"),
    ],
)
def test_only_a_significant_loss_to_the_baseline_fails(run, baseline, verdict):
    assert searchproof.evaluate(QRELS, run, baseline=baseline, measures="RR").verdict == verdict


def test_too_few_queries_to_show_any_loss_are_said_to_be():
    report = searchproof.evaluate(one_answer_each(3), answered_at([9] * 3), baseline=answered_at([1] * 3))
    assert findings(report)["too-few-queries"].data == {"queries": 3}


@pytest.mark.parametrize(("floor", "verdict"), [("P@10=0.1", "pass"), ("P.10=.1001", "fail"), ({"RR": 0.96}, "fail")])
def test_a_floor_holds_at_its_value_and_brings_its_measure(floor, verdict):
    assert searchproof.evaluate(QRELS, GOOD, measures="AP", min=floor).verdict == verdict


def test_a_near_miss_is_shown_with_enough_digits():
    [gate] = searchproof.evaluate(one_answer_each(3), answered_at([1, 1, 2]), min="P@1=0.6667").gates
    assert "is 0.66667; the floor is 0.6667" in gate.message


def test_a_floor_does_not_apply_to_the_baseline():
    assert searchproof.evaluate(QRELS, GOOD, baseline=WORSE, min="RR=0.9").verdict == "pass"


@pytest.mark.parametrize(
    "gate",
    [
        {"min": "RR"},
        {"min": "AP(rel=2)"},
        {"min": "RR=35"},
        {"min": "RR=nan"},
        {"fail_on_loss": True},
        {"min_rbo": 0.9},
    ],
)
def test_a_gate_that_cannot_work_is_refused(gate):
    with pytest.raises(searchproof.InputError):
        searchproof.evaluate(QRELS, GOOD, **gate)


def test_runs_with_one_file_name_stay_apart():
    old, new = write("old/run.txt", "q0 Q0 d0 1 1 x\n"), write("new/run.txt", "q0 Q0 x 1 1 x\n")
    report = searchproof.evaluate(one_answer_each(1), [new, old], baseline=old, measures="RR")
    assert report.metrics["runs"] == {"old/run.txt": {"RR": 1}, "new/run.txt": {"RR": 0}}


def test_the_chart_runs_from_the_best_gain_to_the_worst_loss_and_stays_small():
    before, after = answered_at([2] * 3000), answered_at([2] * 2998 + [4, 1])
    report = searchproof.evaluate(one_answer_each(3000), [before, after], measures="RR")
    [chart] = report.charts
    points = chart.series[0].points
    assert (points[0][:2], points[-1][:2]) == (("q2999", 0.5), ("q2998", -0.25))
    assert len(points) <= 1000
    assert "3,000 queries" in chart.note
    assert report.tables[-1].left_out == 5000
    right = [hit.id for one in report.comparisons for hit in one.rankings[0].hits if hit.good]
    assert right == ["d2998", "d2999"]  # the loss comes first, though the gain is larger
