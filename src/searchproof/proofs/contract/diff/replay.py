"""Sends one suite's cases again, and compares each answer with its golden record."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property

from msgspec import UNSET, Raw, Struct, structs

from searchproof.analysis.ranking import Entry
from searchproof.analysis.titles import title_in
from searchproof.core.evidence import Ranked
from searchproof.core.search import Failure
from searchproof.proofs.contract.diff.changes import Change, ChangeKind
from searchproof.proofs.contract.diff.compare import State
from searchproof.proofs.contract.diff.verdict import Judge
from searchproof.proofs.contract.endpoints.depth import DeepRanking, depth_of, search_deeper
from searchproof.proofs.contract.endpoints.outage import EndpointHealth
from searchproof.proofs.contract.store.canonical import canonical
from searchproof.proofs.contract.store.golden import GoldenFile, GoldenRecord
from searchproof.proofs.contract.suites.answers import ranked, without_ignored
from searchproof.proofs.contract.suites.cases import ChosenCases, label, query_of
from searchproof.runner.budget import allowance
from searchproof.runner.session import confirm

_DIFFERENT = (State.CHANGED, State.UNTOLD, State.REORDERED)
_HOLDS = (State.IDENTICAL, State.EQUIVALENT, State.CHURNED)
_TOP = 10  # hits of each side that a review compares
_DISTINCTIVE_BYTES = 40  # a shorter answer, such as `true`, may well be another case's by chance


class Checked(Struct, frozen=True, omit_defaults=True, gc=False):
    """A check's raw record: one for each case, and one for each golden record that has no case."""

    suite: str
    args: Raw
    state: State
    changes: list[Change] = []
    before: str | None = None  # the golden line, where it no longer holds
    after: GoldenRecord | None = None  # what would take its place
    failure: Failure | None = None
    tops: tuple[list[Ranked], list[Ranked]] | None = None  # the first hits before and now, if it differs

    @property
    def label(self) -> str:
        return f"{self.suite} {label(bytes(self.args))}"


class SuiteReplay:
    def __init__(self, judge: Judge, golden: GoldenFile, health: EndpointHealth) -> None:
        self._judge, self._golden, self._health = judge, golden, health
        self._caller, self._suite = judge.caller, judge.caller.suite

    def check_all(self, cases: ChosenCases) -> Generator[Checked, None, None]:
        """Yields a record for each case that is asked, and for each one that is gone."""
        for batch in allowance().part(cases.queries).in_batches(cases.in_order):
            yield from self._check_and_confirm(list(batch), self._judge.most_to_confirm(len(cases.in_order)))
        for case in self._golden.offsets:
            if case not in cases.all:
                yield Checked(self._suite.name, Raw(case), State.ORPHANED, before=self._line(case))

    def _check_and_confirm(self, cases: list[bytes], most: int) -> Generator[Checked, None, None]:
        """The changed ones come last, since the first `most` of them are asked again."""
        changed: list[Checked] = []
        with closing(self._check_each(cases, is_first_try=True)) as first_tries:
            for checked in first_tries:
                if checked.state in _DIFFERENT and len(changed) < most:
                    changed.append(checked)
                else:
                    yield self._with_its_twin(checked)
        yield from map(self._with_its_twin, self._ask_again(changed))

    def _ask_again(self, changed: list[Checked]) -> Iterator[Checked]:
        """A case that holds on another try is flaky, unless it was the control that answered otherwise."""

        def otherwise(suspects: list[Checked]) -> Iterator[tuple[Checked, Checked]]:
            first = {bytes(checked.args): checked for checked in suspects}
            with closing(self._check_each(list(first), is_first_try=False)) as tries:
                for again in tries:
                    odd = first[bytes(again.args)]
                    if again.state in _HOLDS or (again.state is State.REORDERED and odd.state is State.CHANGED):
                        yield odd, again

        for odd, held in confirm(changed, otherwise):
            if held and not self._golden.has_varied(bytes(odd.args)):
                yield Checked(odd.suite, odd.args, State.FLAKY, odd.changes)
            else:
                yield held or odd

    def _check_each(self, cases: list[bytes], *, is_first_try: bool) -> Generator[Checked, None, None]:
        waiting: dict[bytes, GoldenRecord] = {}
        depths: dict[bytes, int] = {}
        with closing(self._caller.ask(cases, bytes)) as answers:
            for case, answer in answers:
                if is_first_try:
                    self._health.add(self._caller, case, answer, self._golden.record)
                checked, is_missing_a_hit = self._check(case, answer, None)
                depth = depth_of(self._suite, case, live=self._judge.always_looks_deeper) if is_missing_a_hit else None
                if depth and isinstance(answer, GoldenRecord):
                    waiting[case], depths[case] = answer, depth
                else:
                    yield checked

        def go_on(case: bytes, hits: list[Entry]) -> bool:
            return self._judge.should_go_deeper(self._record(case), waiting[case], hits)

        for case, deep in search_deeper(self._caller, depths, go_on, self._judge.ends):
            yield (
                self._check(case, deep, None) if isinstance(deep, Failure) else self._check(case, waiting[case], deep)
            )[0]

    def _check(self, case: bytes, answer: GoldenRecord | Failure, deep: DeepRanking | None) -> tuple[Checked, bool]:
        """Returns the outcome, and whether a deeper answer could alter it."""
        name, args, line = self._suite.name, Raw(case), self._golden.line(case)
        if line is None and not (isinstance(answer, Failure) and self._caller.note_control):
            after = answer if isinstance(answer, GoldenRecord) else None
            return Checked(name, args, State.UNRECORDED, after=after), False
        if isinstance(answer, Failure):
            return Checked(name, args, State.ERROR, failure=answer), False
        if line == canonical(answer):
            return Checked(name, args, State.IDENTICAL), False
        old = self._record(case)
        state, changes, missing = self._judge.outcome(old, answer, deep)
        tops = None if state in (State.IDENTICAL, State.EQUIVALENT) else (self._top(old), self._top(answer))
        if state is not State.CHANGED:
            return Checked(name, args, state, changes, tops=tops), bool(missing)
        return Checked(name, args, state, changes, self._line(case), answer, tops=tops), bool(missing)

    def _top(self, record: GoldenRecord) -> list[Ranked]:
        hits = ranked(record, self._suite.ranking) if self._suite.ranking else None
        return [Ranked(hit.id, title=title_in(hit.hit)) for hit in (hits or [])[:_TOP]]

    def _with_its_twin(self, checked: Checked) -> Checked:
        crossed = (
            self._crossed(checked.after, checked.changes) if checked.state is State.CHANGED and checked.after else []
        )
        return structs.replace(checked, changes=crossed + checked.changes) if crossed else checked

    def _record(self, case: bytes) -> GoldenRecord:
        old = self._golden.record(case)
        assert old
        return without_ignored(old, self._suite)

    def _line(self, case: bytes) -> str:
        return (self._golden.line(case) or b"").decode()

    def _crossed(self, answer: GoldenRecord, changes: list[Change]) -> list[Change]:
        """Returns a change if the answer is, byte for byte, the one recorded for exactly one other case."""
        if answer.refused or answer.result is UNSET or self._has_no_hits(answer, changes):
            return []
        result = canonical(answer.result)
        owner = self._owners.get(hash(result)) if len(result) >= _DISTINCTIVE_BYTES else None
        if owner is None or owner == bytes(answer.args) or self._ranked_alike(owner, bytes(answer.args)):
            return []
        return [Change(ChangeKind.CROSSED, "$", f"it is the answer recorded for {label(owner)}", twin=owner.decode())]

    def _has_no_hits(self, answer: GoldenRecord, changes: list[Change]) -> bool:
        rule = self._suite.ranking
        return ranked(answer, rule) == [] if rule else any(change.kind is ChangeKind.EMPTIED for change in changes)

    def _ranked_alike(self, one: bytes, other: bytes) -> bool:
        """Two queries that had mostly the same hits, as "kettle" and "kettles" do, may rightly come to have all."""
        rule = self._suite.ranking
        if rule is None or query_of(one) == query_of(other):
            return False
        first, second = ({hit.id for hit in ranked(self._record(case), rule) or ()} for case in (one, other))
        return 2 * len(first & second) > len(first | second)

    @cached_property
    def _owners(self) -> dict[int, bytes | None]:
        """Maps the hash of each recorded result to its case, or to None if several cases share it."""
        owners: dict[int, bytes | None] = {}
        for record in self._golden:
            if record.result is not UNSET:
                key = hash(canonical(record.result))
                owners[key] = None if key in owners else bytes(record.args)
        return owners
