"""Checks that a worker has the same version, folder and input files as the client."""

import hashlib
import os
import socket
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from searchproof.core.errors import InputError
from searchproof.core.version import __version__

_PIECES, _PIECE_BYTES = 64, 1 << 16


@dataclass(frozen=True)
class Needs:
    """What each worker must share with the run."""

    file: Path | None = None
    loopback: bool = False


@dataclass(frozen=True)
class Preflight:
    """A worker's first job. It holds the client's facts, and raises on a worker where they differ."""

    version: str
    folder: str
    host: str
    needs: Needs
    fingerprint: str | None  # of the file; one that the run cannot read is left for its reader to refuse

    def __call__(self) -> None:
        if self.version != __version__:
            raise other_version(__version__, self.version)
        with suppress(OSError):  # on a machine without it, relative paths start from the worker's own folder
            os.chdir(self.folder)
        sys.path.append(str(Path.cwd()))
        path = self.needs.file
        if path and self.fingerprint and (found := _fingerprint(path)) != self.fingerprint:
            raise InputError(
                f"{path.absolute()} {'is not the same file as this run has' if found else 'cannot be read'}.",
                "Put it on storage that every worker mounts, and name it by a path that is the same on all.",
            )
        if self.needs.loopback and self.host != socket.gethostname():
            raise InputError(
                f"the embedded server cannot be reached, since it listens only within the machine {self.host}.",
                "Name a server that every worker can reach with --target.",
            )


def preflight(needs: Needs) -> Preflight:
    fingerprint = _fingerprint(needs.file) if needs.file else None
    return Preflight(__version__, str(Path.cwd()), socket.gethostname(), needs, fingerprint)


def other_version(theirs: str, ours: str) -> InputError:
    return InputError(
        f"searchproof is version {theirs}, and this run's version is {ours}, so their results might differ.",
        f"Install searchproof {ours} from its checkout throughout the cluster, and restart it.",
    )


def _fingerprint(path: Path) -> str | None:
    """Returns a hash of the file's size and of samples from it, so that no worker has to read a whole terabyte."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises where a folder may not be entered)
        return None
    with suppress(OSError), path.open("rb") as stream:
        size = stream.seek(0, os.SEEK_END)
        digest = hashlib.sha256(str(size).encode())
        for start in [*range(0, size, max(_PIECE_BYTES, size // _PIECES)), max(0, size - _PIECE_BYTES)]:
            stream.seek(start)
            digest.update(stream.read(_PIECE_BYTES))
        return digest.hexdigest()
    return None
