"""Writes a report to its folder, and to the files that the user asked for."""

from collections.abc import Callable, Iterator
from pathlib import Path

from searchproof.config.common import STDOUT, Exporting
from searchproof.core.imports import load_own
from searchproof.core.report import Report
from searchproof.files.ownership import claim_file, is_stream
from searchproof.files.writing import disk_errors, pretty_json, write_text
from searchproof.render.html.page import page_html
from searchproof.render.stored import report_json

SUMMARY, STORED, PAGE = "summary.json", "report.json", "report.html"


def keep(report: Report, folder: Path) -> None:
    write_text(folder / SUMMARY, _summary(report))
    write_text(folder / STORED, report_json(report))
    write_text(folder / PAGE, page_html(report))


def claim_report(folder: Path) -> None:
    """Raises if a report could not be kept in the folder without replacing a file that is not ours."""
    with disk_errors(folder):
        for name in (SUMMARY, STORED, PAGE):
            claim_file(folder / name)


def discard_report(folder: Path) -> None:
    """Removes the last run's report, so that a run which ended with none cannot be taken to have passed."""
    claim_report(folder)
    with disk_errors(folder):
        for name in (SUMMARY, STORED, PAGE):
            (folder / name).unlink(missing_ok=True)


def discard_export(path: Path | None) -> None:
    """Call it only on a file that is known to be ours."""
    if path and path != STDOUT and not is_stream(path) and path.exists() and path.stat().st_size:
        with disk_errors(path):
            path.resolve().unlink(missing_ok=True)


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
