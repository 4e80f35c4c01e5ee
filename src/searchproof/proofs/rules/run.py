"""One target held to the rules: the traffic, the cases, the experiments and the probes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias

from msgspec import structs

from searchproof.analysis.corpus import CorpusIndex, Wanted, index_of
from searchproof.analysis.matching import Matcher
from searchproof.analysis.spread import in_turns, turn_of
from searchproof.config.rules import RulesSettings, sort_column
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.evidence import Coverage
from searchproof.core.gates import nearly_all
from searchproof.core.report import Finding, Report
from searchproof.core.rng import SeededRng, evenly, sample
from searchproof.core.search import Answer, Query, common_params
from searchproof.files.corpus import Corpus, read_corpus
from searchproof.files.queries import read_traffic
from searchproof.proofs.rules import experiments
from searchproof.proofs.rules.asking import Counts, RuleClient
from searchproof.proofs.rules.budget import EXPERIMENTS, ROWS_TYPED, RuleShares
from searchproof.proofs.rules.cases import RuleCase, ids_in_no_row, read_cases
from searchproof.proofs.rules.checks import Checks
from searchproof.proofs.rules.chunks import ChunkChecks
from searchproof.proofs.rules.conditions import Condition
from searchproof.proofs.rules.evidence import RuleCases
from searchproof.proofs.rules.filters import check_far_down, check_filters
from searchproof.proofs.rules.lag import IndexLag
from searchproof.proofs.rules.probes import RuleProber
from searchproof.proofs.rules.queries import RowQueries, Traffic, from_corpus, from_log
from searchproof.proofs.rules.report import EmptyAnswers, RulesOutcome, build_report
from searchproof.proofs.rules.rows import HitRows
from searchproof.proofs.rules.scope import settle_paging, tallies_for
from searchproof.proofs.rules.tally import Violation
from searchproof.proofs.rules.typed import check_typed_queries
from searchproof.runner.session import confirm
from searchproof.targets.protocols import Traits
from searchproof.targets.spec import TargetSpec

_FIRST_LOOK = 40  # queries whose answers show whether the target's ids are the corpus's
_OF_THE_CONTROL = 20  # queries for each broken rule; an experiment needs ten to tell a fault from chance
_OWN_SORT = re.compile(r"\b(sort|sort_by|order_?by|order by)\b", re.IGNORECASE)


_Lacking: TypeAlias = tuple[RuleCase, list[tuple[str, Violation]]]  # a case, and what its first answer lacked


class RulesRun:
    def __init__(self, settings: RulesSettings, spec: TargetSpec) -> None:
        conditions = [Condition(name, sql) for name, sql in settings.every]
        self._settings, self._spec, self._conditions = settings, spec, conditions
        self._log = read_traffic(settings.queries, settings.query_columns) if settings.queries else []
        self._cases = read_cases(settings.cases, settings.k) if settings.cases else []
        self._sorts = {sort_column(by) for by in (settings.sorted_by, *(case.sorted_by for case in self._cases)) if by}
        self._sorts |= {sort_column(by) for _, by in settings.sorts}
        self._index = index_of(corpus) if (corpus := self._read_corpus()) else CorpusIndex(None)
        self._rows = HitRows(self._index)
        self._warnings: list[Finding] = []
        self._asked_first: list[Query] = []
        self._has_looked, self._coverage = False, Coverage()
        self.provenance: dict[str, Any] = {}
        self._tallies = tallies_for(settings, conditions, self._cases, self._index.corpus)
        self._lag = IndexLag(settings, corpus, self._tallies)
        self._warnings += self._lag.allow_for()
        self._refuse_unknown_params()
        self.checks = Checks(settings, spec, self._rows, conditions, self._tallies)
        self.outcome = RulesOutcome(
            settings, spec.name, corpus, self._tallies, Counts(), EmptyAnswers(), self.checks.pages, self._warnings
        )

    def overhear(self, answered: Sequence[tuple[Query, Answer]]) -> None:
        self._look_at([answer for _, answer in answered[:_FIRST_LOOK]])
        for query, answer in answered:
            self.checks.check(query, answer)

    def ask_everything(self, client: RuleClient, only: Sequence[Query] | None) -> None:
        """With `only`, those queries stand for the traffic, and no violation is looked for beyond them."""
        settings, counts = self._settings, self.outcome.counts
        settle_paging(self._tallies["paging-broken"], settings, client.target)
        maker = self._row_queries(client.target)
        shares = RuleShares(settings, len(self._log) if only is None else len(only), len(self._cases))
        traffic = self._traffic(maker, shares) if only is None else _only(shares.first("log", only))
        self._coverage = Coverage(searches=traffic.searches)
        sizes = self._ask_traffic(client, traffic)
        self._asked_first = traffic.queries[:_OF_THE_CONTROL]
        if self._rows.corpus:
            self.outcome.warnings.extend(ids_in_no_row(self._cases, self._rows.row_of))
        varying = self._ask_cases(client)
        if not counts.with_hits or nearly_all(len(counts.failures), counts.asked):
            return
        self._refuse_unknown_columns()
        chosen = _fullest(traffic.queries, sizes, settings)
        if shares.is_limited:  # each experiment takes only the first of them
            chosen = SeededRng(self._turn).shuffled(chosen)
        self._experiment(client, shares, chosen, traffic.broad, varying, maker.required)
        if self._rows.row_of and only is None:
            self._probe(
                RuleProber(client, maker, traffic.queries, settings, settings.probes, settings.probes, settings.seed),
                shares,
            )

    def conclude(self) -> None:
        self.checks.conclude(target_sorts=bool(_OWN_SORT.search(repr(dict(self._spec.table)))))

    @property
    def broken(self) -> list[str]:
        return [name for name, tally in self._tallies.items() if tally.violations or tally.held]

    def to_ask_a_control(self) -> list[Query]:
        by_rule = [tally.answers[:_OF_THE_CONTROL] for tally in self._tallies.values()]
        return [structs.replace(violation.query, offset=0) for violation in in_turns(*by_rule)] or self._asked_first

    @cached_property
    def _turn(self) -> str:
        return turn_of(self._index.corpus, self._settings.seed)

    def _traffic(self, maker: RowQueries, shares: RuleShares) -> Traffic:
        settings = self._settings
        logged, rows, broad = shares.of_the_traffic(len(self._log), settings.sample or ROWS_TYPED)
        seed = self._turn if shares.is_limited else settings.seed
        log = from_log(self._log, settings, logged, str(seed))
        if not self._index.corpus or (self._log and not maker.can_type):
            return log
        own = from_corpus(maker, rows, broad, seed)
        return log.beside(own) if self._log else own

    def report(self, target: TargetSpec | None) -> Report:
        self._warnings += self._lag.settle(self.checks.pages.titles)
        self.checks.reply.name_what_was_seen(lambda: self._lag.churn)
        cases = RuleCases()
        report = build_report(self.outcome, cases)
        evidence = replace(cases.evidence(target, self._rows, self.checks, self._log), cluster=self._settings.cluster)
        return structs.replace(
            report, evidence=evidence, coverage=self._coverage, provenance=report.provenance | self.provenance
        )

    def _read_corpus(self) -> Corpus | None:
        settings = self._settings
        source = settings.corpus_source()
        if source is None:
            if not self._log and not self._cases:
                raise InputError("there is nothing to ask.", "Give --corpus FILE, --queries FILE or --cases FILE.")
            return None
        corpus = read_corpus(source)
        for name in settings.filters:
            corpus.required(name, "--filters")
        for column in filter(None, map(corpus.column, sorted(self._sorts))):
            column.require_order("a sort names")
        return corpus

    def _refuse_unknown_params(self) -> None:
        known = {name for query in self._log for name in query.params or ()}
        known.update(name for case in self._cases for name in case.query.params or ())
        for condition in self._conditions:
            if unknown := [name for name in condition.params if name not in known and not self._rows.in_corpus(name)]:
                raise InputError(
                    f"the rule {condition.name} reads {{{unknown[0]}}}, but no query has that parameter, "
                    "and the corpus has no such column.",
                    "Correct the name, or give the queries params.",
                )

    def _row_queries(self, target: Traits) -> RowQueries:
        """A query that is made from a row carries the row's value of each parameter that queries are never without."""
        settings, corpus = self._settings, self._index.corpus
        required = target.required
        logged = common_params([query.params for query in self._log])
        common = {name: value for name, value in logged.items() if name not in settings.filters}
        read = [name for condition in self._conditions for name in condition.params if name not in settings.filters]
        names = [*settings.param_field, *read, *common, *(name for name in settings.filters if name in required)]
        carried = [name for name in dict.fromkeys(names) if corpus and corpus.column(name)]
        constant = {name: value for name, value in common.items() if name not in carried}
        return RowQueries(self._index, settings.k, carried, constant, required)

    def _ask_traffic(self, client: RuleClient, traffic: Traffic) -> list[int]:
        """Returns the number of hits that each query got."""
        queries, sizes = traffic.queries, [0] * len(traffic.queries)
        first = evenly(range(len(queries)), _FIRST_LOOK)
        looked = list(client.send(queries[number] for number in first))
        self._look_at([answer for _, answer in looked])
        rest = sorted(set(range(len(queries))).difference(first))
        for numbers, answered in ((first, looked), (rest, client.send(queries[number] for number in rest))):
            for number, (query, answer) in zip(numbers, answered, strict=True):
                client.take("traffic", query, answer)
                self.outcome.empty.add(query, answer, traffic.weights[number])
                sizes[number] = len(answer.hits)
        return sizes

    def _look_at(self, answers: Sequence[Answer]) -> None:
        """The first answers show whose ids the hits have, and what the replies are made of."""
        if not self._has_looked:
            self._settle_ids(answers, self._spec.name)
            self.checks.reply.look_at(answers)
            for condition in self._conditions:
                condition.load(self._rows.corpus)
            self._has_looked = True

    def _settle_ids(self, answers: Sequence[Answer], target: str) -> None:
        """If no hit is a row, the ids are of another kind, and to report each hit as unknown would be a false cause."""
        corpus, hits = self._index.corpus, [hit for answer in answers for hit in answer.hits]
        if corpus is None or len({hit.id for hit in hits}) < 3 or any(hit.id in self._index.row_of for hit in hits):
            return
        chunks = ChunkChecks(corpus, self._settings.text_field, self._tallies) if corpus.source.path.is_dir() else None
        if chunks and chunks.are_of_the_documents(hits):
            self.checks.chunks = chunks
            self._rows.forget_corpus()
            return
        matcher = Matcher(self._index, text_field=self._settings.text_field)
        read = matcher.read(Wanted(""), hits)
        if corpus.source.id_field:
            raise matcher.foreign_ids(read, target)
        matcher.refuse_foreign_ids([read], target)
        self._rows.forget_corpus()
        for name in ("unknown-ids", "stale-text"):
            self._tallies[name].rule_out("the target's ids are not the corpus's; name their column with --id-field")

    def _ask_cases(self, client: RuleClient) -> list[Query]:
        """Returns the queries that lacked a hit, and had it when asked again. A hit too many counts at once."""
        lacking = []
        answered = client.send(case.query for case in self._cases)
        for case, (query, answer) in zip(self._cases, answered, strict=True):
            client.take("case", query, answer, sorted_by=case.sorted_by)
            if answer.failure:
                continue
            for name in case.rules:
                self._tallies[name].checked += 1
            for name, violation in case.unwanted(answer):
                self._tallies[name].add(violation)
            # What a partial answer lacks proves nothing.
            if answer.whole and (lacks := list(case.lacks(answer, self._index))):
                lacking.append((case, lacks))

        def otherwise(suspects: list[_Lacking]) -> list[tuple[_Lacking, bool]]:
            again = zip(suspects, list(client.ask("case", (case.query for case, _ in suspects))), strict=True)
            return [(one, True) for one, answer in again if answer.whole and not any(one[0].lacks(answer, self._index))]

        varying = []
        for (case, lacks), held in confirm(lacking, otherwise):
            if held:
                varying.append(case.query)
                continue
            for name, violation in lacks:
                self._tallies[name].add(violation)
        return varying

    def _refuse_unknown_columns(self) -> None:
        rows = self._rows
        wanted = [
            (f"the rule {condition.name}", name)
            for condition in self._conditions
            if self._tallies[condition.name].checked
            for name in condition.columns
        ]
        for user, name in [*wanted, *(("a sort", name) for name in self._sorts)]:
            if not rows.in_corpus(name) and name not in rows.supplied:
                known = rows.corpus.names if rows.corpus else []
                remedy = did_you_mean(name, known) if known else "Give a corpus that has it, with the target's ids."
                raise InputError(
                    f'{user} reads "{name}", which neither the corpus nor any hit has.',
                    f"{remedy} Text goes in 'single quotes'.",
                )

    def _experiment(
        self,
        client: RuleClient,
        shares: RuleShares,
        queries: Sequence[Query],
        broad: Sequence[Query],
        varying: Sequence[Query],
        required: Collection[str],
    ) -> None:
        settings, tallies = self._settings, self._tallies
        if tallies["unrepeatable"].applies:
            experiments.check_repeats(client, shares.first("repeats", queries), varying, tallies["unrepeatable"])
        if tallies["unrepeatable"].violations:
            for name in ("paging-broken", "filter-incomplete"):
                tallies[name].rule_out("answers vary by themselves, so two of them cannot be compared")
        if tallies["paging-broken"].applies:
            experiments.check_paging(client, shares.first("paging", queries), tallies["paging-broken"])
        is_exact = not tallies["unrepeatable"].violations and not client.target.embeds
        if settings.filters or settings.param_field:
            optional = [name for name in settings.filters if name not in required and name not in settings.param_field]
            tally, pages = tallies["filter-incomplete"], tallies["paging-broken"].applies
            filtered = shares.first("filters", queries)
            is_stable = check_filters(client, filtered, optional, self._rows, tally, settings.seed)
            if is_stable and optional:
                far = shares.first("far down", broad or queries)
                check_far_down(client, far, optional, self._rows, tally, pages=pages)
        self.checks.reply.experiment(client, queries, shares, is_exact=is_exact)
        if tallies["query-error"].applies:
            check_typed_queries(client, queries, tallies["query-error"])

    def _probe(self, whole: RuleProber, shares: RuleShares) -> None:
        settings, tallies = self._settings, self._tallies

        def prober(step: str) -> RuleProber:
            if not shares.is_limited:
                return whole
            queries = shares.count(step, settings.probes)
            return replace(whole, budget=queries, most_rows=max(1, queries // 2), seed=self._turn)

        for condition in self._conditions:
            if condition.in_corpus:
                prober(f"every.{condition.name}").probe_condition(condition, tallies[condition.name])
        if tallies["filter-broken"].applies:
            covered = {name for condition in self._conditions if condition.in_corpus for name in condition.params}
            for name in dict.fromkeys((*settings.param_field, *settings.filters)):
                if name not in covered:
                    once = name not in settings.param_field
                    prober(f"filter.{name}").probe_filter(name, tallies["filter-broken"], once=once)
        if tallies["unknown-ids"].applies:
            prober("unknown ids").probe_unknown_ids(settings.text_field, tallies["unknown-ids"])
        self._refuse_unknown_columns()


def _only(queries: Sequence[Query]) -> Traffic:
    return Traffic(list(queries), [1.0] * len(queries), queries)


def _fullest(queries: Sequence[Query], sizes: Sequence[int], settings: RulesSettings) -> list[Query]:
    """Chooses the queries for the experiments: most of them with a full page, and some with less."""
    full = [number for number, size in enumerate(sizes) if size >= settings.k]
    short = [number for number, size in enumerate(sizes) if 0 < size < settings.k]
    chosen = sample(short, max(EXPERIMENTS // 4, EXPERIMENTS - len(full)), settings.seed)
    chosen += sample(full, EXPERIMENTS - len(chosen), settings.seed)
    return [queries[number] for number in sorted(chosen)]
