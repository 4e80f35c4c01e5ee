"""Records from a Parquet file. Polars is imported only when there is one."""

from pathlib import Path
from typing import TYPE_CHECKING

from searchproof.core.errors import InputError
from searchproof.core.forks import require_polars
from searchproof.files.delimited import NumberedRecords
from searchproof.files.text import open_bytes

if TYPE_CHECKING:
    from polars import DataFrame


def read_parquet(path: Path) -> "DataFrame":
    import polars as pl

    require_polars()
    try:
        with open_bytes(path) as raw:
            return pl.read_parquet(raw.read())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path} is a damaged Parquet file ({error}).", "Export it again.") from None


def parquet_rows(path: Path) -> NumberedRecords:
    for number, values in enumerate(read_parquet(path).iter_rows(named=True), 1):
        if any(value is not None for value in values.values()):
            yield number, values
