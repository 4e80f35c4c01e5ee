"""A list of queries: plain lines, topics, a table with a `query` column, or a search log as a tool exports it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from msgspec import json, structs

from searchproof.core.errors import InputError
from searchproof.core.fields import leaves
from searchproof.core.jsontext import parse_json
from searchproof.core.search import Query, as_text
from searchproof.files.context import assume
from searchproof.files.delimited import column_key, has_header
from searchproof.files.formats import container_of, suffix_of
from searchproof.files.nested import holds_objects
from searchproof.files.plain_lines import TIMES
from searchproof.files.request_logs import (
    REQUEST_COLUMNS,
    are_requests,
    is_log,
    logged_requests,
    request_column,
    request_in,
    searches_in,
)
from searchproof.files.rows import (
    Row,
    first_lines,
    is_json,
    missing_column,
    read_rows,
    refuse_duplicate_ids,
    without_unread_columns,
)
from searchproof.files.search_logs import (
    COUNT_COLUMNS,
    EVENT_COLUMNS,
    count_column,
    counts_in,
    only_searches,
    say_what_is_left_out,
    without_total,
)

PARAMETER_WORDS = ("param", "parameters", "filter", "filters")  # in the name of a column that was meant as `params`
_ID_COLUMNS = ("id", "_id", "qid", "query_id")
_TEXT_COLUMNS = ("query", "q", "query_text", "question", "user_input", "text")
QUESTION_COLUMNS = ("question", "user_input", "query", "q", "query_text", "text")
# What UBI, OpenSearch, Search Console, Google Analytics, Shopify and Algolia call a query.
_LOG_COLUMNS = ("user_query", "queryText", "top_queries", "search_term", "searchTerm", "search_query", "search")
_TOPIC_IDS = ("topic_id", "number", "num")
_TOPIC_PARTS = ("desc", "narr", "narrative")
_NO_QUERY = ("", "(not set)", "(other)", "<empty search>")  # in a log
_UBI_COLUMNS = ("client_id", "query_attributes", "query_response_id", "query_response_hit_ids")
_ANONYMISED = "is_anonymized_query"  # in Search Console's bulk export
_READ = ("expected", "count", "params", _ANONYMISED, *COUNT_COLUMNS, *EVENT_COLUMNS)
_REQUESTS_SAMPLED = 2000  # records, since most of a server's requests are no searches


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
    return listed_queries(path, _searches(list(_checked_rows(path, tags, named)), named), tags, named=named)


def read_traffic(path: Path, named: QueryColumns = USUAL_COLUMNS) -> list[ListedQuery]:
    """Returns each query of a log once, with its count. Repeats are counted as they pass, and are not kept."""
    read = {*_READ, *_TEXT_COLUMNS, *_LOG_COLUMNS, "title", named.text, named.count}
    firsts: dict[str, tuple[int, Row]] = {}
    times = defaultdict[str, float](float)
    for number, row in enumerate(_checked_rows(path, (), named, counted=True), 1):
        key = repr([cell for cell in row.values.items() if cell[0] in read])
        times[key] += row.values.pop(TIMES, row.times)
        if key not in firsts:
            firsts[key] = number, row
    rows = [
        structs.replace(row, times=times[key], values=_numbered(row, number, named))
        for key, (number, row) in firsts.items()
    ]
    return merge_repeats(listed_queries(path, _searches(rows, named), named=named))


def _numbered(row: Row, number: int, named: QueryColumns) -> dict[str, Any]:
    """A query with no id goes by its first place in the whole log."""
    is_a_query = _text_column(row, _TEXT_COLUMNS, named) in row.values
    return row.values | {"id": number} if is_a_query and not row.first_of((*_ID_COLUMNS, *_TOPIC_IDS)) else row.values


def _checked_rows(path: Path, tags: Collection[str], named: QueryColumns, *, counted: bool = False) -> Iterator[Row]:
    known = ["params", *tags, *filter(None, (named.text, named.count))]
    # A log has many columns of its own, such as Algolia's count of the searches that had a filter.
    rows = _rows(path, tags, named, counted=counted)
    return without_unread_columns(rows, known, [*PARAMETER_WORDS, "forbidden"], ["withFilterCount"])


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
    """Returns a row for each query."""
    return _searches(list(_rows(path, also, named)), named)


def _rows(path: Path, also: Collection[str], named: QueryColumns, *, counted: bool = False) -> Iterator[Row]:
    """Yields the file's rows, or for a log of requests a row for each text that was searched for."""
    texts = [named.text] if named.text else [*_TEXT_COLUMNS, *_LOG_COLUMNS]
    columns = [*_ID_COLUMNS, *_TOPIC_IDS, *_READ, "title", *texts, *also, *filter(None, [named.count])]
    if _is_a_servers_log(path, columns):
        searches = searches_in(path, ((url, 1) for url in logged_requests(path)), named.text)
        return _as_rows(path, searches, QueryColumns(named.text))
    deep = [name for name in texts if named.text or name not in ("text", "search", "q")]  # those name other things too
    rows = read_rows(
        path, columns, line_column="query", unheaded=("id", "query"), one_of=texts, at_any_depth=deep, counted=counted
    )
    start = list(islice(rows, _REQUESTS_SAMPLED))
    rows = chain(start, rows)
    column = next(filter(None, (row.first_of(texts) for row in start)), None)
    if column is None:
        parameter, requests = named.text, request_column([row.values for row in start], named.text)
    else:  # a server's own "query" is its query string
        cells = [cell for row in start if (cell := row.text(column)) not in ("", "-")]
        parameter, requests = None, column if are_requests(cells) else None
    if requests is None:
        return rows
    counts = count_column(start, named.count, is_export=True)
    urls = ((request_in(leaves(row.values), requests), counts_in([row], counts)[0]) for row in rows)
    return _as_rows(path, searches_in(path, urls, parameter), named)


def _is_a_servers_log(path: Path, columns: Collection[str]) -> bool:
    """A table or JSON may have times and addresses too, and is read by the names of its columns."""
    start = first_lines(path) if container_of(path) == "text" else []
    if not start or is_json(path, start) or not is_log(start):
        return False
    if start[0].startswith(("#Version", "#Software", "#Fields")) or all(is_log([line]) for line in start):
        return True
    known = {*map(column_key, (*columns, *REQUEST_COLUMNS))}
    return not (has_header(start, known) or suffix_of(path) in (".csv", ".tsv"))


def _as_rows(path: Path, searches: Mapping[str, float], named: QueryColumns) -> Iterator[Row]:
    counted_already = {named.count: 1} if named.count else {}
    for number, (text, times) in enumerate(searches.items(), 1):
        yield Row(path, number, {named.text or "query": text, **counted_already}, times=times)


def _searches(rows: list[Row], named: QueryColumns) -> list[Row]:
    """Leaves out what a log has besides its searches: other events, a total, and searches with no text."""
    rows = only_searches(rows)
    column = _text_column(rows[0], _TEXT_COLUMNS, named) if rows else None
    if column is None or not any(column in row.values for row in rows):
        return rows
    rows = without_total(rows, column, named.count)
    is_a_log = named.text or column in _LOG_COLUMNS or _ANONYMISED in rows[0].values
    if not is_a_log:  # in the user's own list, a row with no query is a mistake, and is refused
        return rows
    kept = [row for row in rows if " ".join(row.text(column).split()) not in _NO_QUERY or row.values.get("params")]
    say_what_is_left_out(rows, kept, f'with no query in "{column}"')
    return kept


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
    counted = count_column(rows, named.count, is_export=is_export or _ANONYMISED in rows[0].values)
    counts = counts_in(rows, counted)
    if first in _LOG_COLUMNS and counted not in rows[0].values:
        assume(f"{path} has no counts, so each row counts once. --count-field names a column of them.")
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
    return row.first_of((*usual, *_LOG_COLUMNS)) or ("title" if _is_a_topic(row) else None)


def _is_a_topic(row: Row) -> bool:
    """Articles and products have titles too, and those are no queries."""
    others = row.values.keys() - {*_ID_COLUMNS, *_TOPIC_IDS, *_READ, "title", "description"}
    return "title" in row.values and (not others or not others.isdisjoint(_TOPIC_PARTS))


def _no_query_column(row: Row, name: str) -> InputError:
    remedy = "Name the column of queries with --query-field, or use a .txt file with one query on each line."
    return missing_column(row.path, name, row.values, remedy)


def _query(row: Row, text_column: str, id_column: str | None, number: int, times: float) -> ListedQuery:
    if isinstance(cell := row.values.get(text_column), list) and len(cell) > 1 and not holds_objects(cell):
        raise InputError(
            f'{row.where}: "{text_column}" holds a list of {len(cell):,} values, not one text.',
            f"Give each query a row of its own, or name one of them, as in --query-field {text_column}.0.",
        )
    text = row.text_to_type(text_column, "--query-field").strip()
    query_id = row.text(id_column).strip() if id_column else str(number)
    params = read_params(row)
    if not query_id or not (text or params):  # an empty query with parameters is a browse page
        raise InputError(f"{row.where} has no {'query' if query_id else 'id'}.", "Fill it in, or remove the row.")
    return ListedQuery(query_id, text, row.text("expected").strip() or None, times, params)
