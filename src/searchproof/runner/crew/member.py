"""One worker process, wherever it is."""

from typing import Protocol

from searchproof.core.errors import InputError, TargetError

ATTEMPTS = 3  # work that outlasts this many workers is probably what ends them


class Member(Protocol):
    @property
    def place(self) -> str | None:
        """Where it is, unless that is this machine."""

    def exchange(self, order: bytes) -> bytes:
        """Send an order, and wait for the reply. Raises `WorkerLost`."""

    def dismiss(self) -> None:
        """End it, even in the middle of an exchange. Any thread may, and more than once."""


class WorkerLost(TargetError):
    """Like an outage, it leaves a run inconclusive."""

    def __init__(self, message: str = "a worker process of searchproof's ended unexpectedly.") -> None:
        super().__init__("worker-lost", message, outage=True)


def unsendable(error: Exception) -> InputError:
    return InputError(
        f"the target cannot be sent to another process ({error}).",
        "Name it as python:module:function, or leave out --workers and --cluster.",
    )
