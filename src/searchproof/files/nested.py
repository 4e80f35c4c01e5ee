"""Finds values inside JSON records: under Elasticsearch's `_source`, or in a wrapping object."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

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


def unwrapped(record: dict[str, Any], is_wanted: Callable[[dict[str, Any]], bool]) -> list[dict[str, Any]]:
    """Returns the records that a file's only object wraps, as an API's reply does, or else that object itself."""
    if is_wanted(record):
        return [record]
    lists = list(_lists_of_objects(record))
    if len(lists) > 1:
        lists = [records for records in lists if is_wanted(records[0])]
    if len(lists) != 1:
        return [record]
    return lists[0] if len(lists[0]) > 1 else unwrapped(lists[0][0], is_wanted)


def _lists_of_objects(record: dict[str, Any]) -> Iterator[list[dict[str, Any]]]:
    for value in record.values():
        if isinstance(value, dict):
            yield from _lists_of_objects(value)
        elif isinstance(value, list) and value and all(isinstance(member, dict) for member in value):
            yield value
