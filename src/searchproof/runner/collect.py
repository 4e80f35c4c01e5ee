"""The loop that proofs share: ask, log each record, resume, and stop cleanly on Ctrl-C or an outage."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Self, TypeVar

from msgspec import structs

from searchproof.core.errors import TargetError
from searchproof.core.gates import worst
from searchproof.core.report import Interrupted, Report, Verdict
from searchproof.core.search import Failure
from searchproof.runner.log import record_log
from searchproof.runner.progress import progress

R = TypeVar("R")


def collect(
    records: Generator[R, None, None],
    keep: Callable[[R], object],
    *,
    path: Path,
    shape: type[R],
    description: str,
    total: int,
    inputs: Sequence[object] = (None,),
    resume: Callable[[R], bool] | None = None,
    paid: bool = False,
) -> int:
    """Logs each record at `path` and hands it to `keep`. Returns how many were kept from an earlier run.

    `keep` gets the earlier run's records before `records` starts, so that generator can leave their cases out. See
    `record_log` for `inputs` and `resume`. A `paid` record is on disk before the next is asked for.
    """
    kept = 0
    with closing(records), record_log(path, shape, inputs=inputs, resume=resume) as log:
        for record in log.kept():
            keep(record)
            kept += 1
        with progress(description, max(0, total - kept)) as advance:
            for record in records:
                log.append(record, flush=paid)
                keep(record)
                advance(1)
    return kept


@dataclass
class Stop:
    """A block that Ctrl-C or an outage may end early. The proof then goes on to report what had finished."""

    outage: TargetError | None = None
    interrupted: bool = False
    report: Report | None = None  # of a command inside the block that was interrupted

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if isinstance(error, TargetError):
            self.outage = error
        elif isinstance(error, KeyboardInterrupt):
            self.interrupted = True
            self.report = error.report if isinstance(error, Interrupted) else None
        return isinstance(error, TargetError | KeyboardInterrupt)

    @property
    def failure(self) -> Failure | None:
        """What each case that was never asked is recorded with. None if the block ran to its end."""
        if self.interrupted:
            return Failure("interrupted", "not sent, since the run was interrupted.")
        return Failure(self.outage.kind, self.outage.message, outage=True) if self.outage else None

    def conclude(self, report: Report) -> Report:
        """Returns the report, which cannot pass if the block ended early. After Ctrl-C it raises with it instead."""
        if self.failure:
            report = structs.replace(report, verdict=worst([report.verdict, Verdict.INCONCLUSIVE]))
        if self.interrupted:
            raise Interrupted(report)
        return report
