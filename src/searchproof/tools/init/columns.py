"""Guesses which of a corpus's columns is what, from its first rows."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from searchproof.core.errors import InputError
from searchproof.core.filters import as_number
from searchproof.core.words import words
from searchproof.files.corpus import CorpusSource, corpus_rows

ID_NAMES = ("id", "_id", "docid", "doc_id", "docno", "uid", "uuid", "sku", "key", "pk", "objectid", "url")
TEXT_NAMES = ("text", "line", "verse", "title", "name", "content", "contents", "body", "description", "snippet")
_SECTION_NAMES = ("section", "page", "ang", "book", "chapter", "sonnet", "surah", "category")
_ROWS_READ = 20_000


@dataclass(frozen=True)
class Sample:
    size: int
    columns: dict[str, list[str]]

    def id_columns(self) -> list[str]:
        """Those that tell every row apart, the likeliest first."""
        unique = [name for name, cells in self.columns.items() if all(cells) and len(set(cells)) == self.size]
        return by_name([name for name in unique if is_id_name(name) or self._words_in(name) < 2], ID_NAMES)

    def id_column(self) -> str | None:
        """The one that is named like an id. A column of prices may be unique by chance."""
        return next(filter(is_id_name, self.id_columns()), None)

    def text_columns(self, searched: Collection[str] = ()) -> list[str]:
        """Those that someone might type, the likeliest first."""
        prose = [name for name in self.columns if not is_id_name(name) and self._words_in(name) >= 0.5]
        prose = [name for name in prose if name in searched] or prose
        varied = list(filter(self._varies, prose)) or prose
        return by_name(sorted(varied, key=self._words_in, reverse=True), TEXT_NAMES)

    def has_prose(self) -> bool:
        """Whether there is text by which a row could be found, and not only labels."""
        return any(map(self._varies, self.text_columns()))

    def section_column(self, taken: Collection[str | None]) -> str | None:
        named = [name for name in self.columns if name.lower() in _SECTION_NAMES and name not in taken]
        grouping = [name for name in named if 1 < len(set(self.columns[name])) < self.size]
        return next(iter(by_name(grouping, _SECTION_NAMES)), None)

    def facet_columns(self) -> list[str]:
        """Those whose few short values each mark many rows, as a category or a tenant does."""
        facets, booleans = [], self.boolean_columns()
        for name, cells in self.columns.items():
            values = set(cells) - {""}
            is_few = 1 < len(values) <= sum(map(bool, cells)) / 5
            if is_few and name.isidentifier() and not any("." in value and as_number(value) for value in values):
                facets.append(name)
        return [name for name in facets if name not in booleans]

    def boolean_columns(self) -> list[str]:
        truths = {name: {cell.lower() for cell in set(cells)} - {""} for name, cells in self.columns.items()}
        return [name for name, values in truths.items() if values == {"true", "false"} and name.isidentifier()]

    def spread(self, column: str, most: int) -> list[int]:
        """Rows with something in the column, from all through the sample."""
        rows = [row for row, cell in enumerate(self.columns[column]) if cell]
        return rows[:: max(1, len(rows) // most)][:most]

    def _varies(self, name: str) -> bool:
        return len(set(self.columns[name])) > self.size / 2

    def _words_in(self, name: str) -> float:
        cells = self.columns[name][:: max(1, self.size // 200)]
        prose = [cell for cell in cells if "://" not in cell[:10]]
        return sum(not word.isdigit() for cell in prose for word in words(cell)) / len(cells)


def read_sample(path: Path, named: Iterable[str]) -> Sample:
    known = [*ID_NAMES, *TEXT_NAMES, *_SECTION_NAMES, *named]
    rows = list(islice(corpus_rows(CorpusSource(path), known), _ROWS_READ))
    if not rows:
        raise InputError(f"{path} has no rows, so there is nothing to prove.", "Give a corpus with rows in it.")
    names = {name: None for row in rows for name, value in row.values.items() if not isinstance(value, dict)}
    return Sample(len(rows), {name: [row.text(name).strip() for row in rows] for name in names})


def is_id_name(name: str) -> bool:
    last = name.rpartition(".")[2]
    return last.lower() in ID_NAMES or last.endswith(("_id", "Id", "ID", " id"))


def by_name(names: Iterable[str], usual: Sequence[str]) -> list[str]:
    """Those with a usual name first, and the rest as they came. A path goes by its last step."""
    place = {name: number for number, name in enumerate(usual)}
    return sorted(names, key=lambda name: place.get(name.rpartition(".")[2].lower(), len(place)))
