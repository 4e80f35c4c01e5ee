"""Cuts an answer down to what the contract holds: `select`, then `ignore`."""

from typing import Any

from msgspec import UNSET, structs

from searchproof.core import jsonpath
from searchproof.core.jsonpath import DOTTED
from searchproof.proofs.contract.golden import Record
from searchproof.proofs.contract.ranking import hit_lists
from searchproof.proofs.contract.suites import Suite

ERROR_PATH = "$.error"  # how `ignore` names the wording of an error


def select(value: Any, path: str | None) -> Any:
    """The one value at a path, or the list of those at a path that can match many."""
    if path is None:
        return value
    found = jsonpath.finder(path)(value)
    if DOTTED.fullmatch(path) or jsonpath.parse(path).singular_query():
        return found[0] if found else UNSET
    return found


def without_ignored(record: Record, suite: Suite) -> Record:
    """Works in place. Doing it twice changes nothing, so a new `ignore` applies to older records too."""
    if not suite.ignore:
        return record
    if record.error is not UNSET:
        if ERROR_PATH in suite.ignore:
            return structs.replace(record, error=None)
        _remove(record.error, suite.ignore)
    lists = hit_lists(record.result, suite.ranking) if record.tied and suite.ranking else []
    for hits in lists[:1]:
        hits += record.tied  # for a moment, so that the paths reach them
    if record.result is not UNSET:
        _remove(record.result, suite.ignore)
    for hits in lists[:1]:
        del hits[-len(record.tied) :]
    return record


def _remove(document: Any, paths: tuple[str, ...]) -> None:
    for path in paths:
        for parent, key in _matches(document, path):
            if isinstance(parent, dict):
                parent.pop(key, None)
            elif isinstance(parent, list) and isinstance(key, int):
                parent[key] = None  # removing it would move its neighbours


def _matches(document: Any, path: str) -> list[tuple[Any, Any]]:
    """Each match as its container and its key there."""
    if DOTTED.fullmatch(path):
        above, _, key = path.rpartition(".")
        return [(parent, key) for parent in jsonpath.finder(above)(document)]
    matches = []
    for node in jsonpath.parse(path).finditer(document):
        parent = document
        for step in node.location[:-1]:
            parent = parent[step]
        matches.append((parent, node.location[-1]))
    return matches
