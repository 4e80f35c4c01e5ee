"""Tells what changed: grouped by kind and path, worst first."""

import heapq
import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from searchproof.core.report import Cell, Comparison, Finding, Ranking, Table
from searchproof.core.wording import clip, count, listed
from searchproof.proofs.contract.changes import WORDINGS, Change, Kind
from searchproof.proofs.contract.compare import State
from searchproof.proofs.contract.judging import Checked

_SEVERITY = {kind: place for place, kind in enumerate(Kind)}
_MOST_FINDINGS = 200
_MOST_IDS = 200
_MOST_ROWS = 2000
_MOST_COMPARISONS = 200
_A_PATTERN = 2  # records; one alone suggests no cause
_UNMATCHED = {
    State.UNRECORDED: ("no-record", "case", "no record", "Accept or record to add"),
    State.ORPHANED: ("no-case", "record", "no case", "Accept or record to drop"),
}


@dataclass
class _Group:
    records: int = 0
    cases: list[str] = field(default_factory=list)
    worst: list[tuple[float, int, str]] = field(default_factory=list)  # a heap of examples
    gone: Counter[str] = field(default_factory=Counter)
    one_late: int = 0  # rankings that now start at their second hit


class Digest:
    """Takes checked cases one at a time, and keeps only as much as a report can show."""

    def __init__(self, examples: int = 3) -> None:
        self._examples = examples
        self._groups: defaultdict[tuple[str, Kind, str, str], _Group] = defaultdict(_Group)
        self._unmatched: defaultdict[tuple[str, State], _Group] = defaultdict(_Group)
        self._rows: list[list[Cell]] = []
        self._rankings: list[tuple[float, int, Comparison]] = []  # a heap
        self._turn = itertools.count()  # breaks ties in the heap, in favour of the earlier
        self._changed = 0

    def add(self, checked: Checked) -> None:
        if checked.state in _UNMATCHED:
            self._note(self._unmatched[checked.suite, checked.state], checked.label, 0, checked.label)
        if checked.state is not State.CHANGED:
            return
        self._changed += 1
        # Within a record, only the greatest change of each group counts.
        by_size = sorted(checked.changes, key=lambda change: (-_SEVERITY[change.kind], change.size))
        greatest = {(checked.suite, each.kind, each.path, each.how): each for each in by_size}
        for key, change in greatest.items():
            self._note(self._groups[key], checked.label, change.size, f"{checked.label}: {change.detail}")
            self._groups[key].gone.update(change.gone)
            if change.before or change.after:
                self._groups[key].one_late += _starts_one_late(change)
                sides = [Ranking("recorded", change.before), Ranking("now", change.after)]
                entry = (change.size, -next(self._turn), Comparison(checked.label, sides, change.detail))
                _keep_greatest(self._rankings, entry, _MOST_COMPARISONS)
        if len(self._rows) < _MOST_ROWS:
            told = "; ".join(f"{change.path}: {change.detail}" for change in reversed(greatest.values()))
            self._rows.append([checked.label, WORDINGS[by_size[-1].kind].finding, clip(told, 400)])

    def findings(self) -> list[Finding]:
        groups = sorted(self._groups.items(), key=lambda pair: (_SEVERITY[pair[0][1]], -pair[1].records))
        found = [_finding(*key, group) for key, group in groups[:_MOST_FINDINGS]]
        for (suite, state), group in self._unmatched.items():
            kind, noun, lack, remedy = _UNMATCHED[state]
            message = f"{suite}: {count(group.records, noun)} with {lack}. {remedy} what is meant."
            found.append(Finding(kind, message, group.cases, _examples(group)))
        if len(groups) > _MOST_FINDINGS:
            found.append(Finding("more", f"{count(len(groups) - _MOST_FINDINGS, 'lesser group')} of changes left out."))
        return found

    def tables(self) -> list[Table]:
        columns, left_out = ["case", "kind", "what changed"], self._changed - len(self._rows)
        return [Table("Changed records", columns, self._rows, left_out=left_out, detail=True)] if self._rows else []

    def comparisons(self) -> list[Comparison]:
        return [comparison for *_, comparison in sorted(self._rankings, reverse=True)]

    def _note(self, group: _Group, case: str, size: float, example: str) -> None:
        group.records += 1
        if len(group.cases) < _MOST_IDS:
            group.cases.append(case)
        _keep_greatest(group.worst, (size, -group.records, example), self._examples)


def _starts_one_late(change: Change) -> bool:
    rest = [hit.id for hit in change.before[1:]]
    return bool(rest) and rest == [hit.id for hit in change.after[: len(rest)]]


def _keep_greatest(heap: list[Any], entry: tuple[Any, ...], most: int) -> None:
    (heapq.heappush if len(heap) < most else heapq.heappushpop)(heap, entry)


def _finding(suite: str, kind: Kind, path: str, how: str, group: _Group) -> Finding:
    wording = WORDINGS[kind]
    message = wording.sentence.format(path=path, how=how, records=count(group.records, "record"))
    ids = group.cases
    if kind is Kind.DRIFT:
        message += f", by at most {max(group.worst)[0]:.3g}"
    elif kind is Kind.LOST:
        ids = [name for name, _ in group.gone.most_common(_MOST_IDS)]
        tally = (f"{name} ({times:,} records)" if times > 1 else name for name, times in group.gone.most_common())
        message += f": {listed(tally)}"
        if group.one_late == group.records >= _A_PATTERN:
            message += ". Each starts at its second hit, so an offset may be off by one"
    return Finding(wording.finding, f"{suite}: {message}.", ids, _examples(group))


def _examples(group: _Group) -> list[str]:
    return [example for *_, example in sorted(group.worst, reverse=True)]
