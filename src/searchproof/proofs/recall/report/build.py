"""Builds the `Report` from the scored cases: its gates, verdict, metrics and findings."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import structs

from searchproof.analysis.matching import TOP
from searchproof.config.recall import EVERY_BEHAVIOR
from searchproof.core.evidence import Figure, Interval
from searchproof.core.gates import conclude, floor_in_interval, no_hits_gate, share_gate
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.core.stats import share_interval
from searchproof.core.wording import count, percent
from searchproof.proofs.recall.explain.buckets import BEHAVIOR, Breakdown, Bucket, breakdowns, weak_buckets
from searchproof.proofs.recall.explain.evidence import evidence_of
from searchproof.proofs.recall.explain.misses import Misses, case_numbers
from searchproof.proofs.recall.explain.news import left_the_top, with_news_first
from searchproof.proofs.recall.explain.outcomes import by_cause, miss_findings
from searchproof.proofs.recall.explain.own_scores import own_score_gates, own_score_metrics
from searchproof.proofs.recall.report.metrics import bucket_metrics, pass_rates, tier_metrics
from searchproof.proofs.recall.report.since import since_baseline
from searchproof.proofs.recall.report.tables import (
    bucket_chart,
    bucket_table,
    miss_strip,
    miss_table,
    pass_rate_table,
    tier_table,
)
from searchproof.proofs.recall.run import RecallRun
from searchproof.proofs.recall.scoring import Miss, Results

_MAIN = ("pass_at_1", "pass_at_3")


def build_report(run: RecallRun) -> Report:
    results, plan, settings = run.results, run.plan, run.settings
    misses = Misses(results, run.criteria.top)
    all_breakdowns = breakdowns(misses, settings.by)
    shares, intervals = pass_rates(results)
    tiers = tier_metrics(results)
    metrics = {"cases": len(results.cases), **shares, "errors": len(results.failures), "ambiguous": run.ambiguous}
    metrics |= {"causes": {cause.value: len(group) for cause, group in by_cause(misses).items()}, **plan.metrics}
    notes = list(plan.notes)
    if run.criteria.types_own_text:
        metrics |= own_score_metrics(results, settings.out)
    if (own := metrics.get("own_score")) and abs(own["median"]) < 1.01:  # only a similarity says much at a glance
        notes.append(
            f"A row's score for its own text is {own['median']:.3f} at the median, and {own['min']:.3f} at least."
        )
    gates = _gates(run, all_breakdowns)
    top = TOP if settings.min_pass_at_1 is None else 1
    weak = weak_buckets(misses, all_breakdowns)
    findings = _only_failing_cases(miss_findings(misses, weak.values(), run.shown), results, top)
    outcomes = [finding.kind for finding in findings if finding.kind in list(Miss) and len(finding.cases)]
    gates = [gate if gate.name == "hits" else gate.naming(*outcomes) for gate in gates]
    displayed = [breakdown for breakdown in all_breakdowns if breakdown.requested or len(breakdown.buckets) > 1]
    tables = [
        bucket_table(breakdown, detail=not breakdown.requested and breakdown.name not in weak)
        for breakdown in displayed
    ]
    tables += tier_table(tiers)
    changes, failing_fresh = None, list[int]()
    if run.baseline:
        since = since_baseline(run, run.baseline)
        changes, failing_fresh = since.changes, since.failing_fresh
        findings = [*since.leading, *with_news_first(findings, changes, misses, run.shown), *since.trailing]
        metrics |= since.metrics
        gates += since.gates + own_score_gates(list(run.shown))
        tables += changes.tables()
    findings += plan.findings
    if plan.is_sample or plan.is_partial:
        findings += _floors_in_doubt(gates, intervals, all_breakdowns)
    failing = (
        left_the_top(misses, changes, failing_fresh)
        if changes
        else misses
        if top == misses.top
        else Misses(results, top)
    )
    metrics["by"] = {breakdown.name: bucket_metrics(breakdown) for breakdown in all_breakdowns}
    if tiers:
        metrics["tiers"] = tiers
    return Report(
        proof=run.stamp.proof,
        target=run.stamp.target,
        verdict=conclude(gates, erred=len(results.failures), cases=len(results.cases)),
        headline=_headline(metrics, gates),
        gates=gates,
        metrics=metrics,
        intervals=intervals,
        figures={name: Figure(shares[name], "share", interval=intervals[name]) for name in _MAIN if name in intervals},
        findings=findings,
        tables=[pass_rate_table(metrics, intervals, notes), *tables, *miss_table(results)],
        charts=miss_strip(misses) + [bucket_chart(breakdown) for breakdown in displayed],
        provenance=_provenance(run),
        ungated=not gates,
        evidence=evidence_of(failing, changes, run),
    )


def _only_failing_cases(findings: Sequence[Finding], results: Results, top: int) -> list[Finding]:
    """A case in second place is a miss to be listed. It is a failure only where a gate wants the first."""
    passing = results.within(top)

    def failing(cases: Sequence[int]) -> Sequence[int]:
        numbers = np.asarray(cases, np.int64)
        return case_numbers(numbers[~passing[numbers]])

    return [structs.replace(one, cases=failing(one.cases)) if one.kind in list(Miss) else one for one in findings]


def _floors_in_doubt(
    gates: Sequence[Gate], intervals: Mapping[str, Interval], all_breakdowns: Sequence[Breakdown]
) -> list[Finding]:
    by_gate = {f"min_{name}": interval for name, interval in intervals.items()}
    for bucket in next((breakdown.buckets for breakdown in all_breakdowns if breakdown.name == BEHAVIOR), ()):
        by_gate[f"min_by_behavior.{bucket.label}"] = share_interval(bucket.at_3, len(bucket))
    # A share's deviation is taken at the floor, as Wilson's interval takes it.
    found = (
        floor_in_interval(gate, by_gate[gate.name], math.sqrt(gate.limit * (1 - gate.limit)))
        for gate in gates
        if gate.name in by_gate and gate.limit
    )
    return list(filter(None, found))


def _headline(metrics: Mapping[str, Any], gates: Sequence[Gate]) -> str:
    cases = count(metrics["cases"], "case")
    if metrics["errors"] == metrics["cases"]:
        return f"None of the {cases} got a whole answer"
    parts = [f"{percent(metrics['pass_at_1'])} first and {percent(metrics['pass_at_3'])} in the top three, of {cases}"]
    if "lost" in metrics:
        parts.append(f"{metrics['lost']:,} lost and {metrics['gained']:,} gained")
    fell = ["fell"] if any(gate.name == "falls" and gate.verdict is Verdict.FAIL for gate in gates) else []
    parts += [f"{metrics[name]:,} {name}" for name in (*fell, "flaky", "excused", "retired") if metrics.get(name)]
    if metrics["errors"]:
        parts.append(f"{metrics['errors']:,} with no whole answer")
    return "; ".join(parts)


def _provenance(run: RecallRun) -> dict[str, Any]:
    corpus = run.results.index.corpus
    facts: dict[str, Any] = {
        "dataset": str(corpus.source.path) if corpus else None,
        "dataset_sha256": run.stamp.dataset_sha256,
        "k": run.results.k,
        "match": run.stamp.match,
    }
    if run.baseline:
        then = run.baseline.stamp
        before = {"date": then.date, "git_commit": then.git_commit, "dataset_sha256": then.dataset_sha256}
        facts["baseline"] = {"path": run.baseline.name, "target": then.target} | before
    return facts | dict(run.plan.provenance)


def _gates(run: RecallRun, all_breakdowns: Sequence[Breakdown]) -> list[Gate]:
    results, gates = run.results, []
    if run.finds_nothing:
        gates.append(no_hits_gate(answered=int(results.answered.sum()), erred=len(results.failures)))
    gates += _floor_gates(run)
    for breakdown in all_breakdowns:
        if breakdown.name == BEHAVIOR:
            gates += _behavior_gates(breakdown.buckets, run.criteria.behavior_floors)
    return gates


def _floor_gates(run: RecallRun) -> list[Gate]:
    """A budget favours the rows that have changed. They would skew the share, and have gates of their own."""
    results, floors = run.results, {1: run.settings.min_pass_at_1, TOP: run.settings.min_pass_at_3}
    cases = len(run.baseline.cases) if run.plan.is_partial and run.baseline else 0
    cases = cases or len(results.cases)
    erred = sum(n < cases for n in results.failures)
    return [
        share_gate(
            f"min_pass_at_{top}",
            f"pass@{top}",
            floor,
            right=int(results.within(top)[:cases].sum()),
            erred=erred,
            cases=cases,
        )
        for top, floor in floors.items()
        if floor is not None
    ]


def _behavior_gates(behaviors: Sequence[Bucket], floors: Mapping[str, float]) -> list[Gate]:
    return [
        share_gate(
            f"min_by_behavior.{bucket.label}",
            f"pass@{TOP} for {bucket.label}",
            floor,
            right=bucket.at_3,
            erred=bucket.erred,
            cases=len(bucket),
        )
        for bucket in behaviors
        if (floor := floors.get(bucket.label, floors.get(EVERY_BEHAVIOR))) is not None
    ]
