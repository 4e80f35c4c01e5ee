"""What the renderers agree on: how a value reads, and how a report of reports is walked."""

import math
from collections.abc import Callable, Iterator, Sequence

from searchproof.core.evidence import Cell, Column, Estimate, Interval, Table, Unit
from searchproof.core.report import Report, Verdict
from searchproof.core.terminal import visible
from searchproof.core.wording import count, money, percent, rate, score

LONGEST_TEXT = 2_000

_UNITS: dict[Unit, Callable[[float], str]] = {
    "score": score,
    "difference": "{:+.4f}".format,
    "share": percent,
    "p": "{:.2g}".format,
    "ms": lambda ms: f"{ms:.3f}" if ms < 1 else f"{ms:,.1f}",
    "rate": rate,
    "money": money,
}


def literal(text: str, most: int = LONGEST_TEXT) -> str:
    """Users' text with its control characters spelt out. If it is cut, it says by how much."""
    if len(text) > most:
        text = f"{text[:most]}… ({more(len(text) - most, 'character')})"
    return text if text.isprintable() else visible(text)


def more(n: int, singular: str) -> str:
    """`1 more row`, `1,200 more rows`."""
    return count(n, f"more {singular}")


def cell_text(cell: Cell, unit: Unit = "number", decimals: int = 4) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None or isinstance(cell, bool):
        return {None: "", True: "yes", False: "no"}[cell]
    if isinstance(cell, Estimate):
        return f"{cell_text(cell.value, unit)} ({cell_text(cell.interval, unit)})"
    if isinstance(cell, Interval):
        return f"{cell_text(cell.low, unit)} to {cell_text(cell.high, unit)}"
    if isinstance(cell, float) and not math.isfinite(cell):
        return {math.inf: "∞", -math.inf: "-∞"}.get(cell, "n/a")
    if unit != "number" and not (unit == "score" and isinstance(cell, int)):  # a count may stand among scores
        return _UNITS[unit](cell)
    if not isinstance(cell, float):
        return f"{cell:,}"
    return f"{cell:.2e}" if 0 < abs(cell) < 0.00005 or abs(cell) >= 1e15 else f"{cell:,.{decimals}f}"


def text_rows(table: Table, most: int) -> Iterator[list[str]]:
    """Yields the first rows as text, each as wide as the header. A column's numbers share their count of decimals."""
    rows, width = table.rows[:most], len(table.columns)
    styles = [(unit_of(column) or "number", _decimals(_column(rows, at))) for at, column in enumerate(table.columns)]
    for row in rows:
        yield [cell_text(cell, *style) for cell, style in zip(row, styles, strict=False)] + [""] * (width - len(row))


def unit_of(column: str | Column) -> Unit | None:
    return None if isinstance(column, str) else column.unit


def numeric_columns(table: Table) -> list[bool]:
    """Returns which columns line up on the right: those with a unit, and those that hold only numbers."""

    def holds_numbers(at: int) -> bool:
        cells = [cell for cell in _column(table.rows[:200], at) if cell is not None]
        return bool(cells) and not any(isinstance(cell, str | bool) for cell in cells)

    return [isinstance(column, Column) or holds_numbers(at) for at, column in enumerate(table.columns)]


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
