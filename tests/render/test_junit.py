from xml.etree import ElementTree

import pytest

from searchproof.core.report import Gate, Verdict
from searchproof.render.junit import junit_xml
from tests.support.reports import demo_report, full_report, report

PASS, FAIL, INCONCLUSIVE = Verdict


def outcomes(of):
    return [(case.get("name"), case[0].tag) for case in ElementTree.fromstring(junit_xml(of)).iter("testcase")]


def test_each_gate_is_a_test_case_and_a_failure_carries_the_findings():
    root = ElementTree.fromstring(junit_xml(full_report()))
    assert outcomes(full_report()) == [("min_pass_at_1", "system-out"), ("min_pass_at_3", "failure")]
    assert [(suite.get("tests"), suite.get("failures"), suite.get("errors")) for suite in (root, *root)] == [
        ("2", "1", "0")
    ] * 2
    assert "sections 40 to 44" in root.find(".//failure").text


def test_an_inconclusive_gate_is_an_error_and_not_a_skip():
    assert outcomes(report(INCONCLUSIVE, gates=[Gate("floor", INCONCLUSIVE, "?")])) == [("floor", "error")]


@pytest.mark.parametrize(("verdict", "shown"), [(PASS, "system-out"), (FAIL, "failure"), (INCONCLUSIVE, "error")])
def test_a_report_without_gates_still_shows_its_verdict(verdict, shown):
    assert outcomes(report(verdict)) == [("verdict", shown)]


def test_a_verdict_worse_than_the_gates_is_not_hidden_by_them():
    interrupted = report(INCONCLUSIVE, gates=[Gate("floor", PASS, "")])
    assert outcomes(interrupted) == [("floor", "system-out"), ("verdict", "error")]
    assert ("verdict", "error") in outcomes(report(INCONCLUSIVE, reports=[report(PASS)]))


def test_a_run_has_the_gates_of_its_proofs_and_no_more():
    assert outcomes(report(FAIL, reports=[full_report()])) == outcomes(full_report())


def test_a_demo_that_caught_its_broken_engine_is_not_red():
    assert [outcome for _, outcome in outcomes(demo_report())] == ["system-out", "system-out", "skipped", "skipped"]


def test_the_same_proof_in_two_groups_makes_two_cases():
    groups = [report(target=name, reports=[report()]) for name in ("sound", "broken")]
    cases = ElementTree.fromstring(junit_xml(report(reports=groups))).iter("testcase")
    assert len({case.get("classname") for case in cases}) == 2
