"""The fields of a shard's items, kept so that a filter can select places in its graph."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from searchproof.core.fields import members
from searchproof.core.filters import in_range, is_number, is_range
from searchproof.core.search import as_text


class FieldCondition(NamedTuple):
    """A field must have one of these values, or else be within these bounds."""

    field: str
    values: frozenset[str] = frozenset()
    bounds: frozenset[tuple[str, float]] = frozenset()


def conditions_of(wanted: Mapping[str, Any] | None) -> frozenset[FieldCondition]:
    return frozenset(
        FieldCondition(field, bounds=frozenset(value.items()))
        if is_range(value)
        else FieldCondition(field, values=frozenset(map(as_text, members(value))))
        for field, value in (wanted or {}).items()
    )


class FieldIndex:
    def __init__(self) -> None:
        self._by_text: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._by_number: defaultdict[str, defaultdict[float, list[int]]] = defaultdict(lambda: defaultdict(list))

    def add(self, place: int, fields: Mapping[str, Any]) -> None:
        for field, value in _flattened(fields):
            self._by_text[field, as_text(value)].append(place)
            if is_number(value):
                self._by_number[field][value].append(place)

    def places(self, condition: FieldCondition) -> list[int]:
        if bounds := dict(condition.bounds):
            numbers = self._by_number.get(condition.field, {}).items()
            return [place for number, places in numbers if in_range(number, bounds) for place in places]
        return [place for value in condition.values for place in self._by_text.get((condition.field, value), ())]


def _flattened(fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yields each plain value with its dotted path. A list gives each of its members."""
    pending = list(fields.items())
    while pending:
        path, value = pending.pop()
        if isinstance(value, Mapping):
            pending += [(f"{path}.{name}", inner) for name, inner in value.items()]
        else:
            yield from ((path, member) for member in members(value))
