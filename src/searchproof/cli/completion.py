"""Shell completion for the values that click cannot know."""

from collections.abc import Callable
from pathlib import Path

import click

from searchproof.api.commands import COMMANDS, SETTINGS
from searchproof.config.file import load_config
from searchproof.core.errors import InputError


def _targets(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    path = context.params.get("config")
    try:
        config = load_config(Path(path) if path else None, SETTINGS)
    except InputError:  # the command itself will say what is wrong
        return []
    named = config.tables.get("", {}).get("targets")
    return [name for name in [*(named if isinstance(named, dict) else ()), "embedded"] if name.startswith(typed)]


def _proofs(_context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    before, comma, last = typed.rpartition(",")
    return [before + comma + name for name, command in COMMANDS.items() if command.proof and name.startswith(last)]


# By the name of the setting.
COMPLETERS: dict[str, Callable[[click.Context, click.Parameter, str], list[str]]] = {
    "target": _targets,
    "against": _targets,
    "base": _targets,
    "proofs": _proofs,
}
