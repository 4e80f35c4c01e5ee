"""Parses JSON that came from outside, within the limit on nesting."""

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
