"""`contract record` sends every case twice, and writes the golden files if both answers agree."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from searchproof.analysis.reply_parts import RULE_OF, parts_of
from searchproof.config.contract import RecordSettings
from searchproof.core.errors import InputError, TargetError
from searchproof.core.evidence import Cell, Table
from searchproof.core.gates import error_finding
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.core.secrets import public_url
from searchproof.core.wording import count, listed
from searchproof.files.ownership import may_replace, not_ours
from searchproof.files.text import sha256
from searchproof.proofs.contract.commands.budget import Cases, SuiteShares
from searchproof.proofs.contract.commands.recording import Recording, record_suite
from searchproof.proofs.contract.diff.doubts import churn_finding
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.endpoints.choosing import Endpoints, open_endpoints
from searchproof.proofs.contract.endpoints.outage import EndpointHealth
from searchproof.proofs.contract.store.commit import commit, new_meta, scratch_folder, writing
from searchproof.proofs.contract.store.golden import (
    GOLDEN_START,
    META,
    ROWS,
    WEIGHTS,
    Meta,
    golden_files,
    golden_name,
    open_golden,
    read_meta,
)
from searchproof.proofs.contract.store.integrity import dataset_hash, pin_faults
from searchproof.proofs.contract.store.rows import open_churn, write_rows
from searchproof.proofs.contract.suites.cases import counted_cases, label
from searchproof.proofs.contract.suites.suite import Suite, chosen_suites
from searchproof.runner.sessions import first_answers

if TYPE_CHECKING:
    from searchproof.analysis.churn import Churn
    from searchproof.proofs.contract.weights.store import SuiteWeights


def record(settings: RecordSettings) -> Report:
    suites = chosen_suites(settings)
    if settings.dataset_sha256 and not settings.dataset:
        raise InputError("dataset_sha256 pins a dataset, but none is named.", 'Add dataset = "FILE" under [contract].')
    db_sha256 = dataset_hash(settings)
    if findings := pin_faults(settings, db_sha256, f"the hash of {settings.dataset}"):
        return _nothing_written(str(settings.dir), Verdict.FAIL, "the dataset is not the pinned one", findings)
    cases = {suite.name: counted_cases(suite, settings.query_columns) for suite in suites}
    shares = SuiteShares(settings, suites, cases, weighs=bool(settings.live and settings.corpus))
    with (
        writing(settings.root, settings.dir),
        open_endpoints(settings) as endpoints,
        scratch_folder(settings.out) as folder,
    ):
        old = _existing_meta(settings, db_sha256)
        _refuse_foreign_files(settings, suites, old)
        keeps_others = bool(old and settings.only and old.files.keys() - {golden_name(name) for name in cases})
        churn = open_churn(settings, old if keeps_others else None)
        snapshot = None
        if churn and (churn.then or not keeps_others) and not settings.shares_snapshot:
            snapshot = write_rows(folder, churn)
        recordings, health = [], EndpointHealth(recording=True)
        target = public_url(str(settings.base if settings.endpoint == "base" else settings.dir))
        try:
            callers = [
                caller or _own_caller(endpoints, suite)
                for suite, caller in zip(suites, endpoints.callers(suites).values(), strict=True)
            ]
            target = ", ".join(dict.fromkeys(caller.name for caller in callers))
            for caller in callers:
                chosen = set(shares.take(caller.suite).in_order)
                own_cases = [case for case in cases[caller.suite.name] if case in chosen]
                recordings.append(record_suite(caller, own_cases, settings.dir, folder, health, live=settings.live))
        except TargetError as error:
            findings = [Finding("error", error.message, data={"cases": 1, "by_kind": {error.kind: 1}})]
            return _nothing_written(target, Verdict.INCONCLUSIVE, "a case got no answer that can be kept", findings)
        if outages := health.outages():
            failures = [
                (f"{suite} {label(case)}", failure) for suite, down in outages.items() for case, failure in down.items()
            ]
            why = f"nearly every case of {listed(outages)} got an error, which is an outage and no contract"
            return _nothing_written(
                target, Verdict.INCONCLUSIVE, why, [*_warnings(recordings), error_finding(failures)]
            )
        if empty := health.empty_suites():
            why = f"nearly every answer of {listed(empty)} is empty, so a check would have next to nothing to compare"
            return _nothing_written(target, Verdict.INCONCLUSIVE, why, _warnings(recordings))
        if unstable := [finding for recording in recordings for finding in recording.unstable]:
            return _nothing_written(target, Verdict.FAIL, "answers differ between two runs", unstable)
        weights = _weigh(recordings, cases, churn) if churn and shares.can_weigh else {}
        beside = {ROWS: snapshot, WEIGHTS: _weights_file(folder, settings.dir if keeps_others else None, weights)}
        recorded_rows = churn.now.digest if churn and settings.shares_snapshot else None
        partial = {one.path.name for one in recordings if one.records < len(cases[one.caller.suite.name])}
        removed = _write(settings, recordings, beside, old, db_sha256, recorded_rows, partial)
    return _with_weights(_written_report(settings, target, recordings, removed), weights)


def _weigh(recordings: list[Recording], cases: Cases, churn: "Churn") -> dict[str, "SuiteWeights"]:
    from searchproof.proofs.contract.weights.probes import record_weights  # data that holds still needs no numpy

    weights = {}
    for recording in recordings:
        caller, name = recording.caller, recording.caller.suite.name
        if caller.suite.ranking and not caller.has_a_price:
            with open_golden(recording.path.parent, name) as golden:
                weights[name] = record_weights(caller, list(cases[name]), golden, churn.corpus)
    return weights


def _weights_file(folder: Path, contract: Path | None, weights: Mapping[str, "SuiteWeights"]) -> Path | None:
    """`contract` has the suites that are kept, if any are."""
    if not (weights or (contract and (contract / WEIGHTS).exists())):
        return None
    from searchproof.proofs.contract.weights.store import read_weights, write_weights

    return write_weights(folder, {**(read_weights(contract) if contract else {}), **weights})


def _with_weights(report: Report, weights: Mapping[str, "SuiteWeights"]) -> Report:
    if not weights:
        return report
    from searchproof.proofs.contract.weights.check import as_recorded, with_weights

    return with_weights(report, [as_recorded(suite, own) for suite, own in weights.items()])


def _own_caller(endpoints: Endpoints, suite: Suite) -> Caller:
    """Returns the caller for a suite that cannot run at the named endpoint, so that one run records every suite."""
    caller = endpoints.own(suite)
    if caller is None:
        raise InputError(
            f"the suite {suite.name} has no call, so recording it needs {'--base' if suite.route else '--command'}.",
            "Give that, or choose the other suites with --only.",
        )
    return caller


def _existing_meta(settings: RecordSettings, db_sha256: str | None) -> Meta | None:
    """Returns the contract's present `_meta.json`. Raises if `--only` would keep suites that no longer fit."""
    if not (settings.dir / META).exists():
        return None
    old = read_meta(settings.dir)
    left_out = old.files.keys() - {golden_name(name) for name in settings.only}
    if settings.only and left_out and ((old.db_sha256 != db_sha256 and not settings.live) or old.unfinished):
        cause = "a write that never finished" if old.unfinished else "another dataset"
        raise InputError(
            f"--only would keep {listed(sorted(left_out))}, from {cause}.", "Record every suite: leave --only out."
        )
    return old


def _refuse_foreign_files(settings: RecordSettings, suites: list[Suite], old: Meta | None) -> None:
    for suite in suites:
        path = settings.dir / golden_name(suite.name)
        if not (old and path.name in old.files) and not may_replace(path, GOLDEN_START):
            raise not_ours(path, "Move it away, or rename the suite.")


def _warnings(recordings: list[Recording]) -> list[Finding]:
    return [finding for recording in recordings for finding in recording.warnings]


def _write(
    settings: RecordSettings,
    recordings: list[Recording],
    beside: Mapping[str, Path | None],
    old: Meta | None,
    db_sha256: str | None,
    recorded_rows: str | None,
    partial: set[str],
) -> list[str]:
    """Commits the recordings. Returns the golden files that it deleted, whose suites have left the config."""
    folder, files = settings.dir, {recording.path.name: recording.records for recording in recordings}
    flaky = {recording.path.name: recording.tally["flaky"] for recording in recordings}
    if old and settings.only:
        partial = partial | (set(old.partial) - files.keys())
        files, flaky = old.files | files, old.flaky | flaky
    strays = [] if settings.only else sorted(golden_files(folder) - files.keys())
    removed = [name for name in strays if old and name in old.files]  # any other is not ours to delete
    outdated = [name for name, path in beside.items() if old and path is None and (folder / name).exists()]
    written = [*(recording.path for recording in recordings), *filter(None, beside.values())]
    fresh = [path for path in written if not _same_file(path, folder / path.name)]
    # With nothing new, even `tool_versions` stays, so that an upgrade alone leaves `git diff` empty.
    is_same = old and (old.files, old.db_sha256, old.recorded_rows) == (files, db_sha256, recorded_rows)
    is_same = old and is_same and set(old.partial) == partial and not old.unfinished
    if fresh or removed or outdated or not is_same:
        commit(folder, fresh, new_meta(db_sha256, files, flaky, recorded_rows, partial), remove=removed + outdated)
    return removed


def _same_file(recording: Path, golden: Path) -> bool:
    return golden.is_file() and sha256(recording) == sha256(golden)


def _written_report(settings: RecordSettings, target: str, recordings: list[Recording], removed: list[str]) -> Report:
    total = sum((recording.tally for recording in recordings), Counter[str]())
    records = sum(recording.records for recording in recordings)
    columns = ["new", "changed", "kept", "dropped"]
    rows: list[list[Cell]] = [
        [
            recording.caller.suite.name,
            recording.caller.name,
            recording.records,
            *(recording.tally[name] for name in columns),
        ]
        for recording in recordings
    ]
    findings = _warnings(recordings)
    if settings.live and not settings.corpus:
        findings += churn_finding(None, 0, [])
    for part in () if settings.is_recording else parts_of(first_answers()):  # `record` knows what else is run
        message = f"A suite of queries keeps only ids and scores, so here the replies' {part} would go unchecked."
        findings.append(Finding("not-checked", f"{message} The rule {RULE_OF[part]} is for that.", data={"part": part}))
    if removed:
        findings.append(
            Finding(
                "removed",
                f"Deleted {listed(removed)}: the suite is no longer in the config.",
                removed,
                data={"files": len(removed)},
            )
        )
    tally = ", ".join(f"{total[name]:,} {name}" for name in columns if total[name])
    return Report(
        proof="contract.record",
        target=target,
        verdict=Verdict.PASS,
        headline=f"{count(records, 'record')} of {count(len(recordings), 'suite')} in {settings.dir}: {tally}",
        gates=[Gate("recorded", Verdict.PASS, "every case gave the same answer twice")],
        metrics={"records": records} | {name: total[name] for name in columns},
        findings=findings,
        tables=[Table("Suites", ["suite", "answered by", "records", *columns], rows)],
    )


def _nothing_written(target: str, verdict: Verdict, why: str, findings: list[Finding]) -> Report:
    return Report(
        proof="contract.record",
        target=target,
        verdict=verdict,
        headline="Nothing was written",
        gates=[Gate("recorded", verdict, why)],
        metrics={"records": 0},
        findings=findings,
    )
