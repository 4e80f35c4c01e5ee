"""Which rows of a table of searches are searches, and how often each was made."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from searchproof.core.errors import InputError
from searchproof.core.wording import clip, count, listed
from searchproof.files.context import assume
from searchproof.files.delimited import column_key
from searchproof.files.formats import container_of
from searchproof.files.rows import Row, missing_column

COUNT_COLUMNS = (
    *("searches", "search_count", "total_unique_searches", "event_count", "eventCount", "impressions"),
    *("popularity", "frequency", "views", "pageviews"),
)
EVENT_COLUMNS = ("action_name", "event_name", "event_type", "eventType", "event", "action")  # the first is UBI's
_SEARCH_EVENT = re.compile(r"(?i)(?!.*(click|impression|select|suggest|complete|hover|cart)).*(search|query)")
_TOTAL = re.compile(r"(?i)\W*((grand )?total[se]?|totaal|sum|summe|gesamt\w*|razem|итого|合計|合计|总计)\W*")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.'\s]\d{3})+")


def only_searches(rows: list[Row]) -> list[Row]:
    """The events that follow a search repeat its text. UBI has a record for each search, which names no event."""
    names = {name for row in rows for name in row.values}
    column = next((name for name in EVENT_COLUMNS if name in names), None)
    if column is None:
        return rows
    kept = [row for row in rows if _SEARCH_EVENT.match(row.text(column))]
    if column == EVENT_COLUMNS[0]:
        kept = [row for row in rows if not row.text(column).strip()] or kept
        if not kept:
            raise InputError(
                f"{rows[0].path} has only events ({listed({row.text(column): 0 for row in rows})}), and no searches.",
                "Export the searches, which are in ubi_queries.",
            )
    if kept:
        say_what_is_left_out(rows, kept, f'whose "{column}" is no search')
    return kept or rows


def say_what_is_left_out(rows: Sequence[Row], kept: Sequence[Row], which: str) -> None:
    if left_out := round(sum(row.times for row in rows) - sum(row.times for row in kept)):
        assume(f"{rows[0].path} has {count(left_out, 'row')} {which}. Such rows are left out.")


def without_total(rows: list[Row], text_column: str, named: str | None) -> list[Row]:
    """A report may start or end with its total. A search for the word "total" does not outnumber all the others.

    Under another name, a total is the exact sum, with no query beside it or at the end of a list that falls.
    """
    column = named or _usual_count_column(rows[0])
    if column is None or len(rows) < 3:  # a total is of two rows or more
        return rows
    try:
        counts = counts_in(rows, column)
    except InputError:  # if that column is used, its reader says what is wrong
        return rows
    for edge in (0, len(rows) - 1):
        row, others = rows[edge], counts[:edge] + counts[edge + 1 :]
        label, is_the_sum = row.text(text_column).strip(), math.isclose(counts[edge], sum(others))
        if _TOTAL.fullmatch(label):
            is_total = is_the_sum or counts[edge] > sum(others)
        else:
            is_total = is_the_sum and (not label or (edge > 0 and _falls(others)))
        if is_total and row.times == 1 and not row.values.get("params"):
            assume(f"{row.where} is the total of the other rows, and is left out.")
            return rows[:edge] + rows[edge + 1 :]
    return rows


def _falls(counts: Sequence[float]) -> bool:
    return len(counts) > 2 and counts[0] > counts[-1] and all(one >= two for one, two in pairwise(counts))


def count_column(rows: Sequence[Row], named: str | None, *, is_export: bool) -> str:
    """A table with a `query` column is the user's own, and is weighted only by `count` or by a column that is named."""
    first = rows[0]
    if named:
        if not any(named in row.values for row in rows):
            raise missing_column(first.path, named, first.values, "Give --count-field one of those.")
        return named
    column = _usual_count_column(first) or "count"
    if column == "count":
        return column
    if not is_export:
        assume(f'{first.path}: each row counts once. To weigh the queries, give --count-field "{column}".')
        return "count"
    assume(f'{first.path}: the counts are read from "{column}". --count-field names another column.')
    return column


def _usual_count_column(row: Row) -> str | None:
    """A report that compares two periods has the period in each name, and the later one first."""
    of_a_period = (name for name in row.values if column_key(name).endswith("_impressions"))
    return row.first_of(("count", *COUNT_COLUMNS)) or next(of_a_period, None)


def counts_in(rows: Sequence[Row], column: str) -> list[float]:
    """Returns how often each query is asked. In text, "1.200" is 1200 unless the column shows a decimal point."""
    cells = [row.values.get(column) for row in rows]
    texts = [cell.strip() for cell in cells if isinstance(cell, str) and "." in cell]
    has_decimals = bool(texts) and (
        any(re.fullmatch(r"\d*\.\d+", text) and not _THOUSANDS.fullmatch(text) for text in texts)
        or container_of(rows[0].path) == "spreadsheet"
    )
    counts = []
    for row, cell in zip(rows, cells, strict=True):
        text = row.text(column).strip() or "1"
        if isinstance(cell, str) and _THOUSANDS.fullmatch(text) and not (has_decimals and text.count(".") == 1):
            text = re.sub(r"\D", "", text)
        counts.append(row.times * _count(row, text))
    return counts


def _count(row: Row, text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise InputError(f'{row.where}: the count "{clip(text, 40)}" is not a number from 0 up.', "Write it like 1200.")
