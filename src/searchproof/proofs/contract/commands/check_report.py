"""From a check's raw records to its report, whether they were compared with a recording or with a control."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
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
from searchproof.files.corpus import CorpusSource, readable_corpus
from searchproof.files.queries import ListedQuery, read_traffic
from searchproof.proofs.contract.diff.compare import State
from searchproof.proofs.contract.diff.doubts import churn_finding, varying_answers
from searchproof.proofs.contract.diff.findings import ChangeSummary
from searchproof.proofs.contract.diff.replay import Checked
from searchproof.proofs.contract.diff.review import ChangesSeen
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.endpoints.outage import EndpointHealth
from searchproof.proofs.contract.suites.suite import Suite
from searchproof.runner.collect import Stop
from searchproof.runner.log import read_records, unfinished

if TYPE_CHECKING:
    from searchproof.analysis.churn import Churn
    from searchproof.proofs.contract.commands.live_check import LiveCheck

_JUDGED = (State.IDENTICAL, State.EQUIVALENT, State.CHANGED, State.ERROR)
_SOMETIMES = (State.CHURNED, State.UNTOLD, State.FLAKY, State.REORDERED)  # counted only where they can occur, or did
_MOST_ERRORS_NAMED = 1000


@dataclass
class CheckRun:
    """What a check learns besides its raw records."""

    source: CorpusSource | None
    log: Callable[[], Iterable[ListedQuery]]
    faults: list[Finding] = field(default_factory=list)
    for_review: bool = False
    live: bool = False
    with_export: "LiveCheck | None" = None
    control: str | None = None  # its name, if that is what the answers were compared with
    is_weighed: bool = False  # what the ranking follows was fitted on both sides
    weights_moved: bool = False
    flaky_before: int = 0  # the cases that varied in the reference, of twice as many
    warnings: list[Finding] = field(default_factory=list)
    callers: dict[str, Caller] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    health: EndpointHealth = field(default_factory=EndpointHealth)
    stop: Stop = field(default_factory=Stop)

    @property
    def churn(self) -> "Churn | None":
        return self.with_export.churn if self.with_export else None


def outcomes_of(run: CheckRun, raw: Path) -> Iterator[Checked]:
    """Yields the raw records. Answers that turned out to be part of an outage become errors."""
    outages = run.health.outages()
    path = unfinished(raw) if run.stop.interrupted else raw
    if not run.callers or not path.exists():
        return
    for checked in read_records(path, Checked):
        checked = run.with_export.but_for_the_data(checked) if run.with_export else checked
        failure = outages[checked.suite].get(bytes(checked.args)) if checked.suite in outages else None
        yield Checked(checked.suite, checked.args, State.ERROR, failure=failure) if failure else checked


def _what_a_suite_needs(run: CheckRun) -> str:
    if run.control:
        return "A control is asked a suite's queries, or its http route if both targets are plain URLs."
    return "In-process and --command need a suite's call, and --base needs its http."


def nothing_to_ask(run: CheckRun) -> InputError:
    return InputError(
        f"no suite can be checked at this endpoint, so nothing would be proved (skipped: {listed(run.skipped, 20)}).",
        _what_a_suite_needs(run),
    )


def build_report(run: CheckRun, records: Iterable[Checked]) -> Report:
    titles = Titles(run.source)
    summary = ChangeSummary(titles, every_case=True, control=run.control)
    changes_seen = ChangesSeen(titles, with_churn=run.weights_moved)
    failures: list[tuple[str, Failure]] = []
    tallies: dict[str, Counter[State]] = {name: Counter() for name in run.callers}
    doubtful: dict[State, list[Checked]] = {State.FLAKY: [], State.UNTOLD: []}
    for checked in records:
        tallies[checked.suite][checked.state] += 1
        changes_seen.add(checked)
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
        gate, finding = varying_answers(flaky, judged, run.flaky_before)
        gates.append(gate)
        findings.insert(len(run.faults) if gate.verdict is Verdict.FAIL else len(findings), finding)
    if run.live:
        findings += churn_finding(run.churn, total[State.CHURNED], doubtful[State.UNTOLD])
    findings += changes_seen.allowed_reordering(run.log)
    if failures:
        errors = error_finding(failures)
        findings.append(structs.replace(errors, ids=errors.ids[:_MOST_ERRORS_NAMED]))
    if run.skipped:
        message = f"Skipped {count(len(run.skipped), 'suite')}: {listed(run.skipped, 40)}. {_what_a_suite_needs(run)}"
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
    unused = (State.REORDERED,) if run.live else _SOMETIMES
    metrics = {state.value: total[state] for state in State if total[state] or state not in unused}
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
        review=changes_seen.review(run.log),
        evidence=replace(evidence, log=run.log),
    )


def _evidence(run: CheckRun, summary: ChangeSummary) -> tuple[Evidence, Finding | None]:
    """Also returns how the hits that rose differ from those that fell."""
    from searchproof.proofs.contract.diff.evidence import evidence_of, risen_hits  # a check that passes needs no numpy

    is_of_hits = any(case.gone or case.came or case.overtaken for case in summary.cases)
    corpus = readable_corpus(run.source) if is_of_hits else None
    evidence = evidence_of(summary, corpus, {} if run.stop.failure else run.callers, is_weighed=run.is_weighed)
    return evidence, risen_hits(summary, None if run.is_weighed else corpus, range(len(summary.cases)))


def largest_log(suites: Iterable[Suite], settings: CheckSettings) -> list[ListedQuery]:
    logs = (read_traffic(suite.source, settings.query_columns) for suite in suites if suite.short)
    return max(logs, key=lambda log: sum(query.count for query in log), default=[])


def _gates(run: CheckRun, total: Counter[State], judged: int) -> list[Gate]:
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
        message = f"nearly every answer of {listed(empty)} is empty, as before, so next to nothing was compared"
        unchanged = structs.replace(unchanged, verdict=Verdict.INCONCLUSIVE, message=message)
    if unchanged.verdict is Verdict.PASS and (untold := total[State.UNTOLD]):
        message = f"whether {count(untold, 'record')} changed cannot be told"
        unchanged = structs.replace(unchanged, verdict=Verdict.INCONCLUSIVE, message=message)
    broken = run.faults or total[State.UNRECORDED] or total[State.ORPHANED]
    statement = f"the dataset, the cases and the golden files {'do not ' if broken else ''}belong together"
    return (
        [unchanged] if run.control else [unchanged, Gate("whole", Verdict.FAIL if broken else Verdict.PASS, statement)]
    )
