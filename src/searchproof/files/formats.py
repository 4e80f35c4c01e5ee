"""Tells what kind of file this is, gzipped or not."""

from pathlib import Path
from typing import Literal

from searchproof.files.text import open_bytes

Container = Literal["parquet", "spreadsheet", "text"]

_MAGIC: dict[bytes, Container] = {b"PAR1": "parquet", b"PK\x03\x04": "spreadsheet", b"\xd0\xcf\x11\xe0": "spreadsheet"}


def container_of(path: Path) -> Container:
    """Returns the kind of file by its first bytes, since exports are often misnamed."""
    with open_bytes(path) as raw:
        return _MAGIC.get(raw.read(4), "text")


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
