"""Each row's score for its own text, in a round trip. It shows faults of an embedding that no rank does."""

from contextlib import suppress
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from searchproof.core.report import Finding, Gate, Verdict
from searchproof.core.rng import evenly
from searchproof.core.search import Hit, Query
from searchproof.core.stats import is_more_often, percentile
from searchproof.diagnosis.embedding import ALIKE, MOST, OF_EMBEDDING, SAMPLED, Indexed, OwnText, look_like_similarities
from searchproof.diagnosis.experiments import Experiments, NoMoreExperiments
from searchproof.diagnosis.slices import Mask
from searchproof.files.sanitize import csv_text
from searchproof.files.writing import write_text
from searchproof.proofs.recall.baseline.file import Baseline
from searchproof.proofs.recall.explain.misses import case_numbers
from searchproof.proofs.recall.scoring import Results

_LOOKED_FOR = 100  # rows, 200 deep; so many answers hold most rows that a small index has


def own_score_metrics(results: Results, out: Path) -> dict[str, Any]:
    """Writes each row's score to a file, and returns their summary. A target with no scores has none."""
    scores = np.asarray(results.own_scores)
    found = _scored(results) & results.within(results.k)
    if not found.any():
        return {}
    cells = zip(results.cases, scores.astype(float).round(6).tolist(), found.tolist(), strict=True)
    rows = ((case.row, score if is_found else None) for case, score, is_found in cells)
    write_text(path := out / "own-scores.csv", csv_text(chain([("id", "own_score")], rows)))
    own = scores[found]
    figures = {"median": percentile(own, 50), "p5": percentile(own, 5), "min": float(own.min())}
    return {"own_score": {"rows": len(own), **figures, "file": str(path)}}


def own_text_faults(results: Results, experiments: Experiments, baseline: Baseline | None) -> list[Finding]:
    """The experiments are made only if the ranks or the scores give a reason."""
    cases, matcher = results.cases, results.matcher
    number_of = {}

    def passage(n: int) -> Indexed:
        number_of[cases[n].name] = n
        return Indexed(cases[n].name, cases[n].query, cases[n].params)

    def is_own(passage: Indexed, hit: Hit) -> bool:
        case = cases[number_of[passage.id]]
        return matcher.rank(case, matcher.read(case, [hit])) == 1

    own_text, beaten = OwnText(experiments, is_own), np.flatnonzero(results.answered & ~results.within(1))
    if len(beaten) >= MOST * len(cases) and (fault := own_text.backwards([*map(passage, evenly(beaten, SAMPLED))])):
        return [structs.replace(fault, cases=case_numbers(beaten))]
    scored = np.flatnonzero(_scored(results) & np.fromiter((not case.part for case in cases), np.bool_))
    scores = np.asarray(results.own_scores)[scored]
    if not (scores < ALIKE).any() or not look_like_similarities(scores.tolist()):
        return []
    there = _rows_that_are_there(results, experiments, scored[scores < ALIKE].tolist())
    pairs = zip(scored.tolist(), scores.tolist(), strict=True)
    by_passage = {passage(n): score for n, score in pairs if score >= ALIKE or n in there}
    fault = own_text.of_embedding([one for one, score in by_passage.items() if score < ALIKE], by_passage)
    if fault is None:
        return []
    if baseline and not _is_new(fault, len(cases), baseline):
        fault = fault.as_known()
    return [structs.replace(fault, cases=case_numbers([number_of[name] for name in fault.ids]))]


def _rows_that_are_there(results: Results, experiments: Experiments, numbers: list[int]) -> set[int]:
    """Returns the cases whose row some answer has held. A row that is not indexed has a low best score too."""
    cases, index = results.cases, results.index
    seen = set(compress(index.ids, results.checks.returned))
    with suppress(NoMoreExperiments):
        for n in evenly([n for n in numbers if not results.ranks[n] and cases[n].row not in seen], _LOOKED_FOR):
            answer, _ = experiments.ask_deeply(Query(cases[n].query, results.k, cases[n].params))
            seen.update(hit.id for hit in answer.hits)
    return {n for n in numbers if results.ranks[n] or cases[n].row in seen}


def own_score_gates(shown: list[Finding]) -> list[Gate]:
    """A fault of the embedding that the baseline did not have fails, although each row may still come first."""
    return [
        Gate(
            "own_score",
            Verdict.FAIL,
            f"{len(fault.ids):,} rows no longer match their own text as the baseline's did",
            findings=(fault.kind,),
        )
        for fault in shown
        if fault.kind in OF_EMBEDDING and not fault.data.get("known")
    ]


def _is_new(fault: Finding, cases: int, baseline: Baseline) -> bool:
    if baseline.flaky is None:  # its format kept no findings
        return False
    then = sum(baseline.findings.get(kind, 0) for kind in OF_EMBEDDING)
    return is_more_often(len(fault.ids), cases, min(then, len(baseline.cases)), len(baseline.cases))


def _scored(results: Results) -> Mask:
    return np.asarray(np.isfinite(results.own_scores), np.bool_)
