"""Allows one writer at a time in a folder. A kill releases the lock too."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from searchproof.core.errors import InputError
from searchproof.files.writing import disk_errors

WAIT_S = 20.0


class FolderInUse(InputError):
    pass


@contextmanager
def only_writer(folder: Path, *, lock_file: Path | None = None, wait: bool = True) -> Iterator[None]:
    """Holds the folder until the block ends. `lock_file` is for a folder that must hold nothing of ours."""
    lock_file = lock_file or folder / ".lock"
    lock = FileLock(lock_file)
    with disk_errors(lock_file.parent):
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=WAIT_S if wait else 0)
        except Timeout:
            raise FolderInUse(f"another run is writing to {folder}.", "Let it finish, then run again.") from None
    try:
        yield
    finally:
        lock.release()
