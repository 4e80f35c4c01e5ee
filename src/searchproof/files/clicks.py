"""A click log: a table of impressions and clicks, or the events of User Behavior Insights (UBI)."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from searchproof.core.errors import InputError
from searchproof.core.fields import members, value_at
from searchproof.core.wording import clip, listed
from searchproof.files.columns import CorpusColumn
from searchproof.files.delimited import column_key
from searchproof.files.formats import container_of
from searchproof.files.rows import Row, cell_text, read_rows
from searchproof.files.text import read_lines
from searchproof.files.trec.qrels import GRADE_COLUMNS
from searchproof.files.trec.tables import DOC_IDS, QUERY_IDS, QUERY_TEXTS

_SEARCH_TERMS = ("user_query", "search_term", "search_query", "keyword", "keywords", "term", "q")
_ITEMS = ("doc", "document", "object_id", "objectid", "item_id", "sku", "product", "id", "url", "page")
_COLUMNS = {
    "query": (*QUERY_TEXTS, *_SEARCH_TERMS, *QUERY_IDS),
    "document": (*DOC_IDS, *_ITEMS),
    "position": ("position", "rank", "pos", "ordinal", "avg_position", "average_position"),
    "impressions": ("impressions", "views", "shown", "times_shown", "impression_count", "displays"),
    "clicks": ("clicks", "clicked", "click", "click_count", "num_clicks", "is_clicked"),
    "conversions": ("conversions", "purchases", "orders", "converted", "purchased", "add_to_carts", "add_to_cart"),
}
_ACTION, _HITS = "action_name", "query_response_hit_ids"
_KNOWN = [*chain(*_COLUMNS.values()), _ACTION, _HITS, "event_attributes"]
_CONVERSIONS = ("add_to_cart", "purchase", "conversion", "order")
_YES_OR_NO = {"true": 1, "yes": 1, "false": 0, "no": 0, "": 0}


class Shown(NamedTuple):
    """One document at one place, for one query."""

    query: str
    doc: str
    position: float
    impressions: float
    clicks: float
    conversions: float = 0


@dataclass(frozen=True)
class ClickLog:
    shown: list[Shown]
    texts: dict[str, str] = field(default_factory=dict)  # of the queries, where they are known by ids


def is_click_log(source: Any) -> bool:
    """A table that has grades beside its clicks is judgments."""
    if isinstance(source, Path):
        if not source.is_file():
            return False
        if container_of(source) not in ("parquet", "spreadsheet"):
            start = "".join(islice(read_lines(source), 100)).lower()
            if not any(word in start for word in ("click", _ACTION, _HITS)):
                return False
    elif not hasattr(type(source), "columns"):
        return False
    try:
        names = {column_key(name) for row in islice(_rows(source), 1) for name in row.values}
    except InputError:  # the reader of judgments says what is wrong with it
        return False
    grades = names.intersection(GRADE_COLUMNS)
    has_grades = bool(grades - {"score"} or (grades and names.isdisjoint(_COLUMNS["position"])))  # or an engine's score
    return bool(names & {_ACTION, _HITS}) or (not names.isdisjoint(_COLUMNS["clicks"]) and not has_grades)


def read_clicks(source: Any) -> ClickLog:
    name, rows = str(source) if isinstance(source, Path) else "the click log", _rows(source)
    first = next(rows)
    read = _from_events if first.first_of([_ACTION, _HITS]) else _from_table
    log = read(first, chain([first], rows), name)
    if not any(one.clicks for one in log.shown):
        raise InputError(f"{name} has no clicks on any hit.", "Export a longer time, with its clicks.")
    shown = [one for one in log.shown if one.impressions]
    from_zero = min(one.position for one in shown) < 1
    return ClickLog([one._replace(position=one.position + from_zero) for one in shown], log.texts)


def _rows(source: Any) -> Iterator[Row]:
    if isinstance(source, Path):
        return read_rows(source, _KNOWN)
    table = source.collect() if hasattr(source, "collect") else source
    records = table.to_dicts() if hasattr(table, "to_dicts") else table.to_dict("records")
    keyed = ({column_key(str(name)): value for name, value in record.items()} for record in records)
    return (Row(Path("the click log"), number, record) for number, record in enumerate(keyed, 1))


def _from_table(first: Row, rows: Iterator[Row], name: str) -> ClickLog:
    """With no column of impressions, each row is one."""
    named = {role: first.first_of(names) for role, names in _COLUMNS.items()}
    if lacking := [role for role in ("query", "document", "position") if named[role] is None]:
        raise InputError(
            f"{name} has clicks, and no column of the {lacking[0]} (it has: {listed(first.values, 12)}).",
            "A click log is headed query, doc_id, position, impressions, clicks.",
        )
    query, doc, id_column = str(named["query"]), str(named["document"]), first.first_of(QUERY_IDS)
    shown, ids = list[Shown](), dict[str, set[str]]()
    for row in rows:
        if not (text := " ".join(row.text(query).split())) or not row.text(doc).strip():
            continue  # a search with no text, or with no hits
        position, clicks, conversions = (_number(row, named[role]) for role in ("position", "clicks", "conversions"))
        impressions = _number(row, named["impressions"]) if named["impressions"] else 1
        if clicks and not impressions:
            raise InputError(f"{row.where} has clicks and no impressions.", "Fill them in, or remove the row.")
        if impressions and not row.text(str(named["position"])).strip():
            raise InputError(f"{row.where} has no position.", "Fill it in, or remove the row.")
        shown.append(Shown(text, row.text(doc).strip(), position, impressions, clicks, conversions))
        ids.setdefault(text, set()).add(row.text(id_column).strip() if id_column else text)
    if not named["impressions"] and all(one.clicks for one in shown):
        raise _no_impressions(name)
    if any(len(own) > 1 for own in ids.values()):  # those are ids of single searches
        return ClickLog(shown)
    id_of = {text: min(own) for text, own in ids.items()}
    texts = {} if query == id_column else {own: text for text, own in id_of.items()}
    return ClickLog([one._replace(query=id_of[one.query]) for one in shown], texts)


def _number(row: Row, column: str | None) -> float:
    if column is None:
        return 0
    text = row.text(column).strip()
    if text.lower() in _YES_OR_NO:
        return _YES_OR_NO[text.lower()]
    value = int(text) if text.isdecimal() else CorpusColumn(column, [text]).values[0]  # the first is much faster
    if isinstance(value, int | float) and 0 <= value < math.inf:
        return float(value)
    raise InputError(f'{row.where}: {column} is "{clip(text, 40)}", and no number from 0 up.', "Write it like 1200.")


def _from_events(first: Row, rows: Iterator[Row], name: str) -> ClickLog:
    """A hit counts once in each search. The searches' own records, if they are there too, say what was shown."""
    texts: dict[str, str] = {}
    places: dict[tuple[str, str], float] = {}
    done = {action: set[tuple[str, str]]() for action in ("impression", "click", "conversion")}
    listed_hits: dict[str, list[str]] = {}
    for row in rows:
        search = row.text("query_id") or f"{row.text('session_id')} {row.text('user_query')}"
        if text := " ".join(row.text("user_query").split()):
            texts[search] = text
        if hits := members(row.values.get(_HITS) or []):
            listed_hits[search] = list(map(cell_text, hits))
        action, attributes = row.text(_ACTION).lower(), row.values.get("event_attributes") or row.values
        action = "conversion" if action in _CONVERSIONS else "click" if "click" in action else action
        if action in done and (doc := cell_text(_first_at(attributes, row, "object.object_id"))):
            done[action].add((search, doc))
            place = cell_text(_first_at(attributes, row, "position.ordinal"))
            if action != "conversion" and place.isdecimal():
                places.setdefault((search, doc), int(place))
    if not done["impression"] and not listed_hits:
        raise _no_impressions(name)
    start = min(places.values(), default=1) if done["impression"] else 1
    places |= {(search, doc): start + n for search, hits in listed_hits.items() for n, doc in enumerate(hits)}
    impressions, clicks, conversions = (Counter[tuple[str, str, float]]() for _ in range(3))
    for (search, doc), position in places.items():
        if search in texts:
            key = texts[search], doc, position
            impressions[key] += 1
            clicks[key] += (search, doc) in done["click"]
            conversions[key] += (search, doc) in done["conversion"]
    return ClickLog([Shown(*key, times, clicks[key], conversions[key]) for key, times in impressions.items()])


def _first_at(attributes: Any, row: Row, path: str) -> Any:
    """An export to a table has the whole path as a column's name."""
    return row.values.get(f"event_attributes.{path}") if (found := value_at(attributes, path)) is None else found


def _no_impressions(name: str) -> InputError:
    return InputError(
        f"{name} has only the hits that were clicked, so it does not say what people passed over.",
        "Export the impressions too: a column of them, or UBI's impression events or its searches.",
    )
