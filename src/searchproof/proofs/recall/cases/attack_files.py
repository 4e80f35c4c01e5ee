"""Reads and writes attack files. Each row has a query, its behaviour, and what it should find."""

import glob
import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
from msgspec import structs

from searchproof.analysis.corpus import CorpusIndex, words_key
from searchproof.config.recall import ChaosSettings
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.report import Finding
from searchproof.core.rng import sample
from searchproof.core.wording import count, quoted
from searchproof.core.words import phrase, words
from searchproof.files.editable import write_editable
from searchproof.files.queries import PARAMETER_WORDS, read_params
from searchproof.files.rows import Row, read_rows, without_unread_columns
from searchproof.files.text import sha256
from searchproof.proofs.recall.cases.case import Case, Plan
from searchproof.proofs.recall.explain.quoting import EXAMPLES

_TEXT = ("expected_text", "canonical_translit")
_SECTION = ("expected_section", "canonical_ang")
_BEHAVIOR = ("behavior", "behaviour")
_COLUMNS = ("agent", "query", "expected_id", "params", *_BEHAVIOR, *_TEXT, *_SECTION)


# An attack file may have columns of notes. One with any of these words in its name was meant to be checked.
_EXPECTATIONS = (
    *("expect", "expected", "unexpected", "want", "wanted", "unwanted", "include", "exclude", "excluded"),
    *("forbid", "forbidden", "ban", "banned", "blocked", "deny", "disallowed", "must", "should", "never", "not"),
    *("wrong", "bad", "negative", "positive", "relevant", "gold", "min", "max", "rank", "first", "k", "ids"),
    *PARAMETER_WORDS,
)


def expand(patterns: Iterable[Path]) -> list[Path]:
    """Returns the files that these paths or globs name, each once."""
    files: dict[Path, Path] = {}
    for pattern in patterns:
        is_glob = not pattern.exists() and any(mark in str(pattern) for mark in "*?[")
        found = sorted(map(Path, glob.glob(str(pattern), recursive=True))) if is_glob else [pattern]  # noqa: PTH207
        if not found:
            raise InputError(f"no file matches {pattern}.", "Check the pattern.")
        for path in found:
            files.setdefault(path.resolve(), path)
    return list(files.values())


def read_attacks(paths: Sequence[Path], tags: Collection[str]) -> tuple[list[Case], str | None]:
    """Returns the attacks, with their `tags` columns, and the files' own name for a section if they have one."""
    cases, section_name = [], None
    for path in paths:
        rows = list(read_rows(path, [*_COLUMNS, *tags]))
        if not rows:
            raise InputError(f"{path} has no attacks.", "Write one on each line, or leave the file out.")
        cases += [_attack(row, tags) for row in without_unread_columns(rows, [*_COLUMNS, *tags], _EXPECTATIONS)]
        if any("canonical_ang" in row.values for row in rows):
            section_name = "ang"
    return cases, section_name


def write_attacks(path: Path, cases: Iterable[Case]) -> None:
    write_editable(path, (msgspec.json.encode(row) for row in _rows(cases)))


def _attack(row: Row, tags: Collection[str]) -> Case:
    for name in ("query", "expected_id", *_TEXT, *_SECTION):
        if isinstance(row.values.get(name), list | dict | bool):
            raise InputError(f"{row.where}: {name} is not text or a number.", "Give one plain value.")
    query, row_id = row.text("query"), _first_value(row, ["expected_id"])
    text, section = _first_value(row, _TEXT), _first_value(row, _SECTION)
    if not query.strip():
        raise InputError(f"{row.where} has no query.", 'Give it a "query", or remove the row.')
    if not (row_id or text or section):
        raise InputError(
            f"{row.where} does not say what its query should find.",
            "Give it an expected_id, an expected_text or an expected_section.",
        )
    if text and not words(text):
        raise InputError(f"{row.where}: the expected text has no words.", "Correct it, or leave it out.")
    return Case(
        query,
        row_id,
        text,
        part=text is not None,  # until the corpus shows it to be a whole row
        section=section,
        behavior=_first_value(row, _BEHAVIOR) or "unnamed",
        params=read_params(row),
        origin=row.where,
        tags={name: value for name in ("agent", *tags) if (value := _first_value(row, [name]))} or None,
    )


def _first_value(row: Row, names: Iterable[str]) -> str | None:
    return next(filter(None, (row.text(name).strip() for name in names)), None)


def _rows(cases: Iterable[Case]) -> Iterator[dict[str, object]]:
    for case in cases:
        row = {"agent": "searchproof"} | (case.tags or {}) | {"behavior": case.behavior, "query": case.query}
        rest = {"expected_id": case.row, "expected_text": case.text, "expected_section": case.section}
        yield {name: value for name, value in {**row, **rest, "params": case.params}.items() if value is not None}


def from_files(attacks: list[Case], paths: Sequence[Path], index: CorpusIndex, settings: ChaosSettings) -> Plan:
    """Returns a plan of the attacks that the settings select."""
    cases = _link_to_rows(_select(attacks, index, settings), index, settings.section_tolerance)
    if settings.match == "id" and (rowless := [case for case in cases if case.row is None]):
        raise InputError(
            f"{rowless[0].origin} names no row, so --match id cannot judge it.",
            "Give it an expected_id, or use --match words.",
        )
    hashes = {str(path): sha256(path) for path in paths}
    provenance: dict[str, object] = {"attacks_sha256": hashes}
    if index.corpus is not None:
        return Plan(cases, findings=_not_in_corpus(cases, index), provenance=provenance)
    # With no corpus, the attacks are the only data set.
    digests = "".join(hashes.values())
    provenance["dataset_sha256"] = digests if len(hashes) == 1 else hashlib.sha256(digests.encode()).hexdigest()
    return Plan(cases, provenance=provenance)


def replaying(plan: Plan, replayed: list[Case]) -> Plan:
    """Returns the plan with a baseline's cases in place of the files' cases."""
    return replace(plan, cases=replayed, findings=_not_replayed(plan.cases, replayed))


def relinked(replayed: list[Case], index: CorpusIndex, settings: ChaosSettings) -> list[Case]:
    """Returns a baseline's cases, where each attack that expects a text follows it out of a row that has lost it.

    Every id changes when documents are cut into other chunks, and an old id may then be another chunk's.
    """
    if index.corpus is None or settings.match == "id":
        return replayed

    def has_moved(case: Case) -> bool:
        wanted, own = phrase(case.text or ""), phrase(index.text_of(case.row) or "")
        return wanted not in own if case.part else wanted != own

    moved = {
        n: case.text for n, case in enumerate(replayed) if case.origin and case.row and case.text and has_moved(case)
    }
    holders = index.count_holders(moved.values())
    # On live data, a text that no row holds now is retired by its row.
    numbers = [n for n, text in moved.items() if holders[words_key(text)] or not settings.live]
    unlinked = [structs.replace(replayed[n], row=None, part=True) for n in numbers]
    linked = dict(zip(numbers, _link_to_rows(unlinked, index, settings.section_tolerance), strict=True))
    return [linked.get(n, case) for n, case in enumerate(replayed)]


def _select(cases: list[Case], index: CorpusIndex, settings: ChaosSettings) -> list[Case]:
    if settings.behavior:
        present = {name for case in cases for name in case.behaviors}
        if unknown := sorted(set(settings.behavior) - present):
            raise InputError(f'no attack has the behaviour "{unknown[0]}".', did_you_mean(unknown[0], present))
        cases = [case for case in cases if set(case.behaviors) & set(settings.behavior)]
    if settings.sections:
        wanted = index.sections.within(settings.sections)
        cases = [case for case in cases if wanted(case.section or index.section_of(case.row) or "")]
        if not cases:
            raise InputError(f"no attack lies in --sections {','.join(settings.sections)}.", "Widen the range.")
    return sample(cases, settings.sample, settings.seed, lambda case: case.query) if settings.sample else cases


def _link_to_rows(cases: list[Case], index: CorpusIndex, tolerance: int | None) -> list[Case]:
    """Links each attack whose expected text is a whole row of the corpus to that row.

    Such an attack gets the row's id, and a longer row that holds the text no longer counts as right. If several rows
    have the text, the one nearest to the expected section is taken.
    """
    keys = [words_key(case.text) if case.text else None for case in cases]
    rows_by_key: dict[int | None, list[int]] = {key: [] for key in keys}
    for row, key in enumerate(index.keys):
        if key in rows_by_key:
            rows_by_key[key].append(row)

    def distance(case: Case, row: int) -> float:
        section = index.row_sections and index.row_sections[row]
        return index.sections.distance(section, case.section) if section and case.section else 0

    def link(case: Case, rows: list[int]) -> Case:
        if case.row is not None:
            is_whole_row = index.row_of[case.row] in rows if case.row in index.row_of else bool(rows)
            return structs.replace(case, part=False) if is_whole_row else case
        nearest = min(rows, key=lambda row: distance(case, row), default=None)
        if nearest is None:
            return case
        section = index.section_of(index.ids[nearest])
        if section and case.section and not index.sections.is_near(section, case.section, tolerance):
            return case
        return structs.replace(case, row=index.ids[nearest], part=False)

    return [link(case, rows_by_key[key]) for case, key in zip(cases, keys, strict=True)]


def _not_in_corpus(cases: list[Case], index: CorpusIndex) -> list[Finding]:
    """Reports the attacks that no engine over this corpus could pass, since the fault is in the file."""
    unlinked = [case for case in cases if case.row not in index.row_of and (case.row or case.text)]
    holders = index.count_holders([case.text for case in unlinked if case.text])
    absent = [case for case in unlinked if not case.text or not holders[words_key(case.text)]]
    if index.row_sections:
        absent += [case for case in cases if case.section and index.sections.place(case.section) is None]
    if not absent:
        return []
    message = f"{count(len(absent), 'attack')} expected an id, words or a section that the corpus does not have."
    return [_attack_finding(absent, "not-in-corpus", message)]


def _not_replayed(cases: list[Case], replayed: list[Case]) -> list[Finding]:
    known = {(case.query, case.text, case.section) for case in replayed}
    new = [case for case in cases if (case.query, case.text, case.section) not in known]
    if not new:
        return []
    message = f"The files have {count(len(new), 'attack')} that the baseline lacks. Save it again to have them run."
    return [_attack_finding(new, "attacks-changed", message)]


def _attack_finding(cases: list[Case], kind: str, message: str) -> Finding:
    examples = [f"{case.origin}: {quoted(case.query)}" for case in cases[:EXAMPLES]]
    return Finding(kind, message, [case.name for case in cases], examples, {"cases": len(cases)})
