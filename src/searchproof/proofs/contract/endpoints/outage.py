"""Tells an outage from an error that the contract records on purpose.

One 401 or 500 among good answers is a fair record. A target that gives nothing else is not answering at all, and
neither recording nor checking may take that for its behaviour. So each answer is tallied, and once they are all in:

- an endpoint is out if nearly all of its answers are errors, over all its suites;
- a suite is out on its own if it has several cases, and nearly all are denied or get one and the same page.

A denial (a login page, a 401, a 500) says that the server would not search, whatever was asked. Any other error may be
about the case, so a check needs several of those to call it an outage; fewer are changes. An error such as a 400 is
left out of the tally when it is new or was already pinned, so a suite of bad requests is still a contract.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec import UNSET

from searchproof.core.gates import nearly_all
from searchproof.core.search import Failure
from searchproof.proofs.contract.endpoints.callers import Caller
from searchproof.proofs.contract.store.canonical import json_excerpt
from searchproof.proofs.contract.store.golden import GoldenRecord
from searchproof.proofs.contract.suites.answers import hit_lists
from searchproof.proofs.contract.suites.suite import Suite

_SEVERAL = 5
_FEWEST_EMPTY = 2  # one case may well pin that something is not found
_ABOUT_THE_REQUEST = (400, 422, "ValueError")
_DENIALS = (401, 402, 403, 407)


@dataclass
class _SuiteTally:
    """The answers of one suite."""

    counted: int = 0
    erred: int = 0
    denied: int = 0  # or with no answer at all
    empty: int = 0
    errors: dict[bytes, Failure] = field(default_factory=dict)  # by case, counted or not
    pages: defaultdict[str, list[bytes]] = field(default_factory=lambda: defaultdict(list))  # cases, by plain text


class EndpointHealth:
    """Tallies every answer of a run, and then says which suites had an outage or were empty."""

    def __init__(self, *, recording: bool = False) -> None:
        self._fewest_errors = 1 if recording else _SEVERAL
        self._tallies: defaultdict[str, _SuiteTally] = defaultdict(_SuiteTally)
        self._endpoints: dict[str, str] = {}  # by suite

    def add(
        self,
        caller: Caller,
        case: bytes,
        answer: GoldenRecord | Failure,
        recorded: Callable[[bytes], GoldenRecord | None],
    ) -> None:
        """Tallies one answer. `recorded` looks up a case's golden record."""
        self._endpoints[caller.suite.name] = caller.name
        tally = self._tallies[caller.suite.name]
        if isinstance(answer, Failure):
            tally.errors[case] = answer
            tally.erred += 1
            tally.denied += 1
        elif answer.unreadable or _is_error(answer):
            tally.errors[case] = _as_failure(answer)
            old, denied = recorded(case), _is_denial(answer, caller.suite)
            intended = _is_error(old) if old else _is_about_the_request(answer)
            if intended and not denied:
                return
            tally.erred += 1
            if denied:
                tally.denied += 1
        elif answer.text is not None:
            tally.pages[answer.text].append(case)
        elif _is_empty(answer, caller.suite):
            old = recorded(case)
            if old is None or _is_empty(old, caller.suite):
                tally.empty += 1
        tally.counted += 1

    def outages(self) -> dict[str, dict[bytes, Failure]]:
        """Returns each suite that was out, with the cases whose answers must not be taken for answers."""
        down = self._suites_where_nearly_all(lambda tally: tally.erred, self._fewest_errors)
        down += self._suites_where_nearly_all(lambda tally: tally.denied, 1)
        found = {}
        for suite, tally in self._tallies.items():
            page, cases = max(tally.pages.items(), key=lambda pair: len(pair[1]), default=("", []))
            if suite in down or (tally.denied >= _SEVERAL and nearly_all(tally.denied, tally.counted)):
                found[suite] = tally.errors
            elif len(cases) >= _SEVERAL and nearly_all(len(cases), tally.counted):
                failure = Failure("bad-reply", f"nearly every case got the same page: {json_excerpt(page, 200)}")
                found[suite] = dict.fromkeys(cases, failure)
        return {suite: cases for suite, cases in found.items() if cases}

    def empty_suites(self) -> list[str]:
        """Returns the suites of each endpoint that has next to nothing to compare, now as in the golden files."""
        return self._suites_where_nearly_all(lambda tally: tally.empty, _FEWEST_EMPTY)

    def _suites_where_nearly_all(self, cases_in: Callable[[_SuiteTally], int], fewest: int) -> list[str]:
        matching, counted = Counter[str](), Counter[str]()
        for suite, tally in self._tallies.items():
            matching[self._endpoints[suite]] += cases_in(tally)
            counted[self._endpoints[suite]] += tally.counted
        endpoints = {name for name in counted if matching[name] >= fewest and nearly_all(matching[name], counted[name])}
        return [suite for suite, endpoint in self._endpoints.items() if endpoint in endpoints]


def _is_error(record: GoldenRecord) -> bool:
    """Returns whether the answer is an error. That includes a 200 whose body holds nothing but an error."""
    body = record.result
    if record.refused or not isinstance(body, dict) or not (body.get("error") or body.get("errors")):
        return record.refused
    return not any(part and isinstance(part, list | dict) for key, part in body.items() if not key.startswith("error"))


def _is_denial(record: GoldenRecord, suite: Suite) -> bool:
    status = record.status or 0
    if record.unreadable:  # from a server; a function that returns something odd has answered
        return bool(status) or suite.short
    return status in _DENIALS or status >= 500 or 300 <= status < 400


def _is_about_the_request(record: GoldenRecord) -> bool:
    return record.status in _ABOUT_THE_REQUEST or record.raised in _ABOUT_THE_REQUEST


def _is_empty(record: GoldenRecord, suite: Suite) -> bool:
    if record.result is UNSET or record.result in ({}, [], None):
        return True
    lists = hit_lists(record.result, suite.ranking) if suite.ranking else []
    return bool(lists) and not any(lists)


def _as_failure(record: GoldenRecord) -> Failure:
    if record.unreadable:
        return Failure("bad-reply", record.unreadable)
    content = next((part for part in (record.error, record.result, record.text) if part not in (UNSET, None)), "")
    if record.status:
        return Failure(f"http-{record.status}", f"the target answered {record.status}: {json_excerpt(content, 200)}")
    return Failure("raised", f"the answer was an error, {record.raised or 'as a result'}: {json_excerpt(content, 200)}")
