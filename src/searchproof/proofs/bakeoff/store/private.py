"""Reads and writes the files that no judge may see: the key, and each contender's dump of answers."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from searchproof.core.errors import InputError
from searchproof.files.text import sha256
from searchproof.files.writing import disk_errors, write_json
from searchproof.proofs.bakeoff.store.folder import SHUFFLE_AGAIN, file_stem, read_if_there
from searchproof.proofs.bakeoff.store.records import Dump, Key, Shuffle


@dataclass(frozen=True)
class PrivateFiles:
    path: Path

    @property
    def replaced(self) -> Path:
        return self.path / "raw" / ".earlier"

    def key(self, shuffle: Shuffle) -> Key:
        path = self.path / "key.json"
        key = read_if_there(path, Key, "bake-off key")
        if key is None:
            raise InputError(f"{path} does not exist.", "Put it back: without it, no pack has a name.")
        if key.shuffle != shuffle.id or key.packs.keys() != shuffle.packs.keys():
            raise InputError(f"{path} is the key to another shuffle.", f"Put the right one back. {SHUFFLE_AGAIN}")
        return key

    def dump_path(self, contender: str) -> Path:
        return self.path / "raw" / f"{file_stem(contender)}.json"

    def journal_path(self, contender: str) -> Path:
        return self.path / "raw" / f".{file_stem(contender)}.unfinished" / "journal.jsonl"

    def dump(self, contender: str) -> Dump | None:
        return read_if_there(self.dump_path(contender), Dump, "bake-off dump")

    def save_dump(self, dump: Dump) -> None:
        """Writes a dump. A dump that it replaces is kept, since that was paid for and may be with a judge."""
        path = self.dump_path(dump.contender)
        if path.exists():
            with disk_errors(self.replaced):
                self.replaced.mkdir(exist_ok=True)
                shutil.copy2(path, self.replaced / f"{path.stem}-{sha256(path)[:8]}.json")
        write_json(path, dump)

    def collected(self) -> list[str]:
        dumps = (read_if_there(path, Dump, "bake-off dump") for path in sorted((self.path / "raw").glob("[!.]*.json")))
        return list(dict.fromkeys(dump.contender for dump in dumps if dump))
