"""How a cell is written, for each unit."""

import math
from typing import get_args

import pytest

from searchproof.core.evidence import Column, Estimate, Interval, Table, Unit
from searchproof.render.format import cell_text, text_rows

TEXTS = {
    "number": {1200: "1,200", 0.25: "0.2500", 3e-7: "3.00e-07"},
    "score": {0.5: "0.5000", 0.99999: "0.9999", 1.0: "1.0000", 1200: "1,200"},
    "difference": {0.0123: "+0.0123", -0.5: "-0.5000"},
    "share": {0.912: "91.2%", 1.0: "100%", 0.99999: "99.999%"},
    "p": {0.0312: "0.031", 6.1e-5: "6.1e-05"},
    "ms": {0.0421: "0.042", 1234.56: "1,234.6"},
    "rate": {12.34: "12.3", 1600.0: "1,600"},
    "money": {1234.5: "1,234.50", 0.005: "0.005"},
}


@pytest.mark.parametrize("unit", get_args(Unit))
def test_a_figure_is_written_as_its_unit_is(unit):
    assert {figure: cell_text(figure, unit) for figure in TEXTS[unit]} == TEXTS[unit]


@pytest.mark.parametrize("unit", get_args(Unit))
def test_what_is_not_a_figure_reads_the_same_in_every_unit(unit):
    cells = [None, True, "0.5", math.inf, math.nan]
    assert [cell_text(cell, unit) for cell in cells] == ["", "yes", "0.5", "∞", "n/a"]


def test_intervals_and_estimates_take_the_unit_of_their_column():
    interval = Interval(0.08, 0.1, 500)
    table = Table("t", [Column("share", "share")], [[interval], [Estimate(0.09, interval)]])
    assert list(text_rows(table, 10)) == [["8.0% to 10.0%"], ["9.0% (8.0% to 10.0%)"]]
