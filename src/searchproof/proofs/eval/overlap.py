"""How two targets' rankings differ, query by query, and over the traffic that the queries stand for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import json

from searchproof.core.report import Interval
from searchproof.core.stats import mean_interval, share_interval
from searchproof.files.queries import ListedQuery
from searchproof.proofs.eval.placed import Floats

PERSISTENCE = 0.9  # the top ten carry 86% of the weight
MOVER_UNDER = 0.5


@dataclass(frozen=True)
class Shift:
    """One query that both targets answered."""

    query: ListedQuery
    before: Sequence[str]
    after: Sequence[str]
    rbo: float

    @property
    def top_changed(self) -> bool:
        return self.before[:1] != self.after[:1]

    @property
    def newly_empty(self) -> bool:
        return bool(self.before) and not self.after

    @property
    def newly_found(self) -> bool:
        return bool(self.after) and not self.before

    @property
    def is_mover(self) -> bool:
        return self.rbo < MOVER_UNDER


def rank_biased_overlap(one: Sequence[str], other: Sequence[str]) -> float:
    """Webber, Moffat and Zobel's, extrapolated: 1 for equal rankings, 0 for those that share nothing.

    A shorter ranking has ended, rather than been cut short by us, so the hits that it lacks count as differences.
    """
    if one == other:
        return 1.0
    depth = max(len(one), len(other))
    places = {doc: place for place, doc in enumerate(other)}
    joined = [0] * depth
    for place, doc in enumerate(one):
        if doc in places:
            joined[max(place, places[doc])] += 1
    shared, total = 0, 0.0
    for place, more in enumerate(joined):
        shared += more
        total += (1 - PERSISTENCE) * PERSISTENCE**place * shared / (place + 1)
    return min(total + PERSISTENCE**depth * shared / depth, np.nextafter(1.0, 0.0).item())


def merged(log: Sequence[ListedQuery]) -> list[ListedQuery]:
    """Each query once. A log that repeats one gives it that much more weight."""
    queries: dict[tuple[str, bytes], ListedQuery] = {}
    for query in log:
        key = query.text, json.encode(query.params, order="sorted")
        queries[key] = replace(queries[key], count=queries[key].count + query.count) if key in queries else query
    return list(queries.values())


def weighted(values: Floats, weights: Floats, *, yes_or_no: bool) -> tuple[float, Interval]:
    """A mean over traffic. A few heavy queries make it less certain, which the interval shows."""
    weights = weights / weights.max()
    mean = float(np.average(values, weights=weights))
    if not yes_or_no:
        return mean, mean_interval(mean + weights / weights.mean() * (values - mean))
    effective = round(weights.sum() ** 2 / (weights**2).sum())  # Kish's sample size
    interval = share_interval(round(mean * effective), effective)
    return mean, Interval(min(interval.low, mean), max(interval.high, mean), len(values))
