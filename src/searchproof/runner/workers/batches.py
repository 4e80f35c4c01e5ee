"""Asks batches of queries inside a worker process, which serves one run and ends with it."""

import time
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from searchproof.core.search import Answer, Failure, Hit, Query, as_text
from searchproof.core.secrets import hide
from searchproof.runner.retry import RetryPolicy
from searchproof.runner.search import search_all
from searchproof.targets.opening import open_target
from searchproof.targets.options import LocalOptions
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec

# Workers keep to their shares of max_qps apart, so they may all send at once. This keeps that to a 20th of a second's.
_LEAST_QPS_EACH = 20


class Share(NamedTuple):
    """How many workers may ask at once, and each one's part of the target's limits."""

    workers: int
    concurrency: int
    max_qps: float | None


class Answered(NamedTuple):
    answers: list[Answer]
    seconds: float
    gave_up: Failure | None


_open_targets: dict[str, Target] = {}
_retry_policies: dict[str, RetryPolicy] = {}
_never_closed = ExitStack()


def _target(spec: TargetSpec) -> Target:
    if spec.name not in _open_targets:
        _open_targets[spec.name] = _never_closed.enter_context(open_target(spec))
    return _open_targets[spec.name]


def share_of(spec: TargetSpec, workers: int) -> Share:
    limits = _target(spec).options
    # Local code is asked one query at a time only because it may not be thread-safe, and each worker has its own copy.
    concurrency = (
        workers if isinstance(limits, LocalOptions) and "concurrency" not in spec.table else limits.concurrency
    )
    workers = min(workers, concurrency, int(limits.max_qps // _LEAST_QPS_EACH) or 1 if limits.max_qps else workers)
    return Share(workers, concurrency // workers, limits.max_qps and limits.max_qps / workers)


def search_batch(
    spec: TargetSpec, share: Share, fields: Collection[str], series: str, queries: list[Query]
) -> Answered:
    """A `series` of batches is paced, and given up on, as one."""
    target = _target(spec)
    limits = structs.replace(target.options, concurrency=share.concurrency, max_qps=share.max_qps)
    retry_policy, started = _retry_policies.setdefault(series, RetryPolicy(limits)), time.perf_counter()
    asked = search_all(replace(target, options=limits), queries, lambda query: query, retry_policy=retry_policy)
    answers = [_as_text_alone(answer, fields) for _, answer in asked]
    return Answered(answers, time.perf_counter() - started, retry_policy.gave_up)


def _as_text_alone(answer: Answer, fields: Collection[str]) -> Answer:
    """Text alone, since a hit may carry a whole document, or an object that cannot be pickled.

    Secrets are hidden in it here, since a variable may be set only on the workers.
    """
    hits = [Hit(hit.id, hit.score, hide(hit.with_only(fields).fields)) for hit in answer.hits]
    meta = {name: hide(as_text(value)) for name, value in answer.meta.items() if value is not None}
    return structs.replace(answer, hits=hits, meta=meta)
