"""Gets a target ready for the ramp: filled with the expected vectors and nothing else, and done with indexing."""

import math
import time
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from searchproof.core.errors import InputError, TargetError
from searchproof.core.report import Finding
from searchproof.core.search import Vectors, as_text
from searchproof.files.vectors import VectorFile
from searchproof.proofs.knee.data.blocks import NumberedRows, store_of
from searchproof.proofs.knee.data.synthetic import FIELDS, Synthetic
from searchproof.runner.progress import progress
from searchproof.runner.workers.opening import Workers
from searchproof.targets.opening import open_target
from searchproof.targets.protocols import Collection, Items, Target, VectorStore
from searchproof.targets.spec import TargetSpec

_BATCH_FLOATS, _BATCH_ROWS = 1 << 19, 1000
_BATCHES_A_JOB = 10
_ROWS_AT_ONCE = 1 << 16
_CHECKED_FLOATS = 2 << 20  # how much is read back; a fault in the rest still shows in recall
_COUNTING_S = 10.0  # how long to wait for a count that is too low to rise
_POLL_S = 0.2
NO_SUCH_ROUTE = ("http-404", "http-405", "http-501")
_OTHER_DATA_REMEDY = (
    "Name an empty collection, measure this one with --existing, or give the options that it was filled with. "
    "If another run is writing to it, let that finish. "
    "If an insert or a run with --write-qps was cut off, refill it: drop the collection, and run without --skip-insert."
)


class FillTimes(NamedTuple):
    fill_s: float
    index_build_s: float  # after the last insert


def fill(spec: TargetSpec, target: Target, corpus: NumberedRows, workers: Workers) -> FillTimes:
    """Inserts the corpus into an empty collection."""
    corpus, store = as_stored(corpus), store_of(target)
    store.create(corpus.source.dim, corpus.distance, _field_types(corpus))
    started = time.monotonic()
    _insert_all(spec, target, corpus, workers, are_new=True)
    inserted = time.monotonic()
    counted = await_count(store, len(corpus), _COUNTING_S).count
    times = FillTimes(round(inserted - started, 2), round(time.monotonic() - inserted, 2))
    if counted > len(corpus):  # a lost worker's batch is sent again, and Milvus keeps both copies of a new item
        _insert_all(spec, target, corpus, workers, are_new=False)
        counted = await_count(store, len(corpus), _COUNTING_S, exactly=True).count
    if counted != len(corpus):
        raise TargetError("lost-items", f"the target accepted {len(corpus):,} items, but now counts {counted:,}.")
    return times


def _insert_all(spec: TargetSpec, target: Target, corpus: NumberedRows, workers: Workers, *, are_new: bool) -> None:
    cap = target.hand_over()
    batch = _batch_rows(corpus)
    parts = corpus.split(max(workers.count, math.ceil(len(corpus) / (batch * _BATCHES_A_JOB))))
    jobs = [partial(_insert, spec, part, are_new=are_new) for part in parts]
    with progress("Inserting", len(corpus)) as advance:
        for inserted in workers.map(jobs, at_once=cap.count if cap else None):
            advance(inserted)


def as_stored(corpus: NumberedRows) -> NumberedRows:
    """Returns the corpus with every field that is inserted. Synthetic items get all of theirs, for later filters."""
    return replace(corpus, fields=tuple(FIELDS)) if isinstance(corpus.source, Synthetic) else corpus


def insert_rows(store: VectorStore, rows: NumberedRows, *, are_new: bool = False) -> None:
    batch = _batch_rows(rows)
    for block in rows:
        for start in range(0, len(block.ids), batch):
            part = slice(start, start + batch)
            fields = {name: [storable(value) for value in values[part]] for name, values in block.fields.items()}
            ids = [int(item) for item in block.ids[part]]
            store.insert(Items(ids, block.vectors[part], fields, are_new=are_new))


def await_count(store: VectorStore, expected: int, timeout_s: float, *, exactly: bool = False) -> Collection:
    """Returns the collection once it is indexed, and has either reached this count or stopped nearing it.

    A higher count will do, unless it must be met `exactly`.
    """
    with progress("Waiting for the index"):
        least_gap, deadline = math.inf, 0.0
        while True:
            store.wait_until_indexed()
            collection = store.describe() or Collection(0)
            gap = abs(expected - collection.count) if exactly else expected - collection.count
            if gap < least_gap:
                least_gap, deadline = gap, time.monotonic() + timeout_s
            if gap <= 0 or time.monotonic() > deadline:
                return collection
            time.sleep(_POLL_S)


def verify(name: str, store: VectorStore, corpus: NumberedRows, collection: Collection) -> list[Finding]:
    """Raises if the collection does not hold this corpus. Returns a finding if that could not be checked."""
    if collection.count != len(corpus):
        raise InputError(
            f"the target {name} holds {collection.count:,} vectors, not the {len(corpus):,} expected.",
            _OTHER_DATA_REMEDY,
        )
    try:
        stored = _read_back(store, corpus)
    except TargetError as error:
        if error.kind not in NO_SUCH_ROUTE:
            raise
        stored = {}
    if not stored:
        message = "The target's count is right, but its vectors could not be read back to check."
        return [Finding("unchecked", message, data={"count_checked": True})]
    if (difference := vector_difference(stored, corpus)) is not None:
        refuse_own_ids(corpus, name)
        raise InputError(f"the target {name} holds other data: {difference}.", _OTHER_DATA_REMEDY)
    return []


def refuse_own_ids(corpus: NumberedRows, target: str) -> None:
    """Raises if the file has ids of its own. A target that someone else filled from it is likely to use those."""
    if isinstance(corpus.source, VectorFile) and corpus.source.own_ids() is not None:
        raise InputError(
            f'{corpus.source.path} has an "id" column that is not its row numbers, and {target} is not known to use '
            "the row numbers, by which knee scores it.",
            "Give --existing and --query-vectors in place of --vectors, or sort the file so that its ids run from 0.",
        )


def _insert(spec: TargetSpec, part: NumberedRows, *, are_new: bool) -> int:
    with open_target(spec) as target:
        insert_rows(store_of(target), part, are_new=are_new)
    return len(part)


def _batch_rows(corpus: NumberedRows) -> int:
    return max(1, min(_BATCH_ROWS, _BATCH_FLOATS // corpus.source.dim))


def storable(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):  # to PostgreSQL it would be above every number
        return None
    return value if value is None or isinstance(value, str | int | float | list) else as_text(value)


def _field_types(corpus: NumberedRows) -> dict[str, type]:
    seen: dict[str, set[type]] = {name: set() for name in corpus.fields}
    for start in corpus.rows[::_ROWS_AT_ONCE]:
        columns = corpus.source.columns(corpus.fields, start, min(start + _ROWS_AT_ONCE, corpus.rows.stop))
        for name, values in columns.items():
            seen[name].update(type(value) for value in values if value is not None)
    return {name: _widest(types) for name, types in seen.items()}


def _widest(types: set[type]) -> type:
    if list in types:
        return list
    if types in ({int}, {bool}):
        return next(iter(types))
    return float if types and types <= {int, float} else str


def _read_back(store: VectorStore, corpus: NumberedRows) -> dict[str, Vectors]:
    """Returns the first stored vectors by id. Raises if they lack a field that the filter needs."""
    stored: dict[str, Vectors] = {}
    unfilled = set(corpus.fields)
    for items in store.scroll(corpus.fields):
        before = len(stored)
        stored.update(zip(map(as_text, items.ids), items.vectors, strict=True))
        unfilled -= {name for name, values in items.fields.items() if any(value is not None for value in values)}
        if len(stored) == before or len(stored) * corpus.source.dim >= _CHECKED_FLOATS:
            break
    if stored and unfilled and isinstance(corpus.source, Synthetic):
        raise InputError(
            f'the items in the target have no field "{min(unfilled)}" to filter by.',
            "Leave out --filter, or use a target that stores fields.",
        )
    return stored


def vector_difference(stored: dict[str, Vectors], corpus: NumberedRows) -> str | None:
    """Returns how the stored vectors differ from the corpus, in words, or None if they match."""
    for item, vector in stored.items():
        if not corpus.has(item):
            return f'it has the id "{item}", and the expected ones run from 0 to {len(corpus) - 1}'
        if len(vector) != corpus.source.dim:
            return f"its item {item} has {len(vector)} dimensions, not {corpus.source.dim}"
    rows = np.array(sorted(map(int, stored)))
    groups = np.split(rows, np.flatnonzero(np.diff(rows // _BATCH_ROWS)) + 1)
    expected = np.concatenate(
        [corpus.source.read(int(group[0]), int(group[-1]) + 1)[group - group[0]] for group in groups]
    )
    found = np.stack([stored[str(row)] for row in rows])
    # An engine may normalise or quantise what it stores. That moves a vector far less than the way to another one.
    expected, found = direction(expected), direction(found)
    typical_gap = np.median(np.linalg.norm(expected - np.roll(expected, 1, axis=0), axis=1))
    moved = ~(np.linalg.norm(found - expected, axis=1) <= max(0.5 * typical_gap, 0.02))
    if not moved.any():
        return None
    return f"{moved.sum():,} of the {len(rows):,} vectors read back differ, such as that of item {rows[moved][0]}"


def direction(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), dtype=np.float32)
