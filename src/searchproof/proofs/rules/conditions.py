"""A user's SQL condition on every hit, evaluated by SQLite with the query's parameters bound as data.

Many rows have the same values in the columns that a condition reads. Each distinct set of values is one row of a
table, so a million products that are in stock or not are two rows, and each is judged once.

A list meets a comparison as it meets a filter: if any member does. It meets a negative one, such as `tags != 'adult'`,
if every member does, so that this says the same as `not tags = 'adult'`.
"""

import json
import re
import sqlite3
import weakref
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from searchproof.core.errors import InputError
from searchproof.core.fields import members
from searchproof.core.filters import as_number
from searchproof.core.search import as_text
from searchproof.core.templates import placeholders
from searchproof.core.wording import clip, encodable
from searchproof.files.columns import CorpusColumn
from searchproof.files.corpus import Corpus
from searchproof.proofs.rules.sql import SqlComparison, Token, parts_of, tokens_of

_UNKNOWN_COLUMN = "no such column: "
_MOST_REMEMBERED = 20_000  # sets of parameters, which bounds the memory
_OF_ONE_MEMBER = ("", "lower", "upper", "trim")  # the functions that may be applied to each member of a list


class _Operand(NamedTuple):
    """A parameter or a literal. It is bound in the type of the column that it is compared with."""

    token: Token
    column: int | None
    as_written: bool


class _FittedSql(NamedTuple):
    sql: str
    operands: list[_Operand]


class Condition:
    """`columns` and `params` are known at once. `load` must come before any verdict."""

    def __init__(self, name: str, sql: str) -> None:
        self.name, self.sql = name, sql
        self._tokens = tokens_of(sql)
        self.params = sorted(
            {token.value for token in self._tokens if token.kind == "param"}.union(
                *(placeholders(token.value) for token in self._tokens if token.kind == "text")
            )
        )
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._db.close)  # the diagnosis judges hits after the proof has ended
        self.columns = self._find_columns()
        for table in ("corpus_values", "hit_values"):
            cells = ", ".join(f"typed{place}, written{place}" for place in range(len(self.columns)))
            self._db.execute(f"create table {table} (`#` integer primary key, {cells})")
        self.in_corpus = False  # whether the corpus has every column, so that a row can be judged without its hit
        self._of_corpus: list[CorpusColumn] = []
        self._statements: dict[object, _FittedSql] = {}  # by the types of the columns
        self._group_of = array("i")  # for each row of the corpus, its row of the table
        self._failing = b""  # for each row of the corpus; only with no parameters
        self._known: dict[str, tuple[set[int], set[int]]] = {}  # by parameters: the groups that hold, and that fail

    def load(self, corpus: Corpus | None) -> None:
        found = [corpus.column(name) if corpus else None for name in self.columns]
        self._of_corpus = [column or CorpusColumn(name, []) for column, name in zip(found, self.columns, strict=True)]
        self._statement(self._of_corpus)  # what is ambiguous is refused now
        self.in_corpus = all(found)
        if not self.in_corpus:
            return
        rows = zip(*(column.hashable for column in self._of_corpus), strict=True)
        self._group_of = array("i", map(defaultdict[object, int](count().__next__).__getitem__, rows))
        row_of_group = dict(zip(self._group_of, count()))
        self._insert("corpus_values", self._of_corpus, row_of_group.items())
        if not self.params:
            failing = self._select("corpus_values", self._of_corpus, {})
            self._failing = bytes(map(failing.__contains__, self._group_of))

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
            failing |= self._select("corpus_values", self._of_corpus, params, new)
            holding |= new - failing
        return [row for row in rows if self._group_of[row] in failing]

    def failing_cells(self, columns: Sequence[CorpusColumn], params: Mapping[str, Any]) -> list[int]:
        """Returns the places at which these cells fail. There is a column for each of `columns`."""
        self._db.execute("delete from hit_values")
        self._insert("hit_values", columns, enumerate(range(len(columns[0].cells))))
        return sorted(self._select("hit_values", columns, params))

    def _find_columns(self) -> list[str]:
        """SQLite names one unknown column at a time, so the condition is tried until it has them all."""
        code = " ".join(map(_as_sql, self._tokens))
        columns: list[str] = []
        while True:
            row = ", ".join(["0", *(f"null as `{name}`" for name in columns)])
            try:
                self._db.execute(f"select 1 from (select {row}) where ({code})", dict.fromkeys(self.params))
                break
            except (sqlite3.Error, ValueError) as error:
                name = str(error).removeprefix(_UNKNOWN_COLUMN)
                if name == str(error) or name in columns:
                    raise self._refusal(f"is not a condition that SQLite can read ({error})") from None
                columns.append(name)
        if not columns:
            raise self._refusal("names no column, so no hit could change its outcome")
        return columns

    def _statement(self, columns: Sequence[CorpusColumn]) -> _FittedSql:
        types = tuple((one.type.kind, one.type.doubt, one.has_lists, one.spelling_matters) for one in columns)
        if types not in self._statements:
            operands: list[_Operand] = []
            parts = parts_of(self._tokens)
            fitted = (part if isinstance(part, str) else self._fitted(part, columns, operands) for part in parts)
            self._statements[types] = _FittedSql(" ".join(fitted), operands)
        return self._statements[types]

    def _fitted(self, comparison: SqlComparison, columns: Sequence[CorpusColumn], operands: list[_Operand]) -> str:
        """Returns the comparison as SQL on our table, and adds the values that it binds to `operands`."""
        places = self._columns_in(comparison)
        plain = {number for place, number in places.items() if not comparison.functions[place]}
        for number in plain:
            self._check_type(comparison, columns[number], [columns[other] for other in plain])
        as_written = not comparison.is_by_size and _compares_spellings(comparison, [columns[n] for n in plain])
        partner = min(plain) if len(plain) == 1 else None

        words, lists = [], set()
        for place, (token, function) in enumerate(zip(comparison.tokens, comparison.functions, strict=True)):
            if place in places:
                cell = f"{'written' if as_written or function in _OF_ONE_MEMBER[1:] else 'typed'}{places[place]}"
                if not columns[places[place]].has_lists or function.startswith("json"):
                    words.append(cell)
                elif comparison.has("null", "isnull", "notnull"):
                    words.append(f"nullif({cell}, '[]')")
                elif function in _OF_ONE_MEMBER and comparison.is_simple:
                    words.append(f"{cell}_member.value")
                    lists.add(cell)
                else:
                    raise InputError(
                        f'the rule {self.name} does not say which members of the list "{token.value}" it means.',
                        f"Compare the column itself, as in {token.value} != 'a', or use json_each({token.value}).",
                    )
            elif token.kind in ("param", "number") or (token.kind == "text" and not placeholders(token.value)):
                words.append(f":_{len(operands)}")
                operands.append(_Operand(token, None if function else partner, as_written))
            else:
                words.append(_as_sql(token))
        return _over_members(" ".join(words), sorted(lists), every=comparison.is_negative)

    def _columns_in(self, comparison: SqlComparison) -> dict[int, int]:
        """Maps the place of each token that names a column to that column's number."""
        numbers = {name.lower(): number for number, name in enumerate(self.columns)}
        following = [*comparison.tokens[1:], Token("sign", "")]
        return {
            place: numbers[token.value.lower()]
            for place, (token, after) in enumerate(zip(comparison.tokens, following, strict=True))
            if token.kind in ("name", "word") and token.value.lower() in numbers and after.keyword != "("
        }

    def _check_type(self, comparison: SqlComparison, column: CorpusColumn, compared: Sequence[CorpusColumn]) -> None:
        if column.type.kind != "text":
            return
        has_a_number = any(token.kind == "number" for token in comparison.plain)
        if comparison.is_by_size or has_a_number:
            column.require_order(f"the rule {self.name} compares")
        meets_a_number = has_a_number or any(other.type.kind == "number" for other in compared)
        if comparison.is_a_truth or (comparison.is_by_size and meets_a_number):
            raise self._not_a_number(column)

    def _not_a_number(self, column: CorpusColumn) -> InputError:
        return InputError(
            f'the rule {self.name} takes "{column.name}" for a number or a boolean, but it has text such as '
            f'"{clip(column.a_text, 40)}".',
            "Correct those cells, or compare the column with text in 'single quotes'.",
        )

    def _insert(self, table: str, columns: Sequence[CorpusColumn], rows: Iterable[tuple[int, int]]) -> None:
        """`rows` are the key in the table, and the row of the columns."""
        records = ([key, *(cell for column in columns for cell in _stored(column, row))] for key, row in rows)
        self._db.executemany(f"insert into {table} values (?{', ?, ?' * len(columns)})", records)

    def _select(
        self,
        table: str,
        columns: Sequence[CorpusColumn],
        params: Mapping[str, Any],
        among: Collection[int] | None = None,
    ) -> set[int]:
        sql, operands = self._statement(columns)
        values = {name: _bindable(params[name]) for name in self.params}
        values |= {f"_{n}": _bindable(_value_of(operand, columns, params)) for n, operand in enumerate(operands)}
        chosen = "" if among is None else f"`#` in ({', '.join(map(str, among))}) and"
        try:
            found = self._db.execute(f"select `#` from {table} where {chosen} ({sql}) is not true", values)
            return {place for (place,) in found}
        except sqlite3.Error as error:
            raise self._refusal(f"could not be evaluated ({error})") from None

    def _refusal(self, problem: str) -> InputError:
        return InputError(
            f"the rule {self.name}, {clip(self.sql)}, {problem}.",
            "Write one condition in SQLite's dialect, such as: price > 0 and brand != 'acme'",
        )


def _as_sql(token: Token) -> str:
    """A name is quoted, so that SQLite cannot take an unknown one for text."""
    if token.kind == "text":
        return "('{}')".format(re.sub(r"\{([A-Za-z_]\w*)\}", r"' || :\1 || '", token.value))
    return {"name": f"`{token.value}`", "param": f":{token.value}"}.get(token.kind, token.value)


def _compares_spellings(comparison: SqlComparison, columns: Sequence[CorpusColumn]) -> bool:
    """Returns whether the cells count as they are written, as they do for a pattern or beside a text."""
    if comparison.has("like", "glob", "||") or any(column.type.kind == "text" for column in columns):
        return True
    is_quoted = any(token.kind == "text" for token in comparison.plain)
    return is_quoted and any(column.spelling_matters or column.type.kind == "empty" for column in columns)


def _over_members(comparison: str, lists: Sequence[str], *, every: bool) -> str:
    if not lists:
        return comparison
    sources = ", ".join(f"json_each({cell}) as {cell}_member" for cell in lists)
    test = f"exists (select 1 from {sources} where {comparison})"
    if every:
        test = f"not exists (select 1 from {sources} where not ({comparison}))"
    return f"(case when {' and '.join(f'{cell} is not null' for cell in lists)} then {test} end)"


def _value_of(operand: _Operand, columns: Sequence[CorpusColumn], params: Mapping[str, Any]) -> Any:
    kind, value = operand.token
    if kind == "number":
        literal: Any = int(value, 16) if "x" in value.lower() else int(value) if value.isdigit() else float(value)
    else:
        literal = params[value] if kind == "param" else value.replace("''", "'")
    if operand.column is None or literal is None or isinstance(literal, list | dict):
        return literal
    column = columns[operand.column]
    if operand.as_written or column.type.kind == "text":
        return as_text(literal)
    typed = column.typed(literal)
    if isinstance(typed, str) and (number := as_number(typed)) is not None:  # a column of 0 and 1, beside "2"
        return number
    return literal if typed is None else typed


def _stored(column: CorpusColumn, row: int) -> tuple[Any, Any]:
    """Returns a cell for SQLite: in its type, and as it is written."""
    cell, is_text = column.written[row], column.type.kind == "text"
    if cell is None:
        return None, None
    if not column.has_lists:
        text = encodable(as_text(cell))
        return text if is_text else _bindable(column.values[row]), text
    written = [as_text(member) for member in members(cell) if member is not None]
    return json.dumps(written if is_text else members(column.values[row])), json.dumps(written)


def _bindable(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value)
    if isinstance(value, str):
        return encodable(value)
    return str(value) if isinstance(value, int) and abs(value) >= 2**63 else value
