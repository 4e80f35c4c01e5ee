"""A baseline that is filled in as the run goes, from the control's answer to each case."""

from array import array
from pathlib import Path

from msgspec import structs

from searchproof.analysis.matching import TOP
from searchproof.proofs.recall.baseline.file import Baseline, Stamp
from searchproof.proofs.recall.collect import CaseRecord
from searchproof.proofs.recall.scoring import UNKNOWN, Results


class ControlBaseline:
    """A case is guarded only for as long as the control has it in the top three on every try."""

    def __init__(self, name: str, stamp: Stamp, results: Results) -> None:
        """`results` are still empty, and get the control's first answer to each case."""
        self.results, size = results, len(results.cases)
        self.guarded, self.tied, self._flaky = bytearray(size), bytearray(size), bytearray(size)
        self._ranks = array("i", [UNKNOWN]) * size
        stamp, cases = structs.replace(stamp, target=name), list(results.cases)
        self.baseline = Baseline(Path(), stamp, cases, self._ranks, self.tied, self._flaky, None, None, {}, True)

    def note(self, record: CaseRecord) -> None:
        n, rank = record.n, self.results.matcher.rank(record.case, record.hits)
        if record.failure:
            return
        if self._ranks[n] == UNKNOWN:
            self.results.add(record)
            self._ranks[n], self.guarded[n], self.tied[n] = rank, 0 < rank <= TOP, record.standing.tied
        elif self.guarded[n] and not 0 < rank <= TOP:
            self._ranks[n], self.guarded[n], self._flaky[n] = rank, False, True
