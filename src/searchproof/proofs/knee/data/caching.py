"""Finds out whether a target answers a repeated query from a cache. Nearly every request of a ramp is a repeat."""

import random
import statistics
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from msgspec import structs

from searchproof.core.search import Answer, Query, VectorQuery
from searchproof.runner.closed_loop import send_all
from searchproof.runner.open_loop.job import search_for
from searchproof.targets.options import Limits
from searchproof.targets.protocols import Target

_SPEED_UP = 2  # noise, or a warm processor, makes a repeat this much faster only now and then
_MOST_PAIRS, _FEWEST_PAIRS = 10, 3
_CACHED_SHARE = 0.75  # of the pairs; a first asking may have been in the cache already
_BUSY_SHARE = 0.1  # a server that is busy for under a tenth of the time has no queue


@dataclass
class CacheProbe:
    """The times of a few queries that were each asked twice in a row, with no load."""

    new_share: float = 1.0  # of real searches, the share that repeat no earlier one; all, unless a log says less
    first_ms: list[float] = field(default_factory=list)
    repeat_ms: list[float] = field(default_factory=list)
    answers: list[tuple[int, Answer]] = field(default_factory=list)  # each with its case, to be held to the filter

    @property
    def uncached(self) -> int:
        """How many of the repeats were not clearly faster."""
        return sum(first <= _SPEED_UP * repeat for first, repeat in zip(self.first_ms, self.repeat_ms, strict=False))

    @property
    def shows_a_cache(self) -> bool:
        pairs = len(self.repeat_ms)
        return pairs >= _FEWEST_PAIRS and pairs - self.uncached >= _CACHED_SHARE * pairs

    def could_decide(self, qps: float, max_p99_ms: float) -> bool:
        """Returns whether a target that passed at this rate might fail if it were sent new queries."""
        if not self.shows_a_cache:
            return False
        saved_s = (statistics.median(self.first_ms) - statistics.median(self.repeat_ms)) / 1000
        could_queue = qps * self.new_share * saved_s >= _BUSY_SHARE
        second_slowest_ms = sorted(self.first_ms)[-2]  # the slowest may have had a model to load
        is_in_p99 = self.new_share > 0.01
        return could_queue or (is_in_p99 and second_slowest_ms > max_p99_ms)


def probe_cache(
    target: Target, queries: Sequence[Query] | Sequence[VectorQuery], qps: float, new_share: float = 1.0
) -> CacheProbe:
    """Call this before anything else is asked. It stops as soon as there can be no cache, or a request fails.

    An earlier run has left its queries in the cache. So these ask for fewer hits, and are not drawn by the seed.
    """
    dice = random.Random()
    cases = dice.sample(range(len(queries)), min(len(queries), _MOST_PAIRS))
    asked = {case: structs.replace(queries[case], k=dice.randint(1, max(1, queries[case].k - 1))) for case in cases}
    search: Callable[[Any], Any] = search_for(target, queries[0])
    limits = Limits(timeout_s=target.options.timeout_s, concurrency=1, retries=0, max_qps=qps)
    probe = CacheProbe(new_share)
    twice_each = [case for case in cases for _ in range(2)]
    with closing(send_all(search, twice_each, asked.__getitem__, limits)) as sent:
        for case, outcome in sent:
            answer = outcome.value or Answer(failure=outcome.failure)
            probe.answers.append((case, answer))
            if not answer.whole:
                break
            is_a_repeat = len(probe.answers) % 2 == 0
            (probe.repeat_ms if is_a_repeat else probe.first_ms).append(outcome.latency_ms)
            if probe.uncached > (1 - _CACHED_SHARE) * len(cases):
                break
    return probe
