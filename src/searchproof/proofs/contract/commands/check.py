"""`contract check`: replays every case, and never writes to the contract."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from searchproof.analysis.titles import Titles
from searchproof.config.contract import CheckSettings
from searchproof.core.errors import InputError
from searchproof.core.evidence import Cell, Figure, Table
from searchproof.core.gates import ceiling_gate, error_finding, worst
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.core.search import Failure
from searchproof.core.wording import count, listed
from searchproof.diagnosis.cases import Evidence
from searchproof.files.corpus import CorpusSource, read_corpus, readable_corpus
from searchproof.files.queries import ListedQuery, read_queries
from searchproof.proofs.contract.diff.compare import State
from searchproof.proofs.contract.diff.doubts import churn_finding, recorded_hits, varying_answers, wide_tolerance
from searchproof.proofs.contract.diff.findings import ChangeSummary
from searchproof.proofs.contract.diff.replay import Checked, SuiteReplay
from searchproof.proofs.contract.diff.today import Today
from searchproof.proofs.contract.diff.verdict import Judge
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.endpoints.choosing import open_endpoints
from searchproof.proofs.contract.endpoints.outage import EndpointHealth
from searchproof.proofs.contract.store.golden import GoldenFile, Meta, golden_name, open_golden, read_meta
from searchproof.proofs.contract.store.integrity import contract_faults, dataset_hash, file_faults, pin_faults
from searchproof.proofs.contract.store.pending import PENDING_FORMAT, LastCheck, forget_pending, keep_pending
from searchproof.proofs.contract.store.rows import open_churn
from searchproof.proofs.contract.suites.cases import read_cases
from searchproof.proofs.contract.suites.suite import Suite, chosen_suites
from searchproof.runner.collect import Stop, collect
from searchproof.runner.log import read_records, unfinished

if TYPE_CHECKING:
    from searchproof.analysis.churn import Churn
    from searchproof.proofs.contract.commands.live_check import LiveCheck

_JUDGED = (State.IDENTICAL, State.EQUIVALENT, State.CHANGED, State.ERROR)
_SOMETIMES = (State.CHURNED, State.UNTOLD, State.FLAKY)  # counted only where they can occur, or did
_MOST_ERRORS_NAMED = 1000
_WHAT_A_SUITE_NEEDS = "In-process and --command need a suite's call, and --base needs its http."


@dataclass
class _CheckRun:
    """What a check learns besides its raw records."""

    meta: Meta
    faults: list[Finding]
    for_review: bool
    live: bool
    with_export: "LiveCheck | None"
    source: CorpusSource | None
    log: Callable[[], Iterable[ListedQuery]]
    warnings: list[Finding] = field(default_factory=list)
    callers: dict[str, Caller] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    health: EndpointHealth = field(default_factory=EndpointHealth)
    stop: Stop = field(default_factory=Stop)

    @property
    def churn(self) -> "Churn | None":
        return self.with_export.churn if self.with_export else None


def check(settings: CheckSettings, *, for_review: bool = True) -> Report:
    suites, meta, db_sha256 = chosen_suites(settings), read_meta(settings.dir), dataset_hash(settings)
    live = settings.live and not settings.strict
    faults = contract_faults(settings, meta, db_sha256, live=live)
    with_export, log = _with_export(settings, meta) if live else None, partial(_largest_log, suites, settings)
    run = _CheckRun(meta, faults, for_review, live, with_export, settings.corpus_source(), log)
    raw = settings.out / "records.jsonl"
    if for_review:
        forget_pending(settings)
    cases = {suite.name: read_cases(suite, settings.query_columns) for suite in suites}
    with open_endpoints(settings) as endpoints:
        with run.stop:
            callers = endpoints.callers(suites)
            run.callers = {name: caller for name, caller in callers.items() if caller}
            run.skipped = [name for name, caller in callers.items() if not caller]
            if not run.callers:
                raise _nothing_to_ask(run.skipped)
            total = sum(len(cases[name]) for name in run.callers)
            checked = _check_suites(settings, suites, cases, run)
            collect(checked, lambda _: None, path=raw, shape=Checked, description="checking", total=total)
            for caller in run.callers.values() if with_export and not run.health.outages() else ():
                assert with_export
                with_export.weigh(caller)
        if run.stop.outage:
            raise run.stop.outage
        if with_export and settings.max_pending:
            with_export.allow_for_lag(_outcomes(run, raw))
        report = _report(run, _outcomes(run, raw))
        report = run.stop.conclude(with_export.added_to(report) if with_export else report)
        if for_review:
            everything = len(run.callers) == len(settings.suites) and not report.metrics["errors"]
            complete = everything and not pin_faults(settings, db_sha256, "")
            others = run.faults + [finding for finding in report.findings if finding.kind in ("error", "skipped")]
            outcomes = partial(_outcomes, run, raw)
            last = LastCheck(PENDING_FORMAT, report.target, others, meta.db_sha256 if live else db_sha256, complete)
            keep_pending(settings, report, outcomes, run.callers, last, live=live, churn=run.churn)
    return report


def _check_suites(
    settings: CheckSettings, suites: list[Suite], cases: dict[str, list[bytes]], run: _CheckRun
) -> Generator[Checked, None, None]:
    for suite in suites:
        with open_golden(settings.dir, suite.name) as golden:
            run.faults += file_faults(golden, run.meta)
            if caller := run.callers.get(suite.name):
                if not settings.strict:
                    run.warnings += wide_tolerance(suite, golden, live=run.live)
                judge = _judge(settings, caller, golden, run)
                yield from SuiteReplay(judge, golden, run.health).check_all(cases[suite.name])


def _with_export(settings: CheckSettings, meta: Meta) -> "LiveCheck | None":
    if (churn := open_churn(settings, meta)) is None:
        return None
    from searchproof.proofs.contract.commands.live_check import LiveCheck  # data that holds still needs no numpy

    return LiveCheck(settings, churn)


def _judge(settings: CheckSettings, caller: Caller, golden: GoldenFile, run: _CheckRun) -> Judge:
    judge = Judge(caller, settings.strict)
    if settings.collapse and not settings.strict:
        from searchproof.analysis.corpus import index_of

        judge = replace(judge, family_of=index_of(read_corpus(settings.required_corpus())).family_of)
    if not run.live:
        return judge
    hits = recorded_hits(caller.suite, golden)
    if run.with_export:
        run.with_export.recorded_hits |= hits.ids
    return replace(
        judge, today=run.with_export.today(caller.suite.name) if run.with_export else Today(), ends=hits.ends
    )


def _outcomes(run: _CheckRun, raw: Path) -> Iterator[Checked]:
    """Yields the raw records. Answers that turned out to be part of an outage become errors."""
    outages = run.health.outages()
    path = unfinished(raw) if run.stop.interrupted else raw
    if not run.callers or not path.exists():
        return
    for checked in read_records(path, Checked):
        checked = run.with_export.but_for_lag(checked) if run.with_export else checked
        failure = outages[checked.suite].get(bytes(checked.args)) if checked.suite in outages else None
        yield Checked(checked.suite, checked.args, State.ERROR, failure=failure) if failure else checked


def _nothing_to_ask(skipped: list[str]) -> InputError:
    return InputError(
        f"no suite can be checked at this endpoint, so nothing would be proved (skipped: {listed(skipped, 20)}).",
        _WHAT_A_SUITE_NEEDS,
    )


def _report(run: _CheckRun, records: Iterable[Checked]) -> Report:
    summary = ChangeSummary(Titles(run.source), every_case=True)
    failures: list[tuple[str, Failure]] = []
    tallies: dict[str, Counter[State]] = {name: Counter() for name in run.callers}
    doubtful: dict[State, list[Checked]] = {State.FLAKY: [], State.UNTOLD: []}
    for checked in records:
        tallies[checked.suite][checked.state] += 1
        if checked.state in doubtful:
            doubtful[checked.state].append(checked)
        if checked.failure:
            failures.append((checked.label, checked.failure))
        else:
            summary.add(checked)
    total = sum(tallies.values(), Counter[State]())
    columns = [*_JUDGED, *(state for state in _SOMETIMES if total[state])]
    judged = sum(total[state] for state in columns)
    findings, gates = [*run.faults, *summary.findings()], _gates(run, total, judged)
    evidence = Evidence(lambda _: None)
    if summary.cases:
        evidence, rose = _evidence(run, summary)
        findings[len(run.faults) + 1 : len(run.faults) + 1] = filter(None, [rose])
    changes = [finding.kind for finding in findings if finding.cases and finding.kind != "shared-trait"]
    unmatched = [finding.kind for finding in findings if finding.kind in ("no-record", "no-case")]
    named = {
        "unchanged": changes if total[State.CHANGED] else ["cannot-tell"] * bool(total[State.UNTOLD]),
        "whole": [*unmatched, *(fault.kind for fault in run.faults)],
    }
    gates = [gate.naming(*dict.fromkeys(named.get(gate.name, ()))) for gate in gates]
    if flaky := doubtful[State.FLAKY]:
        before = sum(run.meta.flaky.get(golden_name(name), 0) for name in run.callers)
        gate, finding = varying_answers(flaky, judged, before)
        gates.append(gate)
        findings.insert(len(run.faults) if gate.verdict is Verdict.FAIL else len(findings), finding)
    if run.live:
        findings += churn_finding(run.churn, total[State.CHURNED], doubtful[State.UNTOLD])
    if failures:
        errors = error_finding(failures)
        findings.append(structs.replace(errors, ids=errors.ids[:_MOST_ERRORS_NAMED]))
    if run.skipped:
        message = f"Skipped {count(len(run.skipped), 'suite')}: {listed(run.skipped, 40)}. {_WHAT_A_SUITE_NEEDS}"
        findings.append(Finding("skipped", message, run.skipped, data={"suites": len(run.skipped)}))
    findings += run.warnings
    rows: list[list[Cell]] = [
        [name, run.callers[name].name, *(tally[state] for state in columns)] for name, tally in tallies.items()
    ]
    rows += [[name, "skipped", *[None] * len(columns)] for name in run.skipped]
    counts = ", ".join(f"{total[state]:,} {state}" for state in State if total[state])
    headline = f"{count(judged, 'record')}: {counts or 'none checked'}"
    if run.skipped:  # the headline is all that `run`, a webhook and a history show of a pass
        headline = f"Skipped {listed(run.skipped)}; {headline}"
    if run.stop.interrupted:
        headline += ", then interrupted"
    metrics = {state.value: total[state] for state in State if run.live or total[state] or state not in _SOMETIMES}
    return Report(
        proof="contract.check",
        target=", ".join(dict.fromkeys(caller.name for caller in run.callers.values())),
        verdict=worst(gate.verdict for gate in gates),
        headline=headline,
        gates=gates,
        metrics={"records": judged} | metrics | {"skipped": run.skipped},
        figures={"changed": Figure(total[State.CHANGED], "number", "lower")},
        findings=findings,
        tables=[Table("Suites", ["suite", "answered by", *map(str, columns)], rows), *summary.tables()],
        comparisons=summary.comparisons(),
        comparisons_left_out=summary.comparisons_left_out,
        evidence=replace(evidence, log=run.log),
    )


def _evidence(run: _CheckRun, summary: ChangeSummary) -> tuple[Evidence, Finding | None]:
    """Also returns how the hits that rose differ from those that fell."""
    from searchproof.proofs.contract.diff.evidence import evidence_of, risen_hits  # a check that passes needs no numpy

    is_of_hits = any(case.gone or case.came or case.overtaken for case in summary.cases)
    corpus = readable_corpus(run.source) if is_of_hits else None
    is_weighed = bool(run.with_export and run.with_export.is_weighed)
    evidence = evidence_of(summary, corpus, {} if run.stop.failure else run.callers, is_weighed=is_weighed)
    return evidence, risen_hits(summary, None if is_weighed else corpus, range(len(summary.cases)))


def _largest_log(suites: Iterable[Suite], settings: CheckSettings) -> list[ListedQuery]:
    logs = (read_queries(suite.source, named=settings.query_columns) for suite in suites if suite.short)
    return max(logs, key=lambda log: sum(query.count for query in log), default=[])


def _gates(run: _CheckRun, total: Counter[State], judged: int) -> list[Gate]:
    changed, errors = total[State.CHANGED], total[State.ERROR]
    message = f"{changed:,} of {count(judged, 'record')} changed"
    if changed and run.for_review:
        message += "; see them with: searchproof contract review"
    unknown = count(errors, "record") if errors else "records"
    at_worst = changed + errors
    if run.stop.interrupted:
        at_worst += 1  # a case that was never sent may have changed
    unchanged = ceiling_gate("unchanged", message, 0, observed=changed, at_worst=at_worst, unknown=unknown)
    if unchanged.verdict is Verdict.PASS and (empty := run.health.empty_suites()):
        message = f"nearly every answer of {listed(empty)} is empty, as recorded, so next to nothing was compared"
        unchanged = structs.replace(unchanged, verdict=Verdict.INCONCLUSIVE, message=message)
    if unchanged.verdict is Verdict.PASS and (untold := total[State.UNTOLD]):
        message = f"whether {count(untold, 'record')} changed cannot be told"
        unchanged = structs.replace(unchanged, verdict=Verdict.INCONCLUSIVE, message=message)
    broken = run.faults or total[State.UNRECORDED] or total[State.ORPHANED]
    statement = f"the dataset, the cases and the golden files {'do not ' if broken else ''}belong together"
    return [unchanged, Gate("whole", Verdict.FAIL if broken else Verdict.PASS, statement)]
