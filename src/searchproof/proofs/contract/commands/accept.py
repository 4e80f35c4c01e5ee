"""`contract accept`: takes the answers that the last check saw. It asks nothing again."""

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
from searchproof.proofs.contract.store.commit import commit, drafts_folder, new_meta, writing
from searchproof.proofs.contract.store.golden import Meta, golden_name, open_golden, read_finished_meta
from searchproof.proofs.contract.store.integrity import file_faults
from searchproof.proofs.contract.store.pending import (
    LastCheck,
    drop_pending,
    fingerprint,
    forget_reviewed,
    last_check,
    pending,
    reviewed,
)
from searchproof.proofs.contract.suites.cases import read_cases
from searchproof.proofs.contract.suites.suite import Suite, chosen_suites

Edits = dict[bytes, tuple[bytes | None, bytes | None]]  # by case: the line that was there, and the one to be

_CHECK_AGAIN = "Check and review again."
_NOT_CHOSEN = "left in other suites"


class _Edited(NamedTuple):
    suite: str
    path: Path
    records: int
    taken: int  # edits that were still to make


def accept(settings: AcceptSettings) -> Report:
    suites = {suite.name: suite for suite in chosen_suites(settings)}
    with writing(settings.root, settings.dir), drafts_folder(settings.out) as folder:
        meta, last = read_finished_meta(settings.dir), last_check(settings)
        edits, left = _sorted_out(settings, suites)
        db_sha256 = _dataset(meta, last, everything=not left)
        drafts = [_draft(settings, suites[name], each, meta, folder) for name, each in edits.items()]
        taken = sum(draft.taken for draft in drafts)
        if taken or db_sha256 != meta.db_sha256:
            files = meta.files | {draft.path.name: draft.records for draft in drafts}
            commit(settings.dir, [draft.path for draft in drafts], new_meta(db_sha256, files))
        drop_pending(settings, lambda checked: bytes(checked.args) in edits.get(checked.suite, ()))
        if not left:
            forget_reviewed(settings)
    rows: list[list[Cell]] = [[draft.suite, draft.taken, draft.records] for draft in drafts]
    return Report(
        proof="contract.accept",
        target=last.target,
        verdict=Verdict.PASS,
        headline=f"{count(taken, 'change')} taken into {settings.dir}"
        + ", with the new dataset" * (db_sha256 != meta.db_sha256),
        metrics={"accepted": taken, "left": sum(map(len, left.values()))},
        findings=[
            Finding("left", f"{count(len(cases), 'change')} {why}.", examples=cases[:3]) for why, cases in left.items()
        ],
        tables=[Table("Suites", ["suite", "accepted", "records"], rows)] if taken else [],
    )


def _sorted_out(settings: AcceptSettings, suites: dict[str, Suite]) -> tuple[dict[str, Edits], dict[str, list[str]]]:
    """The changes to take, by suite, and those to leave, by the reason."""
    edits, left, seen = defaultdict[str, Edits](dict), defaultdict[str, list[str]](list), reviewed(settings)
    for checked in pending(settings):
        if checked.suite not in suites:
            left[_NOT_CHOSEN].append(checked.label)
        elif why := _refusal(checked, seen):
            left[why].append(checked.label)
        else:
            before = None if checked.before is None else checked.before.encode()
            edits[checked.suite][bytes(checked.args)] = before, canonical(checked.after) if checked.after else None
    if not edits and (refused := [why for why in left if why != _NOT_CHOSEN]):
        raise InputError(
            f"nothing can be accepted: {count(len(left[refused[0]]), 'change')} {refused[0]}.", _CHECK_AGAIN
        )
    return edits, left


def _refusal(checked: Checked, seen: set[str] | None) -> str | None:
    if checked.state is not State.ORPHANED and (checked.after is None or checked.after.unreadable):
        return "had no answer that can be kept"
    if seen is not None and fingerprint(checked) not in seen:
        return "did not appear in the review"
    return None


def _dataset(meta: Meta, last: LastCheck, *, everything: bool) -> str | None:
    """A new dataset is taken only with every answer that it gives."""
    if last.db_sha256 in (None, meta.db_sha256):
        return meta.db_sha256
    if not (last.whole and everything):
        raise InputError(
            "the dataset has changed, and taking only this would mix answers from two datasets, or leave the pin.",
            "Record every suite again: searchproof contract record",
        )
    return last.db_sha256


def _draft(settings: AcceptSettings, suite: Suite, edits: Edits, meta: Meta, folder: Path) -> _Edited:
    path, records, taken = folder / golden_name(suite.name), 0, 0
    with open_golden(settings.dir, suite.name) as golden, atomic(path) as stream:
        if faults := file_faults(golden, meta):
            raise InputError(faults[0].message)
        # In the order of the cases, as `record` would write them.
        for case in dict.fromkeys([*read_cases(suite), *golden.places, *edits]):
            line = golden.line(case)
            before, after = edits.get(case, (line, line))
            if line != after and not _is_same_line(line, before):
                raise InputError(f"{golden.path} has changed since the last check.", _CHECK_AGAIN)
            taken += line != after
            if after:
                stream.write(after + b"\n")
                records += 1
    return _Edited(suite.name, path, records, taken)


def _is_same_line(line: bytes | None, seen: bytes | None) -> bool:
    """Returns whether a golden line is the one that the check saw, in whose copy a secret may have been hidden."""
    if line is None or seen is None or line == seen:
        return line == seen
    return re.fullmatch(b".+?".join(map(re.escape, seen.split(MASK.encode()))), line) is not None
