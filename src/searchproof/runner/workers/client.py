"""Sends text queries in batches from a cluster's workers."""

import uuid
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from searchproof.core.search import Answer, Cost, Query
from searchproof.runner.workers.batches import BatchResult, WorkerLimits, divide_limits, search_batch
from searchproof.runner.workers.opening import Workers, open_workers
from searchproof.runner.workers.preflight import Needs
from searchproof.targets.spec import EMBEDDED, TargetSpec

C = TypeVar("C")

_BATCH_S = 0.5  # much longer than a trip through the scheduler, but short enough for steady progress
_LARGEST_BATCH = 2000


@contextmanager
def open_cluster_client(spec: TargetSpec, cluster: str, fields: Collection[str]) -> Iterator["ClusterClient"]:
    corpus_file = spec.corpus.path if spec.corpus and spec.kind == EMBEDDED else None
    with open_workers(None, cluster, Needs(corpus_file)) as workers:
        [limits] = workers.map([partial(divide_limits, spec, workers.count)])
        yield ClusterClient(spec, workers, limits, fields)


@dataclass(frozen=True)
class ClusterClient:
    spec: TargetSpec
    workers: Workers
    limits: WorkerLimits
    fields: Collection[str]

    def search_all(self, cases: Iterable[C], query: Callable[[C], Query]) -> Generator[tuple[C, Answer], None, None]:
        search = partial(search_batch, self.spec, self.limits, self.fields, uuid.uuid4().hex)
        unsent, sent = iter(cases), deque[list[C]]()
        size, gave_up = self.limits.concurrency, None

        def jobs() -> Iterator[Callable[[], BatchResult]]:
            while batch := list(islice(unsent, size)):
                sent.append(batch)
                yield partial(search, [query(case) for case in batch])

        with closing(self.workers.map(jobs(), self.limits.workers)) as results:
            for answers, seconds, gave_up in results:
                yield from zip(sent.popleft(), answers, strict=True)
                if gave_up:
                    break
                fitting = int(len(answers) * _BATCH_S / max(seconds, 1e-6))
                size = max(self.limits.concurrency, min(fitting, 4 * size, _LARGEST_BATCH))
        for case in chain(*sent, unsent):
            yield case, Answer(failure=gave_up, cost=Cost(calls=0))
