"""Reads hits in whatever shape a target gives them: ids, (id, score) pairs, mappings or documents."""

import math
from collections.abc import Iterable, Mapping
from datetime import date
from enum import Enum
from numbers import Number
from pathlib import PurePath
from typing import Any
from uuid import UUID

from searchproof.core.errors import TargetError
from searchproof.core.frameworks import hit_fields, id_from_text
from searchproof.core.jsonpath import finder
from searchproof.core.search import Answer, Hit, as_text
from searchproof.core.wording import clip, encodable, listed
from searchproof.targets.counts import CountsReader
from searchproof.targets.http.outline import Outline

_META = ("tier", "sources_ok", "cached")
_SHAPES = "an id, an (id, score) pair, a mapping or a document"
_ID_TYPES = (str, bytes, Number, UUID, PurePath, Enum, date)
_OF_A_PASSAGE = frozenset(("text", "source", "score"))


class HitReader:
    """`fields` maps our name for a field to the target's: a key, a dotted path or a JSONPath."""

    def __init__(self, fields: Mapping[str, str], hits: str = "$.results", counts: CountsReader | None = None) -> None:
        self._path, self._find_hits, self._counts = hits, finder(hits), counts
        self._mapped = [(ours, theirs, finder(_as_path(theirs))) for ours, theirs in fields.items()]

    def id_path(self) -> str:
        """Returns the JSONPath from a hit to its id."""
        return next((_as_path(theirs) for ours, theirs, _ in self._mapped if ours == "id"), "$.id")

    @property
    def outline(self) -> Outline:
        """What `reply` needs of a reply to give its ids and to call it whole."""
        hits = self._path if "[*]" in self._path else f"{self._path}[*]"
        return Outline(hits + self.id_path().removeprefix("$"), ("$.partial", "$.error"))

    def reply(self, document: Any) -> Answer:
        """A whole JSON reply: its hits, and what it says about itself."""
        if not isinstance(document, dict):
            found = self._find_hits(document) if self._path != "$.results" else [document]
            return Answer(self.hits(self._rows(found, document)))
        found = self._find_hits(document)
        if not found and document.get("error"):
            raise TargetError("bad-reply", f"the target answered with an error: {clip(str(document['error']))}")
        answer = Answer(
            self.hits(self._rows(found, document)),
            partial="the reply is marked partial" if document.get("partial") else None,
            meta={key: document[key] for key in _META if key in document},
        )
        return self._counts.added_to(answer, document) if self._counts else answer

    def hits(self, rows: Iterable[Any]) -> list[Hit]:
        hits = [Hit(row) if type(row) is str else self._hit(row) for row in rows]
        ids = "".join([hit.id for hit in hits])  # one look at them all, since a stray byte is rare
        return hits if ids == encodable(ids) else [Hit(encodable(hit.id), hit.score, hit.fields) for hit in hits]

    def _rows(self, found: list[Any], document: Any) -> list[Any]:
        # A path such as $.hits[*] matches the hits one by one, and matches nothing when the list is empty.
        container, star, _ = self._path.replace(".*", "[*]").replace("[?", "[*][?").partition("[*]")
        if star and finder(container)(document):
            return found
        if len(found) == 1 and isinstance(found[0], list):
            return found[0]
        has = f"has: {listed(document, 12)}" if isinstance(document, dict) else f"is {clip(repr(document), 80)}"
        raise TargetError(
            "bad-reply",
            f"the reply has no list at {self._path} (it {has}). Say where the hits are with the target's hits key.",
        )

    def _hit(self, row: Any) -> Hit:
        # The two usual shapes come first, since reading hits is the largest cost of a recall case.
        if type(row) is tuple and len(row) == 2:
            row_id, score = row
            if type(row_id) is str and type(score) is float and math.isfinite(score):  # `_is_plain`, without a call
                return Hit(row_id, score)
        if type(row) is dict and not self._mapped and _is_plain(row.get("id"), row.get("score")):
            return Hit(row["id"], row["score"], row.copy())
        if isinstance(row, Mapping):
            return self._from_fields(row)
        row, score = row if isinstance(row, tuple | list) and len(row) == 2 else (row, None)
        if _is_an_id(row):
            return Hit(_id(row), _score(score))
        if (fields := dict(row) if isinstance(row, Mapping) else hit_fields(row)) is None:
            raise TargetError("bad-reply", f"{clip(repr(row), 80)} is not {_SHAPES}.")
        return self._from_fields(fields if score is None else fields | {"score": score})

    def _from_fields(self, row: Mapping[str, Any]) -> Hit:
        fields = dict(row)
        for ours, theirs, find in self._mapped:
            found = [row[theirs]] if theirs in row else find(row)
            fields[ours] = found[0] if found else None
        found_id = fields.get("id")
        if found_id is None and "text" in fields and _OF_A_PASSAGE.issuperset(fields):  # no field could be its id
            found_id = id_from_text(fields)
        if found_id is None and (found_id := fields.get("url")) is None:
            raise TargetError(
                "bad-reply",
                f'a hit has no id (it has: {listed(row, 12)}). Name it in the config: fields = {{ id = "..." }}.',
            )
        return Hit(_id(found_id), _score(fields.get("score")), fields)


def _as_path(name: str) -> str:
    if name.startswith("$"):
        return name
    parts = name.split(".")
    if all(part.isidentifier() and part.isascii() for part in parts):
        return f"$.{name}"
    return "$" + "".join(f"[{part!r}]" for part in parts)


def _is_plain(row_id: object, score: object) -> bool:
    return type(row_id) is str and type(score) is float and math.isfinite(score)


def _is_an_id(value: object) -> bool:
    """Any object can be made a string, but most such strings are no id. MongoDB's own type is one."""
    return isinstance(value, _ID_TYPES) or hasattr(value, "__index__") or type(value).__name__ == "ObjectId"


def _id(value: Any) -> str:
    if value is None or value != value or isinstance(value, list | tuple | dict | bool):
        raise TargetError("bad-reply", f"{clip(repr(value), 80)} is not {_SHAPES}.")
    return value.decode(errors="replace") if isinstance(value, bytes) else as_text(value)


def _score(value: Any) -> float | None:
    if value is None:
        return None
    try:
        # A large integer score, as Typesense gives, would lose digits as a float.
        score = value if type(value) is int else float(value)
        if math.isfinite(score):
            return score
    except (TypeError, ValueError, OverflowError):
        pass
    raise TargetError("bad-reply", f"a hit's score is {clip(repr(value), 80)}, which is not a finite number.")
