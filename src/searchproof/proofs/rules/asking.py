"""Sends queries, logs each answer, and holds it to the rules."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field

from msgspec import Struct

from searchproof.analysis.ranking import ListEnds
from searchproof.core.errors import TargetError
from searchproof.core.search import Answer, Failure, Query
from searchproof.runner.log import RecordLog
from searchproof.runner.sessions import SearchSession


class RuleRecord(Struct, frozen=True, gc=False, omit_defaults=True):
    purpose: str
    query: Query
    ids: list[str]
    failure: Failure | None = None


@dataclass
class Counts:
    asked: int = 0
    with_hits: int = 0
    failures: list[tuple[Query, Failure]] = field(default_factory=list)


class RuleClient:
    def __init__(
        self,
        session: SearchSession,
        check: Callable[[Query, Answer, str | None], None],
        log: RecordLog[RuleRecord],
        counts: Counts,
        advance: Callable[[int], None],
    ) -> None:
        self.target, self.documents, self._session = session.traits, session.documents, session
        self.ends = ListEnds()
        self._check, self._log, self._counts, self._advance = check, log, counts, advance

    def ask(self, purpose: str, queries: Iterable[Query], *, may_refuse: bool = False) -> Iterator[Answer]:
        """Yields an answer for each query, in order. Raises once the target has been given up on.

        `may_refuse` is for a query that is deeper than the user asked for. Many targets refuse one, and that is no
        error of theirs.
        """
        for query, answer in self.send(queries, may_refuse=may_refuse):
            self.take(purpose, query, answer, may_refuse=may_refuse)
            yield answer

    def send(self, queries: Iterable[Query], *, may_refuse: bool = False) -> Iterator[tuple[Query, Answer]]:
        """Yields each query with its answer, which the caller must then `take`."""
        ask = self._session.experiment if may_refuse else self._session.ask
        with closing(ask(queries, lambda query: query)) as sent:
            for query, answer in sent:
                if answer.failure and answer.failure.is_final:
                    raise TargetError.of(answer.failure)
                yield query, answer

    def take(
        self, purpose: str, query: Query, answer: Answer, *, may_refuse: bool = False, sorted_by: str | None = None
    ) -> None:
        """The hits of a partial answer are checked too, since a leak is a leak."""
        counts, trouble = self._counts, answer.trouble
        self._log.append(RuleRecord(purpose, query, [hit.id for hit in answer.hits], trouble))
        self._advance(1)
        counts.asked += 1
        counts.with_hits += bool(answer.hits)
        if answer.hits:
            self.ends.note(len(answer.hits))
        if trouble and (trouble.outage or not may_refuse):
            counts.failures.append((query, trouble))
        if answer.failure is None:
            self._check(query, answer, sorted_by)
