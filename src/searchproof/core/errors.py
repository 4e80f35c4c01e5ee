"""The two errors that users see: bad input, and a target that gave no answer."""

import difflib
from collections.abc import Iterable

from searchproof.core.search import Failure
from searchproof.core.secrets import redact
from searchproof.core.wording import encodable, listed


class InputError(Exception):
    """Something the user gave cannot be used. Says what was seen, then the next step."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(redact(problem), redact(remedy))
        self.problem, self.remedy = self.args

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}" if self.remedy else str(self.problem)


class TargetError(Exception):
    """A target gave no usable answer. The runner turns this into a failed case.

    `kind` is a short word that reports group by: `refused`, `timeout`, `http-503`, `bad-reply`.
    An `outage` may pass, so it is retried. A `fatal` error (a bad key, a spent quota) will meet every
    later case too, so none is sent.
    """

    def __init__(
        self, kind: str, message: str, outage: bool = False, fatal: bool = False, retry_after_s: float | None = None
    ) -> None:
        self.kind, self.message = kind, encodable(redact(message))
        self.outage, self.fatal, self.retry_after_s = outage, fatal, retry_after_s
        super().__init__(kind, self.message, outage, fatal, retry_after_s)

    def __str__(self) -> str:
        return self.message

    @classmethod
    def of(cls, failure: Failure) -> "TargetError":
        return cls(failure.kind, failure.message, failure.outage)

    @property
    def failure(self) -> Failure:
        """As a case records it."""
        return Failure(self.kind, self.message, self.outage)

    def from_target(self, target: str) -> "TargetError":
        """Returns the same error, with the name of the target that it came from."""
        return TargetError(self.kind, f"{target}: {self.message}", self.outage, self.fatal, self.retry_after_s)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Returns a remedy for a name that is not among the known ones."""
    names = sorted(known)
    close = difflib.get_close_matches(word, names, n=1)
    return f'Did you mean "{close[0]}"?' if close else f"Use one of: {listed(names, 40)}."
