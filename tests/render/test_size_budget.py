"""However much a report holds, its outputs stay small, and say what they left out."""

import pytest
from msgspec import structs

from searchproof.core.evidence import Chart, Comparison, Point, Ranked, Ranking, Series, Table
from searchproof.core.report import Finding, Gate, Verdict
from searchproof.render.html.page import notebook_html, page_html
from searchproof.render.markdown import markdown
from tests.support.reports import full_report, report

MILLION = 1_000_000
LONG = "<ਸ&" * 700  # every character grows, by escaping or in UTF-8
ROWS = Table("rows", ["a", "b"], [["the row", LONG]] * MILLION, detail=True)
DOTS = Chart("dots", "scatter", [Series(LONG, [Point(n, n % 7, 0, 9) for n in range(2_000)])] * 20)
PAIR = Comparison(LONG, [Ranking(LONG, [Ranked(LONG, LONG)] * 1_000)] * 2, LONG)
FINDING = Finding("kind", LONG, [LONG] * 1_000, [LONG] * 1_000)
EVERYTHING = {
    "findings": [FINDING] * 1_000,
    "tables": [ROWS, structs.replace(ROWS, detail=False)] * 500,
    "charts": [DOTS] * 1_000,
    "comparisons": [PAIR] * 1_000,
    "gates": [Gate(LONG, Verdict.FAIL, LONG)] * 10_000,
    "provenance": {str(n): LONG for n in range(1_000)},
}
HUGE = {name: report(**{name: part}) for name, part in EVERYTHING.items()} | {
    "columns": report(tables=[Table("wide", [LONG] * 2_000, [[LONG] * 2_000] * 20)]),
    "reports": report(reports=[report(Verdict.FAIL, **EVERYTHING)] * 2_000, **EVERYTHING),
}


@pytest.mark.parametrize("name", HUGE)
def test_the_page_stays_under_5_mb(name):
    page = page_html(HUGE[name])
    assert len(page.encode()) < 5_000_000
    assert "Left out of this page" in page


@pytest.mark.parametrize("name", ["findings", "tables", "gates", "columns", "reports"])
def test_markdown_fits_a_pull_request_comment(name):
    text = markdown(HUGE[name])
    assert len(text.encode()) < 65_536
    assert "Left out" in text
    assert text.count("<details>") == text.count("</details>")


def test_a_notebook_gets_a_smaller_one():
    assert len(notebook_html(HUGE["reports"]).encode()) < 500_000


def test_rows_left_out_are_counted_with_those_the_proof_left_out():
    page = page_html(report(tables=[structs.replace(ROWS, left_out=17)]))
    assert f"{MILLION + 17 - page.count('the row'):,} more rows" in page


def test_a_million_ids_point_to_the_summary():
    page = page_html(report(findings=[Finding("lost", "All lost.", ["id"] * MILLION)]))
    assert "1,000,000 ids" in page
    assert "summary.json has them all" in page
    assert len(page) < 100_000


def test_one_endless_text_is_cut_and_says_so():
    page = page_html(report(headline="x" * 10 * MILLION))
    assert len(page) < 100_000
    assert "9,998,000 more characters" in page


def test_a_huge_part_does_not_starve_the_next():
    page = page_html(report(reports=[report(Verdict.FAIL, **EVERYTHING), full_report()]))
    assert "query 299" in page


def test_one_bad_point_in_a_million_is_still_drawn():
    points = [Point(n, 0.0) for n in range(MILLION)]
    points[654_321] = Point(654_321, 0.75)
    page = page_html(report(charts=[Chart(kind, kind, [Series("s", points)]) for kind in ("strip", "scatter")]))
    assert page.count("654,321: 0.75") == 2
    assert "of 1,000,000 points are drawn" in page
    assert len(page) < 500_000
