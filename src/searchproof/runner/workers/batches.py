"""Searches batches of queries inside a worker process, which serves one run and ends with it."""

import time
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

from msgspec import structs

from searchproof.core.jsontext import parse_json, to_json
from searchproof.core.search import Answer, Failure, Hit, Query, as_text
from searchproof.core.secrets import hide
from searchproof.runner.budget import QueryBudget
from searchproof.runner.retry import RetryPolicy, following_on
from searchproof.runner.search import search_all
from searchproof.targets.opening import open_target
from searchproof.targets.options import LocalOptions
from searchproof.targets.protocols import Target, Traits
from searchproof.targets.spec import TargetSpec

# Each worker paces itself, so all may send at the same moment. This bounds that burst to a 20th of max_qps.
_LEAST_QPS_EACH = 20


class WorkerLimits(NamedTuple):
    """How many workers may ask at once, and each one's part of the target's limits."""

    workers: int
    concurrency: int
    max_qps: float | None
    traits: Traits  # of the target, which only the workers open


class BatchResult(NamedTuple):
    answers: list[Answer]
    seconds: float
    retries: int
    gave_up: Failure | None


_open_targets: dict[str, Target] = {}
_retry_policies: dict[str, RetryPolicy] = {}
_counter = QueryBudget()
_never_closed = ExitStack()


def _target(spec: TargetSpec) -> Target:
    if spec.name not in _open_targets:
        _open_targets[spec.name] = _never_closed.enter_context(open_target(spec))
    return _open_targets[spec.name]


def divide_limits(spec: TargetSpec, workers: int) -> WorkerLimits:
    target = _target(spec)
    limits = target.options
    concurrency = limits.concurrency
    if isinstance(limits, LocalOptions) and "concurrency" not in spec.table:
        # Local code gets one query at a time only because it may not be thread-safe. Each worker has its own copy.
        concurrency = workers
    workers = min(workers, concurrency)
    if limits.max_qps:
        workers = min(workers, max(1, int(limits.max_qps // _LEAST_QPS_EACH)))
    return WorkerLimits(workers, concurrency // workers, limits.max_qps and limits.max_qps / workers, target.traits)


def search_batch(
    spec: TargetSpec, worker_limits: WorkerLimits, fields: Collection[str] | None, series: str, queries: list[Query]
) -> BatchResult:
    """Returns the answers to one batch. The batches of a `series` share one retry policy, and so its pacing."""
    target = _target(spec)
    limits = structs.replace(target.options, concurrency=worker_limits.concurrency, max_qps=worker_limits.max_qps)
    retry_policy, started = _retry_policies.setdefault(series, following_on(limits, _counter)), time.perf_counter()
    sent_before = _counter.sent
    searched = search_all(replace(target, options=limits), queries, lambda query: query, retry_policy=retry_policy)
    answers = [_sendable(answer, fields) for _, answer in searched]
    retries = max(0, _counter.sent - sent_before - len(queries))
    return BatchResult(answers, time.perf_counter() - started, retries, retry_policy.gave_up)


def list_documents(spec: TargetSpec, most: int) -> list[dict[str, Any]]:
    return [_plain(document) for document in _target(spec).first_documents(most)]


def _sendable(answer: Answer, fields: Collection[str] | None) -> Answer:
    """Returns the answer with plain values, since a hit may carry a large document or an unpicklable object.

    Secrets are hidden here, since an environment variable may be set only on the workers.
    """
    hits = [
        Hit(hit.id, hit.score, _plain(hit.fields) if fields is None else hide(hit.with_only(fields).fields), hit.sort)
        for hit in answer.hits
    ]
    meta = {name: hide(as_text(value)) for name, value in answer.meta.items() if value is not None}
    return structs.replace(answer, hits=hits, meta=meta)


def _plain(fields: Mapping[str, Any]) -> dict[str, Any]:
    plain: dict[str, Any] = hide(parse_json(to_json(fields)))
    return plain
