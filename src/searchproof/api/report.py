"""`searchproof report DIR`: the stored report, with its page written afresh."""

from pathlib import Path

from msgspec import structs

from searchproof.api.outputs import PAGE, STORED
from searchproof.config.general import ReportSettings
from searchproof.config.resolve import default_out
from searchproof.core.errors import InputError
from searchproof.core.report import Report
from searchproof.core.wording import listed
from searchproof.files.writing import write_text
from searchproof.render.html.page import page_html
from searchproof.render.stored import read_report


def report_again(settings: ReportSettings) -> Report:
    folder = settings.folder
    if folder is not None and folder.is_file():  # completion offers the files in it too
        folder = folder.parent
    if folder is None or not (folder / STORED).is_file():
        raise _no_run(folder)
    report = read_report(folder / STORED)
    if Path(str(report.provenance.get("out"))).resolve() != folder.resolve():  # moved, or fetched from CI
        report = structs.replace(report, provenance=report.provenance | {"out": str(folder)})
    write_text(folder / PAGE, page_html(report))
    return report


def _no_run(folder: Path | None) -> InputError:
    nearby = [path.parent for place in (folder, default_out("")) if place for path in place.glob(f"*/{STORED}")]
    return InputError(
        f"{folder} holds no finished run: it has no {STORED}." if folder else "no folder was given.",
        f"Name one of these: {listed(sorted(set(nearby)), 10)}." if nearby else "Name the --out folder of a run.",
    )
