"""A user's SQL condition on every hit, evaluated by SQLite with the query's parameters bound as data.

Many rows have the same values in the columns that a condition reads. Each distinct set of values is one row of a
table, so a million products that are in stock or not are two rows, and each is judged once.
"""

import json
import re
import sqlite3
from array import array
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from searchproof.analysis.filters import as_number
from searchproof.core.errors import InputError
from searchproof.core.search import as_text
from searchproof.core.templates import placeholders
from searchproof.core.wording import clip, encodable, listed

_PIECE = re.compile(
    r"""--[^\n]*|/\*.*?\*/|`[^`]*`|'(?P<string>(?:[^']|'')*)'|"(?P<name>[^"`]*)"
    |\{(?P<param>[A-Za-z_]\w*)\}|(?P<path>\b[^\W\d]\w*(?:\.\w+)+)""",
    re.DOTALL | re.VERBOSE,
)
_UNKNOWN_COLUMN = "no such column: "
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), 1) | dict.fromkeys(("false", "f", "no", "n", "0"), 0)
_NULLS = ("", "null", "none", "nan", "n/a", "na", "-", "\\n")
_MOST_REMEMBERED = 20_000  # sets of parameters

Convert = Callable[[str], int | float | str | None]


class Condition:
    """`columns` and `params` are known at once. `load` must come before any verdict."""

    def __init__(self, name: str, sql: str) -> None:
        self.name, self.sql = name, sql
        self._names: set[str] = set()
        self._code = _PIECE.sub(self._translate, sql.strip().rstrip(";"))
        self.params = sorted(self._names)
        self._db = sqlite3.connect(":memory:")
        self.columns = self._find_columns()
        self.in_corpus = False  # whether the corpus has every column, so that a row can be judged without its hit
        self._converters: list[Convert] = []
        self._group_of = array("i")  # for each row of the corpus, its row of the table
        self._failing = b""  # for each row of the corpus; only with no parameters
        self._known: dict[str, tuple[set[int], set[int]]] = {}  # by parameters: the groups that hold, and that fail

    def close(self) -> None:
        self._db.close()

    def load(self, corpus_columns: Mapping[str, Sequence[str]]) -> None:
        kinds = [self._kind_of(name, corpus_columns.get(name)) for name in self.columns]
        self._converters = [convert for _, convert in kinds]
        declared = [f"`{name}` {affinity}" for name, (affinity, _) in zip(self.columns, kinds, strict=True)]
        for table in ("corpus_values", "hit_values"):
            self._db.execute(f"create table {table} ({', '.join(['`#` integer primary key', *declared])})")
        self.in_corpus = all(name in corpus_columns for name in self.columns)
        if not self.in_corpus:
            return
        groups: dict[tuple[str, ...], int] = {}
        rows = zip(*(corpus_columns[name] for name in self.columns), strict=True)
        self._group_of = array("i", (groups.setdefault(cells, len(groups)) for cells in rows))
        self._insert("corpus_values", groups)
        if not self.params:
            failing = self._select("corpus_values", {})
            self._failing = bytes(group in failing for group in self._group_of)

    def failing_rows(self, rows: Sequence[int], params: Mapping[str, Any]) -> list[int]:
        """Returns those of these corpus rows for which the condition is false or null."""
        if not self.params:
            return list(filter(self._failing.__getitem__, rows))
        key = repr([params[name] for name in self.params])
        if key not in self._known:
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
            self._known[key] = set(), set()
        holding, failing = self._known[key]
        groups = set(map(self._group_of.__getitem__, rows))
        if groups <= holding:
            return []
        if new := groups - holding - failing:
            failing |= self._select("corpus_values", params, new)
            holding |= new - failing
        return [row for row in rows if self._group_of[row] in failing]

    def failing_values(self, records: Sequence[Sequence[str]], params: Mapping[str, Any]) -> list[int]:
        """Returns the places of the records that fail. Each has the text of a cell for each of `columns`."""
        self._db.execute("delete from hit_values")
        self._insert("hit_values", records)
        return sorted(self._select("hit_values", params))

    def _translate(self, piece: re.Match[str]) -> str:
        """Turns each placeholder into a bound parameter, and quotes names so that SQLite cannot take one for text."""
        if name := piece["name"] or piece["path"]:
            return f"`{name}`"
        if piece["param"]:
            self._names.add(piece["param"])
            return f":{piece['param']}"
        if not (names := placeholders(piece["string"])):
            return piece[0]
        self._names |= names
        joined = re.sub(r"\{([A-Za-z_]\w*)\}", r"' || :\1 || '", piece[0])
        return f"({joined})"

    def _find_columns(self) -> list[str]:
        """SQLite names one unknown column at a time, so the condition is tried until it has them all."""
        columns: list[str] = []
        while True:
            row = ", ".join(["0", *(f"null as `{name}`" for name in columns)])
            try:
                self._db.execute(f"select 1 from (select {row}) where ({self._code}\n)", dict.fromkeys(self.params))
                break
            except (sqlite3.Error, ValueError) as error:
                name = str(error).removeprefix(_UNKNOWN_COLUMN)
                if name == str(error) or name in columns:
                    raise self._refusal(f"is not a condition that SQLite can read ({error})") from None
                columns.append(name)
        if not columns:
            raise self._refusal("names no column, so no hit could change its outcome")
        return columns

    def _kind_of(self, column: str, cells: Sequence[str] | None) -> tuple[str, Convert]:
        """Returns a column's SQLite type, and how to convert a cell. `cells` is None for a field of the hits.

        Cells are text, whatever the file. SQLite would rank any text above any number, so that `price > 0` held for
        "call us". Where a column is compared by size, a cell that is no number is therefore null.
        """
        name = rf"(?i)(?<![\w:])`?{re.escape(column)}`?\s*"
        if re.search(name + r"((==?|!=|<>|is(\s+not)?|(not\s+)?in)\s*\(?\s*'|(not\s+)?(like|glob)\b)", self._code):
            return "text", _as_text
        by_size = name + r"(<(?!>)=?|>=?|(not\s+)?between\b)\s*"
        with_number = re.search(by_size + r"[-+]?\.?\d", self._code)
        if cells is None:
            return "numeric", _as_number if with_number else _as_anything
        distinct = {cell.strip() for cell in set(cells)}
        filled = [cell for cell in distinct if cell.lower() not in _NULLS]
        numbers = sum(as_number(cell) is not None for cell in filled)
        if numbers == len(filled) or (2 * numbers >= len(filled) and re.search(by_size, self._code)):
            return "numeric", _as_number
        if all(cell.lower() in _TRUTHS for cell in filled):
            return "integer", _as_truth
        if with_number or re.search(name + r"(==?|!=|<>|is(\s+not)?)\s*(true|false)\b", self._code):
            odd = sorted(cell for cell in filled if as_number(cell) is None and cell.lower() not in _TRUTHS)
            raise InputError(
                f'the rule {self.name} takes "{column}" for a number or a boolean, but it has text such as '
                f"{listed((repr(clip(cell, 30)) for cell in odd), 3)}.",
                "Correct those cells, or compare the column with text in 'single quotes'.",
            )
        return "text", _as_text

    def _insert(self, table: str, records: Collection[Sequence[str]]) -> None:
        converted = (
            (place, *(convert(cell) for convert, cell in zip(self._converters, cells, strict=True)))
            for place, cells in enumerate(records)
        )
        self._db.executemany(f"insert into {table} values (?{', ?' * len(self.columns)})", converted)

    def _select(self, table: str, params: Mapping[str, Any], among: Collection[int] | None = None) -> set[int]:
        chosen = "" if among is None else f"`#` in ({', '.join(map(str, among))}) and"
        values = {name: self._bound(params[name]) for name in self.params}
        with self._errors():
            found = self._db.execute(f"select `#` from {table} where {chosen} ({self._code}\n) is not true", values)
            return {place for (place,) in found}

    def _bound(self, value: Any) -> Any:
        if isinstance(value, list | dict):
            return json.dumps(value)
        if isinstance(value, str):
            is_truth = _as_truth in self._converters and value.lower() in ("true", "false", "yes", "no")
            return _as_truth(value) if is_truth else encodable(value)
        return str(value) if isinstance(value, int) and abs(value) >= 2**63 else value

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._refusal(f"could not be evaluated ({error})") from None

    def _refusal(self, problem: str) -> InputError:
        return InputError(
            f"the rule {self.name}, {clip(self.sql)}, {problem}.",
            "Write one condition in SQLite's dialect, such as: price > 0 and brand != 'acme'",
        )


def cell_of(value: Any) -> str:
    """Returns a field of a hit as a corpus would hold it."""
    if value is None:
        return ""
    return " ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)


def _as_text(cell: str) -> str | None:
    return encodable(cell) or None


def _as_number(cell: str) -> int | float | None:
    return as_number(cell.strip())


def _as_truth(cell: str) -> int | None:
    return _TRUTHS.get(cell.strip().lower())


def _as_anything(cell: str) -> int | str | None:
    """The column's numeric affinity turns text that is a number into one."""
    return _as_truth(cell) if cell.lower() in ("true", "false") else _as_text(cell)
