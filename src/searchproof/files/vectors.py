"""Files of vectors, read a block at a time. Each is a small picklable record, so a worker can read its own part."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from searchproof.core.errors import InputError
from searchproof.core.imports import import_extra
from searchproof.core.limits import MAX_DIMENSION
from searchproof.core.search import Distance, Vectors
from searchproof.core.wording import listed
from searchproof.files.text import open_bytes
from searchproof.files.writing import atomic

_ANN_DISTANCES: Mapping[str, Distance] = {
    "angular": "cosine",
    "cosine": "cosine",
    "euclidean": "l2",
    "l2": "l2",
    "dot": "dot",
    "ip": "dot",
}
_BIG_ANN_TYPES = {"fbin": "<f4", "f16bin": "<f2", "u8bin": "u1", "i8bin": "i1"}
_BIG_ANN_NAME = re.compile(rf"\.({'|'.join(_BIG_ANN_TYPES)})(?:\.crop_nb_(\d+))?$")  # a crop is the first N rows
_COPY_AGAIN = "Copy or write it again, and check that its name ends as its format does."


@dataclass(frozen=True)
class VectorFile:
    """Rows count from 0, and a row's number is its id."""

    path: Path
    count: int
    dim: int
    # A published data set cannot be corrected, so its zero vectors are kept, with the cosine 0.
    is_benchmark: ClassVar[bool] = False

    def read(self, start: int, stop: int) -> Vectors:
        with reading(self.path), np.errstate(over="ignore"):  # what overflows is refused later, with its row
            return np.array(self._rows(start, stop), dtype=np.float32, order="C")

    def columns(self, names: Sequence[str], start: int, stop: int) -> dict[str, list[Any]]:
        """Returns these fields of the rows, for filtering."""
        if names:
            raise InputError(
                f'{self.path} holds vectors alone, so it has no field "{names[0]}" to filter by.',
                "Use a Parquet file with that column, --existing, or synthetic vectors.",
            )
        return {}

    def declared_distance(self) -> Distance | None:
        return None

    def own_ids(self) -> NDArray[Any] | None:
        """Returns the id that the file gives each row, unless that is just the row's number."""
        return None

    def described(self, rows: Collection[int]) -> dict[int, dict[str, Any]]:
        """Returns the texts that these rows have beside their vectors, and under `id` the file's own id."""
        return {}

    def _rows(self, start: int, stop: int) -> NDArray[Any]:
        raise NotImplementedError


@dataclass(frozen=True)
class _Matrix(VectorFile):
    """Rows end to end after a header. It is mapped afresh for each block, so that memory stays flat."""

    dtype: str
    offset: int
    order: Literal["C", "F"] = "C"

    def _rows(self, start: int, stop: int) -> NDArray[Any]:
        return np.memmap(self.path, self.dtype, "r", self.offset, (self.count, self.dim), self.order)[start:stop]


@dataclass(frozen=True)
class _Vecs(VectorFile):
    """TEXMEX's layout: each row starts with its own dimension."""

    dtype: str

    def _rows(self, start: int, stop: int) -> NDArray[Any]:
        layout = np.dtype([("dim", "<i4"), ("vector", self.dtype, (self.dim,))])
        rows = np.fromfile(self.path, layout, stop - start, offset=start * layout.itemsize)
        check_dimensions(self.path, start, rows["dim"], self.dim)
        return rows["vector"]


@dataclass(frozen=True)
class _Hdf5(VectorFile):
    dataset: str
    distance: str | None
    is_benchmark = True

    def declared_distance(self) -> Distance | None:
        if self.distance and self.distance not in _ANN_DISTANCES:
            raise InputError(
                f'{self.path} is meant for the distance "{self.distance}", which searchproof does not have.',
                "Say which to use in its place, with --distance cosine, l2 or dot.",
            )
        return _ANN_DISTANCES.get(self.distance or "")

    def _rows(self, start: int, stop: int) -> NDArray[Any]:
        with import_extra("h5py", "hdf5").File(self.path, "r") as file:
            return np.asarray(file[self.dataset][start:stop])


def is_hdf5(path: Path) -> bool:
    return path.suffix.lower() in (".hdf5", ".h5")


def open_vectors(path: Path, part: Literal["train", "test"] = "train") -> VectorFile:
    """`part` is for an ann-benchmarks file, which holds both the corpus and the queries."""
    with open_bytes(path):  # a missing file gets the usual message
        size, suffix = path.stat().st_size, path.suffix.lower()
    if size == 0:
        raise InputError(f"{path} is empty.", "Give a file with vectors in it.")
    with reading(path):
        if suffix in (".fvecs", ".bvecs"):
            return _open_vecs(path, size, "<f4" if suffix == ".fvecs" else "u1")
        if named := _BIG_ANN_NAME.search(path.name.lower()):
            return _open_big_ann(path, size, _BIG_ANN_TYPES[named[1]], int(named[2] or 0))
        if suffix == ".npy":
            return _open_npy(path)
        if is_hdf5(path):
            return _open_hdf5(path, part)
        if suffix in (".parquet", ".pq"):
            from searchproof.files.vectors_parquet import open_parquet  # polars is slow to import

            return open_parquet(path)
    raise InputError(
        f"{path} is not a kind of vector file that searchproof reads.",
        "Use .npy, .fvecs, .bvecs, .fbin, .u8bin, .i8bin, .parquet or .hdf5, uncompressed.",
    )


def write_ivecs(path: Path, rows: NDArray[np.int64]) -> None:
    with atomic(path) as stream:
        stream.write(np.insert(rows, 0, rows.shape[1], axis=1).astype("<i4").tobytes())


@contextmanager
def reading(path: Path, *also: type[Exception]) -> Iterator[None]:
    unreadable: tuple[type[Exception], ...] = (OSError, ValueError, EOFError, *also)
    try:
        yield
    except unreadable as error:
        raise InputError(f"{path} cannot be read as vectors: {error}", _COPY_AGAIN) from None


def checked_shape(path: Path, shape: Sequence[int], kind: str = "f") -> tuple[int, int]:
    if len(shape) != 2 or kind not in "fiu":
        raise InputError(f"{path} is not a table of numbers (its shape is {tuple(shape)}).", "Save one vector a row.")
    if shape[0] < 1:
        raise InputError(f"{path} has no rows.", "Give a file with vectors in it.")
    if not 1 <= shape[1] <= MAX_DIMENSION:
        raise InputError(f"{path} has {shape[1]:,} dimensions; the limit is 1 to {MAX_DIMENSION:,}.", _COPY_AGAIN)
    return int(shape[0]), int(shape[1])


def check_dimensions(path: Path, start: int, found: NDArray[Any], dim: int) -> None:
    """Raises for the first row with another dimension. `found` holds those of the rows from `start` on."""
    wrong = np.flatnonzero(found != dim)
    if len(wrong):
        raise _wrong_dimension(path, start + wrong[0], found[wrong[0]], dim)


def _wrong_dimension(path: Path, row: int, found: int, dim: int) -> InputError:
    return InputError(
        f"{path} row {row} (counting from 0) has {found} dimensions, and the first row has {dim}.",
        "Correct or remove that row.",
    )


def _open_vecs(path: Path, size: int, dtype: str) -> VectorFile:
    with path.open("rb") as stream:
        _, dim = checked_shape(path, (1, int.from_bytes(stream.read(4), "little", signed=True)))
        count, leftover = divmod(size, 4 + dim * np.dtype(dtype).itemsize)
        stream.seek(size - leftover)
        last_dim = int.from_bytes(stream.read(4), "little", signed=True)
    file = _Vecs(path, count, dim, dtype)
    if leftover:
        step = max(1, (1 << 22) // dim)
        for start in range(0, count, step):  # an earlier row of another length is the likelier cause
            file.read(start, min(count, start + step))
        if leftover >= 4 and last_dim != dim:
            raise _wrong_dimension(path, count, last_dim, dim)
        raise InputError(f"{path} ends in the middle of row {count} (counting from 0).", _COPY_AGAIN)
    return file


def _open_big_ann(path: Path, size: int, dtype: str, cropped_to: int) -> VectorFile:
    """The header of a cropped file may still have the count of the whole."""
    count, dim = checked_shape(path, np.fromfile(path, "<u4", 2).tolist())
    count, row_size = min(count, cropped_to or count), np.dtype(dtype).itemsize * dim
    if size != 8 + count * row_size:
        rows = f"{(size - 8) / row_size:,.1f}".removesuffix(".0")
        raise InputError(f"{path} says that it has {count:,} rows of {dim}, but is the size of {rows}.", _COPY_AGAIN)
    return _Matrix(path, count, dim, dtype, 8)


def _open_npy(path: Path) -> VectorFile:
    array = np.lib.format.open_memmap(path, "r")
    shape = checked_shape(path, array.shape, array.dtype.kind)
    return _Matrix(path, *shape, array.dtype.str, array.offset, "C" if array.flags.c_contiguous else "F")


def _open_hdf5(path: Path, part: str) -> VectorFile:
    with import_extra("h5py", "hdf5").File(path, "r") as file:
        if not hasattr(file.get(part), "shape"):
            raise InputError(
                f'{path} has no "{part}" data set (it has: {listed(file, 10)}).',
                'Use the layout of ann-benchmarks: the corpus in "train", and the queries in "test".',
            )
        distance = file.attrs.get("distance")
        distance = distance.decode() if isinstance(distance, bytes) else distance
        shape = checked_shape(path, file[part].shape, file[part].dtype.kind)
        return _Hdf5(path, *shape, part, str(distance).lower() if distance else None)
