"""Whose items a collection holds: those that `knee` put there, or someone else's."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from searchproof.core.errors import InputError, TargetError
from searchproof.core.fields import leaves, members
from searchproof.core.jsontext import digest
from searchproof.core.search import as_text
from searchproof.files.cache import cache_folder
from searchproof.files.writing import write_text
from searchproof.proofs.knee.data.blocks import NumberedRows
from searchproof.proofs.knee.data.dataset import Dataset
from searchproof.proofs.knee.data.filling import NO_SUCH_ROUTE, as_stored, storable, vector_difference
from searchproof.proofs.knee.data.synthetic import Synthetic
from searchproof.runner.progress import progress
from searchproof.targets.protocols import Target, VectorStore
from searchproof.targets.spec import TargetSpec

CHANGED = "changed"  # the kind of error that ends a run when others have written to its collection


def note_filled(spec: TargetSpec, dataset: Dataset) -> None:
    with suppress(InputError):  # a cache that cannot be written must never fail a run
        write_text(_receipt(spec, dataset), "")


def refuse_others_data(spec: TargetSpec, target: Target, dataset: Dataset) -> None:
    """Raises unless `knee` filled the collection earlier, and it still holds only what a restore would put back.

    Nobody else stores synthetic vectors, and for a file there is a receipt. But the user may have loaded the
    collection since, so all of it is read too.
    """
    assert isinstance(dataset.corpus, NumberedRows)
    was_filled = isinstance(dataset.corpus.source, Synthetic) or _receipt(spec, dataset).exists()
    if target.store is None or not was_filled:
        reason: str | None = "is not known to be one"
    else:
        reason = _why_not_ours(target.store, as_stored(dataset.corpus))
    if reason:
        raise InputError(
            f"--write-qps writes only to a collection that knee filled, and {spec.name} {reason}.",
            "Name an empty collection of an engine that searchproof can fill, and leave out --skip-insert.",
        )


def refuse_others_items(
    store: VectorStore, corpus: NumberedRows, inserted: Collection[int], deleted: Collection[int]
) -> None:
    """Raises if the collection has an item that is neither of the corpus nor one that this run inserted.

    The truth is then not known, and no engine is to blame. Another run with writes always keeps such an item there.
    """
    other = None
    with suppress(TargetError):  # a target that will not say has shown no other writer
        collection = store.describe()
        if collection and collection.count > len(corpus) + len(inserted) - len(deleted):
            ours = set(map(str, inserted))
            other = next((item for item, _ in store.payloads() if not corpus.has(item) and item not in ours), None)
    if other is not None:
        raise TargetError(
            CHANGED, f"something else is writing to its collection, and added item {other}. Run again once it is done."
        )


def _receipt(spec: TargetSpec, dataset: Dataset) -> Path:
    """Returns the path of the cache entry which records that `knee` filled this collection with these vectors."""
    return cache_folder("filled") / digest([str(spec.table.get("url")), spec.table.get("table"), dataset.fingerprint])


def _why_not_ours(store: VectorStore, corpus: NumberedRows) -> str | None:
    checked = 0
    try:
        with progress("Checking whose items these are", len(corpus)) as advance:
            for block in store.scroll():
                stored = dict(zip(map(as_text, block.ids), block.vectors, strict=True))
                if difference := vector_difference(stored, corpus):
                    return f"now holds other data: {difference}"
                checked += len(stored)
                advance(len(stored))
            if checked < len(corpus):
                return "cannot be read back whole, to check that it still is one"
            return _others_field(store, corpus)
    except TargetError as error:
        if error.kind not in NO_SUCH_ROUTE:
            raise
        return "cannot be read back, to check that it still is one"


def _others_field(store: VectorStore, corpus: NumberedRows) -> str | None:
    """Names a stored value that writing its item again would lose or change."""
    columns = corpus.source.columns(corpus.fields, 0, len(corpus))
    for item, payload in store.payloads():
        if not corpus.has(item):
            return f'has the row "{item}", which knee did not put there'
        for name, value in leaves(payload).items():
            if value is None or value == {}:
                continue
            if name not in columns or _texts(value) != _texts(storable(columns[name][int(item)])):
                return f'has a value for "{name}" in item {item}, which this run could not put back'
    return None


def _texts(value: Any) -> list[str]:
    """An engine may keep a value in its column's type, such as 7 as "7"."""
    return [as_text(member) for member in members(value)]
