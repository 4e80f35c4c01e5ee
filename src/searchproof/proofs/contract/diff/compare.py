"""Compares one answer with its golden record."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import UNSET

from searchproof.config.contract import RankingRule
from searchproof.core.wording import clip
from searchproof.proofs.contract.diff.changes import Change, ChangeKind
from searchproof.proofs.contract.diff.difference import NO_LEEWAY, Leeway, differences
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.store.canonical import canonical, decode, json_excerpt, same
from searchproof.proofs.contract.store.golden import GoldenRecord

_SMALLEST_PAGE = 5


class State(StrEnum):
    IDENTICAL = "identical"
    EQUIVALENT = "equivalent"
    CHANGED = "changed"
    ERROR = "errors"
    CHURNED = "churned"  # a change of data explains the difference
    UNTOLD = "untold"  # it might, but that cannot be told
    REORDERED = "reordered"  # only its order differs from the control's, and that is allowed
    FLAKY = "flaky"  # it differed, and held when asked again
    UNRECORDED = "unrecorded"  # a case with no record
    ORPHANED = "orphaned"  # a record with no case


class _KindOfAnswer(NamedTuple):
    """What kind of answer a record holds."""

    name: str  # for a finding's data
    words: str  # for its message


def compare(
    old: GoldenRecord, new: GoldenRecord, rule: RankingRule | None, *, strict: bool = False, leeway: Leeway = NO_LEEWAY
) -> tuple[State, list[Change]]:
    if new.unreadable:
        return State.CHANGED, [Change(ChangeKind.UNREADABLE, "$", new.unreadable)]
    if not _same_outcome(old, new):
        how = f"{_outcome(old).words} to {_outcome(new).words}"
        facts = {"was": _outcome(old).name, "now": _outcome(new).name}
        return State.CHANGED, [
            Change(ChangeKind.OUTCOME, "$", f"it is now {json_excerpt(_content(new), 160)}", how, facts)
        ]
    if (old.error is UNSET, old.raised) != (new.error is UNSET, new.raised):
        return _compare_errors(old, new)
    before, after = _content(old), _content(new)
    if canonical(before) == canonical(after) or (not strict and same(before, after)):
        return State.IDENTICAL, []
    changes = differences(before, after, None if old.refused else rule, old.tied, strict=strict, leeway=leeway)
    return (State.CHANGED if changes else State.EQUIVALENT), changes


def leeway_for(caller: Caller, case: bytes) -> Leeway:
    """A case that does not say how many hits it wants is taken to have a whole page if it has several."""
    suite = caller.suite
    return Leeway(suite.page_size(decode(case)) or _SMALLEST_PAGE, caller.true_ties, suite.short)


def _same_outcome(old: GoldenRecord, new: GoldenRecord) -> bool:
    """Returns whether both are results, or both errors, of the same kind.

    A status or an exception's class counts only if both records have one, since a port's reply has neither.
    """
    pairs = ((old.status, new.status), (old.raised, new.raised))
    if old.refused != new.refused or any(before and after and before != after for before, after in pairs):
        return False
    return old.refused or ((old.result is UNSET, old.text is None) == (new.result is UNSET, new.text is None))


def _compare_errors(old: GoldenRecord, new: GoldenRecord) -> tuple[State, list[Change]]:
    """Compares errors in two forms, such as an exception and a 400. They match if both hold the same words."""
    # `plain` is the record whose error is only words. The other may hold those words anywhere in its body.
    if old.raised or (old.error is not UNSET and not new.raised):
        plain, other = old, new
    else:
        plain, other = new, old
    wordings = [plain.error, f"{plain.raised}: {plain.error}"]
    ignored = plain.error is None and (other.status or 0) < 500
    if ignored or any(same(wording, part) for part in _parts(_content(other)) for wording in wordings):
        return State.IDENTICAL, []
    before, after = (f"{_outcome(record).words}, {json_excerpt(_content(record))}" for record in (old, new))
    return State.CHANGED, [Change(ChangeKind.VALUE, "$.error", clip(f"{before}, became {after}", 300))]


def _content(record: GoldenRecord) -> Any:
    if record.error is not UNSET:
        return {"error": record.error}
    return record.text if record.result is UNSET else record.result


def _outcome(record: GoldenRecord) -> _KindOfAnswer:
    if record.raised:
        return _KindOfAnswer(f"raised-{record.raised}", f"raising {record.raised}")
    if record.error is not UNSET:
        return _KindOfAnswer("error", "an error")
    name, words = (f"http-{record.status}", f"status {record.status}") if record.status else ("result", "a result")
    if record.refused or record.result is not UNSET:
        return _KindOfAnswer(name, words)
    if record.text is not None:
        return _KindOfAnswer(f"{name}-not-json", f"{words} with no JSON")
    return _KindOfAnswer(f"{name}-nothing-selected", f"{words} with nothing to select")


def _parts(value: Any) -> Iterator[Any]:
    """Yields the value, and every value inside it."""
    yield value
    if isinstance(value, str):
        yield value.strip()  # a plain-text body ends in a line break
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _parts(part)


def most_flaky(cases: int) -> int:
    """An engine that varies in over a tenth of a suite's cases has no contract. One case alone is no rate."""
    return max(1, cases // 10)
