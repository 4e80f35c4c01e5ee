"""Gives a run its output folder to itself."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from searchproof.files.locking import FolderInUse, only_writer


@contextmanager
def claim(folder: Path, *, shared: bool) -> Iterator[Path]:
    """Parallel tests all default to one `shared` folder, so a later run takes a numbered one beside it.

    A folder that the user named is where they will look, so a later run waits its turn.
    """
    with ExitStack() as held:
        for number in count(1):
            place = folder if number == 1 else folder.with_name(f"{folder.name}-{number}")
            try:
                held.enter_context(only_writer(place, wait=not shared))
                break
            except FolderInUse:
                if not shared:
                    raise
        yield place
