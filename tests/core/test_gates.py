import math

import pytest

from searchproof import Report, Verdict
from searchproof.core.gates import conclude, share_gate, worst
from searchproof.core.report import Finding
from searchproof.core.wording import percent


@pytest.mark.parametrize(
    ("right", "erred", "verdict"),
    [(99, 0, "pass"), (99, 1, "pass"), (98, 1, "inconclusive"), (0, 100, "inconclusive"), (97, 1, "fail")],
)
def test_errors_decide_a_gate_only_when_they_cannot_change_it(right, erred, verdict):
    assert share_gate("min", "pass@1", 0.99, right=right, erred=erred, cases=100).verdict == verdict


def test_with_no_gate_over_one_percent_of_errors_is_inconclusive():
    assert conclude([], erred=1, cases=100) == "pass"
    assert conclude([], erred=2, cases=100) == "inconclusive"


def test_a_failure_outweighs_an_outage():
    assert worst([Verdict.PASS, Verdict.INCONCLUSIVE]) == "inconclusive"
    assert worst([Verdict.INCONCLUSIVE, Verdict.FAIL, Verdict.PASS]) == "fail"


def test_nearly_all_is_never_shown_as_all():
    assert [percent(share) for share in (1, 0.99998, 0.9925, 0.5, 0.00002, 0)] == [
        *("100%", "99.998%", "99.25%", "50.0%", "0.002%", "0%")
    ]


def test_an_infinite_percentile_is_null_in_the_summary():
    report = Report(proof="knee", target="t", verdict=Verdict.PASS, headline="", metrics={"p99_ms": math.inf})
    assert report.summary()["metrics"] == {"p99_ms": None}


@pytest.mark.parametrize("verdict", [Verdict.FAIL, Verdict.INCONCLUSIVE])
def test_assert_passed_fails_with_the_findings(verdict):
    report = Report(proof="p", target="t", verdict=verdict, headline="", findings=[Finding("lost", "a7 is gone")])
    with pytest.raises(AssertionError, match="a7 is gone"):
        report.assert_passed()


def test_a_failed_assertion_ends_with_the_cause_and_quotes_no_long_passage():
    passages = ["a passage\n" * 500] * 10
    findings = [
        Finding("significant-loss", "It is worse.", examples=passages),
        Finding("text-truncated", "Only the start counts.", examples=passages),
        Finding("never-retrieved", "Answers are lost.", examples=passages),
    ]
    with pytest.raises(AssertionError) as failure:
        Report(proof="eval", target="t", verdict=Verdict.FAIL, headline="", findings=findings).assert_passed()
    assert str(failure.value).endswith("text-truncated: Only the start counts.") and len(str(failure.value)) < 1500
