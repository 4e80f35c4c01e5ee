"""Is today's export whole? Every proof on live data takes it for the truth, so each first holds it to the recording."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from searchproof.analysis.churn import Churn
from searchproof.analysis.corpus import index_of
from searchproof.analysis.snapshot import ID_BITS, CommonValue, count_labels
from searchproof.core.gates import SLACK
from searchproof.core.report import Finding, Gate, Verdict
from searchproof.core.wording import clip, count, listed, percent

VALUE_GONE = "value-gone"
_BY_CHANCE = 1e-6  # rows leave in families, so the true chance that all of a value's rows do is well above this


class ExportCheck(NamedTuple):
    gates: list[Gate]
    findings: list[Finding]


def check_export(churn: Churn, max_retired: float, named: Collection[str]) -> ExportCheck:
    """With no snapshot, the rows that the recording has `named` stand for that day's export."""
    if churn.then is None:
        left = sum(map(churn.is_kept, named))
        return check_size(left, len(named), "rows that the recording names", max_retired)
    gates, findings = check_size(churn.now.size, churn.then.size, "rows that it had at the recording", max_retired)
    # All the sentences of a document leave together, and that is no more than one row's leaving.
    if gone := [] if churn.corpus.source.by_sentence else list(_gone_values(churn)):
        labels = listed(f"{value.column} = {clip(value.value, 60)}" for value in gone)
        gates.append(Gate("values", Verdict.FAIL, f"no row is left with {labels}", len(gone), 0, (VALUE_GONE,)))
    removed = sorted(row for row in named if not churn.is_kept(row)) if gone else []
    holders = ([row for row in removed if churn.had_value(row, value)] for value in gone)
    return ExportCheck(gates, [*map(partial(_gone_finding, churn.then.size), gone, holders), *findings])


def check_size(left: int, before: int, what: str, max_retired: float) -> ExportCheck:
    """An export that has shrunk much is as likely to be broken as search is, so it leaves the verdict open."""
    shrunk = max(0.0, 1 - left / before) if before else 0.0
    statement = f"the export has {left:,} of the {before:,} {what}, and may lose {max_retired * 100:g}% at most"
    if shrunk <= max_retired + SLACK and shrunk < 1:
        return ExportCheck([Gate("max_retired", Verdict.PASS, statement, shrunk, max_retired)], [])
    message = f"The export has shrunk by {percent(shrunk)}: it has {left:,} of the {before:,} {what}."
    finding = Finding("export-shrank", message, data={"share": shrunk, "before": before, "now": left})
    gate = Gate("max_retired", Verdict.INCONCLUSIVE, statement, shrunk, max_retired, (finding.kind,))
    return ExportCheck([gate], [finding])


def _gone_values(churn: Churn) -> Iterator[CommonValue]:
    """A value whose rows are still there, under another value, was only renamed."""
    assert churn.then
    corpus, values = churn.corpus, churn.then.values
    columns = filter(None, map(corpus.column, {value.column for value in values}))
    present = {column.name: count_labels(column.written) for column in columns}
    absent = [value for value in values if value.value not in present.get(value.column, ())]
    if not absent:
        return
    ids, leaving = index_of(corpus).id_hashes >> (32 - ID_BITS), churn.counts()["removed"] / churn.then.size
    for value in sorted(absent, key=lambda value: -value.rows):
        if np.isin(value.witnesses, ids).mean() < 0.5 and leaving**value.rows < _BY_CHANCE:
            yield value


def _gone_finding(size: int, value: CommonValue, rows: list[str]) -> Finding:
    message = (
        f"Every row with {value.column} = {clip(value.value, 60)} is missing from the export. "
        f"It had {count(value.rows, 'row')} at the recording, {percent(value.rows / size)} of all."
    )
    data = {"column": value.column, "value": value.value, "rows": value.rows, "cases": value.rows}
    return Finding(VALUE_GONE, message, rows, data=data)
