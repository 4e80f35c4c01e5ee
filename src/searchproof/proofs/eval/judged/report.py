"""Scores runs against judgments, compares them, and gives the verdict."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from searchproof.config.eval import EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.evidence import Interval
from searchproof.core.gates import conclude, worst
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.core.stats import mean_interval
from searchproof.core.wording import count
from searchproof.files.trec.qrels import qrels_table
from searchproof.files.writing import write_text
from searchproof.proofs.eval import script_output
from searchproof.proofs.eval.judged import tables, traps
from searchproof.proofs.eval.judged.compare import Contest, Difference, too_few_to_tell
from searchproof.proofs.eval.judged.gates import loss_gates, measure_gate
from searchproof.proofs.eval.judged.sources import Gathered, gather
from searchproof.proofs.eval.measures import notation
from searchproof.proofs.eval.measures.formulas import Measure
from searchproof.proofs.eval.measures.ordering import Judgments
from searchproof.proofs.eval.measures.scoring import Scored, Scorer

if TYPE_CHECKING:
    from searchproof.proofs.eval.collect import Asked

_MOVERS = 10


def score_runs(settings: EvalSettings) -> "tuple[Report, Asked | None]":
    """Returns the report, and the live targets' answers if any were asked."""
    floors = _floors(settings) if settings.gates_on_judgments else []
    usual = [notation.OFFICIAL] if settings.format == "trec" else notation.DEFAULT
    measures = notation.parse_measures([*(settings.measures or usual), *(m.name for m, _ in floors)], settings.rel)
    qrels = qrels_table(settings.qrels)
    scorer = Scorer(Judgments.of(qrels), measures, settings.depth)
    for measure in measures:
        scorer.values(measure, scorer.judgments.ideal.top(1))  # a grade that it refuses shows before any query is sent
    gathered = gather(settings, qrels, scorer)
    runs = gathered.runs
    contest = Contest(scorer, runs[0], runs[1:], settings.seed)
    differences = contest.as_answered()
    gates = [measure_gate(run, *floor, scorer) for run in runs[gathered.has_baseline :] for floor in floors]
    gates += _loss_gates(settings, gathered, contest, differences)
    intervals = {
        f"{run.name} {measure.name}": mean_interval(run.values[measure.name])
        for run in runs
        for measure in measures
        if measure.is_mean
    }
    write_text(settings.out / "per-query.csv", script_output.as_csv(runs, scorer, per_query=True))
    report = Report(
        proof="eval",
        target=", ".join(run.name for run in runs),
        verdict=_verdict(gates, gathered),
        headline=tables.headline(runs, scorer, differences),
        gates=gates,
        metrics=_metrics(contest, differences, per_query=settings.per_query),
        intervals=intervals | _intervals(differences),
        findings=[
            *_changes(contest, differences),
            *gathered.findings,
            *traps.across_runs(runs, scorer),
            *traps.in_judgments(qrels, scorer, settings.rel),
        ],
        tables=[
            *tables.scores(runs, scorer, intervals, gathered.saved),
            *tables.differences_and_movers(contest, differences, gathered.texts),
            tables.by_query(runs, scorer, gathered.texts, shown=settings.per_query),
        ],
        charts=tables.gains_and_losses(contest, differences),
        comparisons=tables.side_by_side(contest, differences, gathered.texts),
        provenance={
            "qrels": str(settings.qrels) if isinstance(settings.qrels, Path) else None,
            "saved": gathered.saved,
        },
        ungated=not gates,
        plain=script_output.for_scripts(runs, scorer, settings),
    )
    return report, gathered.asked


def _floors(settings: EvalSettings) -> list[tuple[Measure, float]]:
    floors = [(m, floor) for name, floor in settings.min for m in notation.parse_measures([name], settings.rel)]
    for measure, floor in floors:
        if floor < 0 or (floor > 1 and not measure.is_count):
            raise InputError(f"{measure.name} cannot be {floor:g}.", "Give a floor from 0 to 1, such as 0.35.")
    return floors


def _loss_gates(
    settings: EvalSettings, gathered: Gathered, contest: Contest, differences: Sequence[Difference]
) -> list[Gate]:
    if not settings.gates_on_judgments:
        return []
    if not (gathered.has_baseline if settings.fail_on_loss is None else settings.fail_on_loss):
        return []
    if not contest.rivals:
        raise InputError("--fail-on-loss has nothing to compare with.", "Give --baseline RUN, or a second run.")
    if not differences:
        raise InputError("none of these measures can show a loss.", "Add one that does, such as -m nDCG@10.")
    return loss_gates(contest, differences)


def _verdict(gates: Sequence[Gate], gathered: Gathered) -> Verdict:
    erred = max((run.erred for run in gathered.runs), key=lambda flags: flags.sum())
    verdict = conclude(gates, erred=int(erred.sum()), cases=len(erred))
    # A live target none of whose hits is judged has most likely other ids than the judgments, or an empty index.
    unmeasured = gathered.asked is not None and not any(run.meets_judgments for run in gathered.runs)
    return worst([verdict, Verdict.INCONCLUSIVE]) if unmeasured else verdict


def _metrics(contest: Contest, differences: Sequence[Difference], *, per_query: bool) -> dict[str, Any]:
    runs, queries = [contest.baseline, *contest.rivals], contest.scorer.judgments.queries
    metrics: dict[str, Any] = {
        "runs": {run.name: {m.name: run.overall(m) for m in contest.scorer.measures} for run in runs},
        "queries": len(queries),
        "errors": max(int(run.erred.sum()) for run in runs),
    }
    if differences:
        metrics |= {"baseline": contest.baseline.name, "comparisons": {run.name: {} for run in contest.rivals}}
    for each in differences:
        metrics["comparisons"][each.run.name][each.measure.name] = {
            "difference": each.mean,
            "low": each.interval.low,
            "high": each.interval.high,
            "p_value": each.p_value,
            "p_holm": each.p_holm,
            **dict(zip(("wins", "ties", "losses"), each.tally, strict=True)),
            "movers": {queries[place]: float(each.deltas[place]) for place in each.movers()[:_MOVERS]},
        }
    if per_query:
        metrics["per_query"] = {run.name: _by_measure_and_query(run, queries) for run in runs}
    return metrics


def _by_measure_and_query(run: Scored, queries: Sequence[str]) -> dict[str, dict[str, float]]:
    return {name: dict(zip(queries, values.tolist(), strict=True)) for name, values in run.values.items()}


def _intervals(differences: Sequence[Difference]) -> dict[str, Interval]:
    return {f"{each.run.name} {each.measure.name} difference": each.interval for each in differences}


def _changes(contest: Contest, differences: Sequence[Difference]) -> Iterator[Finding]:
    queries = contest.scorer.judgments.queries
    for kind, word, sign in (("significant-loss", "worse", -1), ("significant-gain", "better", 1)):
        for run in contest.rivals:
            if found := [each for each in differences if each.run is run and each.significant and each.mean * sign > 0]:
                yield Finding(
                    kind,
                    f"{run.name} is {word} than {contest.baseline.name}: {'; '.join(map(str, found[:3]))}.",
                    [queries[place] for place in found[0].movers(sign)],
                )
    if differences and too_few_to_tell(len(queries), len(differences)):
        yield Finding(
            "too-few-queries",
            f"With {count(len(queries), 'query')}, no difference could be significant, however large. "
            "Judge more queries, or gate with --min.",
        )
