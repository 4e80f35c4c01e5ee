"""On live data, a case follows its row to another id. One whose row has left, or has other words, is retired."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from searchproof.analysis.churn import Churn
from searchproof.analysis.corpus import CorpusIndex, words_key
from searchproof.analysis.whole_export import ExportCheck, check_export
from searchproof.core.report import Finding
from searchproof.core.wording import count
from searchproof.core.words import phrase
from searchproof.proofs.recall.baseline.file import Baseline
from searchproof.proofs.recall.cases.case import Case

GONE, REWORDED, LEFT_OUT = "gone", "reworded", "left_out"


@dataclass(frozen=True)
class Retirement:
    baseline: Baseline  # with every case
    reasons: dict[int, str]  # by case number

    def what_is_left(self) -> Baseline:
        return self.baseline.keeping([n for n in range(len(self.baseline.cases)) if n not in self.reasons])

    def of_the_export(self, churn: Churn, max_retired: float) -> ExportCheck:
        return check_export(churn, max_retired, {case.row for case in self.baseline.cases if case.row})

    def findings(self) -> list[Finding]:
        if not self.reasons:
            return []
        tally = Counter(self.reasons.values())
        return [
            Finding(
                "retired",
                f"{count(len(self.reasons), 'case')} retired: the row is gone for {tally[GONE]:,}, "
                f"reworded for {tally[REWORDED]:,}, and left out by --where for {tally[LEFT_OUT]:,}.",
                list(dict.fromkeys(self.baseline.cases[n].name for n in self.reasons)),
                data={"cases": len(self.reasons)} | {name: tally[name] for name in (GONE, REWORDED, LEFT_OUT)},
            )
        ]


def retire(baseline: Baseline, index: CorpusIndex, churn: Churn) -> Retirement:
    moved = {n: row for n, case in enumerate(baseline.cases) if (row := _moved_to(case, index, churn))}
    cases = [_in_row(case, moved[n], index) if n in moved else case for n, case in enumerate(baseline.cases)]
    baseline = replace(baseline, cases=cases)
    reasons = changed_rows(baseline.cases, index)
    rowless = {n: case.text for n, case in enumerate(baseline.cases) if case.row is None and case.text}
    holders = index.count_holders(rowless.values())
    reasons |= {n: GONE for n, text in rowless.items() if not holders[words_key(text)]}
    for n, case in enumerate(baseline.cases):
        if case.row is None or n in reasons:
            continue
        if not churn.is_kept(case.row):
            reasons[n] = LEFT_OUT
        elif churn.is_reworded(case.row) and n not in moved:
            reasons[n] = REWORDED
    return Retirement(baseline, dict(sorted(reasons.items())))


def _moved_to(case: Case, index: CorpusIndex, churn: Churn) -> str | None:
    if case.row is None or churn.then:
        return case.row and churn.moved_to(case.row)
    if case.part or not case.text or index.text_of(case.row) == case.text:
        return None
    key = words_key(case.text)
    holders = [index.ids[row] for row in index.rows_with(key)] if index.has_words(key) else []
    return None if case.row in holders else min(holders, default=None)


def _in_row(case: Case, row: str, index: CorpusIndex) -> Case:
    """A case that takes its text from the corpus has that of whatever row now stands under its old id."""
    if case.query == (index.text_of(case.row) or ""):
        return Case(index.text_of(row) or "", row, index.text_of(row))
    return structs.replace(case, row=row)


def changed_rows(cases: Sequence[Case], index: CorpusIndex) -> dict[int, str]:
    """Returns the cases whose row is gone, or no longer has the words that they want."""
    reasons = {}
    for n, case in enumerate(cases):
        text = index.text_of(case.row)
        if text is None:
            if case.row and index.corpus:
                reasons[n] = GONE
        elif case.text and case.text != text:
            wanted, present = phrase(case.text), phrase(text)
            if wanted not in present or (wanted != present and not case.part):
                reasons[n] = REWORDED
    return reasons
