"""`eval --questions`: scores a target's passages, and those of a baseline or a second target, by the known answers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from searchproof.analysis.passages import answer_in
from searchproof.config.eval import Contender, EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.evidence import Axis, Chart, Ranked, Ranking, Series
from searchproof.core.jsontext import digest
from searchproof.core.limits import MAX_K
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.core.search import Failure
from searchproof.core.wording import SEARCHABLE, clip, count
from searchproof.files.corpus import read_corpus
from searchproof.files.questions import Question, read_questions
from searchproof.proofs.eval.measures.formulas import Measure
from searchproof.proofs.eval.measures.ordering import TOP
from searchproof.proofs.eval.measures.passages import OF_ANSWERS, PASSAGE_FAMILIES, abstains, coverage, density
from searchproof.proofs.eval.measures.ranks import Flags
from searchproof.proofs.eval.measures.scoring import ScoredRun
from searchproof.proofs.eval.passages.collect import PassageReader, Side, ask_targets
from searchproof.proofs.eval.passages.documents import locate
from searchproof.proofs.eval.passages.findings import Shortfall, added_questions, passage_findings
from searchproof.proofs.eval.passages.gone import without_gone
from searchproof.proofs.eval.passages.scoring import UNASKED, PassageRun, PassageScorer, PassageTally
from searchproof.proofs.eval.passages.store import Ending, PassageRecord, read_run, too_shallow
from searchproof.proofs.eval.passages.thresholds import threshold_tables, thresholds_of
from searchproof.proofs.eval.runs.compare import PairedTests
from searchproof.proofs.eval.runs.gates import measure_gate
from searchproof.proofs.eval.runs.report import ScoredRuns, compare_runs, measures_and_floors, unique_name, weights_for
from searchproof.runner.collect import Stop
from searchproof.targets.spec import TargetSpec, target_spec

_HITS_FOR_A_CONTEXT = 100
_AROUND_AN_ANSWER = 120  # characters


def score_passages(settings: EvalSettings) -> Report:
    assert settings.questions
    questions = read_questions(settings.questions, settings.by, settings.query_columns)
    texts = {question.query.id: question.query.text for question in questions}
    source = settings.corpus_source()
    corpus = read_corpus(source) if source else None
    answers = list(dict.fromkeys(answer for question in questions for answer in question.answers))
    standings = locate(answers, [corpus.whole_texts[row] for row in corpus.probed]) if corpus else {}
    gates, remarks = list[Gate](), list[Finding]()
    if settings.live:
        questions, (gates, remarks) = without_gone(questions, standings, corpus, settings)
    scorer, floors = _scorer(settings, questions)
    given = [(None, settings.baseline)] * (settings.baseline is not None) + list(settings.runs)
    stored: list[Side] = []
    for name, path in given:
        stored.append(_stored(path, name, scorer, stored))
    live, stop = _live_sides(settings, scorer, stored, PassageReader(corpus, settings.text_field))
    against = [one for one in live if one.path.stem.startswith("against")]
    sides = [*against, *stored, *(one for one in live if one not in against)]
    before = sides[0] if len(sides) > 1 else None
    runs = [
        replace(one.tally.scored(one.path, is_baseline=one is before), spending=one.meter.spending, params=one.params)
        for one in sides
    ]
    if before and (added := before.tally.unasked).any():
        # A floor is for every question, and a comparison is for those that both sides were asked.
        gated = [_best(runs, scorer)] if settings.sweep else runs[1:]
        gates += [measure_gate(run, measure, floor, scorer) for run in gated for measure, floor in floors]
        gates += _too_many_added(added, before.tally.name)
        remarks.append(added_questions(before.tally))
        scorer, runs, floors = scorer.only(~added), [run.only(~added) for run in runs], []
    if not settings.measures:
        is_rechunked = before is not None and any(one.tally.has_other_chunks(before.tally) for one in sides)
        scorer = replace(scorer, undeciding=_by_size(scorer, is_rechunked))
    best = _best(runs, scorer)
    side = next(one for one in sides if one.tally.name == best.name)  # the findings are of this one
    shortfall = Shortfall(side, before, standings)
    scored = ScoredRuns(
        scorer=scorer,
        runs=runs,
        floors=floors,
        log=[question.query for question in scorer.questions],
        texts=texts,
        top_hits=partial(_top_hits, scorer),
        saved={one.tally.name: str(one.path) for one in live},
        gates=gates,
        findings=[*passage_findings(side, before, shortfall), *remarks],
        provenance={"questions": str(settings.questions), "k": scorer.k, "context_chars": settings.context_chars},
    )
    report = compare_runs(settings, scored)
    if len(runs) == 2:
        report = _put_down_to(shortfall.causes, report, PairedTests(scorer, runs[0], runs[1:], settings.seed))
    return stop.conclude(_with_views_of_passages(report, runs, live))


def _best(runs: Sequence[PassageRun], scorer: PassageScorer) -> PassageRun:
    return max(runs[1:] or runs, key=lambda run: np.nan_to_num(run.overall(scorer.measures[0])))


def _put_down_to(causes: Mapping[str, Set[str]], report: Report, tests: PairedTests) -> Report:
    """The failed gates name the causes, if no loss is left once the questions that those touch are set aside."""
    if not causes or not any(finding.kind == "significant-loss" for finding in report.findings):
        return report
    touched = set[str]().union(*causes.values())
    others = np.array([question not in touched for question in tests.scorer.queries])
    if others.any() and any(difference.is_loss for difference in replace(tests, only=others).as_answered()):
        return report
    gates = [structs.replace(gate, findings=tuple(causes)) if _is_about_scores(gate) else gate for gate in report.gates]
    findings = sorted(report.findings, key=lambda finding: finding.kind not in causes)
    return structs.replace(report, gates=gates, findings=findings)


def _is_about_scores(gate: Gate) -> bool:
    """A floor has no finding of its own."""
    return gate.verdict is Verdict.FAIL and gate.findings in ((), ("significant-loss",))


def _with_views_of_passages(report: Report, runs: Sequence[PassageRun], live: Sequence[Side]) -> Report:
    # An id may name another text after a change of chunking, so no hit is shown as gone, new or moved.
    comparisons = [
        structs.replace(comparison, rivals=True, rankings=list(map(_down_to_the_answer, comparison.rankings)))
        for comparison in report.comparisons
    ]
    thresholds = {one.tally.name: found for one in live if (found := thresholds_of(one.tally))}
    curves = [Series(run.name, run.curve) for run in runs if run.curve]
    chart = Chart("Coverage by the size of the context", "lines", curves, Axis("characters"), Axis("Coverage"))
    return structs.replace(
        report,
        comparisons=comparisons,
        metrics=report.metrics | ({"thresholds": thresholds} if thresholds else {}),
        tables=[*report.tables, *threshold_tables(thresholds)],
        charts=[*report.charts, *[chart] * bool(curves)],
    )


def _live_sides(
    settings: EvalSettings, scorer: PassageScorer, stored: Sequence[Side], reader: PassageReader
) -> tuple[list[Side], Stop]:
    """A target is asked in step with the one that it is compared against. Contenders are asked in turn."""
    named = {f"run-{n}" if settings.is_choosing else "run": one for n, one in enumerate(settings.contenders, 1)}
    named |= {"against": Contender(settings.against)} if settings.against else {}
    specs, sides, stop = list[TargetSpec](), list[Side](), Stop()
    for stem, contender in named.items() if settings.asks_target else ():
        specs.append(target_spec(contender.target, settings))
        name = unique_name(settings.name_of(contender, specs[-1].name), [one.tally.name for one in (*stored, *sides)])
        sides.append(Side(PassageTally(name, scorer), settings.out / f"{stem}.jsonl", params=contender.params or None))
    if not settings.is_choosing:
        before = next((one.tally for one in (*stored, *sides[1:])), None)
        return sides, ask_targets(specs, sides, reader, before, experiment=True) if sides else stop
    for asked, (spec, side) in enumerate(zip(specs, sides, strict=True), 1):
        if (stop := ask_targets([spec], [side], reader, None, experiment=False)).interrupted:
            return sides[:asked], stop
    return sides, stop


def _scorer(settings: EvalSettings, questions: list[Question]) -> tuple[PassageScorer, list[tuple[Measure, float]]]:
    has_answers = any(question.answers for question in questions)
    at = f"@{min(5, settings.k or 5)}"
    cut = "" if settings.context_chars else at  # a cut by count would undo the equal context
    usual = [f"Coverage{cut}", f"Density{cut}"] if has_answers else []
    usual += [f"Success{cut}", f"RR{cut}", *([] if has_answers else [f"P{at}"])]
    lacking = [question.has_no_answer for question in questions]
    usual = [*usual * (not all(lacking)), *["Abstains"] * any(lacking)]
    measures, floors = measures_and_floors(settings, usual, PASSAGE_FAMILIES)
    if not any(lacking) and any(measure.family.formula is abstains for measure in measures):
        raise InputError("Abstains needs questions that have no answer.", 'Add some, with "answers": [].')
    if not has_answers and (needy := [measure for measure in measures if measure.family.formula in OF_ANSWERS]):
        raise InputError(
            f"{needy[0].name} needs answers, and the questions have only sources.", "Use Success@5, RR or P@5."
        )
    uncut = _HITS_FOR_A_CONTEXT if settings.context_chars else TOP
    k = settings.k or min(MAX_K, max(TOP, *(measure.k or uncut for measure in measures)))
    log = [question.query for question in questions]
    ids = [query.id for query in log]
    scorer = PassageScorer(
        queries=ids,
        measures=measures,
        weights=weights_for(settings, log, ids),
        noun="question",
        questions=questions,
        k=k,
        context_chars=settings.context_chars,
    )
    return scorer, floors


def _by_size(scorer: PassageScorer, is_rechunked: bool) -> list[str]:
    """Returns the measures that follow the size of a chunk. They decide only if the user named them.

    Smaller chunks always have more Density. Between two sizes, what counts hits is no fairer: the first of two small
    hits that hold an answer would have been part of one large one.
    """
    by_coverage_alone = is_rechunked and all(one.answers or one.has_no_answer for one in scorer.questions)
    return [
        measure.name
        for measure in scorer.measures
        if measure.family.formula is density
        or (by_coverage_alone and measure.family.formula not in (coverage, abstains))
    ]


def _stored(path: Any, name: str | None, scorer: PassageScorer, others: Sequence[Side]) -> Side:
    if not isinstance(path, Path):
        raise InputError("a run of passages must be a file.", "Give the run.jsonl that an earlier run saved.")
    side = Side(PassageTally(unique_name(name or path.name, [one.tally.name for one in others]), scorer), path)
    for n, record in _by_question(path, scorer):
        if isinstance(record, Ending):
            side.known_faults = record.faults
        elif record.more and not scorer.is_filled_by(record.hits):
            raise too_shallow(path, record)
        else:
            side.tally.add(n, record)
    if not side.tally.seen.any():
        raise InputError(f"{path} has none of these questions.", "Give the questions that it was saved with.")
    unasked = Failure(UNASKED, f"{path} lacks this question. Save that run again to have it compared.")
    for n in (~side.tally.seen).nonzero()[0].tolist():
        side.tally.add(n, PassageRecord(scorer.questions[n].query.text, failure=unasked))
    return side


def _too_many_added(added: Flags, baseline: str) -> list[Gate]:
    """A new question cannot have got worse. But if most are new, the comparison no longer speaks for the file."""
    message = f"{baseline} lacks {added.sum():,} of the {count(len(added), 'question')}, so save it again"
    return [Gate("in_baseline", Verdict.INCONCLUSIVE, message)] if added.mean() > 0.5 else []


def _by_question(path: Path, scorer: PassageScorer) -> Iterator[tuple[int, PassageRecord | Ending]]:
    """Yields each stored record with its question's position. They are matched by their text and parameters."""
    positions = defaultdict(list)
    for n, question in enumerate(scorer.questions):
        positions[question.query.text, question.query.params and digest(question.query.params)].append(n)
    for record in read_run(path):
        if isinstance(record, Ending):
            yield -1, record
        else:
            yield from (
                (n, record) for n in positions.pop((record.question, record.params and digest(record.params)), ())
            )


def _top_hits(scorer: PassageScorer, run: ScoredRun, positions: Sequence[int]) -> list[list[Ranked]]:
    assert isinstance(run, PassageRun)
    rankings: dict[int, list[Ranked]] = {n: [] for n in positions}
    for n, record in _by_question(run.path, scorer) if positions else ():
        if n in rankings and isinstance(record, PassageRecord):
            question = scorer.questions[n]
            relevant = scorer.credit(question, record.hits).relevant
            shown = zip(scorer.within_context(record.hits), relevant, strict=False)
            rankings[n] = [_marked(hit.id, text, question.answers, good) for (hit, text), good in shown]
    return list(rankings.values())


def _down_to_the_answer(ranking: Ranking) -> Ranking:
    first_right = next((rank for rank, hit in enumerate(ranking.hits, 1) if hit.good), 0)
    hits = ranking.hits[: max(TOP, first_right)]
    return Ranking(ranking.name, hits, left_out=len(ranking.hits) - len(hits))


def _marked(hit: str, text: str, answers: Sequence[str], is_relevant: bool) -> Ranked:
    """Returns a hit with the part of its text that holds an answer, or else with its start."""
    text = " ".join(text[:SEARCHABLE].split())
    spans = sorted(filter(None, (answer_in(text, answer) for answer in answers))) if is_relevant else []
    if not spans:
        return Ranked(hit, good=is_relevant, title=clip(text, 2 * _AROUND_AN_ANSWER))
    start, end = max(0, spans[0][0] - _AROUND_AN_ANSWER), max(end for _, end in spans) + _AROUND_AN_ANSWER
    excerpt = ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
    return Ranked(hit, good=True, title=excerpt, marked=[text[first:last] for first, last in spans])
