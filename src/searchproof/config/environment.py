"""`${NAME}` references, which keep secrets out of config files and command lines."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from searchproof.core import secrets
from searchproof.core.errors import InputError

REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_BEFORE_A_PASSWORD = re.compile(r"://[^/?#\s@:]*:[^/?#\s@]*$")
_AFTER_A_PASSWORD = re.compile(r"[^/?#\s@]*@")


def expand(value: Any, key: str = "") -> Any:
    """Returns `value` with its references filled in at any depth, and remembers every secret in it.

    Call it on what says how to reach a target, at the moment of reaching it. Never call it on users' text, or on
    what is to be stored, shown or sent to another machine.
    """
    if isinstance(value, Mapping):
        expanded = {name: expand(part, name) for name, part in value.items()}
        if key == "headers":
            for name, header in expanded.items():
                secrets.remember_header(name, str(header))
        return expanded
    if isinstance(value, list | tuple):
        return [expand(part, key) for part in value]
    if not isinstance(value, str):
        return value
    credential = secrets.is_credential(key)
    text = REFERENCE.sub(lambda reference: _look_up(reference, credential), value)
    secrets.public_url(text)
    if credential:
        secrets.remember_header(key, text)
    return text


def remember_secrets(table: Mapping[str, Any]) -> None:
    """Remembers what secrets this process can see in a table. A variable that is not set is no error here."""
    for key, part in table.items():
        for piece in [{name: header} for name, header in part.items()] if isinstance(part, Mapping) else [part]:
            with suppress(InputError):
                expand(piece, key)


def expand_addresses(text: str) -> str:
    """Fills in the references that say which target is meant, and leaves those that name a credential."""

    def filled(reference: re.Match[str]) -> str:
        return reference[0] if secrets.is_credential(reference[1]) else os.environ.get(reference[1], reference[0])

    return REFERENCE.sub(filled, text)


def _look_up(reference: re.Match[str], credential: bool) -> str:
    name, before, after = reference[1], reference.string[: reference.start()], reference.string[reference.end() :]
    is_password = bool(_BEFORE_A_PASSWORD.search(before) and _AFTER_A_PASSWORD.match(after))
    value = secrets.from_environment(name, credential=credential or is_password)
    if not value:
        raise InputError(
            f"${{{name}}} is used, but the environment variable {name} is {'not set' if value is None else 'empty'}.",
            f"Set it first, for example: export {name}=...",
        )
    # A "/" or "#" in a password would end the host. A "%" is kept, since the password may be encoded already.
    return quote(value, safe="%") if is_password else value
