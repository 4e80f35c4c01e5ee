"""What a run leaves in its folder, and `searchproof report`."""

import io
import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

from searchproof import InputError, Verdict
from searchproof.api.execute import execute, prepare
from searchproof.api.outputs import keep
from searchproof.core.evidence import Chart, Interval, Marker, Point, Series, Table
from searchproof.render.html.page import page_html
from searchproof.render.markdown import markdown
from searchproof.render.stored import read_report, report_json
from searchproof.render.terminal import print_report
from tests.support.cli import searchproof
from tests.support.files import write
from tests.support.reports import demo_report, report, typed_table

SAMPLE = Path(__file__).parents[1] / "stored" / "report" / "format-1"


def again(folder, **outputs):
    return execute("report", prepare("report", {"folder": folder, **outputs}))


def test_a_report_stored_by_the_first_release_opens_whole():
    shutil.copytree(SAMPLE, "old")
    opened = again("old")
    summary, stored = opened.summary(), json.loads((SAMPLE / "summary.json").read_bytes())
    summary = json.loads(json.dumps(summary).replace(', "data": {}', ""))  # which findings have gained since
    assert {key: summary[key] for key in stored} == stored | {"provenance": {"out": "old"}}
    recall = opened.reports[1].reports[0]
    assert [chart.kind for chart in recall.charts] == ["bars", "lines", "scatter", "bars", "strip"]
    assert recall.tables[0].rows[0] == ["short", 900, "91.2%", 1.5]
    assert recall.comparisons[0].rankings[1].hits[1].good
    assert "sections 40 to 44" in Path("old/report.html").read_text(encoding="utf-8")


def test_rendering_again_gives_the_same_files():
    outputs = {name: f"first.{name}" for name in ("json", "junit", "markdown")}
    execute("query", prepare("query", {"text": "shoes", "target": lambda query, k: ["a"], "out": "out", **outputs}))
    page = Path("out/report.html").read_bytes()
    Path("out/report.html").unlink()
    again("out", **{name: f"second.{name}" for name in outputs})
    assert Path("out/report.html").read_bytes() == page
    for name in outputs:
        assert Path(f"second.{name}").read_bytes() == Path(f"first.{name}").read_bytes()


@pytest.mark.parametrize("verdict", Verdict)
def test_the_exit_status_is_that_of_the_stored_verdict(verdict):
    keep(report(verdict), Path("out"))
    done = searchproof("report", "out", "--markdown", "-")
    assert done.code == verdict.exit_code
    assert done.out.startswith("## ")
    assert verdict.upper() in done.out


def in_terminal(of):
    print_report(of, stream := io.StringIO())
    return stream.getvalue()


@pytest.mark.parametrize("render", [page_html, markdown, in_terminal, report_json])
def test_a_table_with_units_and_intervals_renders_the_same_after_it_was_stored(render):
    original = report(tables=[typed_table()])
    assert render(read_report(write("report.json", report_json(original)))) == render(original)


def test_numbers_that_json_lacks_do_not_spoil_the_file():
    chart = Chart("c", "lines", [Series("s", [Point(math.inf, math.nan)])], markers=[Marker("y", math.inf, "m")])
    table = Table("t", ["a", "b", "c"], [[np.float64(0.5), np.int64(3), True]])
    part = report(charts=[chart], tables=[table], intervals={"mean": Interval(-math.inf, math.nan, 1)})
    keep(report(reports=[part]), Path("out"))
    [opened] = again("out").reports
    assert opened.tables[0].rows == [[0.5, 3, True]]
    assert opened.summary()["intervals"] == {"mean": {"low": None, "high": None, "n": 1}}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"format": 2, "report": {}}', "newer searchproof"),
        ('{"format": 1, "report": {"proof": "cut', "not a whole report"),
        ('{"format": 1, "report": {"proof": "p"}}', "not a whole report"),
        ('{"format": 1, "report": {"charts": [7]}}', "not a whole report"),
        ("[]", "no format version"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_and_the_page_is_kept(text, said):
    write("out/report.json", text)
    page = write("out/report.html", "the old page")
    with pytest.raises(InputError, match=said):
        again("out")
    assert page.read_text() == "the old page"


@pytest.mark.parametrize("folder", [None, "missing", ".searchproof"])
def test_without_a_run_it_names_the_runs_that_there_are(folder):
    keep(demo_report(), Path(".searchproof/demo"))
    with pytest.raises(InputError, match=r"Name one of these: \.searchproof.demo\."):
        again(folder)
