"""`searchproof run`: the listed proofs, and the worst of their verdicts."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from searchproof.analysis.pending import PENDING, pending_findings, pending_gate
from searchproof.analysis.reply_parts import parts_of, unchecked_parts
from searchproof.api.budget import budgeted, needs_of, share_for_the_first, with_coverage
from searchproof.api.commands import COMMANDS
from searchproof.api.execute import discard_stored_report, execute, keep_again
from searchproof.api.paths import check_outputs, inputs_of
from searchproof.api.review import review_of
from searchproof.config.common import AllowsLag, Reporting
from searchproof.config.contract import CheckSettings
from searchproof.config.general import ListsProofs, RunSettings
from searchproof.config.recall import RecallSettings
from searchproof.config.resolve import baseline_in_recording, resolve_listed
from searchproof.config.rules import RulesSettings
from searchproof.core.errors import InputError, TargetError, did_you_mean
from searchproof.core.gates import worst
from searchproof.core.report import Finding, Gate, Report, Unfinished, Verdict
from searchproof.core.wording import count, listed
from searchproof.diagnosis.diagnose import diagnosed_together
from searchproof.diagnosis.naming import RowNames, headline_of
from searchproof.files.ownership import replaces_an_input
from searchproof.proofs.contract.store.golden import ROWS
from searchproof.runner.budget import Need
from searchproof.runner.collect import Stop
from searchproof.runner.progress import progress
from searchproof.runner.sessions import first_answers, overhearing
from searchproof.targets.spec import target_spec

if TYPE_CHECKING:
    from searchproof.proofs.rules.command import Overheard

PROOFS = [name for name, command in COMMANDS.items() if command.proof]


def run(settings: RunSettings) -> Report:
    control = settings.chosen_control
    needs = needs_of(planned := plan(settings))
    with budgeted(settings.budget, list(needs.values()), planned):
        report = run_planned(planned, needs)
    report = structs.replace(report, findings=[*report.findings, *unchecked_in(planned)])
    if control is None:
        return report
    target = " against ".join(target_spec(name, settings).name for name in (settings.target, control))
    return structs.replace(report, target=target, review=review_of(report, settings, control))


def plan(settings: ListsProofs) -> dict[str, Reporting]:
    """Returns the settings of each listed proof. They are all checked before the first starts, to save waiting."""
    for name in PROOFS:
        discard_stored_report(settings.out / name)
    _check_list(settings.proofs)
    planned = resolve_listed(settings, list(dict.fromkeys(settings.proofs)))
    for own in planned.values():
        check_outputs(own)
        for path in filter(None, (settings.json, settings.junit, settings.markdown)):
            if path.resolve() in inputs_of(own):
                raise replaces_an_input(path, "Name another file to write.")
    if isinstance(rules := planned.get("rules"), RulesSettings):
        stored = (own.dir / ROWS if isinstance(own, CheckSettings) else _baseline(own) for own in planned.values())
        planned["rules"] = replace(rules, stored_by_others=tuple(str(path) for path in stored if path))
    return planned


def _baseline(settings: Reporting) -> Path | None:
    return settings.baseline if isinstance(settings, RecallSettings) else None


def run_planned(planned: Mapping[str, Reporting], needs: Mapping[str, Need]) -> Report:
    """A proof that cannot be carried out does not stop the others, and never hides one that failed."""
    most_pending = max((own.max_pending for own in planned.values() if isinstance(own, AllowsLag)), default=0)
    unrecorded, order = _unrecorded(planned), _in_order(planned)
    reports: dict[str, Report] = {}  # as the proofs made them, with their evidence
    refusals: list[InputError] = []

    def so_far() -> list[Report]:
        return [reports[name] for name in planned if name in reports]

    with Stop() as stop:
        overheard = _rules_that_listen(planned)
        for place, name in enumerate(order):
            own, has_failed = planned[name], any(one.verdict is Verdict.FAIL for one in reports.values())
            if isinstance(own, RulesSettings):
                own = replace(own, overheard=overheard)
            is_heard = overheard and "rules" in order[place + 1 :]
            try:
                with (
                    share_for_the_first([needs[one] for one in order[place:]], has_failed=has_failed),
                    overhearing(overheard.target, overheard.hear) if overheard and is_heard else nullcontext(),
                ):
                    reports[name] = _with_no_recording(carried_out(name, own), unrecorded.get(name))
            except (InputError, TargetError) as error:
                reports[name] = _not_carried_out(name, error)
                if isinstance(error, InputError):
                    refusals.append(error)
        with progress("looking for causes"):
            report = _together(so_far(), most_pending, interrupted=False)
        for own, before, part in zip(planned.values(), so_far(), report.reports, strict=True):
            if part is not before:
                keep_again(part, own)
    if stop.interrupted:
        report = _together([*so_far(), *filter(None, [stop.report])], most_pending, interrupted=True)
    report = stop.conclude(report)
    if unrecorded and all(
        part.ungated and part.verdict is Verdict.PASS for part in report.reports if part.proof in unrecorded
    ):
        refusals.append(_nothing_recorded(unrecorded))
    if refusals and report.verdict is not Verdict.FAIL:
        raise Unfinished(refusals[0], report)
    return report


def _in_order(planned: Mapping[str, Reporting]) -> list[str]:
    """The rules wait for the other proofs that ask, so as to check their answers too."""
    order = list(planned)
    if "rules" in order:
        last = max(place for place, name in enumerate(order) if COMMANDS[name].need)
        order.insert(last, order.pop(order.index("rules")))
    return order


def _rules_that_listen(planned: Mapping[str, Reporting]) -> "Overheard | None":
    if isinstance(rules := planned.get("rules"), RulesSettings):
        from searchproof.proofs.rules.command import Overheard  # a run with no rules should not wait for them to load

        with suppress(InputError):  # the rules will say so themselves
            return Overheard(rules)
    return None


def unchecked_in(planned: Mapping[str, Reporting]) -> list[Finding]:
    """Returns the parts of the replies so far that none of these proofs checks. A control's are compared whole."""
    rules, contract, parts = planned.get("rules"), planned.get("contract.check"), parts_of(first_answers())
    is_compared = isinstance(contract, CheckSettings) and contract.control is not None
    skipped = rules.skip if isinstance(rules, RulesSettings) else ("snippet-damaged",) if is_compared else None
    return list(unchecked_parts(parts, skipped))


def _check_list(proofs: tuple[str, ...]) -> None:
    if not proofs:
        raise InputError(
            "no proofs are listed, so there is nothing to run.",
            'Put proofs = ["recall.roundtrip"] under [run] in searchproof.toml; searchproof init writes one.',
        )
    for name in proofs:
        if name not in PROOFS:
            raise InputError(f'"{name}" is not a proof that run can list.', did_you_mean(name, PROOFS))


def _unrecorded(planned: Mapping[str, Reporting]) -> dict[str, Path]:
    """Returns the proofs whose baselines the recording lacks. Before the first recording, they run on their floors."""
    paths = {name: baseline_in_recording(name, own) for name, own in planned.items()}
    return {name: path for name, path in paths.items() if path and not path.exists()}


def _with_no_recording(report: Report, lacking: Path | None) -> Report:
    if lacking is None:
        return report
    message = f"Nothing was compared with an earlier day, since {lacking.parent} has no recording of it yet."
    findings = [*report.findings, Finding("not-recorded", message)]
    if any(lacking.parent.glob("*.json*")):  # the list of proofs has grown, or a file is lost
        gate = Gate("recording", Verdict.INCONCLUSIVE, f"{lacking} is missing", findings=("not-recorded",))
        report = structs.replace(report, gates=[*report.gates, gate], verdict=worst([report.verdict, gate.verdict]))
    return structs.replace(report, findings=findings)


def _nothing_recorded(unrecorded: Mapping[str, Path]) -> InputError:
    return InputError(
        f"{listed(unrecorded.values())} would be compared with, and nothing is recorded there, so no case could fail.",
        "Record a day that you trust: searchproof record",
    )


def carried_out(name: str, settings: Reporting) -> Report:
    made: list[Report] = []
    kept = execute(name, settings, made.append)
    return structs.replace(made[0], provenance=kept.provenance)


def _not_carried_out(proof: str, error: InputError | TargetError) -> Report:
    finding = Finding("error", str(error), data={"proof": proof})
    if isinstance(error, InputError):
        finding = Finding("bad-input", str(error), data={"proof": proof, "problem": error.problem})
    return Report(
        proof=proof, target="", verdict=Verdict.INCONCLUSIVE, headline="It could not be run", findings=[finding]
    )


def _together(reports: list[Report], most_pending: int, *, interrupted: bool) -> Report:
    findings, parts = diagnosed_together(reports, experiment=not interrupted)
    names = RowNames(reports)
    verdict, gates = worst(report.verdict for report in reports), []
    pending = {row for report in reports for one in report.findings if one.kind == PENDING for row in one.ids}
    if pending and verdict is Verdict.PASS:  # beside a fault, that may be why these rows fail too
        gates.append(pending_gate(pending, most_pending))
        findings[:0] = pending_findings(pending, names.titles)
        verdict = gates[0].verdict
    report = Report(
        proof="run",
        target=", ".join(dict.fromkeys(report.target for report in reports if report.target)),
        verdict=verdict,
        headline=f"Interrupted after {count(len(reports), 'proof')}" if interrupted else _passed(reports),
        gates=gates,
        findings=names.put_into(findings),
        reports=list(map(names.added_to, parts)),
    )
    report = with_coverage(report)
    if report.findings and verdict is not Verdict.PASS and not interrupted:
        return structs.replace(report, headline=headline_of(report.findings[0]))
    return report


def _passed(reports: list[Report]) -> str:
    return "Its one proof passes" if len(reports) == 1 else f"All {len(reports)} proofs pass"
