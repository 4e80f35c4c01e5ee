"""A project as release 0.3.0 stored it: a recording with weights and a lock, a history, and a failed run's causes."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.cli import searchproof
from tests.support.files import write, write_jsonl

SAMPLE = Path(__file__).parent / "release-0.3.0"


@pytest.fixture(autouse=True)
def project():
    shutil.copytree(SAMPLE, ".", dirs_exist_ok=True)


def run_after(old, new):
    write("app.py", Path("app.py").read_text().replace(old, new))
    result = searchproof("run", "--json", "-")
    return result.code, result.summary["findings"][0]


def test_the_stored_recording_still_explains_churn_and_new_sales():
    rows = [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()]
    write_jsonl("rows.jsonl", [row | {"sales": row["sales"] + 40 * (n % 5)} for n, row in enumerate(rows[1:])])
    result = searchproof("run", "--json", "-")
    assert result.code == 0, result.out
    assert result.summary["metrics"]["reports"][-1]["metrics"]["churned"] >= 1


def test_a_lost_row_still_fails():
    code, cause = run_after("LOST = set()", 'LOST = {"p2"}')
    assert (code, cause["kind"], cause["ids"]) == (1, "not-indexed", ["p2"])


def test_the_stored_weights_still_name_a_boost_that_is_inverted():
    code, cause = run_after("SALES = 0.1", "SALES = -0.1")
    assert (code, cause["kind"], cause["data"]["feature"]) == (1, "weight-changed", "sales")


def test_a_fresh_recording_passes_though_every_hit_matches_alike_so_that_the_match_has_no_weight():
    assert searchproof("record", "--accept").code == 0
    assert '"match"' not in Path("contract/_weights.json").read_text()
    assert searchproof("run").code == 0


def test_the_stored_lock_outlives_a_run():
    assert searchproof("run").code == searchproof("contract", "verify-lock").code == 0


def test_the_stored_history_goes_on():
    before = Path("history.jsonl").read_text()
    searchproof("run", "--track", "history.jsonl")
    assert len(Path("history.jsonl").read_text().removeprefix(before).splitlines()) == len(before.splitlines()) // 2
    result = searchproof("trend", "history.jsonl", "--json", "-")
    assert (result.code, result.summary["findings"]) == (0, [])


def test_the_stored_report_opens_with_its_causes():
    result = searchproof("report", "failed-run", "--json", "-")
    stored = json.loads((SAMPLE / "failed-run/summary.json").read_bytes())
    assert (result.code, result.summary["findings"]) == (1, stored["findings"])
    assert "alder folding stapler" in Path("failed-run/report.html").read_text(encoding="utf-8")
