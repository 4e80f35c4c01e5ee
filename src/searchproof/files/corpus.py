"""A corpus, held column by column so that a million rows stay small."""

import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from searchproof.core.errors import InputError
from searchproof.core.wording import listed
from searchproof.files.rows import Row, missing_column, read_rows, refuse_duplicate_ids
from searchproof.files.text import sha256

_ID_COLUMNS = ("id", "_id")


@dataclass(frozen=True)
class CorpusSource:
    """A corpus file, and which column is what. One left as None is used if it has its usual name."""

    path: Path
    id_field: str | None = None
    text_field: str = "text"
    section_field: str | None = None
    group_field: str | None = None
    index_fields: tuple[str, ...] = ()
    where: tuple[tuple[str, tuple[str, ...]], ...] = ()  # (field, the values it may have), all of which hold


@dataclass(frozen=True)
class Corpus:
    """Row `n` is `ids[n]`, `texts[n]` and so on, in file order. Text is as the file has it."""

    source: CorpusSource
    ids: list[str]  # row numbers from 1, if the file has no ids
    texts: list[str]
    sections: list[str] | None
    groups: list[str] | None
    columns: dict[str, list[str]]  # every column that was asked for, by name
    probed: Sequence[int]  # the rows that `where` selects

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def sha256(self) -> str:
        return sha256(self.source.path)


def read_corpus(source: CorpusSource, also: Collection[str] = ()) -> Corpus:
    """Read the columns that `source` names, and `also` these."""
    path = source.path
    named: dict[str, Sequence[str | None]] = {
        "--text-field": [source.text_field],
        "--id-field": [source.id_field],
        "--section-field": [source.section_field],
        "--group-field": [source.group_field],
        "--index-field": source.index_fields,
        "--where": [name for name, _ in source.where],
        "that option": list(also),
    }
    required = {name: flag for flag, names in reversed(named.items()) for name in names if name}
    rows = read_rows(path, [*_ID_COLUMNS, "section", "group", *required], line_column=source.text_field)
    first = next(rows, None)
    if first is None:
        raise InputError(f"{path} has no rows, so there is nothing to prove.", "Give a corpus with rows in it.")
    id_field = source.id_field or first.first_of(_ID_COLUMNS)
    section_field = source.section_field or first.first_of(["section"])
    group_field = source.group_field or first.first_of(["group"])
    columns: dict[str, list[str]] = {name: [] for name in (*required, id_field, section_field, group_field) if name}
    repeating = columns.keys() - {id_field, source.text_field, *source.index_fields}
    present = _fill(columns, chain([first], rows), id_field, repeating)
    for name, flag in reversed(required.items()):
        if name not in present:
            raise missing_column(path, name, present, _name_it(flag, present, columns))
    texts = columns[source.text_field]
    ids = columns[id_field] if id_field else [str(number) for number in range(1, len(texts) + 1)]
    refuse_duplicate_ids(path, ids, "Give each row an id of its own, or name another column with --id-field.")
    if not any(map(str.strip, texts)):
        raise InputError(
            f'every row of {path} has an empty "{source.text_field}".', "Name another column with --text-field."
        )
    return Corpus(
        source,
        ids,
        texts,
        columns[section_field] if section_field else None,
        columns[group_field] if group_field else None,
        columns,
        _probed(source, columns, len(ids)),
    )


def _fill(
    columns: dict[str, list[str]], rows: Iterable[Row], id_field: str | None, repeating: Collection[str]
) -> dict[str, object]:
    """Append each row to the columns, and return every column name that was seen."""
    present: dict[str, object] = {}
    for row in rows:
        present.update(row.values)
        for name, column in columns.items():
            text = row.text(name)
            column.append(sys.intern(text.strip()) if name in repeating else text)
        if id_field in present:
            ids = columns[id_field]
            ids[-1] = ids[-1].strip()
            if not ids[-1] or not ids[0]:
                raise InputError(
                    f'{row.where if ids[0] else f"the first row of {row.path}"} has no "{id_field}".',
                    "Give every row an id, or name another column with --id-field.",
                )
    return present


def _name_it(flag: str, present: dict[str, object], columns: Collection[str]) -> str:
    if flag != "--text-field":
        return f"Give {flag} one of those."
    others = [name for name in present if name not in columns] or list(present)
    longest = max(others, key=lambda name: len(str(present[name])), default="text")
    return f"Name the one to type with --text-field, for example --text-field {longest}."


def _probed(source: CorpusSource, columns: dict[str, list[str]], size: int) -> Sequence[int]:
    rows: Sequence[int] = range(size)
    for name, values in source.where:
        column = columns[name]
        present = set(column)
        if absent := [value for value in values if value not in present]:
            raise InputError(
                f'no row of {source.path} has {name} = "{absent[0]}" (it has: {listed(sorted(present), 12)}).',
                "Correct the value given to --where.",
            )
        wanted = set(values)
        rows = [row for row in rows if column[row] in wanted]
    if not rows:
        raise InputError(f"no row of {source.path} meets every --where at once.", "Leave one of them out.")
    return rows
