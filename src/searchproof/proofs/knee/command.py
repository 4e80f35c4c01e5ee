"""`searchproof knee`: get the target ready, ramp the load, and report."""

from searchproof.config.knee import KneeSettings
from searchproof.core.errors import InputError
from searchproof.core.report import Report
from searchproof.proofs.knee.findings import explain
from searchproof.proofs.knee.records import RequestRecord, Run
from searchproof.proofs.knee.report import report
from searchproof.proofs.knee.rig import Rig, stage_requests
from searchproof.proofs.knee.stage import Stage
from searchproof.proofs.knee.subject import Subject, open_subject
from searchproof.runner.crew.briefing import Needs
from searchproof.runner.log import record_log
from searchproof.runner.workers import Workers, open_workers
from searchproof.targets.spec import EMBEDDED, target_spec


def knee(settings: KneeSettings) -> Report:
    spec = target_spec(settings.target, settings)
    _refuse_rates(settings, settings.max_qps, "--max-qps")
    run = Run(spec.name)
    with (
        run.stop,
        open_workers(settings.workers, settings.cluster, Needs(settings.vectors, spec.kind == EMBEDDED)) as workers,
        open_subject(settings, spec, workers) as subject,
    ):
        _refuse_rates(settings, subject.target.options.max_qps, "the target's max_qps")
        run.measure, run.facts, run.findings = subject.workload.measure, subject.facts, subject.caveats
        _ramp(settings, subject, workers, run)
        run.facts = run.facts | workers.facts
        if not run.outage and not run.interrupted:
            run.findings = explain(run.best, subject, settings) + run.findings
    return run.stop.conclude(report(run, settings))


def _ramp(settings: KneeSettings, subject: Subject, workers: Workers, run: Run) -> None:
    with (
        record_log(settings.out / "stages.jsonl", Stage) as stages,
        record_log(settings.out / "requests.jsonl", RequestRecord) as requests,
    ):
        rig = Rig(settings, subject, workers, stages, requests, run.climbs)
        with run.stop:  # inside the logs, so that the finished stages' records are kept under their usual names
            for ef_search in subject.efforts:
                rig.climb(ef_search)


def _refuse_rates(settings: KneeSettings, ceiling: float | None, name: str) -> None:
    for qps in settings.qps:
        stage_requests(qps, settings)
        if ceiling and qps > ceiling:
            raise InputError(f"--qps {qps:g} is above {name}, which is {ceiling:g}.", "Lower one, or raise the other.")
