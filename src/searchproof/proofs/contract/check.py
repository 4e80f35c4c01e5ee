"""`contract check`: replays every case, and never writes to the contract."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field

from msgspec import structs

from searchproof.config.contract import CheckSettings
from searchproof.core.errors import InputError
from searchproof.core.exhibits import Cell, Table
from searchproof.core.report import Finding, Gate, Interrupted, Report, Verdict
from searchproof.core.search import Failure
from searchproof.core.verdicts import decide, error_finding, worst
from searchproof.core.wording import count, listed
from searchproof.proofs.contract.callers import Caller
from searchproof.proofs.contract.cases import read_cases
from searchproof.proofs.contract.compare import State
from searchproof.proofs.contract.findings import Digest
from searchproof.proofs.contract.golden import Meta, open_golden, read_meta
from searchproof.proofs.contract.integrity import contract_faults, dataset_hash, file_faults, off_the_pin
from searchproof.proofs.contract.pending import forget_pending, keep_pending
from searchproof.proofs.contract.places import Places, open_places
from searchproof.proofs.contract.replay import Checked, Replay
from searchproof.proofs.contract.suites import Suite, chosen_suites
from searchproof.runner.log import RecordLog, read_records, record_log
from searchproof.runner.progress import tracked

_JUDGED = (State.IDENTICAL, State.EQUIVALENT, State.CHANGED, State.ERROR)
_MOST_ERRORS_NAMED = 1000


@dataclass
class _Run:
    """What a check learns besides its raw records."""

    meta: Meta
    faults: list[Finding]
    for_review: bool
    callers: dict[str, Caller] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    interrupted: bool = False


def check(settings: CheckSettings, *, for_review: bool = True) -> Report:
    suites, meta, db_sha256 = chosen_suites(settings), read_meta(settings.dir), dataset_hash(settings)
    run, raw = _Run(meta, contract_faults(settings, meta, db_sha256), for_review), settings.out / "records.jsonl"
    if for_review:
        forget_pending(settings)
    with open_places(settings) as places:
        with record_log(raw, Checked) as log:
            try:
                for suite in suites:
                    _check_suite(settings, suite, places, run, log)
            except KeyboardInterrupt:
                run.interrupted = True
        if not run.callers and not run.interrupted:
            raise _nothing_to_ask(run.skipped)
        report = _report(run, read_records(raw, Checked))
        if run.interrupted:
            raise Interrupted(report)
        if for_review:
            everything = len(run.callers) == len(settings.suites) and not report.metrics["errors"]
            whole = everything and not off_the_pin(settings, db_sha256, "")
            others = run.faults + [each for each in report.findings if each.kind in ("error", "skipped")]
            keep_pending(settings, report, raw, run.callers, others=others, db_sha256=db_sha256, whole=whole)
    return report


def _check_suite(settings: CheckSettings, suite: Suite, places: Places, run: _Run, log: RecordLog[Checked]) -> None:
    with open_golden(settings.dir, suite.name) as golden:
        run.faults += file_faults(golden, run.meta)
        caller = places.asked(suite)
        if caller is None:
            run.skipped.append(suite.name)
            return
        run.callers[suite.name], cases = caller, read_cases(suite)
        with closing(Replay(caller, golden, strict=settings.strict).check_all(cases)) as judged:
            for checked in tracked(judged, f"checking {suite.name}", len(cases)):
                log.append(checked)


def _nothing_to_ask(skipped: list[str]) -> InputError:
    return InputError(
        f"no suite can be checked in this place, so nothing would be proved (skipped: {listed(skipped, 20)}).",
        "In-process and --command need a suite's call, and --base needs its http.",
    )


def _report(run: _Run, records: Iterable[Checked]) -> Report:
    digest, failures = Digest(every_case=True), list[tuple[str, Failure]]()
    tallies: dict[str, Counter[State]] = {name: Counter() for name in run.callers}
    for checked in records:
        tallies[checked.suite][checked.state] += 1
        if checked.failure:
            failures.append((checked.label, checked.failure))
        else:
            digest.add(checked)
    total = sum(tallies.values(), Counter[State]())
    judged = sum(total[state] for state in _JUDGED)
    findings = [*run.faults, *digest.findings()]
    if failures:
        errors = error_finding(failures)
        findings.append(structs.replace(errors, ids=errors.ids[:_MOST_ERRORS_NAMED]))
    if run.skipped:
        message = f"{count(len(run.skipped), 'suite')} with no form for this place: {listed(run.skipped, 40)}."
        findings.append(Finding("skipped", message, run.skipped))
    gates = _gates(run, total, judged)
    rows: list[list[Cell]] = [
        [name, run.callers[name].name, *(tally[state] for state in _JUDGED)] for name, tally in tallies.items()
    ]
    rows += [[name, "skipped", *[None] * len(_JUDGED)] for name in run.skipped]
    told = ", ".join(f"{total[state]:,} {state}" for state in State if total[state])
    return Report(
        proof="contract.check",
        target=", ".join(dict.fromkeys(caller.name for caller in run.callers.values())),
        verdict=worst(gate.verdict for gate in gates),
        headline=f"{count(judged, 'record')}: {told or 'none checked'}" + ", then interrupted" * run.interrupted,
        gates=gates,
        metrics={"records": judged} | {state.value: total[state] for state in State} | {"skipped": run.skipped},
        findings=findings,
        tables=[Table("Suites", ["suite", "answered by", *map(str, _JUDGED)], rows), *digest.tables()],
        comparisons=digest.comparisons(),
    )


def _gates(run: _Run, total: Counter[State], judged: int) -> list[Gate]:
    changed, errors = total[State.CHANGED], total[State.ERROR]
    message = f"{changed:,} of {count(judged, 'record')} changed"
    message += f", and {errors:,} got no answer" if errors else ""
    message += "; see them with: searchproof contract review" if changed and run.for_review else ""
    verdict = decide(holds_at_worst=not (changed or errors or run.interrupted), holds_at_best=not changed)
    broken = run.faults or total[State.UNRECORDED] or total[State.ORPHANED]
    whole = f"the dataset, the cases and the golden files {'do not ' if broken else ''}belong together"
    return [
        Gate("unchanged", verdict, message, changed, 0),
        Gate("whole", Verdict.FAIL if broken else Verdict.PASS, whole),
    ]
