"""The rules of the whole reply: totals, facets, sorts, shown fields and snippets."""

from collections.abc import Callable, Sequence

from msgspec import structs

from searchproof.analysis.churn import Churn
from searchproof.analysis.reply_parts import RULE_OF, parts_of
from searchproof.config.rules import SORT, RulesSettings
from searchproof.core.fields import members
from searchproof.core.rng import SeededRng
from searchproof.core.search import Answer, Hit, Query
from searchproof.proofs.rules.asking import RuleClient
from searchproof.proofs.rules.budget import RuleShares
from searchproof.proofs.rules.facets import FacetChecks
from searchproof.proofs.rules.rows import ABSENT, HitRows
from searchproof.proofs.rules.shown import ShownFields
from searchproof.proofs.rules.snippets import SnippetChecks
from searchproof.proofs.rules.sorts import SortChecks
from searchproof.proofs.rules.tally import Tallies
from searchproof.proofs.rules.totals import HitCounter, TotalChecks, check_the_page
from searchproof.targets.spec import TargetSpec

_COUNTED, _COMPARED = 60, 20  # queries


class ReplyChecks:
    def __init__(
        self,
        settings: RulesSettings,
        spec: TargetSpec,
        rows: HitRows,
        tallies: Tallies,
        is_forbidden: Callable[[Query, Hit], bool],
    ) -> None:
        self._settings, self._rows, self._tallies = settings, rows, tallies
        self._total_path, self._facets_path = spec.table.get("total"), spec.table.get("facets")
        self._parts: dict[str, str] = {}
        self._facets = FacetChecks(rows, settings.filters, tallies["facet-wrong"])
        self._sorts = SortChecks(dict(settings.sorts), rows, tallies["sort-broken"], is_forbidden)
        self._snippets = SnippetChecks(rows.index, tallies["snippet-damaged"])
        columns = {name: rows.corpus.required(name, "--shown") for name in settings.shown} if rows.corpus else {}
        self._shown = ShownFields(columns, rows, tallies["stale-field"])

    def look_at(self, answers: Sequence[Answer]) -> None:
        """The first answers show which parts the replies have."""
        self._parts = parts_of(answers)
        for part, key in self._parts.items():
            if key:
                self._tallies[RULE_OF[part]].rule_out(f"the replies seem to have {part}; give the target {key}")
        if "snippets" in self._parts and not self._rows.row_of:
            self._tallies["snippet-damaged"].rule_out("no corpus has the rows that the snippets are of")

    def check(self, query: Query, answer: Answer) -> None:
        tallies = self._tallies
        if (answer.total or self._total_path) and tallies["total-wrong"].applies:
            check_the_page(query, answer, tallies["total-wrong"], self._total_path)
        if self._facets_path and tallies["facet-wrong"].applies:
            self._facets.check_the_page(query, answer, self._facets_path)
        if query.params and self._settings.sorts and tallies["sort-broken"].applies:
            self._sorts.check_the_page(query, answer.hits)
        if self._settings.shown and tallies["stale-field"].applies:
            self._shown.check(query, answer.hits)
        if "snippets" in self._parts and tallies["snippet-damaged"].applies:
            self._snippets.check(query, answer.hits)

    def experiment(self, client: RuleClient, queries: Sequence[Query], shares: RuleShares, *, is_exact: bool) -> None:
        """A rule that is broken already may be why two answers disagree, so those are then not compared."""
        tallies = self._tallies
        pages = tallies["paging-broken"].applies and not tallies["paging-broken"].violations
        counter, mixed = HitCounter(client, pages, client.ends), SeededRng(self._settings.seed).shuffled(queries)
        if self._settings.sorts and tallies["sort-broken"].applies:
            self._sorts.experiment(counter, shares.first("sorts", mixed), same_rows=is_exact)
        if tallies["total-wrong"].applies and tallies["total-wrong"].checked and is_exact:
            self._experiment_on_totals(
                TotalChecks(counter, tallies["total-wrong"]), client, shares.first("totals", mixed), pages=pages
            )
        filters_work = not any(tallies[name].violations for name in ("filter-broken", "filter-incomplete"))
        if self._facets_path and tallies["facet-wrong"].applies and filters_work and is_exact:
            self._facets.against_the_filters(counter, shares.first("facets", mixed), self._settings.seed)

    def conclude(self) -> None:
        self._snippets.conclude(self._tallies["stale-text"].ids)

    def name_what_was_seen(self, churn: Callable[[], Churn | None]) -> None:
        """Also drops each rule that is about a part which the replies do not have."""
        tallies = self._tallies
        self._facets.name_what_was_seen()
        self._snippets.name_what_was_seen()
        if tallies["stale-field"].violations:
            self._shown.name_what_was_seen(since.had if (since := churn()) else None)
        named: dict[str, object] = {"sort-broken": self._settings.sorts, "stale-field": self._settings.shown}
        named |= {"total-wrong": self._total_path, "facet-wrong": self._facets_path, "snippet-damaged": None}
        for name in named.keys() - {RULE_OF[part] for part in self._parts} - {*self._settings.skip}:
            if not named[name] and not tallies[name].checked:
                del tallies[name]

    def _experiment_on_totals(
        self, totals: TotalChecks, client: RuleClient, queries: Sequence[Query], *, pages: bool
    ) -> None:
        totals.against_the_hits(queries[:_COUNTED])
        few = queries[:_COMPARED]
        if pages:
            totals.against_each_other([[query, structs.replace(query, offset=query.k)] for query in few], "page")
        leaks = (violation for tally in self._tallies.values() if tally.condition for violation in tally.answers)
        if not any(SORT in (violation.query.params or ()) for violation in leaks):
            pairs = [[query, query.with_params({SORT: value})] for query in few for value, _ in self._settings.sorts]
            totals.against_each_other(pairs, "sort")
        answered = zip(few, list(client.ask("total", few)), strict=True) if self._settings.filters else ()
        narrowed = [
            [query, query.with_params({name: members(value)[0]})]
            for query, answer in answered
            for name in self._settings.filters
            if answer.hits and name not in (query.params or ())
            if (value := self._rows.value(answer.hits[0], name)) not in (ABSENT, None, "", [])
        ]
        totals.against_each_other(narrowed, "filter")
        totals.name_what_was_seen()
