"""The gates on scored runs: a floor under a measure, and no significant loss."""

from collections.abc import Sequence

from searchproof.core.gates import SLACK, TOLERATED_ERRORS, could_decide, floor_gate
from searchproof.core.report import Gate, Verdict
from searchproof.core.wording import count, listed
from searchproof.proofs.eval.measures.formulas import Measure
from searchproof.proofs.eval.measures.scoring import ScoredRun, Scorer
from searchproof.proofs.eval.runs.compare import PairedDifference, PairedTests, too_few_for_significance


def format_against(value: float, limit: float) -> str:
    """Writes the value to four decimals, or to as many more as show which side of the limit it is on."""
    texts = (f"{value:.{decimals}f}" for decimals in range(4, 12))
    sides = (value > limit + SLACK, value < limit - SLACK)
    return next((text for text in texts if (float(text) > limit, float(text) < limit) == sides), repr(value))


def measure_gate(run: ScoredRun, measure: Measure, floor: float, scorer: Scorer) -> Gate:
    value, best = run.overall(measure), run.overall_of(measure, scorer.at_best(measure, run))
    text = f"{value:,}" if measure.is_count else format_against(value, floor)
    message = f"{measure.name} of {run.name} is {text}; the floor is {floor:g}"
    unknown = count(int(run.erred.sum()), "query")
    return floor_gate(f"min {measure.name}", message, floor, observed=value, at_best=best, unknown=unknown)


def loss_gates(tests: PairedTests, differences: Sequence[PairedDifference], tolerated: float) -> list[Gate]:
    """Returns a gate for each candidate, which fails on a significant loss of more than is `tolerated`.

    A query that erred could have gone either way. So the gate fails only if the loss holds with all such queries
    counted for the candidate, and passes only if there is no loss with all of them counted against it.
    """
    baseline = tests.baseline
    any_erred = any(run.erred.any() for run in (baseline, *tests.candidates))
    at_worst, at_best = (tests.at_worst(), tests.at_best()) if any_erred else (differences, differences)

    def is_untestable_drop(difference: PairedDifference) -> bool:
        weights = 1 if baseline.weights is None else baseline.weights
        could_lose = int(((baseline.values[difference.measure.name] > 0) * weights).sum())
        return difference.mean < -tolerated and too_few_for_significance(could_lose, len(differences))

    def gate(run: ScoredRun) -> Gate:
        observed, possible, certain = (_losses(run, tested, tolerated) for tested in (differences, at_worst, at_best))
        erred = run.erred | baseline.erred
        kinds: tuple[str, ...] = ()  # of the findings that say why
        if certain and observed:
            verdict, kinds = Verdict.FAIL, ("significant-loss",)
            statement = f"loses to {baseline.name}: {listed(observed, 3, '; ')}"
        # Few queries show no significant loss whatever they score, so that cannot excuse an outage.
        elif observed or possible or certain or erred.mean() > TOLERATED_ERRORS:
            verdict = Verdict.INCONCLUSIVE
            statement = f"may lose to {baseline.name}: {could_decide(count(int(erred.sum()), 'query'))}"
        elif not baseline.meets_judgments:
            verdict, statement = (
                Verdict.INCONCLUSIVE,
                f"cannot lose to {baseline.name}, which has no hit that could score",
            )
        elif not run.meets_judgments:
            verdict, statement = Verdict.INCONCLUSIVE, f"has no hit that could score, to compare with {baseline.name}"
        elif any(one.run is run and one.is_in_doubt and one.possible_loss > tolerated for one in differences):
            verdict, kinds = Verdict.INCONCLUSIVE, ("ungraded-hits", "position-decides")
            statement = f"may lose to {baseline.name}, in the worst case that the grades leave open"
        elif lower := [drop for drop in differences if drop.run is run and is_untestable_drop(drop)]:
            verdict = Verdict.INCONCLUSIVE
            statement = f"is below {baseline.name} on too few queries for any loss to be significant: {lower[0]}"
        else:
            verdict, statement = Verdict.PASS, f"has no significant loss to {baseline.name}"
            if tolerated:
                statement += f" of more than {tolerated:g}"
        return Gate("fail_on_loss", verdict, f"{run.name} {statement}").naming(*kinds)

    return [gate(run) for run in tests.candidates]


def _losses(run: ScoredRun, differences: Sequence[PairedDifference], tolerated: float) -> list[PairedDifference]:
    losses = (difference for difference in differences if difference.run is run and difference.is_loss)
    return [loss for loss in losses if -loss.mean > tolerated + SLACK]
