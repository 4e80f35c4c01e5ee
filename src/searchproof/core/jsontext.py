"""JSON to and from outside: parsed within the limit on nesting, and written whatever a value holds."""

import re
from typing import Any

import msgspec

from searchproof.core.limits import MAX_NESTING

_decode = msgspec.json.Decoder().decode
_NOT_A_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


def parse_json(text: bytes | str) -> Any:
    """Raises `ValueError`, whose message says what is wrong. Large integers keep every digit."""
    data = text.encode() if isinstance(text, str) else text.removeprefix(b"\xef\xbb\xbf")
    if data.count(b"[") + data.count(b"{") > MAX_NESTING and _too_deep(data):
        raise ValueError(f"it is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        return _decode(data)
    except msgspec.MsgspecError as error:
        raise ValueError(str(error).removeprefix("JSON is malformed: ")) from None


def _too_deep(data: bytes) -> bool:
    depth = 0
    for bracket in _NOT_A_BRACKET.sub(b"", data):
        depth += 1 if bracket in b"[{" else -1
        if depth > MAX_NESTING:
            return True
    return False


def to_json(value: Any) -> bytes:
    """Neither a numpy number nor a stray byte in a query may cost a run its result."""
    try:
        return msgspec.json.encode(value, enc_hook=as_builtin)
    except UnicodeEncodeError:
        return msgspec.json.encode(encodable(msgspec.to_builtins(value, enc_hook=as_builtin)))


def as_builtin(value: Any) -> Any:
    """A function's hits may hold anything: numpy numbers, paths, objects of its own."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def encodable(value: Any) -> Any:
    """With any half of a surrogate pair spelt out, since UTF-8 cannot hold one."""
    if isinstance(value, dict):
        return {encodable(key): encodable(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [encodable(part) for part in value]
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
