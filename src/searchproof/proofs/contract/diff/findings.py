"""Tells what changed: grouped by kind and path, worst first."""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from searchproof.core.evidence import Cell, Comparison, Ranking, Table
from searchproof.core.report import Finding
from searchproof.core.wording import clip, count, listed
from searchproof.proofs.contract.diff.changes import WORDINGS, Kind
from searchproof.proofs.contract.diff.compare import State
from searchproof.proofs.contract.diff.hints import RESCORED
from searchproof.proofs.contract.diff.replay import Checked
from searchproof.proofs.contract.diff.truncation import Cuts

_SEVERITY = {kind: place for place, kind in enumerate(Kind)}
_MOST_FINDINGS = 200
_MOST_IDS = 200
_MOST_ROWS = 2000
_MOST_COMPARISONS = 200
_A_PATTERN = 2  # records; one alone suggests no cause
_MOST = 0.75
_UNMATCHED = {
    State.UNRECORDED: ("no-record", "case", "no record", "Accept or record to add"),
    State.ORPHANED: ("no-case", "record", "no case", "Accept or record to drop"),
}


@dataclass
class _Group:
    records: int = 0
    cases: list[str] = field(default_factory=list)
    worst: list[tuple[float, int, str]] = field(default_factory=list)  # a heap of examples
    hits: Counter[str] = field(default_factory=Counter)  # that were lost, or else gained
    signs: Counter[str] = field(default_factory=Counter)


class Digest:
    """Takes checked cases one at a time, and keeps only as much as a report can show."""

    def __init__(self, examples: int = 3, *, every_case: bool = False) -> None:
        """With `every_case`, the unchanged ones are added too, and show what sets the changed ones apart."""
        self._examples, self._every_case = examples, every_case
        self._groups: defaultdict[tuple[str, Kind, str, str], _Group] = defaultdict(_Group)
        self._unmatched: defaultdict[tuple[str, State], _Group] = defaultdict(_Group)
        self._rows: list[list[Cell]] = []
        self._rankings: list[tuple[float, int, Comparison]] = []  # a heap
        self._turn = itertools.count()  # breaks ties in the heap, in favour of the earlier
        self._changed = 0
        self._cuts: defaultdict[str, Cuts] = defaultdict(Cuts)
        self._cases: defaultdict[str, tuple[list[bytes], list[bytes]]] = defaultdict(
            lambda: ([], [])
        )  # changed, and not

    def add(self, checked: Checked) -> None:
        if checked.state in _UNMATCHED:
            self._note(self._unmatched[checked.suite, checked.state], checked.label, 0, checked.label)
            return
        self._cases[checked.suite][checked.state is not State.CHANGED].append(bytes(checked.args))
        if checked.state is not State.CHANGED:
            return
        self._changed += 1
        # Within a record, only the greatest change of each group counts.
        by_size = sorted(checked.changes, key=lambda change: (-_SEVERITY[change.kind], change.size))
        greatest = {(checked.suite, each.kind, each.path, each.how): each for each in by_size}
        for key, change in greatest.items():
            self._note(self._groups[key], checked.label, change.size, f"{checked.label}: {change.detail}")
            self._groups[key].hits.update(change.gone if change.kind is Kind.LOST else change.came)
            self._groups[key].signs.update(change.signs)
            if change.cut:
                self._cuts[checked.suite].add(change.cut)
            if change.before or change.after:
                sides = [Ranking("recorded", change.before), Ranking("now", change.after)]
                entry = (change.size, -next(self._turn), Comparison(checked.label, sides, change.detail))
                _keep_greatest(self._rankings, entry, _MOST_COMPARISONS)
        if len(self._rows) < _MOST_ROWS:
            told = "; ".join(f"{change.path}: {change.detail}" for change in reversed(greatest.values()))
            self._rows.append([checked.label, WORDINGS[by_size[-1].kind].finding, clip(told, 400)])

    def findings(self) -> list[Finding]:
        """Worst first. With `every_case`, whatever suggests a cause comes straight after the worst."""
        cut = {suite: cuts.finding(suite, len(self._cases[suite][0])) for suite, cuts in self._cuts.items()}
        groups = sorted(self._groups.items(), key=lambda pair: (_SEVERITY[pair[0][1]], -pair[1].records))
        # A capped list equals the answer to a case that asked for fewer, and that is no sign of a cache.
        groups = [
            (key, group)
            for key, group in groups
            if not (key[1] is Kind.CROSSED and cut.get(key[0]) and group.records < len(self._cases[key[0]][0]))
        ]
        told = [(key, group, self._sign(key[0], group)) for key, group in groups[:_MOST_FINDINGS]]
        if self._every_case:
            told[1:] = sorted(told[1:], key=lambda each: each[2] is None)
        found = [_finding(*key, group, sign) for key, group, sign in told]
        found[1:1] = filter(None, (*cut.values(), *self._traits()))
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

    def _traits(self) -> Iterator[Finding | None]:
        for suite, (changed, unchanged) in self._cases.items():
            if len(changed) >= _A_PATTERN and unchanged:
                from searchproof.proofs.contract.diff.slices import shared_trait  # a check that passes needs no numpy

                yield shared_trait(suite, changed, unchanged)

    def _sign(self, suite: str, group: _Group) -> str | None:
        # Scores that move for only some of the queries say more about those queries than about the scoring.
        widespread = self._every_case and group.records >= _MOST * sum(map(len, self._cases[suite]))
        for sign, times in group.signs.most_common():
            if times >= max(_A_PATTERN, _MOST * group.records) and (sign != RESCORED or widespread):
                return f"In {'each' if times == group.records else f'{times:,} of them'}, {sign}"
        return None

    def _note(self, group: _Group, case: str, size: float, example: str) -> None:
        group.records += 1
        if len(group.cases) < _MOST_IDS:
            group.cases.append(case)
        _keep_greatest(group.worst, (size, -group.records, example), self._examples)


def _keep_greatest(heap: list[Any], entry: tuple[Any, ...], most: int) -> None:
    (heapq.heappush if len(heap) < most else heapq.heappushpop)(heap, entry)


def _finding(suite: str, kind: Kind, path: str, how: str, group: _Group, sign: str | None) -> Finding:
    wording = WORDINGS[kind]
    message = wording.sentence.format(path=path, how=how, records=count(group.records, "record"))
    ids = group.cases
    if kind is Kind.DRIFT:
        message += f", by at most {max(group.worst)[0]:.3g}"
    elif kind in (Kind.LOST, Kind.GAINED):
        ids = [name for name, _ in group.hits.most_common(_MOST_IDS)]
        tally = (f"{name} ({times:,} records)" if times > 1 else name for name, times in group.hits.most_common())
        message += f": {listed(tally)}"
    if sign:
        message += f". {sign}"
    return Finding(wording.finding, f"{suite}: {message}.", ids, _examples(group))


def _examples(group: _Group) -> list[str]:
    return [example for *_, example in sorted(group.worst, reverse=True)]
