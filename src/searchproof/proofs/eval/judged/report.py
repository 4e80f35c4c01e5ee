"""Scores runs against judgments, and hands them over to be compared."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from searchproof.config.eval import EvalSettings
from searchproof.core.evidence import Ranked
from searchproof.core.report import Finding, Gate, Report
from searchproof.files.queries import ListedQuery
from searchproof.files.trec.qrels import qrels_table
from searchproof.files.trec.runs import under_judged_names
from searchproof.proofs.eval.judged import traps
from searchproof.proofs.eval.judged.gone import kept_rows
from searchproof.proofs.eval.judged.sources import RunSources, depth_to_ask, listed_queries
from searchproof.proofs.eval.judged.unjudged import with_unjudged_losses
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
    texts = qrels.texts | {query.id: query.text for query in log}
    kept = kept_rows(settings)
    gates: list[Gate] = []
    remarks = [Finding("no-corpus", _NO_CORPUS)] if settings.live and not kept else []
    if kept:
        before = set(qrels.frame["query"].unique())
        qrels, (gates, remarks) = kept.of_judgments(qrels, settings.tolerated_shrinkage, texts)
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
    sources = RunSources(settings, kept)
    runs = _scored(sources, scorer, log)
    scored = ScoredRuns(
        scorer=scorer,
        runs=runs,
        floors=floors,
        log=log,
        texts=texts,
        top_hits=partial(_top_hits, judgments),
        saved=sources.saved,
        gates=gates,
        findings=[
            *sources.findings,
            *traps.across_runs(runs, scorer),
            *traps.in_judgments(qrels, scorer, settings.rel),
            *remarks,
        ],
        provenance={"qrels": str(settings.qrels) if isinstance(settings.qrels, Path) else None},
        explained=partial(with_unjudged_losses, scorer, runs[0]),
    )
    return compare_runs(settings, scored), sources.answers


def _scored(sources: RunSources, scorer: JudgedScorer, log: Sequence[ListedQuery]) -> list[JudgedRun]:
    """Returns the runs, the baseline first. Their traps join the sources' findings."""
    settings, runs = sources.settings, list[JudgedRun]()
    k, asked = depth_to_ask(settings, scorer.measures), {query.id for query in log}
    unasked = [query for query in scorer.queries if query not in asked] if settings.asks_target else []
    for given in sources.runs(log, k, scorer.judgments.frame["doc"]):
        run = scorer.score(given.name, under_judged_names(given.pairs, scorer.queries), given.failures)
        run = replace(run, spending=given.spending, params=given.params)
        runs.insert(0 if given.is_baseline else len(runs), run)
        left_out = set(unasked) if given.name in sources.saved else ()
        sources.findings += traps.in_run(run, scorer, from_file=given.from_file, unasked=left_out)
        del given  # the next run may be as large
    if unasked:
        sources.findings.append(traps.unasked_queries(unasked))
    if settings.asks_target and (deeper := [measure.name for measure in scorer.measures if (measure.k or 0) > k]):
        message = f"{k:,} hits were asked for, which is fewer than {', '.join(deeper)} can use. Raise --k."
        sources.findings.append(Finding("shallow-run", message, data={"k": k, "measures": deeper}))
    return runs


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
