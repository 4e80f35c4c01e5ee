import io
import re
from pathlib import Path

import pytest
from rich.cells import cell_len

from searchproof.core.evidence import Column, Interval, Table
from searchproof.core.report import Finding, Verdict
from searchproof.render.terminal import print_report
from tests.support.reports import CHINESE, demo_report, full_report, report


class Terminal(io.StringIO):
    def isatty(self):
        return True


def printed(of, kind=io.StringIO):
    print_report(of, stream := kind())
    return stream.getvalue()


def test_it_opens_with_the_verdict_and_ends_with_where_to_read_on():
    lines = printed(full_report()).splitlines()
    assert lines[0] == "FAIL  recall.roundtrip on staging"
    assert lines[-1] == f"Report: {Path('results/report.html')}"


def test_figures_line_up_and_rows_left_out_are_counted():
    text = printed(full_report())
    assert "  short    900   91.2%       1.50\n  long   9,100    100%       1.25\n  and 3 more rows\n" in text
    assert "Misses" not in text


def test_wide_characters_keep_columns_straight():
    lines = printed(report(tables=[Table("t", ["text", "n"], [[CHINESE, 1], ["abc", 22]])])).splitlines()
    assert cell_len(lines[-1]) == cell_len(lines[-2])


def test_a_small_number_never_reads_as_zero():
    assert "3.00e-07" in printed(report(tables=[Table("t", ["p"], [[3e-7], [0.5]])]))


def test_nested_reports_give_one_table_and_then_what_failed():
    table, why = printed(demo_report()).split("\nFAIL  recall.roundtrip on staging\n")
    assert re.search(r"recall.casual +PASS +headline \(no gate set\)", table)
    assert re.search(r"knee +INCONCLUSIVE +Nothing answered", table)
    assert "the floor is 99%" in why
    assert "sections 40 to 44" in why
    assert "the floor is 95%" not in why


def test_findings_left_out_are_counted():
    assert "and 12 more findings" in printed(report(findings=[Finding("kind", "message")] * 20))


def test_a_log_has_no_colour_and_no_broken_phrase():
    sentence = "word " * 100 + "end"
    text = printed(report(Verdict.FAIL, headline=sentence, tables=[Table("t", ["a", "b"], [[sentence, sentence]])]))
    assert text.count(sentence) == 3
    assert "\x1b" not in text


@pytest.mark.parametrize("width", [40, 80])
@pytest.mark.parametrize("make", [full_report, demo_report])
def test_a_terminal_gets_colour_within_its_width_and_no_trailing_space(monkeypatch, make, width):
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    text = printed(make(), Terminal)
    assert "\x1b[1;31mFAIL" in text
    for line in re.sub(r"\x1b\[[\d;]*m", "", text).splitlines():
        assert cell_len(line) <= width
        assert not line.endswith(" ")


def test_a_console_that_is_only_ascii_still_gets_its_tables():
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    print_report(report(tables=[Table("t", ["name"], [["cell"]])]), stream)
    assert b"cell" in stream.buffer.getvalue()


def test_a_table_too_wide_for_the_terminal_is_stacked_and_breaks_no_figure(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("TERM", "xterm")
    figures = [f"0.{n}111 to 0.{n}999" for n in range(6)]
    intervals = [Interval(n / 10 + 0.0111, n / 10 + 0.0999, 50) for n in range(6)]
    columns = ["run", *(Column(name, "score") for name in "abcdef")]
    text = printed(report(tables=[Table("t", columns, [["bm25", *intervals]])]), Terminal)
    assert all(figure in text for figure in figures)
    assert text.count("bm25") == 2


@pytest.mark.parametrize(
    ("column", "cells", "last_line"),
    [
        (Column("a", "ms"), [1234.5, "none"], "     none"),
        ("a", [Interval(1, 2, 5), 7], "       7"),
        ("a", ["12345", "7"], "  7"),
    ],
)
def test_numbers_and_columns_with_a_unit_line_up_on_the_right_and_text_does_not(column, cells, last_line):
    table = Table("t", [column], [[cell] for cell in cells])
    assert printed(report(tables=[table])).splitlines()[-1] == last_line
