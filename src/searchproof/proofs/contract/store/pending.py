"""Stores the last check's changes for `review` and `accept`, and remembers which of them were reviewed.

The files lie beside the config and not in the check's `--out`, so they are found however the check was started.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from searchproof.config.contract import ContractSettings
from searchproof.core.errors import InputError
from searchproof.core.report import Finding, Report
from searchproof.files.stored import read_stored
from searchproof.files.writing import disk_errors, write_json, write_lines
from searchproof.proofs.contract.diff.compare import State
from searchproof.proofs.contract.diff.replay import Checked
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.endpoints.depth import look_deeper, with_beyond
from searchproof.proofs.contract.store.canonical import canonical
from searchproof.proofs.contract.store.commit import state_folder
from searchproof.proofs.contract.store.golden import ROWS
from searchproof.proofs.contract.store.rows import write_rows
from searchproof.runner.log import read_records
from searchproof.runner.progress import notice

if TYPE_CHECKING:
    from searchproof.analysis.churn import Churn

PENDING_FORMAT = 1
_TO_REVIEW = (State.CHANGED, State.UNRECORDED, State.ORPHANED)
_CHECK, _CHANGES, _REVIEW = "last-check.json", "changes.jsonl", "reviewed.json"


class LastCheck(Struct, frozen=True):
    format: int
    target: str
    others: list[Finding]  # the findings that are not changes, such as errors and skipped suites
    db_sha256: str | None
    whole: bool  # every suite was asked, every case answered, and the dataset was the pinned one


class _Reviewed(Struct, frozen=True):
    format: int
    seen: list[str]


def forget_pending(settings: ContractSettings) -> None:
    """Forgets the last check, so that its changes cannot be accepted after a newer check breaks off."""
    with suppress(OSError):
        (_folder(settings) / _CHECK).unlink()


def keep_pending(
    settings: ContractSettings,
    report: Report,
    outcomes: Callable[[], Iterable[Checked]],
    callers: Mapping[str, Caller],
    last: LastCheck,
    *,
    live: bool,
    churn: "Churn | None",
) -> None:
    folder = _folder(settings)
    differs = any(report.metrics[state] for state in _TO_REVIEW)
    to_ask = callers.values() if differs else ()
    try:
        changes = (checked for caller in to_ask for checked in _acceptable(caller, outcomes, live))
        write_lines(folder / _CHANGES, map(canonical, changes))
        with disk_errors(folder):
            (folder / ROWS).unlink(missing_ok=True)
        if differs and churn and churn.then:
            write_rows(folder, churn)
        write_json(folder / _CHECK, last)
        if not differs:
            forget_reviewed(settings)
    except InputError as error:  # a read-only checkout must not cost the verdict
        notice(f"The changes were not kept for review: {error.problem}", always=differs)


def last_check(settings: ContractSettings) -> LastCheck:
    path = _folder(settings) / _CHECK
    if not path.exists():
        raise InputError(f"no check of {settings.dir} has finished here.", "Run one first: searchproof contract check")
    return read_stored(path, LastCheck, what="record of a check", newest=PENDING_FORMAT)


def pending(settings: ContractSettings) -> Iterator[Checked]:
    return read_records(_folder(settings) / _CHANGES, Checked)


def pending_rows(settings: ContractSettings) -> list[Path]:
    """Returns the snapshot that goes with the pending changes, if the last check was live."""
    return list(_folder(settings).glob(ROWS))


def drop_pending(settings: ContractSettings, taken: Callable[[Checked], bool]) -> None:
    write_lines(
        _folder(settings) / _CHANGES, (canonical(checked) for checked in pending(settings) if not taken(checked))
    )


def fingerprint(checked: Checked) -> str:
    return hashlib.sha256(canonical([checked.suite, checked.args, checked.after])).hexdigest()[:24]


def reviewed(settings: ContractSettings) -> set[str] | None:
    """Returns the fingerprints of what `review` has shown since the last `accept`, or None if it has not run."""
    path = _folder(settings) / _REVIEW
    return set(read_stored(path, _Reviewed, what="review", newest=PENDING_FORMAT).seen) if path.exists() else None


def mark_reviewed(settings: ContractSettings, seen: Iterable[str]) -> None:
    fingerprints = sorted({*(reviewed(settings) or ()), *seen})
    write_json(_folder(settings) / _REVIEW, _Reviewed(PENDING_FORMAT, fingerprints))


def forget_reviewed(settings: ContractSettings) -> None:
    with disk_errors(_folder(settings)):
        (_folder(settings) / _REVIEW).unlink(missing_ok=True)


def _acceptable(caller: Caller, outcomes: Callable[[], Iterable[Checked]], live: bool) -> Iterator[Checked]:
    """Yields one suite's changes, with the hits past each new cut-off. `accept` cannot ask for those itself."""

    def changes() -> Iterator[Checked]:
        return (checked for checked in outcomes() if checked.state in _TO_REVIEW and checked.suite == caller.suite.name)

    answers = (checked.after for checked in changes() if checked.after)
    deeper = {case: beyond for case, _, beyond in look_deeper(caller, answers, live=live)}
    for checked in changes():
        after = checked.after and with_beyond(checked.after, deeper.get(bytes(checked.args)))
        yield structs.replace(checked, after=after)


def _folder(settings: ContractSettings) -> Path:
    return state_folder(settings.root, settings.dir)
