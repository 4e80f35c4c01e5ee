"""Asks a target text queries. Every query gets an `Answer`, even if that is a failure."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import TypeVar

from searchproof.core.search import Answer, Cost, Query
from searchproof.runner.patience import Patience
from searchproof.runner.pool import Outcome, send_all
from searchproof.targets.protocols import Target

C = TypeVar("C")


def ask_all(
    target: Target,
    cases: Iterable[C],
    query: Callable[[C], Query],
    *,
    in_order: bool = True,
    patience: Patience | None = None,
) -> Generator[tuple[C, Answer], None, None]:
    search = target.text_search()
    with closing(send_all(search, cases, query, target.options, in_order=in_order, patience=patience)) as sent:
        for case, outcome in sent:
            yield case, _answer(outcome)


def ask(target: Target, query: Query) -> Answer:
    [(_, answer)] = ask_all(target, [query], lambda case: case)
    return answer


def _answer(outcome: Outcome[Answer]) -> Answer:
    answer = outcome.value
    if answer is None:
        return Answer(failure=outcome.failure, latency_ms=outcome.latency_ms, cost=Cost(calls=0))
    return Answer(answer.hits, answer.partial, answer.failure, outcome.latency_ms, answer.cost, answer.meta)
