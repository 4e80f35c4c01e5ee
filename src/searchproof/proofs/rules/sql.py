"""Splits an SQL condition into its comparisons, so that each can be fitted to the types of the columns that it reads.

SQLite still evaluates it. Left to itself, it ranks any text above any number, and knows no lists.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)
    |'\{(?P<quoted_param>[A-Za-z_]\w*)\}' | \{(?P<param>[A-Za-z_]\w*)\} | '(?P<text>(?:[^']|'')*)'
    |"(?P<double_quoted>[^"`]*)" | `(?P<backquoted>[^`]*)` | \[(?P<bracketed>[^]`]*)\] | (?P<path>[^\W\d]\w*(?:\.\w+)+)
    |(?P<number>0[xX][0-9a-fA-F]+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?) | (?P<word>\w+)
    |(?P<sign><=|>=|<>|!=|==|\|\||->>?|<<|>>|\S)""",
    re.DOTALL | re.VERBOSE,
)
_KINDS = {"quoted_param": "param"} | dict.fromkeys(("double_quoted", "backquoted", "bracketed", "path"), "name")
_NOT_FUNCTIONS = ("in", "and", "or", "not", "is", "like", "glob", "between", "when", "then", "else", "case")
_KEEP_THE_VALUE = ("abs", "round", "coalesce", "ifnull", "nullif", "min", "max", "iif")
_BY_SIZE = ("<", "<=", ">", ">=", "between", "+", "*", "/", "%")
_COMPARING = (*_BY_SIZE, "=", "==", "!=", "<>", "in", "like", "glob", "is", "isnull", "notnull")


class Token(NamedTuple):
    kind: str  # text, number, param, name (quoted, or a path), word or sign
    value: str

    @property
    def keyword(self) -> str:
        return self.value.lower() if self.kind in ("word", "sign") else ""


@dataclass(frozen=True)
class SqlComparison:
    """What stands between `and`, `or` and `not`, such as `price <= 500` or a lone `in_stock`."""

    tokens: Sequence[Token]

    @cached_property
    def functions(self) -> list[str]:
        """For each token, the innermost function that changes its value, or nothing."""
        stack, functions = [""], []
        for before, token in zip([Token("sign", "("), *self.tokens], self.tokens, strict=False):
            if token.keyword == ")" and len(stack) > 1:
                stack.pop()
            functions.append(stack[-1])
            if token.keyword == "(":
                is_a_call = before.kind == "word" and before.keyword not in (*_NOT_FUNCTIONS, *_KEEP_THE_VALUE)
                stack.append(before.keyword if is_a_call else stack[-1])
        return functions

    def has(self, *keywords: str) -> bool:
        return any(token.keyword in keywords for token in self.plain)

    @cached_property
    def plain(self) -> list[Token]:
        return [token for token, function in zip(self.tokens, self.functions, strict=True) if not function]

    @property
    def is_by_size(self) -> bool:
        return self.has(*_BY_SIZE)

    @property
    def is_a_truth(self) -> bool:
        return self.has("true", "false") or not self.has(*_COMPARING)

    @property
    def is_negative(self) -> bool:
        return self.has("!=", "<>", "not")

    @property
    def is_simple(self) -> bool:
        """Whether it compares once, so that it is clear what it asks of the members of a list."""
        operators = [token.keyword for token in self.plain if token.keyword in _COMPARING]
        return len([sign for sign in operators if sign not in "+*/%"]) <= 1 and not self.has("case", "select", "iif")


def tokens_of(sql: str) -> list[Token]:
    matches = (match for match in _TOKEN.finditer(sql.strip().rstrip(";")) if match.lastgroup != "comment")
    groups = ((str(match.lastgroup), match) for match in matches)
    return [Token(_KINDS.get(group, group), match[group]) for group, match in groups]


def parts_of(tokens: Sequence[Token]) -> Iterator[str | SqlComparison]:
    """Yields the comparisons in their order, and between them the words and brackets that join them."""
    for joint, operand in _operands(tokens):
        yield joint
        while operand and operand[0].keyword == "not":
            yield "not"
            operand = operand[1:]
        if _is_bracketed(operand):
            yield from ("(", *parts_of(operand[1:-1]), ")")
        else:
            yield SqlComparison(operand)


def _operands(tokens: Sequence[Token]) -> Iterator[tuple[str, Sequence[Token]]]:
    """Yields what each `and` and `or` joins, with the word before it. The `and` of a `between` joins nothing."""
    joint, start, in_between = "", 0, False
    for place, (token, depth) in enumerate(zip(tokens, _depths(tokens), strict=True)):
        if depth or token.keyword not in ("and", "or", "between"):
            continue
        if token.keyword != "between" and not in_between:
            yield joint, tokens[start:place]
            joint, start = token.keyword, place + 1
        in_between = token.keyword == "between"
    yield joint, tokens[start:]


def _depths(tokens: Sequence[Token]) -> Iterator[int]:
    """Yields how many brackets are open after each token. A `case` counts as one until its `end`."""
    opened: list[str] = []
    for token in tokens:
        if token.keyword in ("(", "case"):
            opened.append(token.keyword)
        elif opened and (opened[-1], token.keyword) in (("(", ")"), ("case", "end")):
            opened.pop()
        yield len(opened)


def _is_bracketed(tokens: Sequence[Token]) -> bool:
    is_one_group = len(tokens) > 2 and tokens[0].keyword == "(" and all(list(_depths(tokens))[:-1])
    return is_one_group and tokens[1].keyword != "select"
