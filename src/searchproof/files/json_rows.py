"""Records from JSON lines, or from one JSON document."""

import json
import re
from pathlib import Path
from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.jsontext import TooDeep, parse_json
from searchproof.core.wording import clip
from searchproof.files.delimited import NumberedRecords
from searchproof.files.text import read_lines, read_text

_JSON_ARRAY = re.compile(r'\s*\[\s*(\{\s*"|\{\s*$|"[^"]*"\s*,|$)')


def starts_json_array(line: str) -> bool:
    return _JSON_ARRAY.match(line) is not None


def is_json_object(line: str) -> bool:
    try:
        return isinstance(_lenient(line), dict)
    except ValueError:
        return line.lstrip().startswith('{"') and line.rstrip().endswith("}")


def _lenient(text: str) -> Any:
    """Parses JSON, and also accepts the NaN that Python's own json module writes."""
    try:
        return parse_json(text)
    except TooDeep:
        raise
    except ValueError:
        value = json.loads(text)
        json.dumps(value, ensure_ascii=False).encode()  # half a surrogate pair could never be written out
        return value


def json_lines(path: Path, line_column: str | None) -> NumberedRecords:
    for number, line in enumerate(read_lines(path), 1):
        if line.isspace() or not line:
            continue
        try:
            value = _lenient(line)
        except ValueError as error:
            raise InputError(
                f"{path} line {number} is not JSON ({getattr(error, 'msg', error)}): {clip(line.strip(), 80)}",
                "Each line must be one whole JSON object.",
            ) from None
        yield number, _as_record(value, f"{path} line {number}", line_column)


def json_document(path: Path, line_column: str | None) -> NumberedRecords:
    try:
        document = _lenient(read_text(path))
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}.", "It must be an array of objects.") from None
    if isinstance(document, dict) and len(document) == 1 and isinstance(inner := next(iter(document.values())), list):
        document = inner
    for number, value in enumerate(document if isinstance(document, list) else [document], 1):
        yield number, _as_record(value, f"{path} record {number}", line_column)


def _as_record(value: object, where: str, line_column: str | None) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, str) and line_column:
        return {line_column: value}
    raise InputError(f"{where} is not a JSON object: {clip(json.dumps(value), 80)}", "Write it as {...}.")
