"""The failures that any kind of target can have, each worded once."""

from collections.abc import Iterator
from contextlib import contextmanager

from searchproof.core.errors import TargetError
from searchproof.core.limits import MAX_REPLY_BYTES
from searchproof.core.wording import clip

# What code raises when it assumes a reply's documented shape, and the reply has another.
WRONG_SHAPE = (LookupError, TypeError, ValueError, AttributeError)


def too_large() -> TargetError:
    return TargetError("too-large", f"a reply is over the limit of {MAX_REPLY_BYTES >> 20} MB.")


def timed_out(timeout_s: float) -> TargetError:
    return TargetError("timeout", f"no answer in {timeout_s:g} s (the target's timeout_s).", outage=True)


def raised(error: BaseException) -> TargetError:
    """What a user's function raised, as the failure of one case."""
    if isinstance(error, TargetError):
        return error
    outage = isinstance(error, ConnectionError | TimeoutError)
    return TargetError("raised", f"the function raised {type(error).__name__}: {clip(str(error))}", outage)


@contextmanager
def users_code() -> Iterator[None]:
    """Whatever is raised in this block, even an exit, fails one case and not the run."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise raised(error) from None
