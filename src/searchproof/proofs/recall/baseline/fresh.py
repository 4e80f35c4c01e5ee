"""The rows that a baseline has no case for: new and edited ones, and those that its budget had no room for.

They are asked by today's words, and held to its standard.
"""

from collections.abc import Collection, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from searchproof.analysis.churn import Churn
from searchproof.analysis.matching import TOP
from searchproof.core.report import Finding, Gate, Verdict
from searchproof.core.rng import evenly
from searchproof.core.stats import fisher_p_value
from searchproof.core.wording import count
from searchproof.diagnosis.absence import RowFinder
from searchproof.diagnosis.experiments import Experiments, NoMoreExperiments
from searchproof.diagnosis.trials import Trials
from searchproof.proofs.recall.baseline.file import Baseline
from searchproof.proofs.recall.cases.case import Case, Plan
from searchproof.proofs.recall.explain.misses import case_numbers
from searchproof.proofs.recall.explain.quoting import examples
from searchproof.proofs.recall.scoring import UNKNOWN, Results

UNRECORDED = "unrecorded"
_BY_CHANCE = 0.001  # a gate makes this test for several groups and proofs, every day
_ROWS_LOOKED_FOR, _OLD_ROWS_LOOKED_FOR = 30, 20


@dataclass(frozen=True)
class FreshGroup:
    name: str  # "new", "edited" or "unrecorded"
    numbers: range  # of its cases in the run


def fresh_cases(plan: Plan, kept: Sequence[Case], churn: Churn) -> tuple[list[Case], list[FreshGroup]]:
    """Returns the cases that follow those which the baseline keeps. A row that has one of those gets no other."""
    cases, groups = list[Case](), []
    if plan.for_rows and churn.then:
        asked = {case.row for case in kept}
        for name, rows in churn.changes().items():
            start = len(kept) + len(cases)
            cases += plan.for_rows(set(rows) - asked)
            groups.append(FreshGroup(name, range(start, len(kept) + len(cases))))
    return cases, groups


def absent_rows(results: Results, baseline: Baseline, experiments: Experiments, max_pending: int) -> set[str]:
    """Returns the fresh rows that are shown not to be indexed, unless some rows were not at the recording either."""
    kept, finder = len(baseline.cases), RowFinder(Trials(experiments, results.matcher))
    missed = [n for n in np.flatnonzero(np.asarray(results.ranks) == 0).tolist() if n not in results.came_back]
    unseen = [n for n in missed if _is_unseen(results, n)]
    old = [n for n in unseen if n < kept and not baseline.ranks[n]]

    def absent(numbers: Sequence[int], most: int) -> Iterator[str]:
        cases = (results.cases[n] for n in evenly(numbers, most))
        return (case.row for case in cases if case.row and finder.findability(case.row, case.params).is_absent)

    with suppress(NoMoreExperiments):
        rows = set(absent([n for n in unseen if n >= kept], max_pending + _ROWS_LOOKED_FOR))
        found = [str(results.cases[n].row) for n in np.flatnonzero(results.within(1)).tolist() if results.cases[n].row]
        if rows and finder.finds_other_rows(found, None) and not any(absent(old, _OLD_ROWS_LOOKED_FOR)):
            return rows
    return set()


def _is_unseen(results: Results, n: int) -> bool:
    row = results.index.row_of.get(results.cases[n].row or "")
    return row is not None and not results.checks.returned[row]


@dataclass(frozen=True)
class FreshRows:
    """A fresh row has no rank to lose. So a group fails if it is found clearly less often than the recording's rows
    were, and a single row fails if it is not in the index.
    """

    results: Results
    recorded_ranks: Sequence[int]
    groups: Sequence[FreshGroup]
    absent: Set[str]
    types_own_text: bool

    def failing(self) -> list[int]:
        return [n for group in self.groups for n in self._failing(group)]

    def verdicts(self, pending: Collection[str]) -> Iterator[tuple[Gate, Finding | None]]:
        results, (missed_before, recorded) = self.results, self._recorded_misses(TOP)
        for group in self.groups:
            asked = len(self._answered(group))
            failing = [n for n in self._failing(group) if results.cases[n].row not in pending]
            missed = failing or [n for n in self._misses(group, TOP) if results.cases[n].row not in pending]
            statement = (
                f"{len(missed):,} of {count(asked, f'{group.name} row')} could not be found, "
                f"against {missed_before:,} of {recorded:,} at the recording"
            )
            gate = Gate(f"{group.name}_rows", Verdict.FAIL if failing else Verdict.PASS, statement, len(missed))
            data = {"failed": len(failing), "cases": asked, "other_failed": missed_before, "others": recorded}
            named, quoted = results.names(failing), examples(results, failing)
            finding = Finding(_KINDS[group.name], f"{statement}.", named, quoted, data, case_numbers(failing))
            if asked:
                yield gate.naming(finding.kind), finding if failing else None

    def _failing(self, group: FreshGroup) -> list[int]:
        """New rows are seldom popular, so they may do somewhat worse. Only their own text must get them on the page."""
        asked = len(self._answered(group))
        absent = [n for n in self._answered(group) if self.results.cases[n].row in self.absent]
        if absent and not self.types_own_text:  # of its other misses, many are what any row has
            return absent
        if self._is_worse(below := self._misses(group, TOP), asked, TOP):
            missed_before, recorded = self._recorded_misses(TOP)
            if 2 * (asked - len(below)) / asked <= (recorded - missed_before) / recorded:
                return below
        if self.types_own_text and self._is_worse(lost := self._misses(group, self.results.k), asked, self.results.k):
            return lost
        return absent

    def _is_worse(self, missed: Sequence[int], asked: int, top: int) -> bool:
        before, recorded = self._recorded_misses(top)
        is_twice_as_often = len(missed) * recorded > 2 * before * asked
        return (
            is_twice_as_often
            and fisher_p_value(len(missed), asked, len(missed) + before, asked + recorded) < _BY_CHANCE
        )

    def _recorded_misses(self, top: int) -> tuple[int, int]:
        ranks = np.asarray(self.recorded_ranks)
        return int(((ranks == 0) | (ranks > top)).sum()), int((ranks != UNKNOWN).sum())

    def _misses(self, group: FreshGroup, top: int) -> list[int]:
        at_best = ((n, *self.results.at_best(n)) for n in self._answered(group))
        return [n for n, rank, standing in at_best if not (0 < (standing.fair_rank or rank) <= top or standing.tied)]

    def _answered(self, group: FreshGroup) -> list[int]:
        return [n for n in group.numbers if self.results.ranks[n] != UNKNOWN]


_KINDS = {"new": "new-rows-missing", "edited": "edited-rows-missing", UNRECORDED: "rows-missing"}
