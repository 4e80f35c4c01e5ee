"""When a baseline may be compared with, and when a run may be saved as one."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from searchproof.analysis.churn import recorded_snapshot
from searchproof.analysis.corpus import CorpusIndex
from searchproof.config.recall import RecallSettings
from searchproof.core.errors import InputError
from searchproof.core.gates import TOLERATED_ERRORS
from searchproof.core.report import Finding, Report
from searchproof.diagnosis.embedding import OF_EMBEDDING
from searchproof.files.baselines import BaselinePaths, refuse_another_proofs
from searchproof.proofs.recall.baseline.file import Baseline, Stamp, guards_too_little, read_baseline, write_baseline
from searchproof.proofs.recall.explain.hints import LASTING_KINDS
from searchproof.proofs.recall.run import RecallRun


def baseline_to_replay(settings: RecallSettings, now: Stamp, index: CorpusIndex) -> Baseline | None:
    """Returns the baseline, or None if there is none yet. Raises if its ranks cannot be compared with this run's."""
    path = BaselinePaths(settings.baseline, settings.save_baseline).to_compare()
    if path is None:
        return None
    baseline = read_baseline(path, index)
    refuse_another_proofs(path, baseline.stamp.proof, now.proof)
    if baseline.stamp.match != now.match:
        raise InputError(
            f"{path} was saved with --match {baseline.stamp.match}, so its ranks cannot be compared with these.",
            f"Give --match {baseline.stamp.match}, or save the baseline again.",
        )
    if not (settings.live and index.corpus) and not all(case.query or case.params for case in baseline.cases):
        raise InputError(
            f"{path} was saved as live, so it takes each row's text from the corpus, and some rows have left it.",
            "Give --live and the corpus, or save the baseline again.",
        )
    if settings.live and baseline.recorded_rows:
        return replace(baseline, snapshot=recorded_snapshot(settings.recording, baseline.recorded_rows))
    return baseline


def lasting_faults(findings: Iterable[Finding]) -> dict[str, int]:
    """Returns what a baseline keeps of its own faults: the number of ids that each has."""
    return {finding.kind: len(finding.ids) for finding in findings if finding.kind in (*LASTING_KINDS, *OF_EMBEDDING)}


def save_if_sound(run: RecallRun, report: Report) -> Report:
    results, unfit = run.results, None
    if run.settings.save_baseline is None:
        return report
    if guards_too_little(results.ranks) or len(results.failures) > TOLERATED_ERRORS * len(results.cases):
        unfit = "a baseline taken in an outage, or with hardly a right answer, could not show a loss. Mend that first"

    def write(path: Path) -> None:
        snapshot = run.churn.now if run.churn else None
        stamp = structs.replace(run.stamp, date="", git_commit=None) if run.settings.is_recording else run.stamp
        shared = run.settings.shares_snapshot and not results.index.is_of_sentences  # the recording's is of documents
        write_baseline(
            path, stamp, results, snapshot, lasting_faults(report.findings), shared=shared, partial=run.plan.is_partial
        )

    return BaselinePaths(run.settings.baseline, run.settings.save_baseline).save_if_sound(report, write, unfit=unfit)
