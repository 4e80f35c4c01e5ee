"""Writes JSON values in one canonical form, and compares them."""

import math
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

import msgspec

from searchproof.core.jsontext import parse_json
from searchproof.core.wording import clip

# Sorted keys, no spaces, text unescaped, and the shortest digits that read back as the same float.
canonical = msgspec.json.Encoder(order="sorted").encode
decode = msgspec.json.Decoder().decode

_TYPES = {dict: "object", list: "list", str: "string", bool: "boolean", int: "number", float: "number"}


def as_json(value: object) -> Any:
    """Returns a copy of a function's result as plain JSON. Raises `ValueError` if it has no JSON form."""
    try:
        plain = msgspec.to_builtins(value, str_keys=True, enc_hook=_plain, order="deterministic")
        data = canonical(plain)
        if b"null" in data:  # the encoder writes NaN and infinity as null too
            data = canonical(_with_floats_named(plain))
    except (TypeError, RecursionError, msgspec.MsgspecError) as error:
        raise ValueError(str(error)) from None
    return parse_json(data)


def same(old: Any, new: Any) -> bool:
    """Compares as Python does, except that `true` is not `1`."""
    if isinstance(old, dict):
        return isinstance(new, dict) and old.keys() == new.keys() and all(same(old[key], new[key]) for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(old) == len(new) and all(map(same, old, new))
    return bool(old == new) and isinstance(old, bool) == isinstance(new, bool)


def type_of(value: object) -> str:
    return _TYPES.get(type(value), "null")


def json_excerpt(value: object, most: int = 80) -> str:
    """Returns the start of a value's JSON, for a message."""
    return clip(canonical(value).decode(), most)


def _plain(value: Any) -> Any:
    for method in ("tolist", "model_dump"):  # numpy and pydantic
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, PurePath):
        return value.as_posix()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterator | range):
        return list(value)
    for kind in (str, float, int):
        if isinstance(value, kind):
            return kind(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def _with_floats_named(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_floats_named(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_with_floats_named(part) for part in value]
    return {"$float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value
