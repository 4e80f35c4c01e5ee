"""What a report says about hits that broke the filter. One fails the run, whenever it was seen."""

from searchproof.core.report import Finding, Gate, Verdict
from searchproof.core.wording import count, listed, rate
from searchproof.proofs.knee.data.prepare import PreparedTarget
from searchproof.proofs.knee.ramp.records import KneeRun


def filter_gate(run: KneeRun) -> list[Gate]:
    hits = _hits(run)
    gate = Gate("filter", Verdict.FAIL, f"{count(hits, 'hit')} did not match the filter", hits, 0)
    return [gate.naming("filter-broken", "filter-ignored")] if hits else []


def explain_leaks(run: KneeRun, prepared: PreparedTarget) -> list[Finding]:
    if not run.leaks:
        return []
    qps = min((leak.qps for leak in run.leaks if leak.qps), default=None)
    seen = ["with no load"] if any(leak.qps is None for leak in run.leaks) else []
    seen += [f"at {rate(qps)} qps"] if qps else []
    by_query = {leak.query: leak.ids for leak in run.leaks}
    broken = Finding(
        "filter-broken",
        f"{count(_hits(run), 'hit')} did not match the filter, which was broken {' and '.join(seen)}.",
        ids=list(dict.fromkeys(item for leak in run.leaks for item in leak.ids)),
        examples=[f"query {query} got: {listed(ids)}" for query, ids in list(by_query.items())[:3]],
        data={"qps": qps, "hits": _hits(run), "filter": prepared.facts["filter"]},
    )
    trials = [trial for ramp in run.ramps for trial in ramp.trials if trial.stage.filter_violations]
    causes = prepared.explain(trials[0].answers) if trials and not run.stop.failure else []
    return [*(cause for cause in causes if cause.kind == "filter-ignored"), broken]


def _hits(run: KneeRun) -> int:
    return sum(len(leak.ids) * leak.times for leak in run.leaks)
