"""A corpus, parsed once for a run, and held column by column so that a million rows stay small."""

import zlib
from array import array
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any

from msgspec import structs

from searchproof.core.errors import InputError
from searchproof.core.fields import leaves, members, value_at
from searchproof.core.jsontext import to_json
from searchproof.core.search import as_text
from searchproof.core.wording import count, listed
from searchproof.files.columns import CorpusColumn
from searchproof.files.context import assume, made_once, reading_files
from searchproof.files.delimited import column_key
from searchproof.files.documents import as_pages, document_rows, folder_sha256, sentence_rows
from searchproof.files.rows import Row, cell_text, has_types, missing_column, read_rows, refuse_duplicate_ids
from searchproof.files.text import sha256

_ID_COLUMNS = ("id", "_id")
_NOT = "!"  # what is left of "status!=draft" at the end of its field
_ROWS_AT_ONCE = 2000
_SHORTEST_EMBEDDING = 32  # numbers; no list of sizes or prices is so long


@dataclass(frozen=True)
class CorpusSource:
    """A corpus file or folder, and which column is what. One left as None is used if it has its usual name."""

    path: Path
    id_field: str | None = None
    text_field: str = "text"
    section_field: str | None = None
    group_field: str | None = None
    index_fields: tuple[str, ...] = ()
    where: tuple[tuple[str, tuple[str, ...]], ...] = ()  # (field, its values), all of which hold; "field!" negates
    param_fields: tuple[str, ...] = ()
    encoding: str | None = None  # kept here, since another process may read the corpus
    collapse: str | None = None  # the target shows one hit for each value of this column
    by_sentence: bool = False  # the rows of a folder are its sentences, and not its documents


class Corpus:
    """Row `n` is `ids[n]`, `texts[n]` and so on, in file order. Text is as the file has it."""

    def __init__(self, source: CorpusSource, columns: dict[str, CorpusColumn], id_field: str | None) -> None:
        self.source, self.id_field, self._columns = source, id_field, columns
        self._by_path: dict[str, CorpusColumn | None] = {}
        self.texts = [cell if type(cell) is str else cell_text(cell) for cell in columns[source.text_field].cells]
        # Rows are numbered from 1 if the file has no ids.
        cells = columns[id_field].cells if id_field else range(1, len(self.texts) + 1)
        self.ids = [cell.strip() if type(cell) is str else cell_text(cell) for cell in cells]
        self.sections, self.groups = (
            column.texts if (column := self.column(name)) else None
            for name in (source.section_field or "section", source.group_field or "group")
        )
        self.probed = _probed(self)  # the rows that `where` selects

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    @property
    def sources(self) -> list[str] | None:
        """The document that each row is a chunk of."""
        return column.texts if (column := self.column("source")) else self.groups

    def column(self, name: str) -> CorpusColumn | None:
        """Finds a column by its name, in any case and spacing, or by a dotted path into one."""
        if name in self._columns:
            return self._columns[name]
        if name not in self._by_path:
            alike = (column for column in self._columns.values() if column_key(column.name) == column_key(name))
            self._by_path[name] = next(alike, None) or self._at_path(name.removeprefix("_source."))
        return self._by_path[name]

    def required(self, name: str, flag: str = "that option") -> CorpusColumn:
        if column := self.column(name):
            return column
        raise missing_column(
            self.source.path, name, self.row(0) | dict.fromkeys(self.names), f"Give {flag} one of those."
        )

    def row(self, number: int) -> dict[str, Any]:
        """Returns the cells that a row has, as the file has them."""
        return {name: cell for name, column in self._columns.items() if (cell := column.cells[number]) is not None}

    def params_of(self, row: int, names: Iterable[str] | None = None) -> dict[str, Any]:
        """Returns the parameters of a query that is made from this row. An empty cell gives none."""
        params = {}
        for name in self.source.param_fields if names is None else names:
            if held := members(self.required(name).params[row]):
                params[name] = held[0]
        return params

    @cached_property
    def checksum(self) -> int:
        """Of every cell, in whatever order the rows are."""
        rows = zip(*(self._columns[name].cells for name in sorted(self._columns)), strict=True)
        return sum(map(zlib.crc32, map(to_json, rows)))

    @cached_property
    def kept(self) -> bytearray:
        """For each row, whether it is among those that are `probed`."""
        kept = bytearray(len(self))
        for row in self.probed:
            kept[row] = True
        return kept

    @cached_property
    def whole_texts(self) -> list[str]:
        """The texts with a page's front matter and menus, which a chunker may have kept."""
        if self.source.by_sentence or not self.source.path.is_dir() or self.source.text_field != "text":
            return self.texts
        with reading_files(self.source.encoding):
            return [row.values["text"] for row in document_rows(self.source.path, whole=True)]

    @cached_property
    def sha256(self) -> str:
        return folder_sha256(self.source.path) if self.source.path.is_dir() else sha256(self.source.path)

    def _at_path(self, path: str) -> CorpusColumn | None:
        name, _, rest = path.partition(".")
        outer = self._columns.get(name)
        if outer is None or not rest:
            return outer

        def inside(cells: Iterable[Any]) -> list[Any]:
            return [None if (found := value_at(cell, rest)) == [] else found for cell in cells]

        cells = inside(outer.cells)
        variants = {row: inside(further) for row, further in outer.variants.items()}
        return CorpusColumn(path, cells, variants=variants) if any(cell is not None for cell in cells) else None


def read_corpus(source: CorpusSource) -> Corpus:
    changed = source.path.stat().st_mtime_ns if source.path.exists() else None
    with reading_files(source.encoding):
        return made_once("corpus", (source, changed), lambda: _read_corpus(source))


def readable_corpus(source: CorpusSource | None) -> Corpus | None:
    """For a corpus that only helps to explain a result: one that cannot be read must not cost the verdict."""
    try:
        return read_corpus(source) if source else None
    except InputError:
        return None


def _read_corpus(source: CorpusSource) -> Corpus:
    path = source.path
    named: dict[str, Sequence[str | None]] = {
        "--text-field": [source.text_field],
        "--id-field": [source.id_field],
        "--section-field": [source.section_field],
        "--group-field": [source.group_field],
        "--collapse": [source.collapse],
        "--index-field": source.index_fields,
        "--param-field": source.param_fields,
        "--where": [name.removesuffix(_NOT) for name, _ in source.where],
    }
    flags = {name: flag for flag, names in reversed(named.items()) for name in names if name}
    rows = corpus_rows(source, ["section", "group", *flags])
    first = next(rows, None)
    if first is None:
        raise InputError(f"{path} has no rows, so there is nothing to prove.", "Give a corpus with rows in it.")
    id_field = _id_field(source, first)
    columns = _as_columns(chain([first], rows), source, id_field)
    for name, flag in reversed(flags.items()):
        if name not in columns:
            present = dict.fromkeys(columns) | first.values
            raise missing_column(path, name, present, _name_it(flag, present, [*flags, id_field, "section", "group"]))

    corpus = Corpus(source, columns, id_field)
    refuse_duplicate_ids(path, corpus.ids, "Give each row an id of its own, or name another column with --id-field.")
    if not any(map(str.strip, corpus.texts)):
        raise InputError(
            f'every row of {path} has an empty "{source.text_field}".', "Name another column with --text-field."
        )
    return corpus


def _id_field(source: CorpusSource, first: Row) -> str | None:
    return source.id_field or first.first_of(reversed(_ID_COLUMNS) if first.is_indexed else _ID_COLUMNS)


def _as_columns(rows: Iterator[Row], source: CorpusSource, id_field: str | None) -> dict[str, CorpusColumn]:
    """Keeps every column but an embedding, which is large and is nothing to search or filter by."""
    cells: dict[str, list[Any]] = {}
    variants: dict[int, tuple[Row, ...]] = {}
    embeddings, size = set[str](), 0
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        records = [row.values for row in batch]
        for name in dict.fromkeys(chain(cells, *records)):
            more = [record.get(name) for record in records]
            if name in embeddings or (name not in cells and _is_an_embedding(more)):
                embeddings.add(name)
                continue
            if name not in cells:
                cells[name] = [None] * size
            cells[name] += more if name == id_field else _sharing_texts(more)
        _check_cells(batch, source.text_field, id_field if id_field in cells else None)
        variants |= {number: row.variants for number, row in enumerate(batch, size) if row.variants}
        size += len(batch)

    is_typed = has_types(source.path)
    return {
        name: CorpusColumn(
            name, own, is_typed, {n: [row.values.get(name) for row in rest] for n, rest in variants.items()}
        )
        for name, own in cells.items()
    }


def _is_an_embedding(cells: Iterable[Any]) -> bool:
    first = next((cell for cell in cells if cell is not None), None)
    return isinstance(first, list) and len(first) >= _SHORTEST_EMBEDDING and isinstance(first[0], float)


def _sharing_texts(cells: list[Any]) -> list[Any]:
    """Returns the same cells, with one copy of each text."""
    if str not in map(type, cells):
        return cells
    copies: dict[str, str] = {}
    return [copies.setdefault(cell, cell) if type(cell) is str else cell for cell in cells]


def _check_cells(rows: Iterable[Row], text_field: str, id_field: str | None) -> None:
    for row in rows:
        text, row_id = row.values.get(text_field), row.values.get(id_field or text_field)
        if type(text) is str and type(row_id) is str and row_id.strip():  # nearly every row
            continue
        row.text_to_type(text_field, "--text-field")
        if id_field and not row.text(id_field).strip():
            raise InputError(
                f'{row.where} has no "{id_field}".', "Give every row an id, or name another column with --id-field."
            )


def _name_it(flag: str, present: dict[str, Any], taken: Sequence[str | None]) -> str:
    if flag != "--text-field":
        return f"Give {flag} one of those."
    present = leaves(present, in_lists=True)
    others = [name for name in present if name not in taken] or list(present)
    longest = max(others, key=lambda name: len(str(present[name])), default="text")
    return f"Name the one to type with --text-field, for example --text-field {longest}."


def _probed(corpus: Corpus) -> Sequence[int]:
    path = corpus.source.path
    rows: Sequence[int] = range(len(corpus))
    for written, chosen in corpus.source.where:
        column = corpus.required(written.removesuffix(_NOT))
        row_with = dict(zip(column.hashable, range(len(corpus)), strict=True))
        by_value = {value: {cell for cell, row in row_with.items() if _has(column, row, value)} for value in chosen}
        matching, is_negated = set[Hashable]().union(*by_value.values()), written.endswith(_NOT)
        if not is_negated and (absent := [value for value in chosen if not by_value[value]]):
            present = sorted({as_text(member) for cell in column.written for member in members(cell) or [""]})
            raise InputError(
                f'no row of {path} has {written} = "{absent[0]}" (it has: {listed(present, 12)}).',
                "Correct the value given to --where.",
            )
        kept = row_with.keys() - matching if is_negated else matching  # on some days, != leaves no row out
        rows = array("i", compress(rows, map(kept.__contains__, map(column.hashable.__getitem__, rows))))
    if not rows:
        raise InputError(f"no row of {path} meets every --where at once.", "Leave one of them out.")
    return rows


def _has(column: CorpusColumn, row: int, wanted: str) -> bool:
    """An empty text stands for an empty cell."""
    return column.matches(row, wanted) if wanted else not members(column.written[row])


def corpus_rows(source: CorpusSource, columns: Iterable[str]) -> Iterator[Row]:
    if source.path.is_dir():
        return sentence_rows(source.path) if source.by_sentence else document_rows(source.path)
    text = source.text_field
    rows = read_rows(source.path, [*_ID_COLUMNS, *columns], line_column=text, one_of=[text])
    return _with_variants(source, as_pages(rows))


def _with_variants(source: CorpusSource, rows: Iterator[Row]) -> Iterator[Row]:
    """Yields one row for each product. A shop's export gives each variant a row with the same id and no text."""
    held = next(rows, None)
    if held is None:
        return
    id_field, text, folded = _id_field(source, held) or "", source.text_field, 0
    held_id, variants = _id_of(held, id_field), list[Row]()
    for row in rows:
        row_id = _id_of(row, id_field)
        if row_id not in (None, "") and row_id == held_id:
            first, second = (held, row) if held.text(text).strip() else (row, held)
            if text in first.values and not second.text(text).strip():
                held, folded = first, folded + 1
                variants.append(second)
                continue
        yield structs.replace(held, variants=tuple(variants)) if variants else held
        held, held_id, variants = row, row_id, []
    yield structs.replace(held, variants=tuple(variants))
    if folded:
        assume(f'{source.path} has {count(folded, "variant")}: rows that repeat a "{id_field}", with no "{text}".')


def _id_of(row: Row, id_field: str) -> Any:
    row_id = row.values.get(id_field)
    return row_id.strip() if type(row_id) is str else row_id
