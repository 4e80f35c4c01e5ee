"""Reads the corpus by section or group, verbatim and in its own order."""

from functools import cached_property

from msgspec import Struct

from searchproof.core.errors import InputError
from searchproof.core.rng import SeededRng
from searchproof.core.wording import clip
from searchproof.files.corpus import Corpus


class Line(Struct, frozen=True):
    id: str
    text: str
    section: str | None
    group: str | None
    fields: dict[str, str]  # the further indexed columns


class Reader:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def line(self, row: int) -> Line:
        corpus = self._corpus
        return Line(
            corpus.ids[row],
            corpus.texts[row],
            corpus.sections[row] if corpus.sections else None,
            corpus.groups[row] if corpus.groups else None,
            {name: corpus.required(name).texts[row] for name in corpus.source.index_fields},
        )

    def section(self, name: str) -> list[Line]:
        return self._lines(self._sections, "section", name)

    def group(self, name: str) -> list[Line]:
        return self._lines(self._groups, "group", name)

    def rows_in_section(self, name: str) -> list[int]:
        return _required(self._sections, "section").get(name, [])

    def pick(self, seed: str) -> list[Line]:
        """A group by chance, or else a section, or else a line. The same seed picks the same one."""
        rng, parts = SeededRng("pick", seed), self._groups or self._sections
        rows = rng.choice(list(parts.values())) if parts else [rng.below(len(self._corpus))]
        return [self.line(row) for row in rows]

    @cached_property
    def _sections(self) -> dict[str, list[int]]:
        return _rows_by_value(self._corpus.sections)

    @cached_property
    def _groups(self) -> dict[str, list[int]]:
        return _rows_by_value(self._corpus.groups)

    def _lines(self, parts: dict[str, list[int]], kind: str, name: str) -> list[Line]:
        if name not in _required(parts, kind):
            raise InputError(f'there is no {kind} "{clip(name, 60)}"; the first is "{next(iter(parts))}".')
        return [self.line(row) for row in parts[name]]


def _required(parts: dict[str, list[int]], kind: str) -> dict[str, list[int]]:
    if not parts:
        raise InputError(f"this corpus has no {kind}s.", f"Name their column with --{kind}-field.")
    return parts


def _rows_by_value(column: list[str] | None) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    for row, value in enumerate(column or ()):
        if value:
            rows.setdefault(value, []).append(row)
    return rows
