"""The ways in which an answer can differ from its record."""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from searchproof.core.evidence import Ranked


class Kind(StrEnum):
    """Worst first."""

    UNREADABLE = "unreadable"
    OUTCOME = "outcome"
    RENAMED = "renamed"
    REMOVED = "removed"
    RETYPED = "retyped"
    CROSSED = "crossed"
    EMPTIED = "emptied"
    REPEATED = "repeated"
    LOST = "lost"
    GAINED = "gained"
    REORDERED = "reordered"
    SHORTENED = "shortened"
    LENGTH = "length"
    VALUE = "value"
    NORMALISED = "normalised"
    ADDED = "added"
    DRIFT = "drift"
    SPELLING = "spelling"


class Wording(NamedTuple):
    finding: str
    sentence: str  # with holes for the path, how it changed, and the number of records


WORDINGS = {
    Kind.UNREADABLE: Wording("unreadable", "the answer cannot be read in {records}"),
    Kind.OUTCOME: Wording("status", "the answer went from {how} in {records}"),
    Kind.RENAMED: Wording("shape", "{path} was renamed to {how} in {records}, a change of shape"),
    Kind.REMOVED: Wording("shape", "{path} was removed in {records}, a change of shape"),
    Kind.RETYPED: Wording("shape", "{path} changed type from {how} in {records}, a change of shape"),
    Kind.CROSSED: Wording("crossed", "another case's answer came back in {records}, as from a cache keyed too loosely"),
    Kind.EMPTIED: Wording("ranking", "{path} has no hits any more in {records}"),
    Kind.REPEATED: Wording("ranking", "{path} has duplicate hits in {records}"),
    Kind.LOST: Wording("ranking", "{path} lost hits in {records}"),
    Kind.GAINED: Wording("ranking", "{path} gained hits in {records}"),
    Kind.REORDERED: Wording("ranking", "{path} changed order in {records}"),
    Kind.SHORTENED: Wording("value", "{path} is truncated in {records}"),
    Kind.LENGTH: Wording("value", "{path} changed length in {records}"),
    Kind.VALUE: Wording("value", "{path} changed in {records}"),
    Kind.NORMALISED: Wording("value", "{path} changed only in its Unicode normalisation in {records}"),
    Kind.ADDED: Wording("added", "{path} is a new field in {records}"),
    Kind.DRIFT: Wording("number", "{path} moved in {records}"),
    Kind.SPELLING: Wording("bytes", "{path} is an equal number in other bytes in {records}, which --strict refuses"),
}


class Cut(Struct, frozen=True, gc=False):
    """Where a ranking now ends, and the scores on either side."""

    length: int
    last_kept: float | None
    first_gone: float | None


class Change(Struct, frozen=True, omit_defaults=True, gc=False):
    """Changes with the same kind, path and `how` are told together."""

    kind: Kind
    path: str  # with `[*]` for any place in a list
    detail: str  # this one change, in words
    how: str = ""
    size: float = 0.0  # how far a number moved, or how high up a ranking changed: greater is worse
    signs: list[str] = []  # of what may have caused it
    gone: list[str] = []  # the ids that left a ranking
    came: list[str] = []
    cut: Cut | None = None
    before: list[Ranked] = []
    after: list[Ranked] = []
