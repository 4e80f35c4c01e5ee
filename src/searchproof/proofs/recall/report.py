"""From scored cases to a `Report`: the verdict, then the findings that explain the most misses."""

from collections.abc import Mapping
from typing import Any

from searchproof.core.gates import conclude
from searchproof.core.report import Finding, Report
from searchproof.core.wording import count, percent
from searchproof.proofs.recall import exhibits, figures
from searchproof.proofs.recall.buckets import breakdowns, weak_buckets
from searchproof.proofs.recall.causes import by_cause
from searchproof.proofs.recall.changes import Changes, compare, corpus_change
from searchproof.proofs.recall.diagnosis import diagnose
from searchproof.proofs.recall.gates import gates_of
from searchproof.proofs.recall.misses import Misses
from searchproof.proofs.recall.run import Run
from searchproof.proofs.recall.signs import FAULT_KINDS
from searchproof.proofs.recall.traits import trait_findings


def build_report(run: Run) -> Report:
    results, plan, settings = run.results, run.plan, run.settings
    misses = Misses(results, run.standard.top)
    tallies = breakdowns(misses, settings.by)
    shares, intervals = figures.shares(results)
    tiers = figures.tier_metrics(results)
    metrics = {"cases": len(results.cases), **shares, "errors": len(results.failures), "ambiguous": run.ambiguous}
    metrics |= {"causes": {cause.value: len(group) for cause, group in by_cause(misses).items()}, **plan.metrics}
    gates = gates_of(run, tallies)
    weak = weak_buckets(misses, tallies)
    findings = diagnose(misses, weak.values()) + plan.findings
    shown = [each for each in tallies if each.asked_for or len(each.buckets) > 1]
    tables = [exhibits.bucket_table(each, detail=not each.asked_for and each.name not in weak) for each in shown]
    tables += exhibits.tier_table(tiers)
    if run.baseline:
        changes = compare(run.baseline, results)
        changed = corpus_change(run.baseline, run.stamp, results)
        findings = _losses_first(findings, changes, changed, misses)
        metrics |= changes.metrics() | {"corpus_changed": changed is not None}
        gates.append(changes.gate(settings.max_lost))
        tables += changes.tables()
    metrics["by"] = {each.name: figures.bucket_metrics(each) for each in tallies}
    return Report(
        proof=run.stamp.proof,
        target=run.stamp.target,
        verdict=conclude(gates, erred=len(results.failures), cases=len(results.cases)),
        headline=_headline(metrics),
        gates=gates,
        metrics=metrics | ({"tiers": tiers} if tiers else {}),
        intervals=intervals,
        findings=findings,
        tables=[exhibits.share_table(metrics, intervals, plan.notes), *tables, *exhibits.miss_table(results)],
        charts=exhibits.strip(misses) + [exhibits.bucket_chart(each) for each in shown],
        provenance=_provenance(run),
        ungated=not gates,
    )


def _losses_first(usual: list[Finding], changes: Changes, corpus: Finding | None, misses: Misses) -> list[Finding]:
    """What was lost matters more than what always missed, and so does what the lost have in common."""
    moved = changes.findings()
    traits = [finding for _, finding in trait_findings(misses, changes.lost, "lost case")]
    usual = [each for each in usual if not any((each.kind, each.ids) == (t.kind, t.ids) for t in traits)]
    signs = [each for each in usual if each.kind in FAULT_KINDS]
    rest = [each for each in usual if each.kind not in FAULT_KINDS]
    leading = [corpus, moved.get("lost"), *traits[:1], *signs, *traits[1:], moved.get("fell")]
    return [each for each in (*leading, *rest, moved.get("gained")) if each]


def _headline(metrics: Mapping[str, Any]) -> str:
    cases = count(metrics["cases"], "case")
    if metrics["errors"] == metrics["cases"]:
        return f"None of the {cases} got a whole answer"
    parts = [f"{percent(metrics['pass_at_1'])} first and {percent(metrics['pass_at_3'])} in the top three, of {cases}"]
    parts += [f"{metrics['lost']:,} lost and {metrics['gained']:,} gained"] if "lost" in metrics else []
    return "; ".join(parts + [f"{metrics['errors']:,} with no whole answer"] * bool(metrics["errors"]))


def _provenance(run: Run) -> dict[str, Any]:
    corpus = run.results.catalog.corpus
    facts: dict[str, Any] = {
        "dataset": str(corpus.source.path) if corpus else None,
        "dataset_sha256": run.stamp.dataset_sha256,
        "k": run.results.k,
        "match": run.stamp.match,
    }
    if run.baseline:
        then = run.baseline.stamp
        before = {"date": then.date, "git_commit": then.git_commit, "dataset_sha256": then.dataset_sha256}
        facts["baseline"] = {"path": str(run.baseline.path), "target": then.target} | before
    return facts | dict(run.plan.provenance)
