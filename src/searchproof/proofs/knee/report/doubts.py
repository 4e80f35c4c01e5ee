"""The findings about the measurement itself: how the run ended, and how far its verdict can be trusted."""

from statistics import median

from searchproof.config.knee import KneeSettings
from searchproof.core.report import Finding
from searchproof.core.wording import count, listed, rate, score
from searchproof.proofs.knee.data.reflection import REAL_MISSES_PER_STORED
from searchproof.proofs.knee.ramp.holding import ENOUGH_REQUESTS
from searchproof.proofs.knee.ramp.records import KneeRun
from searchproof.proofs.knee.ramp.search import outvoted
from searchproof.proofs.knee.ramp.stage import ms
from searchproof.proofs.knee.report.findings import errors_finding
from searchproof.proofs.knee.report.writes import lost_data, unreachable


def all_findings(run: KneeRun, settings: KneeSettings) -> list[Finding]:
    """Returns why the run stopped early, then what limited the target, then the warnings about the measurement."""
    doubts = [*result_cache(run, settings), *_stored_queries(run)]
    doubts += [*_close_calls(run, settings), *_outvoted(run), *_lost_workers(run)]
    if settings.stage_seconds:
        doubts += _few_samples(run)
    return [*_stopped_early(run), *lost_data(run), *run.findings, *unreachable(run), *doubts]


def result_cache(run: KneeRun, settings: KneeSettings) -> list[Finding]:
    """Returns a finding if the knee may be that of a cache."""
    cache, qps = run.cache, run.best.knee.qps
    if qps is None or not cache.could_decide(qps, settings.max_p99_ms):
        return []
    first_ms, repeat_ms = median(cache.first_ms), median(cache.repeat_ms)
    message = (
        f"With no load, a new query took {ms(first_ms)}, and its repeat {ms(repeat_ms)}. A ramp's queries repeat, so "
        "this knee may be that of a cache. Turn the cache off, or name the engine behind it."
    )
    return [Finding("result-cache", message, data={"qps": qps, "first_ms": first_ms, "repeat_ms": repeat_ms})]


def _stored_queries(run: KneeRun) -> list[Finding]:
    ramps = [ramp for ramp in run.ramps if run.may_be_flattered(ramp)]
    if not ramps:
        return []
    ef_values = [ramp.ef_search for ramp in ramps if ramp.ef_search]
    where = f" with ef_search {listed(map(str, ef_values))}" if ef_values else ""
    needed = 1 - (1 - run.min_recall) / REAL_MISSES_PER_STORED
    message = (
        f"The queries were made from stored vectors, and real ones can miss {REAL_MISSES_PER_STORED} times as many "
        f"neighbours. Recall{where} is under {needed:.6g}, so real queries may miss the floor of "
        f"{run.min_recall:g}. Give real queries with --query-vectors, or try a higher --ef-search."
    )
    return [Finding("caveat", message, data={"query_source": "stored", "ef_search": ef_values})]


def _close_calls(run: KneeRun, settings: KneeSettings) -> list[Finding]:
    knee = run.best.knee
    stage = next((stage for stage in (knee.limit, knee.at) if stage and stage.close), None)
    if stage is None:
        return []
    (low_ms, high_ms), recall = stage.p99_interval_ms, stage.recall_interval
    if low_ms is not None and (high_ms is None or high_ms > settings.max_p99_ms):
        figure, between = "p99", f"{ms(low_ms)} and {ms(high_ms)}, and the limit is {ms(settings.max_p99_ms)}"
    else:
        figure, between = (
            run.measure,
            f"{score(recall.low)} and {score(recall.high)}, and the floor is {settings.min_recall:g}",
        )
    message = (
        f"At {rate(stage.qps)} qps the verdict stayed close after {stage.requests:,} requests: {figure} lies between "
        f"{between}. Another run may end otherwise."
    )
    rates = sorted({stage.qps for stage in run.best.stages if stage.close})
    return [
        Finding(
            "close-call", message, data={"qps": stage.qps, "requests": stage.requests, "figure": figure, "rates": rates}
        )
    ]


def _outvoted(run: KneeRun) -> list[Finding]:
    stages = outvoted(run.best.stages)
    if not stages:
        return []
    failures = listed(f"{rate(stage.qps)} qps ({stage.limited_by}, p99 {ms(stage.p99_ms)})" for stage in stages)
    message = f"A stage failed at {failures}, and that did not happen again in two more tries. It may be a rare pause."
    return [Finding("unrepeated-failure", message, data={"rates": [stage.qps for stage in stages]})]


def _stopped_early(run: KneeRun) -> list[Finding]:
    if run.interrupted:
        stages = sum(len(ramp.trials) for ramp in run.ramps)
        message = f"The ramp was interrupted, and this report has its {count(stages, 'finished stage')}."
        return [Finding("interrupted", message, data={"stages": stages})]
    if run.outage is None:
        return []
    findings = [Finding("outage", f"The target could not be measured: {run.outage}", data={"error": run.outage.kind})]
    trials = run.ramps[-1].trials if run.ramps else []
    if trials and trials[-1].stage.errors:
        findings.append(errors_finding(trials[-1]))
    return findings


def _lost_workers(run: KneeRun) -> list[Finding]:
    rates = [stage.qps for ramp in run.ramps for stage in ramp.attempts if stage.worker_lost]
    if not rates or run.outage:
        return []
    message = f"A worker was lost during {count(len(rates), 'stage')}. Such a stage is inconclusive, and is run again."
    return [Finding("worker-lost", message, [f"{rate(qps)} qps" for qps in rates], data={"stages": len(rates)})]


def _few_samples(run: KneeRun) -> list[Finding]:
    sizes = [stage.requests for ramp in run.ramps for stage in ramp.stages if not stage.cut_short]
    fewest = min(sizes, default=ENOUGH_REQUESTS)
    if fewest >= ENOUGH_REQUESTS:
        return []
    message = (
        f"A stage had only {count(fewest, 'request')}: too few samples to trust its p99, or to show a slight "
        f"backlog. Raise --stage-seconds until each has {ENOUGH_REQUESTS:,}, or leave it out."
    )
    return [Finding("few-samples", message, data={"requests": fewest, "needed": ENOUGH_REQUESTS})]
