"""Gets a data set's exact neighbours from the cache, or has the workers compute them."""

import hashlib
import math
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from searchproof.core.errors import InputError
from searchproof.files.cache import cache_folder
from searchproof.files.writing import atomic
from searchproof.proofs.knee.data.blocks import NumberedRows, ScrolledItems
from searchproof.proofs.knee.data.dataset import Dataset
from searchproof.proofs.knee.data.oracle import Neighbours, nearest, scan
from searchproof.runner.progress import progress
from searchproof.runner.workers.opening import Workers

CACHE_FORMAT = 1  # part of each file's name, so one from another release is never opened
_ROWS_A_JOB = 250_000  # large, since a job is slow until it has found some near candidates


def exact_neighbours(dataset: Dataset, workers: Workers) -> Neighbours:
    path = cache_folder("truth") / f"v{CACHE_FORMAT}-{_cache_key(dataset)}.npz"
    if (cached := _read_cache(path)) is not None:
        return cached
    rounds = math.ceil(len(dataset.corpus) / (_ROWS_A_JOB * workers.count))
    parts: Sequence[NumberedRows | ScrolledItems] = dataset.corpus.split(rounds * workers.count)
    found: list[Neighbours] = []
    with progress("Finding exact neighbours", len(dataset.corpus)) as advance:
        jobs = [partial(scan, part, dataset.question) for part in parts]
        for part, more in zip(parts, workers.map(jobs), strict=True):
            found = [nearest([*found, more], dataset.question)]
            advance(len(part))
    [neighbours] = found
    with suppress(InputError), atomic(path) as stream:
        ids = neighbours.ids.astype(str) if neighbours.ids.dtype == object else neighbours.ids
        np.savez(stream, query=neighbours.query, ids=ids, closeness=neighbours.closeness)
    return neighbours


def _cache_key(dataset: Dataset) -> str:
    question = dataset.question
    parameters = (
        question.k,
        question.distance,
        sorted(question.filter.items()),
        question.own_ids,
        question.queries.shape,
    )
    digest = hashlib.sha256(ascii((dataset.fingerprint, parameters)).encode())
    digest.update(question.queries.tobytes())
    return digest.hexdigest()[:40]


def _read_cache(path: Path) -> Neighbours | None:
    try:
        with path.open("rb") as stream, np.load(stream) as stored:
            return Neighbours(stored["query"], stored["ids"], stored["closeness"])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
