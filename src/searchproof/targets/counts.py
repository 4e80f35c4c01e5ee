"""Reads the counts that a reply has beside its hits: the total, and the facets."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from msgspec import structs

from searchproof.core.filters import is_number
from searchproof.core.jsonpath import DOTTED, finder
from searchproof.core.search import Answer, Facets, Total, as_text
from searchproof.targets.options import TargetOptions

_TOTAL_NAME = re.compile(
    r"(estimated|approx\w*)?_?(total(_?(count|hits|results|items|matches|found))?"
    r"|(nb|num|n)_?(hits|found|results|matches)|(result|hit|match)s?_?count|found|count)",
    re.IGNORECASE,
)
_FACETS_NAME = re.compile(r"facets?(_?(counts|distribution|results))?|aggregations|aggs|refinements", re.IGNORECASE)
_HOLDERS = ("meta", "metadata", "pagination", "paging", "page", "info", "data", "hits", "response")
_WRITTEN_TOTAL = re.compile(r"\s*(?P<about>~|about )?\s*(?P<digits>\d[\d, ]*)(?P<plus>\+)?\s*", re.IGNORECASE)
_GUESSED, _EXACT = re.compile("estimat|approx", re.IGNORECASE), re.compile("exact|exhaustive", re.IGNORECASE)
_BOUNDED = re.compile("lower_?bound|at_?least|capped", re.IGNORECASE)
# What engines and APIs call a facet's name, its list, and in that a value and its count.
_NAMES, _LISTS = ("field_name", "field", "name", "key", "attribute", "id"), ("buckets", "counts", "values", "options")
_VALUES, _COUNTS = ("key_as_string", "value", "val", "key", "name", "label", "id"), ("count", "doc_count", "hits", "n")


class CountsReader:
    def __init__(self, options: TargetOptions) -> None:
        self._total, self._facets = options.total, options.facets
        self._find_total = finder(options.total) if options.total else None
        self._find_facets = finder(options.facets) if options.facets else None
        # What says that a total is not exact stands beside it.
        is_dotted = options.total and DOTTED.fullmatch(options.total)
        self._beside_total = finder(options.total.rpartition(".")[0] or "$") if options.total and is_dotted else None

    def added_to(self, answer: Answer, reply: Any, own_total: Total | None = None) -> Answer:
        """`own_total` is the one that an engine's adapter has read."""
        total, facets = own_total, None
        if self._find_total:
            beside = self._beside_total(reply) if self._beside_total else []
            total = _total(next(iter(self._find_total(reply)), None), str(self._total), next(iter(beside), None))
        if self._find_facets:
            facets = facets_in(next(iter(self._find_facets(reply)), None))
        read = {"total": self._total or own_total, "facets": self._facets}
        unread = tuple(pair for pair in counts_in(reply) if not read[pair[0]])
        if total is None and facets is None and not unread:
            return answer
        return structs.replace(answer, total=total, facets=facets, unread=unread)


def counts_in(reply: Any, path: str = "$") -> Iterator[tuple[str, str]]:
    """Yields "total" or "facets" with its path, for each part of a reply that looks like one."""
    if type(reply) is not dict:
        return
    for name, part in _likely_parts(tuple(reply)):
        value, below = reply[name], f"{path}.{name}"
        if part == "holder":
            yield from counts_in(value, below) if path == "$" else ()
        elif _total(value, name, None) if part == "total" else facets_in(value):
            yield part, below


@lru_cache(256)
def _likely_parts(names: tuple[Any, ...]) -> list[tuple[str, str]]:
    """Replies have few shapes, and this is asked of every one."""
    tests: dict[str, Callable[[str], object]] = {
        "total": _TOTAL_NAME.fullmatch,
        "facets": _FACETS_NAME.fullmatch,
        "holder": _HOLDERS.__contains__,
    }
    return [(name, part) for part, test in tests.items() for name in names if isinstance(name, str) and test(name)]


def _total(value: Any, path: str, beside: Any) -> Total | None:
    """A total is exact unless its own name, its spelling or the object that it is in says otherwise."""
    if isinstance(value, Mapping):
        value, beside = value.get("value"), value
    written = _WRITTEN_TOTAL.fullmatch(as_text(value)) if isinstance(value, str) or is_number(value) else None
    if written is None:
        return None
    hits = int(re.sub(r"\D", "", written["digits"]))
    neighbours = beside.items() if isinstance(beside, Mapping) else ()
    flags_on = " ".join(str(name) for name, flag in neighbours if flag is True)
    flags_off = " ".join(str(name) for name, flag in neighbours if flag is False)
    relation = " ".join(str(part) for name, part in neighbours if "relation" in str(name).lower())
    claims = f"{path} {flags_on} {relation}"
    if written["plus"] or relation == "gte" or _BOUNDED.search(claims):
        return Total(hits, "at-least")
    is_guessed = written["about"] or _GUESSED.search(claims) or _EXACT.search(flags_off)
    return Total(hits, "estimate" if is_guessed else "exact")


def facets_in(part: Any) -> Facets | None:
    """Reads a mapping of facets by name, or a list in which each facet has its name. Others, such as ranges of
    prices, are left out.
    """
    if isinstance(part, list):
        part = {name: one for one in part if isinstance(one, Mapping) and (name := _first(one, _NAMES)) is not None}
    if not isinstance(part, Mapping):
        return None
    part = part.get("facet_fields", part)  # Solr
    read = {as_text(name): _counts(facet) for name, facet in part.items()}
    return {name: counts for name, counts in read.items() if counts is not None}


def _counts(facet: Any) -> dict[str, int] | None:
    if isinstance(facet, Mapping):
        inner = next((facet[name] for name in _LISTS if isinstance(facet.get(name), list | Mapping)), None)
        if inner is not None:
            return _counts(inner)
        pairs: list[Any] = list(facet.items())
    elif not isinstance(facet, list | tuple):
        return None
    elif all(isinstance(entry, Mapping) for entry in facet):
        pairs = [(_first(entry, _VALUES), _first(entry, _COUNTS)) for entry in facet]
    elif all(isinstance(entry, list | tuple) and len(entry) == 2 for entry in facet):
        pairs = list(facet)
    else:  # Solr lists each value and then its count
        pairs = list(zip(facet[::2], facet[1::2], strict=False))
        pairs = [(value, times) for value, times in pairs if value is not None]  # `facet.missing` counts under null
    are_counts = all(value is not None and is_number(times) and times % 1 == 0 for value, times in pairs)
    return {as_text(value): int(times) for value, times in pairs} if are_counts else None


def _first(entry: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    return next((entry[name] for name in names if entry.get(name) is not None), None)
