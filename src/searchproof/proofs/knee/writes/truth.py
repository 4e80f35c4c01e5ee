"""Scores answers against a truth that follows time.

An item must be found from the freshness limit after its write was acknowledged, and must be gone as long after its
delete was. In between it may be either, so the target is taken at its word: an item in doubt is among the true
neighbours if it was returned, and is not if it was not.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from searchproof.analysis.ties import RELATIVE_TIE
from searchproof.core.search import Answer, VectorQuery
from searchproof.proofs.knee.data.blocks import selected_by
from searchproof.proofs.knee.data.dataset import Dataset
from searchproof.proofs.knee.data.neighbours import exact_neighbours
from searchproof.proofs.knee.data.oracle import Neighbours, nearest, scan
from searchproof.proofs.knee.data.workload import NearestNeighbours, Scores, Workload
from searchproof.proofs.knee.writes.history import NEVER, History, Write
from searchproof.runner.open_loop.samples import Samples, clock
from searchproof.runner.workers.opening import Workers
from searchproof.targets.protocols import Items

_FIRST_DEPTH = 4  # times k
_BLOCK_ROWS = 4096


class _Candidate(NamedTuple):
    """A version near a query. It may be there between the outer two times, and must be between the inner two."""

    id: str
    closeness: float
    may_from: float
    must_from: float
    must_until: float
    may_until: float


class ChangingNeighbours(Workload):
    fields: Collection[str] = ()

    def __init__(
        self, at_first: NearestNeighbours, dataset: Dataset, history: History, limit_s: float, workers: Workers
    ) -> None:
        self.measure, self.names, self.order = at_first.measure, at_first.names, at_first.order
        self._at_first, self._dataset, self._history, self._workers = at_first, dataset, history, workers
        self._limit_s, self._k = limit_s, dataset.question.k
        self._depth, self._originals = _FIRST_DEPTH * self._k, dict[int, Neighbours]()
        self._candidates: list[list[_Candidate]] | None = None

    def queries(self, ef_search: int | None) -> list[VectorQuery]:
        return self._at_first.queries(ef_search)

    def score(self, case: int, answer: Answer) -> float:
        """Scores an answer that was given just now, between stages."""
        if self._candidates is None:
            return self._at_first.score(case, answer)
        return self._score(self._candidates[case], answer, clock(), clock())

    def violations(self, case: int, answer: Answer) -> list[str]:
        wanted, new_items = self._dataset.question.filter, self._history.new_items
        broken = self._at_first.violations(case, answer)
        for hit in answer.hits if wanted else ():
            fields = new_items.get(_number(hit.id))
            if fields is not None and not selected_by(wanted, {name: [fields[name]] for name in wanted})[0]:
                broken.append(hit.id)
        return broken

    def check_ids(self, answers: Mapping[int, Answer], target: str) -> None:
        """`knee` has filled the collection itself."""

    def score_all(self, samples: Samples, start: float) -> Scores:
        """Scores requests whose times count from `start`. Each deleted item among the hits is noted on its write."""
        self._candidates = candidates = self._candidates_since(start)
        sent, done = start + samples.due + samples.late + samples.waited, start + samples.done
        requests = list(zip(samples.case.tolist(), samples.reply.tolist(), sent.tolist(), done.tolist(), strict=True))
        deleted = self._history.deleted
        replies = list(samples.replies)
        deletes = [[deleted[item] for hit in reply.hits if (item := _number(hit.id)) in deleted] for reply in replies]
        broken = [len(self.violations(0, reply)) for reply in replies]
        recall = []
        for case, reply, sent_at, done_at in requests:
            recall.append(self._score(candidates[case], replies[reply], sent_at, done_at))
            for write in deletes[reply]:
                self._note_return(write, sent_at)
        return Scores(np.array(recall, np.float64), np.array(broken, np.int64)[samples.reply])

    def _note_return(self, delete: Write, sent: float) -> None:
        if sent >= delete.acknowledged + self._limit_s:
            delete.returned += 1
            if sent > delete.seen:
                delete.fate = "lost"

    def _score(self, candidates: list[_Candidate], answer: Answer, sent: float, done: float) -> float:
        returned = {hit.id for hit in answer.hits[: self._k]}
        right: set[str] = set()
        floor = -NEVER
        for item, closeness, may_from, must_from, must_until, may_until in candidates:
            if closeness < floor:
                break
            if (must_from <= sent and done < must_until) or (
                item in returned and may_from <= done and sent < may_until
            ):
                right.add(item)
                if len(right) == self._k and floor == -NEVER:
                    floor = closeness - RELATIVE_TIE * abs(closeness)
        return len(right & returned) / min(self._k, len(right)) if right else float(answer.whole)

    def _candidates_since(self, start: float) -> list[list[_Candidate]]:
        """Returns each query's nearest versions, down to where k of them were certainly there all the time."""
        while True:
            neighbours = self._nearest_versions()
            found = list(map(self._candidate, neighbours.ids.tolist(), neighbours.closeness.tolist()))
            by_query = [found[part] for part in neighbours.by_query(len(self.names))]
            if all(len(near) < self._depth or _certain(near, start) >= self._k for near in by_query):
                return by_query
            self._depth *= 2

    def _nearest_versions(self) -> Neighbours:
        """The original rows keep their numbers, and the written versions are numbered on from them."""
        question = replace(self._dataset.question, k=self._depth)
        if self._depth not in self._originals:
            self._originals = {self._depth: exact_neighbours(replace(self._dataset, question=question), self._workers)}
        versions, blocks = self._history.versions, []
        for start in range(0, len(versions), _BLOCK_ROWS):
            part, first = versions[start : start + _BLOCK_ROWS], len(self._dataset.corpus) + start
            fields = {name: [version.fields[name] for version in part] for name in question.filter}
            blocks.append(
                Items(range(first, first + len(part)), np.stack([version.vector for version in part]), fields)
            )
        return nearest([self._originals[self._depth], scan(blocks, question)], question)

    def _candidate(self, number: int, closeness: float) -> _Candidate:
        size, changed = len(self._dataset.corpus), self._history.changed_rows
        if number < size:
            item, begun_by, ended_by = number, None, changed[number] if number < len(changed) else None
        else:
            version = self._history.versions[number - size]
            item, begun_by, ended_by = version.item, version.begun_by, version.ended_by
        begins = (begun_by.sent, begun_by.counts_from + self._limit_s) if begun_by else (-NEVER, -NEVER)
        ends = (ended_by.sent, ended_by.counts_from + self._limit_s) if ended_by else (NEVER, NEVER)
        return _Candidate(str(item), closeness, *begins, *ends)


def _certain(candidates: list[_Candidate], since: float) -> int:
    return sum(candidate.must_from <= since and candidate.must_until == NEVER for candidate in candidates)


def _number(item: str) -> int:
    return int(item) if item.isascii() and item.isdigit() and len(item) < 20 else -1
