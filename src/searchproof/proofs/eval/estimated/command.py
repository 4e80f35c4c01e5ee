"""`eval` with a click log or a grader: gathers the runs, has the gaps graded, and hands them over to be compared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from msgspec import structs

from searchproof.analysis.clicks import Grades
from searchproof.analysis.titles import Titles
from searchproof.config.eval import EvalSettings
from searchproof.core.evidence import Ranked
from searchproof.core.gates import error_finding
from searchproof.core.report import Finding, Interrupted, Report
from searchproof.core.stats import SIGNIFICANCE
from searchproof.core.wording import count, listed
from searchproof.files.corpus import read_corpus
from searchproof.files.ownership import beside_inputs
from searchproof.files.trec.qrels import write_qrels
from searchproof.proofs.eval.collect import LiveAnswers
from searchproof.proofs.eval.estimated import findings, readings
from searchproof.proofs.eval.estimated.gaps import Gap, Rankings, differing_hits, to_grade
from searchproof.proofs.eval.estimated.graders import ToGrade, grade, grader_name
from searchproof.proofs.eval.estimated.hits import hits_for_a_grader
from searchproof.proofs.eval.estimated.scoring import EstimatedScorer
from searchproof.proofs.eval.estimated.sources import Known, from_clicks, from_judgments
from searchproof.proofs.eval.judged.gone import kept_rows
from searchproof.proofs.eval.judged.sources import GivenRun, RunSources, depth_to_ask
from searchproof.proofs.eval.measures.formulas import CLICK_FAMILIES, FAMILIES
from searchproof.proofs.eval.measures.ordering import TOP
from searchproof.proofs.eval.measures.scoring import ScoredRun
from searchproof.proofs.eval.runs.compare import PairedDifference, PairedTests
from searchproof.proofs.eval.runs.report import ScoredRuns, compare_runs, measures_and_floors, weights_for
from searchproof.runner.models.usage import Usage, total_usage


@dataclass
class _Grading:
    asked: list[Gap] = field(default_factory=list)
    given: Grades = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    metrics: dict[str, object] = field(default_factory=dict)
    interrupted: bool = False
    usage: Usage | None = None
    is_whole: bool = False  # every hit that has a text was graded


def score_by_estimates(settings: EvalSettings, *, has_clicks: bool) -> tuple[Report, LiveAnswers | None]:
    """Returns the report, and the live targets' answers if any were asked."""
    kept = kept_rows(settings)
    known, sources = (from_clicks if has_clicks else from_judgments)(settings, kept), RunSources(settings, kept)
    usual, families = ("Clicks", FAMILIES | CLICK_FAMILIES) if known.clicks else ("DCG", FAMILIES)
    measures, floors = measures_and_floors(settings, [f"{usual}@{settings.k or TOP}"], families)
    depth = min(depth_to_ask(settings, measures, TOP), max(measure.k or settings.k or TOP for measure in measures))
    traffic, texts = known.traffic, {query.id: query.text for query in known.log}
    given, rankings = list[GivenRun](), dict[str, Rankings]()
    for run in sources.runs(known.log, depth, [doc for own in known.grades.values() for doc in own]):
        given.insert(0 if run.is_baseline else len(given), run)
        rankings[run.name] = _rankings(run, traffic, min(depth, settings.depth or depth))
    traffic_weights = np.array(list(traffic.values()))
    weights = traffic_weights if known.clicks else weights_for(settings, known.log, list(traffic))

    def scored_by(grading: _Grading) -> tuple[EstimatedScorer, list[ScoredRun]]:
        read = _readings(known, grading)
        scorer = EstimatedScorer(
            queries=list(traffic), measures=measures, weights=weights, readings=read, rankings=rankings
        )
        return scorer, [_scored(scorer, run, known, has_a_grader=bool(settings.grader)) for run in given]

    def compared_by(grading: _Grading) -> list[PairedDifference]:
        scorer, runs = scored_by(grading)
        return PairedTests(scorer, runs[0], runs[1:], settings.seed).as_answered()

    grading, answers = _Grading(), sources.answers
    if settings.grader and not (answers and answers.stop.interrupted):
        differing = differing_hits(list(rankings.values()), traffic, every_hit=len(given) == 1 or bool(floors))
        graded = partial(_graded, settings, known, rankings, answers)
        grading = graded(to_grade(differing, known.grades), grading)
        if known.clicks and grading.is_whole:
            grading = _without_position_bias(grading, partial(graded, differing), compared_by)
    scorer, runs = scored_by(grading)
    useless = (
        [] if known.grades else list(findings.nothing_useful(rankings[runs[-1].name], grading.given, traffic, texts))
    )
    titles = answers.titles if answers else Titles(settings.corpus_source())
    scored = ScoredRuns(
        scorer=scorer,
        runs=runs,
        floors=floors,
        log=known.log,
        texts=texts,
        top_hits=partial(_top_hits, scorer),
        saved=sources.saved,
        gates=known.export.gates,
        findings=[
            *sources.findings,
            *(_never_met(run.name, rankings[run.name], known) for run in runs[:1] if not run.meets_judgments),
            *(finding for finding, _ in useless),
            *grading.findings,
            *known.export.findings,
            *([findings.position_bias(known.clicks)] if known.clicks else []),
        ],
        provenance={"qrels": str(settings.qrels) if isinstance(settings.qrels, Path) else None},
        explained=findings.Doubts(scorer, traffic, texts, titles, has_a_grader=bool(settings.grader)).added_to,
    )
    report = compare_runs(settings, scored)
    report = structs.replace(
        report, metrics=report.metrics | grading.metrics, tables=[*report.tables, *(table for _, table in useless)]
    )
    if grading.interrupted:
        raise Interrupted(report)
    return report, answers


def _readings(known: Known, grading: _Grading) -> list[readings.Reading]:
    if known.clicks:
        return readings.of_clicks(known.clicks, grading.asked, grading.given)
    return readings.of_judgments(known.grades, grading.asked, grading.given)


def _without_position_bias(
    grading: _Grading,
    grade_the_rest: Callable[[_Grading], _Grading],
    compared_by: Callable[[_Grading], list[PairedDifference]],
) -> _Grading:
    """If the position bias leaves the clicks in doubt, the grader, which has none, gets the moved hits too.

    Its grades then stand in for their clicks, unless it left some out, or would overrule a significant difference.
    """
    by_clicks = compared_by(grading)
    if not any(one.is_in_doubt and one.paired.any() for one in by_clicks):
        return grading
    further = grade_the_rest(grading)
    pairs = zip(by_clicks, compared_by(further), strict=True)
    overrules = any(one.p_holm <= SIGNIFICANCE and one.mean * other.mean < 0 for one, other in pairs)
    return further if further.is_whole and not overrules else replace(further, asked=grading.asked)


def _rankings(run: GivenRun, queries: Mapping[str, float], depth: int) -> Rankings:
    """Returns each query's first hits, in trec_eval's order."""
    best_first = run.pairs.frame.sort("value", "doc", descending=True)
    distinct = best_first.unique(["query", "doc"], keep="first", maintain_order=True)
    hits = dict(distinct.group_by("query", maintain_order=True).agg(pl.col("doc").head(depth)).iter_rows())
    erred = dict(run.failures)
    return {query: hits.get(query, []) for query in queries if query not in erred}


def _scored(scorer: EstimatedScorer, run: GivenRun, known: Known, *, has_a_grader: bool) -> ScoredRun:
    rankings = scorer.rankings[run.name]
    hits = ((query, doc) for query, docs in rankings.items() for doc in docs)
    return ScoredRun(
        name=run.name,
        values={measure.name: scorer.values(measure, run.name) for measure in scorer.measures},
        erred=np.array([query not in rankings for query in scorer.queries]),
        lengths=np.array([len(rankings.get(query, ())) for query in scorer.queries], np.int64),
        meets_judgments=any(has_a_grader or doc in known.grades[query] for query, doc in hits),
        weights=scorer.weights,
        tag=run.pairs.tag,
        spending=run.spending,
        params=run.params,
    )


def _graded(
    settings: EvalSettings,
    known: Known,
    rankings: Mapping[str, Rankings],
    answers: LiveAnswers | None,
    asked: list[Gap],
    earlier: _Grading,
) -> _Grading:
    """Has the grader grade those of the hits that it has not graded `earlier`."""
    texts, source = {query.id: query.text for query in known.log}, settings.corpus_source()
    ids, fields = list(dict.fromkeys(gap.doc for gap in asked)), answers.titles.fields if answers else {}
    corpus = read_corpus(source) if source else None
    hits = hits_for_a_grader(ids, corpus, fields, settings.text_field, settings.show_field)
    due = [gap for gap in asked if gap.doc in hits and gap.doc not in earlier.given.get(gap.query, ())]
    room = None if settings.max_grades is None else settings.max_grades - sum(map(len, earlier.given.values()))
    graded = grade([ToGrade(texts[gap.query], hits[gap.doc]) for gap in due[:room]], settings)
    name = grader_name(settings)
    usage, given = total_usage(earlier.usage, graded.usage), {query: dict(own) for query, own in earlier.given.items()}
    for n, value in sorted(graded.grades.items()):
        given.setdefault(due[n].query, {})[due[n].doc] = value
    write_qrels(path := beside_inputs(settings.out / "grades.txt"), given)
    number, is_a_model = sum(map(len, given.values())), settings.grader_kind != "human"
    facts = {"grader": name, "graded": number, "ungraded": len(asked) - number}
    metrics: dict[str, object] = {"grading": facts | {"model_labelled": is_a_model, "usage": usage}}
    found = list(findings.agreement(known.grades, given, name, "the clicks" if known.clicks else "the judgments"))
    if graded.failures:
        error = error_finding([(due[n].query, failure) for n, failure in graded.failures.items()])
        found.insert(0, structs.replace(error, kind="unjudged", message=f"{name}: {error.message}"))
    if is_a_model:
        message = f"The grades of {count(number, 'hit')} are model-labelled, by {name}, and are saved as {path}."
        message += " The intervals leave out that model's own error." + (f" This run took {usage}." if usage else "")
        found[:0] = findings.own_orders(rankings, given, name) if len(rankings) > 1 else ()
        found.append(Finding("model-labelled", message, data=facts))
    return _Grading(asked, given, found, metrics, graded.interrupted, usage, len(graded.grades) == len(due))


def _never_met(name: str, rankings: Rankings, known: Known) -> Finding:
    own = [doc for docs in rankings.values() for doc in docs][:3]
    logged = [doc for docs in known.grades.values() for doc in docs][:3]
    message = f"No hit of {name} is in the log for its query. Ids compare as text: look for a prefix, or another field."
    examples = [f"the run has: {listed(own) or 'none of the queries'}", f"the log has: {listed(logged)}"]
    data = {"run": name, "id_kind": "document" if own else "query", "run_ids": own, "judged_ids": logged}
    return Finding("ids-never-meet", message, examples=examples, data=data)


def _top_hits(scorer: EstimatedScorer, run: ScoredRun, positions: Sequence[int]) -> list[list[Ranked]]:
    reading = scorer.readings[0]

    def ranked(query: str, doc: str) -> Ranked:
        value = reading.grades.get(query, {}).get(doc)
        return (
            Ranked(doc, "no grade") if value is None else Ranked(doc, f"grade {value:.2f}", value >= reading.relevant)
        )

    queries = (scorer.queries[position] for position in positions)
    return [[ranked(query, doc) for doc in scorer.rankings[run.name].get(query, ())[:TOP]] for query in queries]
