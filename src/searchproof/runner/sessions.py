"""Opens a session with a target, with several in step, or with any call; and counts a command's queries."""

from collections.abc import Awaitable, Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from searchproof.core.search import Answer, Failure, Query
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
S = TypeVar("S", bound=Session[Any, Any])


class SearchSession(Session[Query, Answer]):
    """Text queries, from this process or from a cluster's workers. The answers are the same."""

    def __init__(self, send: Send[Query, Answer], traits: Traits, facts: Callable[[], dict[str, Any]] = dict) -> None:
        super().__init__(send, lambda answer: answer.trouble, _failed)
        self.traits = traits
        self.facts = facts  # about the workers, for the report's provenance

    def of_the_control(self) -> "SearchSession":
        """Returns a session that gives the control's answers. It asks through this one, to keep to its pace."""

        def send(cases: Iterable[Any], query: Callable[[Any], Query]) -> Generator[tuple[Any, Answer], None, None]:
            with closing(self.ask(cases, query)) as answered:
                yield from ((case, answer.control or answer) for case, answer in answered)

        return SearchSession(send, self.traits)


class TargetSession(SearchSession):
    """A session with a target that is open in this process."""

    def __init__(self, target: Target, control: Target | None = None, *, in_order: bool = True) -> None:
        """With a control, each query goes to both, within the limits of both."""
        self.target, self.control = target, control
        self._retry_policy = policy = following_on(shared_limits([target, control]) if control else target.options)
        send, traits = partial(search_all, target, in_order=in_order, retry_policy=policy), target.traits
        if control:
            send = partial(search_with_control, target, control, retry_policy=policy)
            traits = Traits(traits.true_ties and control.true_ties, traits.has_a_price or control.traits.has_a_price)
        super().__init__(send, traits)
        self.sides = 2 if control else 1
        _counted(self)

    @property
    def gave_up(self) -> Failure | None:
        """What every further query gets in place of an answer, once the target is down."""
        return self._retry_policy.gave_up


def in_step(targets: Sequence[Target]) -> Session[Query, Sequence[Answer]]:
    """Each query goes to every target at the same moment. See `search_in_step`."""
    send = partial(search_in_step, targets, retry_policy=following_on(shared_limits(targets)))

    def trouble(answers: Sequence[Answer]) -> Failure | None:
        return next((answer.trouble for answer in answers if answer.trouble), None)

    session = Session(send, trouble, lambda failure: [_failed(failure)] * len(targets))
    session.sides = len(targets)
    return _counted(session)


def _failed(failure: Failure) -> Answer:
    return Answer(failure=failure)


def call_session(call: Callable[[Q], R | Awaitable[R]], limits: Limits) -> Session[Q, Sent[R]]:
    send = partial(send_all, call, limits=limits, retry_policy=following_on(limits))
    return _counted(Session(send, lambda sent: sent.failure, lambda failure: Sent(None, failure)))


@dataclass
class CommandSessions:
    """The sessions of one command. The last stays open until the command ends, since the diagnosis may need it."""

    opened: list[Session[Any, Any]] = field(default_factory=list)
    kept: tuple[TargetSpec, SearchSession] | None = None
    closing: ExitStack = field(default_factory=ExitStack)
    sent_within: int = 0  # by the commands that it ran
    answers_within: list[Answer] = field(default_factory=list)

    @property
    def first_answers(self) -> list[Answer]:
        own = (answer for session in self.opened for answer in session.first_answers if isinstance(answer, Answer))
        return [*self.answers_within, *own]

    @property
    def sent(self) -> int:
        return self.sent_within + sum(session.sent * session.sides for session in self.opened)

    def close_the_kept(self) -> None:
        self.kept = None
        self.closing.close()


_command = ContextVar[CommandSessions | None]("sessions", default=None)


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
            outer.sent_within += own.sent
            outer.answers_within += own.first_answers


def queries_sent() -> int:
    """Returns how many requests this command has sent so far. Retries and a ramp's load are not among them."""
    return command.sent if (command := _command.get()) else 0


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
def open_anywhere(spec: TargetSpec, cluster: str | None, fields: Collection[str]) -> Iterator[SearchSession]:
    """Opens the target here, or on the cluster. Of a hit's fields, only those in `fields` are sure to come back."""
    if cluster is None:
        with open_session(spec) as here:
            yield here
        return
    from searchproof.runner.workers.client import open_cluster_client  # it takes a while to load

    with _new_stack(spec) as stack:
        client = stack.enter_context(open_cluster_client(spec, cluster, fields))
        session = _counted(SearchSession(client.search_all, client.limits.traits, lambda: client.workers.facts))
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


def _counted(session: S) -> S:
    if command := _command.get():
        command.opened.append(session)
    return session
