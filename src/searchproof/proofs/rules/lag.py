"""`max_pending`: a violation by a row that has changed of late is held back, until all such rows have been counted."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from searchproof.analysis.churn import Churn, recorded_snapshot
from searchproof.analysis.pending import pending_findings, pending_rows
from searchproof.analysis.snapshot import snapshot_in
from searchproof.analysis.titles import Titles
from searchproof.config.built_in_rules import BUILT_IN
from searchproof.config.rules import RulesSettings
from searchproof.core.report import Finding
from searchproof.files.corpus import Corpus
from searchproof.proofs.rules.tally import RuleTally, Tallies

_EXPECTATIONS = ("include", "sorted_by")  # those that such a row can break


class IndexLag:
    def __init__(self, settings: RulesSettings, corpus: Corpus | None, tallies: Tallies) -> None:
        self._settings, self._corpus, self._tallies = settings, corpus, tallies

    @cached_property
    def churn(self) -> Churn | None:
        """The rules have no recording of their own, so they read the snapshot of any other proof's."""
        settings = self._settings
        if not (settings.live and self._corpus):
            return None
        stored = filter(None, (snapshot_in(Path(path)) for path in settings.stored_by_others))
        snapshot = recorded_snapshot(settings.recording) or next(stored, None)
        return Churn(self._corpus, snapshot) if snapshot else None

    def allow_for(self) -> list[Finding]:
        """Call it before any answer is checked. Returns a warning if it is not known which rows have changed."""
        settings = self._settings
        if not (settings.max_pending and settings.live and self._corpus):
            return []
        if self.churn is None:
            message = "max_pending allows for nothing, since no recording says which rows have changed."
            return [] if settings.control else [Finding("not-recorded", message)]
        for tally in filter(_may_lag, self._tallies.values()):
            tally.may_be_pending = self.churn.has_changed
        return []

    def settle(self, titles: Titles) -> Iterator[Finding]:
        """Counts what was held back, unless the rows are few enough. Returns the finding that then names them."""
        held = [(tally, violation) for tally in self._tallies.values() for violation in tally.held]
        pending = pending_rows({str(violation.hit) for _, violation in held}, self._settings.max_pending)
        for tally, violation in () if pending else held:
            tally.count(violation)
        return pending_findings(pending, titles)


def _may_lag(tally: RuleTally) -> bool:
    if tally.name in BUILT_IN:
        return BUILT_IN[tally.name].may_lag
    return tally.condition is not None or tally.name in _EXPECTATIONS
