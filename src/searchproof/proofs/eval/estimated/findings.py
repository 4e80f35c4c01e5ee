"""What a comparison by estimates rests on, and what would decide one that is unclear."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from msgspec import structs

from searchproof.analysis.clicks import ClickModel, Grades
from searchproof.analysis.titles import Titles, with_titles
from searchproof.core.evidence import Cell, Column, Table
from searchproof.core.gates import nearly_all
from searchproof.core.report import Finding, Report
from searchproof.core.stats import SIGNIFICANCE
from searchproof.core.wording import clip, count, percent
from searchproof.proofs.eval.estimated.gaps import Gap, Rankings, differing_hits
from searchproof.proofs.eval.estimated.readings import ENOUGH_TO_COMPARE, overlap
from searchproof.proofs.eval.estimated.scoring import EstimatedScorer
from searchproof.proofs.eval.runs.compare import PairedDifference

_LISTED = 200
_USEFUL = 0.5
_PLACE_TOLD = 10


def position_bias(model: ClickModel) -> Finding:
    high, likely, low = (float(model.attention(power)[_PLACE_TOLD - 1]) for power in model.powers)
    how = (
        "Rows that were shown at several places measure that"
        if model.is_measured
        else "Too few rows were shown at several places to measure that, so it is assumed from how clicks fall"
    )
    message = (
        f"Clicks are corrected for position: place {_PLACE_TOLD} is taken to get {percent(likely)} of the first's "
        f"attention. {how}. A verdict is given only if it holds from {percent(low)} to {percent(high)}."
    )
    return Finding("position-bias", message, data={"measured": model.is_measured, "attention": [low, likely, high]})


def agreement(known: Grades, given: Grades, grader: str, source: str) -> Iterator[Finding]:
    both = overlap(known, given)
    if len(both) >= ENOUGH_TO_COMPARE and both.std(axis=0).all():
        correlation = float(np.asarray(np.corrcoef(both.T))[0, 1])
        message = f"On {count(len(both), 'hit')} that have both, {grader} and {source} agree with a "
        message += f"correlation of {correlation:.2f}."
        yield Finding("agreement", message, data={"hits": len(both), "correlation": correlation, "with": source})


def own_orders(rankings: Mapping[str, Rankings], given: Grades, grader: str) -> Iterator[Finding]:
    """A grader favours a ranking that it made itself, or that a model much like it made."""
    for name, side in rankings.items():
        graded = ([given[query][doc] for doc in docs if doc in given.get(query, ())] for query, docs in side.items())
        falls = [above > below for grades in graded for above, below in pairwise(grades) if above != below]
        if len(falls) >= ENOUGH_TO_COMPARE and nearly_all(sum(falls), len(falls)):
            message = (
                f"{name} is simply in the grader's own order: {grader} agrees with {sum(falls):,} of {len(falls):,} of "
                "its neighbouring pairs. A grader always favours such a side, so this does not show that it is better."
            )
            yield Finding("graders-own-order", message, data={"run": name, "pairs": len(falls), "agreed": sum(falls)})


def nothing_useful(
    run: Rankings, given: Grades, traffic: Mapping[str, float], texts: Mapping[str, str]
) -> Iterator[tuple[Finding, Table]]:
    """Only a search whose every hit was graded can be said to have found nothing."""
    best = {
        query: max((given.get(query, {}).get(doc, 1.0) for doc in docs), default=0.0) for query, docs in run.items()
    }
    useless = sorted((query for query in best if best[query] < _USEFUL), key=lambda query: -traffic[query])
    if not useless:
        return
    total = sum(traffic.values())
    share = sum(traffic[query] for query in useless) / total
    message = f"{count(len(useless), 'query')} found nothing useful, which is {percent(share)} of the searches."
    examples = [
        f'"{clip(texts[query], 80)}": {percent(traffic[query] / total)} of the searches' for query in useless[:5]
    ]
    rows: list[list[Cell]] = [[texts[query], traffic[query] / total, best[query]] for query in useless[:_LISTED]]
    columns: list[str | Column] = ["query", Column("of the searches", "share"), Column("best grade", "score")]
    finding = Finding("nothing-useful", message, useless, examples, {"queries": len(useless), "traffic": share})
    yield (
        with_titles(finding, texts.get),
        Table("Searches that found nothing useful", columns, rows, left_out=len(useless) - len(rows), detail=True),
    )


class Doubts:
    """Adds to a report how much of each change had a grade, and why a comparison is unclear."""

    def __init__(
        self, scorer: EstimatedScorer, traffic: Mapping[str, float], texts: Mapping[str, str], titles: Titles
    ) -> None:
        self._scorer, self._traffic, self._texts, self._titles = scorer, traffic, texts, titles

    def added_to(self, report: Report, differences: Sequence[PairedDifference]) -> Report:
        findings, tables, rankings = list[Finding](), list[Table](), self._scorer.rankings
        graded = self._scorer.readings[0].grades
        for name, first in {one.run.name: one for one in reversed(differences)}.items():
            differing = differing_hits([rankings[report.metrics["baseline"]], rankings[name]], self._traffic)
            unknown = [gap for gap in differing if gap.doc not in graded.get(gap.query, ())]
            change = sum(gap.weight for gap in differing)
            seen = 1 - sum(gap.weight for gap in unknown) / change if change else 1.0
            for entry in report.metrics["comparisons"][name].values():
                entry["seen"] = seen
            if first.significant or not change:
                continue
            if unknown:
                findings.append(self._ungraded(name, unknown, seen))
                tables.append(self._table(name, unknown, change))
            elif first.is_in_doubt and (first.may_be_a_loss or first.p_holm <= SIGNIFICANCE):
                message = (
                    f"Whether {name} is better depends on how much a place draws clicks, which the log does not show."
                )
                findings.append(Finding("position-decides", message, data={"run": name}))
        headline = report.headline
        if len(rankings) == 2 and differences and seen < 1:
            headline += f". The grades cover {percent(seen)} of the change"
        return structs.replace(
            report, headline=headline, findings=[*findings, *report.findings], tables=[*report.tables, *tables]
        )

    def _ungraded(self, run: str, unknown: Sequence[Gap], seen: float) -> Finding:
        message = (
            f"The grades cover {percent(seen)} of what {run} changes. The rest is {count(len(unknown), 'hit')} with no "
            "grade, such as those that were never shown, and their grades would decide it. Give --grader."
        )
        examples = [f'"{clip(self._texts[gap.query], 80)}": {self._titles.label(gap.doc)}' for gap in unknown[:3]]
        hits = [{"query": gap.query, "id": gap.doc} for gap in unknown[:_LISTED]]
        data = {"run": run, "seen": seen, "ungraded": len(unknown), "hits": hits}
        finding = Finding("ungraded-hits", message, list(dict.fromkeys(gap.doc for gap in unknown)), examples, data)
        return with_titles(finding, self._titles.of)

    def _table(self, run: str, unknown: Sequence[Gap], change: float) -> Table:
        rows: list[list[Cell]] = [
            [self._texts[gap.query], gap.doc, self._titles.of(gap.doc), gap.weight / change]
            for gap in unknown[:_LISTED]
        ]
        columns: list[str | Column] = ["query", "hit", "title", Column("of the change", "share")]
        title = f"The hits whose grades would decide about {run}"
        return Table(title, columns, rows, left_out=len(unknown) - len(rows), detail=True)
