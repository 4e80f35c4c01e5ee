"""The part of a report that compares the run with its baseline."""

from typing import Any, NamedTuple

import numpy as np

from searchproof.analysis.churn import Churn
from searchproof.analysis.pending import pending_findings, pending_rows
from searchproof.analysis.titles import Titles
from searchproof.core.gates import worst
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.proofs.recall.baseline.changes import BaselineChanges, compare, corpus_change
from searchproof.proofs.recall.baseline.file import Baseline, Stamp
from searchproof.proofs.recall.baseline.fresh import FreshRows
from searchproof.proofs.recall.baseline.retired import Retirement
from searchproof.proofs.recall.run import RecallRun

_NO_CORPUS = "With no --corpus, a row that was withdrawn cannot be told from one that was lost."


class SinceBaseline(NamedTuple):
    changes: BaselineChanges
    failing_fresh: list[int]
    gates: list[Gate]
    metrics: dict[str, Any]
    leading: list[Finding]  # these come before the findings about the cases, and the others after them
    trailing: list[Finding]


def since_baseline(run: RecallRun, baseline: Baseline) -> SinceBaseline:
    settings, results, churn, retirement = run.settings, run.results, run.churn, run.retirement
    changes = compare(baseline, results, live=run.data_has_changed, share_changed=churn.share_changed if churn else 0)
    recorded = retirement.baseline if retirement else baseline
    fresh = FreshRows(results, recorded.ranks, run.fresh, run.absent, run.criteria.types_own_text)
    pending = _pending(run, [*np.flatnonzero(changes.lost).tolist(), *fresh.failing()])
    changes, changed = changes.but_for(pending), corpus_change(baseline, run.stamp, results)
    gates, leading = changes.gates(settings), list[Finding]()
    trailing = list(pending_findings(pending, Titles(results.index.corpus)))
    if churn and retirement:
        export = retirement.of_the_export(churn, settings.max_retired)
        gates, leading, trailing = gates + export.gates, export.findings, trailing + retirement.findings()
    elif settings.live:
        trailing.append(Finding("no-corpus", _NO_CORPUS))
    elif changed:
        leading.append(changed)
    for gate, finding in fresh.verdicts(pending):
        gates.append(gate)
        leading += filter(None, [finding])
    metrics = {"retired": len(retirement.reasons) if retirement else 0, "corpus_changed": changed is not None}
    failing = [n for n in fresh.failing() if results.cases[n].row not in pending]
    return SinceBaseline(changes, failing, gates, changes.metrics() | metrics, leading, trailing)


def _pending(run: RecallRun, failing: list[int]) -> set[str]:
    """A new row that is found, however low, has reached the index."""
    churn, results = run.churn, run.results
    if churn is None or not run.settings.max_pending:
        return set()
    new = set(churn.new)
    rows = {row for n in failing if (row := results.cases[n].row) and not (row in new and results.ranks[n])}
    return pending_rows(set(filter(churn.has_changed, rows)), run.settings.max_pending)


def nothing_left(stamp: Stamp, retirement: Retirement, churn: Churn, max_retired: float) -> Report:
    export = retirement.of_the_export(churn, max_retired)
    message = f"every case in {retirement.baseline.path} is retired, so none could be lost; save it again"
    gates = [Gate("max_lost", Verdict.INCONCLUSIVE, message), *export.gates]
    return Report(
        proof=stamp.proof,
        target=stamp.target,
        verdict=worst(gate.verdict for gate in gates),
        headline="Every case is retired, so none was asked",
        gates=gates,
        metrics=dict.fromkeys(("cases", "lost", "gained", "fell", "flaky", "excused"), 0)
        | {"retired": len(retirement.reasons)},
        findings=[*export.findings, *retirement.findings()],
    )
