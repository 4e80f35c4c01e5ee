"""Imports users' modules, so that each config in a process gets those of its own folder.

Python keeps one module for each name. So only the current config's folders are on the path, and a module
that came from another config's folders is set aside until the path leads to it again.
"""

import ast
import importlib
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from searchproof.core.errors import InputError
from searchproof.core.forks import after_fork


class UserModules:
    def __init__(self) -> None:
        self._folders: list[str] = []  # the entries of sys.path that are there for the current config
        self._own_entries: dict[Path, list[str]] = {}  # by config folder: what its modules added to sys.path
        self._known: set[str] = set()  # the names in sys.modules before the latest import
        self._loaded: dict[str, tuple[ModuleType, Path]] = {}  # the top-level modules that came from our entries
        self._set_aside: dict[tuple[str, Path | None], dict[str, ModuleType]] = {}
        self._helpers: dict[tuple[Path, str], Path] = {}  # the file that each module got for each name it imports
        self._new_lock()
        after_fork(self._new_lock)

    def load(self, name: str, root: Path) -> ModuleType:
        """The module, from `root`, the working folder or the rest of the path, in that order."""
        root = root.resolve()
        with self._lock:
            own_entries = self._own_entries.setdefault(root, [])
            self._switch_to([*own_entries, str(root), str(Path.cwd())])
            self._check(name, root, set())
            before = sys.path.copy()
            try:
                return importlib.import_module(name)
            finally:
                added = [entry for entry in sys.path if not _among(entry, before) and "site-packages" not in str(entry)]
                own_entries[:0] = added
                self._folders += added

    def callers_path(self) -> list[str]:
        """`sys.path` without what was added for a config."""
        return [entry for entry in sys.path if not _among(entry, self._folders)]

    def _new_lock(self) -> None:
        self._lock = threading.RLock()

    def _switch_to(self, folders: list[str]) -> None:
        homes = {Path(folder).resolve() for folder in self._folders}
        for name in sys.modules.copy().keys() - self._known:  # a function may import when it is called, too
            module = sys.modules.get(name)
            place = None if "." in name else _place(getattr(module, "__spec__", None))
            if module and place and place.parent in homes:
                self._loaded[name] = module, place
        sys.path[:] = [*folders, *self.callers_path()]
        self._folders = folders
        importlib.invalidate_caches()
        for name, (module, place) in list(self._loaded.items()):
            if sys.modules.get(name) is not module:
                del self._loaded[name]
            elif _place(PathFinder.find_spec(name)) != place:
                family = [member for member in sys.modules.copy() if member.partition(".")[0] == name]
                self._set_aside[name, place] = {member: sys.modules.pop(member) for member in family}
                del self._loaded[name]
        for name in {name for name, _ in self._set_aside} - sys.modules.keys():
            place = _place(PathFinder.find_spec(name))
            if place and (name, place) in self._set_aside:
                sys.modules.update(self._set_aside.pop((name, place)))
                self._loaded[name] = sys.modules[name], place
        self._known = set(sys.modules)

    def _check(self, name: str, root: Path, seen: set[str], importer: Path | None = None) -> None:
        """Raises if this module, or one that it imports, would not be the one that the config's folder has."""
        file = _file(name, self._folders)
        if file is None or name == "__main__":
            return
        loaded = getattr(sys.modules.get(name), "__file__", None)
        other = Path(loaded).resolve() if loaded and _file(name, [str(root)]) == file else file
        if other == file and importer:
            other = self._helpers.setdefault((importer, name), file)
        if other != file:
            raise InputError(
                f"the module {name} is already imported from {other}, so {file} cannot be loaded.",
                "Rename one of the two, or run this config in a process of its own.",
            )
        if name not in seen:
            seen.add(name)
            for helper in _imported_by(file, name):
                self._check(helper, root, seen, file)


def _among(entry: str, entries: list[str]) -> bool:
    """By identity, since the caller may have put the same folder on the path."""
    return any(entry is other for other in entries)


def _place(spec: ModuleSpec | None) -> Path | None:
    """A package's folder, or a module's file."""
    found = spec and next(iter(spec.submodule_search_locations or ()), spec.origin if spec.has_location else None)
    return Path(found).parent.resolve() / Path(found).name if found else None


def _file(name: str, folders: list[str]) -> Path | None:
    """The file that these folders have for a dotted name. Nothing is imported."""
    origin = None
    for part in name.split("."):
        if not part or (spec := PathFinder.find_spec(part, folders)) is None:
            return None
        origin, folders = spec.origin, list(spec.submodule_search_locations or ())
    return Path(origin).resolve() if origin else None


def _imported_by(file: Path, name: str) -> Iterator[str]:
    """The names in a module's import statements, but for the standard library's."""
    package = name if file.stem == "__init__" else name.rpartition(".")[0]
    with suppress(OSError, SyntaxError, ValueError, ImportError):  # importing it will say what is wrong
        for node in ast.walk(ast.parse(file.read_bytes())):
            names = []
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                names = [base, *(f"{base}.{alias.name}" for alias in node.names)]
            yield from (found for found in names if found.partition(".")[0] not in sys.stdlib_module_names)


USER_MODULES = UserModules()
