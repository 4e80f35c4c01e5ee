"""Records from the tagged files of test collections: TREC's topics and documents, and the SMART layout."""

import html
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from searchproof.core.errors import InputError
from searchproof.core.wording import clip
from searchproof.files.delimited import NumberedRecords
from searchproof.files.text import read_lines, read_text

_RECORD = re.compile(r"<(top|topic|doc)(\s[^<>]*)?>", re.IGNORECASE)
_TAG = re.compile(r"<(/?)([A-Za-z][\w.:-]*)(?:\s[^<>]*)?/?>")
_ATTRIBUTE = re.compile(r"""\s([\w-]+)\s*=\s*["']?([^"'\s]+)""")
_COMMENT_OR_CDATA = re.compile(r"<!--.*?(?:-->|\Z)|<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_ID_FIELDS = ("num", "number", "docno", "id")
_LABEL = re.compile(r"\A(?:Number|Topic|Description|Narrative) ?: ?")  # as in "<num> Number: 301"
_SMART_RECORD = re.compile(r"\.I\s+(\d+)\s*")
_SMART_FIELD = re.compile(r"\.([A-Z])\s*")
_SMART_NAMES = {"T": "title", "W": "text", "A": "author", "B": "bibliography", "K": "keywords"}


def is_markup(start: Sequence[str]) -> bool:
    """Returns whether a file's first lines are SGML or XML. A list of plain lines may have a tag in one of them."""
    first, tagged = start[0].strip(), [line.strip() for line in start if line.lstrip().startswith("<")]
    if first.lower().startswith(("<?xml", "<!doctype")) or any(map(_RECORD.fullmatch, tagged)):
        return True
    if not first.startswith("<"):
        return False
    return any(map(_RECORD.search, tagged)) or (_TAG.fullmatch(first) is not None and 2 * len(tagged) > len(start))


def is_smart(start: Sequence[str]) -> bool:
    return any(map(_SMART_RECORD.fullmatch, start)) and any(map(_SMART_FIELD.fullmatch, start))


def markup_records(path: Path) -> NumberedRecords:
    """Yields each `<top>`, `<topic>` or `<DOC>`, with its number as `id` and a column for each tag inside it."""
    text = _COMMENT_OR_CDATA.sub(_as_plain_markup, read_text(path))
    openings = list(_RECORD.finditer(text))
    if not openings:
        raise InputError(
            f"{path} is XML or SGML that is no feed, and has no <top>, <topic> or <DOC>: "
            f"{clip(' '.join(text[:400].split()), 80)}",
            "Convert it to JSON lines or CSV.",
        )
    line, position = 1, 0
    for opening, end in zip(openings, [*(later.start() for later in openings[1:]), len(text)], strict=True):
        line, position = line + text.count("\n", position, opening.start()), opening.start()
        body, *after = re.split(rf"(?i)</{opening[1]}\s*>", text[opening.end() : end], maxsplit=1)
        if not after:
            raise InputError(f"{path} line {line} opens a <{opening[1]}> that is never closed.", "Copy the file again.")
        record = {name.lower(): value for name, value in _ATTRIBUTE.findall(opening[2] or "")}
        is_topic = opening[1].lower() != "doc"
        for name, value in _fields(body):
            _add(record, name, _LABEL.sub("", value) if is_topic else value)
        number = next((record.pop(name) for name in _ID_FIELDS if record.get(name)), None)
        if number is None:
            raise InputError(
                f"{path} line {line} has a <{opening[1]}> with no number.",
                'Give it a <num> or a <DOCNO>, or an attribute such as number="1".',
            )
        yield line, record | {"id": _without_padding(number) if is_topic else number}


def smart_records(path: Path) -> NumberedRecords:
    """Yields each record that starts with `.I`. Its `.W` is `text`, and its `.T` is `title`."""
    records: list[tuple[int, dict[str, list[str]]]] = []
    lines: list[str] = []
    for number, line in enumerate(read_lines(path), 1):
        if opening := _SMART_RECORD.fullmatch(line):
            records.append((number, {"id": [_without_padding(opening[1])]}))
            lines = []
        elif records and (field := _SMART_FIELD.fullmatch(line)):
            lines = records[-1][1].setdefault(_SMART_NAMES.get(field[1], field[1]), [])
        else:
            lines.append(line)
    for number, fields in records:
        if len(fields) > 1:  # a bare ".I 0" ends some files
            yield number, {name: " ".join("".join(parts).split()) for name, parts in fields.items()}


def _as_plain_markup(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n") if found[1] is None else html.escape(found[1])


def _fields(body: str) -> Iterator[tuple[str, str]]:
    """Yields each tag's name and text. The text ends at its closing tag or, since SGML may have none, at any tag."""
    tags = list(_TAG.finditer(body))
    last_closed = {tag[2].lower(): index for index, tag in enumerate(tags) if tag[1]}
    name, parts = None, list[str]()
    for index, (tag, end) in enumerate(zip(tags, [*(later.start() for later in tags[1:]), len(body)], strict=False)):
        closes = bool(tag[1]) and tag[2].lower() == name
        if closes or name is None or last_closed.get(name, -1) < index:
            yield name or "text", _plain(parts)
            name, parts = None if tag[1] else tag[2].lower(), []
        parts.append(body[tag.end() : end])
    yield name or "text", _plain(parts)


def _plain(parts: Sequence[str]) -> str:
    return " ".join(re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), " ".join(parts)).split())


def _add(record: dict[str, str], name: str, value: str) -> None:
    if value or name != "text":
        record[name] = f"{record.get(name, '')} {value}".strip()


def _without_padding(number: str) -> str:
    """Topic 051 is 51 in its judgments."""
    return (number.lstrip("0") or "0") if number.isdecimal() else number
