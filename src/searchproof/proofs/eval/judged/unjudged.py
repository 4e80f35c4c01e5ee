"""Is a loss made of unjudged hits? It is if most of it goes once they give up their places."""

from collections.abc import Sequence

from msgspec import structs

from searchproof.core.gates import nearly_all
from searchproof.core.report import Finding, Report
from searchproof.core.wording import percent
from searchproof.proofs.eval.measures.ordering import TOP
from searchproof.proofs.eval.measures.ranks import JudgedRanks
from searchproof.proofs.eval.measures.scoring import JudgedRun, JudgedScorer
from searchproof.proofs.eval.runs.compare import PairedDifference


def with_unjudged_losses(
    scorer: JudgedScorer, baseline: JudgedRun, report: Report, differences: Sequence[PairedDifference]
) -> Report:
    """Each finding follows the first significant loss, which it casts doubt on."""
    doubts = {
        one.run.name: found for one in reversed(differences) if one.is_loss and (found := _doubt(scorer, baseline, one))
    }
    place = next((n + 1 for n, finding in enumerate(report.findings) if finding.kind == "significant-loss"), 0)
    return structs.replace(report, findings=[*report.findings[:place], *doubts.values(), *report.findings[place:]])


def _doubt(scorer: JudgedScorer, baseline: JudgedRun, loss: PairedDifference) -> Finding | None:
    run, measure = loss.run, loss.measure
    assert isinstance(run, JudgedRun)
    before, after = (one.ranked.ranks.top(scorer.depth).top(measure.k) for one in (baseline, run))
    shares = {one.name: _judged_share(one.ranked.ranks.top(measure.k or TOP)) for one in (baseline, run)}
    # Where mostly relevant hits were judged, any loss lowers the judged share a little. That casts no doubt on it.
    if measure.params.get("judged_only") or nearly_all(shares[run.name], shares[baseline.name]):
        return None
    # The two are compared on as many judged hits as the run has, so that to lack some is no loss either.
    condensed = after.judged_only()
    shortened = before.judged_only()
    shortened = shortened.where(shortened.rank <= condensed.lengths[shortened.query])
    deltas = scorer.values(measure, condensed) - scorer.values(measure, shortened)
    left = loss.with_deltas(deltas).mean
    if left < loss.mean / 2:
        return None
    message = (
        f"The loss of {run.name} is made of unjudged hits, which count as not relevant: {percent(shares[run.name])} of "
        f"its top hits are judged, and {percent(shares[baseline.name])} of those of {baseline.name}. Among the judged "
        f"ones, {measure.name} changes by {left:+.4f}. Judge the others, or give --grader."
    )
    data = {"run": run.name, "measure": measure.name, "judged": shares, "difference_among_judged": left}
    return Finding("unjudged-loss", message, data=data)


def _judged_share(top: JudgedRanks) -> float:
    return len(top.query) / max(1, int(top.lengths.sum()))
