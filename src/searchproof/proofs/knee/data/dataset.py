"""Turns the settings into a data set: the vectors that are searched, and the queries."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, tee
from typing import Any, Literal

import numpy as np

from searchproof.config.knee import VectorSettings
from searchproof.core.errors import InputError
from searchproof.core.report import Finding
from searchproof.core.rng import sample
from searchproof.core.search import Distance, Vectors
from searchproof.core.wording import count
from searchproof.files.text import sha256
from searchproof.files.vectors import VectorFile, is_hdf5, open_vectors
from searchproof.proofs.knee.data import synthetic
from searchproof.proofs.knee.data.blocks import NumberedRows, ScrolledItems, item_hashes, selected_by
from searchproof.proofs.knee.data.conditions import as_stored_condition
from searchproof.proofs.knee.data.oracle import NeighbourQuestion
from searchproof.proofs.knee.data.workload import content_keys
from searchproof.runner.progress import progress
from searchproof.targets.protocols import Collection, Items
from searchproof.targets.spec import TargetSpec

QUERIES = 1000
_ITEMS, _DIM = 10_000, 128


@dataclass(frozen=True)
class Dataset:
    corpus: NumberedRows | ScrolledItems
    question: NeighbourQuestion
    fingerprint: str  # changes whenever the corpus does
    origin: str
    # The scrolled items that the filter leaves out. Numbered rows are looked up instead.
    excluded_ids: frozenset[str] = frozenset()
    hashes: Mapping[str, int] = field(default_factory=dict)  # of the scrolled items, for seeing later what changed
    caveats: Sequence[Finding] = ()
    query_file: VectorFile | None = None

    @property
    def query_source(self) -> Literal["stored", "synthetic", "given"]:
        if self.question.own_ids:
            return "stored"
        return "given" if self.question.rows else "synthetic"

    def excludes(self) -> Callable[[str], bool] | None:
        """Returns a test of whether an id is known to break the filter, if there is a filter."""
        if not self.question.filter:
            return None
        if isinstance(self.corpus, NumberedRows):
            return self.corpus.excluded_by(self.question.filter)
        return self.excluded_ids.__contains__

    @property
    def dim(self) -> int:
        return int(self.question.queries.shape[1])

    @property
    def facts(self) -> dict[str, Any]:
        question = self.question
        size = {"items": len(self.corpus), "dim": self.dim, "queries": len(question.queries), "k": question.k}
        asked = {"distance": question.distance, "filter": dict(question.filter) or None}
        return {"vectors": self.origin, "query_source": self.query_source, **size, **asked}


def synthetic_dataset(settings: VectorSettings, collection: Collection | None) -> Dataset:
    """Returns generated vectors. A size or distance that the settings leave open is taken from the collection."""
    collection = collection or Collection(0)
    dim, distance = settings.dim or collection.dim or _DIM, settings.distance or collection.distance or "cosine"
    items = synthetic.Synthetic(settings.seed, settings.items or collection.count or _ITEMS, dim)
    queries = replace(items, stream="queries").read(0, settings.sample or QUERIES)
    corpus = NumberedRows(items, distance, range(items.count), tuple(dict(settings.filter)))
    origin = f"synthetic, version {synthetic.VERSION}, seed {settings.seed}"
    return Dataset(
        corpus, _question(settings, queries, corpus, corpus.distance), f"{origin}, {items.count} x {dim}", origin
    )


def file_dataset(settings: VectorSettings, collection: Collection | None, most_queries: int | None) -> Dataset:
    """Without `most_queries` the answers are for a file, in which each query must keep its row."""
    assert settings.vectors
    file = open_vectors(settings.vectors)
    if settings.query_vectors is None and not is_hdf5(file.path):
        raise InputError(f"{file.path} has no queries to go with it.", "Name a file of them with --query-vectors.")
    distance = settings.distance or file.declared_distance() or (collection and collection.distance) or "cosine"
    query_file = open_vectors(settings.query_vectors or file.path, "test")
    queries, rows, caveats = _read_queries(query_file, file.dim, distance, settings, most_queries)
    corpus = NumberedRows(file, distance, range(file.count), tuple(dict(settings.filter)))
    fingerprint = sha256(file.path) + file.path.suffix.lower()
    if most_queries and distance == "cosine" and 0 < (zeros := int((~queries.any(axis=1)).sum())) < len(queries):
        queries, rows = queries[queries.any(axis=1)], list(compress(rows, map(np.any, queries)))
        message = f"Left out {count(zeros, 'query')} with a zero vector, which has no nearest by cosine."
        caveats.append(Finding("caveat", message, data={"zero_queries": zeros}))
    question = replace(_question(settings, queries, corpus, corpus.distance), rows=rows)
    return Dataset(corpus, question, fingerprint, str(file.path), caveats=caveats, query_file=query_file)


def unused_ids(file: VectorFile) -> list[Finding]:
    """Returns a finding if the file has ids of its own, for a run that goes by row numbers."""
    if file.own_ids() is None:
        return []
    message = f"{file.path} has ids of its own, but here the id of each item is its row number, from 0."
    return [Finding("caveat", message, data={"unused_column": "id"})]


def existing_dataset(
    settings: VectorSettings, spec: TargetSpec, collection: Collection | None, most_queries: int | None
) -> Dataset:
    """Returns what the target holds. One pass over it both samples the queries and makes the fingerprint."""
    if collection is None or collection.count == 0:
        raise InputError(
            f"the target {spec.name} holds no vectors, so --existing has nothing to measure.",
            "Check the collection's name, or leave out --existing to have it filled.",
        )
    corpus = ScrolledItems(
        spec, settings.distance or collection.distance or "cosine", collection.count, tuple(dict(settings.filter))
    )
    digest, hashes = hashlib.sha256(), dict[str, int]()
    fields_only: list[Items] = []  # the filter is fitted to these, since a second scroll might meet other data

    def items() -> Iterator[tuple[str, Vectors]]:
        with progress("Reading the collection", collection.count) as advance:
            for block in corpus:
                digest.update(repr((block.ids, block.fields)).encode(errors="backslashreplace"))
                digest.update(block.vectors.tobytes())
                hashes.update(item_hashes(block))
                yield from ((str(item), vector.copy()) for item, vector in zip(block.ids, block.vectors, strict=True))
                if settings.filter:
                    fields_only.append(replace(block, vectors=np.empty((len(block.ids), 0), np.float32)))
                advance(len(block.ids))

    chosen = dict(sample(items(), settings.sample or QUERIES, settings.seed, key=lambda item: item[0]))
    if not chosen:
        raise InputError(
            f"{spec.name} counts {collection.count:,} items, but gave no vectors.", "Check that it stores them."
        )
    queries, own_ids, rows, caveats = np.stack(list(chosen.values())), list(chosen), list[int](), list[Finding]()
    query_file = open_vectors(settings.query_vectors, "test") if settings.query_vectors else None
    if query_file:
        own_ids = []
        queries, rows, caveats = _read_queries(query_file, queries.shape[1], corpus.distance, settings, most_queries)
    routes = {
        name: list({route for block in fields_only for route in block.routes.get(name, ())}) for name in corpus.fields
    }
    question = _question(settings, queries, fields_only, corpus.distance)
    question = replace(question, own_ids=own_ids, rows=rows, routes=routes)
    excluded = (
        str(item) for block in fields_only for item in compress(block.ids, ~selected_by(question.filter, block.fields))
    )
    origin = "those that the target holds"
    return Dataset(corpus, question, digest.hexdigest(), origin, frozenset(excluded), hashes, caveats, query_file)


def _read_queries(
    file: VectorFile, dim: int, distance: Distance, settings: VectorSettings, most_queries: int | None
) -> tuple[Vectors, list[int], list[Finding]]:
    """Returns the queries, their rows, and a caveat if a cap that the user did not set left some out.

    With `most_queries` they are drawn from the whole file. Without, they are its first rows, which keep their numbers.
    """
    if file.dim != dim:
        raise InputError(
            f"the queries in {file.path} have {file.dim} dimensions (from row 0 on), and the corpus has {dim}.",
            "Make both with the same model.",
        )
    most = min(file.count, settings.sample or most_queries or file.count)
    blocks = NumberedRows(file, distance, range(file.count if most_queries else most))
    if len(blocks) == most:
        return np.concatenate([block.vectors for block in blocks]), list(range(most)), []
    vectors, to_key = tee(vector.copy() for block in blocks for vector in block.vectors)
    keyed = zip(content_keys(to_key), blocks.rows, vectors, strict=True)
    _, rows, drawn = zip(*sample(keyed, most, settings.seed, key=lambda query: query[0]), strict=True)
    message = f"Drew {most:,} of the {file.count:,} queries in {file.path} at random. Raise --sample to ask more."
    caveats = [] if settings.sample else [Finding("caveat", message, data={"queries_left_out": file.count - most})]
    return np.stack(drawn), list(rows), caveats


def _question(
    settings: VectorSettings, queries: Vectors, corpus: Iterable[Items], distance: Distance
) -> NeighbourQuestion:
    wanted = {name: as_stored_condition(corpus, name, value) for name, value in settings.filter}
    return NeighbourQuestion(queries, settings.k, distance, wanted)
