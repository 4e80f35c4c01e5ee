"""Reads and writes the files that a judge may see. The key and the dumps are in `private.py`."""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from searchproof.core.errors import InputError
from searchproof.core.jsontext import digest, parse_json
from searchproof.files.locking import only_writer
from searchproof.files.stored import read_stored
from searchproof.files.text import read_text
from searchproof.files.writing import write_json, write_text
from searchproof.proofs.bakeoff.store.records import FORMAT, Frozen, JudgeScores, Manifest, Pack, Shuffle

T = TypeVar("T")

SHUFFLE_AGAIN = "To shuffle and judge afresh, run: searchproof bakeoff blind --force"
_IGNORED = ("raw/", "packs/", "key.json", ".lock")


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def sheet(self) -> Path:
        return self.path / "sheet.csv"

    def locked(self) -> AbstractContextManager[None]:
        """Returns the lock that every writer to this folder must hold."""
        return only_writer(self.path)

    def keep_out_of_git(self) -> None:
        path = self.path / ".gitignore"
        lines = read_text(path).splitlines() if path.exists() else []
        if missing := [line for line in _IGNORED if line not in lines]:
            write_text(path, "\n".join([*lines, *missing, ""]))

    def frozen_manifest(self) -> Manifest | None:
        return read_if_there(self.path / "manifest.json", Manifest, "bake-off manifest")

    def manifest(self) -> Manifest:
        manifest = self.frozen_manifest()
        if manifest is None:
            raise InputError(f"nothing has been collected in {self.path}.", "Run: searchproof bakeoff collect")
        return manifest

    def shuffle(self) -> Shuffle:
        manifest, shuffle = self.manifest(), read_if_there(self.path / "shuffle.json", Shuffle, "bake-off shuffle")
        if shuffle is None:
            raise InputError(f"{self.path} has no packs yet.", "Run: searchproof bakeoff blind")
        if shuffle.protocol != manifest.protocol:
            raise InputError(f"the packs in {self.path} were made under another protocol.", SHUFFLE_AGAIN)
        return shuffle

    def packs(self, shuffle: Shuffle) -> dict[str, Pack]:
        return {
            label: _pack(self.path / "packs" / f"{label}.json", expected_digest)
            for label, expected_digest in shuffle.packs.items()
        }

    def scores_path(self, judge: str) -> Path:
        return self.path / "scores" / f"{file_stem(judge)}.json"

    def scores_of(self, judge: str, shuffle: Shuffle) -> JudgeScores | None:
        return _scores(self.scores_path(judge), shuffle)

    def score_files(self) -> list[Path]:
        return sorted((self.path / "scores").glob("[!.]*.json"))

    def all_scores(self, shuffle: Shuffle) -> dict[Path, JudgeScores]:
        return {path: scores for path in self.score_files() if (scores := _scores(path, shuffle))}

    def save_scores(self, scores: JudgeScores) -> None:
        """Writes a judge's scores. The caller must hold the lock."""
        self.check_open_for(scores.shuffle)
        write_json(self.scores_path(scores.judge), scores)

    def check_open_for(self, shuffle_id: str) -> None:
        """Raises if the key was opened, or if the packs were shuffled again, so that no more scores can be taken."""
        if self.frozen():
            raise InputError(f"the key of {self.path} has been opened, so its scores are frozen.", SHUFFLE_AGAIN)
        if self.shuffle().id != shuffle_id:
            raise InputError(f"the packs in {self.path} were shuffled again meanwhile.", "Start this judge again.")

    def frozen(self) -> Frozen | None:
        return read_if_there(self.path / "revealed.json", Frozen, "record of revealed scores")


def file_stem(name: str) -> str:
    """Returns a name as a file's stem. A name such as a URL keeps its letters, and gains a digest to stay distinct."""
    if re.fullmatch(r"\w[\w+@=. -]{0,99}", name):
        return name
    return f"{'-'.join(re.findall('[A-Za-z0-9]+', name))[:60]}-{digest(name)[:8]}"


def read_if_there(path: Path, shape: type[T], what: str) -> T | None:
    return read_stored(path, shape, what=what, newest=FORMAT) if path.exists() else None


def _scores(path: Path, shuffle: Shuffle) -> JudgeScores | None:
    scores = read_if_there(path, JudgeScores, "judge's score file")
    if scores and scores.shuffle != shuffle.id:
        raise InputError(f"{path} scores the packs of another shuffle.", "Move it out of that folder.")
    if scores and not all(0 <= score <= 1 for row in scores.scores.values() for score in row.values()):
        raise InputError(f"{path} holds a score outside 0 to 1.", "Remove the file, and run its judge again.")
    return scores


def _pack(path: Path, expected_digest: str) -> Pack:
    try:
        pack = msgspec.convert(parse_json(read_text(path)), Pack)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is not a whole pack: {error}.", f"Restore it. {SHUFFLE_AGAIN}") from None
    if digest(pack) != expected_digest:
        raise InputError(f"{path} has changed since the shuffle.", f"Restore it. {SHUFFLE_AGAIN}")
    return pack
