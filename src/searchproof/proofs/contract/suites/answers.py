"""Applies a suite's `select`, `ignore` and `ranking` to an answer."""

from collections.abc import Sequence
from typing import Any

from msgspec import UNSET, structs

from searchproof.analysis.ranking import Entry, entries_of
from searchproof.analysis.ties import Ties
from searchproof.config.contract import RankingRule
from searchproof.core import jsonpath
from searchproof.core.fields import value_at
from searchproof.core.filters import is_number
from searchproof.core.jsonpath import DOTTED, finder
from searchproof.core.search import as_text
from searchproof.proofs.contract.store.golden import GoldenRecord
from searchproof.proofs.contract.suites.suite import Suite

SORT = "sort"
ERROR_PATH = "$.error"  # how `ignore` names the wording of an error


def hit_lists(result: Any, rule: RankingRule) -> list[list[Any]]:
    """Returns the lists that the rule's `hits` path matches."""
    if not isinstance(result, dict | list):
        return []
    return [found for found in finder(rule.hits.removesuffix("[*]"))(result) if isinstance(found, list)]


def entries(hits: Sequence[Any], rule: RankingRule) -> list[Entry] | None:
    """Reads hits that are objects, (id, score) pairs or bare ids. Returns None if one of them has no id.

    A list under an object's `sort` is its sort values, as the short form and Elasticsearch write them.
    """
    parsed = []
    for hit in hits:
        if isinstance(hit, dict):
            hit_id, score = _field(hit, rule.id), _field(hit, rule.score)
        elif isinstance(hit, list):
            hit_id, score = [*hit, None, None][:2]
        else:
            hit_id, score = hit, None
        if hit_id is None or isinstance(hit_id, dict | list):
            return None
        sort = tuple(hit[SORT]) if isinstance(hit, dict) and isinstance(hit.get(SORT), list) else ()
        parsed.append((as_text(hit_id), score if is_number(score) else None, hit, sort))
    return entries_of(parsed)


def ranked(record: GoldenRecord, rule: RankingRule) -> list[Entry] | None:
    """Returns the record's ranking, or None if it has none."""
    lists = [] if record.refused else hit_lists(record.result, rule)
    return entries(lists[0], rule) if lists else None


def ties_of(rule: RankingRule, *, true_ties: bool = False) -> Ties:
    """`true_ties` is what the target says, which the rule overrides."""
    return Ties(rule.tolerance, rule.relative_tolerance, true_ties if rule.true_ties is None else rule.true_ties)


def score_path(hit: Any, rule: RankingRule) -> str:
    """Returns the path from a hit to its score."""
    if isinstance(hit, list):
        return "[1]"
    return rule.score[1:] if rule.score.startswith("$") else f".{rule.score}"


def _field(hit: dict[str, Any], name: str) -> Any:
    """Returns the field that `name` gives as a key, a dotted path or a JSONPath."""
    if name in hit:
        return hit[name]
    if name.startswith("$"):
        return next(iter(finder(name)(hit)), None)
    return value_at(hit, name)


def select(value: Any, path: str | None) -> Any:
    """Returns the value at a path. If the path can match many values, returns the list of matches."""
    if path is None:
        return value
    found = jsonpath.finder(path)(value)
    if DOTTED.fullmatch(path) or jsonpath.parse(path).singular_query():
        return found[0] if found else UNSET
    return found


def without_ignored(record: GoldenRecord, suite: Suite) -> GoldenRecord:
    """Removes the ignored fields, in place. It is safe to repeat, so a new `ignore` also applies to older records."""
    if not suite.ignore:
        return record
    if record.error is not UNSET:
        if ERROR_PATH in suite.ignore:
            return structs.replace(record, error=None)
        _remove(record.error, suite.ignore)
    lists = hit_lists(record.result, suite.ranking) if record.tied and suite.ranking else []
    if lists:
        # The tied hits join the ranking for a moment, so that the same paths reach them.
        lists[0].extend(record.tied)
        _remove(record.result, suite.ignore)
        del lists[0][-len(record.tied) :]
    elif record.result is not UNSET:
        _remove(record.result, suite.ignore)
    return record


def _remove(document: Any, paths: tuple[str, ...]) -> None:
    for path in paths:
        for parent, key in _matches(document, path):
            if isinstance(parent, dict):
                parent.pop(key, None)
            elif isinstance(parent, list) and isinstance(key, int):
                parent[key] = None  # removing it would move its neighbours


def _matches(document: Any, path: str) -> list[tuple[Any, Any]]:
    """Returns the container and the key of each match."""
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
