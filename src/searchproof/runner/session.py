"""How every proof asks: once, deeper, and again. A session paces and retries all that it sends as one.

A request may be a query, or any call that a contract records.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from searchproof.core.errors import InputError
from searchproof.core.limits import MAX_K
from searchproof.core.search import Failure

C = TypeVar("C")  # a case
Q = TypeVar("Q")  # the request that is made of it
A = TypeVar("A")  # the answer
T = TypeVar("T")

Send: TypeAlias = Callable[[Iterable[Any], Callable[[Any], Q]], Generator[tuple[Any, A], None, None]]

FURTHER_TRIES = 4  # an engine that is wrong once in ten is wrong five times in a row once in 100,000
_FEW = 10  # suspects, all of which may be wrong twice by chance; of more, some would have held by then
_FIRST_FEW = 10
_TRIES_FOR_THE_USUAL, _MOST_ODD = 8, 2  # an answer that comes three times in four is the usual one


class Deep(NamedTuple, Generic[A]):
    answer: A
    depth: int  # the number of hits that it was asked for


class Session(Generic[Q, A]):
    def __init__(
        self, send: Send[Q, A], trouble: Callable[[A], Failure | None], failed: Callable[[Failure], A]
    ) -> None:
        """`send` gives every case an answer, `trouble` says why one is not whole, and `failed` makes such a one."""
        self._send, self._trouble, self._failed = send, trouble, failed
        self.first_answers: list[A] = []  # which show what a reply is made of
        self.listener: Callable[[Q, A], None] | None = None

    def ask(
        self, cases: Iterable[C], request: Callable[[C], Q], *, is_heard: bool = True
    ) -> Generator[tuple[C, A], None, None]:
        """Yields every case with its answer, in order. Once the target is given up on, that is a failure."""
        with closing(self._send(cases, request)) as answered:
            for case, answer in answered:
                if len(self.first_answers) < _FIRST_FEW:
                    self.first_answers.append(answer)
                if self.listener and is_heard:
                    self.listener(request(case), answer)
                yield case, answer

    def experiment(
        self, cases: Iterable[C], request: Callable[[C], Q], *, is_heard: bool = True
    ) -> Generator[tuple[C, A], None, None]:
        """Asks what the user did not write. A request that cannot be made is refused, and does not end the run.

        A template may need a parameter that was left off, or an engine may give no page of that size.
        """
        left = dict(enumerate(cases))
        try:
            with closing(
                self.ask(list(left.items()), lambda numbered: request(numbered[1]), is_heard=is_heard)
            ) as answered:
                yield from ((left.pop(number), answer) for (number, _), answer in answered)
        except InputError as error:
            yield from ((case, self._failed(Failure("refused", error.problem))) for case in left.values())

    def ask_deeper(
        self, cases: Iterable[tuple[C, int]], request: Callable[[C, int], Q], go_on: Callable[[C, Deep[A]], bool]
    ) -> Iterator[tuple[C, Deep[A]]]:
        """Asks each case at its depth, and then ten times deeper for as long as `go_on` says so of a whole answer.

        Yields each case's last answer. Many targets refuse a large k, and then the answer before it stands, if there
        was one. Cases that make the same request share it.
        """
        waiting: list[tuple[C, int, Deep[A] | None]] = [(case, min(depth, MAX_K), None) for case, depth in cases]
        while waiting:
            sharing: dict[str, list[tuple[C, int, Deep[A] | None]]] = {}
            for entry in waiting:
                sharing.setdefault(repr(request(*entry[:2])), []).append(entry)
            waiting = []
            with closing(self.experiment(sharing.values(), lambda group: request(*group[0][:2]))) as answered:
                for group, answer in answered:
                    trouble = self._trouble(answer)
                    for case, depth, before in group:
                        deep = Deep(answer, depth)
                        if trouble is None and depth < MAX_K and go_on(case, deep):
                            waiting.append((case, min(10 * depth, MAX_K), deep))
                        else:
                            yield case, before if before and trouble and trouble.is_a_refusal else deep


def confirm(
    suspects: Iterable[C], otherwise: Callable[[list[C]], Iterable[tuple[C, T]]], *, are_a_sample: bool = False
) -> Iterator[tuple[C, T | None]]:
    """The one test of what is real: an outcome that is the same on every further try. Any other comes and goes.

    `otherwise` tries the cases again, and yields each that now turns out otherwise, with how. This yields every
    suspect, with that or else with None. A round in which nothing changes shows a steady target, and ends the tries.
    But a few suspects may be just the unlucky ones, unless they `are_a_sample` and were not picked for their outcome.
    """
    left = {id(case): case for case in suspects}
    try:
        for _ in range(FURTHER_TRIES):
            asked = len(left)
            for case, how in otherwise(list(left.values())) if left else ():
                yield left.pop(id(case)), how
            if len(left) == asked and (are_a_sample or asked > _FEW):
                break
    except KeyboardInterrupt:  # what was seen so far still goes into the report
        yield from ((case, None) for case in left.values())
        raise
    yield from ((case, None) for case in left.values())


def usual_outcomes(
    cases: Sequence[C], ask: Callable[[list[C]], Iterable[tuple[C, T]]], agree: Callable[[T, T], bool]
) -> list[T | None]:
    """Returns the outcome that each case nearly always has, or None. Of one that comes and goes, that is recorded."""
    tries: dict[int, list[T]] = {id(case): [] for case in cases}
    for case, outcome in ask(list(cases) * _TRIES_FOR_THE_USUAL):
        tries[id(case)].append(outcome)

    def usual(outcomes: list[T]) -> T | None:
        odd = [sum(not agree(outcome, other) for other in outcomes) for outcome in outcomes]
        return outcomes[odd.index(min(odd))] if min(odd) <= _MOST_ODD else None

    return [usual(tries[id(case)]) for case in cases]
