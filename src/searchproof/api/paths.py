"""The paths of one command: what it reads, what it writes, and the output folder that it has to itself."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from msgspec import Struct, structs

from searchproof.config.common import STDOUT, Reporting, Settings
from searchproof.config.declare import declared
from searchproof.config.file import DEFAULT_FILE
from searchproof.config.judges import file_of
from searchproof.core.errors import InputError
from searchproof.files.locking import FolderInUse, only_writer
from searchproof.files.ownership import claim_file, may_replace, not_ours, replaces_an_input, writing_to
from searchproof.files.writing import disk_errors


def inputs_of(settings: Settings) -> set[Path]:
    """Returns the files that the command reads. A baseline that is read and then saved again is not among them."""
    named = {name: getattr(settings, name) for name, setting in declared(type(settings)).items() if not setting.writes}
    named["config"] = settings.config or DEFAULT_FILE
    if (saved := getattr(settings, "save_baseline", None)) and named["baseline"]:
        named["baseline"] = None if saved.resolve() == named["baseline"].resolve() else named["baseline"]
    return {path.resolve() for path in _paths_in(tuple(named.values())) if path.is_file()}


def check_outputs(settings: Settings) -> None:
    """Raises if a file that the settings name for writing is an input, another output, or someone else's."""
    inputs, taken = inputs_of(settings), set[Path]()
    for flag, path, start in _named_outputs(settings):
        if path.resolve() in inputs:
            raise replaces_an_input(path, f"Give {flag} another file.")
        if path.resolve() in taken:
            raise InputError(f"two outputs would be written to {path}.", f"Give {flag} a file of its own.")
        taken.add(path.resolve())
        with disk_errors(path):
            if not may_replace(path, start):
                raise not_ours(path, f"Give {flag} another file, or delete that one.")
    stored = getattr(settings, "dir", None)
    if isinstance(settings, Reporting) and stored and stored.resolve() == settings.out.resolve():
        raise InputError(
            f"--out is {stored}, which holds what this command stores.", "Name a folder of its own for the reports."
        )


@contextmanager
def output_folder(settings: Reporting, *, shared: bool) -> Iterator[Path]:
    """Locks the folder for this run, and guards the files in it that are not ours.

    Parallel tests all default to one `shared` folder, so a later run takes a numbered one beside it. A folder that
    the user named is where they will look, so there a later run waits its turn.
    """
    with ExitStack() as held:
        for number in count(1):
            folder = settings.out if number == 1 else settings.out.with_name(f"{settings.out.name}-{number}")
            try:
                held.enter_context(only_writer(folder, wait=not shared))
                break
            except FolderInUse:
                if not shared:
                    raise
        with disk_errors(folder):
            held.enter_context(writing_to(folder, inputs_of(settings)))
            for _, path, _ in _named_outputs(settings):
                claim_file(path, recognised=True)
        yield folder


def _named_outputs(settings: Settings) -> Iterator[tuple[str, Path, str]]:
    """Yields the flag, the path, and a pattern for the start of a file that was written there before."""
    for name, setting in declared(type(settings)).items():
        path = getattr(settings, name)
        if setting.writes and path not in (None, STDOUT):
            yield setting.flag, path, setting.writes


def _paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, str):
        if judge := file_of(value):
            yield Path(judge[1])
    elif isinstance(value, Struct):
        yield from _paths_in(structs.astuple(value))
    elif isinstance(value, tuple):
        for part in value:
            yield from _paths_in(part)
    elif isinstance(value, Mapping):  # the suites; judgments or a run from Python may be huge, and hold no path
        yield from _paths_in(tuple(part for part in value.values() if isinstance(part, Struct)))
