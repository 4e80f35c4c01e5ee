"""Records one suite into a new golden file, outside the contract's folder.

There are three passes. The first sends each case, and its answers are kept on disk. The second looks past the
cut-off. The third confirms each answer, to find the fields that vary. If only a few cases vary, and each has a usual
answer, that answer is recorded.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from msgspec import UNSET

from searchproof.config.contract import RankingRule
from searchproof.core.errors import InputError, TargetError
from searchproof.core.report import Finding
from searchproof.core.search import Failure
from searchproof.core.wording import count
from searchproof.files.writing import disk_errors, write_lines
from searchproof.proofs.contract.diff.changes import WORDINGS, Change, ChangeKind
from searchproof.proofs.contract.diff.compare import compare, leeway_for, most_flaky
from searchproof.proofs.contract.diff.doubts import wide_tolerance
from searchproof.proofs.contract.diff.hints import TIED_PAGE
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.endpoints.depth import Beyond, look_deeper, ties_beyond, with_beyond
from searchproof.proofs.contract.endpoints.outage import EndpointHealth
from searchproof.proofs.contract.store.canonical import canonical, json_excerpt
from searchproof.proofs.contract.store.golden import GoldenFile, GoldenRecord, golden_name, open_golden, parse_record
from searchproof.proofs.contract.suites.answers import ranked, without_ignored
from searchproof.proofs.contract.suites.cases import label
from searchproof.proofs.contract.suites.suite import Suite
from searchproof.runner.progress import tracked
from searchproof.runner.session import confirm, usual_outcomes

_MOST_FIELDS = 50


class _VaryingCase(NamedTuple):
    """A case whose two answers differ."""

    case: bytes
    changes: list[Change]


@dataclass(frozen=True)
class Recording:
    caller: Caller
    path: Path
    records: int
    tally: Counter[str] = field(default_factory=Counter)  # new, changed, kept and dropped, against the old file
    unstable: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)


def record_suite(
    caller: Caller, cases: list[bytes], contract: Path, out: Path, health: EndpointHealth, *, live: bool
) -> Recording:
    """Records a suite into the folder `out`. Raises `TargetError` at the first answer that cannot be recorded."""
    suite = caller.suite
    recording = Recording(caller, out / golden_name(suite.name), len(cases))
    with open_golden(contract, suite.name) as old, _scratch(out) as scratch:
        with closing(caller.ask(cases, bytes)) as answers:
            for case, answer in tracked(answers, f"recording {suite.name}", len(cases)):
                health.add(caller, case, answer, old.record)
                scratch.write(canonical(_recordable(suite, case, answer)) + b"\n")
        recording.warnings.extend(_check_not_empty(suite, scratch))
        recording.warnings.extend(wide_tolerance(suite, _read_back(scratch), live=live))
        deeper = _look_deeper(caller, _read_back(scratch), live)
        usual: dict[bytes, GoldenRecord] = {}

        def records() -> Iterator[GoldenRecord]:
            for record in _read_back(scratch):
                case = bytes(record.args)
                yield with_beyond(usual.get(case, record), deeper.get(case))

        differing, at_first = _varying(caller, cases, records)
        if 0 < at_first <= most_flaky(len(cases)) and (found := _usual_answers(caller, differing)):
            usual |= found
            deeper |= _look_deeper(caller, found.values(), live)
            recording.tally["flaky"] = at_first
            recording.warnings.append(_flaky_finding(suite, differing))
        else:
            recording.unstable.extend(_unstable_fields(suite, differing))
        if not recording.unstable:
            kept = (_record_to_keep(record, old, caller, recording.tally, live) for record in records())
            write_lines(recording.path, map(canonical, kept))
            recording.tally["dropped"] = len(old.offsets) - recording.tally["kept"] - recording.tally["changed"]
    return recording


def _changes(caller: Caller, old: GoldenRecord, new: GoldenRecord) -> list[Change]:
    if canonical(old) == canonical(new):
        return []
    return compare(old, new, caller.suite.ranking, leeway=leeway_for(caller, bytes(old.args)))[1]


def _varying(
    caller: Caller, cases: list[bytes], records: Callable[[], Iterable[GoldenRecord]]
) -> tuple[list[_VaryingCase], int]:
    """Returns the cases whose answer comes and goes, and how many of them showed that on the second try.

    Once any does, two equal answers are not enough, since both may be odd. If too many do, more tries are of no use.
    """
    by_round: list[int] = []

    def otherwise(left: list[bytes]) -> Iterator[tuple[bytes, list[Change]]]:
        if by_round and by_round[0] > most_flaky(len(cases)):
            return
        by_round.append(0)
        own = {case: case for case in left}
        for once, again in _ask_again(caller, (record for record in records() if bytes(record.args) in own), len(left)):
            if changes := _changes(caller, once, again):
                by_round[-1] += 1
                yield own[bytes(once.args)], changes

    confirmed = confirm(cases, otherwise, are_a_sample=True)
    return [_VaryingCase(case, changes) for case, changes in confirmed if changes], sum(by_round[:1])


def _usual_answers(caller: Caller, differing: list[_VaryingCase]) -> dict[bytes, GoldenRecord] | None:
    """Returns the answer that nearly always comes, if each case has one."""

    def ask(cases: list[bytes]) -> Iterator[tuple[bytes, GoldenRecord]]:
        with closing(caller.ask(cases, bytes)) as answers:
            yield from ((case, _recordable(caller.suite, case, answer)) for case, answer in answers)

    cases = [case for case, _ in differing]
    usual = usual_outcomes(cases, ask, lambda one, other: not _changes(caller, one, other))
    return {case: record for case, record in zip(cases, usual, strict=True) if record} if all(usual) else None


def _flaky_finding(suite: Suite, differing: list[_VaryingCase]) -> Finding:
    return Finding(
        "flaky",
        f"{suite.name}: {count(len(differing), 'case')} once got an odd answer. The usual one is recorded, and a check "
        "fails if clearly more cases vary.",
        examples=[f"{label(case)}: {changes[0].detail}" for case, changes in differing[:3]],
        data={"suite": suite.name, "records": len(differing)},
    )


def _look_deeper(caller: Caller, records: Iterable[GoldenRecord], live: bool) -> dict[bytes, Beyond]:
    suite, deeper = caller.suite, {}
    with closing(look_deeper(caller, records, live=live)) as answers:
        for case, answer, beyond in answers:
            if beyond is not None:
                deeper[case] = beyond
            elif isinstance(answer, Failure):
                _recordable(suite, case, answer)
            # A target may cap k, which is no mistake unless the user asked for the depth.
            elif answer.refused and suite.ranking and suite.ranking.record_depth and not suite.short:
                raise InputError(
                    f"the suite {suite.name} was asked again with a greater {suite.ranking.depth_arg}, for its "
                    f"record_depth, and answered {json_excerpt(answer, 300)}",
                    "Lower record_depth, or name the argument that sets the number of hits: depth_arg in ranking.",
                )
    return deeper


def _ask_again(
    caller: Caller, records: Iterable[GoldenRecord], total: int
) -> Iterator[tuple[GoldenRecord, GoldenRecord]]:
    with closing(caller.ask(records, lambda record: bytes(record.args))) as answers:
        for record, answer in tracked(answers, f"repeating {caller.suite.name}", total):
            yield record, _recordable(caller.suite, bytes(record.args), answer)


def _recordable(suite: Suite, case: bytes, answer: GoldenRecord | Failure) -> GoldenRecord:
    """Returns the answer. Raises `TargetError` if it is a failure, or cannot be read."""
    if isinstance(answer, Failure):
        raise TargetError(answer.kind, f"{suite.name} {label(case)}: {answer.message}")
    if answer.unreadable:
        raise TargetError("bad-reply", f"{suite.name} {label(case)}: {answer.unreadable}")
    return answer


def _check_not_empty(suite: Suite, scratch: IO[bytes]) -> list[Finding]:
    """Checks that the suite records something, since an empty suite would always pass.

    Returns a warning if the user may have meant it. Raises if they cannot have.
    """

    def answers() -> Iterator[GoldenRecord]:
        return (record for record in _read_back(scratch) if not record.refused)

    example, rule = json_excerpt(next(answers(), None) or next(_read_back(scratch)), 300), suite.ranking
    if not any(answers()):
        if suite.short:
            raise TargetError("error", f"{suite.name}: every query met an error, such as {example}")
        message = f"every answer of {suite.name} is an error. Is that meant?"
        return [Finding("only-errors", message, examples=[example], data={"suite": suite.name})]
    if all(record.result is UNSET and record.text is None for record in answers()):
        raise InputError(f"the select of the suite {suite.name} matches nothing in any answer.", "Correct its path.")
    if rule and all(ranked(record, rule) is None for record in answers()):
        raise InputError(
            f'no answer of the suite {suite.name} has a list at {rule.hits} whose hits have "{rule.id}": {example}',
            "Correct hits and id in its ranking.",
        )
    if rule and not any(ranked(record, rule) for record in answers()):
        message = f"every ranking of {suite.name} is empty. Is that meant?"
        return [Finding("no-hits", message, examples=[example], data={"suite": suite.name})]
    return []


def _record_to_keep(
    new: GoldenRecord, golden: GoldenFile, caller: Caller, tally: Counter[str], live: bool
) -> GoldenRecord:
    """Returns the old record if it still holds, so that only real changes show in a diff."""
    suite, old = caller.suite, golden.record(bytes(new.args))
    if old is None:
        tally["new"] += 1
        return new
    old = without_ignored(old, suite)
    if _changes(caller, old, new):
        tally["changed"] += 1
        return new
    tally["kept"] += 1
    if new.refused and new.status and not old.status:
        return new  # the same error, and now its status is known too
    if suite.ranking and (live or old.below or _sort_values(old, suite.ranking) != _sort_values(new, suite.ranking)):
        return new  # it must be of the same day as the snapshot of the corpus, and have today's sort values
    if suite.ranking and new.depth and new.depth != old.depth:
        return with_beyond(old, Beyond(new.depth, ties_beyond(old, new, suite.ranking), None))
    return old


def _sort_values(record: GoldenRecord, rule: RankingRule) -> list[tuple[Any, ...]]:
    return [hit.sort for hit in ranked(record, rule) or ()]


@contextmanager
def _scratch(folder: Path) -> Iterator[IO[bytes]]:
    with disk_errors(folder), TemporaryFile(dir=folder) as stream:
        yield stream


def _read_back(stream: IO[bytes]) -> Iterator[GoldenRecord]:
    stream.seek(0)
    return map(parse_record, stream)


def _unstable_fields(suite: Suite, differing: list[_VaryingCase]) -> list[Finding]:
    """Returns a finding for each path at which the two answers to a case differ, commonest first."""
    cases: Counter[str] = Counter()
    first: dict[str, tuple[bytes, Change]] = {}
    for case, all_changes in differing:
        changes = {change.path: change for change in all_changes}
        cases.update(changes.keys())
        for path, change in changes.items():
            first.setdefault(path, (case, change))
    commonest = [first[path] for path, _ in cases.most_common(_MOST_FIELDS)]
    ignore = [*suite.ignore, *(change.path for _, change in commonest if _is_field(change))]
    findings = []
    for case, change in commonest:
        remedy, advice = _remedy(suite, change, ignore)
        message = f"{suite.name}: {change.path} differs between two runs in {count(cases[change.path], 'case')}."
        data = {"suite": suite.name, "path": change.path, "cases": cases[change.path], "remedy": remedy}
        if _is_field(change):
            data["ignore"] = ignore
        example = f"{label(case)}: {change.detail}"
        findings.append(Finding("unstable", f"{message} {advice}", examples=[example], data=data))
    return findings


def _remedy(suite: Suite, change: Change, ignore: list[str]) -> tuple[str, str]:
    """Returns the remedy's name for a finding's data, and its sentence."""
    if _is_field(change):
        line = json.dumps(ignore, ensure_ascii=False)
        return "ignore", f"If that is harmless, put this under [contract.suites.{suite.name}]: ignore = {line}"
    if WORDINGS[change.kind].finding == "ranking" and not suite.ranking:
        path = json.dumps(change.path, ensure_ascii=False)
        otherwise = "" if change.path == "$" else f" If the list does not matter: ignore = [{path}]"
        return "ranking", f"If only tied hits move, declare ranking = {{ hits = {path} }}.{otherwise}"
    if change.has_hint(TIED_PAGE):
        return "true-ties", "The whole page is one tie, so its order counts. If only the score sorts: true_ties = true"
    if change.kind is ChangeKind.LOST:
        return "record-depth", "If hits tie at the cut-off, a greater record_depth can prove it."
    return "seed", "A contract needs answers that do not vary: seed whatever varies."


def _is_field(change: Change) -> bool:
    return change.path != "$" and WORDINGS[change.kind].finding != "ranking"
