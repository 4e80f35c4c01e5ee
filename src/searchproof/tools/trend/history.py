"""The file of `--track`: a line of JSON for each run of a proof."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from searchproof.config.common import Reporting
from searchproof.core.errors import InputError
from searchproof.core.jsontext import digest, to_json
from searchproof.core.report import Report, Verdict
from searchproof.files.documents import folder_sha256
from searchproof.files.stored import check_format
from searchproof.files.text import read_lines, sha256
from searchproof.files.writing import append_line
from searchproof.runner.progress import notice
from searchproof.tools.trend.figures import Figure, figures_of

HISTORY_FORMAT = 1
_HOLD_THE_DATA = ("corpus", "vectors", "dataset", "items")
_MAKE_THE_CASES = (
    *("queries", "questions", "qrels", "cases", "files", "synonyms", "query_vectors"),
    *("sample", "seed", "k", "where", "sections", "profile", "typos", "behavior", "filter", "context_chars"),
)


class TrackedRun(Struct, frozen=True):
    format: int
    proof: str
    date: str
    commit: str | None
    target: str
    verdict: Verdict
    corpus: str  # a fingerprint, as `cases` is
    cases: str
    figures: dict[str, Figure]


class _FormatOfLine(Struct):
    format: int


def track(report: Report, settings: Reporting, path: Path) -> None:
    """Appends the run's line."""
    if not (figures := figures_of(report)):
        if settings.asks_to_track and not report.reports:
            notice(f"--track has no effect here, since {report.proof} has no figures to follow.", always=True)
        return
    case_files = [(suite.cases, suite.queries) for suite in getattr(settings, "suites", {}).values()]
    entry = TrackedRun(
        format=HISTORY_FORMAT,
        proof=report.proof,
        date=report.provenance["date"],
        commit=report.provenance["git_commit"],
        target=report.target,
        verdict=report.verdict,
        corpus=_fingerprint([getattr(settings, name, None) for name in _HOLD_THE_DATA]),
        cases=_fingerprint([*(getattr(settings, name, None) for name in _MAKE_THE_CASES), *case_files]),
        figures=figures,
    )
    append_line(path, to_json(entry))


def read_history(path: Path) -> tuple[list[TrackedRun], list[int]]:
    """Returns the entries by date, and the numbers of the lines that are no entries, as after a merge or a kill."""
    entries, damaged = [], []
    for number, line in enumerate(read_lines(path), 1):
        try:
            if line.strip():
                check_format(msgspec.json.decode(line, type=_FormatOfLine).format, path, "history", HISTORY_FORMAT)
                entries.append(msgspec.json.decode(line, type=TrackedRun))
        except msgspec.MsgspecError:
            damaged.append(number)
    if not entries:
        raise InputError(f"{path} holds no tracked run.", f"Add some, as in: searchproof run --track {path}")
    return sorted(entries, key=lambda entry: entry.date), damaged


def _fingerprint(values: list[Any]) -> str:
    def content(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(content, value))
        if isinstance(value, Path):
            with suppress(InputError, OSError):
                return folder_sha256(value) if value.is_dir() else sha256(value)
        return value if isinstance(value, str | int | float | None) else type(value).__name__

    return digest(content(values))[:16]
