"""Puts one query to several targets at the same moment."""

import asyncio
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from searchproof.core.errors import TargetError
from searchproof.core.loop import shared_loop
from searchproof.core.search import Answer, Query
from searchproof.core.threads import in_thread
from searchproof.targets.failures import timed_out
from searchproof.targets.options import Limits, within_all
from searchproof.targets.protocols import Target, is_async

_GRACE_S = 0.5  # lets a target's own time-out come first, since that one names it


def fan_out(targets: Sequence[Target], query: Query) -> list[Answer | TargetError]:
    """Returns each target's answer, or its error under its name. Local code runs here, and the rest on the loop."""
    started = {
        place: asyncio.run_coroutine_threadsafe(_search(target, query), shared_loop())
        for place, target in enumerate(targets)
        if not stays_on_this_thread(target)
    }
    try:
        here = {place: _search_here(target, query) for place, target in enumerate(targets) if place not in started}
        return [here[place] if place in here else started[place].result() for place in range(len(targets))]
    finally:
        for future in started.values():
            future.cancel()


async def fan_out_async(targets: Sequence[Target], query: Query) -> list[Answer | TargetError]:
    """The same, for targets of which none stays on the calling thread."""
    return await asyncio.gather(*(_search(target, query) for target in targets))


def stays_on_this_thread(target: Target) -> bool:
    """A plain function that is asked one query at a time may be tied to its thread, as a SQLite connection is."""
    return not is_async(target.text_search()) and target.options.concurrency == 1


def shared_limits(targets: Sequence[Target]) -> Limits:
    """Returns limits for asking them all at once, which respect each one's own."""
    limits = within_all([target.options for target in targets])
    in_turn = sum(target.options.timeout_s for target in targets if stays_on_this_thread(target))
    return structs.replace(limits, timeout_s=max(in_turn, limits.timeout_s) + _GRACE_S)


async def _search(target: Target, query: Query) -> Answer | TargetError:
    search: Any = target.text_search()
    try:
        async with asyncio.timeout(target.options.timeout_s):
            return _checked(await (search(query) if is_async(search) else in_thread(search, query)))
    except TimeoutError:
        return timed_out(target.options.timeout_s).from_target(target.name)
    except TargetError as error:
        return error.from_target(target.name)


def _search_here(target: Target, query: Query) -> Answer | TargetError:
    search: Any = target.text_search()
    try:
        return _checked(search(query))
    except TargetError as error:
        return error.from_target(target.name)


def _checked(answer: Answer) -> Answer:
    if answer.failure:
        raise TargetError.of(answer.failure)
    return answer
