"""`contract check`: replays every case, and never writes to the contract."""

from collections.abc import Generator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from msgspec import structs

from searchproof.config.contract import CheckSettings
from searchproof.core.report import Report
from searchproof.proofs.contract.commands.budget import SuiteShares
from searchproof.proofs.contract.commands.check_report import (
    CheckRun,
    build_report,
    largest_log,
    nothing_to_ask,
    outcomes_of,
)
from searchproof.proofs.contract.diff.doubts import wide_tolerance
from searchproof.proofs.contract.diff.families import families_of
from searchproof.proofs.contract.diff.replay import Checked, SuiteReplay
from searchproof.proofs.contract.diff.today import Today
from searchproof.proofs.contract.diff.verdict import Judge
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.endpoints.choosing import open_endpoints
from searchproof.proofs.contract.store.golden import GoldenFile, Meta, golden_name, open_golden, read_meta
from searchproof.proofs.contract.store.integrity import contract_faults, dataset_hash, file_faults, pin_faults
from searchproof.proofs.contract.store.pending import PENDING_FORMAT, LastCheck, forget_pending, keep_pending
from searchproof.proofs.contract.store.rows import open_churn
from searchproof.proofs.contract.suites.answers import ranked
from searchproof.proofs.contract.suites.cases import counted_cases
from searchproof.proofs.contract.suites.suite import Suite, chosen_suites
from searchproof.runner.collect import collect

if TYPE_CHECKING:
    from searchproof.proofs.contract.commands.live_check import LiveCheck


def check(settings: CheckSettings, *, for_review: bool = True) -> Report:
    if settings.control:
        from searchproof.proofs.contract.control.check import check_against  # a check of files needs no numpy

        return check_against(settings)
    suites, meta, db_sha256 = chosen_suites(settings), read_meta(settings.dir), dataset_hash(settings)
    live = settings.live and not settings.strict
    faults = contract_faults(settings, meta, db_sha256, live=live)
    with_export, log = _with_export(settings, meta) if live else None, partial(largest_log, suites, settings)
    run = CheckRun(settings.corpus_source(), log, faults, for_review, live, with_export)
    raw = settings.out / "records.jsonl"
    if for_review:
        forget_pending(settings)
    cases = {suite.name: counted_cases(suite, settings.query_columns) for suite in suites}
    shares = SuiteShares(settings, suites, cases, weighs=with_export is not None)
    with open_endpoints(settings) as endpoints:
        with run.stop:
            callers = endpoints.callers(suites)
            run.callers = {name: caller for name, caller in callers.items() if caller}
            run.skipped = [name for name, caller in callers.items() if not caller]
            if not run.callers:
                raise nothing_to_ask(run)
            run.flaky_before = sum(meta.flaky.get(golden_name(name), 0) for name in run.callers)
            total = sum(len(cases[name]) for name in run.callers)
            checked = _check_suites(settings, suites, shares, meta, run)
            collect(
                checked,
                lambda one: shares.note(bytes(one.args)),
                path=raw,
                shape=Checked,
                description="checking",
                total=total,
            )
            for caller in run.callers.values() if with_export and shares.can_weigh and not run.health.outages() else ():
                assert with_export
                with_export.weigh(caller)
        if run.stop.outage:
            raise run.stop.outage
        if with_export:
            run.is_weighed, run.weights_moved = with_export.is_weighed, with_export.weights_moved
        if with_export and settings.max_pending:
            with_export.allow_for_lag(outcomes_of(run, raw))
        report = structs.replace(build_report(run, outcomes_of(run, raw)), coverage=shares.coverage())
        report = run.stop.conclude(with_export.added_to(report, outcomes_of(run, raw)) if with_export else report)
        if for_review:
            everything = len(run.callers) == len(settings.suites) and not report.metrics["errors"]
            complete = everything and shares.are_all_asked and not pin_faults(settings, db_sha256, "")
            others = run.faults + [finding for finding in report.findings if finding.kind in ("error", "skipped")]
            outcomes = partial(outcomes_of, run, raw)
            last = LastCheck(PENDING_FORMAT, report.target, others, meta.db_sha256 if live else db_sha256, complete)
            keep_pending(settings, report, outcomes, run.callers, last, live=live, churn=run.churn)
    return report


def _check_suites(
    settings: CheckSettings, suites: list[Suite], shares: SuiteShares, meta: Meta, run: CheckRun
) -> Generator[Checked, None, None]:
    for suite in suites:
        with open_golden(settings.dir, suite.name) as golden:
            run.faults += file_faults(golden, meta)
            if caller := run.callers.get(suite.name):
                if not settings.strict:
                    run.warnings += wide_tolerance(suite, golden, live=run.live)
                judge = _judge(settings, caller, golden, run)
                chosen = shares.take(suite, golden.offsets if golden.path.name in meta.partial else None)
                yield from SuiteReplay(judge, golden, run.health).check_all(chosen)


def _with_export(settings: CheckSettings, meta: Meta) -> "LiveCheck | None":
    if (churn := open_churn(settings, meta)) is None:
        return None
    from searchproof.proofs.contract.commands.live_check import LiveCheck  # data that holds still needs no numpy

    return LiveCheck(settings, churn)


def _judge(settings: CheckSettings, caller: Caller, golden: GoldenFile, run: CheckRun) -> Judge:
    judge = Judge(caller, settings.strict, family_of=None if settings.strict else families_of(settings))
    if not run.live:
        return judge
    if rule := caller.suite.ranking:
        for record in golden:
            page = ranked(record, rule) or []
            judge.ends.note(len(page) + len(record.below or ()))
            if run.with_export:
                run.with_export.note_recorded(bytes(record.args), page)
    return replace(judge, today=run.with_export.today(caller.suite.name) if run.with_export else Today())
