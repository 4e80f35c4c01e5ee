"""The gates on judged runs: a floor under a measure, and no significant loss."""

from collections.abc import Sequence

from searchproof.core.gates import SLACK, TOLERATED_ERRORS, could_decide, floor_gate
from searchproof.core.report import Gate, Verdict
from searchproof.core.wording import count
from searchproof.proofs.eval.judged.compare import Contest, Difference, too_few_to_tell
from searchproof.proofs.eval.measures.formulas import Measure
from searchproof.proofs.eval.measures.scoring import Scored, Scorer


def beside(value: float, limit: float) -> str:
    """Four decimals, or as many more as show which side of the limit the value is on."""
    texts = (f"{value:.{decimals}f}" for decimals in range(4, 12))
    sides = (value > limit + SLACK, value < limit - SLACK)
    return next((text for text in texts if (float(text) > limit, float(text) < limit) == sides), repr(value))


def measure_gate(run: Scored, measure: Measure, floor: float, scorer: Scorer) -> Gate:
    value, best = run.overall(measure), measure.overall(scorer.at_best(measure, run))
    shown = f"{value:,}" if measure.is_count else beside(value, floor)
    message = f"{measure.name} of {run.name} is {shown}; the floor is {floor:g}"
    unknown = count(int(run.erred.sum()), "query")
    return floor_gate(f"min {measure.name}", message, floor, observed=value, at_best=best, unknown=unknown)


def loss_gates(contest: Contest, differences: Sequence[Difference]) -> list[Gate]:
    baseline = contest.baseline
    any_erred = any(run.erred.any() for run in (baseline, *contest.rivals))
    at_worst, at_best = (contest.at_worst(), contest.at_best()) if any_erred else (differences, differences)

    def untestable(difference: Difference) -> bool:
        could_lose = int((baseline.values[difference.measure.name] > 0).sum())
        return too_few_to_tell(could_lose, len(differences))

    def gate(run: Scored) -> Gate:
        seen, feared, certain = (
            [each for each in tested if each.run is run and each.is_loss] for tested in (differences, at_worst, at_best)
        )
        erred = run.erred | baseline.erred
        if certain:
            verdict, said = Verdict.FAIL, f"loses to {baseline.name}: {'; '.join(map(str, (seen or certain)[:3]))}"
        # Few queries show no significant loss whatever they score, so that cannot excuse an outage.
        elif seen or feared or erred.mean() > TOLERATED_ERRORS:
            verdict = Verdict.INCONCLUSIVE
            said = f"may lose to {baseline.name}: {could_decide(count(int(erred.sum()), 'query'))}"
        elif not baseline.meets_judgments:
            verdict, said = Verdict.INCONCLUSIVE, f"cannot lose to {baseline.name}, which has no judged document"
        elif not run.meets_judgments:
            verdict, said = Verdict.INCONCLUSIVE, f"has no judged document to compare with {baseline.name}"
        elif lower := [each for each in differences if each.run is run and each.mean < 0 and untestable(each)]:
            verdict = Verdict.INCONCLUSIVE
            said = f"is below {baseline.name} on too few queries for any loss to be significant: {lower[0]}"
        else:
            verdict, said = Verdict.PASS, f"has no significant loss to {baseline.name}"
        return Gate("fail_on_loss", verdict, f"{run.name} {said}")

    return [gate(run) for run in contest.rivals]
