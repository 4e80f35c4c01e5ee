"""Gets a target ready for load: it is running, it holds the right data, and the right answers are known."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from searchproof.config.knee import KneeSettings
from searchproof.core.errors import InputError
from searchproof.core.report import Finding
from searchproof.core.search import Answer
from searchproof.files.corpus import read_corpus
from searchproof.proofs.knee.data.blocks import NumberedRows, store_of
from searchproof.proofs.knee.data.dataset import QUERIES, Dataset, existing_dataset, file_dataset, synthetic_dataset
from searchproof.proofs.knee.data.embedded import corpus_flags, reachable
from searchproof.proofs.knee.data.filling import await_count, fill, verify
from searchproof.proofs.knee.data.neighbours import exact_neighbours
from searchproof.proofs.knee.data.workload import NearestNeighbours, RoundTrip, Workload
from searchproof.proofs.knee.report.misses import explain_misses
from searchproof.runner.workers.opening import Workers
from searchproof.targets.opening import open_target
from searchproof.targets.protocols import Collection, Target
from searchproof.targets.spec import EMBEDDED, TargetSpec

_STILL_COUNTING_S = 1.0


@dataclass(frozen=True)
class PreparedTarget:
    spec: TargetSpec
    target: Target
    workload: Workload
    facts: dict[str, Any]
    ef_values: Sequence[int | None] = (None,)  # each gets a ramp
    caveats: list[Finding] = field(default_factory=list)
    # Returns the causes of poor answers, which are given as (case, answer).
    explain: Callable[[Sequence[tuple[int, Answer]]], list[Finding]] = lambda answers: []


def prepare_target(
    settings: KneeSettings, spec: TargetSpec, workers: Workers
) -> AbstractContextManager[PreparedTarget]:
    if settings.ramps_text:
        return _prepare_text(settings, spec)
    settings.check_one_source()
    if spec.kind == EMBEDDED and (settings.existing or settings.skip_insert):
        raise InputError(
            "the embedded engine starts empty, so --existing and --skip-insert have nothing to prove.",
            "Name the server that holds the vectors with --target.",
        )
    return _prepare_vectors(settings, spec, workers)


@contextmanager
def _prepare_text(settings: KneeSettings, spec: TargetSpec) -> Iterator[PreparedTarget]:
    assert spec.corpus
    corpus = read_corpus(spec.corpus)
    workload = RoundTrip(corpus, settings.sample or QUERIES, settings.k, settings.seed, settings.strict_params)
    facts = {"corpus": str(spec.corpus.path), "corpus_sha256": corpus.sha256, "queries": len(workload.names)}
    if settings.strict_params:
        facts["filter"] = list(settings.strict_params)
    with reachable(spec, corpus_flags(spec.corpus)) as spec, open_target(spec) as target:
        yield PreparedTarget(spec, target, workload, facts)


@contextmanager
def _prepare_vectors(settings: KneeSettings, spec: TargetSpec, workers: Workers) -> Iterator[PreparedTarget]:
    """Opens the target, computes the exact neighbours, and then fills or checks the collection."""
    dataset = _dataset(settings, spec, None) if spec.kind == EMBEDDED else None
    flags = [f"--dim={dataset.dim}", f"--distance={dataset.question.distance}"] if dataset else []
    with reachable(spec, flags) as spec, open_target(spec) as target:
        if target.store is None:
            target.vector_search()  # raises if the target takes no vectors
        collection = None if settings.skip_insert and target.store is None else store_of(target).describe()
        dataset = dataset or _dataset(settings, spec, collection)
        if collection and collection.dim not in (None, dataset.dim):
            raise InputError(
                f"the target {spec.name} is made for {collection.dim} dimensions, "
                f"and these vectors have {dataset.dim}.",
                "Give vectors of its dimension, or name another collection.",
            )
        # This comes before the insert, because it reads every row and so refuses a bad file.
        workload = NearestNeighbours(dataset.question, exact_neighbours(dataset, workers), dataset.excludes())
        caveats = _make_ready(settings, spec, target, dataset, collection, workers)
        yield PreparedTarget(
            spec=spec,
            target=target,
            workload=workload,
            facts=dataset.facts,
            ef_values=sorted(set(settings.ef_search)) or [None],
            caveats=caveats,
            explain=partial(explain_misses, workload, dataset, workers),
        )


def _dataset(settings: KneeSettings, spec: TargetSpec, collection: Collection | None) -> Dataset:
    if settings.existing:
        return existing_dataset(settings, spec, collection, QUERIES)
    return file_dataset(settings, collection, QUERIES) if settings.vectors else synthetic_dataset(settings, collection)


def _make_ready(
    settings: KneeSettings,
    spec: TargetSpec,
    target: Target,
    dataset: Dataset,
    collection: Collection | None,
    workers: Workers,
) -> list[Finding]:
    """Fills an empty collection, waits for its index and checks what it holds. Returns the caveats."""
    store, corpus = target.store, dataset.corpus
    if store is None:
        message = "This kind of target cannot say what it holds, so that was taken on trust."
        return [Finding("unchecked", message, data={"count_checked": False})]
    if isinstance(corpus, NumberedRows) and not (collection and collection.count) and not settings.skip_insert:
        fill(spec, target, corpus, workers)
    elif collection is None:
        raise InputError(
            f"the collection of the target {spec.name} does not exist.", "Check its name, or leave out --skip-insert."
        )
    collection = await_count(store, len(corpus), _STILL_COUNTING_S)
    caveats = verify(spec.name, store, corpus, collection) if isinstance(corpus, NumberedRows) else []
    if collection.distance not in (None, corpus.distance):
        mismatch = f"The target says that it searches by {collection.distance}, and is scored by {corpus.distance}."
        distances = {"distance": corpus.distance, "target_distance": collection.distance}
        caveats.append(Finding("distance-differs", mismatch, data=distances))
    if collection.caveat:
        caveats.append(Finding("caveat", collection.caveat))
    return caveats
