"""Changes a contract's files all together, or not at all.

The new files are first copied into a hidden folder, so a full disk does no harm. Only renames follow. The first rename
marks `_meta.json` as unfinished, and the last one clears the mark. A mixture of old and new files therefore never
passes a check, and the next writer completes the commit.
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
from searchproof.proofs.contract.store.golden import CONTRACT_FORMAT, META, ROWS, WEIGHTS, Meta, golden_files, read_meta

_STAGED = ".staged"
_MARK = "unfinished.json"
_REMOVE = ".remove"


def state_folder(root: Path, folder: Path) -> Path:
    """Returns the folder for a contract's lock file and pending changes, which are not part of the contract."""
    return root / ".searchproof" / "contract" / hashlib.sha256(bytes(folder.resolve())).hexdigest()[:12]


@contextmanager
def writing(root: Path, folder: Path) -> Iterator[None]:
    """Takes the contract's write lock, and first recovers from any commit that was interrupted."""
    with only_writer(folder, lock_file=state_folder(root, folder) / "writer.lock"):
        with disk_errors(folder):
            _finish_or_discard(folder)
        yield


@contextmanager
def scratch_folder(out: Path) -> Iterator[Path]:
    """Yields a temporary folder for new golden files, so that a half-written one never lies in the contract."""
    with disk_errors(out), TemporaryDirectory(prefix=".drafts-", dir=out) as folder:
        yield Path(folder)


def new_meta(
    db_sha256: str | None,
    files: Mapping[str, int],
    flaky: Mapping[str, int],
    recorded_rows: str | None,
    partial: Collection[str],
) -> Meta:
    """Returns the contents of `_meta.json`. Nothing in it depends on the clock or the machine."""
    return Meta(
        format=CONTRACT_FORMAT,
        db_sha256=db_sha256,
        files=dict(sorted(files.items())),
        generator="searchproof contract record",
        tool_versions={"searchproof": __version__},
        flaky={name: cases for name, cases in sorted(flaky.items()) if cases},
        recorded_rows=recorded_rows,
        partial=sorted(partial),
    )


def commit(folder: Path, new_files: Collection[Path], meta: Meta, *, remove: Collection[str] = ()) -> None:
    """Puts the new files and `meta` in place, and deletes the golden files that `remove` names."""
    staged = folder / _STAGED
    with disk_errors(folder):
        try:
            for path in new_files:
                with path.open("rb") as source, atomic(staged / path.name) as copy:
                    shutil.copyfileobj(source, copy)
            for name in remove:
                write_text(staged / (name + _REMOVE), "")
            write_json(staged / META, meta)
            write_json(staged / _MARK, structs.replace(meta, unfinished=True))
            (staged / _MARK).replace(folder / META)
        finally:
            _finish_or_discard(folder)


def _finish_or_discard(folder: Path) -> None:
    """Completes a commit that has written its mark, and discards one that has not."""
    staged = folder / _STAGED
    if (staged / META).exists() and _is_marked(folder):
        for name in sorted(golden_files(staged) | {name for name in (ROWS, WEIGHTS) if (staged / name).exists()}):
            (staged / name).replace(folder / name)
        for removal in staged.glob("*" + _REMOVE):
            (folder / removal.stem).unlink(missing_ok=True)
        (staged / META).replace(folder / META)
    shutil.rmtree(staged, ignore_errors=True)


def _is_marked(folder: Path) -> bool:
    try:
        return read_meta(folder).unfinished
    except InputError:
        return False
