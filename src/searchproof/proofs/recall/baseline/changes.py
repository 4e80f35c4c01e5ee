"""Compares a run with its baseline, and reports the cases that were lost or gained."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import structs

from searchproof.analysis.matching import TOP
from searchproof.config.recall import RecallSettings
from searchproof.core.evidence import Cell, Table
from searchproof.core.gates import ceiling_gate
from searchproof.core.report import Finding, Gate, Verdict
from searchproof.core.rng import evenly
from searchproof.core.stats import SIGNIFICANCE, is_more_often, is_too_flaky, sign_p_value
from searchproof.core.wording import clip, count, listed, one_line
from searchproof.diagnosis.slices import Mask, Numbers
from searchproof.proofs.recall.baseline.file import Baseline, Stamp, guards_too_little
from searchproof.proofs.recall.baseline.retired import GONE, changed_rows
from searchproof.proofs.recall.baseline.standing import is_excused
from searchproof.proofs.recall.explain.misses import case_numbers
from searchproof.proofs.recall.explain.quoting import EXAMPLES, example, examples, location, rank_label, wanted_text
from searchproof.proofs.recall.scoring import UNKNOWN, Results

_MOST_ROWS = 500  # in the table, for each kind of change
_MOST_BEHAVIORS = 20  # in a finding's data


@dataclass(frozen=True)
class BaselineChanges:
    """Each mask covers every case of the run. Those past the baseline's own are for rows that are new since."""

    baseline: Baseline
    results: Results
    live: bool
    guarded: Mask  # were in the top three
    lost: Mask
    gained: Mask
    fell: Mask  # lower than it was, but not lost
    slid: Mask  # those of `fell` that left the top three
    flaky: Mask
    excused: Mask
    in_doubt: int  # were in the top three, and now have no whole answer

    @property
    def p_value(self) -> float:
        return sign_p_value(int(self.gained.sum()), int((self.lost | self.slid).sum()))

    @property
    def is_net_loss(self) -> bool:
        return bool((self.lost | self.slid).sum() > self.gained.sum()) and self.p_value < SIGNIFICANCE

    def rank_to_regain(self, n: int) -> int:
        """Returns the rank at which a case would no longer count against the target."""
        if self.fell[n] and not self.slid[n]:
            return self.baseline.ranks[n]
        return self.results.k if self.live and not self.slid[n] else TOP

    def metrics(self) -> dict[str, Any]:
        return {kind: len(group) for kind, group in self._groups().items()} | {"p_value": self.p_value}

    def gates(self, settings: RecallSettings) -> list[Gate]:
        lost, gained, path = int(self.lost.sum()), int(self.gained.sum()), self.baseline.path
        gates = []
        if settings.limits_lost:
            statement = f"{count(lost, 'case')} lost against {path}; the most allowed is {settings.max_lost:,}"
            gates.append(self._ceiling("max_lost", statement, settings.max_lost))
        if settings.fail_on_net_loss:
            statement = f"{count(lost, 'case')} lost against {path}, and {gained:,} gained"
            gates.append(self._ceiling("fail_on_net_loss", statement, gained))
        if self.slid.any():
            gates.append(self._falls_gate())
        if self.flaky.any():
            gates.append(self._flaky_gate())
        return gates

    def findings(self) -> dict[str, Finding]:
        """Returns a finding for each kind of change that occurred, by kind."""
        groups = self._groups()
        lost, gained, fell, flaky, excused = map(len, groups.values())
        comparison = "more than" if self.p_value < SIGNIFICANCE else "no more than"
        sign_test = f"The net change is {comparison} chance explains (sign test, p = {self.p_value:.2g})."
        page = f"top {self.results.k}" if self.live else "top three"
        findings = {}
        if lost:
            entered = "the top three" if self.live else "it"
            message = f"{count(lost, 'case')} left the {page}, and {gained:,} entered {entered}. {sign_test}"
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
            findings["fell"] = self._finding("fell", f"{count(fell, 'case')} fell within the {page}.", {})
        if flaky:
            message = f"{count(flaky, 'case')} missed, and came back when asked again: the answers vary."
            findings["flaky"] = self._finding("flaky", message, {"before": self._flaky_before})
        if excused:
            why = "for a near tie, or for rows that are new" if self.live else "for hits with which they tie, as before"
            findings["excused"] = self._finding("excused", f"{count(excused, 'case')} made way {why}.", {})
        return findings

    def tables(self) -> list[Table]:
        results, groups = self.results, self._groups()
        rows: list[list[Cell]] = [
            [
                kind,
                location(results, n),
                clip(results.cases[n].query, 300),
                one_line(wanted_text(results, n), 300),
                rank_label(self.baseline.ranks[n]),
                rank_label(results.ranks[n]),
            ]
            for kind, group in groups.items()
            for n in evenly(group, _MOST_ROWS)
        ]
        columns = ["change", "where", "typed", "wanted", "before", "after"]
        left_out = sum(map(len, groups.values())) - len(rows)
        return [Table("Changes since the baseline", columns, rows, left_out=left_out, detail=True)] if rows else []

    def _ceiling(self, name: str, statement: str, most: int) -> Gate:
        lost, unknown = int(self.lost.sum()), count(self.in_doubt, "case")
        gate = ceiling_gate(name, statement, most, observed=lost, at_worst=lost + self.in_doubt, unknown=unknown)
        if gate.verdict is Verdict.PASS and guards_too_little(self.baseline.ranks):
            path = self.baseline.path
            message = f"hardly a case of {path} was in the top three, so hardly any could be lost; save it again"
            return structs.replace(gate, verdict=Verdict.INCONCLUSIVE, message=message)
        return gate.naming("lost")

    def _falls_gate(self) -> Gate:
        left, gained = int((self.lost | self.slid).sum()), int(self.gained.sum())
        is_loss = self.is_net_loss
        statement = (
            f"{count(left, 'case')} left the top three and {gained:,} entered it, "
            f"which is {'a' if is_loss else 'no'} significant net loss (p = {self.p_value:.2g})"
        )
        return Gate("falls", Verdict.FAIL if is_loss else Verdict.PASS, statement, left - gained).naming("lost", "fell")

    def _flaky_gate(self) -> Gate:
        flaky, before, cases = int(self.flaky.sum()), self._flaky_before, int(self.guarded.sum())
        is_worse = is_too_flaky(flaky, cases, before, max(cases, before))
        statement = f"{flaky:,} of {count(cases, 'case')} came and went, against {before:,} in the baseline"
        return Gate("flaky", Verdict.FAIL if is_worse else Verdict.PASS, statement, flaky).naming("flaky")

    @property
    def _flaky_before(self) -> int:
        """A baseline that did not ask again stored its flaky cases as misses, and those show now as gains."""
        return int(self.gained.sum()) if self.baseline.flaky is None else sum(self.baseline.flaky)

    def _groups(self) -> dict[str, Numbers]:
        masks = {"lost": self.lost, "gained": self.gained, "fell": self.fell}
        masks |= {"flaky": self.flaky, "excused": self.excused}
        return {kind: np.flatnonzero(mask) for kind, mask in masks.items()}

    def _finding(self, kind: str, message: str, data: dict[str, Any]) -> Finding:
        group, before = self._groups()[kind], self.baseline.ranks
        examples = [example(self.results, n, f", was {rank_label(before[n])}") for n in evenly(group, EXAMPLES)]
        failing = np.flatnonzero(self.slid) if kind == "fell" and not self.is_net_loss else group
        data = {"cases": len(group), **data}
        return Finding(kind, message, self.results.names(group), examples, data, case_numbers(failing))


def compare(baseline: Baseline, results: Results, *, live: bool) -> BaselineChanges:
    """Sorts the cases that were in the top three, and are not now.

    One that came back on another try is flaky. One that made way for its ties, or on live data for new rows, is
    excused. On live data, one that is still on the page has only fallen. The rest are lost.
    """
    after, size = np.asarray(results.ranks), len(results.cases)
    before = np.pad(np.asarray(baseline.ranks), (0, size - len(baseline.ranks)))
    was_tied = np.pad(np.asarray(baseline.tied, np.bool_), (0, size - len(baseline.ranks)), constant_values=True)
    was_in, is_in = (before > 0) & (before <= TOP), results.within(TOP)
    lost, slid, flaky, excused = np.zeros((4, size), np.bool_)
    for n in np.flatnonzero(was_in & ~is_in & results.answered).tolist():
        rank, standing = results.at_best(n)
        if n in results.came_back:
            flaky[n] = True
        elif is_excused(rank, standing, was_tied=was_tied[n]):
            excused[n] = True
        elif live and rank and (rank - standing.arrivals <= results.k or (standing.tied_with_page and was_tied[n])):
            slid[n] = True
        else:
            lost[n] = True
    return BaselineChanges(
        baseline,
        results,
        live,
        guarded=was_in,
        lost=lost,
        gained=is_in & ~was_in & (before != UNKNOWN) & ~was_tied,
        fell=slid | (was_in & is_in & (after > before)),
        slid=slid,
        flaky=flaky,
        excused=excused,
        in_doubt=int(((was_in | (before == UNKNOWN)) & ~results.answered).sum()),
    )


def new_rows_verdict(baseline: Baseline, results: Results) -> tuple[Gate, Finding | None] | None:
    """Holds the rows that are new since the baseline to the standard of its own. Returns None if none was asked."""
    old, is_asked = len(baseline.cases), results.answered
    if not is_asked[old:].any():
        return None
    is_absent = is_asked & (np.asarray(results.ranks) == 0)
    is_absent[list(results.came_back)] = False
    absent, asked = old + np.flatnonzero(is_absent[old:]), int(is_asked[old:].sum())
    others = int(is_absent[:old].sum()), int(is_asked[:old].sum())
    statement = (
        f"{len(absent):,} of {count(asked, 'row')} added since the baseline could not be found, "
        f"against {others[0]:,} of {others[1]:,} older ones"
    )
    if not is_more_often(len(absent), asked, *others):
        return Gate("new_rows", Verdict.PASS, statement, len(absent)), None
    data = {"failed": len(absent), "cases": asked, "other_failed": others[0], "others": others[1]}
    finding = Finding(
        "new-rows-missing",
        f"{statement}.",
        results.names(absent),
        examples(results, absent),
        data,
        case_numbers(absent),
    )
    return Gate("new_rows", Verdict.FAIL, statement, len(absent)).naming(finding.kind), finding


def corpus_change(baseline: Baseline, now: Stamp, results: Results) -> Finding | None:
    """Returns a finding if the corpus, or its text field, is not the one that the baseline was saved with."""
    then = baseline.stamp
    if (then.dataset_sha256, then.text_field) == (now.dataset_sha256, now.text_field):
        return None
    changed = changed_rows(results.cases, results.index)
    gone = sum(reason == GONE for reason in changed.values())
    return Finding(
        "corpus-changed",
        f"The corpus has changed since {baseline.path} was saved on {then.date[:10]} "
        f"(was {_corpus_label(then)}; now {_corpus_label(now)}). "
        f"Of the replayed cases, {gone:,} want a row that is gone and {len(changed) - gone:,} one that was reworded; "
        "new rows are not probed. Save the baseline again, or set live = true if the data is meant to change.",
        results.names(list(changed)),
        data={
            "baseline": str(baseline.path),
            "saved_on": then.date[:10],
            "gone": gone,
            "reworded": len(changed) - gone,
            "before": {"sha256": then.dataset_sha256, "text_field": then.text_field},
            "after": {"sha256": now.dataset_sha256, "text_field": now.text_field},
        },
    )


def _corpus_label(stamp: Stamp) -> str:
    return f'SHA-256 {(stamp.dataset_sha256 or "none")[:12]}, "{stamp.text_field}"'
