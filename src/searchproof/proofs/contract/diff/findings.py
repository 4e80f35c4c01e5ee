"""Groups a check's changes by kind and path, and turns the groups into findings, worst first."""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import structs

from searchproof.analysis.titles import Titles
from searchproof.core.evidence import Cell, Comparison, Ranking, Table
from searchproof.core.report import Finding
from searchproof.core.wording import clip, count, listed
from searchproof.proofs.contract.diff.changes import WORDINGS, Change, ChangeKind
from searchproof.proofs.contract.diff.compare import State
from searchproof.proofs.contract.diff.hints import RESCORED
from searchproof.proofs.contract.diff.replay import Checked
from searchproof.proofs.contract.diff.truncation import Truncations

_SEVERITY = {kind: rank for rank, kind in enumerate(ChangeKind)}
_OF_LOST_HITS = (ChangeKind.UNMATCHED, ChangeKind.LOST, ChangeKind.DEMOTED)
_MOST_FINDINGS = 200
_MOST_IDS = 200
_MOST_ROWS = 2000
_MOST_COMPARISONS = 200
_MOST_HITS_IN_DATA = 20
_FEWEST_FOR_CAUSE = 2  # records; one alone suggests no cause
_HINT_SHARE = 0.75  # of a group's records must have a hint before it is reported
_UNMATCHED = {
    State.UNRECORDED: ("no-record", "case", "no record", "Accept or record to add"),
    State.ORPHANED: ("no-case", "record", "no case", "Accept or record to drop"),
}


@dataclass
class _Group:
    """The records that changed in one way."""

    records: int = 0
    cases: list[str] = field(default_factory=list)
    worst: list[tuple[float, int, str, list[str]]] = field(default_factory=list)  # a heap of examples, with their hits
    numbers: list[int] = field(default_factory=list)  # among the summary's `cases`
    facts: dict[str, Any] = field(default_factory=dict)
    hits: Counter[str] = field(default_factory=Counter)  # the ids that were lost, or else those that were gained
    hint_counts: Counter[str] = field(default_factory=Counter)  # by sentence
    hints: dict[str, tuple[str, Any]] = field(default_factory=dict)  # the name and value of each sentence


class _GroupKey(NamedTuple):
    suite: str
    kind: ChangeKind
    path: str
    how: str


class ChangedCase(NamedTuple):
    """As much of one change as the diagnosis needs."""

    suite: str
    args: bytes
    kind: ChangeKind
    gone: Sequence[str] = ()
    came: Sequence[str] = ()
    overtaken: tuple[str, str] | None = None
    twin: str = ""
    error: str = ""  # that a result has become


class ChangeSummary:
    """Takes checked cases one at a time, and keeps only as much as a report can show."""

    def __init__(
        self, titles: Titles, examples: int = 3, *, every_case: bool = False, control: str | None = None
    ) -> None:
        """Set `every_case` if the unchanged cases will be added too. They show what sets the changed ones apart."""
        self._titles, self._examples, self._every_case = titles, examples, every_case
        self.control, self._changed_rankings = control, 0
        self._groups: defaultdict[_GroupKey, _Group] = defaultdict(_Group)
        self._unmatched: defaultdict[tuple[str, State], _Group] = defaultdict(_Group)
        self._rows: list[list[Cell]] = []
        self._rankings: list[tuple[float, int, Comparison]] = []  # a heap
        self._arrival = itertools.count()  # breaks ties in the heap, in favour of the earlier
        self._truncations: defaultdict[str, Truncations] = defaultdict(Truncations)
        self._changed: defaultdict[str, list[bytes]] = defaultdict(list)  # cases, by suite
        self.unchanged: defaultdict[str, list[bytes]] = defaultdict(list)
        self.cases: list[ChangedCase] = []
        self.present: set[str] = set()  # hits that the changed rankings have today

    def add(self, checked: Checked) -> None:
        if checked.state in _UNMATCHED:
            self._count(self._unmatched[checked.suite, checked.state], checked.label, 0, checked.label)
            return
        if checked.state is not State.CHANGED:
            self.unchanged[checked.suite].append(bytes(checked.args))
            return
        self._changed[checked.suite].append(bytes(checked.args))
        # Within a record, only the greatest change of each group counts.
        worst_last = sorted(checked.changes, key=lambda change: (-_SEVERITY[change.kind], change.size))
        greatest = {(change.kind, change.path, change.how): change for change in worst_last}
        for change in greatest.values():
            self._add_change(checked, change)
        if len(self._rows) < _MOST_ROWS:
            details = "; ".join(f"{change.path}: {change.detail}" for change in reversed(greatest.values()))
            self._rows.append([checked.label, WORDINGS[worst_last[-1].kind].finding, clip(details, 400)])

    def findings(self) -> list[Finding]:
        """Returns the findings, worst first. Those that suggest a cause come straight after the worst."""
        by_suite = {suite: cuts.finding(suite, len(self._changed[suite])) for suite, cuts in self._truncations.items()}
        truncated = {suite: finding for suite, finding in by_suite.items() if finding}
        keys = [key for key in self._groups if not (key.suite in truncated and self._crossed_by_chance(key))]
        keys.sort(key=lambda key: (_SEVERITY[key.kind], -self._groups[key].records))
        hinted = [(key, self._hint(key)) for key in keys[:_MOST_FINDINGS]]
        if self._every_case:
            hinted[1:] = sorted(hinted[1:], key=lambda pair: pair[1] is None)
        changes = [_finding(key, self._groups[key], hint, self._titles) for key, hint in hinted]
        found = [*changes[:1], *truncated.values(), *self._slices(), *changes[1:]]
        for (suite, state), group in self._unmatched.items():
            kind, noun, lack, remedy = _UNMATCHED[state]
            message = f"{suite}: {count(group.records, noun)} with {lack}. {remedy} what is meant."
            data = {"suite": suite, f"{noun}s": group.records}
            found.append(Finding(kind, message, group.cases, _examples(group, self._titles), data))
        if (left_out := len(keys) - _MOST_FINDINGS) > 0:
            message = f"{count(left_out, 'lesser group')} of changes left out."
            found.append(Finding("more", message, data={"groups": left_out}))
        return found

    def title_of(self, hit: str) -> str:
        return self._titles.of(hit)

    def tables(self) -> list[Table]:
        if not self._rows:
            return []
        left_out = sum(map(len, self._changed.values())) - len(self._rows)
        return [Table("Changed records", ["case", "kind", "what changed"], self._rows, left_out=left_out, detail=True)]

    def comparisons(self) -> list[Comparison]:
        return self._titles.added_to([comparison for *_, comparison in sorted(self._rankings, reverse=True)])

    @property
    def comparisons_left_out(self) -> int:
        return self._changed_rankings - len(self._rankings)

    def _add_change(self, checked: Checked, change: Change) -> None:
        group = self._groups[_GroupKey(checked.suite, change.kind, change.path, change.how)]
        self._count(group, checked.label, change.size, f"{checked.label}: {change.detail}", _hits_to_name(change))
        group.facts = change.facts
        group.hits.update(change.gone if change.kind in _OF_LOST_HITS else change.came)
        group.hint_counts.update(change.signs)
        group.hints.update(zip(change.signs, change.hints, strict=False))
        group.numbers.append(len(self.cases))
        error = (
            str(checked.after.error or change.how)
            if checked.after and checked.after.refused and change.facts.get("was") == "result"
            else ""
        )
        details = change.gone, change.came, change.overtaken, change.twin, error
        self.cases.append(ChangedCase(checked.suite, bytes(checked.args), change.kind, *details))
        self.present.update(hit.id for hit in change.after)
        if change.cut:
            self._truncations[checked.suite].add(change.cut, group.numbers[-1])
        if change.before or change.after:
            self._changed_rankings += 1
            for hit in (*change.after, *change.before):
                self._titles.note(hit.id, hit.title)
            sides = [Ranking(self.control or "recorded", change.before), Ranking("now", change.after)]
            entry = (change.size, -next(self._arrival), Comparison(checked.label, sides, change.detail))
            _keep_greatest(self._rankings, entry, _MOST_COMPARISONS)

    def _count(self, group: _Group, case: str, size: float, example: str, hits: Sequence[str] = ()) -> None:
        group.records += 1
        if len(group.cases) < _MOST_IDS:
            group.cases.append(case)
        _keep_greatest(group.worst, (size, -group.records, example, list(hits)), self._examples)

    def _crossed_by_chance(self, key: _GroupKey) -> bool:
        """Returns whether truncation alone can explain this group of answers that belong to other cases.

        If lists are capped at 4 hits, a case with k = 6 gets the answer of the same query with k = 4. That suggests a
        cache only if it happened to every changed case.
        """
        return key.kind is ChangeKind.CROSSED and self._groups[key].records < len(self._changed[key.suite])

    def _slices(self) -> Iterator[Finding]:
        """Beside a control, the least queries that differ say more."""
        for suite, changed in () if self.control else self._changed.items():
            if len(changed) >= _FEWEST_FOR_CAUSE and self.unchanged[suite]:
                from searchproof.proofs.contract.diff.slices import slice_finding  # a check that passes needs no numpy

                if finding := slice_finding(suite, changed, self.unchanged[suite]):
                    yield structs.replace(
                        finding, cases=[n for n, case in enumerate(self.cases) if case.suite == suite]
                    )

    def _hint(self, key: _GroupKey) -> str | None:
        """Returns the sentence of the hint that most of the group's records have, if there is one."""
        group = self._groups[key]
        cases = len(self._changed[key.suite]) + len(self.unchanged[key.suite])
        # Scores that move for only some of the queries say more about those queries than about the scoring.
        widespread = self._every_case and group.records >= _HINT_SHARE * cases
        needed = max(_FEWEST_FOR_CAUSE, _HINT_SHARE * group.records)
        for sentence, records in group.hint_counts.most_common():
            if records >= needed and (widespread or group.hints.get(sentence, ("",))[0] != RESCORED.name):
                return sentence
        return None


def _keep_greatest(heap: list[Any], entry: tuple[Any, ...], most: int) -> None:
    if len(heap) < most:
        heapq.heappush(heap, entry)
    else:
        heapq.heappushpop(heap, entry)


def _finding(key: _GroupKey, group: _Group, hint: str | None, titles: Titles) -> Finding:
    wording = WORDINGS[key.kind]
    message = wording.sentence.format(path=key.path, how=key.how, records=count(group.records, "record"))
    data = {"suite": key.suite, "change": key.kind.value, "path": key.path, "records": group.records} | group.facts
    ids = group.cases
    if key.kind is ChangeKind.DRIFT:
        data["max_difference"] = largest = max(group.worst)[0]
        message += f", by at most {largest:.3g}"
    elif key.kind in (*_OF_LOST_HITS, ChangeKind.GAINED):
        hits = group.hits.most_common()
        ids = [hit for hit, _ in hits[:_MOST_IDS]]
        data["hits"] = dict(hits[:_MOST_HITS_IN_DATA])
        message += ": " + listed(titles.label(hit) + (f" in {times:,}" if times > 1 else "") for hit, times in hits)
    if hint:
        records = group.hint_counts[hint]
        message += f". In each, {hint}" if records == group.records else f". In {records:,} of them, {hint}"
        if hint in group.hints:  # older files of pending changes have only the sentence
            name, value = group.hints[hint]
            data |= {"hint": name, "hint_records": records, "hint_value": value}
    return Finding(wording.finding, f"{key.suite}: {message}.", ids, _examples(group, titles), data, group.numbers)


def _hits_to_name(change: Change) -> list[str]:
    """Returns the one or two hits that say most about a changed ranking."""
    return list(change.overtaken or [*change.gone[:1], *change.came[:1]])


def _examples(group: _Group, titles: Titles) -> list[str]:
    examples = []
    for *_, example, hits in sorted(group.worst, reverse=True):
        named = [titles.label(hit) for hit in hits if titles.of(hit)]
        examples.append(f"{example} ({', '.join(named)})" if named else example)
    return examples
