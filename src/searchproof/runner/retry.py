"""When to send, when to try again, and when to stop trying."""

import time
from collections.abc import Callable

from searchproof.core.errors import TargetError
from searchproof.core.search import NOT_SENT, Failure
from searchproof.runner.budget import QueryBudget
from searchproof.targets.options import Limits

_FIRST_BACKOFF_S = 0.2
_LONGEST_WAIT_S = 60.0
_DOWN_AFTER = 3  # cases in a row that ended in an outage
# A target that is down is given up on after this long, or this many cases, whichever is first.
_GIVE_UP_S = 15.0
_GIVE_UP_CASES = 1000


class RetryPolicy:
    """Paces and retries one run's requests to one target. It only decides: the caller does the waiting."""

    def __init__(
        self,
        limits: Limits,
        clock: Callable[[], float] = time.monotonic,
        *,
        budget: QueryBudget | None = None,
        sides: int = 1,
    ) -> None:
        """Each request goes to so many `sides`, and the budget pays for them all."""
        self._budget, self._sides = budget or QueryBudget(), sides
        self.gave_up: Failure | None = None  # once set, what every remaining case gets
        self._limits, self._clock = limits, clock
        self._not_before = 0.0
        self._outages = 0
        self._last_answer = clock()

    def may_send(self) -> bool:
        """Pays for one request, unless the target has been given up on or the budget is spent."""
        if not self.gave_up and not self._budget.pay(self._sides):
            self.gave_up = self._budget.refusal
        return not self.gave_up

    def wait_to_send(self) -> float:
        """Returns the seconds until the next request may go, and reserves that time under `max_qps`."""
        now = self._clock()
        due = max(now, self._not_before)
        if self._limits.max_qps:
            self._not_before = due + 1 / self._limits.max_qps
        return due - now

    def wait_to_retry(self, error: TargetError, attempt: int) -> float | None:
        """Returns the seconds until the case may be tried again, or None if it may not. Attempts count from 0."""
        retry_after_s = error.retry_after_s or 0.0
        if not error.outage or error.fatal or retry_after_s > _LONGEST_WAIT_S:
            return None
        if retry_after_s:
            self._not_before = max(self._not_before, self._clock() + retry_after_s)  # Retry-After holds for every case
        throttled = bool(retry_after_s) or error.kind == "http-429"
        retries = min(1, self._limits.retries) if error.kind == "timeout" else self._limits.retries
        if attempt >= retries or (self._outages >= _DOWN_AFTER and not throttled):
            return None
        if error.kind in ("timeout", "raised") and not attempt and not self._outages:
            return 0.0  # a lone time-out says nothing of the next request, and has been waited for already
        return retry_after_s or _FIRST_BACKOFF_S * 2.0**attempt * (5 if throttled else 1)

    def answered(self) -> None:
        self._outages, self._last_answer = 0, self._clock()

    def failed(self, error: TargetError) -> Failure:
        """Records a case's final error, and returns its failure. Sets `gave_up` if the target is down."""
        if error.outage:
            self._outages += 1
        else:
            self.answered()
        silence = self._clock() - self._last_answer
        down = self._outages >= _DOWN_AFTER and silence >= min(_GIVE_UP_S, 5 * self._limits.timeout_s)
        if error.fatal or down or self._outages >= _GIVE_UP_CASES or (error.retry_after_s or 0) > _LONGEST_WAIT_S:
            self.gave_up = self.gave_up or Failure(NOT_SENT, f"not sent, after this: {error.message}", True)
        return Failure(error.kind, error.message, error.outage or error.fatal)


def following_on(limits: Limits, budget: QueryBudget | None = None, sides: int = 1) -> RetryPolicy:
    """Returns a policy that leaves its first slot empty, so that it keeps the pace of the requests before it."""
    policy = RetryPolicy(limits, budget=budget, sides=sides)
    policy.wait_to_send()
    return policy
