"""A project on live data, as release 0.2.0 stored it: its config, baselines, contract and a failed run's report."""

import json
import shutil
from pathlib import Path

import pytest

from searchproof.analysis.churn import Churn
from searchproof.analysis.snapshot import read_snapshot
from searchproof.files.corpus import CorpusSource, read_corpus
from tests.support.cli import searchproof
from tests.support.files import write, write_jsonl

SAMPLE = Path(__file__).parent / "release-0.2.0"


@pytest.fixture(autouse=True)
def after_a_days_churn():
    shutil.copytree(SAMPLE, ".", dirs_exist_ok=True)
    rows = [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()]
    write_jsonl("rows.jsonl", [*rows[1:], {"id": "new", "text": "walnut folding kettle", "in_stock": True}])


def reports(result):
    return {report["proof"]: report for report in result.summary["metrics"]["reports"]}


def test_the_stored_snapshots_still_explain_churn():
    result = searchproof("run", "--json", "-")
    assert result.code == 0, result.out
    assert reports(result)["recall.roundtrip"]["metrics"]["retired"] == 1
    assert reports(result)["contract.check"]["metrics"]["churned"] >= 1


def test_the_stored_snapshot_still_tells_which_rows_have_other_words_in_any_column():
    rows = [json.loads(line) for line in (SAMPLE / "rows.jsonl").read_text().splitlines()]
    write_jsonl("rows.jsonl", [rows[0], rows[1] | {"note": "on offer"}, *rows[2:]])
    corpus = read_corpus(CorpusSource(Path("rows.jsonl"), where=(("in_stock", ("true",)),)))
    assert Churn(corpus, read_snapshot(Path("contract/_rows.json"))).changes() == {"new": [], "edited": [rows[1]["id"]]}


def test_a_steady_row_that_is_lost_still_fails():
    write("app.py", Path("app.py").read_text().replace("LOST = set()", 'LOST = {"p2"}'))
    failed = {
        proof for proof, report in reports(searchproof("run", "--json", "-")).items() if report["verdict"] == "fail"
    }
    assert failed == {"recall.roundtrip", "contract.check"}


def test_a_lost_capability_still_fails():
    write("app.py", Path("app.py").read_text().replace("query.lower()", "query"))
    result = searchproof("recall", "capabilities", "--json", "-")
    assert (result.code, result.summary["findings"][0]["data"]["capability"]) == (1, "case")


def test_the_stored_report_opens_with_its_titles():
    result = searchproof("report", "failed-run", "--json", "-")
    stored = json.loads((SAMPLE / "failed-run/summary.json").read_bytes())
    assert (result.code, result.summary["findings"]) == (1, stored["findings"])
    assert [report["metrics"] for report in reports(result).values()] == [
        report["metrics"] for report in stored["metrics"]["reports"]
    ]
    assert "cedar compact stapler" in Path("failed-run/report.html").read_text(encoding="utf-8")
