"""Holds what an engine can do to what is required, and to what it could do before.

Most of today's pairs were asked for the baseline too, so each is compared with itself. Rates are compared only where
too few pairs are the same.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from searchproof.analysis.titles import Titles
from searchproof.core.gates import floor_gate
from searchproof.core.report import Finding, Gate, Verdict
from searchproof.core.stats import SIGNIFICANCE, binomial_p_value, fisher_p_value
from searchproof.core.wording import count, listed, quoted
from searchproof.proofs.recall.capabilities.baseline import CapabilityBaseline, StoredRate
from searchproof.proofs.recall.capabilities.measure import Measured
from searchproof.proofs.recall.capabilities.pairs import Pair
from searchproof.proofs.recall.capabilities.report import FEWEST_PAIRS, NO, REQUIRED, YES, is_told, meaning_of

_LEAST_CHANGE = 0.2  # of the pairs; a smaller one is no change in what the engine can do
_TURNED_BY_DATA = 0.1  # of the pairs at most, as new rows push theirs off the page
_OPPOSITES = {"all-words": "extra-words", "extra-words": "all-words"}  # to gain the one is to lose the other
_FOLLOWS = {"stop-words": "extra-words"}  # a stop word that is not dropped is one more extra word
_SO = {
    "all-words": "So a row need no longer match every word, as when the operator is OR.",
    "extra-words": "So a row must now match every word, as when the operator is AND.",
    "phrases": "So a phrase in quotes no longer matches as one.",
}
_SHORTER = 0.8  # a limit is found only roughly where few of the words are rare


def judge(
    measured: Mapping[str, Measured], required: Collection[str], baseline: CapabilityBaseline | None, titles: Titles
) -> tuple[list[Gate], list[Finding], list[Pair]]:
    """Returns the gates; the findings, the greatest fall first; and the pairs that the findings' cases number."""
    gates = {name: _required(name, measured.get(name, Measured())) for name in required}
    lost = {name: measured[name].failing for name, gate in gates.items() if gate.verdict is Verdict.FAIL}
    unmet = [gate.naming("capability-lost") for gate in gates.values() if gate.verdict is not Verdict.PASS]
    if held := [name for name, gate in gates.items() if gate.verdict is Verdict.PASS]:
        unmet.append(Gate("require", Verdict.PASS, f"these work, as required: {listed(held, 30)}"))
    stored, risen = baseline.capabilities if baseline else {}, []
    if baseline:
        told = {name: now for name, now in measured.items() if name in stored and is_told(name, now)}
        fallen = {name: pairs for name, now in told.items() if (pairs := _stopped(name, now, baseline)) is not None}
        lost |= fallen
        unmet.append(_since_baseline(measured, baseline, list(fallen)))
        rising = (name for name in told if name != "synonyms" and _OPPOSITES.get(name) not in fallen)
        risen = [name for name in rising if _change(stored[name], told[name], len(stored)) > 0]

    findings, pairs = [], list[Pair]()
    for name, failing in lost.items():
        if _FOLLOWS.get(name) in lost:
            continue
        findings.append(
            _lost(name, measured[name], stored.get(name), failing, range(len(pairs), len(pairs) + len(failing)), titles)
        )
        pairs += failing
    findings.sort(key=lambda finding: finding.data["rate"] - (finding.data["before"] or 1))
    return unmet, findings + [_gained(name, measured[name], stored[name]) for name in risen], pairs


def _required(name: str, measured: Measured) -> Gate:
    working, pairs, unknown = len(measured.working), measured.pairs, measured.unknown
    if not is_told(name, measured):
        return Gate(
            f"require.{name}", Verdict.INCONCLUSIVE, f"{name} has only {count(pairs, 'pair')} whose row is found at all"
        )
    statement = f"{name} works for {working:,} of {count(pairs, 'pair')}; half are required"
    shares = {"observed": working / (pairs + unknown), "at_best": (working + unknown) / (pairs + unknown)}
    return floor_gate(f"require.{name}", statement, REQUIRED, **shares, unknown=count(unknown, "pair"))


def _stopped(name: str, now: Measured, baseline: CapabilityBaseline) -> list[Pair] | None:
    """Returns the pairs that no longer work, or None if the capability has not fallen. One synonym is enough."""
    before = baseline.capabilities[name]
    if name == "synonyms":
        worked = set(baseline.synonyms)
        return [pair for pair in now.failing if (pair.variant, pair.control) in worked] or None
    if before.limit and now.limit:
        return now.failing if now.limit < _SHORTER * before.limit else None
    if _change(before, now, len(baseline.capabilities)) >= 0:
        return None
    return [pair for pair in now.failing if pair.key not in before.failed]


def _change(before: StoredRate, now: Measured, tests: int) -> int:
    """Returns -1 if the capability has fallen, 1 if it has risen, and 0 if chance or the data could explain it."""
    worked, failed = set(before.worked.split()), set(before.failed.split())
    works, fails = ({pair.key for pair in pairs} for pairs in (now.working, now.failing))
    same = (worked | failed) & (works | fails)
    if len(same) < max(FEWEST_PAIRS, now.pairs / 2):
        return _change_of_rate(before, now, tests)

    def is_a_change(turned: int, could_turn: int) -> bool:
        is_significant = binomial_p_value(turned, could_turn, _TURNED_BY_DATA) * tests < SIGNIFICANCE
        return is_significant and turned >= _LEAST_CHANGE * len(same)

    if is_a_change(len(worked & fails), len(worked & same)):  # pairs that have started to work do not make up for it
        return -1
    return int(is_a_change(len(failed & works), len(failed & same)))


def _change_of_rate(before: StoredRate, now: Measured, tests: int) -> int:
    """From "yes" to "no" is a change with any number of pairs. One with no whole answer is counted as it was before."""
    if before.pairs < FEWEST_PAIRS:
        return 0
    was, pairs = before.working / before.pairs, now.pairs + now.unknown
    has_fallen = (now.rate or 0) < was
    turned, turned_before = (
        (len(now.failing), before.pairs - before.working) if has_fallen else (len(now.working), before.working)
    )
    share, share_before = turned / pairs, turned_before / before.pairs
    p_value = fisher_p_value(turned, pairs, turned + turned_before, pairs + before.pairs)
    is_a_change = p_value * tests < SIGNIFICANCE and share - share_before >= _LEAST_CHANGE
    return (-1 if has_fallen else 1) if is_a_change or (share >= YES and share_before <= NO) else 0


def _since_baseline(measured: Mapping[str, Measured], baseline: CapabilityBaseline, fallen: list[str]) -> Gate:
    if fallen:
        return Gate(
            "baseline",
            Verdict.FAIL,
            f"fallen since the baseline: {listed(fallen, 10)}",
            len(fallen),
            0,
            ("capability-lost",),
        )
    had = [
        name
        for name, before in baseline.capabilities.items()
        if before.working >= (1 if name == "synonyms" else 2 * FEWEST_PAIRS)
    ]
    if not had:
        return Gate("baseline", Verdict.INCONCLUSIVE, f"nothing worked for {baseline.target}, so nothing could fall")
    now = {name: measured.get(name, Measured()) for name in had}
    if untold := [name for name, found in now.items() if not is_told(name, found) or found.unknown > found.pairs / 4]:
        return Gate("baseline", Verdict.INCONCLUSIVE, f"too few pairs are left to tell about {listed(untold, 10)}")
    return Gate(
        "baseline", Verdict.PASS, f"none of {count(len(had), 'capability')} has fallen since the baseline", 0, 0
    )


def _lost(
    name: str, now: Measured, before: StoredRate | None, stopped: Sequence[Pair], cases: range, titles: Titles
) -> Finding:
    data, message = _facts(name, now, before), _sentence(name, now, before)
    if now.limit:
        earlier = f", where {before.limit:,} did" if before and before.limit else ""
        message += f" Only the first {now.limit:,} words count{earlier}."
        data["limit"] = now.limit
    if name == "synonyms":
        data["synonyms"] = [[pair.variant, pair.control] for pair in stopped]
        message = "synonyms: " + listed(f'"{pair.variant}" does not find "{pair.control}"' for pair in stopped) + "."
        message += f" {len(now.working):,} of {count(now.pairs, 'pair')} work."
    message += f" {_SO[name]}" if name in _SO else ""
    examples = [_example(pair, titles) for pair in stopped[:3] if not pair.is_compared]
    return Finding("capability-lost", message, examples=examples, data=data, cases=list(cases))


def _example(pair: Pair, titles: Titles) -> str:
    variant = quoted(pair.variant, 80)
    row = titles.label(pair.wanted.row) if pair.wanted.row else "its row"
    if pair.excluded:
        return f"{variant} should find {row}, and {quoted(pair.excluded, 80)} should not"
    if pair.unlike:
        return f"{variant} should find {row}, and get another answer than {quoted(pair.unlike, 80)}"
    return f"{quoted(pair.control, 80)} finds {row}, and {variant} does not"


def _gained(name: str, now: Measured, before: StoredRate) -> Finding:
    message = _sentence(name, now, before)
    if name == "extra-words":
        message += " So a row need no longer match every word of a query."
    examples = [f"{quoted(pair.variant, 80)} now finds its row" for pair in now.working if not pair.is_compared]
    return Finding("capability-gained", message, examples=examples[:3], data=_facts(name, now, before))


def _sentence(name: str, now: Measured, before: StoredRate | None) -> str:
    earlier = f", where it did in {before.working:,} of {before.pairs:,}" if before and before.pairs else ""
    return f"{name}: {meaning_of(name)} finds its row in {len(now.working):,} of {count(now.pairs, 'try')}{earlier}."


def _facts(name: str, now: Measured, before: StoredRate | None) -> dict[str, Any]:
    was = before.working / before.pairs if before and before.pairs else None
    return {"capability": name, "rate": now.rate, "pairs": now.pairs, "before": was}
