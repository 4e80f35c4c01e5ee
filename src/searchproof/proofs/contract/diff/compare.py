"""Judges one answer against its record."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from msgspec import UNSET

from searchproof.config.contract import RankingRule
from searchproof.core.wording import clip
from searchproof.proofs.contract.diff.changes import Change, Kind
from searchproof.proofs.contract.diff.difference import differences
from searchproof.proofs.contract.store.canonical import canonical, same, shown
from searchproof.proofs.contract.store.golden import GoldenRecord


class State(StrEnum):
    IDENTICAL = "identical"
    EQUIVALENT = "equivalent"
    CHANGED = "changed"
    ERROR = "errors"
    UNRECORDED = "unrecorded"  # a case with no record
    ORPHANED = "orphaned"  # a record with no case


def compare(
    old: GoldenRecord, new: GoldenRecord, rule: RankingRule | None, *, strict: bool = False
) -> tuple[State, list[Change]]:
    if new.unreadable:
        return State.CHANGED, [Change(Kind.UNREADABLE, "$", new.unreadable)]
    if not _same_outcome(old, new):
        how = f"{_outcome(old)} to {_outcome(new)}"
        return State.CHANGED, [Change(Kind.OUTCOME, "$", f"it is now {shown(_content(new), 160)}", how)]
    if (old.error is UNSET, old.raised) != (new.error is UNSET, new.raised):
        return _compare_errors(old, new)
    before, after = _content(old), _content(new)
    if canonical(before) == canonical(after) or (not strict and same(before, after)):
        return State.IDENTICAL, []
    changes = differences(before, after, None if old.refused else rule, old.tied, strict=strict)
    return (State.CHANGED if changes else State.EQUIVALENT), changes


def _same_outcome(old: GoldenRecord, new: GoldenRecord) -> bool:
    """A status or an exception's class counts only where both sides have one: a port has neither."""
    marks = ((old.status, new.status), (old.raised, new.raised))
    if old.refused != new.refused or any(before and after and before != after for before, after in marks):
        return False
    return old.refused or ((old.result is UNSET, old.text is None) == (new.result is UNSET, new.text is None))


def _compare_errors(old: GoldenRecord, new: GoldenRecord) -> tuple[State, list[Change]]:
    """One error in two forms, such as an exception and a 400. The same words must be in both."""
    plain, other = (old, new) if old.raised or (old.error is not UNSET and not new.raised) else (new, old)
    wordings = [plain.error, f"{plain.raised}: {plain.error}"]
    ignored = plain.error is None and (other.status or 0) < 500
    if ignored or any(same(wording, part) for part in _parts(_content(other)) for wording in wordings):
        return State.IDENTICAL, []
    detail = f"{_outcome(old)}, {shown(_content(old))}, became {_outcome(new)}, {shown(_content(new))}"
    return State.CHANGED, [Change(Kind.VALUE, "$.error", clip(detail, 300))]


def _content(record: GoldenRecord) -> Any:
    if record.error is not UNSET:
        return {"error": record.error}
    return record.text if record.result is UNSET else record.result


def _outcome(record: GoldenRecord) -> str:
    if record.error is not UNSET:
        return f"raising {record.raised}" if record.raised else "an error"
    status = f"status {record.status}" if record.status else "a result"
    if record.refused or record.result is not UNSET:
        return status
    return f"{status} with no JSON" if record.text is not None else f"{status} with nothing to select"


def _parts(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, str):
        yield value.strip()  # a plain-text body ends in a line break
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _parts(part)
