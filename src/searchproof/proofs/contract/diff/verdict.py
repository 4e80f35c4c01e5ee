"""Decides whether one answer holds to its record. Some decisions wait for a deeper answer."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from msgspec import structs

from searchproof.analysis.ranking import Entry, ListEnds
from searchproof.analysis.ties import NEAR_TIE, Ties
from searchproof.config.contract import RankingRule
from searchproof.core.secrets import any_remembered, hide
from searchproof.proofs.contract.diff.changes import Change, ChangeKind
from searchproof.proofs.contract.diff.compare import State, compare, leeway_for, most_flaky
from searchproof.proofs.contract.diff.difference import Leeway, ranking_change
from searchproof.proofs.contract.diff.families import FamilyOf, as_recorded, with_recorded_hits
from searchproof.proofs.contract.diff.live import DeepAnswer, LiveComparison
from searchproof.proofs.contract.diff.today import Today
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.endpoints.depth import DeepRanking, recorded_below
from searchproof.proofs.contract.store.canonical import decode
from searchproof.proofs.contract.store.golden import GoldenRecord
from searchproof.proofs.contract.suites.answers import entries, hit_lists, ranked, ties_of

_FEWEST_ASKED_AGAIN = 200
DEEPEST = 500  # hits; a hit that is not among so many has fallen far, if it still matches


class RecordOutcome(NamedTuple):
    state: State
    changes: list[Change]
    missing: list[str]  # hits that have left the page, and that a deeper answer could settle


def near_ties(rule: RankingRule, *, true_ties: bool = False) -> Ties:
    margin = max(NEAR_TIE if rule.margin is None else rule.margin, rule.relative_tolerance or 0)
    return replace(ties_of(rule, true_ties=true_ties), relative=margin)


@dataclass(frozen=True)
class Judge:
    caller: Caller
    strict: bool = False
    today: Today | None = None  # if the data is live
    family_of: FamilyOf | None = None  # if the target collapses
    ends: ListEnds = field(default_factory=ListEnds)

    @property
    def live(self) -> bool:
        return self.today is not None

    @property
    def always_looks_deeper(self) -> bool:
        """Whether a suite needs no `record_depth` for that."""
        return self.live

    def most_to_confirm(self, cases: int) -> int:
        """Past this many differences, a suite has failed whether they are real or come and go."""
        return 0 if self.strict else max(_FEWEST_ASKED_AGAIN, most_flaky(cases))

    def outcome(self, old: GoldenRecord, new: GoldenRecord, deep: DeepRanking | None = None) -> RecordOutcome:
        """Without `deep`, the state is the one that stands if no deeper answer can be had."""
        leeway, rule = leeway_for(self.caller, bytes(old.args)), self.caller.suite.ranking
        if self.family_of and rule:
            new = with_recorded_hits(new, old, rule, self.family_of)
            deep = deep and deep._replace(hits=as_recorded(deep.hits, old, rule, self.family_of))
        state, changes = self._compare(old, new, leeway)
        if state is State.IDENTICAL or self.strict:
            return RecordOutcome(state, changes, [])
        if self.today:
            return self._across_churn(old, new, deep, self.today, leeway, State.CHURNED if changes else state)
        return RecordOutcome(state, changes, []) if changes else self._pushed_out(old, new, deep)

    def should_go_deeper(self, old: GoldenRecord, new: GoldenRecord, hits: list[Entry]) -> bool:
        """Returns whether a hit that this full list lacks may still be excused further down."""
        rule, deep = self.caller.suite.ranking, DeepRanking(hits, is_whole=False)
        assert rule
        if self.live:
            return bool(self.outcome(old, new, deep).missing) and len(hits) < DEEPEST
        page = ranked(new, rule)
        return bool(page and self._pushed_out(old, new, deep).missing and ties_of(rule).between(page[-1], hits[-1]))

    def _compare(self, old: GoldenRecord, new: GoldenRecord, leeway: Leeway) -> tuple[State, list[Change]]:
        rule = self.caller.suite.ranking
        state, changes = compare(old, new, rule, strict=self.strict, leeway=leeway)
        if state is State.CHANGED and any_remembered():
            # The record may have been made with other secrets hidden than now. That alone is no change.
            return compare(hide(old, in_prose=True), hide(new, in_prose=True), rule, strict=self.strict, leeway=leeway)
        return state, changes

    def _pushed_out(self, old: GoldenRecord, new: GoldenRecord, deep: DeepRanking | None) -> RecordOutcome:
        """A tie excuses a hit that left the page only if it is still found deeper."""
        rule = self.caller.suite.ranking
        before, after = (ranked(record, rule) or [] if rule else [] for record in (old, new))
        found = {hit.id for hit in (*after, *(deep.hits if deep else ()))}
        if not rule or not (missing := [hit.id for hit in before if hit.id not in found]):
            return RecordOutcome(State.EQUIVALENT, [], [])
        change = ranking_change(before, after, ties_of(rule), path_of(rule))
        detail = f"{change.detail}; {missing[0]} is not found deeper, among its ties"
        return RecordOutcome(
            State.CHANGED, [structs.replace(change, kind=ChangeKind.LOST, gone=missing, detail=detail)], missing
        )

    def _across_churn(
        self,
        old: GoldenRecord,
        new: GoldenRecord,
        deep: DeepRanking | None,
        today: Today,
        leeway: Leeway,
        if_excused: State,
    ) -> RecordOutcome:
        rule = self.caller.suite.ranking
        _, changes = self._compare(
            old, new, replace(leeway, live=True, is_still=today.is_still, steady_text=today.steady_text)
        )
        if rule is None:
            return RecordOutcome(State.CHANGED if changes else if_excused, changes, [])
        before, after = ranked(old, rule) or [], ranked(new, rule) or []
        if not today.is_still and not all(today.is_steady(hit.id) for hit in (*before, *after)):
            # Other hits may rightly bring another tier or suggestion, or a 404 where none is left.
            changes = [change for change in changes if change.kind is not ChangeKind.VALUE or "[*]" in change.path]
            if new.status == 404 and not any(today.is_steady(hit.id) for hit in before):
                changes = []
        comparisons, untold = self._comparisons(old, new, deep, today), []
        for comparison in comparisons:
            judgment = comparison.judge(path_of(rule))
            changes += judgment.changes
            untold += judgment.untold
        missing = comparisons[0].sought() if comparisons else []
        if untold and not changes:
            detail = f"{untold[0]} is missing"
            return RecordOutcome(State.UNTOLD, [Change(ChangeKind.LOST, path_of(rule), detail, gone=untold)], missing)
        return RecordOutcome(State.CHANGED if changes else if_excused, changes, missing)

    def _comparisons(
        self, old: GoldenRecord, new: GoldenRecord, deep: DeepRanking | None, today: Today
    ) -> list[LiveComparison]:
        """Returns one for each declared list. Only the first list is known below its page."""
        suite, args = self.caller.suite, decode(old.args)
        rule, asked_for = suite.ranking, suite.page_size(args)
        if rule is None or old.refused or new.refused:
            return []
        comparisons: list[LiveComparison] = []
        for lists in zip(hit_lists(old.result, rule), hit_lists(new.result, rule), strict=False):
            before, after = (entries(hits, rule) for hits in lists)
            if before is None or after is None:
                break
            k = asked_for or max(len(before), len(after))
            then = DeepAnswer(before, [], self.ends.has_ended(len(before), asked_for or 1, k))
            now = DeepAnswer(after, [], self.ends.has_ended(len(after), k, k))
            if not comparisons:
                then = with_recorded_depth(then, old, rule, k, self.ends)
                now = DeepAnswer(after, deep.hits, deep.is_whole) if deep else now
            near = near_ties(rule, true_ties=self.caller.true_ties)
            comparisons.append(LiveComparison(then, now, k, near, today, args))
        return comparisons


def with_recorded_depth(
    ranking: DeepAnswer, record: GoldenRecord, rule: RankingRule, k: int, ends: ListEnds
) -> DeepAnswer:
    below = recorded_below(record, rule)
    hits = len(ranking.page) + len(below)
    has_ended = record.below is not None and ends.has_ended(hits, record.depth or 0, k)
    return DeepAnswer(ranking.page, below, ranking.is_whole or has_ended)


def path_of(rule: RankingRule) -> str:
    return rule.hits.removesuffix("[*]")
