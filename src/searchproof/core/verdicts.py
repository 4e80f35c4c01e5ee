"""How counts become a verdict. An outage is never a regression, and never a pass."""

from collections import Counter
from collections.abc import Iterable, Sequence

from searchproof.core.report import Finding, Gate, Verdict
from searchproof.core.search import Failure
from searchproof.core.wording import count, percent

TOLERATED_ERRORS = 0.01


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=[Verdict.FAIL, Verdict.INCONCLUSIVE, Verdict.PASS].index, default=Verdict.PASS)


def decide(*, holds_at_worst: bool, holds_at_best: bool) -> Verdict:
    """A gate's verdict, given whether it holds with the erred cases counted wrong, and counted right."""
    if holds_at_worst:
        return Verdict.PASS
    return Verdict.INCONCLUSIVE if holds_at_best else Verdict.FAIL


def could_decide(cases: str) -> str:
    """Why a gate is inconclusive. `cases` is a count, such as "3 queries"."""
    return f"the {cases} with no whole answer could decide it"


def floor_gate(name: str, label: str, floor: float, *, right: int, erred: int, cases: int) -> Gate:
    """At least `floor` of the cases must be right. `erred` cases might have gone either way."""
    share, best = right / cases, (right + erred) / cases
    verdict = decide(holds_at_worst=share >= floor, holds_at_best=best >= floor)
    message = f"{label} is {percent(share)} ({right:,} of {cases:,}); the floor is {floor * 100:g}%"
    if verdict is Verdict.INCONCLUSIVE:
        message += f", and {could_decide(count(erred, 'case'))}"
    return Gate(name, verdict, message, share, floor)


def conclude(gates: Sequence[Gate], *, erred: int, cases: int) -> Verdict:
    """The worst gate. With no gate, a pass unless too many cases erred to say anything."""
    if gates:
        return worst(gate.verdict for gate in gates)
    return Verdict.INCONCLUSIVE if erred > TOLERATED_ERRORS * cases else Verdict.PASS


def error_finding(failures: Sequence[tuple[str, Failure]]) -> Finding:
    """One finding for all the cases, given as (id, failure), that got no whole answer."""
    kinds = Counter(failure.kind for _, failure in failures)
    first = {failure.kind: failure.message for _, failure in reversed(failures)}
    tally = ", ".join(f"{n:,} {kind}" for kind, n in kinds.most_common())
    return Finding(
        "error",
        f"{count(len(failures), 'case')} got no whole answer ({tally}).",
        ids=[case for case, _ in failures],
        examples=[first[kind] for kind, _ in kinds.most_common(3)],
    )
