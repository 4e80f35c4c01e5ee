"""Fits a suite's weights again, and says which have moved since the recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
from msgspec import structs

from searchproof.analysis.churn import Churn
from searchproof.analysis.features import FeatureReader
from searchproof.analysis.titles import Titles
from searchproof.analysis.weight_probes import words_of_rows
from searchproof.analysis.weight_wording import (
    WEIGHT_CHANGED,
    weight_finding,
    weights_chart,
    weights_metric,
    weights_table,
)
from searchproof.analysis.weights import (
    FOLLOWED,
    Fit,
    MovedWeight,
    RankedList,
    burial,
    fit_again,
    moved_weights,
    only_rows,
)
from searchproof.core.evidence import Table
from searchproof.core.gates import worst
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.core.search import Hit, Query
from searchproof.core.wording import count, listed, percent
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.weights.probes import ask_probes, probes_for
from searchproof.proofs.contract.weights.store import SuiteWeights

_MOST_UNANSWERED = 0.5  # of the probes
# Of the share of the hits that held their word. With fewer, the hits are wrong, and not their order.
_STILL_MATCHING = 0.5
# Of the hits that the probes had. A fit to fewer is of other rows, and its boosts differ for that reason alone.
_SAME_HITS = 0.8


@dataclass(frozen=True)
class WeightsCheck:
    fit: Fit | None = None
    gates: list[Gate] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    reweighing: "Reweighing | None" = None  # if a weight has moved
    before: Fit | None = None  # the control's


def check_weights(caller: Caller, recorded: SuiteWeights | None, churn: Churn, control: str = "") -> WeightsCheck:
    """`recorded` are the weights of the recording, or those of the named control."""
    suite, corpus = caller.suite.name, churn.corpus
    before = recorded.fit if recorded else None
    if recorded is None or before is None or not before.tells:
        return as_recorded(suite, recorded)
    probes, reader = [probe.encode() for probe in recorded.probes], FeatureReader(corpus, before.features)
    lists, unanswered = ask_probes(caller, probes, corpus)
    now = fit_again(before, reader, lists)
    if now is None or unanswered > _MOST_UNANSWERED * len(probes):
        statement = f"{suite}: too few of {count(len(probes), 'probe')} got hits to tell what the ranking follows"
        return WeightsCheck(gates=[Gate("weights", Verdict.INCONCLUSIVE, statement)])
    tables = [
        weights_table(now, before, suite=suite, sides=(control, caller.name) if control else ("recorded", "today"))
    ]
    if now.matching < _STILL_MATCHING * before.matching:
        held = f"{percent(now.matching)} of the hits for a word hold it, where {percent(before.matching)} did"
        return WeightsCheck(now, [Gate("weights", Verdict.FAIL, f"{suite}: {held}")], tables=tables)
    moved = _moved_whatever_the_rows(before, now, fit_again(before, reader, only_rows(lists, churn.is_steady)))
    if moved and now.hits < _SAME_HITS * before.hits:
        fewer = f"{suite}: its probes get {count(now.hits, 'hit')}, where they got {before.hits:,}"
        if not (moved := [one for one in moved if one.feature.kind == "match" and abs(one.now) < FOLLOWED]):
            return WeightsCheck(
                now, [Gate("weights", Verdict.FAIL, fewer, findings=("no-longer-matches",))], tables=tables
            )
    findings = [weight_finding(one, suite) for one in moved]
    if not moved:
        findings += _buried_groups(caller, probes, lists, before, churn)
    names = listed(finding.data["feature"] for finding in findings)
    statement = (
        f"{suite}: the weight of {names} has moved" if findings else f"{suite}: no weight of the ranking has moved"
    )
    gate = Gate("weights", Verdict.FAIL if findings else Verdict.PASS, statement, len(findings), 0)
    reweighing = Reweighing(reader, before, now) if moved else None
    return WeightsCheck(now, [gate.naming(WEIGHT_CHANGED)], findings, tables, reweighing)


def as_recorded(suite: str, recorded: SuiteWeights | None) -> WeightsCheck:
    """Returns what a recording says of a suite's weights, without asking again."""
    if recorded and recorded.fit and recorded.fit.tells:
        return WeightsCheck(recorded.fit, tables=[weights_table(recorded.fit, suite=suite)])
    return WeightsCheck(findings=[_unweighed(suite, recorded)])


def with_weights(report: Report, checks: Sequence[WeightsCheck]) -> Report:
    """A weight that has moved is the cause of what changed in the records, so it comes first."""
    gates = [gate for check in checks for gate in check.gates]
    findings = [finding for check in checks for finding in check.findings]
    moved = [finding for finding in findings if finding.kind == WEIGHT_CHANGED]
    tables = [table for check in checks for table in check.tables]
    fit = next((check.fit for check in checks if check.fit), None)
    return structs.replace(
        report,
        verdict=worst([report.verdict, *(gate.verdict for gate in gates)]),
        headline=report.headline + (f"; {count(len(moved), 'weight')} moved" if moved else ""),
        gates=report.gates + gates,
        metrics=report.metrics | {"weights": weights_metric(fit) if fit else {}},
        findings=[*moved, *report.findings, *(finding for finding in findings if finding not in moved)],
        tables=[*report.tables, *tables],
        charts=[*report.charts, *map(weights_chart, tables)],
    )


def with_weights_as_causes(report: Report, checks: Sequence[WeightsCheck]) -> Report:
    """For a check, whose report has evidence."""
    reweighing = next((check.reweighing for check in checks if check.reweighing), None)
    evidence = replace(report.evidence, undo={WEIGHT_CHANGED: reweighing.undo} if reweighing else {})
    return structs.replace(
        with_weights(report, [_with_its_cases(check, report) for check in checks]), evidence=evidence
    )


def _with_its_cases(check: WeightsCheck, report: Report) -> WeightsCheck:
    """A weight that has moved accounts for each record in which it lifts the hit that rose over the one that fell."""
    if check.reweighing is None:
        return check
    cases = {n: report.evidence.case(n) for finding in report.findings for n in finding.cases}
    swaps = {n: case for n, case in cases.items() if case and case.rows and case.rivals}
    own = [n for n, case in swaps.items() if check.reweighing.favours(case.query.text, case.rivals[0], case.rows[0])]
    return replace(check, findings=[structs.replace(finding, cases=own) for finding in check.findings])


def _unweighed(suite: str, recorded: SuiteWeights | None) -> Finding:
    if recorded is None:
        reason, why = "not-recorded", "the contract has no weights. Record it again to have them checked"
    elif recorded.fit is None:
        reason, why = "too-few-hits", "too few common words have several hits to tell what the ranking follows"
    else:
        explained = percent(max(0, recorded.fit.explained))
        reason, why = "explains-little", f"the export's columns explain only {explained} of the order of the hits"
    message = f"{suite}: {why}. Orders are compared by their recorded scores."
    return Finding("no-weights" if recorded else "not-recorded", message, data={"suite": suite, "reason": reason})


def _moved_whatever_the_rows(before: Fit, now: Fit, of_steady_rows: Fit | None) -> list[MovedWeight]:
    """Many new rows can shift a fit though the engine is the same. A weight that has moved shows without them too."""
    return moved_weights(before, now) if of_steady_rows is None or moved_weights(before, of_steady_rows) else []


def _buried_groups(
    caller: Caller, probes: Sequence[bytes], lists: list[RankedList], fit: Fit, churn: Churn
) -> Iterator[Finding]:
    """New and edited rows are too few to move a weight, so each group is held to the weights by itself."""
    for name, rows in churn.changes().items():
        further = [*{*probes_for(words_of_rows(churn.corpus, rows), probes, churn.corpus)}.difference(probes)]
        seen = [*lists, *ask_probes(caller, sorted(further), churn.corpus)[0]]
        if rows and (buried := burial(fit, churn.corpus, seen, set(rows))):
            message = (
                f"The {name} rows are buried: {len(buried.rows):,} of them rank below other rows that are no better in "
                f"anything that the ranking follows, in {buried.below:,} of {count(buried.pairs, 'pair')}. "
                f"Among the rest, {percent(buried.usual)} of such pairs are in that order. "
                f"{Titles(churn.corpus).naming(buried.rows)}"
            )
            data = {
                "feature": f"{name} rows",
                "before": 0.0,
                "now": round(buried.usual - buried.below / buried.pairs, 3),
            }
            yield Finding(WEIGHT_CHANGED, message, buried.rows, data=data | {"suite": caller.suite.name})


@dataclass(frozen=True)
class Reweighing:
    """What the weights that have moved did to an answer."""

    reader: FeatureReader
    before: Fit
    now: Fit

    def favours(self, query: str, risen: str, fallen: str) -> bool:
        """Returns whether today's weights, beside the recorded ones, lift the one row against the other."""
        if not {risen, fallen} <= self.reader.row_of.keys():
            return False
        lifts = self.reader.matrix(query, [risen, fallen]) @ (self.now.slopes - self.before.slopes)
        return bool(lifts[0] > lifts[1])

    def explains(self, query: Query, before: Sequence[str], after: Sequence[str]) -> bool:
        """Returns whether two hits have changed places, and the recorded weights would put them back."""
        undone = {hit.id: place for place, hit in enumerate(self.undo(query, list(map(Hit, after))))}
        then = {row: place for place, row in enumerate(before) if row in undone}
        pairs = combinations((row for row in after if row in then), 2)
        return any(then[upper] > then[lower] and undone[upper] > undone[lower] for upper, lower in pairs)

    def undo(self, query: Query, hits: Sequence[Hit]) -> list[Hit]:
        """Returns the hits in the order that the recorded weights would give them."""
        rows = [hit for hit in hits if hit.id in self.reader.row_of]
        features = self.reader.matrix(query.text, [hit.id for hit in rows])
        standings = -np.log(np.arange(1, len(rows) + 1)) + features @ (self.before.slopes - self.now.slopes)
        return [rows[place] for place in np.argsort(-standings, kind="stable")]
