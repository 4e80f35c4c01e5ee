"""Gets a target ready for the ramp: filled with the expected vectors and nothing else, and done with indexing."""

import time
from functools import partial
from typing import Any

import numpy as np

from searchproof.core.errors import InputError, TargetError
from searchproof.core.report import Finding
from searchproof.core.search import Vectors, as_text
from searchproof.proofs.knee.data.blocks import Numbered, store_of
from searchproof.proofs.knee.data.synthetic import FIELDS, Synthetic
from searchproof.runner.progress import progress
from searchproof.runner.workers.opening import Workers
from searchproof.targets.opening import open_target
from searchproof.targets.protocols import Collection, Items, Target, VectorStore
from searchproof.targets.spec import TargetSpec

_BATCH_FLOATS, _BATCH_ROWS = 1 << 19, 1000
_BATCHES_A_JOB = 10
_CHECKED_FLOATS = 2 << 20  # how much is read back; a fault in the rest still shows in recall
_COUNTING_S = 10.0  # how long a count that is too low may stand still
_POLL_S = 0.2
_NO_SUCH_ROUTE = ("http-404", "http-405", "http-501")
_NEVER_MIXED = (
    "Name an empty collection, measure this one with --existing, or give the options that it was filled with."
)


def fill(spec: TargetSpec, target: Target, corpus: Numbered, workers: Workers) -> None:
    """Insert the corpus into an empty collection."""
    fields = tuple(FIELDS) if isinstance(corpus.source, Synthetic) else corpus.fields
    corpus = Numbered(corpus.source, corpus.distance, corpus.rows, fields)
    store = store_of(target)
    store.create(corpus.source.dim, corpus.distance, _types(corpus))
    cap = target.hand_over()
    batch = max(1, min(_BATCH_ROWS, _BATCH_FLOATS // corpus.source.dim))
    parts = corpus.split(max(workers.count, -(-len(corpus) // (batch * _BATCHES_A_JOB))))
    with progress("Inserting", len(corpus)) as advance:
        for inserted in workers.map(
            [partial(_insert, spec, part, batch) for part in parts], cap.count if cap else None
        ):
            advance(inserted)
    if (held := await_count(store, len(corpus), _COUNTING_S).count) != len(corpus):
        raise TargetError("lost-items", f"the target accepted {len(corpus):,} items, but now counts {held:,}.")


def await_count(store: VectorStore, expected: int, patience_s: float) -> Collection:
    """The collection once it is indexed, and has either reached this count or stopped growing."""
    with progress("Waiting for the index"):
        most, deadline = -1, 0.0
        while True:
            store.wait_until_indexed()
            held = store.describe() or Collection(0)
            if held.count > most:
                most, deadline = held.count, time.monotonic() + patience_s
            if held.count >= expected or time.monotonic() > deadline:
                return held
            time.sleep(_POLL_S)


def verify(name: str, store: VectorStore, corpus: Numbered, held: Collection) -> list[Finding]:
    """Refuse a collection that does not hold this corpus. A finding says so if that could not be checked."""
    if held.count != len(corpus):
        raise InputError(
            f"the target {name} holds {held.count:,} vectors, not the {len(corpus):,} expected.", _NEVER_MIXED
        )
    try:
        stored = _some_of(store, corpus)
    except TargetError as error:
        if error.kind not in _NO_SUCH_ROUTE:
            raise
        stored = {}
    if not stored:
        return [Finding("unchecked", "The target's count is right, but its vectors could not be read back to check.")]
    if (difference := _difference(stored, corpus)) is not None:
        raise InputError(f"the target {name} holds other data: {difference}.", _NEVER_MIXED)
    return []


def _insert(spec: TargetSpec, part: Numbered, batch: int) -> int:
    with open_target(spec) as target:
        for block in part:
            for start in range(0, len(block.ids), batch):
                some = slice(start, start + batch)
                fields = {name: [_storable(each) for each in values[some]] for name, values in block.fields.items()}
                store_of(target).insert(Items([int(item) for item in block.ids[some]], block.vectors[some], fields))
    return len(part)


def _storable(value: Any) -> Any:
    return value if value is None or isinstance(value, str | int | float | list) else as_text(value)


def _types(corpus: Numbered) -> dict[str, type]:
    columns = next(iter(corpus)).fields
    first = {name: next((each for each in values if each is not None), "") for name, values in columns.items()}
    return {name: int if type(value) is int else str for name, value in first.items()}


def _some_of(store: VectorStore, corpus: Numbered) -> dict[str, Vectors]:
    stored: dict[str, Vectors] = {}
    unfilled = set(corpus.fields)
    for items in store.scroll(corpus.fields):
        before = len(stored)
        stored.update(zip(map(as_text, items.ids), items.vectors, strict=True))
        unfilled -= {name for name, values in items.fields.items() if any(each is not None for each in values)}
        if len(stored) == before or len(stored) * corpus.source.dim >= _CHECKED_FLOATS:
            break
    if stored and unfilled and isinstance(corpus.source, Synthetic):
        raise InputError(
            f'the items in the target have no field "{min(unfilled)}" to filter by.',
            "Leave out --filter, or use a target that stores fields.",
        )
    return stored


def _difference(stored: dict[str, Vectors], corpus: Numbered) -> str | None:
    for item, vector in stored.items():
        if not (item.isascii() and item.isdigit() and str(int(item)) == item and int(item) < len(corpus)):
            return f'it has the id "{item}", and the expected ones run from 0 to {len(corpus) - 1}'
        if len(vector) != corpus.source.dim:
            return f"its item {item} has {len(vector)} dimensions, not {corpus.source.dim}"
    rows = np.array(sorted(map(int, stored)))
    runs = np.split(rows, np.flatnonzero(np.diff(rows // _BATCH_ROWS)) + 1)
    expected = np.concatenate([corpus.source.read(int(run[0]), int(run[-1]) + 1)[run - run[0]] for run in runs])
    found = np.stack([stored[str(row)] for row in rows])
    # An engine may normalise or quantise what it stores. That moves a vector far less than the way to another one.
    expected, found = _direction(expected), _direction(found)
    apart = np.median(np.linalg.norm(expected - np.roll(expected, 1, axis=0), axis=1))
    moved = ~(np.linalg.norm(found - expected, axis=1) <= max(0.5 * apart, 0.02))
    if not moved.any():
        return None
    return f"{moved.sum():,} of the {len(rows):,} vectors read back differ, such as that of item {rows[moved][0]}"


def _direction(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), dtype=np.float32)
