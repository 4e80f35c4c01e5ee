"""Holds an answer to the control's. It is the comparison that a recording gets, less what is no change to a user.

Ties, rescaled scores, an added field, and hits in place of none all pass. A ranking that differs is asked deeper on
both sides, to tell a hit that no longer matches, or newly does, from a new order.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import convert, structs

from searchproof.analysis.ranking import Entry
from searchproof.core.search import Answer, Facets, Failure, Query, Total
from searchproof.diagnosis.cases import Difference
from searchproof.proofs.contract.control.answers import with_the_deeper
from searchproof.proofs.contract.diff.changes import Change, ChangeKind
from searchproof.proofs.contract.diff.compare import State, leeway_for
from searchproof.proofs.contract.diff.families import FamilyOf, as_recorded, with_recorded_hits
from searchproof.proofs.contract.diff.hints import RESCORED
from searchproof.proofs.contract.diff.live import DeepAnswer
from searchproof.proofs.contract.diff.verdict import DEEPEST, Judge, RecordOutcome, path_of, with_recorded_depth
from searchproof.proofs.contract.endpoints.callers import case_for, record_of
from searchproof.proofs.contract.endpoints.depth import DeepRanking
from searchproof.proofs.contract.store.canonical import canonical, decode
from searchproof.proofs.contract.store.golden import GoldenRecord
from searchproof.proofs.contract.suites.answers import ranked, without_ignored
from searchproof.proofs.contract.suites.cases import is_first_page

OF_ORDER = (ChangeKind.REORDERED, ChangeKind.DEMOTED)
_OF_RANKING = (*OF_ORDER, ChangeKind.EMPTIED, ChangeKind.REPEATED, ChangeKind.LOST, ChangeKind.GAINED)
_OF_SHAPE = (ChangeKind.RENAMED, ChangeKind.REMOVED, ChangeKind.RETYPED)
_COUNTS = ("$.total", "$.facets")
_NAMED = 3  # hits, in the words of one change
_SAME = RecordOutcome(State.EQUIVALENT, [], [])


@dataclass(frozen=True)
class ControlJudge(Judge):
    allow_reorder: bool = False
    varying: Mapping[bytes, set[str]] = field(default_factory=dict)  # by case: where the control differs from itself
    in_another_order: set[bytes] = field(default_factory=set)  # the cases whose ids differ, if only by ties
    compared: set[str] = field(default_factory=set)  # the hits of the answers that were not identical

    @property
    def always_looks_deeper(self) -> bool:
        return True

    def most_to_confirm(self, cases: int) -> int:
        """A write may fall between the two sides of any number of cases."""
        return cases

    def should_go_deeper(self, old: GoldenRecord, new: GoldenRecord, hits: list[Entry]) -> bool:
        return len(hits) < DEEPEST and bool(self.outcome(old, new, DeepRanking(hits, is_whole=False)).missing)

    def outcome(self, old: GoldenRecord, new: GoldenRecord, deep: DeepRanking | None = None) -> RecordOutcome:
        suite, case = self.caller.suite, bytes(old.args)
        if old.unreadable or (old.refused and (suite.short or not new.refused)):
            return _SAME
        if self.family_of and suite.ranking:
            new = with_recorded_hits(new, old, suite.ranking, self.family_of)
            deep = deep and deep._replace(hits=as_recorded(deep.hits, old, suite.ranking, self.family_of))
        _, changes = self._compare(old, new, leeway_for(self.caller, case))
        changes = [one for one in changes if one.kind is not ChangeKind.ADDED and not one.has_hint(RESCORED)]
        before, after = (ranked(record, suite.ranking) if suite.ranking else None for record in (old, new))
        missing: list[str] = []
        if before is not None and after is not None:
            if (after and not before) or self._follows_a_changed_page(case):
                return _SAME
            changes, missing = self._of_rankings(old, new, deep, changes)
        varying = self.varying.get(case, ())
        # An order that the control does not keep itself is no reference. A hit that it always has still is one.
        changes = [one for one in changes if one.path not in varying or one.kind is ChangeKind.UNMATCHED]
        if not changes:
            return RecordOutcome(State.EQUIVALENT, [], missing)
        is_allowed = self.allow_reorder and is_first_page(decode(case)) and all(one.kind in OF_ORDER for one in changes)
        return RecordOutcome(State.REORDERED if is_allowed else State.CHANGED, changes, missing)

    def _follows_a_changed_page(self, case: bytes) -> bool:
        """A later page says something of its own only if one long page is the same on both sides."""
        args = decode(case)
        if not self.caller.suite.short or not (offset := args.pop("offset", 0)):
            return False
        return canonical(args | {"k": offset + args["k"]}) in self.in_another_order

    def _of_rankings(
        self, old: GoldenRecord, new: GoldenRecord, deep: DeepRanking | None, changes: list[Change]
    ) -> tuple[list[Change], list[str]]:
        """Also returns the hits of either page that a deeper answer might show on the other side."""
        suite, args = self.caller.suite, decode(old.args)
        assert suite.ranking
        before, after = ranked(old, suite.ranking) or [], ranked(new, suite.ranking) or []
        moved = next((one for one in changes if one.kind in _OF_RANKING and one.path == path_of(suite.ranking)), None)
        others = [one for one in changes if one is not moved and not (suite.short and one.path.startswith(_COUNTS))]
        counts = list(_of_counts(old.result, new.result)) if suite.short else []
        self.compared.update(hit.id for hit in after)
        if [hit.key for hit in before] == [hit.key for hit in after]:
            return others + counts, []
        self.in_another_order.add(bytes(old.args))
        others = [one for one in others if one.kind in _OF_SHAPE]  # a field may hold the hit's rank
        if not is_first_page(args):  # what a first page's change would hint at, a later one's does not
            return [*([structs.replace(moved, hints=[])] if moved else []), *others], []
        k = suite.page_size(args) or max(len(before), len(after))
        then = DeepAnswer(before, [], self.ends.has_ended(len(before), k, k))
        then = with_recorded_depth(then, old, suite.ranking, k, self.ends)
        now = DeepAnswer(after, *deep) if deep else DeepAnswer(after, [], self.ends.has_ended(len(after), k, k))
        moved = moved or next(iter(self._pushed_out(old, new, deep).changes), None)
        gone, came = _not_in(now, before), _not_in(then, after)
        if moved and self.family_of and _repeats(after, self.family_of) > _repeats(before, self.family_of):
            return [structs.replace(moved, kind=ChangeKind.REPEATED), *others], []
        missing = [*([] if now.is_whole else gone), *([] if then.is_whole else came)]
        if moved is None:
            return others + counts, missing
        moved = _classified(moved, then, now, gone if now.is_whole else [], came if then.is_whole else [])
        return [moved, *others, *(counts if moved.kind in OF_ORDER else ())], missing


def difference(judge: ControlJudge, k: int, deeper: Query, answer: Answer) -> Difference | None:
    """Says how the two sides' first `k` hits differ, from one deeper answer of each. None if they do not, or if that
    cannot be told.
    """
    suite = judge.caller.suite
    assert suite.ranking and answer.control
    page = structs.replace(
        answer, hits=answer.hits[:k], control=structs.replace(answer.control, hits=answer.control.hits[:k])
    )
    new, deep = (
        record_of(case_for(structs.replace(deeper, k=k)), page, suite),
        record_of(case_for(deeper), answer, suite),
    )
    if isinstance(new, Failure) or isinstance(deep, Failure) or not (new.control and deep.control):
        return None
    old = without_ignored(with_the_deeper(new.control, deep.control, suite.ranking), suite)
    hits = ranked(deep, suite.ranking) or []
    ranking = DeepRanking(hits, judge.ends.has_ended(len(hits), deeper.k, k))
    changes = judge.outcome(old, without_ignored(new, suite), ranking).changes
    if not changes:
        return None
    first = changes[0]
    if first.kind in (ChangeKind.OUTCOME, ChangeKind.UNREADABLE):
        return Difference("error")
    if first.kind is ChangeKind.REPEATED:
        return Difference("repeated")
    if first.kind is ChangeKind.UNMATCHED:
        return Difference("lost", first.gone)
    if first.kind is ChangeKind.GAINED and not deeper.offset:
        return Difference("gained", first.came)
    before = ranked(deep.control, suite.ranking) or []
    are_whole = ranking.is_whole and judge.ends.has_ended(len(before), deeper.k, k)
    of_one_side = sorted({hit.id for hit in before} ^ {hit.id for hit in hits}) if are_whole else []
    return Difference("order") if first.kind in _OF_RANKING else Difference("reply", of_one_side)


def _repeats(hits: Sequence[Entry], family_of: FamilyOf) -> int:
    return len(hits) - len({family_of(hit.id) for hit in hits})


def _not_in(answer: DeepAnswer, hits: Sequence[Entry]) -> list[str]:
    held = {hit.id for hit in (*answer.page, *answer.below)}
    return list(dict.fromkeys(hit.id for hit in hits if hit.id not in held))


def _classified(moved: Change, then: DeepAnswer, now: DeepAnswer, gone: list[str], came: list[str]) -> Change:
    """`gone` and `came` are the hits that the other side's whole answer lacks."""
    before, after = ([hit.id for hit in side.page] for side in (then, now))
    if moved.kind is ChangeKind.REPEATED:
        return moved
    if gone:
        detail = "; ".join(f"{hit} is gone from {before.index(hit) + 1}" for hit in gone[:_NAMED])
        return structs.replace(
            moved, kind=ChangeKind.UNMATCHED, detail=detail, gone=gone, came=came, signs=[], hints=[]
        )
    if came:
        return structs.replace(moved, kind=ChangeKind.GAINED, gone=[], came=came)
    rest = [hit for hit in after if hit != before[0]]
    if len(before) > _NAMED and before[0] not in after[:_NAMED] and rest[: len(before) - 1] == before[1:]:
        return structs.replace(moved, kind=ChangeKind.DEMOTED, gone=before[:1], came=[], signs=[], hints=[])
    return structs.replace(moved, kind=ChangeKind.REORDERED)


def _of_counts(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Change]:
    for name in ("total", "facets"):
        if old.get(name) and name not in new:
            yield Change(ChangeKind.REMOVED, f"$.{name}", "the reply no longer has it")
    if "total" in old and "total" in new:
        before, after = (convert(reply["total"], Total) for reply in (old, new))
        if before != after and "estimate" not in (before.relation, after.relation):
            yield Change(ChangeKind.TOTAL, "$.total.hits", f"{before} became {after}")
    if "facets" in old and "facets" in new:
        yield from _of_facets(old["facets"], new["facets"])


def _of_facets(old: Facets, new: Facets) -> Iterator[Change]:
    for name, before in old.items():
        path = f"$.facets.{name}"
        if name not in new:
            yield from [Change(ChangeKind.REMOVED, path, "the reply no longer has it")] * any(before.values())
        elif differing := _differing_values(before, after := new[name]):
            counts = (
                f"{value} from {before.get(value, 0):,} to {after.get(value, 0):,}" for value in differing[:_NAMED]
            )
            yield Change(ChangeKind.FACET, path, "; ".join(counts), name, {"facet": name})


def _differing_values(before: Mapping[str, int], after: Mapping[str, int]) -> list[str]:
    """A facet that lists only its commonest values may end with any of those that tie for the last place."""
    least = min(before.values(), default=0) if sorted(before.values()) == sorted(after.values()) else None
    differing = (value for value in {**before, **after} if before.get(value, 0) != after.get(value, 0))
    return [value for value in differing if {before.get(value), after.get(value)} != {least, None}]
