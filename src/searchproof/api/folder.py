"""Gives a run its output folder to itself."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from searchproof.core.errors import InputError
from searchproof.files.writing import disk_errors

_WAIT_S = 20


@contextmanager
def claim(folder: Path, *, shared: bool) -> Iterator[Path]:
    """Hold the folder until the block ends. A kill releases it too.

    Parallel tests all default to one `shared` folder, so a later run takes a numbered one beside it. A folder
    that the user named is where they will look, so a later run waits its turn.
    """
    place, numbers = folder, count(2)
    while (lock := _lock(place, 0 if shared else _WAIT_S)) is None:
        if not shared:
            raise InputError(f"another run is writing to {folder}.", "Let it finish, or choose another --out.")
        place = folder.with_name(f"{folder.name}-{next(numbers)}")
    try:
        yield place
    finally:
        lock.release()


def _lock(folder: Path, wait_s: float) -> BaseFileLock | None:
    lock = FileLock(folder / ".lock")
    with disk_errors(folder), suppress(Timeout):
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=wait_s)
    return lock if lock.is_locked else None
