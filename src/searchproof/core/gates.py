"""How counts become a verdict. An outage is never a regression, and never a pass."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import structs

from searchproof.core.evidence import Interval
from searchproof.core.report import Finding, Gate, Verdict
from searchproof.core.search import Failure
from searchproof.core.wording import count, percent

TOLERATED_ERRORS = 0.01
SLACK = 1e-12  # a mean that equals its limit but for the last bits meets it
Z_95 = 1.959963984540054  # the standard deviations on each side of a 95% interval
_NEARLY_ALL = 0.9


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=[Verdict.FAIL, Verdict.INCONCLUSIVE, Verdict.PASS].index, default=Verdict.PASS)


def nearly_all(part: float, whole: float) -> bool:
    """Returns whether so many cases failed, or found nothing, that the rest cannot speak for the target."""
    return part > 0 and part >= _NEARLY_ALL * whole - SLACK


def could_decide(cases: str) -> str:
    """Says why a gate is inconclusive. `cases` is a count, such as "3 queries"."""
    return f"the {cases} with no whole answer could decide it"


def floor_gate(name: str, statement: str, floor: float, *, observed: float, at_best: float, unknown: str) -> Gate:
    """`observed` counts the cases with no whole answer as wrong, and `at_best` counts them as right."""
    holds = observed >= floor - SLACK, at_best >= floor - SLACK
    return _gate(Gate(name, Verdict.PASS, statement, observed, floor), *holds, unknown)


def ceiling_gate(name: str, statement: str, ceiling: float, *, observed: float, at_worst: float, unknown: str) -> Gate:
    """`observed` counts the cases with no whole answer as right, and `at_worst` counts them as wrong."""
    holds = at_worst <= ceiling + SLACK, observed <= ceiling + SLACK
    return _gate(Gate(name, Verdict.PASS, statement, observed, ceiling), *holds, unknown)


def _gate(passed: Gate, holds_at_worst: bool, holds_at_best: bool, unknown: str) -> Gate:
    if holds_at_worst:
        return passed
    if not holds_at_best:
        return structs.replace(passed, verdict=Verdict.FAIL)
    message = f"{passed.message}, and {could_decide(unknown)}"
    return structs.replace(passed, verdict=Verdict.INCONCLUSIVE, message=message, findings=("error",))


def share_gate(name: str, label: str, floor: float, *, right: int, erred: int, cases: int) -> Gate:
    """At least `floor` of the cases must be right. The `erred` cases might have gone either way."""
    share, at_best = right / cases, (right + erred) / cases
    statement = f"{label} is {percent(share)} ({right:,} of {cases:,}); the floor is {floor * 100:g}%"
    return floor_gate(name, statement, floor, observed=share, at_best=at_best, unknown=count(erred, "case"))


def floor_in_interval(gate: Gate, interval: Interval, spread: float) -> Finding | None:
    """Returns a finding if another sample of this size could give the gate another verdict.

    `spread` is the standard deviation of one case. No sample can settle a floor of 0 or 1, so those are left alone.
    """
    floor, observed = gate.limit or 0, gate.observed or 0
    if not max(0, interval.low) < floor < min(1, interval.high):
        return None
    needed = None if abs(observed - floor) < 1e-9 else math.ceil((Z_95 * spread / (observed - floor)) ** 2)
    remedy = "No number of cases would settle it, since the figure is at the floor"
    if needed is not None:
        needed = max(needed, interval.n + 1)
        remedy = f"About {needed:,} cases would settle it"
    return Finding(
        "floor-in-interval",
        f"The floor of {floor:g} for {gate.name} lies inside the interval, {interval.low:.4g} to {interval.high:.4g}, "
        f"so another sample of {interval.n:,} could give another verdict. {remedy}.",
        data={"gate": gate.name, "floor": floor, "low": interval.low, "high": interval.high, "cases_needed": needed},
    )


def no_hits_gate(*, answered: int, erred: int) -> Gate:
    """A target that finds nothing at all fails, whether or not a gate was set."""
    statement = f"the target returned no hits at all, in {count(answered, 'answer')}; is its index empty?"
    return floor_gate("hits", statement, 1, observed=0, at_best=erred, unknown=count(erred, "case"))


def conclude(gates: Sequence[Gate], *, erred: int, cases: int) -> Verdict:
    """Returns the worst gate. An outage never passes, and with no gate a few errors are enough to leave it open."""
    in_doubt = nearly_all(erred, cases) if gates else erred > TOLERATED_ERRORS * cases
    return worst([*(gate.verdict for gate in gates), Verdict.INCONCLUSIVE if in_doubt else Verdict.PASS])


def error_finding(failures: Sequence[tuple[str, Failure]], cases: Sequence[int] = ()) -> Finding:
    """One finding for all the cases, given as (id, failure), that got no whole answer."""
    kinds = Counter(failure.kind for _, failure in failures)
    first = {failure.kind: failure.message for _, failure in reversed(failures)}
    tally = ", ".join(f"{n:,} {kind}" for kind, n in kinds.most_common())
    return Finding(
        "error",
        f"{count(len(failures), 'case')} got no whole answer ({tally}).",
        ids=[case for case, _ in failures],
        examples=[first[kind] for kind, _ in kinds.most_common(3)],
        data={"cases": len(failures), "by_kind": dict(kinds.most_common())},
        cases=cases,
    )
