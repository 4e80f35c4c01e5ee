"""`searchproof run`: the listed proofs, and the worst of their verdicts."""

from collections import Counter
from dataclasses import replace

from searchproof.api.commands import COMMANDS
from searchproof.api.execute import execute, prepare
from searchproof.config.common import Reporting
from searchproof.config.declare import declared
from searchproof.config.general import RunSettings
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.report import Interrupted, Report, Verdict
from searchproof.core.verdicts import worst


def run(settings: RunSettings) -> Report:
    if not settings.proofs:
        raise InputError(
            "no proofs are listed, so there is nothing to run.",
            'Put proofs = ["recall.roundtrip"] under [run] in searchproof.toml; searchproof init writes one.',
        )
    # Settings are checked for every proof before the first starts, so a slip costs no waiting.
    planned = [(name, _settings_for(name, settings)) for name in dict.fromkeys(settings.proofs)]
    reports: list[Report] = []
    try:
        for name, each in planned:
            reports.append(execute(name, each))
    except KeyboardInterrupt as interrupt:
        reports += [interrupt.report] if isinstance(interrupt, Interrupted) else []
        raise Interrupted(_together(reports, unfinished=True)) from None
    return _together(reports)


def _together(reports: list[Report], *, unfinished: bool = False) -> Report:
    verdicts = Counter(report.verdict for report in reports)
    tally = [f"{verdicts[verdict]} {verdict}" for verdict in Verdict if verdicts[verdict]]
    return Report(
        proof="run",
        target=", ".join(dict.fromkeys(report.target for report in reports)),
        verdict=worst([*verdicts, *[Verdict.INCONCLUSIVE] * unfinished]),
        headline=", ".join(tally + ["interrupted before the rest"] * unfinished),
        reports=reports,
    )


def _settings_for(name: str, settings: RunSettings) -> Reporting:
    runnable = [each for each, command in COMMANDS.items() if command.proof]
    if name not in runnable:
        raise InputError(f'"{name}" is not a proof that run can list.', did_you_mean(name, runnable))
    # A flag given to `run` is a flag given to each proof; the config is looked up afresh for each.
    shared = declared(COMMANDS[name].settings).keys() - {"json", "junit", "markdown", "out"}
    own = prepare(name, {key: value for key, value in settings.given.items() if key in shared})
    assert isinstance(own, Reporting)
    return replace(own, out=settings.out / name, json=None, junit=None, markdown=None)
