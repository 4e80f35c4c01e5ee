"""A column of a corpus, and its one type.

The type is decided from the cells alone. So a condition, `--where`, a filter and a sort read a cell alike, however they
are spelt, and a table gives what the same data gives as JSON.
"""

import builtins
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any, Literal

import regex

from searchproof.core.errors import InputError
from searchproof.core.fields import members
from searchproof.core.filters import as_number, is_number, is_range, matches
from searchproof.core.jsontext import typed_cell
from searchproof.core.search import as_text
from searchproof.core.wording import clip
from searchproof.files.rows import cell_text, list_in_a_cell

_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
_NULLS = ("null", "none", "nan", "n/a", "na", "-", "\\n")
_CURRENCY = r"\p{Sc}|[A-Z]{1,2}\$|USD|EUR|GBP|JPY|CHF|CAD|AUD|INR|CNY|SEK|NOK|DKK|PLN|CZK|BRL|kr\.?|zł|Kč"
_AMOUNT = regex.compile(
    rf"(?P<sign>[-+]?)(?:(?P<unit>{_CURRENCY})\s?)?(?P<digits>-?[0-9][0-9.,'\s]*?)(?:\s?(?P<unit>{_CURRENCY}))?"
)
# How amounts are written, by their decimal mark. Any other mark parts the thousands, or India's lakhs.
_NOTATIONS = {
    ".": re.compile(r"-?(\d+|[1-9]\d{0,2}(,\d\d)*([,'\s]\d{3})+)(\.\d+)?"),
    ",": re.compile(r"-?(\d+|[1-9]\d{0,2}([.'\s]\d{3})+)(,\d+)?"),
}
_LOCAL_DATE = re.compile(r"\d\d?[/.-]\d\d?[/.-]\d{4}|\d\d?/\d\d?/\d\d\b")
_STARTS_AS_A_NUMBER = regex.compile(rf"[-+]?({_CURRENCY})?\s?[0-9][0-9.,]*(\s|%|$)")


@dataclass(frozen=True)
class ColumnType:
    kind: Literal["boolean", "number", "text", "empty"]
    read: Callable[[Any], Any] = lambda value: value  # one member, or what it is compared with; the rest stays as it is
    doubt: str | None = None  # why a text that looks like numbers or dates has no sure order, with the cell


def type_of(distinct: Collection[Any]) -> ColumnType:
    """Returns the type that every one of these values has. A word for null, such as `n/a`, fits any."""
    if all(map(is_number, distinct)) and not {*distinct} <= {0, 1}:
        return ColumnType("number", partial(_as_amount, "."))
    filled = sorted({text for value in distinct if (text := as_text(value)).lower() not in _NULLS})
    if not filled:
        return ColumnType("empty", lambda _: None)
    if all(text.lower() in _TRUTHS for text in filled):
        return ColumnType("boolean", _as_truth)
    if all(as_number(text) is not None for text in filled):
        return ColumnType("number", partial(_as_amount, "."))
    if date := next(filter(_LOCAL_DATE.match, filled), None):
        return ColumnType("text", doubt=f"{_quoted(date)} is a date that is not written as 2026-01-31")
    return _type_of_amounts(filled)


def _type_of_amounts(filled: Sequence[str]) -> ColumnType:
    """Amounts such as `9,99` and `$1,299.00` are numbers if one notation and one currency fit them all."""
    if not any(map(_STARTS_AS_A_NUMBER.match, filled)):
        return ColumnType("text")
    unread = {mark: [text for text in filled if not is_number(_as_amount(mark, text))] for mark in _NOTATIONS}
    marks = [mark for mark in _NOTATIONS if not unread[mark]]
    if not marks:
        odd = min(unread.values(), key=len)
        is_mostly_numbers = 2 * sum(map(bool, map(_STARTS_AS_A_NUMBER.match, filled))) >= len(filled)
        doubt = f"{_quoted(odd[0])} is not a plain number, though other cells are numbers"
        return ColumnType("text", doubt=doubt if is_mostly_numbers else None)
    by_unit = {match["unit"]: text for text in filled if (match := _AMOUNT.fullmatch(text)) and match["unit"]}
    if len(by_unit) > 1:
        one, other, *_ = by_unit.values()
        return ColumnType("text", doubt=f"{_quoted(one)} and {_quoted(other)} are in two currencies")
    for text in filled if len(marks) > 1 else ():
        if _as_amount(".", text) != _as_amount(",", text):
            return ColumnType("text", doubt=f"{_quoted(text)} may have a decimal mark or a mark for thousands")
    return ColumnType("number", partial(_as_amount, marks[0]))


def _as_amount(mark: str, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.lower() in _NULLS:
        return None
    match = _AMOUNT.fullmatch(value)
    if match and _NOTATIONS[mark].fullmatch(match["digits"]):
        number = as_number(match["sign"] + re.sub(rf"[^-\d{mark}]", "", match["digits"]).replace(",", "."))
    else:
        number = as_number(value) if mark == "." else None
    return value if number is None else number


def _as_truth(value: Any) -> Any:
    text = as_text(value).lower()
    return None if text in _NULLS else _TRUTHS.get(text, value)


def _quoted(cell: str) -> str:
    return f'"{clip(cell, 40)}"'


@dataclass(frozen=True, eq=False)
class CorpusColumn:
    """Row `n` has `cells[n]`. A cell may be a list, and a product has every value that any of its variants has."""

    name: str
    cells: Sequence[Any]  # as the file has them; None where a row lacks the column
    has_types: bool = True  # the file tells a list from a text, as JSON does and a table does not
    variants: Mapping[int, Sequence[Any]] = field(default_factory=dict)  # the further cells of a row
    part_of: "CorpusColumn | None" = None  # the whole column, whose type these few cells have

    @cached_property
    def kinds(self) -> set[builtins.type]:
        """The Python types of the cells. Most columns have one, and are then worked on without a call for each cell."""
        return set(map(type, self.cells))

    @cached_property
    def texts(self) -> list[str]:
        if self.kinds == {str}:
            return _unless_the_same(list(map(str.strip, self.cells)), self.cells)
        return converted(self.cells, lambda cell: cell_text(cell).strip())

    @cached_property
    def hashable(self) -> Sequence[Hashable]:
        """Each cell as it is `written`, in a form that can be counted and grouped."""
        if {list, dict}.isdisjoint(map(type, self.written)):
            return self.written
        return [repr(cell) if isinstance(cell, list | dict) else cell for cell in self.written]

    @cached_property
    def written(self) -> list[Any]:
        """Each cell, trimmed, with its variants' values. An empty one is None, and one that spells a list is that."""
        if self.has_types and self.kinds == {str} and not self.variants and all(self.texts):
            return self.texts
        written = converted(self.cells, self._trimmed)
        for row, further in self.variants.items():
            held = (member for cell in (written[row], *map(self._trimmed, further)) for member in members(cell))
            distinct = list({as_text(member): member for member in held}.values())
            written[row] = distinct if len(distinct) > 1 else next(iter(distinct), None)
        return written if self.variants else _unless_the_same(written, self.cells)

    @cached_property
    def has_lists(self) -> bool:
        return list in set(map(type, self.written))

    @cached_property
    def type(self) -> ColumnType:
        return self.part_of.type if self.part_of else type_of(self._distinct)

    @cached_property
    def values(self) -> list[Any]:
        """Each cell in the column's type."""
        if self.type.kind == "text" or (self.type.kind == "number" and all(map(is_number, self._distinct))):
            return self.written
        return converted(self.written, self.typed)

    @cached_property
    def params(self) -> list[Any]:
        """Each cell as it is sent to a target. A table's are numbers or booleans only if all are spelt as in JSON."""
        spelt = {} if self.has_types else {cell: typed_cell(cell) for cell in self._distinct if isinstance(cell, str)}
        if not spelt or any(isinstance(value, str) for value in spelt.values()):
            return self.written
        return [spelt[cell] if isinstance(cell, str) else cell for cell in self.written]

    @cached_property
    def spelling_matters(self) -> bool:
        """Whether two cells are one number and may yet be two things, as the versions 1.1 and 1.10 are."""
        if self.part_of:
            return self.part_of.spelling_matters
        spellings = [value for value in self._distinct if isinstance(value, str)] if self.type.kind == "number" else []
        numbers = [number for number in map(self.type.read, spellings) if number is not None]
        return len(set(numbers)) < len(numbers)

    @property
    def a_text(self) -> str:
        """A cell that shows why the column's type is text."""
        texts = sorted(map(as_text, (self.part_of or self)._distinct))
        return next((text for text in texts if type_of([text]).kind == "text"), texts[-1])

    def of_rows(self, rows: Iterable[int]) -> "CorpusColumn":
        return CorpusColumn(self.name, [self.written[row] for row in rows], part_of=self)

    def typed(self, value: Any) -> Any:
        """Returns a cell, or what one is compared with, in the column's type."""
        if isinstance(value, list):
            return list(map(self.typed, value))
        return value if value is None or isinstance(value, dict) else self.type.read(value)

    def matches(self, row: int, wanted: Any, *, any_case: bool = False) -> bool:
        """Returns whether any member of the cell is what a filter or `--where` wants."""
        if is_range(wanted):
            self.require_order("a filter has a range of")
        elif matches(self.written[row], wanted, any_case=any_case):
            return True
        elif self.type.kind == "text" or (self.spelling_matters and isinstance(wanted, str)):
            return False
        return matches(self.values[row], self.typed(wanted))

    def require_order(self, use: str) -> None:
        """Raises unless it is sure which of two cells is greater. `use` is the start of the error's sentence."""
        if self.type.doubt:
            raise InputError(
                f'{use} "{self.name}", whose order is not sure: {self.type.doubt}.',
                "Write every cell of that column in one way, or leave the odd ones empty.",
            )

    @cached_property
    def _distinct(self) -> set[Any]:
        if self.hashable is self.written:
            return set(self.written) - {None}
        cells = (member for cell in self.written for member in members(cell)) if self.has_lists else self.written
        return {as_text(cell) if isinstance(cell, dict | list) else cell for cell in cells} - {None}

    def _trimmed(self, cell: Any) -> Any:
        if isinstance(cell, list | tuple):
            return [member.strip() if isinstance(member, str) else member for member in cell]
        if not isinstance(cell, str):
            return None if cell != cell else cell  # NaN is how data frames write an empty cell
        cell = cell.strip()
        if not self.has_types and cell.startswith("["):
            for parse in (typed_cell, list_in_a_cell):
                if isinstance(spelt := parse(cell), list):
                    return self._trimmed(spelt)
        return cell or None


def converted(cells: Sequence[Any], convert: Callable[[Any], Any]) -> list[Any]:
    """Converts each distinct cell once, if that is safe: 1, 1.0 and true are equal, and yet must be told apart."""
    kinds = set(map(type, cells)) - {str, type(None)}
    if len(kinds) <= 1 and kinds <= {bool, int, float}:
        return list(map({cell: convert(cell) for cell in set(cells)}.__getitem__, cells))
    of_a_text = cache(convert)
    return [of_a_text(cell) if type(cell) is str else convert(cell) for cell in cells]


def _unless_the_same(made: list[Any], cells: Sequence[Any]) -> list[Any]:
    """Most cells need no converting, and a second list of them would only take memory."""
    return cells if isinstance(cells, list) and made == cells else made
