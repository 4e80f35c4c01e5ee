"""What some rows of a corpus share: a column's value, a stretch of the file, or a shard."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from searchproof.analysis.corpus import CorpusIndex
from searchproof.core.gates import nearly_all
from searchproof.core.report import Finding
from searchproof.core.wording import count, percent
from searchproof.diagnosis.columns import CaseColumn, columns_of
from searchproof.diagnosis.slices import (
    NO_VALUE,
    Family,
    Numbers,
    Outcomes,
    Slice,
    find_slices,
    worst_ranges,
    worst_remainders,
)

_MOST_SHARDS = 64
_OF_ONE_SHARD = 0.4  # of the failures; two shards may be down at once
_ENDING_NUMBER = re.compile(r"(?<![0-9])[0-9]{1,15}$")


class RowSlices:
    """The slices of cases by their rows. `rows` has each case's row, or `NO_VALUE`."""

    def __init__(self, index: CorpusIndex, rows: Numbers, sections: Sequence[str | None] | None = None) -> None:
        """`sections` are the cases' own, for those that name one."""
        self._index, self._rows, self._sections = index, rows, sections

    @property
    def families(self) -> list[Family]:
        return [self.by_column, self.by_position, self.by_remainder]

    def by_column(self, outcomes: Outcomes) -> Iterator[Slice]:
        for column in self.columns:
            yield from (replace(found, tried=found.tried * len(self.columns)) for found in column.slices(outcomes))

    def by_position(self, outcomes: Outcomes) -> Iterator[Slice]:
        """Yields ranges of sections and of rows. In the facts, both count from 1."""
        sections = self._index.sections
        for _, _, mask, tried in (
            worst_ranges(outcomes, self.section_numbers, inner=True) if sections.are_ordered else ()
        ):
            start, end = int(self.section_numbers[mask].min()), int(self.section_numbers[mask].max())
            where, rows = sections.cite_range(start, end), self._rows[mask]
            names = [sections.name_at(start), sections.name_at(end)]
            facts = {"by": "section", "first": start, "last": end, "names": names}
            if (rows != NO_VALUE).all() and (self._rows[~mask] < rows.min()).all():
                where += f", past row {rows.min():,}"
                facts["past_row"] = int(rows.min())
            yield Slice(f"lies in {where}", f"lie in {where}", mask, tried, facts)
        for first, last, mask, tried in worst_ranges(outcomes, self._rows, inner=True):
            if last is None:
                where = f"past row {first:,}"
            elif first is None:
                where = f"in the first {last + 1:,} rows"
            else:
                where = f"in rows {first + 1:,} to {last + 1:,}"
            bounds = {"first": None if first is None else first + 1, "last": None if last is None else last + 1}
            yield Slice(f"is {where}", f"are {where}", mask, tried, {"by": "row", **bounds})

    def by_remainder(self, outcomes: Outcomes) -> Iterator[Slice]:
        """Yields every nth row of the file, and every nth id. Those are the two usual ways to assign rows to shards."""
        for divisor, remainder, mask in worst_remainders(outcomes, self._rows, _MOST_SHARDS, share=_OF_ONE_SHARD):
            how = f"one of rows {', '.join(str(remainder + 1 + turn * divisor) for turn in range(3))} and so on"
            how += f", one row in {divisor}"
            facts = {"by": "remainder", "divisor": divisor, "value": remainder}
            yield Slice(f"is {how}", f"are each {how}", mask, _MOST_SHARDS * divisor, facts)
        for divisor, remainder, mask in worst_remainders(outcomes, self._id_numbers, _MOST_SHARDS, share=_OF_ONE_SHARD):
            how = f"an id whose number leaves {remainder} when divided by {divisor}"
            facts = {"by": "id-remainder", "divisor": divisor, "value": remainder}
            yield Slice(f"has {how}", f"have {how}", mask, _MOST_SHARDS * divisor, facts)

    @cached_property
    def section_numbers(self) -> Numbers:
        """The position of each case's section among all the sections."""
        by_row, own = self._index.row_sections, self._sections or [None] * len(self._rows)
        sections = [
            section or (by_row[row] if by_row and row != NO_VALUE else "")
            for section, row in zip(own, self._rows.tolist(), strict=True)
        ]
        positions = {section: self._index.sections.place(section) for section in set(sections)}
        known = {section: position for section, position in positions.items() if position is not None}
        return np.fromiter((known.get(section, NO_VALUE) for section in sections), np.int64)

    @cached_property
    def columns(self) -> list[CaseColumn]:
        return columns_of(self._other_cells(), len(self._rows), "column")

    def _other_cells(self) -> Iterator[tuple[list[int], dict[str, Any]]]:
        corpus = self._index.corpus
        if corpus is None:
            return
        covered = {corpus.id_field, corpus.source.text_field}
        if self._index.sections.are_ordered:  # they have ranges of their own
            covered.add(corpus.source.section_field or "section")
        columns = {name: corpus.required(name) for name in corpus.names if name not in covered}
        for case, row in enumerate(self._rows.tolist() if columns else ()):
            if row != NO_VALUE:
                yield [case], {name: column.written[row] for name, column in columns.items()}

    @cached_property
    def _id_numbers(self) -> Numbers:
        found = (row != NO_VALUE and _ENDING_NUMBER.search(self._index.ids[row]) for row in self._rows.tolist())
        return np.fromiter((int(match[0]) if match else NO_VALUE for match in found), np.int64)


def traits_of_rows(
    index: CorpusIndex, ids: Collection[str], others: Collection[str], changes: Mapping[str, Collection[str]]
) -> list[Finding]:
    """Returns what these rows share, and the others lack. `changes` has the rows that are new, and those edited."""
    marked = {index.row_of[row] for row in ids if row in index.row_of}
    rows = np.array(sorted(marked.union(index.row_of[row] for row in others if row in index.row_of)), np.int64)
    outcomes = Outcomes(np.isin(rows, list(marked)), np.ones(len(rows), np.bool_))

    def by_change(_: Outcomes) -> Iterator[Slice]:
        groups = {**changes, " or ".join(changes): [row for group in changes.values() for row in group]}
        for how, group in groups.items():
            mask = np.isin(rows, [index.row_of[row] for row in group if row in index.row_of])
            one, many = ("is", "are") if how == "new" else ("was", "were")
            said = f"{how} since the recording"
            yield Slice(f"{one} {said}", f"{many} {said}", mask, len(groups), {"by": "change", "value": how})

    found = list(find_slices(outcomes, [by_change, *RowSlices(index, rows).families]))
    # A column such as a date may part the rows more cleanly. That all of them have changed points at the indexer.
    if not any(one.facts["by"] == "change" for one in found):
        changed = islice(find_slices(outcomes, [by_change]), 1)
        found[:0] = [one for one in changed if nearly_all(outcomes.facts(one)["failed"], len(marked))]
    return [trait_finding(one, outcomes, f"affected {index.noun}", f"{index.noun}s") for one in found]


def trait_finding(found: Slice, outcomes: Outcomes, noun: str, unit: str = "cases") -> Finding:
    """`noun` is what one failure is called, and `unit` what it is counted among."""
    facts, total = outcomes.facts(found), int(outcomes.failing.sum())
    claim = (
        f"{facts['failed']:,} of the {count(total, noun, noun + ('es' if noun.endswith('s') else 's'))} {found.many}"
    )
    if facts["failed"] == total:
        claim = f"Every {noun} {found.one}"
    message = (
        f"{claim}. They are {percent(facts['failed'] / facts['cases'])} of the {facts['cases']:,} such {unit}, "
        f"against {percent(facts['other_failed'] / facts['others'])} of the rest."
    )
    return Finding("shared-trait", message, data=facts | {"they": found.many})
