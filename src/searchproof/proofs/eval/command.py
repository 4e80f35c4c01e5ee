"""`searchproof eval`: scores runs against judgments or known answers, compares two live targets, or both at once."""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from searchproof.analysis.titles import Titles
from searchproof.config.eval import EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.gates import worst
from searchproof.core.report import Report, Verdict
from searchproof.core.secrets import hide
from searchproof.files.baselines import BaselinePaths
from searchproof.files.clicks import is_click_log
from searchproof.files.queries import read_queries
from searchproof.files.questions import read_questions
from searchproof.files.trec.qrels import beside_qrels
from searchproof.files.trec.runs import read_run, write_run
from searchproof.files.writing import atomic
from searchproof.proofs.eval.judged.report import score_runs
from searchproof.runner.budget import Need
from searchproof.runner.progress import notice

if TYPE_CHECKING:
    from searchproof.proofs.eval.collect import LiveAnswers

_USUAL_QUERIES = 1000  # where they come with the judgments, which are too large to read twice


def evaluate(settings: EvalSettings) -> Report:
    if not (settings.scores_runs or settings.compares_targets or settings.scores_passages):
        raise InputError(
            "no judgments were given.",
            "Run: searchproof eval QRELS RUN, or give a click log, --questions F or --grader G. "
            "With no judgments: searchproof eval --target A --against B --queries F.",
        )
    if settings.format == "trec" and (settings.scores_passages or not settings.gates_on_judgments):
        raise InputError("--format trec needs judgments.", "Use --format csv.")
    if settings.gates_on_judgments and settings.asks_target and settings.against and settings.baseline is not None:
        raise InputError("--baseline and --against each name what to compare with.", "Keep one of them.")
    if isinstance(settings.target, tuple) and not settings.gates_on_judgments:
        raise InputError("nothing says which of these targets is the best.", "Give judgments, clicks or --grader.")
    paths = BaselinePaths(settings.baseline if isinstance(settings.baseline, Path) else None, settings.save_baseline)
    if paths.are_one and paths.to_compare() is None:
        settings = replace(settings, baseline=None)
    if settings.scores_passages:
        from searchproof.proofs.eval.passages.command import score_passages  # scoring files needs no client

        report = score_passages(settings)
    else:
        report = _by_ids(settings)
    if report.plain is not None:  # stdout has only the values, so the findings go to stderr
        for line in report.remarks():
            notice(hide(line), always=True)
    is_unfit = report.verdict is Verdict.INCONCLUSIVE or report.metrics.get("errors")
    unfit = "the run is inconclusive, or some queries got no whole answer" if is_unfit else None
    return paths.save_if_sound(report, partial(_save_the_run, settings, report), unfit=unfit)


def need(settings: EvalSettings) -> Need:
    """A comparison is of the same queries on both sides, so it asks them all."""
    if not (settings.asks_target or settings.compares_targets):
        return Need(0)
    sides = len(settings.contenders) + bool(settings.against)
    if settings.scores_passages and settings.questions:
        queries = len(read_questions(settings.questions, named=settings.query_columns))
    elif settings.queries:
        queries = len(read_queries(settings.queries, settings.by, settings.query_columns))
    else:
        return Need(_USUAL_QUERIES, weight=3).times(sides)
    return Need(queries, queries).times(sides)


def _save_the_run(settings: EvalSettings, report: Report, path: Path) -> None:
    """A run of ids is read by its file's suffix, so it is written in the form that this name has."""
    saved = report.provenance["saved"]
    source = Path(
        saved[report.metrics["best_run"]]
        if settings.is_choosing and "best_run" in report.metrics
        else next(iter(saved.values()))
    )
    if settings.scores_passages:
        with atomic(path) as copy, source.open("rb") as run:
            shutil.copyfileobj(run, copy)
    else:
        write_run(path, replace(read_run(source, ""), tag="searchproof"))


def _by_ids(settings: EvalSettings) -> Report:
    judged, answers = _judged(settings) if settings.scores_runs else (None, None)
    if settings.compares_targets:
        from searchproof.proofs.eval.drift.report import ask_both, compare_targets  # scoring files needs no client

        answers = answers or ask_both(settings)
        overlap = compare_targets(settings, answers)
        report = overlap if judged is None else _joined(judged, overlap, judgments_decide=settings.gates_on_judgments)
    else:
        assert judged
        report = judged
    titles = answers.titles if answers else Titles(settings.corpus_source())
    report = structs.replace(report, comparisons=titles.added_to(report.comparisons))
    return answers.stop.conclude(report) if answers else report


def _judged(settings: EvalSettings) -> "tuple[Report, LiveAnswers | None]":
    has_clicks = not settings.grade_field and is_click_log(settings.qrels)
    if settings.conversion_weight and not has_clicks:
        raise InputError("--conversion-weight would have no effect: these judgments are no click log.", "Remove it.")
    settings = replace(settings, corpus=settings.corpus or beside_qrels(settings.qrels, "corpus"))
    if not (has_clicks or settings.grader):
        return score_runs(settings)
    from searchproof.proofs.eval.estimated.command import score_by_estimates  # scoring files needs no client

    return score_by_estimates(settings, has_clicks=has_clicks)


def _joined(judged: Report, overlap: Report, *, judgments_decide: bool) -> Report:
    """Returns one report with both sets of figures. Every gate counts, and the headline is the leading part's."""
    overlap = _in_brief(overlap) if judgments_decide else overlap
    lead, other = (judged, overlap) if judgments_decide else (overlap, judged)
    gates, shown = lead.gates + other.gates, lead if lead.comparisons else other
    return structs.replace(
        lead,
        verdict=worst([lead.verdict, *(gate.verdict for gate in other.gates)]),
        gates=gates,
        metrics=other.metrics | lead.metrics | {"runs": judged.metrics["runs"]},
        intervals=other.intervals | lead.intervals,
        figures=judged.figures | overlap.figures,
        findings=lead.findings + [finding for finding in other.findings if finding not in lead.findings],
        tables=lead.tables + other.tables,
        charts=judged.charts,
        comparisons=shown.comparisons,
        comparisons_left_out=shown.comparisons_left_out,
        provenance=other.provenance | lead.provenance,
        ungated=not gates,
    )


def _in_brief(overlap: Report) -> Report:
    """Where grades say which side is better, how far the rankings moved is left to the page, unless it fails a gate."""
    if any(gate.verdict is not Verdict.PASS for gate in overlap.gates):
        return overlap
    findings = [
        structs.replace(finding, examples=[]) if finding.kind in ("top-changed", "movers") else finding
        for finding in overlap.findings
    ]
    tables = [structs.replace(table, detail=True) for table in overlap.tables]
    return structs.replace(overlap, findings=findings, tables=tables)
