"""A run's verdict and figures."""

from typing import Any

import msgspec

from searchproof.config.knee import KneeSettings
from searchproof.core.gates import no_hits_gate, worst
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.core.wording import count
from searchproof.proofs.knee.ramp.records import KneeRun, Ramp
from searchproof.proofs.knee.ramp.search import Knee
from searchproof.proofs.knee.ramp.stage import ENOUGH_REQUESTS, ms, rate, share
from searchproof.proofs.knee.report.findings import errors
from searchproof.proofs.knee.report.tables import charts, tables
from searchproof.runner.workers.worker import WorkerLost


def report(run: KneeRun, settings: KneeSettings) -> Report:
    best, knee = run.best, run.best.knee
    gates = [*_hits_gate(run), *_gates(run, settings)]
    metrics = _metrics(best)
    if run.outage and knee.limit is None:
        metrics["limited_by"] = "generator" if isinstance(run.outage, WorkerLost) else "errors"
    if len(settings.ef_search) > 1 and best.ef_search:
        metrics["best_ef"] = best.ef_search if knee.at else None
        metrics["by_ef"] = {str(ramp.ef_search): _metrics(ramp) for ramp in run.ramps}
    limits = {name: getattr(settings, name) for name in ("max_p99_ms", "min_recall", "arrivals")}
    return Report(
        proof="knee",
        target=run.target,
        verdict=_verdict(run, gates),
        headline=_headline(run),
        gates=gates,
        metrics=metrics,
        intervals={"recall": knee.at.recall_interval} if knee.at else {},
        findings=[*_stopped(run), *run.findings, *_lost_workers(run), *_few_samples(run)],
        tables=tables(run),
        charts=charts(run, settings),
        provenance=run.facts | limits | {"measure": run.measure, "loop": "open"},
        ungated=not gates,
    )


def _metrics(ramp: Ramp) -> dict[str, Any]:
    knee, stages = ramp.knee, msgspec.json.decode(msgspec.json.encode(ramp.attempts))
    return {"knee_qps": knee.qps, "at_least": knee.at_least, "limited_by": knee.limited_by, "stages": stages}


def _verdict(run: KneeRun, gates: list[Gate]) -> Verdict:
    if run.outage or run.interrupted:
        return Verdict.INCONCLUSIVE
    if gates:
        return worst(gate.verdict for gate in gates)
    knee = run.best.knee
    return Verdict.INCONCLUSIVE if knee.at is None and knee.limited_by in ("generator", "errors") else Verdict.PASS


def _hits_gate(run: KneeRun) -> list[Gate]:
    """A target that finds nothing fails as it does in recall, however low the floor on recall is."""
    answers = [answer for ramp in run.ramps for answer in ramp.before.answers.values()]
    answers += [answer for ramp in run.ramps for trial in ramp.trials for _, answer in trial.answers]
    if not answers or run.stop.failure or any(answer.hits for answer in answers):
        return []
    return [no_hits_gate(answered=len(answers), erred=0)]


def _gates(run: KneeRun, settings: KneeSettings) -> list[Gate]:
    if not settings.fail_on_knee and settings.min_qps is None:
        return []
    knee, floor = run.best.knee, settings.min_qps
    message = _knee_in_words(knee) + (f"; the floor is {rate(floor)} qps" if floor else "")
    if run.outage or run.interrupted:
        verdict, message = Verdict.INCONCLUSIVE, "the ramp did not finish"
    elif knee.qps is not None and knee.qps >= (floor or 0):
        verdict = Verdict.PASS
    elif any(ramp.knee.limited_by == "generator" for ramp in run.ramps):
        verdict, message = Verdict.INCONCLUSIVE, f"{message}, and the generator could not offer more"
    elif any(ramp.knee.limit is None for ramp in run.ramps):
        verdict, message = Verdict.INCONCLUSIVE, f"{message}, which was never tried: raise --qps or --max-qps"
    else:
        verdict = Verdict.FAIL
    return [Gate("min_qps" if floor else "fail_on_knee", verdict, message, knee.qps, floor)]


def _knee_in_words(knee: Knee) -> str:
    if knee.qps is None:
        return "no rate passed"
    return f"the knee is {'at least ' * knee.at_least}{rate(knee.qps)} qps"


def _headline(run: KneeRun) -> str:
    knee = run.best.knee
    if knee.at:
        effort = f" with ef_search {run.best.ef_search}" + ", the best" * (len(run.ramps) > 1)
        line = f"{_knee_in_words(knee).capitalize()}{effort if run.best.ef_search else ''}"
        line += f" (p99 {ms(knee.at.p99_ms)}, {run.measure} {share(knee.at.recall)})"
    else:
        line = "No knee"
    if knee.limit:
        line += f"; at {rate(knee.limit.qps)} qps, limited by {knee.limited_by}"
    elif knee.at:
        line += "; no stage failed"
    if isinstance(run.outage, WorkerLost):
        return f"{line}; workers were lost"
    return line + ("; interrupted" if run.interrupted else "; the target was out" if run.outage else "")


def _stopped(run: KneeRun) -> list[Finding]:
    if run.interrupted:
        finished = count(sum(len(ramp.trials) for ramp in run.ramps), "finished stage")
        return [Finding("interrupted", f"The ramp was interrupted, and this report has its {finished}.")]
    if run.outage is None:
        return []
    last = run.ramps[-1].trials[-1:] if run.ramps else []
    outage = Finding("outage", f"The target could not be measured: {run.outage}")
    return [outage, *(errors(trial) for trial in last if trial.stage.errors)]


def _lost_workers(run: KneeRun) -> list[Finding]:
    rates = [f"{rate(stage.qps)} qps" for ramp in run.ramps for stage in ramp.attempts if stage.worker_lost]
    if not rates or run.outage:
        return []
    told = f"A worker was lost during {count(len(rates), 'stage')}. Such a stage is inconclusive, and is run again."
    return [Finding("worker-lost", told, rates)]


def _few_samples(run: KneeRun) -> list[Finding]:
    sizes = [stage.requests for ramp in run.ramps for stage in ramp.stages if not stage.cut_short]
    if min(sizes, default=ENOUGH_REQUESTS) >= ENOUGH_REQUESTS:
        return []
    return [
        Finding(
            "few-samples",
            f"A stage had only {count(min(sizes), 'request')}: too few samples to trust its p99, or to show a slight "
            f"backlog. Raise --stage-seconds until each has {ENOUGH_REQUESTS:,}, or leave it out.",
        )
    ]
