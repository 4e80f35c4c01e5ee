from searchproof.core.report import Finding, Report, Verdict
from searchproof.tools.demo import engines
from searchproof.tools.demo.command import _caught
from tests.support.cli import searchproof


def test_the_demo_runs_every_proof_and_catches_the_broken_engine():
    result = searchproof("demo", "--json", "-")
    shop, release, verse, change, broken = result.summary["metrics"]["reports"]
    sound = verse["metrics"]["reports"]
    assert (result.code, result.err) == (0, ""), result.out
    assert {part["proof"].split(".")[0] for part in sound} == {"recall", "contract", "bakeoff", "knee", "eval", "rules"}
    assert {part["verdict"] for part in sound} == {"pass"}
    assert sorted(broken["metrics"]["reports"][0]["findings"][0]["ids"]) == sorted(engines.DROPPED)
    assert (change["verdict"], change["findings"][0]["data"]["characters"]) == ("fail", ["'"])
    assert (shop["verdict"], release["verdict"]) == ("pass", "fail")
    assert [finding["kind"] for finding in result.summary["findings"][:2]] == ["in-stock", "not-indexed"]
    shown = searchproof("report", ".searchproof/demo").out
    assert len(shown.splitlines()) <= 30 and "Alder optical mouse, black" in shown
    [leak] = broken["metrics"]["reports"][-1]["findings"]
    assert (leak["kind"], leak["ids"]) == ("unknown-ids", [engines.LEAKED])


def test_the_demo_fails_if_a_dropped_verse_goes_unnamed():
    finding = Finding("never-found", "", ids=list(engines.DROPPED[:2]))
    report = Report(proof="recall.roundtrip", target="broken", verdict=Verdict.FAIL, headline="", findings=[finding])
    assert _caught([report]).verdict == "fail"
