"""`searchproof rules`: reads the rules, asks the traffic, runs the experiments and the probes, and reports."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from msgspec import structs

from searchproof.analysis.churn import Churn, recorded_snapshot
from searchproof.analysis.corpus import CorpusIndex, Wanted, index_of
from searchproof.analysis.matching import Matcher
from searchproof.analysis.pending import pending_findings, pending_rows
from searchproof.analysis.snapshot import snapshot_in
from searchproof.config.rules import RulesSettings
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.gates import nearly_all, worst
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.core.rng import evenly, sample
from searchproof.core.search import Answer, Query
from searchproof.files.corpus import Corpus, read_corpus
from searchproof.files.queries import read_queries
from searchproof.proofs.rules import experiments
from searchproof.proofs.rules.asking import Counts, RuleClient, RuleRecord
from searchproof.proofs.rules.cases import DEMANDS, RuleCase, ids_in_no_row, read_cases
from searchproof.proofs.rules.checks import Checks
from searchproof.proofs.rules.chunks import ChunkChecks
from searchproof.proofs.rules.conditions import Condition
from searchproof.proofs.rules.evidence import RuleCases
from searchproof.proofs.rules.filters import check_far_down, check_filters
from searchproof.proofs.rules.order import sort_column
from searchproof.proofs.rules.probes import RuleProber
from searchproof.proofs.rules.queries import RowQueries, Traffic, common_params, from_corpus, from_log
from searchproof.proofs.rules.report import EmptyAnswers, RulesOutcome, build_report
from searchproof.proofs.rules.rows import HitRows
from searchproof.proofs.rules.tally import RuleTally, Tallies, Violation, built_in_tallies
from searchproof.proofs.rules.typed import check_typed_queries
from searchproof.runner.collect import Stop
from searchproof.runner.log import record_log
from searchproof.runner.progress import progress
from searchproof.runner.session import confirm
from searchproof.runner.sessions import open_session
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec, control_spec, target_spec

_FIRST_LOOK = 40  # queries whose answers show whether the target's ids are the corpus's
_EXPERIMENTS = 200  # queries
_OF_THE_CONTROL = 20  # queries for each broken rule; an experiment needs ten to tell a fault from chance
_OF_STALE_ROWS = (
    "unknown-ids",
    "stale-text",
    "filter-broken",
    "filter-incomplete",
    "sorted_by",
    "collapse-broken",
    "include",
    "facet-wrong",
    "sort-broken",
    "stale-field",
    "snippet-damaged",
)
_OWN_SORT = re.compile(r"\b(sort|sort_by|order_?by|order by)\b", re.IGNORECASE)


def rules(settings: RulesSettings) -> Report:
    spec = replace(target_spec(settings.target, settings), any_replica=True)
    control = control_spec(spec, settings)
    run, stop = _held_to_the_rules(settings, spec, "records.jsonl")
    if stop.failure:
        run.outcome.counts.failures.append((Query("the remaining queries"), stop.failure))
    gates = run.ask_the_control(control) if control and not stop.failure else []
    report = run.report(None if stop.failure else spec)
    verdict = worst([report.verdict, *(gate.verdict for gate in gates)])
    return stop.conclude(structs.replace(report, gates=report.gates + gates, verdict=verdict))


def _held_to_the_rules(
    settings: RulesSettings, spec: TargetSpec, file: str, only: Sequence[Query] | None = None
) -> tuple["_Run", Stop]:
    run = _Run(settings, spec, [Condition(name, sql) for name, sql in settings.every])
    with (
        Stop() as stop,
        open_session(spec) as session,
        record_log(settings.out / file, RuleRecord) as log,
        progress("rules") as advance,
    ):
        run.ask_everything(RuleClient(session, run.checks.check, log, run.outcome.counts, advance), only)
    run.checks.conclude(target_sorts=bool(_OWN_SORT.search(repr(dict(spec.table)))))
    return run, stop


_Lacking: TypeAlias = tuple[RuleCase, list[tuple[str, Violation]]]  # a case, and what its first answer lacked


class _Run:
    def __init__(self, settings: RulesSettings, spec: TargetSpec, conditions: Sequence[Condition]) -> None:
        self._settings, self._conditions = settings, conditions
        self._log = read_queries(settings.queries, named=settings.query_columns) if settings.queries else []
        self._cases = read_cases(settings.cases, settings.k) if settings.cases else []
        self._sorts = {sort_column(by) for by in (settings.sorted_by, *(case.sorted_by for case in self._cases)) if by}
        self._sorts |= {sort_column(by) for _, by in settings.sorts}
        self._index = index_of(corpus) if (corpus := self._read_corpus()) else CorpusIndex(None)
        self._rows = HitRows(self._index)
        self._warnings: list[Finding] = []
        self._asked_first: list[Query] = []
        self._tallies = _tallies(settings, conditions, self._cases, self._index.corpus)
        self._allow_for_lag()
        self._refuse_unknown_params()
        self.checks = Checks(settings, spec, self._rows, conditions, self._tallies)
        self.outcome = RulesOutcome(
            settings, spec.name, corpus, self._tallies, Counts(), EmptyAnswers(), self.checks.pages, self._warnings
        )

    def ask_everything(self, client: RuleClient, only: Sequence[Query] | None) -> None:
        """With `only`, those queries stand for the traffic, and no violation is looked for beyond them."""
        settings, counts = self._settings, self.outcome.counts
        self._settle_paging(client.target)
        maker = self._row_queries(client.target)
        traffic = self._traffic(maker) if only is None else Traffic(list(only), [1.0] * len(only), only)
        sizes = self._ask_traffic(client, traffic)
        self._asked_first = traffic.queries[:_OF_THE_CONTROL]
        if self._rows.corpus:
            self.outcome.warnings.extend(ids_in_no_row(self._cases, self._rows.row_of))
        varying = self._ask_cases(client)
        if not counts.with_hits or nearly_all(len(counts.failures), counts.asked):
            return
        self._refuse_unknown_columns()
        chosen = _fullest(traffic.queries, sizes, settings)
        self._experiment(client, chosen, traffic.broad, varying, maker.required)
        if self._rows.row_of and only is None:
            self._probe(RuleProber(client, maker, traffic.queries, settings))

    def _traffic(self, maker: RowQueries) -> Traffic:
        settings = self._settings
        log = from_log(self._log, settings.k, settings.sample, settings.seed)
        if not self._index.corpus or (self._log and not maker.can_type):
            return log
        own = from_corpus(maker, settings.sample, settings.seed)
        return log.beside(own) if self._log else own

    def ask_the_control(self, control: TargetSpec) -> list[Gate]:
        """It is production, so it gets only a few queries: those that broke each rule. Returns a gate if it is out."""
        broken = [violation for tally in self._tallies.values() for violation in tally.answers[:_OF_THE_CONTROL]]
        queries = [structs.replace(violation.query, offset=0) for violation in broken] or self._asked_first
        run, stop = _held_to_the_rules(self._settings, control, "control.jsonl", queries)
        if stop.interrupted:
            raise KeyboardInterrupt
        if stop.failure or nearly_all(len(run.outcome.counts.failures), run.outcome.counts.asked):
            why = (stop.failure or run.outcome.counts.failures[0][1]).message
            return [Gate("control", Verdict.INCONCLUSIVE, f"the control, {control.name}, did not answer: {why}")]
        too = [name for name, tally in run._tallies.items() if tally.violations or tally.held]
        self.outcome = replace(self.outcome, control=control.name, broken_by_the_control=too)
        return []

    def report(self, target: TargetSpec | None) -> Report:
        self._settle_lag()
        self.checks.reply.name_what_was_seen(lambda: self._churn)
        cases = RuleCases()
        report = build_report(self.outcome, cases)
        return structs.replace(report, evidence=cases.evidence(target, self._rows, self.checks, self._log))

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

    @cached_property
    def _churn(self) -> Churn | None:
        settings, corpus = self._settings, self._index.corpus
        stored = filter(None, (snapshot_in(Path(path)) for path in settings.stored_by_others))
        snapshot = (recorded_snapshot(settings.recording) or next(stored, None)) if settings.live and corpus else None
        return Churn(corpus, snapshot) if corpus and snapshot else None

    def _allow_for_lag(self) -> None:
        settings = self._settings
        if not (settings.max_pending and settings.live and self._index.corpus):
            return
        if self._churn is None:
            message = "max_pending allows for nothing, since no recording says which rows have changed."
            self._warnings += [] if settings.control else [Finding("not-recorded", message)]
            return
        has_changed = self._churn.has_changed
        for tally in self._tallies.values():
            tally.may_be_pending = has_changed if tally.condition or tally.name in _OF_STALE_ROWS else None

    def _settle_lag(self) -> None:
        held = [(tally, violation) for tally in self._tallies.values() for violation in tally.held]
        pending = pending_rows({str(violation.hit) for _, violation in held}, self._settings.max_pending)
        self._warnings.extend(pending_findings(pending))
        for tally, violation in () if pending else held:
            tally.count(violation)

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

    def _settle_paging(self, target: Target) -> None:
        tally = self._tallies["paging-broken"]
        if self._settings.paging:
            target.require_paging()
        elif self._settings.paging is False:
            tally.rule_out("paging is false")
        elif target.pages is None:
            tally.rule_out("it is not known whether the target takes an offset; set paging = true if it does")
        elif not target.pages:
            tally.rule_out("the target has no {offset} or offset keyword")

    def _row_queries(self, target: Target) -> RowQueries:
        """A query that is made from a row carries the row's value of each parameter that queries are never without."""
        settings, corpus = self._settings, self._index.corpus
        required = target.placeholders.required if target.placeholders else set()
        common = {name: value for name, value in common_params(self._log).items() if name not in settings.filters}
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
        self._settle_ids([answer for _, answer in looked], client.target.name)
        self.checks.reply.look_at([answer for _, answer in looked])
        for condition in self._conditions:
            condition.load(self._rows.corpus)
        rest = sorted(set(range(len(queries))).difference(first))
        for numbers, answered in ((first, looked), (rest, client.send(queries[number] for number in rest))):
            for number, (query, answer) in zip(numbers, answered, strict=True):
                client.take("traffic", query, answer)
                self.outcome.empty.add(query, answer, traffic.weights[number])
                sizes[number] = len(answer.hits)
        return sizes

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
            if answer.whole and (
                lacks := list(case.lacks(answer, self._index))
            ):  # what a partial answer lacks proves nothing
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
        queries: Sequence[Query],
        broad: Sequence[Query],
        varying: Sequence[Query],
        required: Collection[str],
    ) -> None:
        settings, tallies = self._settings, self._tallies
        if tallies["unrepeatable"].applies:
            experiments.check_repeats(client, queries, varying, tallies["unrepeatable"])
        if tallies["unrepeatable"].violations:
            for name in ("paging-broken", "filter-incomplete"):
                tallies[name].rule_out("answers vary by themselves, so two of them cannot be compared")
        if tallies["paging-broken"].applies:
            experiments.check_paging(client, queries, tallies["paging-broken"])
        is_exact = not tallies["unrepeatable"].violations and not client.target.options.embed
        if settings.filters or settings.param_field:
            optional = [name for name in settings.filters if name not in required and name not in settings.param_field]
            tally, pages = tallies["filter-incomplete"], tallies["paging-broken"].applies
            if check_filters(client, queries, optional, self._rows, tally, settings.seed) and optional:
                check_far_down(client, broad or queries, optional, self._rows, tally, pages=pages)
        self.checks.reply.experiment(client, queries, is_exact=is_exact)
        if tallies["query-error"].applies:
            check_typed_queries(client, queries, tallies["query-error"])

    def _probe(self, prober: RuleProber) -> None:
        settings, tallies = self._settings, self._tallies
        for condition in self._conditions:
            if condition.in_corpus:
                prober.probe_condition(condition, tallies[condition.name])
        if tallies["filter-broken"].applies:
            covered = {name for condition in self._conditions if condition.in_corpus for name in condition.params}
            for name in dict.fromkeys((*settings.param_field, *settings.filters)):
                if name not in covered:
                    prober.probe_filter(name, tallies["filter-broken"], once=name not in settings.param_field)
        if tallies["unknown-ids"].applies:
            prober.probe_unknown_ids(settings.text_field, tallies["unknown-ids"])
        self._refuse_unknown_columns()


def _tallies(
    settings: RulesSettings, conditions: Sequence[Condition], cases: Sequence[RuleCase], corpus: Corpus | None
) -> Tallies:
    """Returns a tally for each rule, the user's own first."""
    own = [
        RuleTally(condition.name, f"every hit has {condition.sql.strip()}", condition=condition.sql)
        for condition in conditions
    ]
    own += [RuleTally(name, demand) for name, demand in DEMANDS.items() if any(name in case.rules for case in cases)]
    if settings.sorted_by or any(case.sorted_by for case in cases):
        own.append(RuleTally("sorted_by", "hits are in the order of the named column"))
    tallies = {tally.name: tally for tally in own} | built_in_tallies()
    for name in settings.skip:
        tallies[name].rule_out("it is listed in skip")
    if corpus is None:
        for name in ("unknown-ids", "stale-text"):
            tallies[name].rule_out("there is no corpus")
    if not (corpus and settings.collapse) and "collapse-broken" not in settings.skip:
        del tallies["collapse-broken"]
    if settings.sorted_by:
        tallies["out-of-order"].rule_out("sorted_by decides the order")
    if not settings.filters and not settings.param_field:
        for name in ("filter-broken", "filter-incomplete"):
            tallies[name].rule_out("no filters, and no params under [corpus], are named")
    return tallies


def _fullest(queries: Sequence[Query], sizes: Sequence[int], settings: RulesSettings) -> list[Query]:
    """Chooses the queries for the experiments: most of them with a full page, and some with less."""
    full = [number for number, size in enumerate(sizes) if size >= settings.k]
    short = [number for number, size in enumerate(sizes) if 0 < size < settings.k]
    chosen = sample(short, max(_EXPERIMENTS // 4, _EXPERIMENTS - len(full)), settings.seed)
    chosen += sample(full, _EXPERIMENTS - len(chosen), settings.seed)
    return [queries[number] for number in sorted(chosen)]
