"""Records from JSON lines, or from one JSON document."""

import json
import re
from itertools import chain
from pathlib import Path
from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.jsontext import TooDeep, parse_json
from searchproof.core.wording import clip
from searchproof.files.delimited import NumberedRecords
from searchproof.files.text import read_lines, read_text

_JSON_ARRAY = re.compile(r'\s*\[\s*(\{\s*"|\{\s*$|"[^"]*"\s*,|$)')
_BULK_ACTIONS = ("index", "create", "update", "delete")
_BULK_OPTIONS = ("routing", "pipeline", "version", "version_type", "require_alias", "retry_on_conflict")


def starts_json_document(line: str) -> bool:
    return _JSON_ARRAY.match(line) is not None or line.strip() == "{"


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
    return _without_bulk_actions(path, _each_line(path, line_column))


def _without_bulk_actions(path: Path, records: NumberedRecords) -> NumberedRecords:
    for first in records:
        records = chain([first], records)
        return _bulk_documents(path, records) if _bulk_action(first[1]) else records
    return records


def _bulk_action(record: dict[str, Any]) -> str | None:
    """Returns the action, if this is an action line of Elasticsearch's or OpenSearch's bulk format."""
    action, options = next(iter(record.items()), (None, None))
    if len(record) != 1 or action not in _BULK_ACTIONS or not isinstance(options, dict):
        return None
    return action if all(name.startswith("_") or name in _BULK_OPTIONS for name in options) else None


def _bulk_documents(path: Path, records: NumberedRecords) -> NumberedRecords:
    """Yields each document with the `_id` of its action line, in the shape of a hit."""
    for number, record in records:
        action = _bulk_action(record)
        if action not in ("index", "create"):
            raise InputError(
                f"{path} is a bulk file, and line {number} is not an index or create action: "
                f"{clip(json.dumps(record), 80)}",
                "Give a file that only adds documents, such as a dump of the index.",
            )
        line, document = next(records, (number, None))
        if document is None or _bulk_action(document):
            raise InputError(f"{path} line {number} is a bulk action with no document below it.", "Export it again.")
        yield line, {name: value for name, value in record[action].items() if name[0] == "_"} | {"_source": document}


def _each_line(path: Path, line_column: str | None) -> NumberedRecords:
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
        yield number, value if type(value) is dict else _as_record(value, f"{path} line {number}", line_column)


def json_document(path: Path, line_column: str | None) -> NumberedRecords:
    try:
        document = _lenient(read_text(path))
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}.", "It must be an array of objects.") from None
    if isinstance(document, dict) and len(document) == 1 and isinstance(inner := next(iter(document.values())), list):
        document = inner if not inner or line_column is None else document  # `read_rows` looks inside the other
    values = enumerate(document if isinstance(document, list) else [document], 1)
    records = ((number, _as_record(value, f"{path} record {number}", line_column)) for number, value in values)
    yield from _without_bulk_actions(path, records)


def _as_record(value: object, where: str, line_column: str | None) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, str) and line_column:
        return {line_column: value}
    raise InputError(f"{where} is not a JSON object: {clip(json.dumps(value), 80)}", "Write it as {...}.")
