"""Sends text queries in batches from a cluster's workers."""

import uuid
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from searchproof.core.search import Answer, Cost, Query
from searchproof.runner.budget import QueryBudget
from searchproof.runner.workers.batches import BatchResult, WorkerLimits, divide_limits, list_documents, search_batch
from searchproof.runner.workers.opening import Workers, open_workers
from searchproof.runner.workers.preflight import Needs
from searchproof.targets.spec import EMBEDDED, TargetSpec

C = TypeVar("C")

_BATCH_S = 0.5  # much longer than a trip through the scheduler, but short enough for steady progress
_LARGEST_BATCH = 2000


@contextmanager
def open_cluster_client(
    spec: TargetSpec, cluster: str, fields: Collection[str] | None, budget: QueryBudget
) -> Iterator["ClusterClient"]:
    corpus_file = spec.corpus.path if spec.corpus and spec.kind == EMBEDDED else None
    with open_workers(None, cluster, Needs(corpus_file)) as workers:
        [limits] = workers.map([partial(divide_limits, spec, workers.count)])
        yield ClusterClient(spec, workers, limits, fields, budget)


@dataclass(frozen=True)
class ClusterClient:
    spec: TargetSpec
    workers: Workers
    limits: WorkerLimits
    fields: Collection[str] | None  # that a hit keeps, if not all
    budget: QueryBudget

    def first_documents(self, most: int) -> list[dict[str, Any]]:
        [documents] = self.workers.map([partial(list_documents, self.spec, most)])
        return documents

    def search_all(self, cases: Iterable[C], query: Callable[[C], Query]) -> Generator[tuple[C, Answer], None, None]:
        search = partial(search_batch, self.spec, self.limits, self.fields, uuid.uuid4().hex)
        unsent, sent = iter(cases), deque[list[C]]()
        size, gave_up, budget = self.limits.concurrency, None, self.budget

        def jobs() -> Iterator[Callable[[], BatchResult]]:
            while batch := list(islice(unsent, int(max(1, min(size, budget.limit - budget.sent))))):
                sent.append(batch)
                if not budget.pay(len(batch)):
                    return
                yield partial(search, [query(case) for case in batch])

        with closing(self.workers.map(jobs(), self.limits.workers)) as results:
            for answers, seconds, retries, gave_up in results:
                budget.add(retries)
                yield from zip(sent.popleft(), answers, strict=True)
                if gave_up:
                    break
                fitting = int(len(answers) * _BATCH_S / max(seconds, 1e-6))
                size = max(self.limits.concurrency, min(fitting, 4 * size, _LARGEST_BATCH))
        for case in chain(*sent, unsent):
            yield case, Answer(failure=gave_up or budget.refusal, cost=Cost(calls=0))
