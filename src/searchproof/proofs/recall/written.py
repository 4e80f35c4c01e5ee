"""Attacks that were written in files, as a plan: selected, and tied to rows of the corpus."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from searchproof.analysis.corpus import Catalog, words_key
from searchproof.config.recall import ChaosSettings
from searchproof.core.chance import sample
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.report import Finding
from searchproof.core.wording import count
from searchproof.files.text import sha256
from searchproof.proofs.recall.cases import Case, Plan
from searchproof.proofs.recall.quoting import EXAMPLES, quoted


def from_files(attacks: list[Case], paths: Sequence[Path], catalog: Catalog, settings: ChaosSettings) -> Plan:
    cases = _located(_selected(attacks, catalog, settings), catalog, settings.section_tolerance)
    if settings.match == "id":
        for case in (case for case in cases if case.row is None):
            raise InputError(
                f"{case.origin} names no row, so --match id cannot judge it.",
                "Give it an expected_id, or use --match words.",
            )
    hashes = {str(path): sha256(path) for path in paths}
    provenance: dict[str, object] = {"attacks_sha256": hashes}
    if catalog.corpus is None:  # the attacks are then the only data set
        each = list(hashes.values())
        provenance["dataset_sha256"] = each[0] if len(each) == 1 else hashlib.sha256("".join(each).encode()).hexdigest()
    plan = Plan(cases, provenance=provenance)
    return replace(plan, findings=_not_in_corpus(cases, catalog)) if catalog.corpus else plan


def replaying(plan: Plan, replayed: list[Case]) -> Plan:
    """A baseline's cases take the place of the files'."""
    return replace(plan, cases=replayed, findings=_not_replayed(plan.cases, replayed))


def _selected(cases: list[Case], catalog: Catalog, settings: ChaosSettings) -> list[Case]:
    if settings.behavior:
        present = {name for case in cases for name in case.behaviors}
        for name in sorted(set(settings.behavior) - present):
            raise InputError(f'no attack has the behaviour "{name}".', did_you_mean(name, present))
        cases = [case for case in cases if set(case.behaviors) & set(settings.behavior)]
    if settings.sections:
        wanted = catalog.sections.within(settings.sections)
        cases = [case for case in cases if wanted(case.section or catalog.section_of(case.row) or "")]
        if not cases:
            raise InputError(f"no attack lies in --sections {','.join(settings.sections)}.", "Widen the range.")
    return sample(cases, settings.sample, settings.seed, lambda case: case.query) if settings.sample else cases


def _located(cases: list[Case], catalog: Catalog, tolerance: int | None) -> list[Case]:
    """An expected text that is a whole row of the corpus is held to those very words, and gets that row's id."""
    keys = [words_key(case.text) if case.text else None for case in cases]
    rows_by_key: dict[int | None, list[int]] = {key: [] for key in keys}
    for row, key in enumerate(catalog.keys):
        if key in rows_by_key:
            rows_by_key[key].append(row)

    def distance(case: Case, row: int) -> float:
        section = catalog.row_sections and catalog.row_sections[row]
        return catalog.sections.distance(section, case.section) if section and case.section else 0

    def located(case: Case, rows: list[int]) -> Case:
        if case.row is not None:
            whole = catalog.row_of[case.row] in rows if case.row in catalog.row_of else bool(rows)
            return structs.replace(case, part=False) if whole else case
        nearest = min(rows, key=lambda row: distance(case, row), default=None)
        if nearest is None:
            return case
        section = catalog.section_of(catalog.ids[nearest])
        if section and case.section and not catalog.sections.is_near(section, case.section, tolerance):
            return case
        return structs.replace(case, row=catalog.ids[nearest], part=False)

    return [located(case, rows_by_key[key]) for case, key in zip(cases, keys, strict=True)]


def _not_in_corpus(cases: list[Case], catalog: Catalog) -> list[Finding]:
    """Attacks that no engine over this corpus could pass: the fault is the file's."""
    unplaced = [case for case in cases if case.row not in catalog.row_of and (case.row or case.text)]
    holders = catalog.count_holders([case.text for case in unplaced if case.text])
    absent = [case for case in unplaced if not case.text or not holders[words_key(case.text)]]
    if catalog.row_sections:
        absent += [case for case in cases if case.section and catalog.sections.place(case.section) is None]
    if not absent:
        return []
    message = f"{count(len(absent), 'attack')} expected an id, words or a section that the corpus does not have."
    return [_about(absent, "not-in-corpus", message)]


def _not_replayed(cases: list[Case], replayed: list[Case]) -> list[Finding]:
    known = {(case.query, case.text, case.section) for case in replayed}
    new = [case for case in cases if (case.query, case.text, case.section) not in known]
    if not new:
        return []
    message = f"The files have {count(len(new), 'attack')} that the baseline lacks. Save it again to have them run."
    return [_about(new, "attacks-changed", message)]


def _about(cases: list[Case], kind: str, message: str) -> Finding:
    shown = [f"{case.origin}: {quoted(case.query)}" for case in cases[:EXAMPLES]]
    return Finding(kind, message, [case.name for case in cases], shown)
