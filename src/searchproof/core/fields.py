"""Finds a value in a JSON document, by its name or its dotted path."""

from collections.abc import Mapping
from typing import Any


def value_at(document: Any, path: str) -> Any:
    """Returns what a path such as `brand.name` leads to, or None.

    In a list, a number picks a member, and a name gives that part of every member.
    """
    step, _, rest = path.partition(".")
    if isinstance(document, list):
        if step.isdecimal():
            member = document[int(step)] if int(step) < len(document) else None
            return value_at(member, rest) if rest else member
        return [part for member in document for part in members(value_at(member, path))]
    if not isinstance(document, Mapping):
        return None
    if path in document:  # a key may have dots of its own
        return document[path]
    return value_at(document.get(step), rest) if rest else None


def members(value: Any) -> list[Any]:
    """Returns the members of a list, or else the one value. None has no members."""
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def leaves(document: Mapping[str, Any], prefix: str = "", *, in_lists: bool = False) -> dict[str, Any]:
    """Returns the values by their dotted paths, an object's own before those of the objects in it.

    With `in_lists`, the first object of a list stands for all of them.
    """
    own, deeper = {}, {}
    for name, value in document.items():
        inner = value[0] if in_lists and isinstance(value, list) and value else value
        if isinstance(inner, Mapping) and inner:
            deeper.update(leaves(inner, f"{prefix}{name}.", in_lists=in_lists))
        else:
            own[f"{prefix}{name}"] = value
    return own | deeper


def nested(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the document in which each dotted path leads to its value."""
    document: dict[str, Any] = {}
    for path, value in fields.items():
        *parents, name = path.split(".")
        inner = document
        for parent in parents:
            inner = inner.setdefault(parent, {})
        inner[name] = value
    return document
