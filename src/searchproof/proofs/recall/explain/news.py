"""Explains what has changed since a baseline. What the baseline already had is marked as known."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from searchproof.core.report import Finding
from searchproof.diagnosis.movers import Overtaking, what_rose
from searchproof.proofs.recall.baseline.changes import BaselineChanges
from searchproof.proofs.recall.explain.hints import hint_findings
from searchproof.proofs.recall.explain.misses import Misses, case_numbers
from searchproof.proofs.recall.explain.slices import slice_findings
from searchproof.proofs.recall.scoring import Miss

_ALWAYS_NEWS = ("error",)


def left_the_top(misses: Misses, changes: BaselineChanges, fresh: Sequence[int] = ()) -> Misses:
    """Returns the cases that a gate holds against the target, among those that could have been."""
    results = misses.results
    failing, is_fresh = changes.failing.copy(), np.arange(len(results.cases)) >= len(changes.baseline.cases)
    failing[list(fresh)] = True
    return misses.narrowed(failing, changes.guarded | is_fresh)


def with_news_first(
    usual: list[Finding], changes: BaselineChanges, misses: Misses, shown: Sequence[Finding]
) -> list[Finding]:
    """Returns the findings in the order for a run with a baseline, where a loss matters more than an old miss."""
    moved, lost = changes.findings(), left_the_top(misses, changes)
    worse = misses.narrowed(lost.mask | changes.fell, lost.answered)
    slices = slice_findings(lost, lost.mask, "lost case")
    hints = hint_findings(worse)
    known_hints = [hint for hint in hints if len(hint.ids) <= changes.baseline.findings.get(hint.kind, -1)]
    hints = [hint for hint in hints if hint not in known_hints]
    causes = [finding for finding in shown if not finding.data.get("known")]
    if not hints and (rose := risen_rows(worse, changes)):
        causes.append(rose)
    news = [
        moved.get("lost"),
        *causes[:1],
        *slices[:1],
        *hints,
        *causes[1:],
        *slices[1:],
        moved.get("flaky"),
        moved.get("fell"),
    ]
    told = {finding.kind for finding in (*hints, *causes)}
    covered = [finding.ids for finding in slices]
    old = [
        finding if finding.kind in _ALWAYS_NEWS else finding.as_known()
        for finding in usual
        if finding.kind not in told and not (finding.kind == "shared-trait" and finding.ids in covered)
    ]
    return list(filter(None, [*news, *old, moved.get("excused"), moved.get("gained")]))


def risen_rows(worse: Misses, changes: BaselineChanges) -> Finding | None:
    """Only a net loss is explained, since on live data a few cases fall every day."""
    results = worse.results
    if not (changes.lost.any() or changes.is_net_loss or changes.have_sunk):
        return None
    before = changes.baseline.ranks
    outranked = (n for n in worse.numbers.tolist() if results.causes[n] is Miss.OUTRANKED and results.cases[n].row)
    moves = [
        Overtaking(results.cases[n].query, str(results.cases[n].row), results.top_hits[n][0])
        for n in outranked
        if n < len(before) and before[n] == 1 and not (changes.live and results.at_best(n)[1].fair_rank == 1)
    ]
    rose = what_rose(moves, results.index.corpus)
    return rose and structs.replace(rose, cases=case_numbers(worse.numbers))
