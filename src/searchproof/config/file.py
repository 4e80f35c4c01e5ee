"""Reads `searchproof.toml`, and refuses a key that is unknown or written twice."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from searchproof.config.common import RECORD, RUN, CorpusSettings, Origin, Settings
from searchproof.config.declare import Setting, declared, spellings
from searchproof.config.values import unknown_key
from searchproof.core.errors import InputError
from searchproof.files.stored import check_format
from searchproof.files.text import read_toml

DEFAULT_FILE = Path("searchproof.toml")
CONFIG_FORMAT = 1

Commands = Mapping[str, type[Settings]]


@dataclass(frozen=True)
class Config:
    path: Path
    tables: Mapping[str, Mapping[str, Any]]  # by dotted name; "" is the top level
    commands: Commands

    def lookup(self, command: str, wanted: Setting, *, in_run: bool = False) -> tuple[Any, Origin] | None:
        """Returns a setting's value from the nearest table that has it. In a run, `[run]` is above the top level."""
        tables = lineage(command)
        if in_run or command == RECORD:
            tables.insert(-1, RUN)
        for distance, table in enumerate(tables, 1):
            keys = self.tables.get(table, {})
            names = [name for name in (wanted.name, *wanted.aliases) if name in keys]
            if len(names) > 1:
                raise _written_twice(self.path, table, names[0], names[1])
            if names:
                label = f"{self.path}: {table}{'.' if table else ''}{names[0]}"
                return keys[names[0]], Origin(label, table, distance)
        return None


def load_config(path: Path | None, commands: Commands, *, check: bool = True) -> Config:
    """Reads the named file, or the default one if it exists. Without `check`, unknown keys are passed over."""
    if path is None and not DEFAULT_FILE.exists():
        return Config(DEFAULT_FILE, {}, commands)
    path = path or DEFAULT_FILE
    document = read_toml(path, "Text needs plain quotes, and a path with backslashes needs 'single' ones.")
    if isinstance(document.get("format"), int):  # the file's version; as a word, it is a setting of eval
        check_format(document.pop("format"), path, "config", CONFIG_FORMAT)
    return Config(path, dict(_tables(path, "", document, commands, check)), commands)


def lineage(command: str) -> list[str]:
    """Returns the tables that a command reads, the nearest first: `recall.casual`, `recall`, the top level."""
    parts = command.split(".")
    return [".".join(parts[:depth]) for depth in range(len(parts), -1, -1)]


def _key(written: str) -> str:
    return re.sub(r"[ -]", "_", written.lower())


def _tables(
    path: Path, name: str, table: Mapping[str, Any], commands: Commands, check: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields this table's own keys, and every table below it. A key must be one that a command below can use."""
    below = [command for command in commands if name in lineage(command)]
    prefix = f"{name}." if name else ""
    steps = [command.removeprefix(prefix).split(".")[0] for command in below if command != name]
    children = {_key(step): step for step in steps}
    known = {key for command in below for key in spellings(commands[command])} - {"config"}
    own: dict[str, Any] = {}
    spelt: dict[str, str] = {}
    for key, written, value in _entries(path, table, groups_corpus="corpus" in known):
        if check and spelt.setdefault(key, written) != written:
            raise _written_twice(path, name, spelt[key], written)
        if key in children and isinstance(value, dict):
            yield from _tables(path, prefix + children[key], value, commands, check)
        elif key in known:
            own[key] = value
        elif check:
            raise unknown_key(written, [*known, *children], _named(path, name))
    yield name, own


def _entries(path: Path, table: Mapping[str, Any], *, groups_corpus: bool) -> Iterator[tuple[str, str, Any]]:
    """Yields each key, its spelling and its value. `[corpus]` groups the corpus settings, with the file as `path`."""
    for written, value in table.items():
        if not (groups_corpus and _key(written) == "corpus" and isinstance(value, dict)):
            yield _key(written), written, value
            continue
        names = {"path" if name == "corpus" else name: name for name in declared(CorpusSettings)}
        names["params"] = "param_field"
        for inner, part in value.items():
            if _key(inner) not in names:
                raise unknown_key(inner, list(names), f"{path} [corpus]")
            yield names[_key(inner)], f"{written}.{inner}", part


def _named(path: Path, table: str) -> str:
    return f"{path} [{table}]" if table else str(path)


def _written_twice(path: Path, table: str, first: str, second: str) -> InputError:
    return InputError(
        f'{_named(path, table)} has both "{first}" and "{second}", which are two spellings of one name.',
        "Merge them into one, since only one could count.",
    )
