"""Which cells lie in an order, as numbers and dates do, and which are labels."""

import re
from collections.abc import Iterator
from typing import Any

from searchproof.core.fields import members
from searchproof.core.filters import as_number
from searchproof.core.search import as_text
from searchproof.files.columns import CorpusColumn
from searchproof.files.context import made_once
from searchproof.files.corpus import Corpus

EMPTY = "(empty)"
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_UNORDERED = re.compile(r"(^|[_. ])(id|code|shard|tenant|category|zip|sku)$|(?-i:[a-z]Id)$", re.IGNORECASE)


def position_of(column: str, value: Any) -> float | str | None:
    """Returns where a value lies in its column's order: a number, or a date. Returns None if it has no order."""
    if isinstance(value, bool) or _UNORDERED.search(column):
        return None
    if isinstance(value, int | float):
        return value if value == value else None
    text = as_text(value).strip()
    return text[:19] if _DATE.match(text) else as_number(text)


def labels_of(value: Any) -> list[str]:
    """Returns a cell's value as text, or each member of a list."""
    labels = [as_text(member).strip() for member in members(value) if member is not None and member == member]
    return [label for label in labels if label] or [EMPTY]


def ordered_columns(corpus: Corpus) -> dict[str, bool]:
    """Returns the columns of numbers and of dates, each with whether it is of dates."""
    return made_once("ordered columns", corpus, lambda: dict(_ordered_columns(corpus)))


def _ordered_columns(corpus: Corpus) -> Iterator[tuple[str, bool]]:
    source = corpus.source
    keys = (corpus.id_field, source.text_field, source.collapse, *source.param_fields)
    for name in corpus.names:
        if name not in keys and not _UNORDERED.search(name):
            column = corpus.required(name)
            if _has_dates(column):
                yield name, True
            elif _may_have_numbers(column) and column.type.kind == "number":
                yield name, False


def _has_dates(column: CorpusColumn) -> bool:
    first = next(filter(None, column.cells), "")
    return bool(_DATE.match(as_text(first))) and all(map(_DATE.match, filter(None, set(column.texts))))


def _may_have_numbers(column: CorpusColumn) -> bool:
    """To decide the type of a column of prose takes long, and one cell with several words shows that it is text."""
    first = next((member for cell in column.cells for member in members(cell)), "")
    return len(as_text(first).split()) <= 3
