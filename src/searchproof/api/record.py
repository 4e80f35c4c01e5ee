"""`searchproof record`: stores all that the listed proofs compare with, or nothing.

Each baseline is first made in the output folder, and copied to a hidden file beside its place. The contract commits by
itself, so it goes last. Only renames follow it.
"""

import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from searchproof.api.execute import execute
from searchproof.api.review import review_of
from searchproof.api.run import plan, run_planned, unchecked_in
from searchproof.config.common import CorpusSettings, Reporting
from searchproof.config.contract import CheckSettings, RecordSettings
from searchproof.config.declare import declared
from searchproof.config.eval import EvalSettings
from searchproof.config.general import RecordAllSettings
from searchproof.config.recall import CapabilitiesSettings, RecallSettings
from searchproof.config.recording import RECORDED_FILES, RECORDED_ROWS
from searchproof.config.resolve import baseline_in_recording
from searchproof.core.errors import InputError
from searchproof.core.gates import worst
from searchproof.core.report import Finding, Gate, Report, Unfinished, Verdict
from searchproof.core.wording import count, listed
from searchproof.files.corpus import CorpusSource, read_corpus
from searchproof.files.ownership import may_replace, not_ours
from searchproof.files.writing import atomic, disk_errors
from searchproof.proofs.contract.store.golden import META
from searchproof.runner.sessions import queries_sent

_START_OF_ROWS = r'\A\{\s*"format": ?\d+,\s*"rows"'
_ACCEPT = "If today's search is right, give --accept."


@dataclass(frozen=True)
class _Baseline:
    proof: str
    settings: Reporting
    path: Path
    start: str  # a pattern for the start of such a file


def record(settings: RecordAllSettings) -> Report:
    planned = plan(settings)
    baselines = [_baseline(name, own) for name, own in planned.items() if _has_a_baseline(name, own)]
    contract = planned.get("contract.check")
    assert contract is None or isinstance(contract, CheckSettings)
    if not baselines and not contract:
        raise InputError(
            f"none of the listed proofs compares with a recording: {listed(planned)}.",
            "List recall.roundtrip, contract.check or eval under [run].",
        )
    source = _shared_corpus(settings, planned)
    rows = settings.recording / RECORDED_ROWS if source and settings.recording else None
    _refuse_foreign_files(baselines, rows)
    check = (
        _check(planned, baselines, contract, accept=settings.accept)
        if settings.markdown or not settings.accept
        else None
    )
    review = review_of(check, settings, None) if check else None
    if check and check.verdict is not Verdict.PASS and not settings.accept:
        headline = f"Nothing was written, since today's search does not pass against the recording. {check.headline}"
        refusal = Finding(
            "baseline-not-saved", f"The recording was kept. {_ACCEPT}", data={"reason": "would-hide-loss"}
        )
        return structs.replace(
            check, proof="record", headline=headline, findings=[*check.findings, refusal], review=review
        )

    reports: list[Report] = []
    with disk_errors(settings.out), TemporaryDirectory(prefix=".drafts-", dir=settings.out) as scratch:
        drafts = {}
        for baseline in baselines:
            report, draft = _draft(baseline, Path(scratch), shares_snapshot=rows is not None)
            reports.append(report)
            if draft is None or not (report.verdict is Verdict.PASS or settings.accept):
                return _report(reports, [])
            drafts[baseline.path] = draft
        if rows and source:
            drafts[rows] = _draft_of_rows(source, Path(scratch))
        try:
            with ExitStack() as replacing:
                for path, draft in drafts.items():
                    _copy(draft, path, replacing)
                if contract:
                    reports.append(_record_contract(contract, shares_snapshot=rows is not None))
        except _NotRecorded as refusal:
            return _report([*reports, refusal.report], [])
    report = _report(reports, [*drafts, *([contract.dir] if contract else [])])
    accepted = map(_accepted, check.findings) if check and settings.accept else ()
    return structs.replace(report, findings=[*accepted, *unchecked_in(planned)], review=review)


def _accepted(finding: Finding) -> Finding:
    return structs.replace(finding, data={name: value for name, value in finding.data.items() if name != "next"})


class _NotRecorded(Exception):
    def __init__(self, report: Report) -> None:
        self.report = report


def _has_a_baseline(proof: str, settings: Reporting) -> bool:
    return proof in RECORDED_FILES and (not isinstance(settings, EvalSettings) or settings.can_be_recorded)


def _baseline(proof: str, settings: Reporting) -> _Baseline:
    assert isinstance(settings, RecallSettings | CapabilitiesSettings | EvalSettings)
    path = settings.baseline or settings.save_baseline or baseline_in_recording(proof, settings)
    if not isinstance(path, Path):
        raise InputError(f"{proof} has no file for its baseline.", 'Put recording = "recording" under [run].')
    return _Baseline(proof, settings, path, declared(type(settings))["save_baseline"].writes or "")


def _shared_corpus(settings: RecordAllSettings, planned: Mapping[str, Reporting]) -> CorpusSource | None:
    """Returns the corpus of which one snapshot can serve every proof. To record only some must leave the others'."""
    live = [own for own in planned.values() if own.live and isinstance(own, CorpusSettings)]
    sources = {own.corpus_source() for own in live}
    return sources.pop() if len(sources) == 1 and not settings.lists_its_own_proofs else None


def _refuse_foreign_files(baselines: list[_Baseline], rows: Path | None) -> None:
    starts = [(one.path, one.start) for one in baselines] + ([(rows, _START_OF_ROWS)] if rows else [])
    for path, start in starts:
        if [other.resolve() for other, _ in starts].count(path.resolve()) > 1:
            raise InputError(f"two proofs would be recorded in {path}.", "Give each a baseline of its own.")
        with disk_errors(path):
            if not may_replace(path, start):
                raise not_ours(path, "Move it away, or name another place for the recording.")


def _check(
    planned: Mapping[str, Reporting], baselines: list[_Baseline], contract: CheckSettings | None, *, accept: bool
) -> Report | None:
    """Runs the proofs that have a recording, and the rules beside them. Returns None if none has one."""
    recorded = {
        one.proof: _with(one.settings, baseline=one.path, save_baseline=None) for one in baselines if one.path.exists()
    }
    if contract and (contract.dir / META).exists():
        recorded["contract.check"] = contract
    if not recorded:
        return None
    try:
        return run_planned(
            {name: recorded.get(name, own) for name, own in planned.items() if name in (*recorded, "rules")}
        )
    except Unfinished:
        if accept:  # a recording that can no longer be read is one reason to record again
            return None
        raise


def _draft(baseline: _Baseline, scratch: Path, *, shares_snapshot: bool) -> tuple[Report, Path | None]:
    """Returns the proof's report, and its new baseline unless the run was unfit to be one."""
    draft = scratch / f"{baseline.proof}{baseline.path.suffix}"
    modes = {"is_recording": True, "shares_snapshot": shares_snapshot}
    comparing = dict.fromkeys(("baseline", "max_loss", "fail_on_loss", "max_newly_empty", "track"))
    report = execute(baseline.proof, _with(baseline.settings, save_baseline=draft, **comparing, **modes))
    return report, draft if draft.exists() else None


def _draft_of_rows(source: CorpusSource, scratch: Path) -> Path:
    from searchproof.analysis.snapshot import todays_rows, write_snapshot  # data that holds still needs no snapshot

    return write_snapshot(scratch / RECORDED_ROWS, todays_rows(read_corpus(source)).snapshot)


def _copy(draft: Path, path: Path, replacing: ExitStack) -> None:
    """The copy takes the file's place when `replacing` closes without an error."""
    stream = replacing.enter_context(atomic(path))
    with draft.open("rb") as source:
        shutil.copyfileobj(source, stream)
    stream.flush()
    os.fsync(stream.fileno())


def _record_contract(check: CheckSettings, *, shares_snapshot: bool) -> Report:
    shared = {field.name: getattr(check, field.name) for field in fields(RecordSettings)}
    report = execute(
        "contract.record",
        replace(RecordSettings(**shared), is_recording=True, shares_snapshot=shares_snapshot, track=None),
    )
    if report.verdict is not Verdict.PASS:
        raise _NotRecorded(report)
    return report


def _with(settings: Reporting, **changes: object) -> Reporting:
    """Makes those of the changes that these settings have a place for."""
    own = {name: value for name, value in changes.items() if hasattr(settings, name)}
    return replace(settings, **own)  # type: ignore[arg-type]


def _report(reports: list[Report], written: list[Path]) -> Report:
    last = reports[-1]
    if written:
        gate = Gate("recorded", Verdict.PASS, f"written: {listed(written, 10)}")
        headline = (
            f"Recorded {count(len(reports), 'proof')}. Commit {listed(_folders(written))}, and then: searchproof run"
        )
    else:
        verdict = worst([last.verdict, Verdict.INCONCLUSIVE])
        gate = Gate("recorded", verdict, f"{last.proof} could not be recorded, so nothing was written")
        headline = f"Nothing was written, since {last.proof} " + (
            f"fails today. {_ACCEPT[:-1]}"
            if verdict is Verdict.FAIL and last.proof != "contract.record"
            else "could not be recorded"
        )
    return Report(
        proof="record",
        target=", ".join(dict.fromkeys(report.target for report in reports if report.target)),
        verdict=gate.verdict,
        headline=headline,
        gates=[gate],
        metrics={"queries": queries_sent(), "written": list(map(str, written))},
        findings=[] if written else last.findings,
        tables=last.tables[1:] if last.metrics.get("weights") else [],  # its first only counts the records
        reports=reports,
    )


def _folders(written: list[Path]) -> list[Path]:
    """A folder stands for its files, unless it is the project's own."""
    return list(dict.fromkeys(path if path.is_dir() or not path.parent.name else path.parent for path in written))
