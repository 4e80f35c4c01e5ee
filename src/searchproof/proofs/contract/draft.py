"""Makes one suite's golden file, away from the contract.

There are three passes: ask, look past the cut-off, and ask again. The first is kept on disk for the others.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from msgspec import UNSET

from searchproof.core.errors import InputError, TargetError
from searchproof.core.report import Finding
from searchproof.core.search import Failure
from searchproof.files.writing import disk_errors, write_lines
from searchproof.proofs.contract.callers import Caller
from searchproof.proofs.contract.canonical import canonical, shown
from searchproof.proofs.contract.cases import label
from searchproof.proofs.contract.compare import State, compare
from searchproof.proofs.contract.depth import look_deeper, ranked, ties_beyond, with_ties
from searchproof.proofs.contract.golden import GoldenFile, Record, golden_name, open_golden, parse_record
from searchproof.proofs.contract.outage import Health
from searchproof.proofs.contract.suites import Suite
from searchproof.proofs.contract.tidy import without_ignored
from searchproof.proofs.contract.unstable import unstable_fields
from searchproof.runner.progress import tracked


@dataclass(frozen=True)
class Draft:
    caller: Caller
    path: Path
    records: int
    tally: Counter[str] = field(default_factory=Counter)  # new, changed, kept and dropped, against the old file
    unstable: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)


def draft_suite(caller: Caller, cases: list[bytes], contract: Path, out: Path, health: Health) -> Draft:
    """Raises `TargetError` at the first case with no answer to keep."""
    suite = caller.suite
    draft = Draft(caller, out / golden_name(suite.name), len(cases))
    with open_golden(contract, suite.name) as old, _scratch(out) as scratch:
        with closing(caller.ask(cases, bytes)) as answers:
            for case, answer in tracked(answers, f"recording {suite.name}", len(cases)):
                health.add(caller, case, answer, old.record)
                scratch.write(canonical(_whole(suite, case, answer)) + b"\n")
        draft.warnings.extend(_doubts(suite, scratch))
        deeper = _look_deeper(caller, _kept(scratch))

        def records() -> Iterator[Record]:
            return (with_ties(record, deeper.get(bytes(record.args)), suite.ranking) for record in _kept(scratch))

        draft.unstable.extend(unstable_fields(suite, _twice(caller, records(), len(cases))))
        if not draft.unstable:
            write_lines(draft.path, (canonical(_settled(each, old, suite, draft.tally)) for each in records()))
            draft.tally["dropped"] = len(old.places) - draft.tally["kept"] - draft.tally["changed"]
    return draft


def _look_deeper(caller: Caller, records: Iterable[Record]) -> dict[bytes, list[Any]]:
    suite, deeper = caller.suite, {}
    with closing(look_deeper(caller, records)) as answers:
        for case, answer, tied in answers:
            if tied is not None:
                deeper[case] = tied
            elif isinstance(answer, Failure):
                _whole(suite, case, answer)
            elif answer.refused and suite.ranking and not suite.short:  # a target may cap k, and that is no slip
                raise InputError(
                    f"the suite {suite.name} was asked again with a greater {suite.ranking.depth_arg}, for its "
                    f"record_depth, and answered {shown(answer, 300)}",
                    "Lower record_depth, or name the argument that sets the number of hits: depth_arg in ranking.",
                )
    return deeper


def _twice(caller: Caller, records: Iterable[Record], total: int) -> Iterator[tuple[Record, Record]]:
    with closing(caller.ask(records, lambda record: bytes(record.args))) as answers:
        for record, answer in tracked(answers, f"repeating {caller.suite.name}", total):
            yield record, _whole(caller.suite, bytes(record.args), answer)


def _whole(suite: Suite, case: bytes, answer: Record | Failure) -> Record:
    if isinstance(answer, Failure):
        raise TargetError(answer.kind, f"{suite.name} {label(case)}: {answer.message}")
    if answer.unreadable:
        raise TargetError("bad-reply", f"{suite.name} {label(case)}: {answer.unreadable}")
    return answer


def _doubts(suite: Suite, scratch: IO[bytes]) -> list[Finding]:
    """A suite that pins nothing would pass for ever. What could be meant is named, and the rest is refused."""

    def answers() -> Iterator[Record]:
        return (record for record in _kept(scratch) if not record.refused)

    example, rule = shown(next(answers(), None) or next(_kept(scratch)), 300), suite.ranking
    if not any(answers()):
        if suite.short:
            raise TargetError("error", f"{suite.name}: every query met an error, such as {example}")
        return [Finding("only-errors", f"every answer of {suite.name} is an error. Is that meant?", [], [example])]
    if all(record.result is UNSET and record.text is None for record in answers()):
        raise InputError(f"the select of the suite {suite.name} matches nothing in any answer.", "Correct its path.")
    if rule and all(ranked(record, rule) is None for record in answers()):
        raise InputError(
            f'no answer of the suite {suite.name} has a list at {rule.hits} whose hits have "{rule.id}": {example}',
            "Correct hits and id in its ranking.",
        )
    if rule and not any(ranked(record, rule) for record in answers()):
        return [Finding("no-hits", f"every ranking of {suite.name} is empty. Is that meant?", [], [example])]
    return []


def _settled(new: Record, golden: GoldenFile, suite: Suite, tally: Counter[str]) -> Record:
    """The old record if it still holds, so that only real changes show in a diff."""
    old = golden.record(bytes(new.args))
    if old is None or compare(old := without_ignored(old, suite), new, suite.ranking)[0] is State.CHANGED:
        tally["changed" if old else "new"] += 1
        return new
    tally["kept"] += 1
    if new.refused and new.status and not old.status:
        return new  # the same error, and now its status is known too
    if suite.ranking and new.depth and new.depth != old.depth:
        return with_ties(old, ties_beyond(old, new, suite.ranking), suite.ranking)
    return old


@contextmanager
def _scratch(folder: Path) -> Iterator[IO[bytes]]:
    with disk_errors(folder), TemporaryFile(dir=folder) as stream:
        yield stream


def _kept(stream: IO[bytes]) -> Iterator[Record]:
    stream.seek(0)
    return map(parse_record, stream)
