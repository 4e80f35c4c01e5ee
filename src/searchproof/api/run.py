"""`searchproof run`: the listed proofs, and the worst of their verdicts."""

from msgspec import structs

from searchproof.api.commands import COMMANDS
from searchproof.api.execute import discard_stored_report, execute, keep_again
from searchproof.api.paths import check_outputs, inputs_of
from searchproof.config.common import Reporting
from searchproof.config.general import RunSettings
from searchproof.config.resolve import resolve_listed
from searchproof.core.errors import InputError, TargetError, did_you_mean
from searchproof.core.gates import worst
from searchproof.core.report import Finding, Report, Unfinished, Verdict
from searchproof.core.wording import count, first_sentence
from searchproof.diagnosis.diagnose import diagnosed_together
from searchproof.files.ownership import replaces_an_input
from searchproof.runner.collect import Stop
from searchproof.runner.sessions import queries_sent

PROOFS = [name for name, command in COMMANDS.items() if command.proof]


def run(settings: RunSettings) -> Report:
    """A proof that cannot be carried out does not stop the others, and never hides one that failed."""
    for name in PROOFS:
        discard_stored_report(settings.out / name)
    _check_list(settings.proofs)
    # Settings are checked for every proof before the first starts, so a slip costs no waiting.
    planned = resolve_listed(settings, list(dict.fromkeys(settings.proofs)))
    for own in planned.values():
        check_outputs(own)
        for path in filter(None, (settings.json, settings.junit, settings.markdown)):
            if path.resolve() in inputs_of(own):
                raise replaces_an_input(path, "Name another file to write.")
    reports: list[Report] = []  # as the proofs made them, with their evidence
    refusals: list[InputError] = []
    with Stop() as stop:
        for name, own in planned.items():
            try:
                reports.append(_carried_out(name, own))
            except (InputError, TargetError) as error:
                reports.append(_not_carried_out(name, error))
                if isinstance(error, InputError):
                    refusals.append(error)
        report = _together(reports, interrupted=False)
        for own, before, part in zip(planned.values(), reports, report.reports, strict=True):
            if part is not before:
                keep_again(part, own)
    if stop.interrupted:
        report = _together([*reports, *filter(None, [stop.report])], interrupted=True)
    report = stop.conclude(report)
    if refusals and report.verdict is not Verdict.FAIL:
        raise Unfinished(refusals[0], report)
    return report


def _check_list(proofs: tuple[str, ...]) -> None:
    if not proofs:
        raise InputError(
            "no proofs are listed, so there is nothing to run.",
            'Put proofs = ["recall.roundtrip"] under [run] in searchproof.toml; searchproof init writes one.',
        )
    for name in proofs:
        if name not in PROOFS:
            raise InputError(f'"{name}" is not a proof that run can list.', did_you_mean(name, PROOFS))


def _carried_out(name: str, settings: Reporting) -> Report:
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


def _together(reports: list[Report], *, interrupted: bool) -> Report:
    findings, parts = diagnosed_together(reports, experiment=not interrupted)
    verdict = worst(report.verdict for report in reports)
    headline = first_sentence(findings[0].message) if findings and verdict is not Verdict.PASS else _passed(reports)
    return Report(
        proof="run",
        target=", ".join(dict.fromkeys(report.target for report in reports if report.target)),
        verdict=verdict,
        headline=f"Interrupted after {count(len(reports), 'proof')}" if interrupted else headline,
        metrics={"queries": queries_sent()},
        findings=findings,
        reports=parts,
    )


def _passed(reports: list[Report]) -> str:
    return "Its one proof passes" if len(reports) == 1 else f"All {len(reports)} proofs pass"
