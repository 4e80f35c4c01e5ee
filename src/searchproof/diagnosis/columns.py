"""Slices by the corpus's own columns, and by the cases' parameters. Only numbers and dates have ranges."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from searchproof.analysis.ordered import EMPTY, labels_of, position_of
from searchproof.core.wording import clip
from searchproof.diagnosis.slices import NO_VALUE, Numbers, Outcomes, Slice, best_groups, worst_ranges

_MOST_VALUES = 20_000  # a column with more has no value that many rows share
_LONGEST = 80


class CaseColumn:
    """The value that each case has in one column. A case with a list has each of its members."""

    def __init__(self, name: str, cases: int, by: str) -> None:
        self.name, self._by, self._size = name, by, cases
        self._codes: dict[str, int] = {}
        self._cases: list[int] = []
        self._values: list[int] = []
        self.is_useful = True

    def add(self, cases: Iterable[int], value: Any) -> None:
        for label in labels_of(value):
            if len(label) > _LONGEST or isinstance(value, dict):
                self.is_useful = False
            elif len(self._codes) >= _MOST_VALUES and label not in self._codes:
                if (position := position_of(self.name, label)) is None:
                    self.is_useful = False
                label = position[:10] if isinstance(position, str) else f"{position or 0:.3g}"
            if not self.is_useful:
                return
            code = self._codes.setdefault(label, len(self._codes))
            for case in cases:
                self._cases.append(case)
                self._values.append(code)

    def slices(self, outcomes: Outcomes) -> Iterator[Slice]:
        cases, values, labels = np.asarray(self._cases), np.asarray(self._values), list(self._codes)
        for code, mask in best_groups(outcomes, cases, values):
            facts = {"by": self._by, "field": self.name, "value": labels[code]}
            what = f"no {self.name}" if labels[code] == EMPTY else f"{self.name} = {clip(labels[code], 60)}"
            yield Slice(f"has {what}", f"have {what}", mask, max(10, len(labels)), facts)
        positions = {code: position_of(self.name, label) for label, code in self._codes.items() if label != EMPTY}
        kinds = {isinstance(position, str) for position in positions.values()}
        if len(positions) > 2 and None not in positions.values() and len(kinds) == 1:
            yield from self._ranges(outcomes, sorted(positions, key=lambda code: positions[code] or 0), cases, values)

    def _ranges(self, outcomes: Outcomes, in_order: list[int], cases: Numbers, values: Numbers) -> Iterator[Slice]:
        labels, place_of = list(self._codes), np.full(len(self._codes), NO_VALUE)
        place_of[in_order] = np.arange(len(in_order))
        places = np.full(self._size, NO_VALUE)
        places[cases] = place_of[values]
        for first, last, mask, tried in worst_ranges(outcomes, places, inner=True):
            low, high = (None if place is None else labels[in_order[place]] for place in (first, last))
            bounds = [f"from {low}"] if low else []
            bounds += [f"up to {high}"] if high else []
            what = f"{self.name} {' '.join(bounds)}"
            facts: dict[str, Any] = {"by": self._by, "field": self.name}
            facts |= {"first": low and position_of(self.name, low), "last": high and position_of(self.name, high)}
            yield Slice(f"has {what}", f"have {what}", mask, tried, facts)


def columns_of(rows: Iterable[tuple[list[int], Mapping[str, Any]]], cases: int, by: str) -> list[CaseColumn]:
    """Makes the columns from each row, and the cases that it is of."""
    columns: dict[str, CaseColumn] = {}
    for its_cases, row in rows:
        for name, value in row.items():
            if name not in columns:
                columns[name] = CaseColumn(name, cases, by)
            if columns[name].is_useful:
                columns[name].add(its_cases, value)
    return [column for column in columns.values() if column.is_useful]
