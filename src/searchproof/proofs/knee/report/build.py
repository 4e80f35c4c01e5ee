"""Builds the report of a run: its gates, verdict, headline and metrics."""

from collections.abc import Iterator
from typing import Any

import msgspec

from searchproof.config.knee import KneeSettings
from searchproof.core.evidence import Figure, Interval
from searchproof.core.gates import no_hits_gate, worst
from searchproof.core.kinds import Role, role_of
from searchproof.core.report import Gate, Report, Verdict
from searchproof.core.wording import listed, rate, score
from searchproof.proofs.knee.data.ownership import CHANGED
from searchproof.proofs.knee.ramp.records import KneeRun, Ramp
from searchproof.proofs.knee.ramp.search import Knee, outvoted
from searchproof.proofs.knee.ramp.stage import ms
from searchproof.proofs.knee.report.doubts import all_findings, result_cache
from searchproof.proofs.knee.report.leaks import filter_gate
from searchproof.proofs.knee.report.setup import Setup
from searchproof.proofs.knee.report.tables import best_in_words, charts, knee_rate, tables
from searchproof.proofs.knee.report.writes import writes_gate
from searchproof.runner.workers.worker import WorkerLost


def build_report(run: KneeRun, setup: Setup, settings: KneeSettings) -> Report:
    best, knee = run.best, run.best.knee
    gates = [*_hits_gate(run), *filter_gate(run), *writes_gate(run), *_knee_gate(run, settings)]
    metrics = _metrics(best) | setup.metrics() | run.metrics
    if run.outage and run.outage.kind != CHANGED and knee.limit is None:
        metrics["limited_by"] = "generator" if isinstance(run.outage, WorkerLost) else "errors"
    if run.query_source:
        metrics["query_source"] = run.query_source
    if len(settings.ef_search) > 1 and best.ef_search:
        is_shown = knee.at and not best.exact_scan and not run.may_be_flattered(best)
        metrics["best_ef"] = best.ef_search if is_shown else None
        metrics["by_ef"] = {str(ramp.ef_search): _metrics(ramp) for ramp in run.ramps}
    limits = {name: getattr(settings, name) for name in ("max_p99_ms", "min_recall", "arrivals")}
    return Report(
        proof="knee",
        target=run.target,
        verdict=_verdict(run, gates),
        headline=_headline(run, settings),
        gates=gates,
        metrics=metrics,
        intervals=_intervals(best),
        figures=_figures(best),
        findings=all_findings(run, settings),
        tables=[*tables(run), *setup.tables()],
        charts=charts(run, settings),
        provenance=run.facts | limits | {"measure": run.measure, "loop": "open"},
        ungated=not gates,
    )


def _metrics(ramp: Ramp) -> dict[str, Any]:
    knee, stages = ramp.knee, msgspec.json.decode(msgspec.json.encode(ramp.attempts))
    return {
        "knee_qps": knee.qps,
        "knee_interval": {"low": knee.low, "high": knee.high},
        "at_least": knee.at_least,
        "limited_by": knee.limited_by,
        "stages": stages,
    }


def _intervals(ramp: Ramp) -> dict[str, Interval]:
    knee = ramp.knee
    if knee.at is None:
        return {}
    bounded = {} if knee.high is None else {"knee_qps": Interval(knee.low, knee.high, len(ramp.trials))}
    return {"recall": knee.at.recall_interval} | bounded


def _figures(ramp: Ramp) -> dict[str, Figure]:
    knee, intervals = ramp.knee, _intervals(ramp)
    figures = {"knee_qps": Figure(knee.qps or 0, "rate", interval=intervals.get("knee_qps"))}
    if stage := knee.at:
        figures["recall"] = Figure(stage.recall, "score", interval=stage.recall_interval)
        delays = {"p99_ms": stage.p99_ms, "freshness_p99_ms": stage.freshness_p99_ms}
        figures |= {name: Figure(delay, "ms", "lower") for name, delay in delays.items() if delay is not None}
    return figures


def _verdict(run: KneeRun, gates: list[Gate]) -> Verdict:
    if (run.outage or run.interrupted) and not (filter_gate(run) or writes_gate(run)):
        return Verdict.INCONCLUSIVE
    if gates:
        return worst(gate.verdict for gate in gates)
    knee = run.best.knee
    return Verdict.INCONCLUSIVE if knee.at is None and knee.limited_by in ("generator", "errors") else Verdict.PASS


def _hits_gate(run: KneeRun) -> list[Gate]:
    """Fails a target that returns no hits at all, however low the floor on recall is. `recall` does the same."""
    answers = [answer for ramp in run.ramps for answer in ramp.before.answers.values()]
    answers += [answer for ramp in run.ramps for trial in ramp.trials for _, answer in trial.answers]
    if not answers or run.stop.failure or any(answer.hits for answer in answers):
        return []
    return [no_hits_gate(answered=len(answers), erred=0)]


def _knee_gate(run: KneeRun, settings: KneeSettings) -> list[Gate]:
    if not settings.fail_on_knee and settings.min_qps is None:
        return []
    knee, floor = run.best.knee, settings.min_qps
    message = _knee_in_words(knee) + (f"; the floor is {rate(floor)} qps" if floor else "")
    reaching = [ramp for ramp in run.candidates if ramp.knee.qps is not None and ramp.knee.qps >= (floor or 0)]
    if run.outage or run.interrupted:
        verdict, message = Verdict.INCONCLUSIVE, "the ramp did not finish"
    elif reaching and all(map(run.may_be_flattered, reaching)):
        verdict = Verdict.INCONCLUSIVE
        message += ", but real queries may miss --min-recall at that load: give --query-vectors"
    elif reaching and run.cache.could_decide(floor or 0, settings.max_p99_ms):
        verdict, message = Verdict.INCONCLUSIVE, f"{message}, but repeated queries were answered from a cache"
    elif reaching:
        verdict = Verdict.PASS
    elif any(ramp.knee.limited_by == "generator" for ramp in run.candidates):
        verdict, message = Verdict.INCONCLUSIVE, f"{message}, and the generator could not offer more"
    elif any(ramp.knee.limit is None for ramp in run.candidates):
        verdict, message = Verdict.INCONCLUSIVE, f"{message}, which was never tried: raise --qps or --max-qps"
    else:
        verdict = Verdict.FAIL
    gate = Gate("min_qps" if floor else "fail_on_knee", verdict, message, knee.qps, floor)
    limits = (finding.kind for finding in run.findings if role_of(finding) in (Role.CAUSE, Role.SYMPTOM))
    return [gate.naming(*dict.fromkeys(limits))]


def _knee_in_words(knee: Knee) -> str:
    if knee.qps is None:
        return "no rate passed"
    return f"the knee is {knee_rate(knee)} qps"


def _headline(run: KneeRun, settings: KneeSettings) -> str:
    knee = run.best.knee
    if knee.at:
        line = _knee_in_words(knee).capitalize()
        if run.best.exact_scan:
            line += " by an exact scan"
        elif run.best.ef_search:
            line += f" with ef_search {run.best.ef_search}"
            if len(run.ramps) > 1:
                line += f", the {best_in_words(run)}"
        between = "" if knee.high is None else f"between {rate(knee.low)} and {rate(knee.high)}; "
        basis = " on stored vectors" if run.query_source == "stored" else ""
        line += f" ({between}p99 {ms(knee.at.p99_ms)}, {run.measure} {score(knee.at.recall)}{basis})"
    else:
        line = "No knee"
    if settings.write_qps:
        line += f", beside {rate(settings.write_qps)} writes a second"
    if knee.limit:
        line += f"; at {rate(knee.limit.qps)} qps, limited by {knee.limited_by}"
    elif failed := [ramp for ramp in run.ramps if ramp.knee.limit]:
        line += "; " + listed(f"ef_search {ramp.ef_search} was limited by {ramp.knee.limited_by}" for ramp in failed)
    elif knee.at:
        line += "; no rate failed" if outvoted(run.best.stages) else "; no stage failed"
    return "; ".join([line, *_warnings(run, settings)])


def _warnings(run: KneeRun, settings: KneeSettings) -> Iterator[str]:
    if result_cache(run, settings):
        yield "a cache answers repeats"
    if run.may_be_flattered(run.best):
        yield "real queries may miss the floor on recall"
    if writes_gate(run):
        yield "writes or deletes were lost"
    if run.leaks and run.best.knee.limited_by != "violations":
        yield "hits broke the filter"
    if run.stop.failure:
        yield _why_stopped(run)


def _why_stopped(run: KneeRun) -> str:
    if isinstance(run.outage, WorkerLost):
        return "workers were lost"
    if run.interrupted:
        return "interrupted"
    return "others wrote to the collection" if run.outage and run.outage.kind == CHANGED else "the target was out"
