"""The experiments on one target's failing cases. Each step takes the cases that it can show a cause for.

1. A cache. It would spoil every other experiment, so none is made beside it.
2. The causes that a proof has shown already: the case passes once one of them is undone.
3. Rows for which another hit stands, since the answers are collapsed.
4. Rows that are not indexed.
5. Rows that match the query, and are left out of its answer.
6. The least change of the query that makes the case pass, confirmed on fresh queries.
7. Words and symbols that the target drops.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, takewhile

from msgspec import structs

from searchproof.analysis.collapse import LeftOut, collapsing_column, has_a_stand_in
from searchproof.core.report import Finding
from searchproof.core.rng import SeededRng
from searchproof.core.search import Query
from searchproof.core.wording import count
from searchproof.core.words import words
from searchproof.diagnosis.absence import RowFinder, not_indexed
from searchproof.diagnosis.accounts import Account, Ledger
from searchproof.diagnosis.cache import cache_finding, with_new_keys
from searchproof.diagnosis.cases import FailingCase, Undo, quoted_query
from searchproof.diagnosis.experiments import NoMoreExperiments
from searchproof.diagnosis.ignored import ignored_parts, is_lost_to
from searchproof.diagnosis.query_causes import MinimalExample, capabilities_behind, confirmed_causes
from searchproof.diagnosis.repairs import Repair, Trait, least_repair, neutral_edits, unmatched_word
from searchproof.diagnosis.trials import PAGE, DeepPlace, Trials
from searchproof.diagnosis.undo import undoing, with_synonyms
from searchproof.diagnosis.why import is_crowded_out

_AT_ONCE = 32  # cases that go through the steps together; what they show is tried first on the next
_KEPT_TO_CONFIRM = 0.1  # of the budget
_PATIENCE = 20  # cases in a row that a step may try in vain; a cause of one case in five shows within so many
_KNOWN_AFTER = 3  # minimal examples with one trait, which is then no accident


class Investigation:
    def __init__(self, trials: Trials, ledger: Ledger, cases: Mapping[int, FailingCase], returned: set[str]) -> None:
        """`cases` are in the order in which to try them. `returned` are rows that some answer has held."""
        self._trials, self._ledger, self._returned = trials, ledger, returned
        self._experiments, self._finder = trials.experiments, RowFinder(trials)
        self._label = trials.titles.label
        self._cases, self._open = cases, dict(cases)
        self._wanted = {row for case in cases.values() for row in case.rows}
        self._standings: dict[int, DeepPlace] = {}
        self._dropped: list[int] = []
        self._collapsed_by: str | None = None
        self._collapsed: list[int] = []
        self._examples: list[MinimalExample] = []
        self._repaired_by = Counter[Trait]()
        self._in_vain = Counter[str]()  # by step
        self._kept = _KEPT_TO_CONFIRM * self._experiments.left

    @property
    def _may_go_on(self) -> bool:
        return self._experiments.left > self._kept

    def run(self, twins: Mapping[int, Query], passing: Sequence[Query], missed: int, control: Trials | None) -> None:
        """`missed` is the number of rows that the failing cases lack, of which these cases may be a sample."""
        numbers = list(self._cases)
        with suppress(NoMoreExperiments):
            if self._find_a_cache(twins):
                return
            for start in range(0, len(numbers), _AT_ONCE):
                if self._may_go_on:
                    self._try(numbers[start : start + _AT_ONCE])
        self._name_the_collapse()
        self._name_absent_rows(missed)
        if dropped := [(self._cases[n], self._standings[n]) for n in self._dropped]:
            self._account(self._ledger.add(_dropped_matches(dropped, self._label)), self._dropped)
            # Then an answer that ends without a row does not show that the query's words miss it.
            self._examples = [one for one in self._examples if one.case.erred or one.repair.is_neutral]
        with suppress(NoMoreExperiments):
            for finding, shown in confirmed_causes(self._examples, self._trials, self._other_rows, control):
                self._account(self._with_the_known_errors(finding) or self._ledger.add(finding), shown)
            self._name_ignored_parts(passing)
        self._name_the_crowded_out()

    def _with_the_known_errors(self, finding: Finding) -> Account | None:
        """Further characters that make a query fail are the same fault as those which a rule has met."""
        known = self._ledger.of_kind("query-error")
        if not (known and known.parts and finding.kind == "query-error" and "characters" in finding.data):
            return None
        characters = list(dict.fromkeys([*known.finding.data["characters"], *finding.data["characters"]]))
        message, data = f"{known.finding.message} {finding.message}", known.finding.data | {"characters": characters}
        known.finding = structs.replace(known.finding, message=message, data=data)
        return known

    def _find_a_cache(self, twins: Mapping[int, Query]) -> bool:
        suspects = {n: case for n in twins if (case := self._ledger.case(n)) and case.query.text}
        pairs = {case.query.text: (case.query, twins[n]) for n, case in suspects.items()}
        ids = list(dict.fromkeys(row for case in suspects.values() for row in case.rows or case.rivals))
        if finding := cache_finding(self._experiments, pairs.values(), ids):
            cache = self._ledger.add(finding)
            self._account(cache, list(suspects))
            for n, case in list(self._open.items()):
                self._ledger.tried.add(n)
                if any(self._trials.passes(case, query) for query in with_new_keys(case.query, n)):
                    self._account(cache, [n])
        return finding is not None

    def _try(self, numbers: Sequence[int]) -> None:
        left = {n: self._cases[n] for n in numbers if not self._repair_as_before(n, self._cases[n])}
        self._experiments.ask_all([self._experiments.at_depth(case.query) for case in left.values() if not case.erred])
        self._look_for_a_collapse([case for case in left.values() if case.rows and not case.erred])
        for n, case in takewhile(lambda _: self._may_go_on, left.items()):
            is_open = not self._experiments.ask(case.query).whole if case.erred else self._look_at_the_answer(n, case)
            if is_open and not case.may_be_usual and self._in_vain["repair"] < _PATIENCE:
                self._in_vain["repair"] = 0 if self._repair(n, case) else self._in_vain["repair"] + 1
            self._ledger.tried.add(n)

    def _look_at_the_answer(self, n: int, case: FailingCase) -> bool:
        """Returns whether it is still worth changing the query."""
        if (standing := self._trials.standing(case)) is None:
            return False
        self._returned.update(hit.id for hit in standing.hits)
        if self._is_collapsed_away(case, standing):
            self._collapsed.append(n)
            return False
        if self._trials.passes_with(case, standing.hits):  # it comes and goes, or depends on k
            self._account(self._ledger.of_kind("unrepeatable", "flaky"), [n])
            return False
        for account, undo in self._undos:
            if self._trials.passes_with(case, undo(case.query, standing.hits)):
                self._account(account, [n])
                return False
        if case.is_minimal or not case.rows:
            return False
        self._standings[n] = standing
        for lost in self._ledger.lost_capabilities.values():
            if is_lost_to(lost.finding, self._trials, case, standing):
                self._account(lost, [n])
                return False
        absent = [] if standing.rank else [row for row in case.rows if self._is_absent(row, case)]
        if case.rows[0] in absent:
            return False
        if is_dropped := self._is_dropped(case, standing):
            self._dropped.append(n)
        return not is_dropped

    def _look_for_a_collapse(self, cases: Sequence[FailingCase]) -> None:
        if self._collapsed_by or self._dropped or self._finder.tried:  # once is enough, since the cases are mixed
            return
        answered = [(case, standing) for case in cases if (standing := self._trials.standing(case))]
        left_out = [_left_out(case, standing) for case, standing in answered if standing.hits and not standing.rank]
        answers = [[hit.id for hit in standing.hits] for _, standing in answered]
        self._collapsed_by = collapsing_column(self._trials.index, answers, left_out)

    def _is_collapsed_away(self, case: FailingCase, standing: DeepPlace) -> bool:
        index = self._trials.index
        if not (self._collapsed_by and index.corpus and case.rows):
            return False
        left_out, column = _left_out(case, standing), index.corpus.required(self._collapsed_by)
        return set(index.relatives(left_out.row)).isdisjoint(left_out.hits) and has_a_stand_in(index, column, left_out)

    def _name_the_collapse(self) -> None:
        if not self._collapsed:
            return
        column, cases = self._collapsed_by, [self._cases[n] for n in self._collapsed]
        message = (
            f"Answers are collapsed by {column}: they show one hit for each {column}. In {count(len(cases), 'case')}, "
            f"the row is left out, and a hit with its {column} is there."
        )
        examples = [f"{quoted_query(case.query)} lacks {self._label(case.rows[0])}" for case in cases[:3]]
        ids, data = list(dict.fromkeys(case.rows[0] for case in cases)), {"column": column, "cases": len(cases)}
        self._account(self._ledger.add(Finding("collapsed", message, ids, examples, data)), self._collapsed)

    def _is_absent(self, row: str, case: FailingCase) -> bool:
        """The controls are asked once, since the finder remembers them."""
        if (
            row not in self._trials.index.row_of
            or row in self._returned
            or self._ledger.of_kind("shifted-ids", "wrong-ids")
        ):
            return False
        finds_rows = self._finder.finds_other_rows(self._other_rows, case.query.params)
        return finds_rows and self._finder.findability(row, case.query.params).is_absent

    def _name_absent_rows(self, missed: int) -> None:
        unseen = self._wanted - self._returned
        tried = {row: found for row, found in self._finder.tried.items() if row in unseen}
        if absent := {row for row, found in tried.items() if found.is_absent}:
            missed = max(len(tried), missed - len(self._wanted - unseen))
            account = self._ledger.add(not_indexed(tried, missed, self._trials))
            self._account(account, [n for n, case in self._open.items() if case.rows and case.rows[0] in absent])

    def _is_dropped(self, case: FailingCase, standing: DeepPlace) -> bool:
        """Returns whether the row matches the query, and is not in an answer that has ended."""
        if not (standing.is_unmatched and standing.hits) or self._in_vain["dropped"] >= _PATIENCE:
            return False
        held = {word for text in self._trials.texts_of(case.rows[0]).values() for word in words(text)}
        if not held.issuperset(words(case.query.text)):
            return False
        is_dropped = self._trials.matches_by(case.rows[0], case.query)
        self._in_vain["dropped"] = 0 if is_dropped else self._in_vain["dropped"] + 1
        return is_dropped

    def _repair_as_before(self, n: int, case: FailingCase) -> bool:
        """Tries the capitals and characters that have repaired other cases, which takes one query."""
        if case.is_minimal or not (case.rows or case.erred):
            return False
        known = [trait for trait, times in self._repaired_by.items() if times >= _KNOWN_AFTER]
        repair = Repair(case.query, [edit for edit in neutral_edits(case.query) if edit.trait in known])
        if not repair.edits or not self._trials.passes(case, repair.passing):
            return False
        self._ledger.tried.add(n)
        self._enter(n, case, repair, may_be_blamed=True)
        return True

    def _repair(self, n: int, case: FailingCase) -> bool:
        """Returns whether there was a repair."""
        is_unmatched, lost = case.erred or self._standings[n].is_unmatched, self._ledger.lost_capabilities
        if is_unmatched:  # to be found at all is what it lacks
            case = case._replace(top=max(case.top, PAGE), rivals=())
        if "synonyms" in lost and any(self._trials.passes(case, one) for one in with_synonyms(case, lost["synonyms"])):
            self._account(lost["synonyms"], [n])
            return True
        may_be_blamed = is_unmatched or not case.passed_before
        repair = least_repair(self._trials, case, may_drop=is_unmatched, may_respell=may_be_blamed or bool(lost))
        repair = repair or (unmatched_word(self._trials, case) if is_unmatched and not case.erred else None)
        if repair:
            self._repaired_by.update(repair.traits)
            self._enter(n, case, repair, may_be_blamed=may_be_blamed or repair.is_neutral)
        return repair is not None

    def _enter(self, n: int, case: FailingCase, repair: Repair, *, may_be_blamed: bool) -> None:
        """A repair that a known cause calls for needs no confirming.

        To leave a word out shows where the trouble is, and not what it is. So that is no new cause beside one that
        keeps words from matching, which may well be behind it.
        """
        keeps_words_out = self._ledger.lost_capabilities or self._ledger.of_kind("stale-text")
        leaves_a_word_out = any(trait.by in ("own-word", "extra-word") for trait in repair.traits)
        if known := self._calling_for(case, repair):
            self._account(known, [n])
        elif may_be_blamed and not (leaves_a_word_out and keeps_words_out and not case.erred):
            self._examples.append(MinimalExample(n, case, repair))

    def _calling_for(self, case: FailingCase, repair: Repair) -> Account | None:
        """Returns the known cause that this repair undoes."""
        if case.erred:
            errors = self._ledger.of_kind("query-error")
            named = {Trait("character", one) for one in errors.finding.data.get("characters", ())} if errors else set()
            return errors if named.issuperset(repair.traits) else None
        lost, stale = self._ledger.lost_capabilities, self._ledger.of_kind("stale-text")
        if stale and case.rows[0] in stale.finding.ids and Trait("own-word") in repair.traits:
            return stale  # the index has other words for this row
        behind = list(capabilities_behind(repair, self._trials.texts_of(case.rows[0])))
        if all(trait.by != "parameter" for trait in repair.traits) and len(case.query.text.split()) > 1:
            behind.append("extra-words")  # once every word must match, so must the one that was mended
        return next((lost[name] for name in behind if name in lost), None)

    def _name_ignored_parts(self, passing: Sequence[Query]) -> None:
        """If the index has other words for a row, that is why one of the row's own has no effect."""
        stale = self._ledger.of_kind("stale-text")
        stale_rows = set(stale.finding.ids if stale else ())
        unrepaired = {n: pair for n, pair in self._with_a_row().items() if pair[0].passed_before}
        of_stale_rows = {n: unrepaired.pop(n) for n in list(unrepaired) if unrepaired[n][0].rows[0] in stale_rows}
        for _, shown in ignored_parts(self._trials, of_stale_rows, passing):
            self._account(stale, shown)
        for finding, shown in ignored_parts(self._trials, unrepaired, passing):
            self._account(self._ledger.add(finding), shown)

    def _name_the_crowded_out(self) -> None:
        """It is only what was seen, so it accounts for nothing."""
        left = self._with_a_row()
        crowded = {n: case for n, (case, standing) in left.items() if is_crowded_out(self._trials, case, standing)}
        if crowded and 2 * len(crowded) >= len(left):
            message = f"In {len(crowded):,} of {count(len(left), 'case')} tried, the row is crowded out by its equals."
            ids = list(dict.fromkeys(case.rows[0] for case in crowded.values()))
            examples = [
                f"{quoted_query(case.query)}: {self._label(case.rows[0])}" for case in islice(crowded.values(), 3)
            ]
            data = {"cases": len(crowded), "tried": len(left)}
            self._ledger.observe(Finding("crowded-out", message, ids, examples, data), list(crowded))

    def _with_a_row(self) -> dict[int, tuple[FailingCase, DeepPlace]]:
        cases = ((n, self._open[n], standing) for n, standing in self._standings.items() if n in self._open)
        return {n: (case, standing) for n, case, standing in cases if case.rows}

    def _account(self, account: Account | None, numbers: Sequence[int]) -> None:
        if account:
            account.take(numbers)
            for n in numbers:
                self._open.pop(n, None)

    @cached_property
    def _undos(self) -> list[tuple[Account, Undo]]:
        return undoing(self._ledger, self._trials)

    @cached_property
    def _other_rows(self) -> list[str]:
        """Rows that no failing case wants, in an order of chance. Those that are known to be indexed are the best."""
        index = self._trials.index
        known = sorted(row for row in self._returned - self._wanted if row in index.row_of)
        rows = known or [index.ids[row] for row in (index.corpus.probed if index.corpus else ())]
        rng = SeededRng("fresh rows")
        return list(dict.fromkeys(rng.choice(rows) for _ in range(min(10 * len(rows), 2000))))


def _left_out(case: FailingCase, standing: DeepPlace) -> LeftOut:
    return LeftOut(case.rows[0], [hit.id for hit in standing.hits])


def _dropped_matches(shown: Sequence[tuple[FailingCase, DeepPlace]], label: Callable[[str], str]) -> Finding:
    lengths = sorted(len(standing.hits) for _, standing in shown)
    span = f"{lengths[0]:,} to {lengths[-1]:,}" if lengths[0] < lengths[-1] else f"{lengths[0]:,}"
    message = (
        f"Answers leave out rows that match, in {count(len(shown), 'case')}: they end after {span} hits, "
        "and a narrower query finds the row. So the candidates are cut by something other than their rank."
    )
    examples = [
        f"{quoted_query(case.query)} ends after {count(len(standing.hits), 'hit')}, without {label(case.rows[0])}"
        for case, standing in shown[:3]
    ]
    data = {"cases": len(shown), "fewest_hits": lengths[0], "most_hits": lengths[-1]}
    return Finding("matches-dropped", message, list(dict.fromkeys(case.rows[0] for case, _ in shown)), examples, data)
