"""Compares scored runs with each other and with their floors, and gives the verdict."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from msgspec import structs

from searchproof.analysis.titles import with_titles
from searchproof.config.eval import EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.evidence import Figure, Interval
from searchproof.core.gates import conclude, floor_in_interval, worst
from searchproof.core.kinds import kinds
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.core.wording import count, listed
from searchproof.files.queries import ListedQuery
from searchproof.files.writing import write_text
from searchproof.proofs.eval import script_output
from searchproof.proofs.eval.measures.formulas import Family, Measure
from searchproof.proofs.eval.measures.notation import parse_measures
from searchproof.proofs.eval.measures.ranks import Floats
from searchproof.proofs.eval.measures.scoring import ScoredRun, Scorer
from searchproof.proofs.eval.runs import tables
from searchproof.proofs.eval.runs.choice import Choice
from searchproof.proofs.eval.runs.compare import PairedDifference, PairedTests, too_few_for_significance
from searchproof.proofs.eval.runs.gates import loss_gates, measure_gate
from searchproof.proofs.eval.runs.traffic import NewlyEmpty, TrafficBreakdown, judged_weights, reversed_by_weight

_MOVERS = 10

_MOVERS = 3  # queries in a finding; the page lists more


@dataclass(frozen=True, kw_only=True)
class ScoredRuns:
    """The runs, and what was learnt while they were scored."""

    scorer: Scorer
    runs: Sequence[ScoredRun]  # the baseline first
    floors: Sequence[tuple[Measure, float]]
    log: Sequence[ListedQuery]
    texts: Mapping[str, str]  # of the queries
    top_hits: tables.TopHits
    saved: Mapping[str, str]  # where each live run was written
    gates: Sequence[Gate]
    findings: Sequence[Finding]  # their ids are taken for queries', unless they have titles
    provenance: Mapping[str, Any]
    # Adds what only this kind of grades can say of the differences.
    explained: Callable[[Report, Sequence[PairedDifference]], Report] = lambda report, _: report


def measures_and_floors(
    settings: EvalSettings, usual: Sequence[str], families: Mapping[str, Family]
) -> tuple[list[Measure], list[tuple[Measure, float]]]:
    """A measure that has a floor is given too."""
    asked = settings.min if settings.gates_on_judgments else ()
    floors = [(measure, floor) for name, floor in asked for measure in parse_measures([name], settings.rel, families)]
    for measure, floor in floors:
        if floor < 0 or (floor > measure.family.highest and not measure.is_count):
            raise InputError(f"{measure.name} cannot be {floor:g}.", "Give a floor from 0 to 1, such as 0.35.")
    names = [*(settings.measures or usual), *(measure.name for measure, _ in floors)]
    return parse_measures(names, settings.rel, families), floors


def weights_for(settings: EvalSettings, log: Sequence[ListedQuery], queries: Sequence[str]) -> Floats | None:
    if not settings.weighted:
        return None
    if (weights := judged_weights(log, queries)) is None:
        raise InputError(
            "--weighted has no counts to weigh by.",
            'Give the queries a "count" column, or name theirs with --count-field.',
        )
    return weights


def unique_name(name: str, taken: Collection[str]) -> str:
    unique, number = name, 1
    while unique in taken:
        number += 1
        unique = f"{name} ({number})"
    return unique


def compare_runs(settings: EvalSettings, scored: ScoredRuns) -> Report:
    scorer, runs = scored.scorer, scored.runs
    tests = PairedTests(scorer, runs[0], runs[1:], settings.seed)
    differences = tests.as_answered()
    has_a_choice = differences and (settings.is_choosing or len(runs) > 2)
    choice = Choice.among(tests, baseline_contends=not settings.names_a_baseline) if has_a_choice else None
    chosen = choice.run if choice and settings.is_choosing else None
    candidates = runs[1:] if settings.names_a_baseline else runs
    gated = [chosen] if chosen else candidates
    intervals = {
        f"{run.name} {measure.name}": run.interval(measure)
        for run, measure in product(runs, scorer.measures)
        if measure.is_mean
    }
    gates, remarks = list(scored.gates), list[Finding]()
    for run, (measure, floor) in product(gated if settings.sweep else candidates, scored.floors):
        gates.append(measure_gate(run, measure, floor, scorer))
        if measure.is_mean and scorer.weights is None:
            spread = float(np.nanstd(run.values[measure.name]))
            remarks += filter(None, [floor_in_interval(gates[-1], intervals[f"{run.name} {measure.name}"], spread)])
    gates += _loss_gates(settings, tests, differences, gated)
    weights = judged_weights(scored.log, scorer.queries)
    # Two live targets are compared for this by their overlap, over every query that was asked.
    emptied = [] if settings.compares_targets else [NewlyEmpty(run, runs[0], weights) for run in runs[1:]]
    if settings.max_newly_empty is not None and settings.gates_on_judgments:
        gates += [empty.gate(settings.max_newly_empty) for empty in emptied if _is_among(empty.run, gated)]
    by_traffic = [finding for empty in emptied for finding in empty.findings(scorer.queries)]
    if weights is not None and scorer.weights is None and not settings.is_choosing:
        weighted = replace(tests, scorer=replace(scorer, weights=weights)).as_answered()
        by_traffic[:0] = reversed_by_weight(differences, weighted, scorer.queries)
    breakdowns = [TrafficBreakdown(column, scored.log, tests) for column in settings.by]
    metrics = _metrics(tests, differences, per_query=settings.per_query)
    figures = _means(runs[1:] if differences else runs, scorer, intervals)
    if len(emptied) == 1:
        metrics["newly_empty"] = emptied[0].share
        figures["newly_empty"] = Figure(emptied[0].share, "share", "lower")
    if breakdowns:
        metrics["by"] = {breakdown.column: breakdown.metrics() for breakdown in breakdowns}
    if differences:
        comparisons, worth_showing = tables.side_by_side(tests, differences, scored.texts, scored.top_hits)
    else:
        comparisons, worth_showing = tables.weakest_queries(runs[-1], scorer, scored.texts, scored.top_hits)
    write_text(settings.out / "per-query.csv", script_output.as_csv(runs, scorer, per_query=True))
    findings = [
        *by_traffic,
        *_significance_findings(tests, differences, scored.texts, only_loss_of=chosen),
        *(finding for breakdown in breakdowns for finding in breakdown.findings(differences)),
        *scored.findings,
        *remarks,
    ]
    report = Report(
        proof="eval",
        target=_target(runs, scored.saved),
        verdict=_verdict(gates, runs, asked_a_target=settings.asks_target),
        headline=tables.headline(runs, scorer, differences),
        gates=gates,
        metrics=metrics,
        intervals=intervals | _intervals(differences),
        figures=figures,
        findings=[finding if finding.titles else with_titles(finding, scored.texts.get) for finding in findings],
        tables=[
            *tables.scores(runs, scorer, intervals, scored.saved, differences),
            *tables.differences_and_movers(tests, differences, scored.texts),
            *(breakdown.table() for breakdown in breakdowns),
            tables.by_query(runs, scorer, scored.texts, detail=not settings.per_query),
        ],
        charts=tables.gains_and_losses(tests, differences),
        comparisons=comparisons,
        comparisons_left_out=worth_showing - len(comparisons),
        provenance={**scored.provenance, "saved": dict(scored.saved)},
        ungated=not gates,
        plain=script_output.for_scripts(runs, scorer, settings),
    )
    report = scored.explained(report, differences)
    return _with_the_choice(report, choice, differences, leads=settings.is_choosing) if choice else report


def _with_the_choice(report: Report, choice: Choice, differences: Sequence[PairedDifference], *, leads: bool) -> Report:
    """If it `leads`, its table stands for the others, which are left to the page."""
    metrics = report.metrics | choice.metrics()
    if not leads:
        return structs.replace(report, metrics=metrics, charts=[*report.charts, choice.chart()])
    return structs.replace(
        report,
        headline=choice.sentence,
        metrics=metrics,
        findings=[choice.finding(), *report.findings],
        tables=[choice.table(differences), *(structs.replace(table, detail=True) for table in report.tables)],
        charts=[choice.chart(), *report.charts],
    )


def _target(runs: Sequence[ScoredRun], saved: Mapping[str, str]) -> str:
    """A stored run is no target, where a live one was asked."""
    live = [run.name for run in runs if run.name in saved]
    if len(live) == len(runs) == 2:
        return f"{live[1]} against {live[0]}"
    return ", ".join(live or [run.name for run in runs])


def _is_among(run: ScoredRun, runs: Sequence[ScoredRun]) -> bool:
    return any(run is other for other in runs)


def _means(runs: Sequence[ScoredRun], scorer: Scorer, intervals: Mapping[str, Interval]) -> dict[str, Figure]:
    """A single run's name may hold the day, so it is not part of its figures' names."""
    means = {}
    for run, measure in product(runs, scorer.measures):
        name = f"{run.name} {measure.name}"
        if measure.is_mean:
            means[name if len(runs) > 1 else measure.name] = Figure(
                run.overall(measure), "score", interval=intervals[name]
            )
    return means


def _verdict(gates: Sequence[Gate], runs: Sequence[ScoredRun], *, asked_a_target: bool) -> Verdict:
    erred = max((run.erred for run in runs), key=lambda flags: flags.sum())
    verdict = conclude(gates, erred=int(erred.sum()), cases=len(erred))
    # A live target none of whose hits is judged has most likely other ids than the judgments, or an empty index.
    unmeasured = asked_a_target and not any(run.meets_judgments for run in runs)
    return worst([verdict, Verdict.INCONCLUSIVE]) if unmeasured else verdict


def _loss_gates(
    settings: EvalSettings, tests: PairedTests, differences: Sequence[PairedDifference], gated: Sequence[ScoredRun]
) -> list[Gate]:
    if not settings.gates_on_loss:
        return []
    if not tests.candidates:
        flag = "--max-loss" if settings.fail_on_loss is None else "--fail-on-loss"
        raise InputError(f"{flag} has nothing to compare with.", "Give --baseline RUN, or a second run.")
    if not differences:
        raise InputError("none of these measures can show a loss.", "Add one that does, such as -m nDCG@10.")
    gates = zip(tests.candidates, loss_gates(tests, differences, settings.tolerated_loss), strict=True)
    return [gate for run, gate in gates if _is_among(run, gated)]


def _metrics(tests: PairedTests, differences: Sequence[PairedDifference], *, per_query: bool) -> dict[str, Any]:
    runs, queries = [tests.baseline, *tests.candidates], tests.scorer.queries
    metrics: dict[str, Any] = {
        "runs": {run.name: {measure.name: run.overall(measure) for measure in tests.scorer.measures} for run in runs},
        "queries": len(queries),
        "errors": max(int(run.erred.sum()) for run in runs),
    }
    if differences:
        metrics |= {"baseline": tests.baseline.name, "comparisons": {run.name: {} for run in tests.candidates}}
    for difference in differences:
        metrics["comparisons"][difference.run.name][difference.measure.name] = {
            **_statistics(difference),
            "outcome": difference.outcome,
            **dict(zip(("wins", "ties", "losses"), difference.tally, strict=True)),
            "movers": {
                queries[position]: float(difference.deltas[position]) for position in difference.movers()[:_MOVERS]
            },
        }
    if per_query:
        metrics["per_query"] = {run.name: _by_measure_and_query(run, queries) for run in runs}
    return metrics


def _by_measure_and_query(run: ScoredRun, queries: Sequence[str]) -> dict[str, dict[str, float]]:
    return {
        name: {query: value for query, value in zip(queries, values.tolist(), strict=True) if value == value}
        for name, values in run.values.items()
    }


def _intervals(differences: Sequence[PairedDifference]) -> dict[str, Interval]:
    return {
        f"{difference.run.name} {difference.measure.name} difference": difference.interval for difference in differences
    }


def _significance_findings(
    tests: PairedTests,
    differences: Sequence[PairedDifference],
    texts: Mapping[str, str],
    only_loss_of: ScoredRun | None,
) -> Iterator[Finding]:
    """Where a run is chosen from many, its gain is the choice's to tell, and the others do not matter."""
    queries = tests.scorer.queries
    for outcome in ["worse"] if only_loss_of else ["worse", "better"]:
        for run in [only_loss_of] if only_loss_of else tests.candidates:
            if found := [one for one in differences if one.run is run and one.outcome == outcome]:
                yield _significant(found, tests, texts)
    is_too_few = tests.scorer.weights is None and too_few_for_significance(len(queries), len(differences))
    if differences and is_too_few and not only_loss_of:
        yield Finding(
            "too-few-queries",
            f"With {count(len(queries), 'query')}, no difference could be significant, however large. "
            "Judge more queries, or gate with --min.",
            data={"queries": len(queries)},
        )


def _significant(found: Sequence[PairedDifference], tests: PairedTests, texts: Mapping[str, str]) -> Finding:
    """`found` are one run's differences with one outcome. The first speaks for them, since the table has them all."""
    first, baseline, scorer = found[0], tests.baseline.name, tests.scorer
    kind, sign = ("significant-loss", -1) if first.is_loss else ("significant-gain", 1)
    movers = first.movers(sign)
    ids = [scorer.queries[position] for position in movers]
    examples = [
        f"{tables.query_label(scorer, position, texts)}: {first.deltas[position]:+.4f}" for position in movers[:_MOVERS]
    ]
    wins, _, losses = first.tally
    message = (
        f"{first.run.name} is {first.outcome} than {baseline} by {listed((one.measure.name for one in found), 3)}: "
        f"{count(wins, scorer.noun)} gained, and {losses:,} lost."
    )
    measures = {one.measure.name: _statistics(one) for one in found}
    data = {"run": first.run.name, "baseline": baseline, "measures": measures, "next": kinds()[kind].next}
    return Finding(kind, message, ids, examples, data)


def _statistics(difference: PairedDifference) -> dict[str, float]:
    return {
        "difference": difference.mean,
        "low": difference.interval.low,
        "high": difference.interval.high,
        "p_value": difference.p_value,
        "p_holm": difference.p_holm,
    }
