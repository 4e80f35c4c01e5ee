"""Reads any file of records as rows of named values, and knows where each came from."""

import ast
import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from msgspec import Struct

from searchproof.core.errors import InputError
from searchproof.core.fields import leaves, value_at
from searchproof.core.jsontext import parse_json
from searchproof.core.search import as_text
from searchproof.core.wording import clip, count, listed
from searchproof.files import delimited
from searchproof.files.context import assume
from searchproof.files.delimited import NumberedRecords
from searchproof.files.feeds import feed_records, is_feed
from searchproof.files.formats import container_of, suffix_of
from searchproof.files.json_rows import is_json_object, json_document, json_lines, starts_json_document
from searchproof.files.nested import by_column, document_of, holds_objects, is_hit, records_with, unwrapped
from searchproof.files.parquet import parquet_rows
from searchproof.files.plain_lines import plain_lines
from searchproof.files.tagged import is_markup, is_smart, markup_records, smart_records
from searchproof.files.text import read_lines

_MISSPELT = 0.9  # how alike two names must be
_MOST_LAYOUTS = 1000  # that are remembered, since each record of a JSON file may have keys of its own
_PRINTED = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(\s+(?=['"]))?|\barray(?=\()|,\s*dtype=[\w'<]+""")


class Row(Struct, frozen=True, gc=False):
    path: Path
    line: int  # in a JSON array or Parquet file, the record's number
    values: dict[str, Any]
    is_indexed: bool = False  # from an engine's dump or bulk file, where `_id` is what the engine returns
    variants: tuple["Row", ...] = ()  # a product's further rows
    times: float = 1  # how many rows of a log it stands for

    @property
    def where(self) -> str:
        return f"{self.path} line {self.line}"

    def text(self, name: str) -> str:
        return cell_text(self.values.get(name))

    def text_to_type(self, name: str, flag: str) -> str:
        """Returns a value that will be sent as a query. Raises for an object, which nobody would type."""
        value = self.values.get(name)
        if type(value) is str:
            return value
        if holds_objects(value):
            inside = listed(leaves({name: value}, in_lists=True), 12)
            raise InputError(
                f'{self.where}: "{name}" holds an object, not a text (it has: {inside}).',
                f"Name a text inside it with {flag}.",
            )
        return self.text(name)

    def first_of(self, names: Iterable[str]) -> str | None:
        """Returns the first of these columns that the row has."""
        return next((name for name in names if name in self.values), None)


def cell_text(value: Any) -> str:
    """Returns a value as text, which is empty if it is absent. A list of values is joined by spaces."""
    if value is None or value != value:  # NaN is how data frames write an empty cell
        return ""
    return " ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def read_rows(
    path: Path,
    columns: Collection[str] = (),
    *,
    line_column: str | None = None,
    unheaded: Sequence[str] = (),
    one_of: Sequence[str] = (),
    at_any_depth: Collection[str] = (),
    counted: bool = False,
) -> Iterator[Row]:
    """Yields the records of a JSONL, JSON, CSV, TSV, spreadsheet, Parquet or tagged file. Blank ones are skipped.

    `columns` are the names the caller knows. They locate the header below any title, and a column that
    differs from one only in case or spacing is given its spelling. Cells of a CSV stay strings.
    With `line_column`, a file of plain lines is read as that one column, with its repeats `counted` or not. With
    `unheaded`, a tab-separated file with no header, that many cells and an id in the first is read as those columns.
    A name with dots is a path into a record. A file that is one object, and has none of the columns `one_of`,
    gives the records that it wraps. Records with none of them give those inside that have one of `at_any_depth`.
    """
    known = {delimited.column_key(name): name for name in columns}
    spellings: dict[tuple[str, ...], list[str] | None] = {}
    paths = [name for name in dict.fromkeys(columns) if "." in name]
    records = _records(path, known.keys(), line_column, unheaded, counted)
    if one_of := one_of or ([line_column] if line_column else []):
        records = _inside_a_wrapper(path, records, one_of, columns, at_any_depth)
    for line, record in records:
        values = record
        if is_indexed := "_source" in record and is_hit(record):
            values = {name: record[name] for name in record if name in columns} | document_of(record)
        for name in paths:
            if name not in values and (found := _at(name, values, record)) is not None:
                values[name] = found
        names = tuple(values)
        if names not in spellings:
            if len(spellings) > _MOST_LAYOUTS:
                spellings.clear()
            spellings[names] = _respell(f"{path} line {line}", names, known, columns)
        if respelt := spellings[names]:
            values = dict(zip(respelt, values.values(), strict=True))
        yield Row(path, line, values, is_indexed)


def _at(path: str, *records: dict[str, Any]) -> Any:
    return next((found for record in records if (found := value_at(record, path)) not in (None, [])), None)


def _inside_a_wrapper(
    path: Path, records: NumberedRecords, one_of: Sequence[str], known: Collection[str], at_any_depth: Collection[str]
) -> NumberedRecords:
    keys, deep_keys = ({*map(delimited.column_key, names)} for names in (one_of, at_any_depth))

    def is_wanted(record: dict[str, Any]) -> bool:
        values = document_of(record) if is_hit(record) else record
        has_the_name = not keys.isdisjoint(map(delimited.column_key, values))
        return has_the_name or any(_at(name, values, record) is not None for name in one_of)

    start = list(islice(records, 2))
    if len(start) == 1 and (columnar := by_column(start[0][1], one_of, known)):
        return enumerate(columnar, 1)
    is_nested = deep_keys and not any(is_wanted(record) for _, record in start)
    if is_nested and (place := _only_place(path, start, deep_keys)):
        assume(f'{path}: the records are read from "{place}".')
        inside = _records_at(path, place, chain(start, records), deep_keys)
        return inside if len(start) > 1 else enumerate((record for _, record in inside), 1)
    if len(start) != 1:
        return chain(start, records)
    inner = unwrapped(start[0][1], is_wanted)
    return iter(start) if inner[0] is start[0][1] else enumerate(inner, 1)


def _only_place(path: Path, records: Iterable[tuple[int, dict[str, Any]]], keys: Collection[str]) -> str | None:
    """Returns the path at which these records hold others with one of the keys. Hits are read as hits instead."""
    places = {place for _, record in records for place, _ in records_with(record, keys)}
    if len(places) > 1:
        raise InputError(
            f"{path} has queries in several places: {listed(sorted(places))}.",
            "Name the path to those that are meant with --query-field.",
        )
    return next((place for place in places if "_source" not in place), None)


def _records_at(path: Path, place: str, records: NumberedRecords, keys: Collection[str]) -> NumberedRecords:
    elsewhere = Counter[str]()
    for line, record in records:
        for at, inner in records_with(record, keys):
            if at == place:
                yield line, inner
            else:
                elsewhere[at or "the top level"] += 1
    if elsewhere:
        assume(f"{path} has {count(elsewhere.total(), 'query')} in {listed(elsewhere)}. Such queries are left out.")


def list_in_a_cell(cell: str) -> Any:
    """Returns the list that a cell spells as JSON or pandas does, None if it is broken, or else the cell itself."""
    if not re.match(r"""\s*(\[\s*(["'{]|\]\s*$)|\{["']text["']:)""", cell):
        return cell
    with suppress(ValueError):
        return parse_json(cell)
    # NumPy prints no comma between texts, which Python would join.
    spelt = _PRINTED.sub(lambda part: f"{part[1]}{',' if part[2] else ''}" if part[1] else "", cell.strip())
    with suppress(ValueError, SyntaxError, RecursionError, TypeError):
        return ast.literal_eval(spelt)
    return None


def has_types(path: Path) -> bool:
    """Returns whether the file tells numbers and booleans from text, as JSON and Parquet do and a table does not."""
    if path.is_dir():  # its documents are text, whatever they look like
        return True
    if (container := container_of(path)) != "text":
        return container == "parquet"
    start = first_lines(path)
    return bool(start) and is_json(path, start)


def missing_column(path: Path, name: str, present: Iterable[str], remedy: str) -> InputError:
    names = leaves(present, in_lists=True) if isinstance(present, dict) else present
    has = listed((clip(column, 40) for column in names), 20)
    return InputError(f'{path} has no column "{name}" (it has: {has}).', remedy)


def without_unread_columns(
    rows: Iterable[Row], known: Collection[str], telling_words: Collection[str], remarks: Collection[str] = ()
) -> Iterator[Row]:
    """Yields the rows. Raises for a filled column that nothing reads, if its name shows that it was meant to be."""
    ignorable = {*known, *remarks}
    for row in rows:
        for name in row.values.keys() - ignorable:
            key = delimited.column_key(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
            misspelt = difflib.get_close_matches(key, known, n=1, cutoff=_MISSPELT)
            if not misspelt and set(key.split("_")).isdisjoint(telling_words):
                ignorable.add(name)
            elif row.text(name).strip():
                remedy = f'Did you mean "{misspelt[0]}"?' if misspelt else f"These are read: {listed(known, 20)}."
                raise InputError(
                    f'{row.where} has "{clip(name, 40)}", which nothing reads, so it would not be applied.',
                    f'{remedy} A column that is only a remark can be named "note".',
                )
        yield row


def refuse_duplicate_ids(path: Path, ids: Sequence[str], remedy: str) -> None:
    if len(set(ids)) < len(ids):
        repeated = [item for item, times in Counter(ids).items() if times > 1]
        raise InputError(f"{path} has {count(len(repeated), 'duplicate id')}: {listed(repeated, 10)}.", remedy)


def _respell(where: str, names: Sequence[str], known: dict[str, str], exact: Collection[str]) -> list[str] | None:
    """Returns the names in the caller's spelling, or None if they are already spelt that way."""
    respelt = []
    for name in names:
        spelling = name if name in exact else known.get(delimited.column_key(name), name)
        respelt.append(name if spelling in names else spelling)
    if len(set(respelt)) < len(respelt):
        raise InputError(f"{where} has two columns with nearly one name: {listed(names, 20)}.", "Rename one.")
    return None if respelt == list(names) else respelt


def _records(
    path: Path, known: Collection[str], line_column: str | None, unheaded: Sequence[str], counted: bool
) -> NumberedRecords:
    container, suffix = container_of(path), suffix_of(path)
    if container == "parquet":
        return parquet_rows(path)
    if container == "spreadsheet":
        return delimited.spreadsheet(path, known)
    start = first_lines(path)
    if not start:
        return iter(())
    if is_json(path, start):
        is_one_document = suffix == ".json" or starts_json_document(start[0])
        has_a_record_a_line = is_json_object(start[0]) and (len(start) > 1 or suffix != ".json")
        return (json_lines if has_a_record_a_line or not is_one_document else json_document)(path, line_column)
    # A cell of a table may hold markup on lines of its own.
    head = start[:1] if suffix in (".csv", ".tsv") or delimited.has_header(start, known) else start
    if is_feed(start):
        return feed_records(path, known)
    if suffix in (".xml", ".sgml") or is_markup(head):
        return markup_records(path)
    if is_smart(head):
        return smart_records(path)
    if suffix in (".yaml", ".yml"):
        raise InputError(f"{path} is YAML, which is not read.", "Convert it to JSON.")
    if unheaded and delimited.is_unheaded(start, known, len(unheaded)):
        return delimited.unheaded(path, unheaded)
    if suffix in (".csv", ".tsv") or line_column is None or delimited.has_header(start, known):
        return delimited.delimited(path, start, known)
    return plain_lines(path, start, line_column, counted=counted)


def first_lines(path: Path) -> list[str]:
    """Returns the lines from which a text file's layout is told."""
    lines = read_lines(path, whole_document=suffix_of(path) == ".json")
    return list(islice(filter(str.strip, lines), delimited.SAMPLE_ROWS))


def is_json(path: Path, start: Sequence[str]) -> bool:
    is_named_so = suffix_of(path) in (".json", ".jsonl", ".ndjson")
    return is_named_so or is_json_object(start[0]) or starts_json_document(start[0])
