"""Compares a run with its baseline, and reports the cases that were lost or gained."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs

from searchproof.analysis.matching import TOP
from searchproof.config.recall import RecallSettings
from searchproof.core.evidence import Cell, Table
from searchproof.core.gates import ceiling_gate, nearly_all
from searchproof.core.report import Finding, Gate, Verdict
from searchproof.core.rng import evenly
from searchproof.core.stats import RARELY_BY_CHANCE, SIGNIFICANCE, binomial_p_value, is_too_flaky, sign_p_value
from searchproof.core.wording import clip, count, listed, one_line
from searchproof.diagnosis.slices import Mask, Numbers
from searchproof.proofs.recall.baseline.file import Baseline, Stamp, guards_too_little
from searchproof.proofs.recall.baseline.retired import GONE, changed_rows
from searchproof.proofs.recall.baseline.standing import is_excused
from searchproof.proofs.recall.explain.misses import case_numbers
from searchproof.proofs.recall.explain.quoting import EXAMPLES, example, location, rank_label, wanted_text
from searchproof.proofs.recall.scoring import UNKNOWN, Results

_MOST_ROWS = 500  # in the table, for each kind of change
_MOST_BEHAVIORS = 20  # in a finding's data


@dataclass(frozen=True)
class BaselineChanges:
    """Each mask covers every case of the run. Those past the baseline's own are for rows that are new since."""

    baseline: Baseline
    results: Results
    live: bool
    share_changed: float  # of today's rows
    guarded: Mask  # were in the top three
    lost: Mask
    gained: Mask
    fell: Mask  # lower than it was, but not lost
    slid: Mask  # those of `fell` that left the top three
    passed: Mask  # the others of `fell` that hits which match less well have passed, on live data
    rose: int  # cases that are higher than they were, and in the top three
    flaky: Mask
    excused: Mask
    in_doubt: int  # were in the top three, and now have no whole answer

    @property
    def p_value(self) -> float:
        return sign_p_value(int(self.gained.sum()), int((self.lost | self.slid).sum()))

    @property
    def is_net_loss(self) -> bool:
        return self._outnumber(self.lost | self.slid, int(self.gained.sum()), to_leave=True)

    @property
    def have_sunk(self) -> bool:
        """Whether hits that match less well have passed many cases, even if within the top three."""
        return bool(self.passed.any()) and self._outnumber(
            self.lost | self.slid | self.passed, self.rose, to_leave=False
        )

    @property
    def failing(self) -> Mask:
        return self.lost | self.slid | (self.passed & self.have_sunk)

    def but_for(self, pending: Collection[str]) -> "BaselineChanges":
        waits = np.array([case.row in pending for case in self.results.cases]) if pending else np.False_
        return replace(self, lost=self.lost & ~waits)

    def rank_to_regain(self, n: int) -> int:
        """Returns the rank at which a case would no longer count against the target."""
        if self.fell[n] and not self.slid[n]:
            return self.baseline.ranks[n]
        return self.results.k if self.live and not 0 < self.results.ranks[n] <= self.results.k else TOP

    def metrics(self) -> dict[str, Any]:
        return {kind: len(group) for kind, group in self._groups().items()} | {"p_value": self.p_value}

    def gates(self, settings: RecallSettings) -> list[Gate]:
        lost, gained, path = int(self.lost.sum()), int(self.gained.sum()), self.baseline.name
        gates = []
        if settings.limits_lost:
            statement = f"{count(lost, 'case')} lost against {path}; the most allowed is {settings.max_lost:,}"
            gates.append(self._ceiling("max_lost", statement, settings.max_lost))
        if settings.fail_on_net_loss:
            statement = f"{count(lost, 'case')} lost against {path}, and {gained:,} gained"
            gates.append(self._ceiling("fail_on_net_loss", statement, gained))
        if self.slid.any() or self.have_sunk:
            gates.append(self._falls_gate())
        if self.flaky.any():
            gates.append(self._flaky_gate())
        if self.baseline.is_a_control:
            gates += self._errors_gate()
        return gates

    def findings(self) -> dict[str, Finding]:
        """Returns a finding for each kind of change that occurred, by kind."""
        groups = self._groups()
        lost, gained, fell, flaky, excused = map(len, groups.values())
        comparison = "more than" if self.p_value < SIGNIFICANCE else "no more than"
        sign_test = f"The net change is {comparison} chance explains (sign test, p = {self.p_value:.2g})."
        page = f" within the top {self.results.k if self.live else 'three'}"
        page = ", and are still found" if self.results.index.is_of_sentences else page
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
            findings["fell"] = self._finding("fell", f"{count(fell, 'case')} fell{page}.", {})
        if flaky:
            message = f"{count(flaky, 'case')} missed, and came back when asked again: the answers vary."
            findings["flaky"] = self._finding("flaky", message, {"before": self._flaky_before})
        if excused:
            why = "for rows that match as well" if self.live else "for hits with which they tie, as before"
            if not self.live and any(self.results.at_best(n)[1].fair_rank for n in groups["excused"].tolist()):
                why = "for other hits, and are still found"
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
            message = f"hardly a case of {self.baseline.name} was in the top three, so hardly any could be lost"
            message += "" if self.baseline.is_a_control else "; save it again"
            return structs.replace(gate, verdict=Verdict.INCONCLUSIVE, message=message)
        return gate.naming("lost")

    def _errors_gate(self) -> Iterator[Gate]:
        """An error is a change if the control answered at that moment. To refuse nearly everything is an outage."""
        failures, ranks = self.results.failures, self.baseline.ranks
        refused = sum(failure.is_a_refusal and ranks[n] != UNKNOWN for n, failure in failures.items())
        if refused and not nearly_all(len(failures), len(ranks)):
            statement = f"{count(refused, 'case')} got an error, where {self.baseline.name} answered"
            yield Gate("errors", Verdict.FAIL, statement, refused, 0, ("error",))

    def _falls_gate(self) -> Gate:
        fell, is_loss = int((self.lost | self.slid | self.passed).sum()), self.is_net_loss or self.have_sunk
        statement = (
            f"{count(fell, 'case')} fell below hits that match less well and {self.rose:,} rose, "
            f"which is {'a' if is_loss else 'no'} significant net loss"
        )
        verdict = Verdict.FAIL if is_loss else Verdict.PASS
        return Gate("falls", verdict, statement, fell - self.rose).naming("lost", "fell")

    def _outnumber(self, fallen: Mask, risen: int, *, to_leave: bool) -> bool:
        """New rows only ever push old ones down, so as many falls are allowed as their share would bring by chance."""
        ranks = np.bincount(np.asarray(self.baseline.ranks, np.int64).clip(0, TOP + 1), minlength=TOP + 1)
        chances = {
            rank: binomial_p_value(*((TOP + 1 - rank, TOP) if to_leave else (1, rank)), self.share_changed)
            for rank in range(1, TOP + 1)
        }
        allowed = risen + round(sum(ranks[rank] * chance for rank, chance in chances.items()))
        return bool(fallen.sum() > allowed) and sign_p_value(allowed, int(fallen.sum())) < RARELY_BY_CHANCE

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
        failing = group[self.failing[group]] if kind == "fell" and not self.is_net_loss else group
        data = {"cases": len(group), **data}
        return Finding(kind, message, self.results.names(group), examples, data, case_numbers(failing))


def compare(baseline: Baseline, results: Results, *, live: bool, share_changed: float) -> BaselineChanges:
    """Sorts the cases that were in the top three, and are not now. `live` says that the data has changed.

    One that came back on another try is flaky. One that made way for its ties, or on live data for rows that match as
    well, is excused. On live data, one that is still on the page has only fallen, unless it is buried.
    So has a sentence that is found at all, since any edit above it moves where it is cut. The rest are lost.
    """
    after, size = np.asarray(results.ranks), len(results.cases)
    before = np.pad(np.asarray(baseline.ranks, np.int32), (0, size - len(baseline.ranks)), constant_values=UNKNOWN)
    was_tied = np.pad(np.asarray(baseline.tied, np.bool_), (0, size - len(baseline.ranks)))
    was_in, is_in = (before > 0) & (before <= TOP), results.within(TOP)
    lost, slid, flaky, excused, passed = np.zeros((5, size), np.bool_)
    for n in np.flatnonzero(was_in & results.answered & (~is_in | (after > before))).tolist():
        rank, standing = results.at_best(n)
        if is_in[n]:
            passed[n] = live and standing.fair_rank > before[n]
        elif n in results.came_back:
            flaky[n] = True
        elif is_excused(rank, standing, was_tied=was_tied[n]):
            excused[n] = True
        elif _is_still_in_reach(results, n, before[n], live=live):
            slid[n] = True
        else:
            lost[n] = True
    return BaselineChanges(
        baseline,
        results,
        live,
        share_changed,
        guarded=was_in,
        lost=lost,
        gained=is_in & ~was_in & (before != UNKNOWN) & ~was_tied,
        fell=slid | (was_in & is_in & (after > before)),
        slid=slid,
        passed=passed,
        rose=int((is_in & ((after < before) | (before == 0))).sum()),
        flaky=flaky,
        excused=excused,
        in_doubt=int(((was_in | (before == UNKNOWN)) & ~results.answered).sum()),
    )


def _is_still_in_reach(results: Results, n: int, rank_before: int, *, live: bool) -> bool:
    rank, standing = results.at_best(n)
    if results.index.is_of_sentences:
        return rank > 0
    return live and 0 < (standing.fair_rank or rank) <= results.k and not _is_buried(results, n, rank_before)


def _is_buried(results: Results, n: int, rank_before: int) -> bool:
    """A row that came first for its own text does not drift below several far weaker matches."""
    return rank_before == 1 and results.cases[n].query == results.cases[n].text and results.at_best(n)[1].is_buried


def corpus_change(baseline: Baseline, now: Stamp, results: Results) -> Finding | None:
    """Returns a finding if the corpus, or its text field, is not the one that the baseline was saved with."""
    then = baseline.stamp
    if (then.dataset_sha256, then.text_field) == (now.dataset_sha256, now.text_field):
        return None
    changed = changed_rows(results.cases, results.index)
    gone = sum(reason == GONE for reason in changed.values())
    return Finding(
        "corpus-changed",
        f"The corpus has changed since {baseline.path} was saved{then.date and f' on {then.date[:10]}'} "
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
