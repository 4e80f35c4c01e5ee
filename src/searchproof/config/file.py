"""`searchproof.toml`: reads it, refuses unknown keys, and resolves one command's settings."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from searchproof.config.common import CorpusSettings, Settings
from searchproof.config.declare import Setting, declared, spellings
from searchproof.config.values import bare, unknown_key
from searchproof.core.errors import InputError, did_you_mean
from searchproof.files.stored import check_format
from searchproof.files.text import read_toml

S = TypeVar("S", bound=Settings)

DEFAULT_FILE = Path("searchproof.toml")
CONFIG_FORMAT = 1


@dataclass(frozen=True)
class Config:
    path: Path
    tables: Mapping[str, Mapping[str, Any]]  # by dotted name; "" is the top level

    def lookup(self, command: str, wanted: Setting) -> tuple[Any, str] | None:
        """A setting's value from the nearest table that has it, and where that is."""
        for table in _lineage(command):
            for name in (wanted.name, *wanted.aliases):
                if name in self.tables.get(table, ()):
                    return self.tables[table][name], f"{self.path}: {table}{'.' if table else ''}{name}"
        return None


def load_config(path: Path | None, commands: Mapping[str, type[Settings]]) -> Config:
    """The named file, or the default one if it exists, checked against every command's settings."""
    if path is None and not DEFAULT_FILE.exists():
        return Config(DEFAULT_FILE, {})
    path = path or DEFAULT_FILE
    document = read_toml(path, "Text needs plain quotes, and a path with backslashes needs 'single' ones.")
    if isinstance(document.get("format"), int):  # the file's version; as a word, it is a setting of eval
        check_format(document.pop("format"), path, "config", CONFIG_FORMAT)
    return Config(path, dict(_tables(path, "", document, commands)))


def resolve(command: str, cls: type[S], given: Mapping[str, Any], config: Config) -> S:
    """Each setting from the first place that has it: what was given, the config, the default."""
    known, root = spellings(cls), config.path.parent
    values: dict[str, Any] = {}
    for name, value in given.items():
        if name not in known:
            raise InputError(f'{command} has no setting "{name}".', did_you_mean(name, declared(cls)))
        if value is not None:
            values[known[name].name] = known[name].read(value, Path(), known[name].flag)
    for name, wanted in declared(cls).items():
        if name in values:
            continue
        if found := config.lookup(command, wanted):
            values[name] = wanted.read(found[0], root, found[1])
        elif name == "out":
            values[name] = default_out(command)
        elif bare(wanted.type) is Path and wanted.default is not None:
            values[name] = root / wanted.default
    return cls(**values, root=root, given={name: each for name, each in given.items() if each is not None})


def default_out(command: str) -> Path:
    return Path(".searchproof", command)


def _lineage(command: str) -> list[str]:
    parts = command.split(".")
    return [".".join(parts[:depth]) for depth in range(len(parts), -1, -1)]


def _key(written: str) -> str:
    return re.sub(r"[ -]", "_", written.lower())


def _tables(
    path: Path, name: str, table: Mapping[str, Any], commands: Mapping[str, type[Settings]]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """This table's own keys, and every table below it. A key must be one that a command below can use."""
    below = [command for command in commands if name in _lineage(command)]
    prefix = f"{name}." if name else ""
    children = {_key(part): part for each in below if each != name for part in [each[len(prefix) :].split(".")[0]]}
    known = {key for command in below for key in spellings(commands[command])} - {"config"}
    own: dict[str, Any] = {}
    for written, value in table.items():
        key = _key(written)
        if key in children and isinstance(value, dict):
            yield from _tables(path, prefix + children[key], value, commands)
        elif key == "corpus" and key in known and isinstance(value, dict):
            own |= _corpus_table(path, value)
        elif key in known:
            own[key] = value
        else:
            raise unknown_key(written, [*known, *children], f"{path} [{name}]" if name else str(path))
    yield name, own


def _corpus_table(path: Path, table: Mapping[str, Any]) -> dict[str, Any]:
    """`[corpus]` groups the corpus settings, with the file itself under `path`."""
    names = {"path" if name == "corpus" else name: name for name in declared(CorpusSettings)}
    for key in table:
        if _key(key) not in names:
            raise unknown_key(key, list(names), f"{path} [corpus]")
    return {names[_key(key)]: value for key, value in table.items()}
