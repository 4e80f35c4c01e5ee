"""The ledger of a run's failing cases: which cause accounts for which, and what is left.

A case is known by one number, which holds its proof's place in the run and its own number in that proof.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from searchproof.core.kinds import Role, kind_of, role_of
from searchproof.core.report import Finding, Report, Verdict
from searchproof.diagnosis.cases import Evidence, FailingCase, Undo
from searchproof.diagnosis.slices import Numbers

_SHIFT = 32
_NONE: Numbers = np.zeros(0, np.int64)


class Said(NamedTuple):
    """A finding of one proof."""

    place: int  # of the proof in the run
    finding: Finding

    @property
    def cases(self) -> Numbers:
        return numbered(self.place, self.finding.cases)


@dataclass(eq=False)
class Account:
    """A cause, and the cases that it was shown for."""

    finding: Finding
    parts: list[Said] = field(default_factory=list)  # the proofs' own findings of it; none if the diagnosis found it
    followers: list[Said] = field(default_factory=list)  # findings that it was shown to bring about
    undo: Undo | None = None
    taken: list[int] = field(default_factory=list)  # by experiment

    def take(self, numbers: Iterable[int]) -> None:
        self.taken += numbers

    @property
    def cases(self) -> Numbers:
        return union([np.asarray(self.taken, np.int64), *(part.cases for part in self.parts)])


class Ledger:
    def __init__(self, reports: Sequence[Report]) -> None:
        self.reports = reports
        self.accounts: list[Account] = []
        self.symptoms: list[Said] = []  # those that a gate names, or in a proof that passes, all that are news
        self.observed: list[Account] = []  # what the experiments saw, and is no cause
        self.to_try: Numbers = _NONE  # the cases that experiments were meant for
        self.tried: set[int] = set()
        for place, report in enumerate(reports):
            named = {kind for gate in report.gates if gate.verdict is not Verdict.PASS for kind in gate.findings}
            for finding in report.findings:
                role, is_news = role_of(finding), not finding.data.get("known")
                if role is Role.CAUSE and (is_news or finding.kind in named):
                    self._open_account(Said(place, finding))
                elif finding.kind == "error" or (
                    role is Role.SYMPTOM and (finding.kind in named if named else is_news)
                ):
                    self.symptoms.append(Said(place, finding))
        self._account_for_fields()

    def add(self, finding: Finding) -> Account:
        self.accounts.append(Account(finding))
        return self.accounts[-1]

    def observe(self, finding: Finding, numbers: list[int]) -> None:
        self.observed.append(Account(finding, taken=numbers))

    def of_kind(self, *kinds: str) -> Account | None:
        return next((account for account in self.accounts if account.finding.kind in kinds), None)

    @property
    def lost_capabilities(self) -> dict[str, Account]:
        lost = (account for account in self.accounts if account.finding.kind == "capability-lost")
        return {account.finding.data["capability"]: account for account in lost}

    @property
    def has_different_data(self) -> bool:
        return any(account.finding.data.get("different_data") for account in self.accounts)

    def evidence(self, place: int) -> Evidence | None:
        evidence: Evidence | None = self.reports[place].evidence
        return evidence

    def case(self, number: int) -> FailingCase | None:
        evidence = self.evidence(number >> _SHIFT)
        return evidence.case(number & ((1 << _SHIFT) - 1)) if evidence else None

    def count(self, numbers: Numbers) -> int:
        by_proof = ((self.evidence(place), own_numbers(numbers, place)) for place in places_of(numbers))
        return sum(evidence.count(own) if evidence else len(own) for evidence, own in by_proof)

    def accounted(self, *, but: Iterable[Account] = ()) -> Numbers:
        left_out = set(but)
        return union(account.cases for account in self.accounts if account not in left_out)

    def to_explain(self) -> Iterator[tuple[int, Numbers]]:
        """Yields the open cases of each symptom, and of each cause that another might bring about, with their proof."""
        followers = [account for account in self.accounts if kind_of(account.finding).may_follow]
        settled = self.accounted(but=followers)
        for said in (*self.symptoms, *(part for account in followers for part in account.parts)):
            if len(cases := np.setdiff1d(said.cases, settled)):
                yield said.place, cases

    def _account_for_fields(self) -> None:
        """A field is not the control's because it is wrong, if a rule has shown that of the target alone."""
        ruled = (one for one in self.accounts if one.finding.data.get("control_too") is False)
        wrong = {one.finding.data["field"]: one for one in ruled if "field" in one.finding.data}
        for place, report in enumerate(self.reports):
            for finding in report.findings:
                if "path" in finding.data and (account := wrong.get(finding.data.get("field"))):
                    account.take(numbered(place, finding.cases).tolist())

    def _open_account(self, said: Said) -> None:
        account = next((one for one in self.accounts if identity(one.finding) == identity(said.finding)), None)
        if account is None:
            account = self.add(said.finding)
        elif self._speaks_best(said) > max(map(self._speaks_best, account.parts)):
            account.finding = said.finding
        account.parts.append(said)
        if (evidence := self.evidence(said.place)) and said.finding.kind in evidence.undo:
            account.undo = evidence.undo[said.finding.kind]

    def _speaks_best(self, said: Said) -> tuple[bool, bool, int]:
        """Of several findings of one fault, the one that failed a gate leads, under the fault's own name."""
        is_gated = any(said.finding.kind in gate.findings for gate in self.reports[said.place].gates)
        return kind_of(said.finding).joins is None, is_gated, len(said.finding.ids)


def identity(finding: Finding) -> str:
    """Returns what is equal for two findings of one fault."""
    kind = kind_of(finding)
    return repr([kind.joins or finding.kind, "condition" in finding.data, *map(finding.data.get, kind.key)])


def numbered(place: int, own_numbers: ArrayLike) -> Numbers:
    return np.asarray(own_numbers, np.int64) + (place << _SHIFT)


def own_numbers(numbers: Numbers, place: int) -> list[int]:
    """Returns those of the cases that are one proof's, as that proof numbers them."""
    own: list[int] = (numbers[numbers >> _SHIFT == place] - (place << _SHIFT)).tolist()
    return own


def places_of(numbers: Numbers) -> list[int]:
    places: list[int] = np.unique(numbers >> _SHIFT).tolist()
    return places


def union(groups: Iterable[Numbers]) -> Numbers:
    return np.unique(np.concatenate([_NONE, *groups]))
