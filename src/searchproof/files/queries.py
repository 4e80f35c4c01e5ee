"""A list of queries: plain lines, topics, a table with a `query` column, or a search log as a tool exports it."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from msgspec import json

from searchproof.core.errors import InputError
from searchproof.core.jsontext import parse_json
from searchproof.core.search import Query, as_text
from searchproof.core.wording import count
from searchproof.files.context import assume
from searchproof.files.formats import container_of
from searchproof.files.rows import Row, missing_column, read_rows, refuse_duplicate_ids, refuse_unread_columns

PARAMETER_WORDS = ("param", "parameters", "filter", "filters")  # in the name of a column that was meant as `params`
_ID_COLUMNS = ("id", "_id", "qid", "query_id")
_TEXT_COLUMNS = ("query", "text", "q", "query_text", "question", "user_input")
QUESTION_COLUMNS = ("question", "user_input", "query", "q", "query_text", "text")
# What UBI, OpenSearch, Search Console, Google Analytics, Shopify and Algolia call a query, and how often it was asked.
_LOG_COLUMNS = ("user_query", "queryText", "top_queries", "search_term", "searchTerm", "search_query", "search")
_LOG_COUNTS = ("searches", "search_count", "total_unique_searches", "event_count", "eventCount", "impressions")
_TOPIC_COLUMNS = ("title",)
_TOPIC_IDS = ("topic_id", "number", "num")
_NO_QUERY = ("", "(not set)", "(other)", "<empty search>")  # in a log
_TOTALS = ("total", "totals", "grand total")
_UBI_COLUMNS = ("client_id", "query_attributes", "query_response_id", "query_response_hit_ids")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.'\s]\d{3})+")


@dataclass(frozen=True)
class QueryColumns:
    """The columns that the user named. One left as None is found by its usual name."""

    text: str | None = None
    count: str | None = None


USUAL_COLUMNS = QueryColumns()


@dataclass(frozen=True, slots=True)
class ListedQuery:
    id: str  # its number from 1, if the file has no ids
    text: str
    expected: str | None = None
    count: float = 1  # how often it is asked
    params: dict[str, Any] | None = None
    tags: dict[str, str] | None = None  # the other columns that were asked for, or the parameters of those names

    def asking_for(self, k: int) -> Query:
        return Query(self.text, k, self.params)


def read_queries(path: Path, tags: Collection[str] = (), named: QueryColumns = USUAL_COLUMNS) -> list[ListedQuery]:
    rows = query_rows(path, tags, named)
    known = ["params", *tags, *filter(None, (named.text, named.count))]
    # A log has many columns of its own, such as Algolia's count of the searches that had a filter.
    refuse_unread_columns(rows, known, [*PARAMETER_WORDS, "forbidden"], remarks=["withFilterCount"])
    return listed_queries(path, rows, tags, named=named)


def merge_repeats(log: Iterable[ListedQuery]) -> list[ListedQuery]:
    """Returns each query once, with the counts of its repeats added up."""
    queries: dict[tuple[str, bytes], ListedQuery] = {}
    for query in log:
        key = query.text, json.encode(query.params, order="sorted")
        queries[key] = replace(queries[key], count=queries[key].count + query.count) if key in queries else query
    return list(queries.values())


def weights_of(counts: Sequence[float]) -> list[float]:
    """A count of 0 weighs as if asked once, so that it cannot escape a gate. Among shares, it weighs as the least."""
    least = min([1.0, *filter(None, counts)])
    return [times or least for times in counts]


def _with_tags(query: ListedQuery, row: Row, names: Collection[str]) -> ListedQuery:
    values = {name: row.text(name).strip() or as_text((query.params or {}).get(name, "")) for name in names}
    return replace(query, tags={name: value for name, value in values.items() if value})


def query_rows(path: Path, also: Collection[str] = (), named: QueryColumns = USUAL_COLUMNS) -> list[Row]:
    """Returns a row for each query. A log's rows for searches with no text are left out."""
    texts = [named.text] if named.text else [*_TEXT_COLUMNS, *_LOG_COLUMNS, *_TOPIC_COLUMNS]
    columns = [*_ID_COLUMNS, *_TOPIC_IDS, *_LOG_COUNTS, "expected", "count", "params", *texts, *also]
    columns += filter(None, [named.count])
    rows = list(read_rows(path, columns, line_column="query", unheaded=("id", "query"), one_of=texts))
    column = _text_column(rows[0], _TEXT_COLUMNS, named) if rows else None
    if column is None or not (column in _LOG_COLUMNS or (named.text and any(column in row.values for row in rows))):
        return rows
    rows = _without_total(rows, column, named)
    kept = [row for row in rows if " ".join(row.text(column).split()) not in _NO_QUERY or row.values.get("params")]
    if len(kept) < len(rows):
        assume(f'{path} has {count(len(rows) - len(kept), "row")} with no query in "{column}". Such rows are left out.')
    return kept


def _without_total(rows: list[Row], text_column: str, named: QueryColumns) -> list[Row]:
    """A report may start or end with its total. A search for the word "total" does not outnumber all the others."""
    column = named.count or rows[0].first_of(("count", *_LOG_COUNTS))
    if column is None or len(rows) < 3:
        return rows
    for edge in (0, len(rows) - 1):
        if rows[edge].text(text_column).strip().casefold() in _TOTALS:
            counts = _counts(rows, column)
            if 2 * counts[edge] >= sum(counts):
                assume(f"{rows[edge].where} is the total of the other rows, and is left out.")
                return rows[:edge] + rows[edge + 1 :]
    return rows


def listed_queries(
    path: Path,
    rows: list[Row],
    tags: Collection[str] = (),
    text_columns: Sequence[str] = _TEXT_COLUMNS,
    named: QueryColumns = USUAL_COLUMNS,
) -> list[ListedQuery]:
    if not rows:
        raise InputError(f"{path} has no queries.", "Write one query on each line.")
    if named.text and not any(named.text in row.values for row in rows):
        raise _no_query_column(rows[0], named.text)
    first = _text_column(rows[0], text_columns, named)
    is_export = first not in text_columns
    counts = _counts(rows, _count_column(rows, named, is_export))
    if first and is_export and not named.text:
        assume(f'{path}: the queries are read from "{first}". --query-field names another column.')
    id_columns = (*_ID_COLUMNS, *_TOPIC_IDS) if is_export else _ID_COLUMNS
    queries = []
    for number, (row, times) in enumerate(zip(rows, counts, strict=True), 1):
        column = (first if is_export else None) or _text_column(row, text_columns, named)
        if column is None:
            raise _no_query_column(row, text_columns[0])
        queries.append(_query(row, column, row.first_of(id_columns), number, times))
    refuse_duplicate_ids(path, [query.id for query in queries], "Give each query an id of its own.")
    return [_with_tags(query, row, tags) for query, row in zip(queries, rows, strict=True)] if tags else queries


def read_params(row: Row) -> dict[str, Any] | None:
    """A row's `params`: an object, or in a table a cell that holds one as JSON."""
    params = row.values.get("params") or None
    try:
        params = parse_json(params) if isinstance(params, str) else params
    except ValueError:
        params = False
    if params is None or isinstance(params, dict):
        return params
    raise InputError(f"{row.where}: params is not a JSON object.", 'Write it like {"category": "shoes"}.')


def _text_column(row: Row, usual: Sequence[str], named: QueryColumns) -> str | None:
    if named.text:
        return named.text
    # In UBI, `query` is the request that went to the engine, and `user_query` is what was typed.
    if "user_query" in row.values and (row.first_of(_UBI_COLUMNS) or row.text("query").lstrip()[:1] in ("", "{")):
        return "user_query"
    return row.first_of((*usual, *_LOG_COLUMNS, *_TOPIC_COLUMNS))


def _no_query_column(row: Row, name: str) -> InputError:
    remedy = "Name the column of queries with --query-field, or use a .txt file with one query on each line."
    return missing_column(row.path, name, row.values, remedy)


def _query(row: Row, text_column: str, id_column: str | None, number: int, times: float) -> ListedQuery:
    text = row.text_to_type(text_column, "--query-field").strip()
    query_id = row.text(id_column).strip() if id_column else str(number)
    params = read_params(row)
    if not query_id or not (text or params):  # an empty query with parameters is a browse page
        raise InputError(f"{row.where} has no {'query' if query_id else 'id'}.", "Fill it in, or remove the row.")
    return ListedQuery(query_id, text, row.text("expected").strip() or None, times, params)


def _count_column(rows: Sequence[Row], named: QueryColumns, is_export: bool) -> str:
    """A table with a `query` column is the user's own, and is weighted only by `count` or by a column that is named."""
    first = rows[0]
    if named.count:
        if not any(named.count in row.values for row in rows):
            raise missing_column(first.path, named.count, first.values, "Give --count-field one of those.")
        return named.count
    column = first.first_of(("count", *_LOG_COUNTS)) or "count"
    if column == "count":
        return column
    if not is_export:
        assume(f'{first.path}: each row counts once. To weigh the queries, give --count-field "{column}".')
        return "count"
    assume(f'{first.path}: the counts are read from "{column}". --count-field names another column.')
    return column


def _counts(rows: Sequence[Row], column: str) -> list[float]:
    """Returns how often each query is asked. In text, "1.200" is 1200 unless the column shows a decimal point."""
    cells = [row.values.get(column) for row in rows]
    has_decimals = container_of(rows[0].path) == "spreadsheet" or any(
        isinstance(cell, str) and re.fullmatch(r"\d*\.\d+", cell.strip()) and not _THOUSANDS.fullmatch(cell.strip())
        for cell in cells
    )
    counts = []
    for row, cell in zip(rows, cells, strict=True):
        text = row.text(column).strip() or "1"
        if isinstance(cell, str) and _THOUSANDS.fullmatch(text) and not (has_decimals and text.count(".") == 1):
            text = re.sub(r"\D", "", text)
        counts.append(_count(row, text))
    return counts


def _count(row: Row, text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise InputError(f'{row.where}: the count "{text}" is not a number from 0 up.', "Write it like 1200.")
