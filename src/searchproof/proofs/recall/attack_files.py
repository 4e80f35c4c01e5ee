"""Attack files: rows of `{agent, behavior, query}`, each with what it expects to find."""

import glob
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from searchproof.core.errors import InputError
from searchproof.core.words import words
from searchproof.files.queries import PARAMETER_WORDS, read_params
from searchproof.files.rows import Row, read_rows, refuse_unread_columns
from searchproof.files.writing import write_lines
from searchproof.proofs.recall.cases import Case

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
    """The files that these paths or globs name, each once."""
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
    """The attacks, keeping these further columns, and the name that the files have for a section, if any."""
    cases, section_name = [], None
    for path in paths:
        rows = list(read_rows(path, [*_COLUMNS, *tags]))
        if not rows:
            raise InputError(f"{path} has no attacks.", "Write one on each line, or leave the file out.")
        refuse_unread_columns(rows, [*_COLUMNS, *tags], _EXPECTATIONS)
        cases += [_attack(row, tags) for row in rows]
        section_name = "ang" if any("canonical_ang" in row.values for row in rows) else section_name
    return cases, section_name


def write_attacks(path: Path, cases: Iterable[Case]) -> None:
    write_lines(path, (msgspec.json.encode(row) for row in _rows(cases)))


def _attack(row: Row, tags: Collection[str]) -> Case:
    for name in ("query", "expected_id", *_TEXT, *_SECTION):
        if isinstance(row.values.get(name), list | dict | bool):
            raise InputError(f"{row.where}: {name} is not text or a number.", "Give one plain value.")
    query, row_id = row.text("query"), _first(row, ["expected_id"])
    text, section = _first(row, _TEXT), _first(row, _SECTION)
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
        behavior=_first(row, _BEHAVIOR) or "unnamed",
        params=read_params(row),
        origin=row.where,
        tags={name: value for name in ("agent", *tags) if (value := _first(row, [name]))} or None,
    )


def _first(row: Row, names: Iterable[str]) -> str | None:
    return next(filter(None, (row.text(name).strip() for name in names)), None)


def _rows(cases: Iterable[Case]) -> Iterator[dict[str, object]]:
    for case in cases:
        row = {"agent": "searchproof"} | (case.tags or {}) | {"behavior": case.behavior, "query": case.query}
        rest = {"expected_id": case.row, "expected_text": case.text, "expected_section": case.section}
        yield {name: value for name, value in {**row, **rest, "params": case.params}.items() if value is not None}
