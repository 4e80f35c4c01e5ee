"""The snapshot of the corpus that a live contract keeps, by which a check tells what has changed since."""

from pathlib import Path
from typing import TYPE_CHECKING

from searchproof.config.contract import ReplaySettings
from searchproof.proofs.contract.store.golden import ROWS, Meta

if TYPE_CHECKING:
    from searchproof.analysis.churn import Churn


def open_churn(settings: ReplaySettings, since: Meta | None) -> "Churn | None":
    """Returns today's corpus beside the contract's. Returns None unless the data is live, and has a corpus."""
    source = settings.corpus_source() if settings.live else None
    if source is None:
        return None
    from searchproof.analysis.churn import Churn, recorded_snapshot  # a check of data that holds still needs no numpy
    from searchproof.analysis.snapshot import read_snapshot
    from searchproof.files.corpus import read_corpus

    then = None
    if since and (settings.dir / ROWS).exists():
        then = read_snapshot(settings.dir / ROWS)
    elif since and since.recorded_rows:
        then = recorded_snapshot(settings.recording, since.recorded_rows)
    return Churn(read_corpus(source), then)


def write_rows(folder: Path, churn: "Churn") -> Path:
    """Answers that come partly from each day can rely only on what both days share."""
    from searchproof.analysis.snapshot import write_snapshot

    return write_snapshot(folder / ROWS, churn.in_common())
