"""What is put under load: a target that is up, holds the right data, and has queries whose answers are known."""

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
from searchproof.proofs.knee.data.blocks import Numbered, store_of
from searchproof.proofs.knee.data.dataset import QUERIES, Dataset, existing, from_files, made_up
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
    explain: Callable[[Sequence[tuple[int, Answer]]], list[Finding]] = lambda answers: []  # why these are poor


def prepare_target(
    settings: KneeSettings, spec: TargetSpec, workers: Workers
) -> AbstractContextManager[PreparedTarget]:
    if settings.ramps_text:
        return _text(settings, spec)
    settings.check_one_source()
    if spec.kind == EMBEDDED and (settings.existing or settings.skip_insert):
        raise InputError(
            "the embedded engine starts empty, so --existing and --skip-insert have nothing to prove.",
            "Name the server that holds the vectors with --target.",
        )
    return _vectors(settings, spec, workers)


@contextmanager
def _text(settings: KneeSettings, spec: TargetSpec) -> Iterator[PreparedTarget]:
    assert spec.corpus
    corpus = read_corpus(spec.corpus)
    workload = RoundTrip(corpus, settings.sample or QUERIES, settings.k, settings.seed)
    facts = {"corpus": str(spec.corpus.path), "corpus_sha256": corpus.sha256, "queries": len(workload.names)}
    with reachable(spec, corpus_flags(spec.corpus)) as spec, open_target(spec) as target:
        yield PreparedTarget(spec, target, workload, facts)


@contextmanager
def _vectors(settings: KneeSettings, spec: TargetSpec, workers: Workers) -> Iterator[PreparedTarget]:
    dataset = _dataset(settings, spec, None) if spec.kind == EMBEDDED else None
    flags = [f"--dim={dataset.dim}", f"--distance={dataset.question.distance}"] if dataset else []
    with reachable(spec, flags) as spec, open_target(spec) as target:
        if target.store is None:
            target.vector_search()
        held = None if settings.skip_insert and target.store is None else store_of(target).describe()
        dataset = dataset or _dataset(settings, spec, held)
        if held and held.dim not in (None, dataset.dim):
            raise InputError(
                f"the target {spec.name} is made for {held.dim} dimensions, and these vectors have {dataset.dim}.",
                "Give vectors of its dimension, or name another collection.",
            )
        # Before anything is inserted, since this is also what finds a bad row in a file.
        workload = NearestNeighbours(dataset.question, exact_neighbours(dataset, workers), dataset.excludes())
        caveats = _make_ready(settings, spec, target, dataset, held, workers)
        explain = partial(explain_misses, workload, dataset, workers)
        yield PreparedTarget(
            spec, target, workload, dataset.facts, sorted(set(settings.ef_search)) or [None], caveats, explain
        )


def _dataset(settings: KneeSettings, spec: TargetSpec, held: Collection | None) -> Dataset:
    if settings.existing:
        return existing(settings, spec, held, QUERIES)
    return from_files(settings, held, QUERIES) if settings.vectors else made_up(settings, held)


def _make_ready(
    settings: KneeSettings,
    spec: TargetSpec,
    target: Target,
    dataset: Dataset,
    held: Collection | None,
    workers: Workers,
) -> list[Finding]:
    store, corpus = target.store, dataset.corpus
    if store is None:
        return [Finding("unchecked", "This kind of target cannot say what it holds, so that was taken on trust.")]
    if isinstance(corpus, Numbered) and not (held and held.count) and not settings.skip_insert:
        fill(spec, target, corpus, workers)
    elif held is None:
        raise InputError(
            f"the collection of the target {spec.name} does not exist.", "Check its name, or leave out --skip-insert."
        )
    held = await_count(store, len(corpus), _STILL_COUNTING_S)
    caveats = verify(spec.name, store, corpus, held) if isinstance(corpus, Numbered) else []
    if held.distance not in (None, corpus.distance):
        mismatch = f"The target says that it searches by {held.distance}, and is scored by {corpus.distance}."
        caveats.append(Finding("distance-differs", mismatch))
    return caveats + ([Finding("caveat", held.caveat)] if held.caveat else [])
