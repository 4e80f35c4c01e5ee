"""Asks several targets each query at the same moment, so that data which changes cannot set them apart."""

import asyncio
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from msgspec import structs

from searchproof.core.errors import TargetError
from searchproof.core.loop import shared_loop
from searchproof.core.search import Answer, Query
from searchproof.core.threads import in_thread
from searchproof.runner.pool import send_all
from searchproof.targets.failures import timed_out
from searchproof.targets.options import Limits
from searchproof.targets.protocols import Target, is_async

C = TypeVar("C")

_GRACE_S = 0.5  # lets a target's own time-out come first, since that one names it


def ask_in_step(
    targets: Sequence[Target], cases: Iterable[C], query: Callable[[C], Query]
) -> Generator[tuple[C, Sequence[Answer]], None, None]:
    """The targets are one call to the runner, so none gets ahead, and a retry asks them all again."""
    options = [target.options for target in targets]
    inline = [target for target in targets if _stays_on_this_thread(target)]
    limits = Limits(
        timeout_s=max(sum(each.options.timeout_s for each in inline), *(each.timeout_s for each in options)) + _GRACE_S,
        concurrency=min(each.concurrency for each in options),
        retries=max(each.retries for each in options),
        max_qps=min((each.max_qps for each in options if each.max_qps), default=None),
    )
    call: Any = partial(_ask_from_here if inline else _ask_together, targets)
    with closing(send_all(call, cases, query, limits)) as sent:
        for case, outcome in sent:
            yield case, outcome.value or [Answer(failure=outcome.failure)]


def _stays_on_this_thread(target: Target) -> bool:
    return not is_async(target.text_search()) and target.options.concurrency == 1


async def _ask_together(targets: Sequence[Target], query: Query) -> list[Answer]:
    answers = await asyncio.gather(*(_ask(target, query) for target in targets), return_exceptions=True)
    for answer in answers:
        if isinstance(answer, BaseException):
            raise answer
    return answers  # type: ignore[return-value]


def _ask_from_here(targets: Sequence[Target], query: Query) -> list[Answer]:
    elsewhere = {
        place: asyncio.run_coroutine_threadsafe(_ask(target, query), shared_loop())
        for place, target in enumerate(targets)
        if not _stays_on_this_thread(target)
    }
    try:
        here = {place: _ask_inline(target, query) for place, target in enumerate(targets) if place not in elsewhere}
        return [here[place] if place in here else elsewhere[place].result() for place in range(len(targets))]
    finally:
        for future in elsewhere.values():
            future.cancel()


async def _ask(target: Target, query: Query) -> Answer:
    search: Any = target.text_search()
    try:
        async with asyncio.timeout(target.options.timeout_s):
            return _signed(target, await (search(query) if is_async(search) else in_thread(search, query)))
    except TimeoutError:
        raise timed_out(target.options.timeout_s).blaming(target.name) from None
    except TargetError as error:
        raise error.blaming(target.name) from None


def _ask_inline(target: Target, query: Query) -> Answer:
    search: Any = target.text_search()
    try:
        return _signed(target, search(query))
    except TargetError as error:
        raise error.blaming(target.name) from None


def _signed(target: Target, answer: Answer) -> Answer:
    return structs.replace(answer, partial=f"{target.name}: {answer.partial}") if answer.partial else answer
