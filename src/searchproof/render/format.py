"""What the renderers share: how a cell is written as text, and how nested reports are walked."""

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
    """Returns users' text with its control characters spelt out. A long text is cut, and says by how much."""
    if len(text) > most:
        text = f"{text[:most]}… ({more(len(text) - most, 'character')})"
    return text if text.isprintable() else visible(text)


def more(n: int, singular: str) -> str:
    """Returns words like `1 more row` or `1,200 more rows`."""
    return count(n, f"more {singular}")


def cell_text(cell: Cell, unit: Unit = "number", decimals: int = 4) -> str:
    """Returns a cell as text. `decimals` is for a float whose unit is `number`."""
    if isinstance(cell, str):
        return cell
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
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
    styles = [
        (unit_of(column) or "number", _decimals(_column(rows, index))) for index, column in enumerate(table.columns)
    ]
    for row in rows:
        yield [cell_text(cell, *style) for cell, style in zip(row, styles, strict=False)] + [""] * (width - len(row))


def unit_of(column: str | Column) -> Unit | None:
    return None if isinstance(column, str) else column.unit


def numeric_columns(table: Table) -> list[bool]:
    """Returns which columns line up on the right: those with a unit, and those that hold only numbers."""

    def holds_numbers(index: int) -> bool:
        cells = [cell for cell in _column(table.rows[:200], index) if cell is not None]
        return bool(cells) and not any(isinstance(cell, str | bool) for cell in cells)

    return [isinstance(column, Column) or holds_numbers(index) for index, column in enumerate(table.columns)]


def title(report: Report) -> str:
    return f"{report.proof} on {report.target}" if report.target else report.proof


def banner(report: Report) -> tuple[Verdict, str]:
    """Returns the verdict whose colour a report opens in, and the words on its badge."""
    if report.alert and report.verdict is Verdict.PASS:
        return Verdict.INCONCLUSIVE, report.alert.upper()
    return report.verdict, report.verdict.upper()


def headline(report: Report) -> str:
    return report.headline + (" (no gate set)" if report.ungated else "")


def descendants(report: Report) -> Iterator[tuple[int, Report]]:
    """Yields every report inside this one, in reading order, with its depth from 0."""
    for child in report.reports:
        yield 0, child
        yield from ((depth + 1, descendant) for depth, descendant in descendants(child))


def own_target(root: Report, depth: int, part: Report) -> str:
    """Returns the target to name beside a part's verdict: a group's, or one that differs from the run's."""
    return part.target if part.reports or (depth == 0 and part.target != root.target) else ""


def to_explain(report: Report) -> list[Report]:
    """Returns the nested reports that did not pass, except groups that add nothing to what their parts say."""
    not_passed = (part for _, part in descendants(report) if part.verdict is not Verdict.PASS)
    return [part for part in not_passed if part.findings or part.gates or not part.reports]


def _column(rows: Sequence[Sequence[Cell]], index: int) -> list[Cell]:
    return [row[index] for row in rows if index < len(row)]


def _decimals(cells: Sequence[Cell]) -> int:
    """Returns the fewest decimals that write these numbers exactly, or four if more would be needed."""
    floats = [cell for cell in cells if isinstance(cell, float) and math.isfinite(cell)]
    for decimals in range(4):
        if all(round(number, decimals) == number for number in floats):
            return decimals
    return 4
