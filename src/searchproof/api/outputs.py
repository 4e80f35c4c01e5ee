"""Writes a report to its folder, and to the files that the user asked for."""

from collections.abc import Callable, Iterator
from pathlib import Path

from searchproof.config.common import STDOUT, Exporting
from searchproof.core.imports import load_own
from searchproof.core.report import Report
from searchproof.files.writing import pretty_json, write_text
from searchproof.render.html import page_html
from searchproof.render.stored import report_json

STORED, PAGE = "report.json", "report.html"


def keep(report: Report, folder: Path) -> None:
    write_text(folder / "summary.json", _summary(report))
    write_text(folder / STORED, report_json(report))
    write_text(folder / PAGE, page_html(report))


def export(report: Report, settings: Exporting) -> None:
    """Write each file that was asked for. Standard output is left to the caller: see `for_stdout`."""
    for path, render in _asked_for(settings):
        if path != STDOUT:
            write_text(path, render(report))


def for_stdout(report: Report, settings: Exporting) -> str | None:
    """What takes the place of the terminal report, if anything does."""
    return next((render(report) for path, render in _asked_for(settings) if path == STDOUT), report.plain)


def _asked_for(settings: Exporting) -> Iterator[tuple[Path, Callable[[Report], str]]]:
    if settings.json:
        yield settings.json, _summary
    if settings.junit:
        yield settings.junit, load_own("render.junit:junit_xml")
    if settings.markdown:
        yield settings.markdown, load_own("render.markdown:markdown")


def _summary(report: Report) -> str:
    return pretty_json(report.summary()).decode()
