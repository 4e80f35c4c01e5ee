"""The scoreboard runs, and cannot call a row right that is not."""

import subprocess
import sys
from pathlib import Path

import pytest

from scoreboard import board
from scoreboard.rows import Result
from scoreboard.sites import GROUPS, ROWS
from scoreboard.verses.faults import FAULTS
from scoreboard.verses.others import HARMLESS, OUTAGES
from searchproof.core.report import Finding, Verdict

ROOT = Path(__file__).parents[2]
DROPPED = ROWS["rows-dropped"]


def result(verdict, *findings):
    return Result({"knee": verdict}, [("knee", each) for each in findings], Verdict.PASS, Verdict.FAIL)


def test_the_board_is_as_large_as_promised_and_its_names_are_distinct():
    assert len(FAULTS) >= 40 and len(HARMLESS) >= 15 and OUTAGES
    assert len(ROWS) == sum(map(len, GROUPS.values()))


@pytest.mark.parametrize(
    ("row", "outcome", "right"),
    [
        (DROPPED, result(Verdict.FAIL, Finding("lost", "", list(DROPPED.cause.names))), True),
        (DROPPED, result(Verdict.PASS, Finding("lost", "", list(DROPPED.cause.names))), False),
        (DROPPED, result(Verdict.FAIL, Finding("lost", "", list(DROPPED.cause.names[1:]))), False),
        (DROPPED, result(Verdict.FAIL, Finding("lost", "", [*DROPPED.cause.names, *"abcdef"])), False),
        (ROWS["weights-swapped"], result(Verdict.FAIL, Finding("ranking", "$.results changed order")), False),
        (ROWS["weights-swapped"], result(Verdict.FAIL, Finding("number", "a weight", data={"hint": "rounded"})), False),
        (ROWS["weights-swapped"], result(Verdict.FAIL, Finding("number", "", data={"hint": "rescored"})), True),
        (ROWS["gzip"], result(Verdict.INCONCLUSIVE), False),
        (ROWS["down"], result(Verdict.FAIL), False),
    ],
)
def test_a_row_is_right_only_with_its_verdict_and_its_cause(row, outcome, right):
    assert outcome.is_right(row) == right
    assert ("WRONG" in board.lines(row, outcome)) != right
    assert ("Every row is right" in board.totals([(row, outcome)])) == right


def test_a_run_that_names_the_cause_and_a_false_one_too_is_wrong():
    row, lost = ROWS["typos-off"], Finding("capability-lost", "", data={"capability": "typos"})

    def outcome(*findings):
        return Result({"rules": Verdict.FAIL}, [("run", finding) for finding in findings], lines=12)

    assert outcome(lost, Finding("lost", "")).is_right(row)
    assert outcome(lost, Finding("cache", "")).false_causes(row) == [Finding("cache", "")]
    assert not outcome(lost, Finding("cache", "")).is_right(row)
    assert not outcome(*[Finding("lost", "")] * 3, lost).is_right(row)


@pytest.mark.slow
def test_a_fault_is_diagnosed_and_a_wrong_row_makes_the_board_fail():
    # The workers look rows up by name, so only what is expected of the second one changes.
    script = (
        "import dataclasses, sys; from scoreboard import __main__, sites;"
        "sites.ROWS['field-renamed'] = dataclasses.replace(sites.ROWS['gzip'], name='field-renamed');"
        "sys.exit(__main__.main())"
    )
    command = [sys.executable, "-c", script, "rows-dropped", "field-renamed", "--jobs", "1"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, encoding="utf-8", check=False)
    assert (run.returncode, run.stderr) == (1, "")
    assert "Psa23:1, Psa119:50, Prv16:18" in run.stdout
    assert "Wrong: field-renamed (" in run.stdout
