"""What a check adds on live data that has a corpus: the export's own checks, the weights, and the rows that lag."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from msgspec import structs

from searchproof.analysis.churn import Churn
from searchproof.analysis.pending import pending_findings, pending_rows
from searchproof.analysis.ranking import Entry
from searchproof.analysis.titles import Titles
from searchproof.analysis.weight_wording import WEIGHT_CHANGED
from searchproof.analysis.whole_export import VALUE_GONE, ExportCheck, check_export
from searchproof.config.contract import CheckSettings
from searchproof.core.gates import worst
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.core.search import Query
from searchproof.proofs.contract.diff.changes import ChangeKind
from searchproof.proofs.contract.diff.compare import State
from searchproof.proofs.contract.diff.replay import Checked
from searchproof.proofs.contract.diff.today import TodaysExport
from searchproof.proofs.contract.diff.withdrawn import WithdrawnHits
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.store.canonical import decode
from searchproof.proofs.contract.suites.cases import is_by_relevance, search_of
from searchproof.proofs.contract.weights.check import WeightsCheck, check_weights, with_weights_as_causes
from searchproof.proofs.contract.weights.store import read_weights

_OF_ORDER = (ChangeKind.REORDERED, ChangeKind.GAINED)


class LiveCheck:
    def __init__(self, settings: CheckSettings, churn: Churn) -> None:
        self._settings, self.churn = settings, churn
        self._recorded = read_weights(settings.dir)
        self._weights: list[WeightsCheck] = []
        self._pending: set[str] = set()
        self._recorded_hits: set[str] = set()
        self._withdrawn = WithdrawnHits(churn.is_kept)

    def note_recorded(self, case: bytes, page: Sequence[Entry]) -> None:
        self._recorded_hits.update(hit.id for hit in page)
        self._withdrawn.note(case, page)

    def today(self, suite: str) -> TodaysExport:
        return TodaysExport(self.churn, self._recorded.get(suite))

    def weigh(self, caller: Caller) -> None:
        if caller.suite.ranking:
            self._weights.append(check_weights(caller, self._recorded.get(caller.suite.name), self.churn))

    @property
    def is_weighed(self) -> bool:
        return any(check.gates for check in self._weights)

    @property
    def weights_moved(self) -> bool:
        return any(check.reweighing for check in self._weights)

    def allow_for_lag(self, records: Iterable[Checked]) -> None:
        """An engine may take a row out while it applies a new price."""
        gone = {hit for checked in records for hit in _unmatched(checked) if self.churn.has_changed(hit)}
        self._pending = pending_rows(gone, self._settings.max_pending)

    def but_for_the_data(self, checked: Checked) -> Checked:
        """Sets aside the rows that lag. And in an export that has shrunk much, every word has another weight."""
        waits = self._pending and (gone := _unmatched(checked)) and self._pending.issuperset(gone)
        is_an_order = checked.state is State.CHANGED and all(one.kind in _OF_ORDER for one in checked.changes)
        is_the_datas = waits or (is_an_order and self._has_shrunk)
        return Checked(checked.suite, checked.args, State.CHURNED) if is_the_datas else checked

    @cached_property
    def _export(self) -> ExportCheck:
        return check_export(self.churn, self._settings.max_retired, self._recorded_hits)

    @property
    def _has_shrunk(self) -> bool:
        return any(finding.kind == "export-shrank" for finding in self._export.findings)

    def added_to(self, report: Report, records: Iterable[Checked]) -> Report:
        gates, findings = [*self._export.gates], list(map(self._withdrawn.with_examples, self._export.findings))
        if self._recorded_hits and not self.is_weighed and not any(map(self.churn.is_steady, self._recorded_hits)):
            message = "no recorded hit is a row that the corpus still has with the same words, so none was compared"
            gates.append(Gate("steady", Verdict.INCONCLUSIVE, f"{message}. Check the ids, or record again"))
        report = with_weights_as_causes(report, self._weights)
        reordered, title_of = list(self._reordered_by_weights(records)), report.evidence.title_of

        def also_touches(finding: Finding) -> Iterator[Query]:
            if finding.kind == VALUE_GONE:
                yield from map(search_of, self._withdrawn.cases_showing(finding.ids))
            elif finding.kind == WEIGHT_CHANGED:
                yield from reordered

        evidence = replace(
            report.evidence,
            changes=self.churn.changes,
            has_changed=self.churn.has_changed,
            also_touches=also_touches,
            title_of=Titles(elsewhere=[title_of, self._withdrawn.titles.of]).of,
        )
        return structs.replace(
            report,
            verdict=worst([report.verdict, *(gate.verdict for gate in gates)]),
            gates=report.gates + gates,
            findings=[*findings, *report.findings, *pending_findings(self._pending, Titles(self.churn.corpus))],
            evidence=evidence,
        )

    def _reordered_by_weights(self, records: Iterable[Checked]) -> Iterator[Query]:
        """Yields the searches whose new order the data alone would have excused, and that a moved weight explains."""
        reweighing = next((check.reweighing for check in self._weights if check.reweighing), None)
        if reweighing is None:
            return
        for checked in records:
            if checked.state is State.CHURNED and checked.tops and is_by_relevance(decode(checked.args)):
                query, (before, after) = search_of(bytes(checked.args)), checked.tops
                steady = [hit.id for hit in before if self.churn.is_steady(hit.id)]
                if reweighing.explains(query, steady, [hit.id for hit in after]):
                    yield query


def _unmatched(checked: Checked) -> list[str]:
    """Returns the hits that no longer match, if nothing else has changed."""
    is_all = checked.state is State.CHANGED and all(change.kind is ChangeKind.UNMATCHED for change in checked.changes)
    return [hit for change in checked.changes for hit in change.gone] if is_all else []
