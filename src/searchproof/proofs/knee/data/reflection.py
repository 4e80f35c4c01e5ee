"""Makes queries from stored vectors that are nearly as hard as new ones.

A stored vector is a node of the index's graph, with links to its neighbours, so a search for it finds them at almost
any effort. Its reflection in the centre of those neighbours lies among the same data, and is no node.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from searchproof.core.search import Vectors
from searchproof.proofs.knee.data.blocks import ScrolledItems
from searchproof.proofs.knee.data.dataset import Dataset
from searchproof.proofs.knee.data.filling import direction
from searchproof.proofs.knee.data.neighbours import exact_neighbours
from searchproof.runner.progress import progress
from searchproof.runner.workers.opening import Workers

_NEIGHBOURS = 10  # with more, the centre leaves a small cluster, and the query is harder than any real one
# On HNSW, items that the index did not hold mostly missed up to this many times as many neighbours as reflections did.
REAL_MISSES_PER_STORED = 2.5


def with_reflected_queries(dataset: Dataset, workers: Workers) -> Dataset:
    """Each query keeps the id of the item that it was made from, which is still no answer to it."""
    stored, distance = dataset.question.queries, dataset.question.distance
    origins = direction(stored) if distance == "cosine" else stored
    reflected = 2 * _centres(dataset, origins, workers) - origins
    if distance != "l2":  # an engine may take only vectors of unit length
        reflected = direction(reflected) * np.linalg.norm(stored, axis=1, keepdims=True)
    if (stored == stored.round()).all():  # or only bytes
        reflected = reflected.round().clip(stored.min(), stored.max())
    queries = np.where(reflected.any(axis=1, keepdims=True), reflected, stored)  # a zero vector has no cosine
    return replace(dataset, question=replace(dataset.question, queries=queries))


def _centres(dataset: Dataset, origins: Vectors, workers: Workers) -> Vectors:
    """Returns the mean of each query's neighbours, or the query itself if it has none."""
    assert isinstance(dataset.corpus, ScrolledItems)
    queries_near = _queries_near_each_item(dataset, workers)
    sums, counts = np.zeros_like(origins), np.zeros((len(origins), 1), np.float32)
    with progress("Making queries from the stored vectors", len(queries_near)) as advance:
        for block in replace(dataset.corpus, only=frozenset(queries_near)):
            vectors = direction(block.vectors) if dataset.question.distance == "cosine" else block.vectors
            for item, vector in zip(block.ids, vectors, strict=True):
                sums[queries_near[str(item)]] += vector
                counts[queries_near[str(item)]] += 1
            advance(len(block.ids))
    return np.where(counts > 0, sums / counts.clip(min=1), origins)


def _queries_near_each_item(dataset: Dataset, workers: Workers) -> dict[str, list[int]]:
    """Nearness is in space here. What a filter selects, or what has the highest dot product, may lie far away."""
    question = replace(dataset.question, k=_NEIGHBOURS, filter={})
    if question.distance == "dot":
        question = replace(question, distance="l2")
    neighbours = exact_neighbours(replace(dataset, question=question), workers)
    queries_near = defaultdict[str, list[int]](list)
    for query, found in enumerate(neighbours.by_query(len(question.queries))):
        for item in neighbours.ids[found][:_NEIGHBOURS]:
            queries_near[str(item)].append(query)
    return queries_near
