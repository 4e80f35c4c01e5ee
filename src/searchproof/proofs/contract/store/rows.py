"""The snapshot of the corpus that a live contract keeps, by which a check tells what has changed since."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from searchproof.config.contract import ReplaySettings
from searchproof.core.errors import InputError
from searchproof.files.stored import read_stored
from searchproof.files.writing import write_json
from searchproof.proofs.contract.store.golden import ROWS

if TYPE_CHECKING:
    from searchproof.analysis.churn import Churn, Snapshot

ROWS_FORMAT = 1


class _StoredSnapshot(Struct):
    format: int
    rows: str


def open_churn(settings: ReplaySettings, *, since_recording: bool = True) -> "Churn | None":
    """Returns today's corpus beside the contract's. Returns None unless the data is live, and has a corpus."""
    source = settings.corpus_source() if settings.live else None
    if source is None:
        return None
    from searchproof.analysis.churn import Churn, Snapshot  # a check of data that holds still needs no numpy
    from searchproof.files.corpus import read_corpus

    path, then = settings.dir / ROWS, None
    if since_recording and path.exists():
        try:
            then = Snapshot.decode(
                read_stored(path, _StoredSnapshot, what="snapshot of a corpus", newest=ROWS_FORMAT).rows
            )
        except ValueError:
            raise InputError(f"{path} is damaged.", "Restore it from version control, or record again.") from None
    return Churn(read_corpus(source), then)


def write_rows(folder: Path, snapshot: "Snapshot") -> Path:
    write_json(folder / ROWS, _StoredSnapshot(ROWS_FORMAT, snapshot.encode()))
    return folder / ROWS
