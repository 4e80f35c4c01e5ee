"""A corpus of vectors as a stream of checked blocks. Each stream is picklable, and is opened where it is read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from searchproof.core.errors import InputError
from searchproof.core.filters import matches
from searchproof.core.search import Distance, Vectors, as_text
from searchproof.files.vectors import VectorFile
from searchproof.proofs.knee.data.synthetic import Synthetic
from searchproof.targets.opening import open_target
from searchproof.targets.protocols import Items, Target, VectorStore
from searchproof.targets.spec import TargetSpec

_BLOCK_FLOATS = 6 << 20
_BLOCK_ROWS = 4096
_BLOCKS_REMEMBERED = 32_768  # cached masks of the rows that a filter selects: 128 MB at most


@dataclass(frozen=True)
class NumberedRows:
    """A range of rows from a file or the generator. A row's number is its id."""

    source: Synthetic | VectorFile
    distance: Distance
    rows: range
    fields: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Items]:
        step = max(1, min(_BLOCK_ROWS, _BLOCK_FLOATS // self.source.dim))
        for start in range(self.rows.start, self.rows.stop, step):
            ids = range(start, min(start + step, self.rows.stop))
            vectors = self.source.read(ids.start, ids.stop)
            if isinstance(self.source, VectorFile):
                needs_direction = self.distance == "cosine" and not self.source.is_benchmark
                _check_vectors(vectors, ids, f"{self.source.path} row", needs_direction=needs_direction)
            yield Items(ids, vectors, self.source.columns(self.fields, ids.start, ids.stop))

    def has(self, item: str) -> bool:
        """Returns whether this is the id of one of the rows."""
        is_number = item.isascii() and item.isdigit() and len(item) < 20 and str(int(item)) == item
        return is_number and int(item) in self.rows

    def excluded_by(self, wanted: Mapping[str, Any]) -> Callable[[str], bool]:
        """Returns a test of whether an id is that of a row which the filter leaves out."""

        @lru_cache(maxsize=_BLOCKS_REMEMBERED)
        def selected(block: int) -> NDArray[np.bool_]:
            start = block * _BLOCK_ROWS
            columns = self.source.columns(tuple(wanted), start, min(start + _BLOCK_ROWS, self.rows.stop))
            return selected_by(wanted, columns)

        def is_excluded(item: str) -> bool:
            if not self.has(item):
                return False
            block, offset = divmod(int(item), _BLOCK_ROWS)
            return not selected(block)[offset]

        return is_excluded

    def split(self, parts: int) -> list["NumberedRows"]:
        edges = [self.rows.start + len(self) * part // parts for part in range(parts + 1)]
        return [replace(self, rows=range(start, stop)) for start, stop in pairwise(edges) if start < stop]


@dataclass(frozen=True)
class ScrolledItems:
    """The items that a target holds, read by scrolling. Their ids are text."""

    spec: TargetSpec
    distance: Distance
    count: int
    fields: tuple[str, ...] = ()
    only: frozenset[str] | None = None  # the ids to keep, if not all

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Items]:
        dim = None
        with open_target(self.spec) as target:
            for items in store_of(target).scroll(self.fields):
                if not len(items.ids):
                    continue
                dim = dim or items.vectors.shape[1]
                if items.vectors.shape[1] != dim:
                    raise InputError(
                        f"the stored item {items.ids[0]} has {items.vectors.shape[1]} dimensions, and others {dim}.",
                        "Correct or remove it.",
                    )
                _check_vectors(items.vectors, items.ids, "the stored item", needs_direction=self.distance == "cosine")
                yield self._kept(replace(items, ids=[as_text(item) for item in items.ids]))

    def _kept(self, items: Items) -> Items:
        if self.only is None:
            return items
        kept = np.array([item in self.only for item in items.ids])
        fields = {name: list(compress(values, kept)) for name, values in items.fields.items()}
        return Items([str(item) for item in compress(items.ids, kept)], items.vectors[kept], fields)

    def split(self, parts: int) -> list["ScrolledItems"]:
        """Returns one part, since a scroll has one cursor."""
        return [self]


def item_hashes(block: Items) -> Iterator[tuple[str, int]]:
    """Yields each item's id, and a hash of what it holds. The hashes are good only within this process."""
    for row, item in enumerate(block.ids):
        fields = repr([values[row] for values in block.fields.values()])
        yield str(item), hash((block.vectors[row].tobytes(), fields))


def store_of(target: Target) -> VectorStore:
    if target.store is None:
        raise InputError(
            f"searchproof cannot fill or read the vectors of the target {target.name}.",
            "Fill it yourself, with row numbers for ids, and give --vectors, --query-vectors and --skip-insert.",
        )
    return target.store


def _check_vectors(vectors: Vectors, ids: Sequence[object], label: str, *, needs_direction: bool) -> None:
    """Raises for the first vector whose distance to others cannot be computed."""
    with np.errstate(all="ignore"):
        squares = np.einsum("ij,ij->i", vectors, vectors)
    unusable = ~np.isfinite(squares)
    if needs_direction:
        unusable |= squares == 0
    if not unusable.any():
        return
    row = int(unusable.argmax())
    where = f"{label} {ids[row]}"
    if isinstance(ids, range):
        where += " (counting from 0)"
    if squares[row] == 0:
        raise InputError(
            f"{where} is a zero vector, which has no direction, and so no cosine.",
            "Correct or remove it, or use --distance l2 or dot.",
        )
    problem = "NaN or a missing value" if np.isnan(vectors[row]).any() else "an infinite or enormous value"
    raise InputError(f"{where} holds {problem}.", "Correct or remove it.")


def selected_by(wanted: Mapping[str, Any], columns: Mapping[str, Sequence[Any]]) -> NDArray[np.bool_]:
    """Returns for each row whether it meets every condition of a filter."""
    conditions = [[matches(cell, value) for cell in columns[name]] for name, value in wanted.items()]
    return np.asarray(np.all(conditions, axis=0))
