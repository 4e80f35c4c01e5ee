"""`searchproof knee`: get the target ready, ramp the load, and report."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace

from msgspec import structs

from searchproof.config.knee import KneeSettings
from searchproof.core.errors import InputError, TargetError
from searchproof.core.report import Finding, Report
from searchproof.proofs.knee.data.prepare import PreparedTarget, prepare_target
from searchproof.proofs.knee.data.replay import Replay
from searchproof.proofs.knee.host_load import host_load
from searchproof.proofs.knee.ramp.holding import FULL_S, Step, first_requests
from searchproof.proofs.knee.ramp.leaks import LeakLog
from searchproof.proofs.knee.ramp.records import KneeRun, RequestRecord
from searchproof.proofs.knee.ramp.runner import RampRunner
from searchproof.proofs.knee.ramp.stage import Stage
from searchproof.proofs.knee.report.build import build_report
from searchproof.proofs.knee.report.findings import broken_rules, explain_limit
from searchproof.proofs.knee.report.leaks import explain_leaks
from searchproof.proofs.knee.report.replay import describe_replay
from searchproof.proofs.knee.report.setup import Setup
from searchproof.proofs.knee.report.titles import titled
from searchproof.proofs.knee.writes.figures import WriteRecord
from searchproof.proofs.knee.writes.termination import Termination
from searchproof.proofs.knee.writes.writer import Writer
from searchproof.runner.log import record_log
from searchproof.runner.workers.opening import Workers, open_workers
from searchproof.runner.workers.preflight import Needs
from searchproof.runner.workers.worker import WorkerLost
from searchproof.targets.protocols import IndexSize, Target
from searchproof.targets.spec import EMBEDDED, target_spec


def knee(settings: KneeSettings) -> Report:
    spec = replace(target_spec(settings.target, settings), any_replica=True, writes=bool(settings.write_qps))
    _check_rates(settings, settings.max_qps, "--max-qps")
    ready: PreparedTarget | None = None  # it stays so if the target is down
    run, setup = (
        KneeRun(spec.name, settings.min_recall),
        Setup(load_before=None if settings.cluster else host_load(None)),
    )
    with (
        run.stop,
        open_workers(settings.workers, settings.cluster, Needs(settings.vectors, spec.kind == EMBEDDED)) as workers,
        prepare_target(settings, spec, workers) as prepared,
    ):
        _check_rates(settings, prepared.target.options.max_qps, "the target's max_qps")
        run.measure, run.facts, run.findings = prepared.workload.measure, prepared.facts, prepared.caveats
        ready, run.cache = prepared, prepared.cache
        setup.fill_times, setup.index_size = prepared.fill_times, _index_size(prepared.target)
        with run.stop, _restoring(prepared.writer, run) if prepared.writer else nullcontext():
            _ramp(settings, prepared, workers, run)
            if not run.stop.failure:
                with suppress(WorkerLost):  # the ramp is whole without this
                    setup.load_after = host_load(workers if settings.cluster else None)
        run.facts = run.facts | workers.facts
        if isinstance(prepared.workload, Replay):
            run.metrics, about_log = describe_replay(prepared.workload, run)
            run.findings = run.findings + about_log
        limits = [] if run.stop.failure else _explain(run, prepared, settings)
        run.findings = explain_leaks(run, prepared) + limits + run.findings
    report = build_report(run, setup, settings)
    if ready:
        report = structs.replace(report, findings=titled(report.findings, ready, run))
    return run.stop.conclude(report)


def _index_size(target: Target) -> IndexSize | None:
    with suppress(TargetError):  # if it is down, the ramp will say so
        return target.contents.index_size() if target.contents else None
    return None


@contextmanager
def _restoring(writer: Writer, run: KneeRun) -> Iterator[None]:
    """Puts the collection back however the block ends."""
    with Termination() as termination:
        try:
            yield
        finally:
            termination.postpone()
            run.findings = run.findings + writer.restore()


def _explain(run: KneeRun, prepared: PreparedTarget, settings: KneeSettings) -> list[Finding]:
    changes = []
    if prepared.watch:
        with suppress(TargetError):  # the ramp is whole without this
            prepared.watch.recheck()
        changes = prepared.watch.findings()
    return [*explain_limit(run.best, prepared, settings), *broken_rules(run.best, prepared.workload), *changes]


def _ramp(settings: KneeSettings, prepared: PreparedTarget, workers: Workers, run: KneeRun) -> None:
    with (
        record_log(settings.out / "stages.jsonl", Stage) as stages,
        record_log(settings.out / "requests.jsonl", RequestRecord) as requests,
        record_log(settings.out / "writes.jsonl", WriteRecord) if prepared.writer else nullcontext() as writes,
    ):
        leaks = LeakLog(prepared, run.leaks)
        runner = RampRunner(settings, prepared, workers, stages, requests, writes, run.ramps, leaks)
        leaks.check_unloaded(prepared.cache.answers)
        if isinstance(prepared.workload, Replay):
            leaks.check_unloaded(prepared.workload.at_rest.items())
        with run.stop:  # inside the logs, so that the finished stages' records are kept under their usual names
            for ef_search in prepared.ef_values:
                runner.ramp(ef_search)


def _check_rates(settings: KneeSettings, ceiling: float | None, name: str) -> None:
    """Raises if a listed rate is above the ceiling, or would make a stage too large."""
    for qps in settings.qps:
        first_requests(Step(qps, FULL_S), settings.stage_seconds)
        if ceiling and qps > ceiling:
            raise InputError(f"--qps {qps:g} is above {name}, which is {ceiling:g}.", "Lower one, or raise the other.")
