"""What a comparison by estimates rests on, and what would decide one that is unclear."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from msgspec import structs

from searchproof.analysis.clicks import ClickModel, Grades
from searchproof.analysis.titles import Titles, with_titles
from searchproof.core.evidence import Cell, Column, Table
from searchproof.core.gates import nearly_all
from searchproof.core.report import Finding, Report
from searchproof.core.wording import clip, count, percent
from searchproof.proofs.eval.estimated.gaps import Gap, Rankings, differing_hits
from searchproof.proofs.eval.estimated.readings import ENOUGH_TO_COMPARE, overlap
from searchproof.proofs.eval.estimated.scoring import EstimatedScorer
from searchproof.proofs.eval.runs.compare import PairedDifference

_LISTED = 200
_USEFUL = 0.5  # of a grader's scale: between "only related" and "partly"
_PLACE_TOLD = 10  # the end of the usual page
_SMALL_MODEL = "cross-encoder:cross-encoder/ms-marco-MiniLM-L6-v2"


def position_bias(model: ClickModel) -> Finding:
    high, likely, low = (float(model.attention(power)[_PLACE_TOLD - 1]) for power in model.powers)
    message = (
        f"Clicks are corrected for position: place {_PLACE_TOLD} gets {percent(low)} to {percent(high)} of the first's "
        f"attention, {'as the log shows' if model.is_measured else 'it is assumed'}. A verdict must hold at both ends."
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


@dataclass(frozen=True)
class Doubts:
    """Adds to a report how much of each change had a grade, and why a comparison is unclear."""

    scorer: EstimatedScorer
    traffic: Mapping[str, float]
    texts: Mapping[str, str]
    titles: Titles
    has_a_grader: bool

    def added_to(self, report: Report, differences: Sequence[PairedDifference]) -> Report:
        findings, tables, headline = list[Finding](), list[Table](), report.headline
        rankings, graded = self.scorer.rankings, self.scorer.readings[0].grades
        for name in dict.fromkeys(one.run.name for one in differences):
            differing = differing_hits([rankings[report.metrics["baseline"]], rankings[name]], self.traffic)
            unknown = [gap for gap in differing if gap.doc not in graded.get(gap.query, ())]
            change = sum(gap.weight for gap in differing)
            seen = 1 - sum(gap.weight for gap in unknown) / change if change else 1.0
            for entry in report.metrics["comparisons"][name].values():
                entry["seen"] = seen
            if len(rankings) == 2 and unknown:
                headline += f". The grades cover {percent(seen)} of the change"
            own = [one for one in differences if one.run.name == name]
            left_open = next((one for one in own if one.is_open), None)
            if unknown and (left_open or not own[0].significant):
                findings.append(self._ungraded(left_open or own[0], report.metrics["baseline"], unknown, seen))
                tables.append(self._table(name, unknown, change))
            elif left_open:
                message = f"Whether {name} is better depends on how much a place draws clicks, which the log hides."
                findings.append(Finding("position-decides", message, data={"run": name, "next": self._next_step}))
        return structs.replace(
            report, headline=headline, findings=[*findings, *report.findings], tables=[*report.tables, *tables]
        )

    @property
    def _next_step(self) -> str:
        if self.has_a_grader:
            return "Raise --max-grades if it is set, or try another --grader."
        return f"Add a grader to the same command, a model or human: searchproof eval ... --grader {_SMALL_MODEL}"

    def _ungraded(self, difference: PairedDifference, baseline: str, unknown: Sequence[Gap], seen: float) -> Finding:
        run, (worst, best) = difference.run.name, self._bounds(difference, baseline)
        message = (
            f"{run} moves {count(len(unknown), 'hit')} with no grade. By what those are worth, "
            f"{difference.measure.name} may change by anything from {worst:+.4f} to {best:+.4f}."
        )
        examples = [f'"{clip(self.texts[gap.query], 80)}": {self.titles.label(gap.doc)}' for gap in unknown[:3]]
        hits = [{"query": gap.query, "id": gap.doc} for gap in unknown[:_LISTED]]
        data = {"run": run, "seen": seen, "ungraded": len(unknown), "hits": hits, "bounds": [worst, best]}
        ids = list(dict.fromkeys(gap.doc for gap in unknown))
        finding = Finding("ungraded-hits", message, ids, examples, data | {"next": self._next_step})
        return with_titles(finding, self.titles.of)

    def _bounds(self, difference: PairedDifference, baseline: str) -> tuple[float, float]:
        means = [
            difference.with_deltas(extreme).mean
            for favour in (-1, 1)
            for extreme in self.scorer.extremes(difference.measure, difference.run.name, baseline, favour)
        ]
        return min(means), max(means)

    def _table(self, run: str, unknown: Sequence[Gap], change: float) -> Table:
        rows: list[list[Cell]] = [
            [self.texts[gap.query], gap.doc, self.titles.of(gap.doc), gap.weight / change] for gap in unknown[:_LISTED]
        ]
        columns: list[str | Column] = ["query", "hit", "title", Column("of the change", "share")]
        title = f"The hits whose grades would decide about {run}"
        return Table(title, columns, rows, left_out=len(unknown) - len(rows), detail=True)
