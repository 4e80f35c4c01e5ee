"""What a check adds on live data that has a corpus: the export's own checks, the weights, and the rows that lag."""

from collections.abc import Iterable
from dataclasses import replace

from msgspec import structs

from searchproof.analysis.churn import Churn
from searchproof.analysis.pending import pending_findings, pending_rows
from searchproof.analysis.weight_wording import WEIGHT_CHANGED
from searchproof.analysis.whole_export import check_export
from searchproof.config.contract import CheckSettings
from searchproof.core.gates import worst
from searchproof.core.report import Gate, Report, Verdict
from searchproof.proofs.contract.diff.changes import ChangeKind
from searchproof.proofs.contract.diff.compare import State
from searchproof.proofs.contract.diff.replay import Checked
from searchproof.proofs.contract.diff.today import TodaysExport
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.weights.check import WeightsCheck, check_weights, with_weights
from searchproof.proofs.contract.weights.store import read_weights


class LiveCheck:
    def __init__(self, settings: CheckSettings, churn: Churn) -> None:
        self._settings, self.churn = settings, churn
        self._recorded = read_weights(settings.dir)
        self._weights: list[WeightsCheck] = []
        self._pending: set[str] = set()
        self.recorded_hits: set[str] = set()

    def today(self, suite: str) -> TodaysExport:
        return TodaysExport(self.churn, self._recorded.get(suite))

    def weigh(self, caller: Caller) -> None:
        if caller.suite.ranking:
            self._weights.append(check_weights(caller, self._recorded.get(caller.suite.name), self.churn))

    @property
    def is_weighed(self) -> bool:
        return any(check.gates for check in self._weights)

    def allow_for_lag(self, records: Iterable[Checked]) -> None:
        """An engine may take a row out while it applies a new price."""
        gone = {hit for checked in records for hit in _unmatched(checked) if self.churn.has_changed(hit)}
        self._pending = pending_rows(gone, self._settings.max_pending)

    def but_for_lag(self, checked: Checked) -> Checked:
        waits = self._pending and (gone := _unmatched(checked)) and self._pending.issuperset(gone)
        return Checked(checked.suite, checked.args, State.CHURNED) if waits else checked

    def added_to(self, report: Report) -> Report:
        gates, findings = check_export(self.churn, self._settings.max_retired, self.recorded_hits)
        if self.recorded_hits and not self.is_weighed and not any(map(self.churn.is_steady, self.recorded_hits)):
            message = "no recorded hit is a row that the corpus still has with the same words, so none was compared"
            gates.append(Gate("steady", Verdict.INCONCLUSIVE, f"{message}. Check the ids, or record again"))
        weighed = [_with_its_cases(check, report) for check in self._weights]
        reweighing = next((check.reweighing for check in weighed if check.reweighing), None)
        undo = {WEIGHT_CHANGED: reweighing.undo} if reweighing else {}
        report = with_weights(report, weighed)
        return structs.replace(
            report,
            verdict=worst([report.verdict, *(gate.verdict for gate in gates)]),
            gates=report.gates + gates,
            findings=[*findings, *report.findings, *pending_findings(self._pending)],
            evidence=replace(report.evidence, undo=undo, changes=self.churn.changes),
        )


def _with_its_cases(check: WeightsCheck, report: Report) -> WeightsCheck:
    """A weight that has moved accounts for each record in which it lifts the hit that rose over the one that fell."""
    if check.reweighing is None:
        return check
    cases = {n: report.evidence.case(n) for finding in report.findings for n in finding.cases}
    swaps = {n: case for n, case in cases.items() if case and case.rows and case.rivals}
    own = [n for n, case in swaps.items() if check.reweighing.favours(case.query.text, case.rivals[0], case.rows[0])]
    return replace(check, findings=[structs.replace(finding, cases=own) for finding in check.findings])


def _unmatched(checked: Checked) -> list[str]:
    """Returns the hits that no longer match, if nothing else has changed."""
    is_all = checked.state is State.CHANGED and all(change.kind is ChangeKind.UNMATCHED for change in checked.changes)
    return [hit for change in checked.changes for hit in change.gone] if is_all else []
