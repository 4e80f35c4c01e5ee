"""Scores runs against judgments, and hands them over to be compared."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from searchproof.config.eval import EvalSettings
from searchproof.core.evidence import Ranked
from searchproof.core.report import Finding, Gate, Report
from searchproof.files.trec.qrels import qrels_table
from searchproof.proofs.eval.judged import traps
from searchproof.proofs.eval.judged.gone import kept_rows
from searchproof.proofs.eval.judged.sources import gather_runs, listed_queries
from searchproof.proofs.eval.measures import notation
from searchproof.proofs.eval.measures.formulas import FAMILIES
from searchproof.proofs.eval.measures.ordering import Judgments
from searchproof.proofs.eval.measures.scoring import JudgedRun, JudgedScorer, ScoredRun
from searchproof.proofs.eval.runs.report import ScoredRuns, compare_runs, measures_and_floors, weights_for

if TYPE_CHECKING:
    from searchproof.proofs.eval.collect import LiveAnswers

_NO_CORPUS = "With no --corpus, the judgments of rows that are gone cannot be told, and count as misses."


def score_runs(settings: EvalSettings) -> "tuple[Report, LiveAnswers | None]":
    """Returns the report, and the live targets' answers if any were asked."""
    usual = [notation.OFFICIAL] if settings.format == "trec" else notation.DEFAULT
    measures, floors = measures_and_floors(settings, usual, FAMILIES)
    qrels = qrels_table(settings.qrels, settings.grade_field, dict(settings.grades))
    log = listed_queries(settings, qrels)
    kept = kept_rows(settings) if settings.live or settings.collapse else None
    gates: list[Gate] = []
    remarks = [Finding("no-corpus", _NO_CORPUS)] if settings.live and not kept else []
    if kept:
        before = set(qrels.frame["query"].unique())
        qrels, (gates, remarks) = kept.of_judgments(qrels, settings.max_retired)
        dropped = before - set(qrels.frame["query"].unique())
        log = [query for query in log if query.id not in dropped]
    judgments = Judgments.of(qrels)
    scorer = JudgedScorer(
        queries=judgments.queries,
        measures=measures,
        weights=weights_for(settings, log, judgments.queries),
        judgments=judgments,
        depth=settings.depth,
    )
    for measure in measures:
        scorer.values(measure, judgments.ideal.top(1))  # raises on a bad grade before any query is sent
    sources = gather_runs(settings, qrels, scorer, log, kept)
    scored = ScoredRuns(
        scorer=scorer,
        runs=sources.runs,
        floors=floors,
        log=log,
        texts=sources.texts,
        top_hits=partial(_top_hits, judgments),
        saved=sources.saved,
        gates=gates,
        findings=[
            *sources.findings,
            *traps.across_runs(sources.runs, scorer),
            *traps.in_judgments(qrels, scorer, settings.rel),
            *remarks,
        ],
        provenance={"qrels": str(settings.qrels) if isinstance(settings.qrels, Path) else None},
    )
    return compare_runs(settings, scored), sources.answers


def _top_hits(judgments: Judgments, run: ScoredRun, positions: Sequence[int]) -> list[list[Ranked]]:
    assert isinstance(run, JudgedRun)
    return [_graded(judgments, run, position) for position in positions]


def _graded(judgments: Judgments, run: JudgedRun, position: int) -> list[Ranked]:
    this = pl.col("query") == position
    grades = dict(judgments.frame.filter(this).select("doc", "grade").iter_rows())
    return [
        Ranked(doc, f"grade {grades[doc]:g}" if doc in grades else "unjudged", grades.get(doc, 0) > 0)
        for doc in run.ranked.top.filter(this)["doc"]
    ]
