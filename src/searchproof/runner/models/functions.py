"""Calls a function of the user's that gives a score from 0 to 1."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any, TypeVar

from searchproof.core.errors import TargetError
from searchproof.core.wording import clip
from searchproof.runner.closed_loop import Sent, send_all
from searchproof.runner.progress import tracked
from searchproof.targets.failures import users_code
from searchproof.targets.options import Limits
from searchproof.targets.protocols import is_async

C = TypeVar("C")


def scores_by(
    function: Callable[..., Any], name: str, cases: Sequence[C], arguments: Callable[[C], Any], timeout_s: float
) -> Iterator[tuple[C, Sent[float | None]]]:
    """Yields each case with its score or its failure. A score of None means that the function declines the case."""

    def plain(case: C) -> float | None:
        with users_code():
            return _score(function(*arguments(case)))

    async def awaited(case: C) -> float | None:
        with users_code():
            return _score(await function(*arguments(case)))

    scorer: Any = awaited if is_async(function) else plain
    limits = Limits(timeout_s=timeout_s, concurrency=1, retries=0)
    with closing(send_all(scorer, cases, lambda case: case, limits)) as sent:
        yield from tracked(sent, name, len(cases))


def _score(returned: Any) -> float | None:
    if returned is None:
        return None
    with suppress(TypeError, ValueError):
        if not isinstance(returned, str | bytes) and 0 <= float(returned) <= 1:
            return float(returned)
    raise TargetError("unreadable", f"the function returned {clip(repr(returned), 80)}, not a score from 0 to 1.")
