"""Sends cases to a function, a port or a target, and turns each reply into a record. `http.py` does so for HTTP."""

import asyncio
from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator
from contextlib import closing
from types import CoroutineType
from typing import Any, TypeVar

from msgspec import Raw, structs

from searchproof.core.errors import TargetError
from searchproof.core.loop import wait
from searchproof.core.search import Answer, Failure, Query
from searchproof.core.secrets import hide, redact
from searchproof.core.wording import encodable
from searchproof.proofs.contract.store.canonical import as_json, canonical, decode, json_excerpt
from searchproof.proofs.contract.store.golden import GoldenRecord
from searchproof.proofs.contract.suites.answers import ranked, select, without_ignored
from searchproof.proofs.contract.suites.replies import ranking_only, whole_reply
from searchproof.proofs.contract.suites.suite import Suite
from searchproof.runner.closed_loop import Sent
from searchproof.runner.session import Session
from searchproof.runner.sessions import SearchSession, call_session
from searchproof.targets.failures import CRASHED, raised
from searchproof.targets.options import Limits
from searchproof.targets.process import LineProcess
from searchproof.targets.protocols import is_async
from searchproof.targets.spec import TargetSpec

C = TypeVar("C")

Call = Callable[[bytes], GoldenRecord | Awaitable[GoldenRecord]]
Answered = Generator[tuple[C, GoldenRecord | Failure], None, None]


class Caller(Session[bytes, GoldenRecord | Failure]):
    """A session that answers one suite's cases, with their records or with the failures that prevented them."""

    def __init__(
        self, name: str, suite: Suite, via: tuple[Call, Limits, int] | SearchSession, target: TargetSpec | None = None
    ) -> None:
        """`via` may be any call, with its limits and the number of sides that it asks."""
        super().__init__(self._records, self._trouble_of, lambda failure: failure)
        self.name, self.suite, self.target = name, suite, target
        self.note_control: Callable[[GoldenRecord], None] | None = None  # gets the control's answer to each case first
        self.has_a_price = isinstance(via, SearchSession) and bool(via.traits.price)
        if isinstance(via, SearchSession):
            self._via: SearchSession | Session[bytes, Sent[GoldenRecord]] = via
            self.true_ties = via.traits.true_ties
        else:
            self._via = call_session(*via)
            self.true_ties = bool(getattr(via[1], "true_ties", False))  # a deploy's options may say so

    def of_the_control(self) -> "Caller":
        """For a suite of queries. It asks through the same session, to keep to its pace."""
        assert isinstance(self._via, SearchSession)
        return Caller(self.name, self.suite, self._via.of_the_control())

    def _records(self, items: Iterable[C], case: Callable[[C], bytes]) -> Answered[C]:
        if isinstance(self._via, SearchSession):
            with closing(self._via.ask(items, lambda item: query_for(case(item)))) as answers:
                for item, answer in answers:
                    yield item, self._redacted(record_of(case(item), answer, self.suite))
        else:
            with closing(self._via.ask(items, case)) as outcomes:
                for item, outcome in outcomes:
                    yield item, self._redacted(outcome.failure or outcome.value)

    def _trouble_of(self, answer: GoldenRecord | Failure) -> Failure | None:
        if isinstance(answer, Failure):
            return answer
        is_ranked = self.suite.ranking and ranked(answer, self.suite.ranking) is not None
        return None if is_ranked else Failure("refused", "the answer has no ranking")

    def _redacted(self, answer: GoldenRecord | Failure | None) -> GoldenRecord | Failure:
        """Removes the ignored fields from an answer, and hides the secrets in it."""
        assert answer is not None
        if isinstance(answer, Failure):
            return answer
        if answer.control and self.note_control:
            self.note_control(self._hidden(answer.control))
        return self._hidden(structs.replace(answer, control=None) if answer.control else answer)

    def _hidden(self, answer: GoldenRecord) -> GoldenRecord:
        return hide(without_ignored(answer, self.suite), in_prose=answer.refused)


def function_call(function: Callable[..., Any], suite: Suite) -> Call:
    def returned(case: bytes, value: object) -> GoldenRecord:
        try:
            return GoldenRecord(Raw(case), select(as_json(value), suite.select))
        except ValueError as error:
            return GoldenRecord(Raw(case), unreadable=f"the function's result cannot be written as JSON: {error}")

    def call(case: bytes) -> GoldenRecord:
        try:
            value = function(**decode(case))
            if type(value) is not dict:  # a lazy result must run here, so that its error is recorded
                value = wait(value) if isinstance(value, CoroutineType) else value
                value = list(value) if isinstance(value, Iterator) else value
            return returned(case, value)
        except BaseException as error:
            return _raised(case, error)

    async def call_async(case: bytes) -> GoldenRecord:
        try:
            return returned(case, await function(**decode(case)))
        except BaseException as error:
            return _raised(case, error)

    return call_async if is_async(function) else call


def port_call(process: LineProcess, suite: Suite) -> Call:
    async def call(case: bytes) -> GoldenRecord:
        reply = await process.ask({"suite": suite.name, "args": Raw(case)})
        if isinstance(reply, dict) and reply.get("error") is not None:
            return GoldenRecord(Raw(case), error=reply["error"])
        if isinstance(reply, dict) and "result" in reply:
            return GoldenRecord(Raw(case), select(reply["result"], suite.select))
        return GoldenRecord(Raw(case), unreadable=f'the reply has neither "result" nor "error": {json_excerpt(reply)}')

    return call


def _raised(case: bytes, error: BaseException) -> GoldenRecord:
    """Records an exception as the answer. An outage or a crash is raised again, since it is no answer."""
    failure: TargetError = raised(error)
    if failure.outage or failure.kind == CRASHED:
        raise failure from None
    return GoldenRecord(Raw(case), error=encodable(redact(str(error))), raised=type(error).__name__)


def query_for(case: bytes) -> Query:
    args = decode(case)
    return Query(args["query"], args["k"], args.get("params"), args.get("offset", 0))


def case_for(query: Query) -> bytes:
    optional = {"params": query.params, "offset": query.offset}
    return canonical({"query": query.text, "k": query.k} | {name: part for name, part in optional.items() if part})


def beside_a_control(call: Call, of_control: Call) -> Call:
    """Returns a call that asks two deploys at the same moment."""

    async def both(case: bytes) -> GoldenRecord:
        asked: list[Any] = [of_control(case), call(case)]
        control, own = await asyncio.gather(*asked)
        return structs.replace(own, control=control)  # type: ignore[no-any-return]

    return both


def record_of(case: bytes, answer: Answer, suite: Suite) -> GoldenRecord | Failure:
    """Records only ids, scores and sort values, so that any kind of target can be checked against the short form.

    Beside a control nothing is stored, and the data is the same, so there the whole reply is compared.
    """
    if answer.control is None:
        return _error_record(case, answer.trouble) if answer.trouble else GoldenRecord(Raw(case), ranking_only(answer))
    control, own = (
        _error_record(case, side.trouble) if side.trouble else GoldenRecord(Raw(case), whole_reply(side, case, suite))
        for side in (answer.control, answer)
    )
    if isinstance(control, Failure):
        return control
    if isinstance(own, Failure):  # such as a crash, which is never recorded, and is still a change
        own = GoldenRecord(Raw(case), error=own.message) if own.is_a_refusal else own
    return own if isinstance(own, Failure) else structs.replace(own, control=control)


def _error_record(case: bytes, failure: Failure) -> GoldenRecord | Failure:
    if failure.outage:
        return failure
    if failure.kind == "bad-reply":
        return GoldenRecord(Raw(case), unreadable=failure.message)
    if failure.kind == "raised":
        return GoldenRecord(Raw(case), error=failure.message)
    status = failure.kind.removeprefix("http-")
    return GoldenRecord(Raw(case), status=int(status)) if status.isdigit() else failure
