"""Where and when a result was made."""

import platform
import subprocess
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from searchproof.core.version import __version__


def provenance(folder: Path) -> dict[str, Any]:
    return {
        "date": timestamp(),
        "git_commit": git(folder, "rev-parse", "HEAD"),
        "searchproof": __version__,
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
    }


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def git(folder: Path, *arguments: str) -> str | None:
    """What git prints in that folder, or None without git or a repository."""
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()
