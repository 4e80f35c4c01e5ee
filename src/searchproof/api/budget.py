"""Shares a run's budget among its proofs, and says beforehand what it will send, and afterwards what it covered."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from msgspec import structs

from searchproof.api.commands import COMMANDS
from searchproof.config.common import Settings
from searchproof.core.errors import InputError
from searchproof.core.evidence import Coverage
from searchproof.core.imports import load_own
from searchproof.core.kinds import kind_of
from searchproof.core.report import Finding, Report, Verdict
from searchproof.core.search import OVER_BUDGET
from searchproof.core.wording import count, listed, percent
from searchproof.runner.budget import Need, QueryBudget, allowance, has_a_budget, least_of, share_of_the_first, spending
from searchproof.runner.progress import whole_progress

# Of a budget, for confirming and diagnosing. Once a proof has failed, the cause matters more than a further sample.
_KEPT, _KEPT_AFTER_A_FAILURE = 0.1, 0.2


def need_of(command: str, settings: Settings) -> Need:
    """A proof whose input is bad says so itself, when its turn comes."""
    with suppress(InputError):
        if function := COMMANDS[command].need:
            need: Need = load_own(function)(settings)
            return need
    return Need(0)


def needs_of(planned: Mapping[str, Settings]) -> dict[str, Need]:
    return {name: need_of(name, settings) for name, settings in planned.items()}


@contextmanager
def budgeted(limit: int | None, needs: Sequence[Need], proofs: Iterable[str]) -> Iterator[None]:
    """Within the block, every query is counted and shown, and none is sent beyond the limit."""
    if limit is not None:
        _check(limit, needs, proofs)
    expected = min(sum(need.most for need in needs), (1 - _KEPT) * (limit or math.inf))
    with whole_progress(round(expected)) as advance:
        budget = QueryBudget(limit or math.inf, lambda: expected, is_announced=True, on_sending=advance)
        with spending((1 - _KEPT) * budget.limit, budget):
            yield


@contextmanager
def saying_the_cost(command: str, settings: Settings) -> Iterator[None]:
    """A proof that runs by itself has no budget, and says what it will send only if its target has a price."""
    if has_a_budget() or not COMMANDS[command].need:
        yield
        return
    with spending(math.inf, QueryBudget(forecast=lambda: need_of(command, settings).most)):
        yield


def _check(limit: int, needs: Sequence[Need], proofs: Iterable[str]) -> None:
    if "knee" in proofs:
        raise InputError(
            "a ramp sends as much as the target can take, so knee cannot keep to a budget.",
            "Run it by itself, as searchproof knee, and take it out of the list under [run].",
        )
    least = math.ceil(least_of(needs) / (1 - _KEPT) / 10) * 10
    if limit < least:
        raise InputError(
            f"a budget of {count(limit, 'query')} is too small for these proofs to check anything.",
            f"Give a --budget of at least {least:,}, or list fewer proofs.",
        )


@contextmanager
def share_for_the_first(needs: Sequence[Need], *, has_failed: bool = False) -> Iterator[None]:
    """`needs` are those of the parts that are still to come."""
    own = allowance()
    left = own.left - (_KEPT_AFTER_A_FAILURE - _KEPT) * own.budget.limit if has_failed and own.is_limited else own.left
    with spending(share_of_the_first(needs, max(0, left))):
        yield


def with_coverage(report: Report) -> Report:
    """Adds what a run's proofs have covered together."""
    budget, parts = allowance().budget, [part.coverage for part in report.reports if part.coverage]
    by_rows = max(parts, key=lambda part: part.rows_asked, default=Coverage())
    coverage = structs.replace(
        by_rows,
        smallest_fault=min((part.smallest_fault for part in parts if part.smallest_fault), default=None),
        searches=max((part.searches for part in parts if part.searches is not None), default=None),
        left_out=tuple(name for part in parts for name in part.left_out),
    )
    metrics = report.metrics | {"queries": budget.sent, "coverage": structs.asdict(coverage)}
    covered = _in_words(coverage, budget) if budget.sent else ""
    return structs.replace(report, metrics=metrics, covered=covered, findings=_with_the_budget(report, budget))


def _in_words(coverage: Coverage, budget: QueryBudget) -> str:
    rows, asked = count(coverage.rows, "row"), coverage.rows_asked
    parts = [f"all {rows}" if asked == coverage.rows else f"{asked:,} of {rows}"] if asked else []
    parts += [f"{percent(coverage.searches)} of the logged searches"] if coverage.searches else []
    text = f"Sent {count(budget.sent, 'query')}" + (f", for {' and '.join(parts)}." if parts else ".")
    if coverage.smallest_fault:
        is_one = round(coverage.smallest_fault * coverage.rows) <= 1
        faulty = "one row" if is_one else f"{_rounded_up(coverage.smallest_fault)} of the rows"
        text += f" A fault in {faulty} would have shown."
    if coverage.left_out:
        text += f" The budget had no room for: {listed(coverage.left_out)}."
    return text


def _rounded_up(share: float) -> str:
    unit = 10 ** math.floor(math.log10(share) - 1)
    return f"{100 * math.ceil(share / unit - 1e-9) * unit:g}%"


def _with_the_budget(report: Report, budget: QueryBudget) -> list[Finding]:
    """The queries that were not sent are no errors of the target's."""
    findings = [
        one for one in report.findings if not (one.kind == "error" and {*one.data.get("by_kind", ())} == {OVER_BUDGET})
    ]
    if not budget.refusal or report.verdict is not Verdict.INCONCLUSIVE:
        return findings
    message = f"The budget of {count(int(budget.limit), 'query')} ran out before every case was settled."
    spent = Finding("budget-spent", message)
    return [structs.replace(spent, data={"budget": int(budget.limit), "next": kind_of(spent).next}), *findings]
