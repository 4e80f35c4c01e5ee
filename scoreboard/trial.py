"""Records the sound site, runs the config against one row, and judges the result."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

import searchproof
from scoreboard import rivals
from scoreboard.build import Json
from scoreboard.project import CONFIG, lay_out
from scoreboard.rows import Row
from scoreboard.serving import SOUND, served
from searchproof.core.report import Finding, Report, Verdict

READ_FINDINGS = 3  # of each proof: a cause that is told further down is as good as untold

_PROJECT = "project"
_TRIES = 3


@dataclass(frozen=True)
class Sound:
    """What the sound site did."""

    replies: rivals.Replies
    findings: set[str]  # it has misses of its own, and what is said of those points at no fault
    known: Json


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    proofs: dict[str, Verdict]
    findings: list[tuple[str, Finding]]  # the first few of each proof that did not pass
    ndcg: Verdict
    snapshot: Verdict
    tries: int = 1

    def diagnosis(self, row: Row) -> tuple[str, Finding] | None:
        failed = [pair for pair in self.findings if self.proofs[pair[0]] is Verdict.FAIL]
        return next((pair for pair in failed if row.cause and row.cause.is_told_by(pair[1])), None)

    def is_right(self, row: Row) -> bool:
        return self.verdict is row.expected and (row.cause is None or self.diagnosis(row) is not None)


def record(out: Path) -> Sound:
    project = out / _PROJECT
    lay_out(project)
    with _site(SOUND, {}) as url:
        findings = set()
        for harness in ("roundtrip", "casual", "chaos"):
            recall = getattr(searchproof, f"recall_{harness}")
            unbased = project / "first.toml"  # the config, before it has baselines to name
            lines = (project / CONFIG).read_text(encoding="utf-8").splitlines(keepends=True)
            unbased.write_text("".join(line for line in lines if not line.startswith("baseline")), encoding="utf-8")
            report = recall(config=unbased, save_baseline=project / f"{harness}.json", out=project / harness)
            report.assert_passed()
            findings |= {finding.message for finding in report.findings}
        searchproof.contract_record(config=project / CONFIG, out=project / "record").assert_passed()
        with closing(HTTPConnection(url.removeprefix("http://"))) as site:
            site.request("GET", "/known")
            known = json.load(site.getresponse())
        return Sound(rivals.collect(url), findings, known)


def try_row(name: str, sound: Sound, out: Path) -> Result:
    folder = shutil.copytree(out / _PROJECT, out / name)
    for tries in range(1, _TRIES + 1):
        with _site(name, sound.known) as url:
            replies = rivals.collect(url)
            report = searchproof.run(config=folder / CONFIG, out=folder / "reports")
        if not _may_be_the_machine(report, tries):
            break
    findings = [
        (each.proof, finding)
        for each in report.reports
        if each.verdict is not Verdict.PASS
        for finding in each.findings[:READ_FINDINGS]
        if finding.message not in sound.findings
    ]
    return Result(
        report.verdict,
        {each.proof: each.verdict for each in report.reports},
        findings,
        rivals.ndcg_verdict(sound.replies, replies),
        rivals.snapshot_verdict(sound.replies, replies),
        tries,
    )


def _may_be_the_machine(report: Report, tries: int) -> bool:
    """A busy machine can starve the generator or the site. So slowness must be seen twice, whatever the row expects."""
    limits = {each.metrics.get("limited_by") for each in report.reports}
    return "generator" in limits or (tries == 1 and bool(limits & {"backlog", "latency"}))


@contextmanager
def _site(name: str, known: Json) -> Iterator[str]:
    with served(name, known) as url:
        os.environ["SCOREBOARD_URL"] = url
        yield url
