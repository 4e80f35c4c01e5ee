"""`contract accept` writes the last check's answers into the contract. It sends no case again."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from searchproof.config.contract import AcceptSettings
from searchproof.core.errors import InputError
from searchproof.core.evidence import Cell, Table
from searchproof.core.report import Finding, Report, Verdict
from searchproof.core.secrets import MASK
from searchproof.core.wording import count
from searchproof.files.writing import atomic
from searchproof.proofs.contract.diff.compare import State
from searchproof.proofs.contract.diff.replay import Checked
from searchproof.proofs.contract.store.canonical import canonical
from searchproof.proofs.contract.store.commit import commit, new_meta, scratch_folder, writing
from searchproof.proofs.contract.store.golden import Meta, golden_name, open_golden, read_finished_meta
from searchproof.proofs.contract.store.integrity import file_faults
from searchproof.proofs.contract.store.pending import (
    LastCheck,
    drop_pending,
    fingerprint,
    forget_reviewed,
    last_check,
    pending,
    pending_rows,
    reviewed,
)
from searchproof.proofs.contract.suites.cases import read_cases
from searchproof.proofs.contract.suites.suite import Suite, chosen_suites

Edits = dict[bytes, tuple[bytes | None, bytes | None]]  # the old line and the new line of each case

_CHECK_AGAIN = "Check and review again."
_NOT_CHOSEN = "other-suite"
_REASONS_TO_LEAVE = {
    _NOT_CHOSEN: "left in other suites",
    "no-answer": "had no answer that can be kept",
    "not-reviewed": "did not appear in the review",
}


class _Edited(NamedTuple):
    suite: str
    path: Path
    records: int
    taken: int  # the edits that were not in the file already


def accept(settings: AcceptSettings) -> Report:
    suites = {suite.name: suite for suite in chosen_suites(settings)}
    with writing(settings.root, settings.dir), scratch_folder(settings.out) as folder:
        meta, last = read_finished_meta(settings.dir), last_check(settings)
        edits, left = _edits_to_take(settings, suites)
        db_sha256 = _dataset_to_record(meta, last, everything=not left)
        edited = [
            _edited_copy(settings, suites[name], suite_edits, meta, folder) for name, suite_edits in edits.items()
        ]
        taken = sum(file.taken for file in edited)
        if taken or db_sha256 != meta.db_sha256:
            files = meta.files | {file.path.name: file.records for file in edited}
            new_files = [*(file.path for file in edited), *pending_rows(settings)]
            commit(settings.dir, new_files, new_meta(db_sha256, files, meta.flaky, meta.recorded_rows, meta.partial))
        drop_pending(settings, lambda checked: bytes(checked.args) in edits.get(checked.suite, ()))
        if not left:
            forget_reviewed(settings)
    rows: list[list[Cell]] = [[file.suite, file.taken, file.records] for file in edited]
    headline = f"{count(taken, 'change')} taken into {settings.dir}"
    if db_sha256 != meta.db_sha256:
        headline += ", with the new dataset"
    return Report(
        proof="contract.accept",
        target=last.target,
        verdict=Verdict.PASS,
        headline=headline,
        metrics={"accepted": taken, "left": sum(map(len, left.values()))},
        findings=[_left_finding(reason, cases) for reason, cases in left.items()],
        tables=[Table("Suites", ["suite", "accepted", "records"], rows)] if taken else [],
    )


def _left_finding(reason: str, cases: list[str]) -> Finding:
    message = f"{count(len(cases), 'change')} {_REASONS_TO_LEAVE[reason]}."
    return Finding("left", message, examples=cases[:3], data={"reason": reason, "changes": len(cases)})


def _edits_to_take(settings: AcceptSettings, suites: dict[str, Suite]) -> tuple[dict[str, Edits], dict[str, list[str]]]:
    """Returns the edits to make, by suite, and the labels of the changes to leave, by reason."""
    edits: defaultdict[str, Edits] = defaultdict(dict)
    left: defaultdict[str, list[str]] = defaultdict(list)
    seen = reviewed(settings)
    for checked in pending(settings):
        if checked.suite not in suites:
            left[_NOT_CHOSEN].append(checked.label)
        elif reason := _reason_to_leave(checked, seen):
            left[reason].append(checked.label)
        else:
            before = None if checked.before is None else checked.before.encode()
            edits[checked.suite][bytes(checked.args)] = before, canonical(checked.after) if checked.after else None
    if not edits and (refused := [reason for reason in left if reason != _NOT_CHOSEN]):
        raise InputError(
            f"nothing can be accepted: {count(len(left[refused[0]]), 'change')} {_REASONS_TO_LEAVE[refused[0]]}.",
            _CHECK_AGAIN,
        )
    return edits, left


def _reason_to_leave(checked: Checked, seen: set[str] | None) -> str | None:
    if checked.state is not State.ORPHANED and (checked.after is None or checked.after.unreadable):
        return "no-answer"
    if seen is not None and fingerprint(checked) not in seen:
        return "not-reviewed"
    return None


def _dataset_to_record(meta: Meta, last: LastCheck, *, everything: bool) -> str | None:
    """Returns the dataset's hash for `_meta.json`. A new dataset is accepted only with all of its answers."""
    if last.db_sha256 in (None, meta.db_sha256):
        return meta.db_sha256
    if not (last.whole and everything):
        raise InputError(
            "the dataset has changed, and taking only this would mix answers from two datasets, or leave the pin.",
            "Record every suite again: searchproof contract record",
        )
    return last.db_sha256


def _edited_copy(settings: AcceptSettings, suite: Suite, edits: Edits, meta: Meta, folder: Path) -> _Edited:
    path, records, taken = folder / golden_name(suite.name), 0, 0
    with open_golden(settings.dir, suite.name) as golden, atomic(path) as stream:
        if faults := file_faults(golden, meta):
            raise InputError(faults[0].message)
        # In the order of the cases, as `record` would write them.
        for case in dict.fromkeys([*read_cases(suite, settings.query_columns), *golden.offsets, *edits]):
            line = golden.line(case)
            before, after = edits.get(case, (line, line))
            if line != after and not _is_same_line(line, before):
                raise InputError(f"{golden.path} has changed since the last check.", _CHECK_AGAIN)
            if line != after:
                taken += 1
            if after:
                stream.write(after + b"\n")
                records += 1
    return _Edited(suite.name, path, records, taken)


def _is_same_line(line: bytes | None, seen: bytes | None) -> bool:
    """Returns whether a golden line is the one that the check saw. The check's copy may have secrets masked."""
    if line is None or seen is None or line == seen:
        return line == seen
    return re.fullmatch(b".+?".join(map(re.escape, seen.split(MASK.encode()))), line) is not None
