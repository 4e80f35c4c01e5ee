"""`${NAME}` references, which keep secrets out of config files and command lines."""

import re
from collections.abc import Mapping
from typing import Any

from searchproof.core import secrets
from searchproof.core.errors import InputError

_REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


def expand(value: Any, key: str = "") -> Any:
    """`value` with its references filled in at any depth, and every secret in it remembered.

    Call it on what says how to reach a target, at the moment of reaching it: never on users' text, and
    never on what is to be stored, shown or sent to another machine.
    """
    if isinstance(value, Mapping):
        return {name: expand(part, name) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [expand(part, key) for part in value]
    if not isinstance(value, str):
        return value
    credential = secrets.is_credential(key)
    expanded = _REFERENCE.sub(lambda reference: _look_up(reference[1], credential), value)
    secrets.public_url(expanded)
    if credential and expanded.strip():
        secrets.remember(expanded.split()[-1])  # the token of "Bearer TOKEN"
    return expanded


def _look_up(name: str, credential: bool) -> str:
    value = secrets.from_environment(name, credential=credential)
    if not value:
        raise InputError(
            f"${{{name}}} is used, but the environment variable {name} is {'not set' if value is None else 'empty'}.",
            f"Set it first, for example: export {name}=...",
        )
    return value
