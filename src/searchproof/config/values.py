"""The kinds of value that a setting may have, and how what a user gave becomes one."""

import math
import os
import types
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Meta

from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.limits import MAX_DIMENSION, MAX_K
from searchproof.core.wording import clip

T = TypeVar("T")

Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0)]
Money = Annotated[float, Meta(ge=0)]
Count = Annotated[int, Meta(ge=1)]
Natural = Annotated[int, Meta(ge=0)]
Depth = Annotated[int, Meta(ge=1, le=MAX_K)]
Dimension = Annotated[int, Meta(ge=1, le=MAX_DIMENSION)]
Port = Annotated[int, Meta(ge=0, le=65535)]


def bare(annotation: Any) -> Any:
    """Returns a type without its `| None` and its constraints."""
    if get_origin(annotation) in (Union, types.UnionType, Annotated):
        return bare(get_args(annotation)[0])
    return annotation


def convert(value: Any, shape: type[T], base: Path, label: str) -> T:
    """Converts a value, or a table such as a target's options, to `shape`. Paths are taken from `base`."""

    def path(kind: type, given: object) -> Path:
        if kind is not Path or not isinstance(given, str | os.PathLike) or "\0" in str(given):
            raise TypeError("Expected a path")
        return base / os.path.expanduser(given)  # noqa: PTH111 (Path.expanduser raises on "~nobody")

    _refuse_unknown_keys(value, shape, label)
    if bare(shape) is float and isinstance(value, str) and value.startswith("."):
        value = f"0{value}"  # people write .95, and JSON's grammar for numbers does not allow it
    try:
        converted = msgspec.convert(_without_numpy(value), shape, strict=False, dec_hook=path)
    except msgspec.ValidationError as error:
        quoted = "" if isinstance(value, Mapping) else f" is {clip(repr(value), 60)}, which"
        problem = str(error).replace("`$.", "`").replace(" | null", "")
        choices = get_args(bare(shape)) if get_origin(bare(shape)) is Literal else ()
        remedy = f"Use one of: {', '.join(choices)}." if choices else "Correct it; see --help for each setting."
        raise InputError(f"{label}{quoted} cannot be used: {problem}.", remedy) from None
    numbers = converted if isinstance(converted, tuple) else (converted,)
    if any(isinstance(number, float) and not math.isfinite(number) for number in numbers):
        raise InputError(f"{label} is {value!r}, which is not a finite number.", "Give a plain number.")
    return converted


def named_values(given: Sequence[Any], split: Callable[[str], tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Reads a setting that is `NAME=VALUE` as a flag, and a table as a key or keyword. `split` reads the first form."""
    tables = (entry.items() if isinstance(entry, Mapping) else [split(str(entry))] for entry in given)
    return [(str(name).strip(), value) for pairs in tables for name, value in pairs]


def refuse_repeated_names(names: Iterable[str], flag: str) -> None:
    """For a `NAME=VALUE` setting in which a name has one value, so that a second would drop the first."""
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f'{flag} names "{name}" twice, and it takes one value.', "Keep one of them.")


def unknown_key(key: str, known: Sequence[str], label: str) -> InputError:
    return InputError(f'{label} has an unknown key "{key}".', did_you_mean(key, known))


def _refuse_unknown_keys(value: Any, shape: Any, label: str) -> None:
    """msgspec would refuse them too, but could not suggest the key that was meant."""
    shape = bare(shape)
    if not isinstance(value, Mapping):
        return
    if get_origin(shape) in (dict, Mapping):
        for key, part in value.items():
            _refuse_unknown_keys(part, get_args(shape)[1], f"{label}.{key}")
    elif isinstance(shape, type) and issubclass(shape, msgspec.Struct):
        fields = {field.encode_name: field.type for field in msgspec.structs.fields(shape)}
        for key, part in value.items():
            if key not in fields:
                raise unknown_key(key, list(fields), label)
            _refuse_unknown_keys(part, fields[key], f"{label}.{key}")


def _without_numpy(value: Any) -> Any:
    """Turns numpy numbers, as a notebook gives them, into Python's own."""
    if isinstance(value, list):
        return [_without_numpy(part) for part in value]
    return value.tolist() if type(value).__module__ == "numpy" else value
