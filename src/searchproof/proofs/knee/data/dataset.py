"""From the settings to the vectors that are searched and the queries that are asked."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from searchproof.config.knee import VectorSettings
from searchproof.core.errors import InputError
from searchproof.core.rng import sample
from searchproof.core.search import Distance, Vectors
from searchproof.files.text import sha256
from searchproof.files.vectors import VectorFile, is_hdf5, open_vectors
from searchproof.proofs.knee.data import synthetic
from searchproof.proofs.knee.data.blocks import Numbered, Scrolled, matches, selected_by
from searchproof.proofs.knee.data.oracle import Question
from searchproof.runner.progress import progress
from searchproof.targets.protocols import Collection
from searchproof.targets.spec import TargetSpec

QUERIES = 1000
_ITEMS, _DIM = 10_000, 128


@dataclass(frozen=True)
class Dataset:
    corpus: Numbered | Scrolled
    question: Question
    content: str  # changes whenever the corpus does
    origin: str
    excluded_ids: frozenset[str] = (
        frozenset()
    )  # the stored items that the filter leaves out; numbered ones are looked up

    def excludes(self) -> Callable[[str], bool] | None:
        """Returns a test of whether an id is known to break the filter, if there is a filter."""
        if not self.question.filter:
            return None
        if isinstance(self.corpus, Numbered):
            return self.corpus.excluded_by(self.question.filter)
        return self.excluded_ids.__contains__

    @property
    def dim(self) -> int:
        return int(self.question.queries.shape[1])

    @property
    def facts(self) -> dict[str, Any]:
        question = self.question
        size = {"items": len(self.corpus), "dim": self.dim, "queries": len(question.queries), "k": question.k}
        return {"vectors": self.origin, **size, "distance": question.distance, "filter": dict(question.filter) or None}


def made_up(settings: VectorSettings, held: Collection | None) -> Dataset:
    """What the settings leave open is taken from what the target holds."""
    held = held or Collection(0)
    dim, distance = settings.dim or held.dim or _DIM, settings.distance or held.distance or "cosine"
    items = synthetic.Synthetic(settings.seed, settings.items or held.count or _ITEMS, dim)
    queries = replace(items, stream="queries").read(0, settings.sample or QUERIES)
    corpus = Numbered(items, distance, range(items.count), tuple(dict(settings.filter)))
    origin = f"synthetic, version {synthetic.VERSION}, seed {settings.seed}"
    return Dataset(corpus, _question(settings, queries, corpus), f"{origin}, {items.count} x {dim}", origin)


def from_files(settings: VectorSettings, held: Collection | None, most_queries: int | None) -> Dataset:
    assert settings.vectors
    file = open_vectors(settings.vectors)
    if settings.query_vectors is None and not is_hdf5(file.path):
        raise InputError(f"{file.path} has no queries to go with it.", "Name a file of them with --query-vectors.")
    distance = settings.distance or file.declared_distance() or (held and held.distance) or "cosine"
    asked = open_vectors(settings.query_vectors or file.path, "test")
    queries = _read_queries(asked, file.dim, distance, settings.sample or most_queries)
    corpus = Numbered(file, distance, range(file.count), tuple(dict(settings.filter)))
    content = sha256(file.path) + file.path.suffix.lower()
    return Dataset(corpus, _question(settings, queries, corpus), content, str(file.path))


def existing(settings: VectorSettings, spec: TargetSpec, held: Collection | None, most_queries: int | None) -> Dataset:
    """One pass over the collection, which both samples the queries and tells whether it has changed."""
    if held is None or held.count == 0:
        raise InputError(
            f"the target {spec.name} holds no vectors, so --existing has nothing to measure.",
            "Check the collection's name, or leave out --existing to have it filled.",
        )
    corpus = Scrolled(spec, settings.distance or held.distance or "cosine", held.count, tuple(dict(settings.filter)))
    digest, excluded = hashlib.sha256(), set[str]()

    def items() -> Iterator[tuple[str, Vectors]]:
        with progress("Reading the collection", held.count) as advance:
            for block in corpus:
                digest.update(repr((block.ids, block.fields)).encode(errors="backslashreplace"))
                digest.update(block.vectors.tobytes())
                yield from ((str(item), vector.copy()) for item, vector in zip(block.ids, block.vectors, strict=True))
                if settings.filter:
                    excluded.update(map(str, compress(block.ids, ~selected_by(dict(settings.filter), block.fields))))
                advance(len(block.ids))

    chosen = dict(sample(items(), settings.sample or QUERIES, settings.seed, key=lambda item: item[0]))
    if not chosen:
        raise InputError(f"{spec.name} counts {held.count:,} items, but gave no vectors.", "Check that it stores them.")
    queries, own_ids = np.stack(list(chosen.values())), list(chosen)
    if settings.query_vectors:
        asked = open_vectors(settings.query_vectors, "test")
        queries, own_ids = _read_queries(asked, queries.shape[1], corpus.distance, settings.sample or most_queries), []
    question = replace(_question(settings, queries, corpus), own_ids=own_ids)
    return Dataset(corpus, question, digest.hexdigest(), "those that the target holds", frozenset(excluded))


def _read_queries(file: VectorFile, dim: int, distance: Distance, most: int | None) -> Vectors:
    if file.dim != dim:
        raise InputError(
            f"the queries in {file.path} have {file.dim} dimensions (from row 0 on), and the corpus has {dim}.",
            "Make both with the same model.",
        )
    rows = Numbered(file, distance, range(min(file.count, most or file.count)))
    return np.concatenate([block.vectors for block in rows])


def _question(settings: VectorSettings, queries: Vectors, corpus: Numbered | Scrolled) -> Question:
    wanted = {name: _as_stored(corpus, name, value) for name, value in settings.filter}
    return Question(queries, settings.k, corpus.distance, wanted)


def _as_stored(corpus: Numbered | Scrolled, name: str, wanted: object) -> object:
    """The filter's value in the type that the corpus has it in, since to most engines "42" is not 42."""
    for block in corpus:
        for value in block.fields[name]:
            if matches(value, wanted):
                values = value if isinstance(value, list | tuple) else [value]
                stored = next(each for each in values if matches(each, wanted))
                return stored if isinstance(stored, str | int | float) else wanted
    raise InputError(f"no item has {name} = {wanted}, so no query has an answer.", "Correct the --filter.")
