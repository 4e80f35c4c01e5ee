"""Runs every proof on the embedded engines, then shows that a broken copy and a bad change are caught."""

import shutil
from pathlib import Path

from msgspec import structs

from searchproof.config.general import DemoSettings
from searchproof.core.gates import worst
from searchproof.core.report import Gate, Report, Verdict
from searchproof.core.wording import listed
from searchproof.files.ownership import may_replace, not_ours
from searchproof.files.queries import read_queries
from searchproof.files.writing import disk_errors, write_text
from searchproof.tools import RunCommand
from searchproof.tools.demo.engines import CORPUS, CUTS_AT, DROPPED, LEAKED

_PREPARATIONS = ("contract.record", "bakeoff.collect", "bakeoff.blind", "bakeoff.judge")
_OWN_CONFIG = r"\A# The demo's project"
_PROOFS_OF_BROKEN_COPY = ("recall.roundtrip", "contract.check", "rules")


def demo(settings: DemoSettings, run_command: RunCommand) -> Report:
    config = _write_project(settings.out / "psalms-project")

    def run_step(name: str, folder: str, **given: object) -> Report:
        common = {"config": config, "seed": settings.seed, "out": settings.out / folder}
        return run_command(name, common | given)

    for name in _PREPARATIONS:
        run_step(name, f"preparation/{name}")
    sound = run_step("run", "sound")
    broken = run_step("run", "broken", target="broken", proofs=_PROOFS_OF_BROKEN_COPY)
    sides = {"target": "pull-request", "against": "production", "markdown": settings.out / "review.md"}
    change = run_step("run", "change", proofs=["contract.check"], **sides)
    gates = [Gate("sound", sound.verdict, f"the sound engine's proofs: {sound.headline}")]
    gates += [_caught(broken.reports), _leak_caught(broken.reports[-1]), _change_caught(change)]
    verdict = worst(gate.verdict for gate in gates)
    outcome = "The sound engine passes, and the broken ones are caught" if verdict is Verdict.PASS else "It went wrong"
    return Report(
        proof="demo",
        target="embedded",
        verdict=verdict,
        headline=f"{outcome}. The project is in {config.parent}",
        gates=gates,
        reports=[
            *sound.reports,
            structs.replace(change, proof="a change", review=None),
            structs.replace(
                broken, proof="broken copy", target=f"the engine without {listed(DROPPED)}, and with {LEAKED}"
            ),
        ],
    )


def _write_project(project: Path) -> Path:
    """Write the project afresh, and give its config."""
    with disk_errors(project):
        config = project / "searchproof.toml"
        if project.is_dir() and any(project.iterdir()) and not (config.is_file() and may_replace(config, _OWN_CONFIG)):
            raise not_ours(project, "Name another folder with --out.")
        for stored in ("contract", "bakeoff"):  # made by the last demo; whatever the user added beside them stays
            shutil.rmtree(project / stored, ignore_errors=True)
        project.mkdir(exist_ok=True)
        for name in ("searchproof.toml", "quotes.csv", CORPUS.name):
            shutil.copyfile(CORPUS.with_name(name), project / name)
    quotes = read_queries(project / "quotes.csv")
    write_text(project / "qrels.txt", "".join(f"{quote.id} 0 {quote.expected} 1\n" for quote in quotes))
    return project / "searchproof.toml"


def _caught(reports: list[Report]) -> Gate:
    misses = [finding for finding in reports[0].findings if finding.kind in ("never-found", "no-results")]
    named = {verse for finding in misses for verse in finding.ids}
    caught = named == set(DROPPED) and all(report.verdict is Verdict.FAIL for report in reports)
    message = f"with no labels, the round trip named these verses as lost: {listed(sorted(named)) or 'none'}"
    return Gate("caught", Verdict.PASS if caught else Verdict.FAIL, message)


def _leak_caught(rules: Report) -> Gate:
    named = [hit for finding in rules.findings if finding.kind == "unknown-ids" for hit in finding.ids]
    message = f"the rules named these hits as ones that must not be returned: {listed(named) or 'none'}"
    return Gate("leak", Verdict.PASS if named == [LEAKED] else Verdict.FAIL, message)


def _change_caught(run: Report) -> Gate:
    named = [sign for finding in run.findings[:1] for sign in finding.data.get("characters", ())]
    message = f"against production, with no recording, the least queries that differ have: {listed(named) or 'nothing'}"
    is_caught = run.verdict is Verdict.FAIL and named == [CUTS_AT]
    return Gate("change", Verdict.PASS if is_caught else Verdict.FAIL, message)
