"""Where results that can be rebuilt are kept between runs."""

import os
from pathlib import Path


def cache_folder(name: str) -> Path:
    """Returns a cache's folder, which may not exist yet. A cache that cannot be used must never fail a run."""
    return Path(os.environ.get("SEARCHPROOF_CACHE") or Path(".searchproof", "cache"), name)
