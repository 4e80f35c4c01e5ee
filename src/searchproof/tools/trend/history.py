"""The file of `--track`: a line of JSON for each run of a proof."""

import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from searchproof.config.common import Reporting
from searchproof.config.declare import declared
from searchproof.core.errors import InputError
from searchproof.core.evidence import Figure
from searchproof.core.jsontext import digest, to_json
from searchproof.core.report import Report, Verdict
from searchproof.files.documents import folder_sha256
from searchproof.files.stored import check_format
from searchproof.files.text import read_lines, sha256
from searchproof.files.writing import append_line
from searchproof.runner.progress import notice

HISTORY_FORMAT = 1
_METHOD = "2:"  # how a fingerprint was made; those of 0.2.0 have no such mark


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

    def changes_since(self, earlier: "TrackedRun") -> list[str]:
        """Fingerprints that were made by two methods cannot be compared."""
        is_comparable = self.cases.startswith(_METHOD) == earlier.cases.startswith(_METHOD)
        parts = ("corpus", "cases", "target") if is_comparable else ("target",)
        return [part for part in parts if getattr(self, part) != getattr(earlier, part)]


class _FormatOfLine(Struct):
    format: int


def track(report: Report, settings: Reporting, path: Path) -> None:
    """Appends the run's line."""
    figures = {name: figure for name, figure in report.figures.items() if math.isfinite(figure.value)}
    if not figures:
        if settings.asks_to_track and not report.reports:
            notice(f"--track has no effect here, since {report.proof} has no figures to follow.", always=True)
        return
    entry = TrackedRun(
        format=HISTORY_FORMAT,
        proof=report.proof,
        date=report.provenance["date"],
        commit=report.provenance["git_commit"],
        target=report.target,
        verdict=report.verdict,
        corpus=_fingerprint(settings, "corpus"),
        cases=_fingerprint(settings, "cases"),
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


def _fingerprint(settings: Reporting, part: str) -> str:
    """A setting at its default is left out, so that one which a release adds changes no fingerprint."""
    chosen = {}
    for name, setting in declared(type(settings)).items():
        if setting.makes == part and not setting.writes:
            content = _content(getattr(settings, name))
            if content != _content(setting.default):
                chosen[name] = content
    return _METHOD + digest(chosen)[:16]


def _content(value: Any) -> Any:
    """A file counts by what it holds, and a table of the config by its files."""
    if isinstance(value, Struct):
        return [_content(part) for part in structs.astuple(value) if isinstance(part, Path)]
    if isinstance(value, Mapping):
        return {str(key): _content(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_content, value))
    if isinstance(value, Path):
        with suppress(InputError, OSError):
            return folder_sha256(value) if value.is_dir() else sha256(value)
    return value if isinstance(value, str | int | float | None) else type(value).__name__
