"""What was checked against each rule, and what broke it."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from searchproof.core.gates import nearly_all
from searchproof.core.search import Query

_MOST_KEPT = 200


class Violation(NamedTuple):
    query: Query
    hit: str | None  # None if the answer as a whole is at fault
    detail: str
    reason: str | None = None  # a lasting name for the way in which it broke the rule


class Seen(NamedTuple):
    """What all the violations of a rule have in common."""

    name: str  # findings give it as `data["seen"]`, so it never changes
    sentence: str
    facts: Mapping[str, Any] = {}


@dataclass
class Probed:
    """How far the search for a violation went."""

    rows: int = 0  # that must not be returned
    rows_tried: int = 0
    queries: int = 0


@dataclass
class RuleTally:
    name: str
    demand: str  # what the rule asks for, as a clause
    checked: int = 0  # answers
    condition: str | None = None  # of a rule of the user's own
    violations: int = 0
    not_checked: str | None = None  # the reason
    probed: Probed | None = None
    not_probed: str | None = None  # the reason
    reasons: Counter[str] = field(default_factory=Counter)
    ids: dict[str, None] = field(default_factory=dict)  # the offending hits, in the order met
    kept: list[Violation] = field(default_factory=list)  # the first violation by each of the first hits
    answers: list[Violation] = field(default_factory=list)  # the first violation in each answer
    may_be_pending: Callable[[str], bool] | None = None  # whether the index may not have a hit's last change yet
    held: list[Violation] = field(default_factory=list)  # the violations by such hits, until they have been counted
    seen: Seen | None = None

    @property
    def applies(self) -> bool:
        return self.not_checked is None

    def add(self, violation: Violation) -> None:
        if self.may_be_pending and violation.hit is not None and self.may_be_pending(violation.hit):
            self.held.append(violation)
        else:
            self.count(violation)

    def count(self, violation: Violation) -> None:
        self.violations += 1
        if not self.answers or self.answers[-1].query is not violation.query:
            self.answers.append(violation)
        if violation.reason:
            self.reasons[violation.reason] += 1
        if violation.hit not in self.ids and len(self.kept) < _MOST_KEPT:
            self.kept.append(violation)
        if violation.hit is not None:
            self.ids[violation.hit] = None

    def all_are(self, reason: str) -> bool:
        """Returns whether nearly every violation is of this way."""
        return nearly_all(self.reasons[reason], self.violations)

    def rule_out(self, reason: str) -> None:
        """Marks the rule as one that cannot apply. The first reason stands."""
        self.not_checked = self.not_checked or reason

    def metrics(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"checked": self.checked, "violations": self.violations}
        if self.not_checked:
            figures["not_checked"] = self.not_checked
        if self.not_probed:
            figures["not_probed"] = self.not_probed
        if self.probed:
            figures |= {"forbidden_rows": self.probed.rows, "rows_tried": self.probed.rows_tried}
        return figures


Tallies = dict[str, RuleTally]
