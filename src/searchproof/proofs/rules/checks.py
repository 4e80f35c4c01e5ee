"""The rules that one answer can break by itself. Every answer is held to them, whatever it was asked for."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from searchproof.analysis.checks import COLLAPSE_BROKEN, DUPLICATE_HITS, STALE_TEXT, UNKNOWN_IDS, AnswerChecks
from searchproof.analysis.matching import text_of
from searchproof.analysis.titles import Titles
from searchproof.config.rules import RulesSettings, sort_column
from searchproof.core.fields import members
from searchproof.core.search import Answer, Hit, Query, as_text, asks_for_a_sort
from searchproof.core.wording import clip, listed
from searchproof.diagnosis.cases import Undo
from searchproof.proofs.rules.chunks import ChunkChecks
from searchproof.proofs.rules.conditions import Condition
from searchproof.proofs.rules.order import RisingScores, out_of_sort
from searchproof.proofs.rules.pages import BrokenPages
from searchproof.proofs.rules.reply import ReplyChecks
from searchproof.proofs.rules.rows import ABSENT, HitRows
from searchproof.proofs.rules.tally import Tallies, Violation
from searchproof.targets.spec import TargetSpec


class Checks:
    def __init__(
        self,
        settings: RulesSettings,
        spec: TargetSpec,
        rows: HitRows,
        conditions: Sequence[Condition],
        tallies: Tallies,
    ) -> None:
        self._rows, self._conditions, self._tallies = rows, conditions, tallies
        self._sorted_by = settings.sorted_by
        self._filters = dict.fromkeys(settings.filters, True) | dict.fromkeys(settings.param_field, False)
        self.pages = BrokenPages(tallies, Titles(rows.index.corpus))
        self._rising = RisingScores(tallies["out-of-order"])
        self.answers, self._text_field = AnswerChecks[Query](rows.index), settings.text_field
        self.reply = ReplyChecks(settings, spec, rows, tallies, self._is_forbidden)
        self.chunks: ChunkChecks | None = None  # if the hits are parts of the corpus's documents

    def check(self, query: Query, answer: Answer, sorted_by: str | None = None) -> None:
        self._count_violations(query, answer.hits, sorted_by)
        self.reply.check(query, answer)
        if self.chunks:
            self.chunks.check(query, answer.hits)
        self.pages.note(query, answer.hits)

    def _is_forbidden(self, query: Query, hit: Hit) -> bool:
        return any(not undo(query, [hit]) for undo in self.undoing().values())

    def _count_violations(self, query: Query, hits: Sequence[Hit], sorted_by: str | None) -> None:
        tallies, params = self._tallies, query.params or {}
        ids = [hit.id for hit in hits]
        rows: list[Any] = list(map(self._rows.row_of.get, ids))
        known_rows = None if None in rows else rows
        self._check_hits(query, hits, ids)
        self._check_order(query, hits, sorted_by or self._sorted_by)
        failed_on: dict[str, set[str]] = {}  # by parameter: the hits that failed a condition which reads it
        for condition in self._conditions:
            if condition.params and not params.keys() >= {*condition.params}:
                continue
            tally = tallies[condition.name]
            tally.checked += 1
            failing = self._failing(condition, hits, known_rows, params)
            for failed in failing:
                tally.add(Violation(query, failed.id, self._values_of(failed, condition.columns)))
            for name in condition.params:
                failed_on.setdefault(name, set()).update(hit.id for hit in failing)
        if params and tallies["filter-broken"].not_checked is None:
            self._check_filters(query, hits, params, failed_on)

    def conclude(self, *, target_sorts: bool) -> None:
        """Settles the rules that need every answer to be seen first."""
        self._rising.conclude(self._rows, target_sorts=target_sorts)
        if self._tallies[STALE_TEXT].applies:
            for query, fault in self.answers.stale_texts():
                self._tallies[STALE_TEXT].add(Violation(query, *fault[1:]))
        if self.chunks:
            self.chunks.conclude(self.pages.titles)
        self.reply.conclude()

    def undoing(self) -> dict[str, Undo]:
        """Returns, for each rule that forbids hits, what would be left of an answer that kept it."""

        def keeping(condition: Condition, query: Query, hits: Sequence[Hit]) -> list[Hit]:
            params = query.params or {}
            failing = self._failing(condition, hits, None, params) if params.keys() >= {*condition.params} else []
            return [hit for hit in hits if hit not in failing]

        def filtered(query: Query, hits: Sequence[Hit]) -> list[Hit]:
            wanted = [(name, value) for name, value in (query.params or {}).items() if name in self._filters]
            return [hit for hit in hits if False not in (self._rows.matches(hit, *one) for one in wanted)]

        own: dict[str, Undo] = {condition.name: partial(keeping, condition) for condition in self._conditions}
        return own | {"filter-broken": filtered}

    def _check_hits(self, query: Query, hits: Sequence[Hit], ids: list[str]) -> None:
        tallies, field = self._tallies, self._text_field
        texts = [(hit.id, text) for hit in hits if hit.fields and (text := text_of(hit, field))]
        for name in tallies.keys() & {UNKNOWN_IDS, DUPLICATE_HITS, COLLAPSE_BROKEN}:
            tallies[name].checked += tallies[name].applies
        has_texts = bool(texts) and tallies[STALE_TEXT].applies
        tallies[STALE_TEXT].checked += has_texts and any(hit in self._rows.row_of for hit, _ in texts)
        for fault in self.answers.check(query, ids, texts if has_texts else ()):
            if tallies[fault.kind].applies and not (self.chunks and fault.kind == UNKNOWN_IDS):
                tallies[fault.kind].add(Violation(query, *fault[1:]))

    def _check_order(self, query: Query, hits: Sequence[Hit], sorted_by: str | None) -> None:
        if sorted_by:
            tally = self._tallies["sorted_by"]
            tally.checked += 1
            for _, hit, detail in out_of_sort(hits, sorted_by, self._rows.column(hits, sort_column(sorted_by))):
                tally.add(Violation(query, hit.id, detail))
            return
        tally = self._tallies["out-of-order"]
        if len(hits) < 2 or hits[0].score is None or tally.not_checked:
            return
        scores: list[Any] = [hit.score for hit in hits]
        if None not in scores and scores == sorted(scores, reverse=True):
            tally.checked += 1
        elif not asks_for_a_sort(query.params or {}):
            tally.checked += 1
            self._rising.add(query, hits)

    def _failing(
        self, condition: Condition, hits: Sequence[Hit], rows: list[int] | None, params: Mapping[str, Any]
    ) -> list[Hit]:
        if rows is not None and condition.in_corpus:
            failing = condition.failing_rows(rows, params)
            return [hit for hit, row in zip(hits, rows, strict=True) if row in failing] if failing else []
        judged = [hit for hit in hits if self._can_be_judged(hit, condition)]
        columns = [self._rows.column(judged, name) for name in condition.columns]
        return [judged[place] for place in condition.failing_cells(columns, params)]

    def _can_be_judged(self, hit: Hit, condition: Condition) -> bool:
        """A hit with no row and no such fields breaks `unknown-ids`. To blame this rule too would be a false cause."""
        if hit.id in self._rows.row_of or self.chunks or not self._tallies["unknown-ids"].applies:
            return True
        return all(self._rows.value(hit, name) is not ABSENT for name in condition.columns)

    def _check_filters(
        self, query: Query, hits: Sequence[Hit], params: Mapping[str, Any], failed_on: Mapping[str, set[str]]
    ) -> None:
        """The user's own condition on a parameter may allow more than equality does, such as shared documents."""
        tally = self._tallies["filter-broken"]
        names = [name for name in self._filters if params.get(name) not in (None, "", [])]
        tally.checked += bool(names)
        for name in names:
            if name in failed_on and not failed_on[name]:
                continue
            for hit in hits:
                if name in failed_on and hit.id not in failed_on[name]:
                    continue
                if self._rows.matches(hit, name, params[name], any_case=self._filters[name]) is False:
                    tally.add(Violation(query, hit.id, self._values_of(hit, [name]), name))

    def _values_of(self, hit: Hit, columns: Sequence[str]) -> str:
        cells = {name: members(self._rows.column([hit], name).written[0]) for name in columns}
        texts = {name: listed(map(as_text, cell), between=" and ") or "null" for name, cell in cells.items()}
        return "has " + ", ".join(f"{name} = {clip(text, 60)}" for name, text in texts.items())
