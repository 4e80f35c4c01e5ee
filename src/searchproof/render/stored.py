"""Stores a report as `report.json` and reads it back, so that every other output can be made again."""

import math
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from searchproof.core.errors import InputError
from searchproof.core.evidence import Cell, Column, Estimate, Interval, Table, Unit
from searchproof.core.jsontext import to_json
from searchproof.core.report import Report
from searchproof.files.stored import read_stored
from searchproof.render.format import cell_text, numeric_columns, unit_of

REPORT_FORMAT = 1
_NOT_STORED = ("evidence", "figures", "coverage")


class _StoredReport(Struct):
    format: int
    report: dict[str, Any]


class _StoredTable(Struct):
    """A table whose cells are plain JSON values. An interval, or a figure with a unit, is stored as its text."""

    title: str
    columns: list[str]
    rows: list[list[str | bool | int | float | None]]
    note: str = ""
    left_out: int = 0
    detail: bool = False
    units: list[Unit | None] = []


def report_json(report: Report) -> str:
    return to_json({"format": REPORT_FORMAT, "report": _storable(report)}).decode() + "\n"


def read_report(path: Path) -> Report:
    stored = read_stored(path, _StoredReport, what="report", newest=REPORT_FORMAT)
    try:
        return _restored(stored.report)
    except (msgspec.ValidationError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a whole report: {error}.", "Run the proof again.") from None


def _storable(report: Report) -> dict[str, Any]:
    parts: dict[str, Any] = {
        "tables": list(map(_storable_table, report.tables)),
        "reports": list(map(_storable, report.reports)),
    }
    parts["findings"] = [finding.shown() | {"titles": finding.titles} for finding in report.findings]
    return {name: value for name, value in structs.asdict(report).items() if name not in _NOT_STORED} | parts


def _storable_table(table: Table) -> _StoredTable:
    def plain(cell: Cell, unit: Unit | None) -> str | bool | int | float | None:
        is_infinite = isinstance(cell, float) and not math.isfinite(cell)
        if isinstance(cell, Interval | Estimate) or is_infinite or unit not in (None, "number"):
            return cell_text(cell, unit or "number")
        return cell

    units = list(map(unit_of, table.columns))
    rows = [list(map(plain, row, units)) for row in table.rows]
    # A column with no unit lines up on the right because it holds numbers. If some became text, it needs a unit now.
    for index, is_numeric in enumerate(numeric_columns(table)):
        if is_numeric and not units[index] and any(index < len(row) and isinstance(row[index], str) for row in rows):
            units[index] = "number"
    return _StoredTable(table.title, table.names, rows, table.note, table.left_out, table.detail, units)


def _restored(report: dict[str, Any]) -> Report:
    tables = [_restored_table(msgspec.convert(table, _StoredTable)) for table in report.pop("tables", ())]
    parts = [_restored(part) for part in report.pop("reports", ())]
    _restore_numbers(report)
    return structs.replace(msgspec.convert(report, Report), tables=tables, reports=parts)


def _restored_table(stored: _StoredTable) -> Table:
    units = stored.units or [None] * len(stored.columns)
    columns = [Column(name, unit) if unit else name for name, unit in zip(stored.columns, units, strict=True)]
    return Table(stored.title, columns, [list(row) for row in stored.rows], stored.note, stored.left_out, stored.detail)


def _restore_numbers(report: dict[str, Any]) -> None:
    """Puts NaN in place of null wherever a record must have a number. JSON has null for what is not finite."""

    def null_to_nan(record: Any, *keys: str | int) -> None:
        for key in keys:
            record[key] = math.nan if record[key] is None else record[key]

    for interval in report.get("intervals", {}).values():
        null_to_nan(interval, "low", "high")
    for chart in report.get("charts", ()):
        for marker in chart.get("markers", ()):
            null_to_nan(marker, "value")
        for point in (point for series in chart["series"] for point in series["points"]):
            null_to_nan(point, 0)
