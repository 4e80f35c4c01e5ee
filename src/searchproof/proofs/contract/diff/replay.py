"""Sends one suite's cases again, and compares each answer with its golden record."""

from collections.abc import Generator
from contextlib import closing
from functools import cached_property

from msgspec import UNSET, Raw, Struct

from searchproof.core.search import Failure
from searchproof.core.secrets import any_remembered, hide
from searchproof.proofs.contract.diff.changes import Change, Kind
from searchproof.proofs.contract.diff.compare import State, compare
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.endpoints.outage import EndpointHealth
from searchproof.proofs.contract.store.canonical import canonical
from searchproof.proofs.contract.store.golden import GoldenFile, GoldenRecord
from searchproof.proofs.contract.suites.answers import without_ignored
from searchproof.proofs.contract.suites.cases import label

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

    @property
    def label(self) -> str:
        return f"{self.suite} {label(bytes(self.args))}"


class Replay:
    def __init__(self, caller: Caller, golden: GoldenFile, health: EndpointHealth, *, strict: bool) -> None:
        self._health = health
        self._caller, self._suite, self._golden, self._strict = caller, caller.suite, golden, strict

    def check_all(self, cases: list[bytes]) -> Generator[Checked, None, None]:
        with closing(self._caller.ask(cases, bytes)) as answers:
            for case, answer in answers:
                self._health.add(self._caller, case, answer, self._golden.record)
                yield self._check(case, answer)
        known = set(cases)
        for case in self._golden.offsets:
            if case not in known:
                yield Checked(self._suite.name, Raw(case), State.ORPHANED, before=self._line(case))

    def _check(self, case: bytes, answer: GoldenRecord | Failure) -> Checked:
        name, args, line = self._suite.name, Raw(case), self._golden.line(case)
        if line is None:
            return Checked(name, args, State.UNRECORDED, after=answer if isinstance(answer, GoldenRecord) else None)
        if isinstance(answer, Failure):
            return Checked(name, args, State.ERROR, failure=answer)
        if line == canonical(answer):
            return Checked(name, args, State.IDENTICAL)
        old = self._golden.record(case)
        assert old
        old = without_ignored(old, self._suite)
        state, changes = compare(old, answer, self._suite.ranking, strict=self._strict)
        if state is State.CHANGED and any_remembered():
            # The record may have been made with other secrets hidden than now. That alone is no change.
            before, after = hide(old, in_prose=True), hide(answer, in_prose=True)
            state, changes = compare(before, after, self._suite.ranking, strict=self._strict)
        if state is not State.CHANGED:
            return Checked(name, args, state)
        return Checked(name, args, state, self._crossed(answer, changes) + changes, self._line(case), answer)

    def _line(self, case: bytes) -> str:
        return (self._golden.line(case) or b"").decode()

    def _crossed(self, answer: GoldenRecord, changes: list[Change]) -> list[Change]:
        """Returns a change if the answer is, byte for byte, the one recorded for exactly one other case."""
        if answer.refused or answer.result is UNSET or any(change.kind is Kind.EMPTIED for change in changes):
            return []
        result = canonical(answer.result)
        owner = self._owners.get(hash(result)) if len(result) >= _DISTINCTIVE_BYTES else None
        if owner is None or owner == bytes(answer.args):
            return []
        return [Change(Kind.CROSSED, "$", f"it is the answer recorded for {label(owner)}")]

    @cached_property
    def _owners(self) -> dict[int, bytes | None]:
        """Maps the hash of each recorded result to its case, or to None if several cases share it."""
        owners: dict[int, bytes | None] = {}
        for record in self._golden:
            if record.result is not UNSET:
                key = hash(canonical(record.result))
                owners[key] = None if key in owners else bytes(record.args)
        return owners
