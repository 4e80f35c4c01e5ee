"""Keeps a command from replacing one of its inputs, or a file that searchproof did not write.

An output folder has a hidden list of the files that were written into it. A file that the user names is known by
how it starts.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from searchproof.core.errors import InputError

LIST = ".searchproof-files"
_START_BYTES = 4096


@dataclass(frozen=True)
class _OutputFolder:
    path: Path
    inputs: Collection[Path]
    written: set[str]


_current: ContextVar[_OutputFolder | None] = ContextVar("output folder", default=None)


@contextmanager
def writing_to(folder: Path, inputs: Collection[Path]) -> Iterator[None]:
    """Within this block, `claim_file` guards the inputs and the files that lie directly in the folder."""
    token = _current.set(_OutputFolder(folder.resolve(), {path.resolve() for path in inputs}, _written_in(folder)))
    try:
        yield
    finally:
        _current.reset(token)


def claim_file(path: Path, *, recognised: bool = False) -> None:
    """Raises unless the file may be written. `recognised` says that its content has shown it to be ours."""
    folder = _current.get()
    if folder is None:
        return
    if path.resolve() in folder.inputs:
        raise replaces_an_input(path, "Name another place to write to, or move that file.")
    if path.parent.resolve() != folder.path or path.name in folder.written:
        return
    if path.is_file() and path.stat().st_size and not recognised:
        raise not_ours(path, "Name another folder with --out, or move that file.")
    folder.written.add(path.name)
    _add_to_list(folder.path, [path.name])


def beside_inputs(path: Path) -> Path:
    """Returns the path, or one like `run.new.txt` if the run is reading the file that is there."""
    folder = _current.get()
    while folder and path.resolve() in folder.inputs:
        path = path.with_suffix(f".new{path.suffix}")
    return path


def may_replace(path: Path, start: str) -> bool:
    """Returns whether the path holds nothing to lose, or a file whose start matches the pattern."""
    if is_stream(path) or not path.is_file():
        return True
    with path.open("rb") as stream:
        text = stream.read(_START_BYTES).decode("utf-8-sig", errors="replace")
    return not text.strip() or re.search(start, text) is not None


def is_stream(path: Path) -> bool:
    """Returns whether the path is a pipe, a device or an open descriptor, which is written to and never replaced."""
    is_descriptor = re.fullmatch(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+", str(path))
    return bool(is_descriptor) or (path.exists() and not path.is_file())


def not_ours(path: Path, remedy: str) -> InputError:
    return InputError(f"{path} would be replaced, and it is not a file of that kind that searchproof wrote.", remedy)


def replaces_an_input(path: Path, remedy: str) -> InputError:
    return InputError(f"writing there would overwrite {path}, which this command reads.", remedy)


def _written_in(folder: Path) -> set[str]:
    if (folder / LIST).is_file():
        return set((folder / LIST).read_text(encoding="utf-8", errors="surrogateescape").splitlines())
    # A folder from release 0.1.0 has no list, and nor has one that was fetched from CI without its hidden files.
    report = folder / "report.json"
    if any(folder.glob("*.stamp.json")) or (report.is_file() and may_replace(report, r'\A\{"format":\d+,"report":')):
        names = {path.name for path in folder.iterdir()}
        _add_to_list(folder, names)
        return names
    return set()


def _add_to_list(folder: Path, names: Collection[str]) -> None:
    """It appends, so that a full disk cannot take away the names that are there."""
    with (folder / LIST).open("a", encoding="utf-8", errors="surrogateescape") as stream:
        stream.writelines(f"\n{name}" for name in sorted(names))
