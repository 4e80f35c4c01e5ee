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
from typing import NamedTuple

from msgspec import structs

from searchproof.api.budget import budgeted, needs_of, share_for_the_first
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
from searchproof.runner.budget import Need, allowance, least_of

_START_OF_ROWS = r'\A\{\s*"format": ?\d+,\s*"rows"'
_ACCEPT = "If today's search is right, give --accept."


@dataclass(frozen=True)
class _Baseline:
    proof: str
    settings: Reporting
    path: Path
    start: str  # a pattern for the start of such a file


class _Needs(NamedTuple):
    to_check: dict[str, Need]  # today's search against the old recording
    to_make: dict[str, Need]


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
    to_check = _to_check(planned, baselines, contract) if settings.markdown or not settings.accept else {}
    to_make = {one.proof: _for_a_draft(one.settings) for one in baselines}
    to_make |= {"contract.record": _for_recording(contract)} if contract else {}
    needs = _Needs(needs_of(to_check), needs_of(to_make))
    with budgeted(settings.budget, [*needs.to_check.values(), *needs.to_make.values()], ()):
        return _record(settings, planned, baselines, to_check, needs)


def _record(
    settings: RecordAllSettings,
    planned: Mapping[str, Reporting],
    baselines: list[_Baseline],
    to_check: Mapping[str, Reporting],
    needs: _Needs,
) -> Report:
    source, contract = _shared_corpus(settings, planned), planned.get("contract.check")
    rows = settings.recording / RECORDED_ROWS if source and settings.recording else None
    _refuse_foreign_files(baselines, rows)
    with share_for_the_first([_in_all(needs.to_check), _in_all(needs.to_make)]):
        check = _check(to_check, needs.to_check, accept=settings.accept)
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
        for place, baseline in enumerate(baselines):
            with share_for_the_first(list(needs.to_make.values())[place:]):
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
                if isinstance(contract, CheckSettings):
                    reports.append(_record_contract(contract, shares_snapshot=rows is not None))
        except _NotRecorded as refusal:
            return _report([*reports, refusal.report], [])
    report = _report(reports, [*drafts, *([contract.dir] if isinstance(contract, CheckSettings) else [])])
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


def _in_all(needs: Mapping[str, Need]) -> Need:
    return Need(sum(need.most for need in needs.values()), least_of(needs.values()))


def _to_check(
    planned: Mapping[str, Reporting], baselines: list[_Baseline], contract: CheckSettings | None
) -> dict[str, Reporting]:
    """Returns the proofs that have a recording, and the rules beside them, if any has one."""
    recorded = {
        one.proof: _with(one.settings, baseline=one.path, save_baseline=None) for one in baselines if one.path.exists()
    }
    if contract and (contract.dir / META).exists():
        recorded["contract.check"] = contract
    return {name: recorded.get(name, own) for name, own in planned.items() if recorded and name in (*recorded, "rules")}


def _check(planned: Mapping[str, Reporting], needs: Mapping[str, Need], *, accept: bool) -> Report | None:
    try:
        return run_planned(planned, needs) if planned else None
    except Unfinished:
        if accept:  # a recording that can no longer be read is one reason to record again
            return None
        raise


def _draft(baseline: _Baseline, scratch: Path, *, shares_snapshot: bool) -> tuple[Report, Path | None]:
    """Returns the proof's report, and its new baseline unless the run was unfit to be one."""
    draft = scratch / f"{baseline.proof}{baseline.path.suffix}"
    own = _with(_for_a_draft(baseline.settings), save_baseline=draft, shares_snapshot=shares_snapshot)
    report = execute(baseline.proof, own)
    return report, draft if draft.exists() else None


def _for_a_draft(settings: Reporting) -> Reporting:
    comparing = dict.fromkeys(("baseline", "max_loss", "fail_on_loss", "max_newly_empty", "track"))
    return _with(settings, is_recording=True, **comparing)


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


def _for_recording(check: CheckSettings) -> RecordSettings:
    shared = {field.name: getattr(check, field.name) for field in fields(RecordSettings)}
    return replace(RecordSettings(**shared), is_recording=True, track=None)


def _record_contract(check: CheckSettings, *, shares_snapshot: bool) -> Report:
    report = execute("contract.record", replace(_for_recording(check), shares_snapshot=shares_snapshot))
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
        to_commit = listed((f"{path}/" if path.is_dir() else path for path in _folders(written)), between=" and ")
        headline = (
            f"Recorded {count(len(reports), 'proof')}. Commit {to_commit}. To compare a later day: searchproof run"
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
        metrics={"queries": allowance().budget.sent, "written": list(map(str, written))},
        findings=[] if written else last.findings,
        tables=last.tables[1:] if last.metrics.get("weights") else [],  # its first only counts the records
        reports=reports,
    )


def _folders(written: list[Path]) -> list[Path]:
    """A folder stands for its files, unless it is the project's own."""
    return list(dict.fromkeys(path if path.is_dir() or not path.parent.name else path.parent for path in written))
