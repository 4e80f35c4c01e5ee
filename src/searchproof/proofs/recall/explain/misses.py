"""The cases that missed, and where each case's row lies, as arrays for the diagnosis to work on."""

from array import array
from collections.abc import Sequence
from copy import copy
from functools import cached_property

import numpy as np

from searchproof.core.gates import nearly_all
from searchproof.core.words import words
from searchproof.diagnosis.columns import CaseColumn, columns_of
from searchproof.diagnosis.row_traits import RowSlices
from searchproof.diagnosis.slices import NO_VALUE, Mask, Numbers
from searchproof.proofs.recall.explain.quoting import wanted_text
from searchproof.proofs.recall.scoring import Results


class Misses:
    """A miss is a case with a whole answer, and no right hit among the first `top`."""

    def __init__(self, results: Results, top: int) -> None:
        self.results, self.top = results, top
        self.answered: Mask = results.answered
        self.mask: Mask = self.answered & ~results.within(top)
        self.numbers: Numbers = np.flatnonzero(self.mask)

    def narrowed(self, mask: Mask, among: Mask) -> "Misses":
        """Returns only these misses, to be compared with these cases."""
        misses = copy(self)
        misses.mask, misses.answered, misses.numbers = mask, among & self.answered, np.flatnonzero(mask)
        return misses

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def rows(self) -> Numbers:
        """The corpus row of each case, counted from 0, or NO_VALUE."""
        row_of = self.results.index.row_of
        return np.fromiter((row_of.get(case.row or "", NO_VALUE) for case in self.results.cases), np.int64)

    @cached_property
    def by_row(self) -> RowSlices:
        return RowSlices(self.results.index, self.rows, [case.section for case in self.results.cases])

    @cached_property
    def parameters(self) -> list[CaseColumn]:
        """The cases' parameters that are no column of the corpus."""
        cases, named = self.results.cases, {column.name for column in self.by_row.columns}
        params = (([n], case.params) for n, case in enumerate(cases) if case.params)
        return [column for column in columns_of(params, len(cases), "parameter") if column.name not in named]

    @cached_property
    def behaviors(self) -> Numbers:
        """A number from 0 for each case's behaviour."""
        known: dict[str | None, int] = {}
        return np.fromiter((known.setdefault(case.behavior, len(known)) for case in self.results.cases), np.int64)

    @cached_property
    def lengths(self) -> Numbers:
        """The number of words in what each case wants."""
        known = self.rows != NO_VALUE
        lengths = np.zeros(len(known), np.int64)
        lengths[known] = np.asarray(self.results.index.lengths)[self.rows[known]]
        for n in np.flatnonzero(~known).tolist():
            lengths[n] = len(words(wanted_text(self.results, n) or self.results.cases[n].query))
        return lengths

    @cached_property
    def characters(self) -> Numbers:
        return np.fromiter((len(wanted_text(self.results, n)) for n in range(len(self.mask))), np.int64)


def hardly_any_found(misses: Misses) -> bool:
    results = misses.results
    return len(results.cases) > 10 and nearly_all((~results.within(results.k)).sum(), len(results.cases))


def case_numbers(numbers: Sequence[int] | Numbers) -> Sequence[int]:
    """Returns the numbers as a finding keeps them. A million take four megabytes."""
    return array("i", np.asarray(numbers, np.int32).tobytes())
