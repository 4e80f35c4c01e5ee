"""Opens a session with a target, with several in step, or with any call."""

from collections.abc import Awaitable, Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from types import MappingProxyType
from typing import Any, TypeAlias, TypeVar

from searchproof.core.search import Answer, Failure, Query
from searchproof.runner.budget import allowance
from searchproof.runner.closed_loop import Sent, send_all
from searchproof.runner.retry import following_on
from searchproof.runner.search import search_all, search_in_step, search_with_control
from searchproof.runner.session import Send, Session
from searchproof.targets.fanout import shared_limits
from searchproof.targets.opening import open_target
from searchproof.targets.options import Limits
from searchproof.targets.protocols import Target, Traits
from searchproof.targets.spec import TargetSpec

Q = TypeVar("Q")
R = TypeVar("R")

Listener: TypeAlias = Callable[[Query, Answer], None]


class SearchSession(Session[Query, Answer]):
    """Text queries, from this process or from a cluster's workers. The answers are the same."""

    def __init__(self, send: Send[Query, Answer], traits: Traits, sides: int = 1) -> None:
        super().__init__(send, lambda answer: answer.trouble, _failed)
        self.traits, self.sides = traits, sides
        self.facts: Callable[[], dict[str, Any]] = dict  # about the workers, for the report's provenance
        self.documents: Callable[[int], Iterable[dict[str, Any]]] = lambda most: ()  # if the target can list them

    def of_the_control(self) -> "SearchSession":
        """Returns a session that gives the control's answers. It asks through this one, to keep to its pace."""

        def send(cases: Iterable[Any], query: Callable[[Any], Query]) -> Generator[tuple[Any, Answer], None, None]:
            with closing(self.ask(cases, query)) as answered:
                yield from ((case, answer.control or answer) for case, answer in answered)

        return SearchSession(send, self.traits, self.sides)


class TargetSession(SearchSession):
    """A session with a target that is open in this process."""

    def __init__(self, target: Target, control: Target | None = None, *, in_order: bool = True) -> None:
        """With a control, each query goes to both, within the limits of both."""
        self.target, self.control = target, control
        sides, limits = (2, shared_limits([target, control])) if control else (1, target.options)
        policy = following_on(limits, allowance().budget, sides)
        send, traits = partial(search_all, target, in_order=in_order, retry_policy=policy), target.traits
        if control:
            send = partial(search_with_control, target, control, retry_policy=policy)
            traits = traits._replace(
                true_ties=traits.true_ties and control.true_ties,
                price=(traits.price + control.traits.price) / sides,
                max_qps=limits.max_qps and limits.max_qps * sides,
            )
        super().__init__(send, traits, sides)
        self.documents = target.first_documents
        _opened(self)


def in_step(targets: Sequence[Target]) -> Session[Query, Sequence[Answer]]:
    """Each query goes to every target at the same moment. See `search_in_step`."""
    policy = following_on(shared_limits(targets), allowance().budget, len(targets))
    send = partial(search_in_step, targets, retry_policy=policy)

    def trouble(answers: Sequence[Answer]) -> Failure | None:
        return next((answer.trouble for answer in answers if answer.trouble), None)

    return Session(send, trouble, lambda failure: [_failed(failure)] * len(targets))


def _failed(failure: Failure) -> Answer:
    return Answer(failure=failure)


def call_session(call: Callable[[Q], R | Awaitable[R]], limits: Limits, sides: int = 1) -> Session[Q, Sent[R]]:
    allowance().budget.announce(0, limits.max_qps)
    send = partial(send_all, call, limits=limits, retry_policy=following_on(limits, allowance().budget, sides))
    return Session(send, lambda sent: sent.failure, lambda failure: Sent(None, failure))


@dataclass
class CommandSessions:
    """The sessions of one command. The last stays open until the command ends, since the diagnosis may need it."""

    opened: list[SearchSession] = field(default_factory=list)
    kept: tuple[TargetSpec, SearchSession] | None = None
    closing: ExitStack = field(default_factory=ExitStack)
    answers_within: list[Answer] = field(default_factory=list)  # of the commands that it ran

    @property
    def first_answers(self) -> list[Answer]:
        return [*self.answers_within, *(answer for session in self.opened for answer in session.first_answers)]

    def close_the_kept(self) -> None:
        self.kept = None
        self.closing.close()


_command = ContextVar[CommandSessions | None]("sessions", default=None)
_listeners = ContextVar[Mapping[str, Listener]]("listeners", default=MappingProxyType({}))


@contextmanager
def command_sessions() -> Iterator[CommandSessions]:
    outer, own = _command.get(), CommandSessions()
    token = _command.set(own)
    try:
        with own.closing:
            yield own
    finally:
        _command.reset(token)
        if outer:
            outer.answers_within += own.first_answers


@contextmanager
def overhearing(target: str, listener: Listener) -> Iterator[None]:
    """Within the block, the listener gets every answer of this target, whoever asked."""
    token = _listeners.set({target: listener})
    try:
        yield
    finally:
        _listeners.reset(token)


def first_answers() -> list[Answer]:
    """Returns the first few answers of each session that this command has opened."""
    return command.first_answers if (command := _command.get()) else []


@contextmanager
def open_session(spec: TargetSpec) -> Iterator[TargetSession]:
    with _new_stack(spec) as stack:
        target = stack.enter_context(open_target(spec))
        session = TargetSession(target, stack.enter_context(open_target(spec.control)) if spec.control else None)
        yield session
        _keep(spec, session, stack)


@contextmanager
def open_anywhere(
    spec: TargetSpec, cluster: str | None, fields: Collection[str] | None = None
) -> Iterator[SearchSession]:
    """Opens the target here, or on the cluster. If `fields` are named, a hit may come back with only those."""
    if cluster is None:
        with open_session(spec) as here:
            yield here
        return
    from searchproof.runner.workers.client import open_cluster_client  # it takes a while to load

    with _new_stack(spec) as stack:
        fields = None if spec.name in _listeners.get() else fields
        client = stack.enter_context(open_cluster_client(spec, cluster, fields, allowance().budget))
        session = SearchSession(client.search_all, client.limits.traits)
        session.facts, session.documents = lambda: client.workers.facts, client.first_documents
        _opened(session)
        yield session
        _keep(spec, session, stack)


def session_left_open(spec: TargetSpec) -> SearchSession | None:
    command = _command.get()
    return command.kept[1] if command and command.kept and command.kept[0] is spec else None


def _new_stack(spec: TargetSpec) -> ExitStack:
    if command := _command.get():
        command.close_the_kept()
    return ExitStack()


def _keep(spec: TargetSpec, session: SearchSession, stack: ExitStack) -> None:
    if command := _command.get():
        command.close_the_kept()
        command.kept = spec, session
        command.closing.enter_context(stack.pop_all())


def _opened(session: SearchSession) -> None:
    allowance().budget.announce(session.traits.price, session.traits.max_qps)
    session.listener = _listeners.get().get(session.traits.name)
    if command := _command.get():
        command.opened.append(session)
