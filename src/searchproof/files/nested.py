"""Finds the records inside JSON: under Elasticsearch's `_source`, in a wrapping object, or column by column."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from searchproof.core.fields import value_at
from searchproof.files.delimited import column_key

Record = dict[str, Any]

_BESIDE_SOURCE = ("sort", "fields", "highlight", "found")  # the keys of a hit that do not start with _


def holds_objects(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(holds_objects, value)))


def is_hit(record: Mapping[str, Any]) -> bool:
    """Returns whether the record is a document as Elasticsearch and OpenSearch give it, inside `_source`."""
    return isinstance(record.get("_source"), dict) and all(
        name.startswith("_") or name in _BESIDE_SOURCE for name in record
    )


def document_of(hit: Mapping[str, Any]) -> dict[str, Any]:
    return {"_id": hit["_id"], **hit["_source"]} if "_id" in hit else dict(hit["_source"])


def unwrapped(record: Record, is_wanted: Callable[[Record], bool]) -> list[Record]:
    """Returns the records that a file's only object wraps, as an API's reply does, or else that object itself."""
    if is_wanted(record):
        return [record]
    lists = list(_lists_of_objects(record))
    if len(lists) > 1:
        lists = [records for records in lists if is_wanted(records[0])]
    if len(lists) != 1:
        return [record]
    return lists[0] if len(lists[0]) > 1 else unwrapped(lists[0][0], is_wanted)


def by_column(document: Record, names: Sequence[str], known: Collection[str]) -> list[Record]:
    """Returns the records of an object that holds each column whole: as a list, or by id as pandas and LlamaIndex do.

    It is such an object only if it has one of these `names`, or their plural, with texts in it.
    """
    columns = {_singular(name, known): cells for name, cells in document.items() if isinstance(cells, list | dict)}
    is_one_list = len(document) == 1 and isinstance(only := next(iter(document.values())), list)
    if is_one_list and columns.keys().isdisjoint(names):  # whatever it is called, nothing else can be meant
        columns = {names[0]: only}
    columns |= {name: cells for name in names if "." in name and isinstance(cells := value_at(document, name), list)}
    name = next((name for name in names if columns.get(name)), None)
    if name is None:
        return []
    cells = columns[name]
    if isinstance(cells, dict):
        ids = cells.keys()
        keyed = {other: part for other, part in columns.items() if isinstance(part, dict) and part.keys() == ids}
        records = [{"id": key} | {other: part[key] for other, part in keyed.items()} for key in ids]
        return records if all(isinstance(cell, str) for cell in cells.values()) else []
    alike = {other: part for other, part in columns.items() if isinstance(part, list) and len(part) == len(cells)}
    records = [dict(zip(alike, values, strict=True)) for values in zip(*alike.values(), strict=True)]
    has_texts = any(isinstance(cell, str) for cell in cells)
    return [record[name] if isinstance(record[name], dict) else record for record in records] if has_texts else []


def records_with(record: Record, keys: Collection[str], at: str = "") -> Iterator[tuple[str, Record]]:
    """Yields each record, at any depth, that has a text under one of these keys, with the path to it."""
    if any(isinstance(value, str) and column_key(name) in keys for name, value in record.items()):
        yield at.removesuffix("."), record
        return
    for name, value in record.items():
        if isinstance(value, dict):  # a part of this record, so what stands beside it belongs to it too
            beside = {other: part for other, part in record.items() if other != name}
            for path, inner in records_with(value, keys, f"{at}{name}."):
                yield path, (beside | inner if inner is value else inner)
        elif isinstance(value, list):
            for member in filter(lambda member: isinstance(member, dict), value):
                yield from records_with(member, keys, f"{at}{name}.")


def _singular(name: str, known: Collection[str]) -> str:
    spellings = (name, column_key(name), re.sub(r"ies$", "y", name.lower()), name.lower().removesuffix("s"))
    if name == "corpus" and name not in known:  # as LlamaIndex calls its texts
        return "text"
    return next((spelling for spelling in spellings if spelling in known), name)


def _lists_of_objects(record: Record) -> Iterator[list[Record]]:
    for value in record.values():
        if isinstance(value, dict):
            yield from _lists_of_objects(value)
        elif isinstance(value, list) and value and all(isinstance(member, dict) for member in value):
            yield value
