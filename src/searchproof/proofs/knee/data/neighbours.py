"""The right answers for a dataset: found by the workers, or remembered from an earlier run with the same content."""

import hashlib
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from searchproof.core.errors import InputError
from searchproof.files.cache import cache_folder
from searchproof.files.writing import atomic
from searchproof.proofs.knee.data.blocks import Numbered, Scrolled
from searchproof.proofs.knee.data.dataset import Dataset
from searchproof.proofs.knee.data.oracle import Neighbours, nearest, scan
from searchproof.runner.progress import progress
from searchproof.runner.workers.opening import Workers

CACHE_FORMAT = 1  # part of each file's name, so one from another release is never opened
_ROWS_A_JOB = 250_000  # each job starts with no floor, which costs it a little


def exact_neighbours(dataset: Dataset, workers: Workers) -> Neighbours:
    path = cache_folder("truth") / f"v{CACHE_FORMAT}-{_key(dataset)}.npz"
    if (remembered := _recalled(path)) is not None:
        return remembered
    rounds = -(-len(dataset.corpus) // (_ROWS_A_JOB * workers.count))
    parts: Sequence[Numbered | Scrolled] = dataset.corpus.split(rounds * workers.count)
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


def _key(dataset: Dataset) -> str:
    question = dataset.question
    asked = (question.k, question.distance, sorted(question.filter.items()), question.own_ids, question.queries.shape)
    digest = hashlib.sha256(ascii((dataset.content, asked)).encode())
    digest.update(question.queries.tobytes())
    return digest.hexdigest()[:40]


def _recalled(path: Path) -> Neighbours | None:
    try:
        with path.open("rb") as stream, np.load(stream) as stored:
            return Neighbours(stored["query"], stored["ids"], stored["closeness"])
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
