"""A whole report as `report.json`, from which every other output can be made again."""

import math
from pathlib import Path
from typing import Any

import msgspec

from searchproof.core.errors import InputError
from searchproof.core.jsontext import to_json
from searchproof.core.report import Report
from searchproof.files.stored import read_stored

REPORT_FORMAT = 1


class _Stored(msgspec.Struct):
    format: int
    report: dict[str, Any]


def report_json(report: Report) -> str:
    return to_json({"format": REPORT_FORMAT, "report": report}).decode() + "\n"


def read_report(path: Path) -> Report:
    stored = read_stored(path, _Stored, what="report", newest=REPORT_FORMAT)
    try:
        return msgspec.convert(_with_numbers(stored.report), Report)
    except (msgspec.ValidationError, AttributeError, LookupError, TypeError) as error:
        raise InputError(f"{path} is not a whole report: {error}.", "Run the proof again.") from None


def _with_numbers(report: dict[str, Any]) -> dict[str, Any]:
    """JSON has null for a number that is not finite. Where a record must have a number, that is NaN again."""

    def mend(record: Any, *keys: str | int) -> None:
        for key in keys:
            record[key] = math.nan if record[key] is None else record[key]

    for interval in report.get("intervals", {}).values():
        mend(interval, "low", "high")
    for chart in report.get("charts", ()):
        for marker in chart.get("markers", ()):
            mend(marker, "value")
        for point in (point for series in chart["series"] for point in series["points"]):
            mend(point, 0)
    for part in report.get("reports", ()):
        _with_numbers(part)
    return report
