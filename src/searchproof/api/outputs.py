"""Writes a report to its folder, and to the files that the user asked for."""

from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import structs

from searchproof.config.common import STDOUT, Exporting, ReportSettings
from searchproof.config.file import default_out
from searchproof.core.errors import InputError
from searchproof.core.imports import load_own
from searchproof.core.report import Report
from searchproof.core.wording import listed
from searchproof.files.writing import pretty_json, write_text
from searchproof.render.html import page_html
from searchproof.render.stored import read_report, report_json

_STORED, _PAGE = "report.json", "report.html"


def keep(report: Report, folder: Path) -> None:
    write_text(folder / "summary.json", _summary(report))
    write_text(folder / _STORED, report_json(report))
    write_text(folder / _PAGE, page_html(report))


def export(report: Report, settings: Exporting) -> None:
    """Write each file that was asked for. Standard output is left to the caller: see `for_stdout`."""
    for path, render in _asked_for(settings):
        if path != STDOUT:
            write_text(path, render(report))


def for_stdout(report: Report, settings: Exporting) -> str | None:
    """What takes the place of the terminal report, if anything does."""
    return next((render(report) for path, render in _asked_for(settings) if path == STDOUT), report.plain)


def report_again(settings: ReportSettings) -> Report:
    """`searchproof report DIR`: the stored report, with its page written afresh."""
    folder = settings.folder
    if folder is not None and folder.is_file():  # completion offers the files in it too
        folder = folder.parent
    if folder is None or not (folder / _STORED).is_file():
        raise _no_run(folder)
    report = read_report(folder / _STORED)
    if Path(str(report.provenance.get("out"))).resolve() != folder.resolve():  # moved, or fetched from CI
        report = structs.replace(report, provenance=report.provenance | {"out": str(folder)})
    write_text(folder / _PAGE, page_html(report))
    return report


def _no_run(folder: Path | None) -> InputError:
    nearby = [path.parent for place in (folder, default_out("")) if place for path in place.glob(f"*/{_STORED}")]
    return InputError(
        f"{folder} holds no finished run: it has no {_STORED}." if folder else "no folder was given.",
        f"Name one of these: {listed(sorted(set(nearby)), 10)}." if nearby else "Name the --out folder of a run.",
    )


def _asked_for(settings: Exporting) -> Iterator[tuple[Path, Callable[[Report], str]]]:
    if settings.json:
        yield settings.json, _summary
    if settings.junit:
        yield settings.junit, load_own("render.junit:junit_xml")
    if settings.markdown:
        yield settings.markdown, load_own("render.markdown:markdown")


def _summary(report: Report) -> str:
    return pretty_json(report.summary()).decode()
