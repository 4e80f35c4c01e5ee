"""JSON to and from outside: parsed within the limit on nesting, and written whatever a value holds."""

import hashlib
import re
from contextlib import suppress
from typing import Any

import msgspec

from searchproof.core.limits import MAX_NESTING
from searchproof.core.wording import encodable


class TooDeep(ValueError):
    """JSON that is nested beyond the limit. No other parser should be tried on it."""


def _as_builtin(value: Any) -> Any:
    """A function's hits may hold anything: numpy numbers, paths, objects of its own."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


_encode = msgspec.json.Encoder(enc_hook=_as_builtin).encode
_decode = msgspec.json.Decoder().decode
_NOT_A_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)


_SPREADSHEET_TRUTHS = {"TRUE": "true", "FALSE": "false", "True": "true", "False": "false"}
# Only what would be written back just as it was typed: not 007, 1e5 or 1.10.
_PLAIN_JSON = re.compile(r"true|false|null|-?(0|[1-9]\d*)(\.0|\.\d*[1-9])?|[\[{].*", re.DOTALL | re.ASCII)


def typed_cell(cell: str) -> Any:
    """Returns what a table's cell holds as JSON, or else the cell itself."""
    text = _SPREADSHEET_TRUTHS.get(cell, cell)
    try:
        return parse_json(text) if _PLAIN_JSON.fullmatch(text) else cell
    except ValueError:
        return cell


def typed_text(text: str) -> Any:
    """Reads a value from the command line as a cell. Double quotes keep it text, so `"7"` is not a number."""
    with suppress(ValueError):
        if text.startswith('"'):
            return parse_json(text)
    return typed_cell(text)


def parse_json(text: bytes | str) -> Any:
    """Raises `ValueError`, whose message says what is wrong. Large integers keep every digit."""
    data = text.encode() if isinstance(text, str) else text.removeprefix(b"\xef\xbb\xbf")
    if len(data) > MAX_NESTING and data.count(b"[") + data.count(b"{") > MAX_NESTING and _too_deep(data):
        raise TooDeep(f"it is nested deeper than the limit of {MAX_NESTING} levels")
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
        return _encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(_encodable(msgspec.to_builtins(value, enc_hook=_as_builtin)))


def digest(value: object) -> str:
    """Returns a hash of the content, which survives a change of a file's line endings or of its order of keys."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def _encodable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_encodable(key): _encodable(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(part) for part in value]
    return encodable(value) if isinstance(value, str) else value
