"""Turns what the user typed into a description of a target. Nothing is opened."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from searchproof.config.common import KnowsTargets, Targeted, TargetName
from searchproof.config.environment import expand, remember_secrets
from searchproof.config.values import convert
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.imports import reference_to
from searchproof.core.secrets import public_url
from searchproof.core.templates import placeholders
from searchproof.core.wording import listed
from searchproof.files.corpus import CorpusSource
from searchproof.targets.kinds import KINDS

T = TypeVar("T")

EMBEDDED = "embedded"
# These hold queries and paths, not the way to reach a target, so `${...}` in them is plain text.
_NOT_EXPANDED = ("fields", "hits", "total", "facets", "function", "sql")
_OF_A_REPLY = ("fields", "hits", "total", "facets", "true_ties")
_SCHEMES = {"postgresql": "postgres", "postgres": "postgres", "redis": "redis", "rediss": "redis"}


@dataclass(frozen=True)
class TargetSpec:
    """Enough to open a target, here or in another process. `${ENV}` references are still references."""

    name: str
    kind: str
    table: Mapping[str, Any]
    root: Path
    corpus: CorpusSource | None
    defined: Mapping[str, Mapping[str, Any]]  # the config's targets, for one that is made of others
    optional: tuple[str, ...] = ()  # parameters that a query may leave out
    any_replica: bool = False  # the engine chooses the replica for each search, as it does for users
    writes: bool = False  # the run writes while it searches, so a search must see what was just written
    control: "TargetSpec | None" = None  # every query goes to it too, at the same moment

    def options(self, shape: type[T]) -> T:
        """Returns the table as this kind's options, with its secrets filled in."""
        table = {key: part if key in _NOT_EXPANDED else expand(part, key) for key, part in self.table.items()}
        return convert(table, shape, self.root, f"the target {self.name}")

    def sibling(self, name: TargetName) -> "TargetSpec":
        """Returns another target under the same config."""
        label, table = _describe(name, self.defined)
        kind = table.pop("kind", None) or _kind_of(label, table)
        if not isinstance(kind, str) or kind not in KINDS:
            raise InputError(f'the target {label} has an unknown kind "{kind}".', did_you_mean(str(kind), KINDS))
        remember_secrets({key: part for key, part in table.items() if key not in _NOT_EXPANDED})
        if kind == "http" and _is_bare_server(table):
            kind = "serve"
        return replace(self, name=label, kind=kind, table=table, control=None)


def target_spec(name: TargetName | None, settings: KnowsTargets) -> TargetSpec:
    """Returns the named target. With no name it is the embedded engine, unless the config has targets."""
    if EMBEDDED in settings.targets:
        raise InputError(f'the target name "{EMBEDDED}" is reserved.', f"Rename [targets.{EMBEDDED}].")
    if name is None and settings.targets:
        raise InputError(
            f"the config defines targets ({listed(settings.targets, 10)}), but none was named.",
            f'Name one with --target NAME or target = "NAME"; "{EMBEDDED}" is the built-in engine.',
        )
    corpus = settings.corpus_source()
    embedded = TargetSpec(EMBEDDED, EMBEDDED, {}, settings.root, corpus, settings.targets, settings.optional_params)
    return embedded if name is None else embedded.sibling(name)


def control_spec(target: TargetSpec, settings: Targeted) -> TargetSpec | None:
    """Returns the control of `run --against`. One that the config lacks is read as the target is, if of its kind."""
    if settings.control is None:
        return None
    control = target.sibling(settings.control) if settings.control != EMBEDDED else target_spec(EMBEDDED, settings)
    if (control.name, control.table) == (target.name, target.table):
        raise InputError(
            f"{target.name} is both the target and the control, so nothing could differ.",
            "Name the changed search with --target, and production with --against.",
        )
    if control.name in target.defined or control.kind != target.kind:
        return control
    return replace(
        control, table={key: target.table[key] for key in _OF_A_REPLY if key in target.table} | {**control.table}
    )


def with_control(target: TargetSpec, settings: Targeted) -> TargetSpec:
    return replace(target, control=control_spec(target, settings)) if settings.control else target


def _describe(name: TargetName, defined: Mapping[str, Mapping[str, Any]]) -> tuple[str, dict[str, Any]]:
    """Returns a name that is fit to show, and the table that the config would have for it."""
    if callable(name):
        return reference_to(name), {"kind": "python", "function": name}
    if name in defined:
        return name, dict(defined[name])
    if name in KINDS:
        return name, {"kind": name}
    if name.startswith("python:"):
        return name, {"kind": "python", "function": name}
    if name.startswith("command:"):
        return public_url(name), {"kind": "command", "command": name.removeprefix("command:")}
    if "://" in name or "${" in name:
        return public_url(name), {"url": name}
    raise InputError(
        f'"{public_url(name)}" is not a target.',
        did_you_mean(name, [EMBEDDED, *defined])
        + " A target may also be a URL, KIND+URL, python:module:function or command:PROGRAM.",
    )


def _kind_of(name: str, table: dict[str, Any]) -> str:
    """The kind of a table that does not say. A `KIND+` is taken off its URL."""
    if isinstance(url := table.get("url"), str):
        if prefixed := re.fullmatch(r"([\w-]+)\+((?:\w+://|\$\{).*)", url, re.DOTALL):
            table["url"] = prefixed[2]
            return prefixed[1]
        return _SCHEMES.get(url.partition("://")[0], "http")
    for key, kind in (("function", "python"), ("command", "command")):
        if key in table:
            return kind
    raise InputError(f"the target {name} has no kind.", 'Add a line such as kind = "http" to its table.')


def _is_bare_server(table: Mapping[str, Any]) -> bool:
    """A URL with nowhere to put the query is the address of `searchproof serve`, or of its like."""
    if not isinstance(table.get("url"), str) or table.keys() & {"body", "method", "hits"}:
        return False
    url = expand(table["url"])
    try:
        return not placeholders(url) and not urlsplit(url).query
    except ValueError:
        return False
