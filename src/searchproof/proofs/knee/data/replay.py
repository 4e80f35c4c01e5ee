"""A query log as the load: queries are drawn by their counts, and scored against their answers with no load."""

import heapq
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from searchproof.analysis.ties import Ties
from searchproof.analysis.titles import Titles
from searchproof.core.errors import InputError, TargetError
from searchproof.core.jsontext import digest
from searchproof.core.rng import SeededRng
from searchproof.core.search import Answer, Hit, Query
from searchproof.core.wording import clip, count
from searchproof.files.queries import USUAL_COLUMNS, ListedQuery, QueryColumns, read_traffic, weights_of
from searchproof.proofs.knee.data.workload import UNSCORED, KnownRows, Workload
from searchproof.runner.open_loop.samples import Replies
from searchproof.runner.progress import progress
from searchproof.runner.session import Deep
from searchproof.runner.sessions import TargetSession
from searchproof.targets.protocols import Target

_FIRST_DEPTH, _DEEPEST = 100, 1000  # how far a tie is followed past the page
_MOST_DRAWS = 1 << 20


@dataclass(frozen=True)
class QueryLog:
    """The queries that stand for a log, commonest first, each with its weight as its count."""

    queries: list[ListedQuery]
    distinct: int  # in the whole log
    searches: float

    @property
    def repeat_share(self) -> float:
        """The share of the log's searches that repeat an earlier one."""
        return max(0.0, 1 - self.distinct / self.searches)


def read_log(path: Path, most: int, seed: int, named: QueryColumns = USUAL_COLUMNS) -> QueryLog:
    """Returns at most so many of the log's queries.

    Of a longer log it takes a priority sample. That keeps the common queries with their own counts, and gives each
    rare one the weight of those that it stands for, so the head keeps its share of the traffic.
    """
    log = read_traffic(path, named)
    weighed = zip(log, weights_of([query.count for query in log]), strict=True)
    merged = {digest([query.text, query.params]): replace(query, count=weight) for query, weight in weighed}
    priority = {key: query.count / (1 - SeededRng(seed, key).random()) for key, query in merged.items()}
    kept = heapq.nlargest(most + 1, merged, key=priority.__getitem__)
    least = priority[kept.pop()] if len(kept) > most else 0
    queries = [replace(merged[key], count=max(merged[key].count, least)) for key in kept]
    searches = sum(query.count for query in merged.values())
    return QueryLog(sorted(queries, key=lambda query: -query.count), len(merged), searches)


@dataclass(frozen=True)
class _Unloaded:
    """An answer with no load. Its last ranks may be a tie, which any of `tied` may fill."""

    certain: frozenset[str]
    tied: frozenset[str]
    size: int

    def overlap(self, ids: list[str]) -> float:
        tied = min(len(self.tied.intersection(ids)), self.size - len(self.certain))
        return (len(self.certain.intersection(ids)) + tied) / self.size


class Replay(Workload):
    """A query that has no hits at rest, or no answer, is sent with the others and is not scored."""

    fields: Collection[str] = ()
    at_random = True

    def __init__(self, log: QueryLog, target: Target, *, k: int, qps: float, seed: int, rows: KnownRows | None) -> None:
        """Asks each query with no load: one at a time, and at most `qps` a second."""
        self.log, self.rows, self._k, self._seed = log, rows, k, seed
        self.measure = f"overlap@{k}"
        self.names = [clip(query.text) or query.id for query in log.queries]
        counts = np.array([query.count for query in log.queries], dtype=np.float64)
        self.shares = counts / counts.sum()
        self.order = np.arange(len(self.names))  # for the idle probes, the commonest first; stages draw their own
        self.titles = Titles()  # of the hits with no load
        self._ties = Ties(true_ties=target.true_ties)
        gentle = structs.replace(target.options, concurrency=1, max_qps=qps)
        self._session = TargetSession(replace(target, options=gentle))
        self.at_rest = self._ask_at_rest()
        self._refuse_useless_answers()
        pages = {case: answer.hits[:k] for case, answer in self.at_rest.items() if answer.whole and answer.hits}
        deeper = self._past_the_ties(pages)
        self._unloaded = {case: self._as_unloaded(page, deeper.get(case, ())) for case, page in pages.items()}

    def queries(self, ef_search: int | None) -> list[Query]:
        return [query.asking_for(self._k) for query in self.log.queries]

    def cases(self, first: int, requests: int) -> NDArray[np.int64]:
        generator = np.random.RandomState([self._seed % 2**32, first])  # its stream is frozen across numpy releases
        return generator.choice(len(self.names), min(requests, _MOST_DRAWS), p=self.shares)

    def score(self, case: int, answer: Answer) -> float:
        return self._overlap(case, [hit.id for hit in answer.hits])

    def score_each(self, cases: list[int], indexes: list[int], replies: Replies) -> tuple[list[float], list[int]]:
        if self.rows:
            return super().score_each(cases, indexes, replies)
        return list(map(self._overlap, cases, map(replies.ids, indexes))), [0] * len(cases)

    def _overlap(self, case: int, ids: list[str]) -> float:
        unloaded = self._unloaded.get(case)
        return unloaded.overlap(ids[: self._k]) if unloaded else UNSCORED

    def violations(self, case: int, answer: Answer) -> list[str]:
        return self.rows.violations(self.log.queries[case].params or {}, answer) if self.rows else []

    def check_ids(self, answers: Mapping[int, Answer], target: str) -> None:
        """The target is compared with itself, so any ids will do."""

    def _ask_at_rest(self) -> dict[int, Answer]:
        answers, queries = {}, self.queries(None)
        with progress("Asking each query with no load", len(queries)) as advance:
            for case, answer in self._session.ask(range(len(queries)), queries.__getitem__):
                self.titles.note_all(answer.hits)
                answers[case] = _without_fields(answer)
                advance(1)
        return answers

    def _refuse_useless_answers(self) -> None:
        troubles = [answer.trouble for answer in self.at_rest.values() if answer.trouble]
        if 2 * len(troubles) > len(self.at_rest):
            raise TargetError(troubles[0].kind, f"even with no load, it gave no whole answer: {troubles[0].message}")
        if not any(answer.whole and answer.hits for answer in self.at_rest.values()):
            raise InputError(
                f"the target {self._session.target.name} found nothing for {count(len(self.at_rest), 'query')} of the "
                "log, even with no load, so no answer under load could be wrong.",
                "Check the target with `searchproof query`, and that the log is of this index.",
            )

    def _past_the_ties(self, pages: Mapping[int, list[Hit]]) -> dict[int, list[Hit]]:
        """Returns deeper answers to the queries whose last rank may be part of a tie that goes on past the page."""
        ties, k = self._ties, self._k
        open_ended = [
            (case, max(_FIRST_DEPTH, 10 * k))
            for case, page in pages.items()
            if ties.may_go_on(page, k, k) and not ties.tell_nothing(page, k)
        ]

        def go_on(_: int, deep: Deep[Answer]) -> bool:
            return deep.depth < _DEEPEST and ties.may_go_on(deep.answer.hits, k, deep.depth)

        deeper = self._session.ask_deeper(open_ended, lambda case, at: self.log.queries[case].asking_for(at), go_on)
        return {case: _without_fields(answer).hits for case, (answer, _) in deeper if answer.whole}

    def _as_unloaded(self, page: Sequence[Hit], deeper: Sequence[Hit]) -> _Unloaded:
        ids = frozenset(hit.id for hit in page)
        if len(deeper) < len(page):
            return _Unloaded(ids, frozenset(), len(ids))
        # Each answer is compared within itself, since a score may depend on how many hits were asked for.
        certain = ids - {hit.id for hit in page if self._ties.between(hit, page[-1])}
        tied = ids | {hit.id for hit in deeper if self._ties.between(hit, deeper[len(page) - 1])}
        return _Unloaded(certain, tied - certain, len(ids))


def _without_fields(answer: Answer) -> Answer:
    return structs.replace(answer, hits=[hit.with_only(()) for hit in answer.hits])
