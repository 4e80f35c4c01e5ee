"""The further queries by which a cause is shown. They are few, each is sent once, and no figure is made of them."""

from collections.abc import Sequence

from msgspec import structs

from searchproof.analysis.ranking import ListEnds
from searchproof.core.gates import nearly_all
from searchproof.core.search import Answer, Hit, Query
from searchproof.runner.budget import left_in_all
from searchproof.runner.session import Deep
from searchproof.runner.sessions import SearchSession

BUDGET = 2000  # for a failure, which someone is about to look into
SMALL_BUDGET = 400  # where no gate has failed
DEPTHS = (200, 50, 20, 10)  # a target may refuse the first few
_ENOUGH_TO_JUDGE = 40  # answers; if nearly all of so many are refusals, no experiment will show anything


class NoMoreExperiments(Exception):
    """The budget is spent, or the target is out or refuses. What was shown until then still stands."""


class Experiments:
    def __init__(self, session: SearchSession, budget: int = SMALL_BUDGET) -> None:
        self._session, self.left = session, budget
        self._answers: dict[str, Answer] = {}
        self._depths = list(DEPTHS)
        self._sent = self._refused = 0
        self._ends = ListEnds()

    @classmethod
    def unasked(cls, session: SearchSession, budget: int = SMALL_BUDGET) -> "Experiments":
        """For experiments that the user did not ask for. Nothing is spent on a target that has a price."""
        return cls(session, 0 if session.traits.price else int(min(budget, left_in_all() // session.sides)))

    def ask_all(self, queries: Sequence[Query]) -> list[Answer]:
        """Returns an answer to each query. One that was asked before is not sent again."""
        new = {key: query for query in queries if (key := repr(query)) not in self._answers}
        self._answers |= zip(new, self.send(list(new.values())), strict=True)
        return [self._answers[repr(query)] for query in queries]

    def ask(self, query: Query) -> Answer:
        return self.ask_all([query])[0]

    def at_depth(self, query: Query) -> Query:
        """Returns the query for as many hits as the target is thought to give."""
        return structs.replace(query, k=max(self._depths[0], query.k))

    def ask_deeply(self, query: Query) -> Deep[Answer]:
        """Returns as deep an answer as the target gives."""
        for depth in self._depths:
            answer = self.ask(structs.replace(query, k=max(depth, query.k)))
            if answer.whole:
                self._depths = self._depths[self._depths.index(depth) :]
                break
        return Deep(answer, max(depth, query.k))

    def has_ended(self, hits: Sequence[Hit], depth: int) -> bool:
        return self._ends.has_ended(len(hits), depth, DEPTHS[-1])

    def send(self, queries: Sequence[Query]) -> list[Answer]:
        """Asks afresh, whatever was asked before."""
        if len(queries) > min(self.left, left_in_all() // self._session.sides):
            raise NoMoreExperiments
        self.left -= len(queries)
        # An experiment may leave off a parameter that every real search has, so no rule holds for its answer.
        answered = self._session.experiment(queries, lambda query: query, is_heard=False) if queries else ()
        answers = [answer for _, answer in answered]
        self._sent += len(answers)
        self._refused += sum(not answer.whole for answer in answers)
        for answer in answers:
            self._ends.note(len(answer.hits))
        is_refusing = self._sent >= _ENOUGH_TO_JUDGE and nearly_all(self._refused, self._sent)
        if is_refusing or any(answer.failure and answer.failure.outage for answer in answers):
            self.left = 0
            raise NoMoreExperiments
        return answers
