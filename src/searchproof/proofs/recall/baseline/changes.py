"""Before and after: the cases lost and gained since a baseline."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import structs

from searchproof.core.evidence import Cell, Table
from searchproof.core.gates import ceiling_gate
from searchproof.core.report import Finding, Gate, Verdict
from searchproof.core.rng import evenly
from searchproof.core.stats import SIGNIFICANCE, sign_p_value
from searchproof.core.wording import clip, count, listed
from searchproof.core.words import phrase
from searchproof.diagnosis.slices import Mask, Numbers
from searchproof.proofs.recall.baseline.file import Baseline, Stamp, guards_too_little
from searchproof.proofs.recall.cases.case import TOP
from searchproof.proofs.recall.explain.quoting import EXAMPLES, example, place, rank_label, wanted_text
from searchproof.proofs.recall.scoring import UNKNOWN, Results

_ROWS_SHOWN = 500  # of each kind of change


@dataclass(frozen=True)
class Changes:
    baseline: Baseline
    results: Results
    lost: Mask
    gained: Mask
    fell: Mask  # lower than it was, but still in the top three
    in_doubt: int  # were in the top three, and now have no whole answer

    @property
    def p_value(self) -> float:
        return sign_p_value(int(self.gained.sum()), int(self.lost.sum()))

    def metrics(self) -> dict[str, Any]:
        return {kind: len(group) for kind, group in self._groups().items()} | {"p_value": self.p_value}

    def gate(self, most: int) -> Gate:
        lost, path = int(self.lost.sum()), self.baseline.path
        statement = f"{count(lost, 'case')} lost against {path}; the most allowed is {most:,}"
        unknown = count(self.in_doubt, "case")
        gate = ceiling_gate("max_lost", statement, most, observed=lost, at_worst=lost + self.in_doubt, unknown=unknown)
        if gate.verdict is Verdict.PASS and guards_too_little(self.baseline.ranks):
            message = f"hardly a case of {path} was in the top three, so hardly any could be lost; save it again"
            return structs.replace(gate, verdict=Verdict.INCONCLUSIVE, message=message)
        return gate

    def findings(self) -> dict[str, Finding]:
        groups = self._groups()
        lost, gained, fell = (count(len(group), "case") for group in groups.values())
        test = "more than" if self.p_value < SIGNIFICANCE else "no more than"
        paired = f"The net change is {test} chance explains (sign test, p = {self.p_value:.2g})."
        behaviors = self._lost_by_behavior()
        messages = {
            "lost": f"{lost} left the top three, and {len(groups['gained']):,} entered it. {paired}{behaviors}",
            "gained": f"{gained} entered the top three." + ("" if len(groups["lost"]) else f" {paired}"),
            "fell": f"{fell} fell within the top three.",
        }
        return {
            kind: Finding(kind, messages[kind], self.results.names(group), self._examples(group))
            for kind, group in groups.items()
            if len(group)
        }

    def tables(self) -> list[Table]:
        results, groups = self.results, self._groups()
        rows: list[list[Cell]] = [
            [
                kind,
                place(results, n),
                clip(results.cases[n].query, 300),
                clip(wanted_text(results, n), 300),
                rank_label(self.baseline.ranks[n]),
                rank_label(results.ranks[n]),
            ]
            for kind, group in groups.items()
            for n in evenly(group, _ROWS_SHOWN)
        ]
        columns = ["change", "where", "typed", "wanted", "before", "after"]
        left_out = sum(map(len, groups.values())) - len(rows)
        return [Table("Changes since the baseline", columns, rows, left_out=left_out, detail=True)] if rows else []

    def _lost_by_behavior(self) -> str:
        tally = Counter(name for n in np.flatnonzero(self.lost).tolist() for name in self.results.cases[n].behaviors)
        named = [f"{clip(name, 40)} ({times:,})" for name, times in tally.most_common()]
        return f" The lost, by behaviour: {listed(named)}." if tally else ""

    def _groups(self) -> dict[str, Numbers]:
        return {kind: np.flatnonzero(getattr(self, kind)) for kind in ("lost", "gained", "fell")}

    def _examples(self, group: Numbers) -> list[str]:
        was = self.baseline.ranks
        return [example(self.results, n, f", was {rank_label(was[n])}") for n in evenly(group, EXAMPLES)]


def compare(baseline: Baseline, results: Results) -> Changes:
    """A case on the third hit's score is neither lost nor gained: either order is right."""
    before, after = np.asarray(baseline.ranks), np.asarray(results.ranks)
    was_in, is_in = (before > 0) & (before <= TOP), results.within(TOP)
    return Changes(
        baseline,
        results,
        lost=was_in & ~is_in & results.answered & (np.asarray(results.tied) == 0),
        gained=is_in & ~was_in & (before != UNKNOWN) & (np.asarray(baseline.tied) == 0),
        fell=was_in & is_in & (after > before),
        in_doubt=int(((was_in | (before == UNKNOWN)) & ~results.answered).sum()),
    )


def corpus_change(baseline: Baseline, now: Stamp, results: Results) -> Finding | None:
    then, index = baseline.stamp, results.index
    if (then.dataset_sha256, then.text_field) == (now.dataset_sha256, now.text_field):
        return None
    gone, reworded = [], []
    for n, case in enumerate(results.cases):
        text = index.text_of(case.row)
        if text is None:
            gone += [n] if case.row and index.corpus else []
        elif case.text and case.text not in text and phrase(case.text) not in phrase(text):
            reworded.append(n)
    was, is_now = (f'SHA-256 {(each.dataset_sha256 or "none")[:12]}, "{each.text_field}"' for each in (then, now))
    return Finding(
        "corpus-changed",
        f"The corpus has changed since {baseline.path} was saved on {then.date[:10]} (was {was}; now {is_now}). "
        f"Of the replayed cases, {len(gone):,} want a row that is gone and {len(reworded):,} one that was reworded; "
        "new rows are not probed. Once the changes are understood, save the baseline again.",
        results.names(sorted(gone + reworded)),
    )
