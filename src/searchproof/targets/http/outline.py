"""Decodes only what a load test scores: the ids of a reply, and the flags that say whether it is whole."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import count
from operator import attrgetter
from typing import Any, TypeAlias

import msgspec

_STEP = re.compile(r"""\.([A-Za-z_]\w*)|\['([^'\\]*)'\]|\["([^"\\]*)"\]|\[(\d+)\]|\[\*\]""", re.ASCII)
_Step: TypeAlias = str | int | None  # a key, a place in a list, or None for every member of a list


@dataclass(frozen=True)
class Outline:
    """Where a reply keeps its ids, and whatever else its reader looks at to call it whole. All are JSONPaths."""

    ids: str
    flags: Sequence[str] = ()

    def decoder(self) -> "OutlineDecoder | None":
        """Returns None unless the path of the ids is plain: keys, places, and one `[*]`."""
        steps = _steps(self.ids)
        if steps is None or steps.count(None) != 1:
            return None
        return OutlineDecoder(steps, [flag.split(".")[1:] for flag in self.flags])


class OutlineDecoder:
    """`decode` passes over the rest of a reply, and returns a value that is equal for replies with one outline."""

    def __init__(self, ids: Sequence[_Step], flags: Sequence[Sequence[str]]) -> None:
        self._names: dict[str, str] = {}  # a key of JSON may be any text, so each gets an attribute name
        self._numbers = count()
        flags = [flag for flag in flags if list(flag) != list(ids[: len(flag)])]
        self.decode: Callable[[bytes], Any] = msgspec.json.Decoder(self._type_of(ids, flags)).decode
        star = ids.index(None)
        self._hits, self._id = self._getter(ids[:star]), self._getter(ids[star + 1 :])
        paths = [self._path(flag) for flag in flags] if isinstance(ids[0], str) else []
        self.flags: Callable[[Any], Hashable] = attrgetter(*paths) if paths else lambda outline: None

    def ids(self, outline: Any) -> list[str]:
        return list(map(str, map(self._id, self._hits(outline))))

    def _type_of(self, ids: Sequence[_Step] | None, flags: Sequence[Sequence[str]]) -> Any:
        """Returns the type of a value from which these paths go on. The ids must be there, and a flag need not."""
        if ids is not None and not ids:
            return int | str
        if ids and not isinstance(ids[0], str):
            return tuple[self._type_of(ids[1:], ()), ...]  # type: ignore[misc]
        by_key: dict[str, list[Sequence[str]]] = {}
        for key, *rest in flags:
            by_key.setdefault(key, []).append(rest)
        fields: list[Any] = []
        if ids:
            key = str(ids[0])
            fields.append((self._name(key), self._type_of(ids[1:], by_key.pop(key, ()))))
        for key, rests in by_key.items():
            inner = self._type_of(None, rests) if all(rests) else None
            fields.append((self._name(key), inner, inner()) if inner else (self._name(key), Any, None))
        keys = {name: key for key, name in self._names.items()}
        return msgspec.defstruct("Outline", fields, frozen=True, gc=False, rename=keys)

    def _name(self, key: str) -> str:
        return self._names.setdefault(key, f"key{next(self._numbers)}")

    def _path(self, keys: Sequence[_Step]) -> str:
        return ".".join(self._name(str(key)) for key in keys)

    def _getter(self, steps: Sequence[_Step]) -> Callable[[Any], Any]:
        if steps and all(isinstance(step, str) for step in steps):
            return attrgetter(self._path(steps))

        def walk(value: Any) -> Any:
            for step in steps:
                value = getattr(value, self._name(step)) if isinstance(step, str) else value[step]
            return value

        return walk


def _steps(path: str) -> list[_Step] | None:
    found = list(_STEP.finditer(path, 1))
    if "$" + "".join(step[0] for step in found) != path:
        return None
    return [int(step[4]) if step[4] else step[1] or step[2] or step[3] for step in found]
