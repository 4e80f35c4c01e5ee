"""The judge `python:module:function`, which calls `function(query, expected, hits)` for a score from 0 to 1."""

from contextlib import closing, suppress
from typing import Any

import msgspec

from searchproof.core.errors import TargetError
from searchproof.core.imports import load_function
from searchproof.core.wording import clip
from searchproof.proofs.bakeoff.judges.session import JudgingSession, Listing, Marks
from searchproof.runner.closed_loop import send_all
from searchproof.runner.progress import tracked
from searchproof.targets.failures import users_code
from searchproof.targets.options import Limits
from searchproof.targets.protocols import is_async


def judge(session: JudgingSession) -> Marks:
    function = session.function or load_function(session.judge, session.settings.root)

    def call(listing: Listing) -> Any:
        return function(listing.topic.query, listing.topic.expected, msgspec.to_builtins(listing.hits))

    def plain(listing: Listing) -> float | None:
        with users_code():
            return _score(call(listing))

    async def awaited(listing: Listing) -> float | None:
        with users_code():
            return _score(await call(listing))

    marks, listings = Marks(), list(session.listings())
    limits = Limits(timeout_s=session.settings.judge_timeout_s, concurrency=1, retries=0)
    scorer: Any = awaited if is_async(function) else plain
    with closing(send_all(scorer, listings, lambda listing: listing, limits)) as sent:
        for listing, outcome in tracked(sent, session.judge, len(listings)):
            if outcome.failure:
                marks.failures.append((listing.topic.id, outcome.failure))
            elif outcome.value is None:
                marks.declined.add(listing.topic.id)
            else:
                marks.give(listing, outcome.value)
    return marks


def _score(returned: Any) -> float | None:
    """Validates what the function returned. None means that it declines the query."""
    if returned is None:
        return None
    with suppress(TypeError, ValueError):
        if not isinstance(returned, str | bytes) and 0 <= float(returned) <= 1:
            return float(returned)
    raise TargetError("unreadable", f"the function returned {clip(repr(returned), 80)}, not a score from 0 to 1.")
