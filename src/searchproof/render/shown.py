"""What the renderers agree on: how a value reads, and how a report of reports is walked."""

import math
import re
from collections.abc import Iterator, Sequence

from searchproof.core.exhibits import Cell, Table
from searchproof.core.report import Report, Verdict
from searchproof.core.terminal import visible
from searchproof.core.wording import count

LONGEST_TEXT = 2_000

# A figure that was formatted before it went into a table: "99.2%", "$0.005", "12 ms", "0.81 (0.77 to 0.85)".
_NUMBER = r"[-+−<>≥≤~$]{0,2} ?\d[\d,.]*(?:e[-+]\d+|%|x| ?[mµ]?s)?"
_FIGURE = re.compile(rf"{_NUMBER}(?: (?:to|±) {_NUMBER}| \([^()]*\))?")
_NO_FIGURE = (None, "", "-", "–", "n/a", "none", "inf", "infinite", "∞")


def literal(text: str, most: int = LONGEST_TEXT) -> str:
    """Users' text with its control characters spelt out. If it is cut, it says by how much."""
    if len(text) > most:
        text = f"{text[:most]}… ({more(len(text) - most, 'character')})"
    return text if text.isprintable() else visible(text)


def more(n: int, singular: str) -> str:
    """`1 more row`, `1,200 more rows`."""
    return count(n, f"more {singular}")


def cell_text(cell: Cell, decimals: int = 4) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None or isinstance(cell, bool):
        return {None: "", True: "yes", False: "no"}[cell]
    if not isinstance(cell, float):
        return f"{cell:,}"
    if not math.isfinite(cell):
        return "n/a" if math.isnan(cell) else str(cell)
    return f"{cell:.2e}" if 0 < abs(cell) < 0.00005 or abs(cell) >= 1e15 else f"{cell:,.{decimals}f}"


def text_rows(table: Table, most: int) -> Iterator[list[str]]:
    """The first rows as text, each as wide as the header. A column's floats share their number of decimals."""
    rows, width = table.rows[:most], len(table.columns)
    decimals = [_decimals(_column(rows, index)) for index in range(width)]
    for row in rows:
        yield [cell_text(*each) for each in zip(row, decimals, strict=False)] + [""] * (width - len(row))


def numeric_columns(table: Table) -> list[bool]:
    """Which columns hold figures, and so line up on the right."""
    rows = table.rows[:200]
    columns = ([cell for cell in _column(rows, at) if cell not in _NO_FIGURE] for at in range(len(table.columns)))
    return [bool(cells) and all(map(_is_figure, cells)) for cells in columns]


def _is_figure(cell: Cell) -> bool:
    return bool(_FIGURE.fullmatch(cell)) if isinstance(cell, str) else not isinstance(cell, bool)


def _column(rows: Sequence[Sequence[Cell]], index: int) -> list[Cell]:
    return [row[index] for row in rows if index < len(row)]


def _decimals(cells: Sequence[Cell]) -> int:
    floats = [cell for cell in cells if isinstance(cell, float) and math.isfinite(cell)]
    return next((places for places in range(4) if all(round(each, places) == each for each in floats)), 4)


def title(report: Report) -> str:
    return f"{report.proof} on {report.target}" if report.target else report.proof


def headline(report: Report) -> str:
    return report.headline + (" (no gate set)" if report.ungated else "")


def descendants(report: Report) -> Iterator[tuple[int, Report]]:
    """Every report inside this one, in reading order, with its depth from 0."""
    for child in report.reports:
        yield 0, child
        yield from ((depth + 1, each) for depth, each in descendants(child))


def own_target(whole: Report, depth: int, part: Report) -> str:
    """A table of verdicts names a target once: by a group, or by a proof that did not use the whole run's."""
    return part.target if part.reports or (depth == 0 and part.target != whole.target) else ""


def to_explain(report: Report) -> list[Report]:
    """The reports inside this one that did not pass, and have something of their own to say about it."""
    troubled = (each for _, each in descendants(report) if each.verdict is not Verdict.PASS)
    return [each for each in troubled if each.findings or each.gates or not each.reports]
