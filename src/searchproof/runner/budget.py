"""How many queries a command may send, and how they are shared among its parts.

A part plans for its `Allowance`, and may go a little past it to confirm what it saw. The `QueryBudget` is never passed.
A query beyond it is not sent, and counts as an outage does: it can make a verdict inconclusive, and nothing else.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from searchproof.core.search import OVER_BUDGET, Failure
from searchproof.core.wording import count, duration, money
from searchproof.runner.progress import notice

T = TypeVar("T")

_FIRST_BATCH = 50  # cases, from which it is seen what one costs
_FOR_A_CENSUS = 0.4  # of the queries at most, so that the other parts keep most of their shares
_DEAREST_CASE = 8  # queries: it is asked, asked deeper and confirmed, on two sides


@dataclass
class QueryBudget:
    """Counts every request to a target, retries too. A ramp's load is not among them."""

    limit: float = math.inf
    forecast: Callable[[], float] = int
    is_announced: bool = False  # even if its queries cost nothing
    on_sending: Callable[[int], None] = lambda queries: None
    sent: int = 0
    refusal: Failure | None = None  # what the queries beyond the limit got
    _said: float | None = None  # the price that was announced

    def pay(self, queries: int) -> bool:
        """Returns whether they may be sent."""
        if self.sent + queries > self.limit:
            message = f"not sent, since the budget of {count(int(self.limit), 'query')} is spent."
            self.refusal = Failure(OVER_BUDGET, message, outage=True)
            return False
        self.add(queries)
        return True

    def add(self, queries: int) -> None:
        self.sent += queries
        self.on_sending(queries)

    def announce(self, price: float, max_qps: float | None) -> None:
        """Says what is about to be sent. Only a target that is open knows its price, so each session calls this."""
        if not (price or self.is_announced) or (self._said is not None and price <= self._said):
            return
        self._said, queries = price, int(float(f"{max(1, self.forecast() - self.sent):.2g}"))
        parts = [f"Sending about {count(int(min(queries, self.limit)), 'query')}"]
        parts += [f"of a budget of {int(self.limit):,}"] if self.limit < math.inf else []
        parts += [f"which takes {duration(queries / max_qps)} at {max_qps:g} a second"] if max_qps else []
        parts += [f"at {money(price)} each: about {money(queries * price)} in all"] if price else []
        notice(f"{', '.join(parts)}.", always=True)


class Need(NamedTuple):
    """The queries that a part would send with no budget, and the fewest with which it still checks something."""

    most: float
    least: float = 0
    weight: float = 1  # its claim on a short budget, beside the other parts'
    is_a_census: bool = False  # it asks for every row, which shows what no sample can: that not one is lost

    def times(self, sides: int) -> "Need":
        return self._replace(most=self.most * sides, least=self.least * sides)

    def at(self, level: float) -> float:
        return min(self.most, max(self.least, level * self.weight))


def least_of(needs: Iterable[Need]) -> float:
    return sum(need.at(0) for need in needs)


def share_of_the_first(needs: Sequence[Need], queries: float) -> float:
    """Shares the queries by weight. What one part does not need goes to the others, and a surplus to all alike."""
    wanted = sum(need.most for need in needs)
    if queries >= wanted:
        return queries * needs[0].most / wanted if needs[0].most else queries
    needs = [one._replace(least=one.most) if _has_room_to_finish(one, needs, queries) else one for one in needs]
    low, high = 0.0, max(need.most / need.weight for need in needs) if wanted else 0.0
    while high - low > 0.01:
        level = (low + high) / 2
        low, high = (low, level) if sum(need.at(level) for need in needs) > queries else (level, high)
    return needs[0].at(low)


def _has_room_to_finish(need: Need, needs: Sequence[Need], queries: float) -> bool:
    for_the_others = least_of(needs) - need.at(0)
    return need.is_a_census and need.most <= min(_FOR_A_CENSUS * queries, queries - for_the_others)


@dataclass(frozen=True)
class Allowance:
    budget: QueryBudget
    end: float = math.inf  # the number of queries that will have been sent when it is spent

    @property
    def is_limited(self) -> bool:
        return self.end < math.inf

    @property
    def left(self) -> float:
        return max(0, self.end - self.budget.sent)

    def part(self, queries: float) -> "Allowance":
        return Allowance(self.budget, self.budget.sent + queries)

    def in_batches(self, cases: Sequence[T]) -> Iterator[Sequence[T]]:
        """Yields the cases for as long as the allowance lasts. Ask each batch before taking the next.

        A case costs more where it fails, so a batch takes only half of what is left, at the cost that has been seen.
        """
        start, sent_before = 0, self.budget.sent
        size = max(1, min(_FIRST_BATCH, self.left // _DEAREST_CASE)) if self.is_limited else len(cases)
        while start < len(cases) and size >= 1:
            yield (batch := cases[start : start + int(size)])
            start += len(batch)
            affordable = self.left / max(1, (self.budget.sent - sent_before) / start)
            size = affordable if affordable <= _FIRST_BATCH else min(affordable / 2, 4 * start)


_allowance = ContextVar[Allowance | None]("allowance", default=None)


def allowance() -> Allowance:
    """Returns that of the part which is running."""
    return _allowance.get() or Allowance(QueryBudget())


def has_a_budget() -> bool:
    return _allowance.get() is not None


def left_in_all() -> float:
    """Returns what is left of the whole budget, for confirming and diagnosing."""
    budget = allowance().budget
    return budget.limit - budget.sent


@contextmanager
def spending(queries: float, budget: QueryBudget | None = None) -> Iterator[Allowance]:
    """Within the block, parts plan for this many queries: of a new budget, or else of the present one."""
    whole = Allowance(budget) if budget else allowance()
    token = _allowance.set(own := whole.part(queries))
    try:
        yield own
    finally:
        _allowance.reset(token)
