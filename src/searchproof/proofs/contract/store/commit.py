"""Changes a contract's files all together, or not at all.

The new files are first copied whole into a hidden folder, so a full disk does no harm. After that there are
only renames. The first marks `_meta.json` as unfinished and the last clears the mark, so the mixture in
between never passes a check, and the next writer completes it.
"""

import hashlib
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from searchproof.core.errors import InputError
from searchproof.core.version import __version__
from searchproof.files.locking import only_writer
from searchproof.files.writing import atomic, disk_errors, write_json, write_text
from searchproof.proofs.contract.store.golden import CONTRACT_FORMAT, META, Meta, golden_files, read_meta

_STAGED = ".staged"
_MARK = "unfinished.json"
_REMOVE = ".remove"


def state_folder(root: Path, folder: Path) -> Path:
    """Where what concerns one contract, and is no part of it, is kept between commands."""
    return root / ".searchproof" / "contract" / hashlib.sha256(bytes(folder.resolve())).hexdigest()[:12]


@contextmanager
def writing(root: Path, folder: Path) -> Iterator[None]:
    """Be the contract's only writer, starting from a whole one."""
    with only_writer(folder, lock_file=state_folder(root, folder) / "writer.lock"):
        with disk_errors(folder):
            _settle(folder)
        yield


@contextmanager
def drafts_folder(out: Path) -> Iterator[Path]:
    """Yields a new folder for golden files in the making, so that one can never be mistaken for a finished one."""
    with disk_errors(out), TemporaryDirectory(prefix=".drafts-", dir=out) as folder:
        yield Path(folder)


def new_meta(db_sha256: str | None, files: Mapping[str, int]) -> Meta:
    """Nothing in it depends on the clock or the machine."""
    return Meta(
        format=CONTRACT_FORMAT,
        db_sha256=db_sha256,
        files=dict(sorted(files.items())),
        generator="searchproof contract record",
        tool_versions={"searchproof": __version__},
    )


def commit(folder: Path, drafts: Collection[Path], meta: Meta, *, remove: Collection[str] = ()) -> None:
    """Put the drafts and `meta` in place, and remove the golden files that are named."""
    staged = folder / _STAGED
    with disk_errors(folder):
        try:
            for draft in drafts:
                with draft.open("rb") as source, atomic(staged / draft.name) as copy:
                    shutil.copyfileobj(source, copy)
            for name in remove:
                write_text(staged / (name + _REMOVE), "")
            write_json(staged / META, meta)
            write_json(staged / _MARK, structs.replace(meta, unfinished=True))
            (staged / _MARK).replace(folder / META)
        finally:
            _settle(folder)


def _settle(folder: Path) -> None:
    """Complete a commit that got as far as its mark, and discard one that did not."""
    staged = folder / _STAGED
    if (staged / META).exists() and _is_marked(folder):
        for name in sorted(golden_files(staged)):
            (staged / name).replace(folder / name)
        for note in staged.glob("*" + _REMOVE):
            (folder / note.stem).unlink(missing_ok=True)
        (staged / META).replace(folder / META)
    shutil.rmtree(staged, ignore_errors=True)


def _is_marked(folder: Path) -> bool:
    try:
        return read_meta(folder).unfinished
    except InputError:
        return False
