"""Gets a target ready for load: it is running, it holds the right data, and the right answers are known."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from searchproof.config.knee import KneeSettings
from searchproof.core.errors import InputError
from searchproof.core.report import Finding
from searchproof.core.search import Answer, VectorQuery
from searchproof.files.corpus import read_corpus
from searchproof.files.text import sha256
from searchproof.files.vectors import VectorFile
from searchproof.proofs.knee.data.blocks import NumberedRows, store_of
from searchproof.proofs.knee.data.caching import CacheProbe, probe_cache
from searchproof.proofs.knee.data.changes import CollectionWatch
from searchproof.proofs.knee.data.dataset import (
    QUERIES,
    Dataset,
    existing_dataset,
    file_dataset,
    synthetic_dataset,
    unused_ids,
)
from searchproof.proofs.knee.data.embedded import corpus_flags, reachable
from searchproof.proofs.knee.data.filling import FillTimes, as_stored, await_count, fill, refuse_own_ids, verify
from searchproof.proofs.knee.data.neighbours import exact_neighbours
from searchproof.proofs.knee.data.ownership import note_filled, refuse_others_data, refuse_others_items
from searchproof.proofs.knee.data.reflection import with_reflected_queries
from searchproof.proofs.knee.data.replay import Replay, read_log
from searchproof.proofs.knee.data.workload import KnownRows, NearestNeighbours, RoundTrip, Workload
from searchproof.proofs.knee.report.misses import explain_misses
from searchproof.proofs.knee.writes.history import History
from searchproof.proofs.knee.writes.truth import ChangingNeighbours
from searchproof.proofs.knee.writes.writer import Writer
from searchproof.runner.workers.opening import Workers
from searchproof.targets.opening import open_target
from searchproof.targets.protocols import Collection, Target
from searchproof.targets.spec import EMBEDDED, TargetSpec

_STILL_COUNTING_S = 1.0
_UNLOADED_QPS = 50.0


@dataclass(frozen=True)
class PreparedTarget:
    spec: TargetSpec
    target: Target
    workload: Workload
    facts: dict[str, Any]
    cache: CacheProbe
    ef_values: Sequence[int | None] = (None,)  # each gets a ramp
    caveats: list[Finding] = field(default_factory=list)
    # Returns the causes of poor answers, which are given as (case, answer).
    explain: Callable[[Sequence[tuple[int, Answer]]], list[Finding]] = lambda answers: []
    writer: Writer | None = None
    watch: CollectionWatch | None = None  # for a collection that others may write to
    exact_scans: frozenset[int | None] = frozenset()  # the ef_values at which the target would not use its index
    filled_with: NumberedRows | None = None  # what the collection was checked to hold
    fill_times: FillTimes | None = None  # if this run filled it
    dataset: Dataset | None = None  # None for text

    def refuse_other_writers(self) -> None:
        """Raises `TargetError` if items that this run knows nothing of have come into the collection."""
        if self.filled_with and self.target.store:
            history = self.writer.history if self.writer else History(self.filled_with, 0)
            refuse_others_items(self.target.store, self.filled_with, history.new_items, history.deleted)


def prepare_target(
    settings: KneeSettings, spec: TargetSpec, workers: Workers
) -> AbstractContextManager[PreparedTarget]:
    if settings.replays_log:
        return _prepare_log(settings, spec)
    if settings.ramps_text:
        return _prepare_text(settings, spec)
    settings.check_one_source()
    if settings.write_qps and settings.existing:
        raise InputError(
            "--write-qps cannot go with --existing: searchproof writes only to a collection that it filled.",
            "Name an empty collection, with --items or --vectors.",
        )
    if spec.kind == EMBEDDED and (settings.existing or settings.skip_insert):
        raise InputError(
            "the embedded engine starts empty, so --existing and --skip-insert have nothing to prove.",
            "Name the server that holds the vectors with --target.",
        )
    return _prepare_vectors(settings, spec, workers)


@contextmanager
def _prepare_log(settings: KneeSettings, spec: TargetSpec) -> Iterator[PreparedTarget]:
    assert settings.queries
    if spec.kind == EMBEDDED and spec.corpus is None:
        raise InputError("there is nothing to replay the log against.", "Name your own system with --target.")
    log = read_log(settings.queries, settings.sample or QUERIES, settings.seed, settings.query_columns)
    rows = KnownRows(read_corpus(spec.corpus), settings.strict_params) if spec.corpus else None
    facts = {"log": str(settings.queries), "log_sha256": sha256(settings.queries), "queries": len(log.queries)}
    facts |= {"k": settings.k, "filter": list(settings.strict_params) or None}
    with reachable(spec, corpus_flags(spec.corpus) if spec.corpus else []) as spec, open_target(spec) as target:
        qps, queries = _unloaded_qps(settings, target), [query.asking_for(settings.k) for query in log.queries]
        cache = probe_cache(target, queries, qps, new_share=1 - log.repeat_share)
        workload = Replay(log, target, k=settings.k, qps=qps, seed=settings.seed, rows=rows)
        yield PreparedTarget(spec, target, workload, facts, cache)


def _unloaded_qps(settings: KneeSettings, target: Target) -> float:
    ceilings = [_UNLOADED_QPS, settings.max_qps, target.options.max_qps, *settings.qps]
    return min(ceiling for ceiling in ceilings if ceiling)


@contextmanager
def _prepare_text(settings: KneeSettings, spec: TargetSpec) -> Iterator[PreparedTarget]:
    assert spec.corpus
    corpus = read_corpus(spec.corpus)
    workload = RoundTrip(corpus, settings.sample or QUERIES, settings.k, settings.seed, settings.strict_params)
    facts = {"corpus": str(spec.corpus.path), "corpus_sha256": corpus.sha256, "queries": len(workload.names)}
    if settings.strict_params:
        facts["filter"] = list(settings.strict_params)
    with reachable(spec, corpus_flags(spec.corpus)) as spec, open_target(spec) as target:
        cache = probe_cache(target, workload.queries(None), _unloaded_qps(settings, target))
        yield PreparedTarget(spec, target, workload, facts, cache)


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
        if dataset.query_source == "stored":
            dataset = with_reflected_queries(dataset, workers)
        # This comes before the insert, because it reads every row and so refuses a bad file.
        neighbours = exact_neighbours(dataset, workers)
        workload = NearestNeighbours(dataset.question, neighbours, dataset.excludes(), settings.seed)
        fill_times, is_empty = None, not (collection and collection.count)
        if isinstance(dataset.corpus, NumberedRows) and is_empty and not settings.skip_insert:
            fill_times = fill(spec, target, dataset.corpus, workers)
            note_filled(spec, dataset)
        engine_facts, caveats = _make_ready(
            spec, target, dataset, exists=bool(collection), just_filled=bool(fill_times)
        )
        watch = CollectionWatch(dataset, workload, workers) if settings.existing else None

        def explain(answers: Sequence[tuple[int, Answer]]) -> list[Finding]:
            current = watch.dataset if watch else dataset
            return explain_misses(workload, current, workers, target, workload.on_unchanged(answers))

        ef_values: Sequence[int | None] = sorted(set(settings.ef_search)) or [None]
        scans = _exact_scans(target, dataset, ef_values)
        caveats = _with_exact_scans([*dataset.caveats, *caveats], scans)
        cache = probe_cache(target, workload.queries(ef_values[-1]), _unloaded_qps(settings, target))
        facts = {**dataset.facts, **engine_facts}
        prepared = PreparedTarget(spec, target, workload, facts, cache, ef_values, caveats, explain)
        prepared = replace(prepared, watch=watch, exact_scans=frozenset(scans), fill_times=fill_times, dataset=dataset)
        if isinstance(dataset.corpus, NumberedRows):
            prepared = replace(prepared, filled_with=dataset.corpus)
        if settings.write_qps and not fill_times:
            refuse_others_data(spec, target, dataset)
        yield _with_writes(prepared, settings, dataset, workers) if settings.write_qps else prepared


def _exact_scans(target: Target, dataset: Dataset, ef_values: Sequence[int | None]) -> dict[int | None, str]:
    """Returns the values of `ef_search` at which the target would not use its index, each with the reason."""
    if target.store is None:
        return {}
    question = dataset.question
    first = question.queries[0]
    queries = [VectorQuery(first, question.k, ef, question.filter or None, question.routes) for ef in ef_values]
    return {query.ef_search: reason for query in queries if (reason := target.store.exact_scan(query))}


def _with_exact_scans(caveats: Sequence[Finding], scans: Mapping[int | None, str]) -> list[Finding]:
    """Adds one caveat for each reason. The collection's own caveat may already have given it."""
    findings = [caveat for caveat in caveats if caveat.message not in scans.values()]
    for reason in dict.fromkeys(scans.values()):
        ef_values = [ef for ef, its_reason in scans.items() if ef and its_reason == reason]
        findings.append(Finding("caveat", reason, data={"exact_scan": True, "ef_search": ef_values}))
    return findings


def _with_writes(
    prepared: PreparedTarget, settings: KneeSettings, dataset: Dataset, workers: Workers
) -> PreparedTarget:
    assert settings.write_qps and isinstance(dataset.corpus, NumberedRows)
    assert isinstance(prepared.workload, NearestNeighbours)
    history, limit_s = History(as_stored(dataset.corpus), settings.seed), settings.max_freshness_ms / 1000
    truth = ChangingNeighbours(prepared.workload, dataset, history, limit_s, workers)
    return replace(
        prepared,
        workload=truth,
        facts=prepared.facts | {"write_qps": settings.write_qps, "max_freshness_ms": settings.max_freshness_ms},
        explain=lambda answers: [],  # those causes are looked for against a truth that holds still
        writer=Writer(prepared.target, history, truth, settings.write_qps, limit_s),
    )


def _dataset(settings: KneeSettings, spec: TargetSpec, collection: Collection | None) -> Dataset:
    if settings.existing:
        return existing_dataset(settings, spec, collection, QUERIES)
    return file_dataset(settings, collection, QUERIES) if settings.vectors else synthetic_dataset(settings, collection)


def _make_ready(
    spec: TargetSpec, target: Target, dataset: Dataset, *, exists: bool, just_filled: bool
) -> tuple[Mapping[str, Any], list[Finding]]:
    """Waits for the collection's index, and checks what it holds. Returns the engine's facts, and the caveats."""
    store, corpus = target.store, dataset.corpus
    if store is None:
        if isinstance(corpus, NumberedRows):
            refuse_own_ids(corpus, spec.name)
        message = "This kind of target cannot say what it holds, so that was taken on trust."
        return {}, [Finding("unchecked", message, data={"count_checked": False})]
    if not (exists or just_filled):
        raise InputError(
            f"the collection of the target {spec.name} does not exist.", "Check its name, or leave out --skip-insert."
        )
    collection = await_count(store, len(corpus), _STILL_COUNTING_S)
    caveats = verify(spec.name, store, corpus, collection) if isinstance(corpus, NumberedRows) else []
    is_unchecked = bool(caveats)
    if isinstance(corpus, NumberedRows) and is_unchecked and not just_filled:
        refuse_own_ids(corpus, spec.name)
    store.require_fields(corpus.fields)
    if isinstance(corpus, NumberedRows) and isinstance(corpus.source, VectorFile):
        caveats += unused_ids(corpus.source)
    if collection.distance not in (None, corpus.distance):
        mismatch = f"The target says that it searches by {collection.distance}, and is scored by {corpus.distance}."
        distances = {"distance": corpus.distance, "target_distance": collection.distance}
        caveats.append(Finding("distance-differs", mismatch, data=distances))
    if collection.caveat:
        caveats.append(Finding("caveat", collection.caveat))
    return collection.facts, caveats
