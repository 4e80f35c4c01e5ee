"""Catches a shop's bad release, runs every proof on verse, and catches a broken copy and a bad change of that."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from searchproof.config.general import DemoSettings
from searchproof.core.gates import worst
from searchproof.core.jsontext import to_json
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.core.wording import listed
from searchproof.files.ownership import may_replace, not_ours
from searchproof.files.queries import read_queries
from searchproof.files.writing import disk_errors, write_text
from searchproof.runner.progress import without_notices
from searchproof.tools import RunCommand
from searchproof.tools.demo import shop
from searchproof.tools.demo.engines import CORPUS, CUTS_AT, DROPPED, LEAKED

_PREPARATIONS = ("contract.record", "bakeoff.collect", "bakeoff.blind", "bakeoff.judge")
_OWN_CONFIG = r"\A# The demo's project"
_PROOFS_OF_BROKEN_COPY = ("recall.roundtrip", "contract.check", "rules")


def demo(settings: DemoSettings, run_command: RunCommand) -> Report:
    of_shop, of_psalms = settings.out / "shop-project", settings.out / "psalms-project"
    for project in (of_shop, of_psalms):
        _check_is_ours(project)
    shop_config, config = _write_shop(of_shop), _write_psalms(of_psalms)

    def run_step(name: str, folder: str, **given: object) -> Report:
        common = {"config": config, "seed": settings.seed, "out": settings.out / folder}
        with without_notices():
            return run_command(name, common | given)

    before = run_step("run", "shop", config=shop_config)
    release = run_step("run", "release", config=shop_config, target="released")
    for name in _PREPARATIONS:
        run_step(name, f"preparation/{name}")
    sound = run_step("run", "sound")
    broken = run_step("run", "broken", target="broken", proofs=_PROOFS_OF_BROKEN_COPY)
    sides = {"target": "pull-request", "against": "production", "markdown": settings.out / "review.md"}
    change = run_step("run", "change", proofs=["contract.check"], **sides)
    gates = [
        Gate("shop", before.verdict, f"the shop's proofs, before its release: {before.headline}"),
        _release_caught(release),
        Gate("sound", sound.verdict, f"the sound engine's proofs: {sound.headline}"),
        _caught(broken.reports),
        _leak_caught(broken.reports[-1]),
        _change_caught(change),
    ]
    verdict = worst(gate.verdict for gate in gates)
    outcome = "The sound engines pass, and the broken ones are caught" if verdict is Verdict.PASS else "It went wrong"
    unmet = [gate for gate in gates if gate.verdict is not Verdict.PASS]
    return Report(
        proof="demo",
        target="a shop, and verse",
        verdict=verdict,
        headline=f"{outcome}. The projects are in {settings.out}",
        gates=gates,
        findings=[
            *(Finding("gate", f"Not as expected: {gate.message}.", data={"gate": gate.name}) for gate in unmet),
            *_found_in("The shop's release", release.findings),
            *_found_in("The change to verse", change.findings[:1]),
        ],
        reports=[
            structs.replace(before, proof="shop"),
            structs.replace(release, proof="shop, a bad release"),
            structs.replace(sound, proof="verse", target="embedded"),
            structs.replace(change, proof="verse, a change", review=None),
            structs.replace(broken, proof="verse, a broken copy"),
        ],
    )


def _found_in(what: str, findings: Sequence[Finding]) -> list[Finding]:
    return [structs.replace(finding, message=f"{what}: {finding.message}") for finding in findings]


def _check_is_ours(project: Path) -> None:
    config = project / "searchproof.toml"
    with disk_errors(project):
        if project.is_dir() and any(project.iterdir()) and not (config.is_file() and may_replace(config, _OWN_CONFIG)):
            raise not_ours(project, "Name another folder with --out.")


def _start_project(project: Path, own_config: str) -> Path:
    """Writes a project's config afresh, and returns it."""
    with disk_errors(project):
        project.mkdir(exist_ok=True)
        return shutil.copyfile(CORPUS.with_name(own_config), project / "searchproof.toml")


def _write_shop(project: Path) -> Path:
    config = _start_project(project, "shop.toml")
    write_text(project / "catalogue.jsonl", "".join(f"{to_json(row._asdict()).decode()}\n" for row in shop.catalogue()))
    log = "".join(f"{query},{times}\n" for query, times in shop.searches().items())
    write_text(project / "searches.csv", f"query,count\n{log}")
    return config


def _write_psalms(project: Path) -> Path:
    config = _start_project(project, "searchproof.toml")
    with disk_errors(project):
        for stored in ("contract", "bakeoff"):  # made by the last demo; whatever the user added beside them stays
            shutil.rmtree(project / stored, ignore_errors=True)
        for name in ("quotes.csv", CORPUS.name):
            shutil.copyfile(CORPUS.with_name(name), project / name)
    quotes = read_queries(project / "quotes.csv")
    write_text(project / "qrels.txt", "".join(f"{quote.id} 0 {quote.expected} 1\n" for quote in quotes))
    return config


def _release_caught(run: Report) -> Gate:
    named = {finding.kind: set(finding.ids) for finding in run.findings}
    lost = {row.id for row in shop.catalogue() if row.in_stock and row.category == shop.LOST_CATEGORY}
    sold_out = {row.id for row in shop.catalogue() if not row.in_stock and row.category != shop.LOST_CATEGORY}
    is_caught = named.get("not-indexed") == lost and named.get("in-stock") == sold_out
    message = f"the shop's release lost {len(lost)} products and shows {len(sold_out)} that are sold out; each is named"
    return Gate("release", Verdict.PASS if is_caught else Verdict.FAIL, message)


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
