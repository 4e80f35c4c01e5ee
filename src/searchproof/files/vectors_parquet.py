"""Vectors in Parquet: a column of lists, or else a column of floats for each dimension."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from searchproof.core.errors import InputError
from searchproof.core.fields import value_at
from searchproof.core.forks import require_polars
from searchproof.core.jsontext import parse_json
from searchproof.core.wording import listed
from searchproof.files.vectors import VectorFile, check_dimensions, checked_shape, reading

_USUAL_NAMES = ("vector", "embedding", "emb", "vectors", "embeddings")
_ID_NAMES = ("id", "_id")
_ROW_NUMBER = "(row)"


@dataclass(frozen=True)
class _Parquet(VectorFile):
    vector_columns: tuple[str, ...]
    nested: bool

    def columns(self, names: Sequence[str], start: int, stop: int) -> dict[str, list[Any]]:
        if not names:
            return {}
        others = [name for name in _scan(self.path).collect_schema() if name not in self.vector_columns]
        column_of = {name: name if name in others else name.partition(".")[0] for name in names}
        if absent := [column for column in column_of.values() if column not in others]:
            raise InputError(
                f'{self.path} has no column "{absent[0]}" (it has: {listed(others, 12) or "only vectors"}).',
                "Give --filter one of those.",
            )
        frame = self._frame(sorted(set(column_of.values())), start, stop).cast({pl.selectors.decimal(): pl.Float64})
        cells = frame.to_dict(as_series=False)
        return {
            name: cells[name] if name == column else [self._inside(cell, name) for cell in cells[column]]
            for name, column in column_of.items()
        }

    def _inside(self, cell: Any, path: str) -> Any:
        """Follows a dotted path into a struct, or into a text that holds JSON."""
        column, _, rest = path.partition(".")
        try:
            return value_at(parse_json(cell) if isinstance(cell, str) and cell else cell, rest)
        except ValueError:
            raise InputError(
                f'the column "{column}" of {self.path} has text that is not JSON, so "{path}" cannot be read from it.',
                "Give --filter a column, or a path into a struct or JSON.",
            ) from None

    def described(self, rows: Collection[int]) -> dict[int, dict[str, Any]]:
        own_id = [pl.selectors.by_name(name).alias("id") for name in self._id_columns()[:1]]
        texts = pl.selectors.string() - pl.selectors.by_name(self._id_columns())
        chosen = _scan(self.path).with_row_index(_ROW_NUMBER).filter(pl.col(_ROW_NUMBER).is_in(list(rows)))
        with reading(self.path, pl.exceptions.PolarsError):
            records = chosen.select(_ROW_NUMBER, texts, *own_id).collect(engine="streaming").to_dicts()
        return {record.pop(_ROW_NUMBER): record for record in records}

    def _id_columns(self) -> list[str]:
        names = _scan(self.path).collect_schema()
        return [name for name in names if name.lower() in _ID_NAMES and name not in self.vector_columns]

    def own_ids(self) -> NDArray[Any] | None:
        if not (names := self._id_columns()):
            return None
        ids = self._frame(names[:1], 0, self.count).to_series()
        are_row_numbers = ids.cast(pl.Int64, strict=False).eq_missing(pl.Series(np.arange(self.count))).all()
        return None if are_row_numbers else ids.to_numpy()

    def _rows(self, start: int, stop: int) -> NDArray[Any]:
        frame = self._frame(self.vector_columns, start, stop)
        if not self.nested:
            return frame.to_numpy()
        lists = frame.to_series().cast(pl.List(pl.Float32))
        lengths = lists.list.len().fill_null(0).to_numpy()
        check_dimensions(self.path, start, lengths, self.dim)
        return lists.list.to_array(self.dim).to_numpy()

    def _frame(self, names: Sequence[str], start: int, stop: int) -> pl.DataFrame:
        with reading(self.path, pl.exceptions.PolarsError):
            return _scan(self.path).select(pl.selectors.by_name(names)).slice(start, stop - start).collect()


def open_parquet(path: Path) -> VectorFile:
    require_polars()
    with reading(path, pl.exceptions.PolarsError):
        table = _scan(path)
        schema, count = table.collect_schema(), table.select(pl.len()).collect().item()
        lists = [
            name for name, kind in schema.items() if isinstance(kind, pl.List | pl.Array) and kind.inner.is_numeric()
        ]
        if len(lists) > 1:
            lists = [name for name in lists if name.lower() in _USUAL_NAMES] or lists
        if len(lists) == 1:
            first = table.select(pl.selectors.by_name(lists)).head(1).collect().to_series().to_list()
            dim = len(first[0]) if first and first[0] else 0
            return _Parquet(path, *checked_shape(path, (count, dim)), vector_columns=tuple(lists), nested=True)
    floats = tuple(name for name, kind in schema.items() if kind.is_float())
    if lists or len(floats) < 2:
        raise InputError(
            f"it is not clear which column of {path} holds the vectors (it has: {listed(schema, 12)}).",
            'Keep them as lists of numbers, in a column named "vector".',
        )
    return _Parquet(path, *checked_shape(path, (count, len(floats))), vector_columns=floats, nested=False)


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)
