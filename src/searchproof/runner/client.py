"""Asks a target text queries from this process, or in batches from a cluster's workers. The answers are the same."""

import uuid
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, Protocol, TypeVar

from searchproof.core.search import Answer, Cost, Query
from searchproof.runner.search import search_all
from searchproof.runner.workers.batches import Answered, Share, search_batch, share_of
from searchproof.runner.workers.opening import Workers, open_workers
from searchproof.runner.workers.preflight import Needs
from searchproof.targets.opening import open_target
from searchproof.targets.protocols import Target
from searchproof.targets.spec import EMBEDDED, TargetSpec

C = TypeVar("C")

_BATCH_S = 0.5  # long beside a trip through the scheduler, and short beside a person's patience
_LARGEST_BATCH = 2000


class SearchClient(Protocol):
    @property
    def facts(self) -> dict[str, Any]:
        """For the report's provenance."""

    def search_all(self, cases: Iterable[C], query: Callable[[C], Query]) -> Generator[tuple[C, Answer], None, None]:
        """Every case with its answer, in order."""


@contextmanager
def open_client(spec: TargetSpec, cluster: str | None, fields: Collection[str]) -> Iterator[SearchClient]:
    """`fields` are those of a hit that will be read. Others need not come back."""
    if cluster is None:
        with open_target(spec) as target:
            yield _Here(target)
        return
    searched = spec.corpus.path if spec.corpus and spec.kind == EMBEDDED else None
    with open_workers(None, cluster, Needs(searched)) as workers:
        [share] = workers.map([partial(share_of, spec, workers.count)])
        yield _Spread(spec, workers, share, fields)


@dataclass(frozen=True)
class _Here:
    target: Target

    @property
    def facts(self) -> dict[str, Any]:
        return {}

    def search_all(self, cases: Iterable[C], query: Callable[[C], Query]) -> Generator[tuple[C, Answer], None, None]:
        return search_all(self.target, cases, query)


@dataclass(frozen=True)
class _Spread:
    spec: TargetSpec
    workers: Workers
    share: Share
    fields: Collection[str]

    @property
    def facts(self) -> dict[str, Any]:
        return self.workers.facts

    def search_all(self, cases: Iterable[C], query: Callable[[C], Query]) -> Generator[tuple[C, Answer], None, None]:
        ask = partial(search_batch, self.spec, self.share, self.fields, uuid.uuid4().hex)
        unsent, sent = iter(cases), deque[list[C]]()
        size, gave_up = self.share.concurrency, None

        def jobs() -> Iterator[Callable[[], Answered]]:
            while batch := list(islice(unsent, size)):
                sent.append(batch)
                yield partial(ask, [query(case) for case in batch])

        with closing(self.workers.map(jobs(), self.share.workers)) as results:
            for answers, seconds, gave_up in results:
                yield from zip(sent.popleft(), answers, strict=True)
                if gave_up:
                    break
                fitting = int(len(answers) * _BATCH_S / max(seconds, 1e-6))
                size = max(self.share.concurrency, min(fitting, 4 * size, _LARGEST_BATCH))
        for case in chain(*sent, unsent):
            yield case, Answer(failure=gave_up, cost=Cost(calls=0))
