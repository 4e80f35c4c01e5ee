"""The ways in which an answer can differ from its record."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct, structs

from searchproof.core.evidence import Ranked


class ChangeKind(StrEnum):
    """The kinds of change, worst first. The values are stored, and findings give them as `data["change"]`."""

    UNREADABLE = "unreadable"
    OUTCOME = "outcome"
    RENAMED = "renamed"
    REMOVED = "removed"
    RETYPED = "retyped"
    CROSSED = "crossed"
    UNMATCHED = "unmatched"
    EMPTIED = "emptied"
    REPEATED = "repeated"
    LOST = "lost"
    DEMOTED = "demoted"
    GAINED = "gained"
    REORDERED = "reordered"
    TOTAL = "total"
    FACET = "facet"
    SHORTENED = "shortened"
    LENGTH = "length"
    VALUE = "value"
    NORMALISED = "normalised"
    ADDED = "added"
    DRIFT = "drift"
    SPELLING = "spelling"


class Wording(NamedTuple):
    finding: str  # the finding's kind
    sentence: str  # with placeholders for the path, how it changed, and the number of records


WORDINGS = {
    ChangeKind.UNREADABLE: Wording("unreadable", "the answer cannot be read in {records}"),
    ChangeKind.OUTCOME: Wording("status", "the answer went from {how} in {records}"),
    ChangeKind.RENAMED: Wording("shape", "{path} was renamed to {how} in {records}, a change of shape"),
    ChangeKind.REMOVED: Wording("shape", "{path} was removed in {records}, a change of shape"),
    ChangeKind.RETYPED: Wording("shape", "{path} changed type from {how} in {records}, a change of shape"),
    ChangeKind.CROSSED: Wording("crossed", "another case's answer came back in {records}"),
    ChangeKind.UNMATCHED: Wording("no-longer-matches", "a top hit no longer matches its query in {records}"),
    ChangeKind.EMPTIED: Wording("ranking", "{path} has no hits any more in {records}"),
    ChangeKind.REPEATED: Wording("ranking", "{path} has duplicate hits in {records}"),
    ChangeKind.LOST: Wording("ranking", "{path} lost hits in {records}"),
    ChangeKind.DEMOTED: Wording(
        "ranking", "the first hit alone fell far in {records}, as when a pin is lost, and no change of data explains it"
    ),
    ChangeKind.GAINED: Wording("ranking", "{path} gained hits in {records}"),
    ChangeKind.REORDERED: Wording("ranking", "{path} changed order in {records}"),
    ChangeKind.TOTAL: Wording("total-changed", "the total changed in {records}"),
    ChangeKind.FACET: Wording("facet-changed", "the counts of the facet {how} changed in {records}"),
    ChangeKind.SHORTENED: Wording("value", "{path} is truncated in {records}"),
    ChangeKind.LENGTH: Wording("value", "{path} changed length in {records}"),
    ChangeKind.VALUE: Wording("value", "{path} changed in {records}"),
    ChangeKind.NORMALISED: Wording("value", "{path} changed only in its Unicode normalisation in {records}"),
    ChangeKind.ADDED: Wording("added", "{path} is a new field in {records}"),
    ChangeKind.DRIFT: Wording("number", "{path} moved in {records}"),
    ChangeKind.SPELLING: Wording(
        "bytes", "{path} is an equal number in other bytes in {records}, which --strict refuses"
    ),
}


class Truncation(Struct, frozen=True, gc=False):
    """The length at which a ranking now ends, and the scores on both sides of that point."""

    length: int
    last_kept: float | None
    first_gone: float | None


class Hint(NamedTuple):
    """A pattern in one change that says more exactly what happened."""

    name: str  # findings give it as `data["hint"]`, so it never changes
    sentence: str
    value: Any = None  # the id, length or texts that the sentence names


class Change(Struct, frozen=True, omit_defaults=True, gc=False):
    """One difference from a record. Changes with the same kind, path and `how` are reported as one finding.

    Changes are stored for `review`. In older files, `facts` and `hints` are absent.
    """

    kind: ChangeKind
    path: str  # with `[*]` for any index in a list
    detail: str  # this one change, in words
    how: str = ""
    facts: dict[str, Any] = {}  # what `how` says, as a finding's data
    size: float = 0.0  # how far a number moved, or how high up a ranking changed: greater is worse
    signs: list[str] = []  # the sentence of each hint
    hints: list[tuple[str, Any]] = []  # the name and value of each hint, in the same order
    gone: list[str] = []  # the ids that left a ranking
    came: list[str] = []  # the ids that entered it
    overtaken: tuple[str, str] | None = None  # the highest hit that fell, and the hit that took its place
    hit: str = ""  # whose field has changed
    twin: str = ""  # the case whose recorded answer came back
    cut: Truncation | None = None
    before: list[Ranked] = []
    after: list[Ranked] = []

    def has_hint(self, hint: Hint) -> bool:
        return any(name == hint.name for name, _ in self.hints)

    def with_hints(self, hints: Sequence[Hint]) -> "Change":
        if not hints:
            return self
        return structs.replace(
            self,
            signs=self.signs + [hint.sentence for hint in hints],
            hints=self.hints + [(hint.name, hint.value) for hint in hints],
        )
