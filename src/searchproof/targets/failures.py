"""The failures that any kind of target can have, each worded once."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from searchproof.core.errors import TargetError
from searchproof.core.limits import MAX_REPLY_BYTES
from searchproof.core.wording import clip

# What code raises when it assumes a reply's documented shape, and the reply has another.
WRONG_SHAPE = (LookupError, TypeError, ValueError, AttributeError)

CRASHED = "crashed"

# A caller that sets this is told what users' code raised, even where that became a record or a partial answer.
USERS_ERRORS: ContextVar[list[BaseException]] = ContextVar("users_errors")


class Overdue(BaseException):
    """Interrupts a function at its time limit. Not an `Exception`, so that its own handlers let it through."""


def too_large() -> TargetError:
    return TargetError("too-large", f"a reply is over the limit of {MAX_REPLY_BYTES >> 20} MB.")


def timed_out(timeout_s: float) -> TargetError:
    return TargetError("timeout", f"no answer in {timeout_s:g} s (the target's timeout_s).", outage=True)


def raised(error: BaseException) -> TargetError:
    """Turns what a user's function raised into the failure of one case. Ctrl-C and a time-out are raised again.

    The kind is `raised` for an ordinary exception, which a contract may record as the answer. It is `crashed`
    for an exit, a native panic or the like, which is never an answer.
    """
    for stop in (KeyboardInterrupt, Overdue):
        if isinstance(error, BaseExceptionGroup) and error.subgroup(stop):
            raise stop from error
    if isinstance(error, KeyboardInterrupt | Overdue) or (isinstance(error, asyncio.CancelledError) and _cancelling()):
        raise error
    if (errors := USERS_ERRORS.get(None)) is not None:
        errors.append(error)
    if isinstance(error, TargetError):
        return error
    kind = "raised" if isinstance(error, Exception) and not isinstance(error, MemoryError) else CRASHED
    outage = isinstance(error, ConnectionError | TimeoutError)
    return TargetError(kind, f"the function raised {type(error).__name__}: {clip(str(error))}", outage)


@contextmanager
def users_code() -> Iterator[None]:
    """Whatever is raised in this block, even an exit, fails one case and not the run."""
    try:
        yield
    except BaseException as error:
        raise raised(error) from None


def _cancelling() -> bool:
    """Whether the running task was asked to stop, as it is at a time-out."""
    try:
        task = asyncio.current_task()
    except RuntimeError:
        return False
    return task is not None and task.cancelling() > 0
