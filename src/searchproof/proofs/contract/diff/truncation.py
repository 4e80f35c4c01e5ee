"""Finds rankings that only lost their last hits. Several of them together show a cap, or a minimum score."""

import math
from collections import Counter
from collections.abc import Sequence

from searchproof.analysis.ranking import Entry
from searchproof.core.report import Finding
from searchproof.core.wording import count
from searchproof.proofs.contract.diff.changes import Truncation

_FEWEST = 3


def truncation_of(old: Sequence[Entry], new: Sequence[Entry]) -> Truncation | None:
    """Returns where the ranking was cut, or None if anything else happened to it."""
    if len(new) >= len(old) or not {entry.key for entry in new} <= {entry.key for entry in old}:
        return None
    # Which of several ties is left may differ, so ranks are compared by their scores where there are any.
    if any(a.key != b.key and (a.score is None or a.score != b.score) for a, b in zip(old, new, strict=False)):
        return None
    return Truncation(len(new), new[-1].score if new else None, old[len(new)].score)


class Truncations:
    """Collects the truncated rankings of one suite."""

    def __init__(self) -> None:
        self.lengths: Counter[int] = Counter()
        self._cases: list[int] = []
        self._lowest_kept, self._highest_gone = math.inf, -math.inf

    def add(self, cut: Truncation, case: int) -> None:
        self._cases.append(case)
        self.lengths[cut.length] += 1
        self._lowest_kept = min(self._lowest_kept, math.inf if cut.last_kept is None else cut.last_kept)
        self._highest_gone = max(self._highest_gone, math.inf if cut.first_gone is None else cut.first_gone)

    def finding(self, suite: str, changed: int) -> Finding | None:
        """Returns a finding if truncation at one length, or at one score, explains all the `changed` records."""
        if self.lengths.total() < max(_FEWEST, changed) or not any(self.lengths):
            return None
        if len(self.lengths) == 1:
            [length] = self.lengths
            message = f"{suite}: every changed list stops after {count(length, 'hit')}."
            return Finding(
                "cut-short", message, data={"suite": suite, "hint": "length-cap", "length": length}, cases=self._cases
            )
        if self._highest_gone < self._lowest_kept < math.inf:
            message = (
                f"{suite}: the hits that are gone scored at most {self._highest_gone:.4g}, and those left in the same "
                f"lists at least {self._lowest_kept:.4g}."
            )
            scores = {"highest_gone": self._highest_gone, "lowest_kept": self._lowest_kept}
            return Finding(
                "cut-short", message, data={"suite": suite, "hint": "minimum-score"} | scores, cases=self._cases
            )
        return None
