"""Sends text queries to a target. Every query gets an `Answer`, even if that is a failure."""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from typing import Any, TypeVar

from msgspec import structs

from searchproof.core.errors import TargetError
from searchproof.core.search import Answer, Cost, Query
from searchproof.runner.closed_loop import Sent, send_all
from searchproof.runner.retry import RetryPolicy
from searchproof.targets.fanout import fan_out, fan_out_async, shared_limits, stays_on_this_thread
from searchproof.targets.protocols import Target

C = TypeVar("C")


def search_all(
    target: Target,
    cases: Iterable[C],
    query: Callable[[C], Query],
    *,
    in_order: bool = True,
    retry_policy: RetryPolicy | None = None,
) -> Generator[tuple[C, Answer], None, None]:
    search = target.text_search()
    with closing(send_all(search, cases, query, target.options, in_order=in_order, retry_policy=retry_policy)) as sent:
        for case, outcome in sent:
            yield case, _answer(outcome)


def search_in_step(
    targets: Sequence[Target],
    cases: Iterable[C],
    query: Callable[[C], Query],
    *,
    retry_policy: RetryPolicy | None = None,
) -> Generator[tuple[C, Sequence[Answer]], None, None]:
    """Yields each case with every target's answer or refusal, or with one failure if any had an outage.

    The targets are asked at the same moment, so that data which changes cannot set them apart. They are one call to
    the runner, so none gets ahead, and a retry asks them all again.
    """

    def from_here(query: Query) -> list[Answer]:
        return _all_answered(targets, fan_out(targets, query))

    async def on_the_loop(query: Query) -> list[Answer]:
        return _all_answered(targets, await fan_out_async(targets, query))

    call: Any = from_here if any(map(stays_on_this_thread, targets)) else on_the_loop
    with closing(send_all(call, cases, query, shared_limits(targets), retry_policy=retry_policy)) as sent:
        for case, outcome in sent:
            yield case, outcome.value or [Answer(failure=outcome.failure)] * len(targets)


def search_with_control(
    target: Target, control: Target, cases: Iterable[C], query: Callable[[C], Query], *, retry_policy: RetryPolicy
) -> Generator[tuple[C, Answer], None, None]:
    """Yields each case with the target's answer, which holds the control's. Part of an answer is no reference."""
    with closing(search_in_step([control, target], cases, query, retry_policy=retry_policy)) as paired:
        for case, (of_control, own) in paired:
            if of_control.partial or (own.failure and own.failure.outage):
                yield case, Answer(failure=own.failure if own.failure and own.failure.outage else of_control.trouble)
            else:
                yield case, structs.replace(own, control=of_control)


def _all_answered(targets: Sequence[Target], outcomes: Sequence[Answer | TargetError]) -> list[Answer]:
    answers = []
    for target, outcome in zip(targets, outcomes, strict=True):
        if not isinstance(outcome, TargetError):
            answers.append(structs.replace(outcome, partial=outcome.partial and f"{target.name}: {outcome.partial}"))
        elif outcome.outage or outcome.fatal:
            raise outcome
        else:
            answers.append(Answer(failure=outcome.failure))
    return answers


def ask(target: Target, query: Query) -> Answer:
    [(_, answer)] = search_all(target, [query], lambda case: case)
    return answer


def _answer(outcome: Sent[Answer]) -> Answer:
    answer = outcome.value
    if answer is None:
        return Answer(failure=outcome.failure, latency_ms=outcome.latency_ms, cost=Cost(calls=0))
    return structs.replace(answer, latency_ms=outcome.latency_ms)
