"""`recall chaos`: messy queries, from attack files or generated from the corpus."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from searchproof.config.recall import ChaosSettings
from searchproof.core.chance import sample
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.report import Finding, Report
from searchproof.core.wording import count
from searchproof.files.corpus import read_corpus
from searchproof.files.text import sha256
from searchproof.proofs.recall.attack_files import expand, read_attacks, write_attacks
from searchproof.proofs.recall.buckets import BEHAVIOR
from searchproof.proofs.recall.cases import TOP, Case, Plan
from searchproof.proofs.recall.catalog import Catalog, words_key
from searchproof.proofs.recall.generated import generate
from searchproof.proofs.recall.harness import run_harness
from searchproof.proofs.recall.quoting import EXAMPLES, quoted
from searchproof.proofs.recall.report import Standard


def chaos(settings: ChaosSettings) -> Report:
    paths = expand(settings.files)
    _refuse_clashes(settings, paths)
    attacks, section_name = read_attacks(paths, settings.by)
    own_columns = {BEHAVIOR, *(name for case in attacks for name in case.tags or ())}
    columns = [name for name in settings.by if name not in own_columns]
    source = settings.corpus_source()
    if source is None and not paths and not settings.baseline:
        raise InputError("there is nothing to type.", "Name attack files, or give --corpus FILE to generate attacks.")
    if source is None and columns:
        raise InputError(
            f'no attack has a "{columns[0]}" to give pass rates by.', "Give --corpus, if it is a column there."
        )
    catalog = Catalog(read_corpus(source, columns) if source else None, settings.section_field or section_name)

    def make_plan(replayed: list[Case] | None) -> Plan:
        if paths:
            plan = _from_files(attacks, paths, catalog, settings)
            plan = replace(plan, cases=replayed, findings=_not_replayed(plan.cases, replayed)) if replayed else plan
        else:
            plan = Plan(replayed) if replayed else generate(catalog, settings)
        if settings.save_attacks:
            write_attacks(settings.save_attacks, plan.cases)
        return plan

    # A case passes in the top three, so only a gate on first place makes second place a miss.
    top = TOP if settings.min_pass_at_1 is None else 1
    standard = Standard(top, settings.section_tolerance, dict(settings.min_by_behavior))
    return run_harness("recall.chaos", settings, catalog, make_plan, standard)


def _refuse_clashes(settings: ChaosSettings, paths: Sequence[Path]) -> None:
    if paths and settings.given.get("stack") and settings.stack > 1:
        raise InputError("--stack is for generated attacks, but files were named.", "Leave out one or the other.")
    if settings.save_attacks and settings.save_attacks.resolve() in [path.resolve() for path in paths]:
        raise InputError(
            f"--save-attacks would overwrite {settings.save_attacks}, which is being read.", "Name another file."
        )


def _from_files(attacks: list[Case], paths: Sequence[Path], catalog: Catalog, settings: ChaosSettings) -> Plan:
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


def _selected(cases: list[Case], catalog: Catalog, settings: ChaosSettings) -> list[Case]:
    if settings.behavior:
        present = {name for case in cases for name in case.behaviors}
        for name in sorted(set(settings.behavior) - present):
            raise InputError(f'no attack has the behaviour "{name}".', did_you_mean(name, present))
        cases = [case for case in cases if set(case.behaviors) & set(settings.behavior)]
    if settings.sections:
        ranges = [catalog.sections.parse_range(text) for text in settings.sections]
        places = (catalog.sections.place(case.section or catalog.section_of(case.row) or "") for case in cases)
        cases = [case for case, place in zip(cases, places, strict=True) if any(place in each for each in ranges)]
        if not cases:
            raise InputError(f"no attack lies in --sections {','.join(settings.sections)}.", "Widen the range.")
    return sample(cases, settings.sample, settings.seed, lambda case: case.query) if settings.sample else cases


def _located(cases: list[Case], catalog: Catalog, tolerance: int) -> list[Case]:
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
        if nearest is None or distance(case, nearest) > tolerance:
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
    shown = [f"{case.origin}: {quoted(case.query)}" for case in absent[:EXAMPLES]]
    return [Finding("not-in-corpus", message, [case.name for case in absent], shown)]


def _not_replayed(cases: list[Case], replayed: list[Case]) -> list[Finding]:
    known = {(case.query, case.text, case.section) for case in replayed}
    new = [case for case in cases if (case.query, case.text, case.section) not in known]
    if not new:
        return []
    message = f"The files have {count(len(new), 'attack')} that the baseline lacks. Save it again to have them run."
    shown = [f"{case.origin}: {quoted(case.query)}" for case in new[:EXAMPLES]]
    return [Finding("attacks-changed", message, [case.name for case in new], shown)]
