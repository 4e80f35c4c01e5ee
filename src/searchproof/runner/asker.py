"""Asks a target text queries from this process, or in batches from a cluster's workers. The answers are the same."""

import time
import uuid
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, Protocol, TypeVar

from msgspec import structs

from searchproof.core.search import Answer, Cost, Failure, Hit, Query, as_text
from searchproof.runner.ask import ask_all
from searchproof.runner.crew.briefing import Needs
from searchproof.runner.patience import Patience
from searchproof.runner.workers import Workers, open_workers
from searchproof.targets.opening import open_target
from searchproof.targets.options import LocalOptions
from searchproof.targets.protocols import Target
from searchproof.targets.spec import EMBEDDED, TargetSpec

C = TypeVar("C")

_BATCH_S = 0.5  # long beside a trip through the scheduler, and short beside a person's patience
_LARGEST_BATCH = 2000
# Workers keep to their shares of max_qps apart, so they may all send at once. This keeps that to a 20th of a second's.
_LEAST_QPS_EACH = 20


class Asker(Protocol):
    @property
    def facts(self) -> dict[str, Any]:
        """For the report's provenance."""

    def ask_all(self, cases: Iterable[C], query: Callable[[C], Query]) -> Generator[tuple[C, Answer], None, None]:
        """Every case with its answer, in order."""


@contextmanager
def open_asker(spec: TargetSpec, cluster: str | None, fields: Collection[str]) -> Iterator[Asker]:
    """`fields` are those of a hit that will be read. Others need not come back."""
    if cluster is None:
        with open_target(spec) as target:
            yield _Here(target)
        return
    searched = spec.corpus.path if spec.corpus and spec.kind == EMBEDDED else None
    with open_workers(None, cluster, Needs(searched)) as workers:
        [share] = workers.map([partial(_share, spec, workers.count)])
        yield _Spread(spec, workers, share, fields)


@dataclass(frozen=True)
class _Here:
    target: Target

    @property
    def facts(self) -> dict[str, Any]:
        return {}

    def ask_all(self, cases: Iterable[C], query: Callable[[C], Query]) -> Generator[tuple[C, Answer], None, None]:
        return ask_all(self.target, cases, query)


class _Share(NamedTuple):
    """How many workers may ask at once, and each one's part of the target's limits."""

    workers: int
    concurrency: int
    max_qps: float | None


class _Answered(NamedTuple):
    answers: list[Answer]
    seconds: float
    gave_up: Failure | None


@dataclass(frozen=True)
class _Spread:
    spec: TargetSpec
    workers: Workers
    share: _Share
    fields: Collection[str]

    @property
    def facts(self) -> dict[str, Any]:
        return self.workers.facts

    def ask_all(self, cases: Iterable[C], query: Callable[[C], Query]) -> Generator[tuple[C, Answer], None, None]:
        ask = partial(_ask_batch, self.spec, self.share, self.fields, uuid.uuid4().hex)
        unsent, sent = iter(cases), deque[list[C]]()
        size, gave_up = self.share.concurrency, None

        def jobs() -> Iterator[Callable[[], _Answered]]:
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


# The rest runs in a worker process, which serves one run and ends with it.

_open_targets: dict[str, Target] = {}
_patiences: dict[str, Patience] = {}
_never_closed = ExitStack()


def _target(spec: TargetSpec) -> Target:
    if spec.name not in _open_targets:
        _open_targets[spec.name] = _never_closed.enter_context(open_target(spec))
    return _open_targets[spec.name]


def _share(spec: TargetSpec, workers: int) -> _Share:
    limits = _target(spec).options
    # Local code is asked one query at a time only because it may not be thread-safe, and each worker has its own copy.
    concurrency = (
        workers if isinstance(limits, LocalOptions) and "concurrency" not in spec.table else limits.concurrency
    )
    workers = min(workers, concurrency, int(limits.max_qps // _LEAST_QPS_EACH) or 1 if limits.max_qps else workers)
    return _Share(workers, concurrency // workers, limits.max_qps and limits.max_qps / workers)


def _ask_batch(
    spec: TargetSpec, share: _Share, fields: Collection[str], series: str, queries: list[Query]
) -> _Answered:
    """A `series` of batches is paced, and given up on, as one."""
    target = _target(spec)
    limits = structs.replace(target.options, concurrency=share.concurrency, max_qps=share.max_qps)
    patience, started = _patiences.setdefault(series, Patience(limits)), time.perf_counter()
    asked = ask_all(replace(target, options=limits), queries, lambda query: query, patience=patience)
    answers = [_as_text_alone(answer, fields) for _, answer in asked]
    return _Answered(answers, time.perf_counter() - started, patience.gave_up)


def _as_text_alone(answer: Answer, fields: Collection[str]) -> Answer:
    """Text alone, since a hit may carry a whole document, or an object that cannot be pickled."""
    hits = [
        Hit(hit.id, hit.score, {name: text for name in fields if (text := hit.field(name)) is not None})
        for hit in answer.hits
    ]
    meta = {name: as_text(value) for name, value in answer.meta.items() if value is not None}
    return structs.replace(answer, hits=hits, meta=meta)
