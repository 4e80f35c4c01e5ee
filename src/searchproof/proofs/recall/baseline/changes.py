"""Compares a run with its baseline, and reports the cases that were lost or gained."""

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
from searchproof.proofs.recall.explain.quoting import EXAMPLES, example, location, rank_label, wanted_text
from searchproof.proofs.recall.scoring import UNKNOWN, Results

_MOST_ROWS = 500  # in the table, for each kind of change
_MOST_BEHAVIORS = 20  # in a finding's data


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
        """Returns a finding for each kind of change that occurred, by kind."""
        groups = self._groups()
        lost, gained, fell = (len(groups[kind]) for kind in ("lost", "gained", "fell"))
        comparison = "more than" if self.p_value < SIGNIFICANCE else "no more than"
        sign_test = f"The net change is {comparison} chance explains (sign test, p = {self.p_value:.2g})."
        findings = {}
        if lost:
            message = f"{count(lost, 'case')} left the top three, and {gained:,} entered it. {sign_test}"
            data: dict[str, Any] = {"gained": gained, "p_value": self.p_value}
            if behaviors := Counter(name for n in groups["lost"].tolist() for name in self.results.cases[n].behaviors):
                labels = [f"{clip(name, 40)} ({times:,})" for name, times in behaviors.most_common()]
                message += f" The lost, by behaviour: {listed(labels)}."
                data["by_behavior"] = dict(behaviors.most_common(_MOST_BEHAVIORS))
            findings["lost"] = self._finding("lost", message, data)
        if gained:
            message = f"{count(gained, 'case')} entered the top three."
            if not lost:
                message += f" {sign_test}"
            findings["gained"] = self._finding("gained", message, {"p_value": self.p_value})
        if fell:
            findings["fell"] = self._finding("fell", f"{count(fell, 'case')} fell within the top three.", {})
        return findings

    def tables(self) -> list[Table]:
        results, groups = self.results, self._groups()
        rows: list[list[Cell]] = [
            [
                kind,
                location(results, n),
                clip(results.cases[n].query, 300),
                clip(wanted_text(results, n), 300),
                rank_label(self.baseline.ranks[n]),
                rank_label(results.ranks[n]),
            ]
            for kind, group in groups.items()
            for n in evenly(group, _MOST_ROWS)
        ]
        columns = ["change", "where", "typed", "wanted", "before", "after"]
        left_out = sum(map(len, groups.values())) - len(rows)
        return [Table("Changes since the baseline", columns, rows, left_out=left_out, detail=True)] if rows else []

    def _groups(self) -> dict[str, Numbers]:
        masks = {"lost": self.lost, "gained": self.gained, "fell": self.fell}
        return {kind: np.flatnonzero(mask) for kind, mask in masks.items()}

    def _finding(self, kind: str, message: str, data: dict[str, Any]) -> Finding:
        group, before = self._groups()[kind], self.baseline.ranks
        examples = [example(self.results, n, f", was {rank_label(before[n])}") for n in evenly(group, EXAMPLES)]
        return Finding(kind, message, self.results.names(group), examples, {"cases": len(group), **data})


def compare(baseline: Baseline, results: Results) -> Changes:
    """Returns the changes. A case that ties with the third hit is neither lost nor gained."""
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
    """Returns a finding if the corpus, or its text field, is not the one that the baseline was saved with."""
    then, index = baseline.stamp, results.index
    if (then.dataset_sha256, then.text_field) == (now.dataset_sha256, now.text_field):
        return None
    gone, reworded = [], []
    for n, case in enumerate(results.cases):
        text = index.text_of(case.row)
        if text is None:
            if case.row and index.corpus:
                gone.append(n)
        elif case.text and case.text not in text and phrase(case.text) not in phrase(text):
            reworded.append(n)
    return Finding(
        "corpus-changed",
        f"The corpus has changed since {baseline.path} was saved on {then.date[:10]} "
        f"(was {_corpus_label(then)}; now {_corpus_label(now)}). "
        f"Of the replayed cases, {len(gone):,} want a row that is gone and {len(reworded):,} one that was reworded; "
        "new rows are not probed. Once the changes are understood, save the baseline again.",
        results.names(sorted(gone + reworded)),
        data={
            "baseline": str(baseline.path),
            "saved_on": then.date[:10],
            "gone": len(gone),
            "reworded": len(reworded),
            "before": {"sha256": then.dataset_sha256, "text_field": then.text_field},
            "after": {"sha256": now.dataset_sha256, "text_field": now.text_field},
        },
    )


def _corpus_label(stamp: Stamp) -> str:
    return f'SHA-256 {(stamp.dataset_sha256 or "none")[:12]}, "{stamp.text_field}"'
