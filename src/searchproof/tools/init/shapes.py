"""Works out where an API that nobody has described takes its query and keeps its hits."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any
from urllib.parse import unquote_plus

from searchproof.core.errors import InputError, TargetError
from searchproof.core.fields import leaves
from searchproof.core.jsonpath import finder
from searchproof.core.search import Query
from searchproof.core.templates import placeholders
from searchproof.targets.http.search import HttpSearch
from searchproof.targets.opening import open_target
from searchproof.targets.spec import TargetSpec
from searchproof.tools.init.columns import ID_NAMES, TEXT_NAMES, by_name, is_id_name
from searchproof.tools.init.guess import Guess, Guesses, field_guess

_QUERY_NAMES = ("q", "query", "search", "text", "term", "keyword", "keywords", "s")
DEPTH_NAMES = (
    "k",
    "limit",
    "size",
    "n",
    "rows",
    "count",
    "per_page",
    "top_k",
    "page_size",
    "pageSize",
    "perPage",
    "hitsPerPage",
    "num",
    "max_results",
    "top",
    "take",
)
_LIST_NAMES = ("results", "hits", "items", "docs", "documents", "matches", "products", "records", "data")
_NOT_HITS = re.compile("facet|agg|suggest|error|warning|link|filter|related|ads|banner", re.IGNORECASE)
_SCORE_NAME = re.compile("score|relevan|similar|weight|bm25", re.IGNORECASE)


def describe_api(spec: TargetSpec, texts: Sequence[str]) -> tuple[TargetSpec, Guesses]:
    """Returns the spec with a placeholder for the query and with `hits` and `fields`, and what was guessed."""
    trouble: TargetError | None = None
    for table in _ways_to_ask(spec.table):
        try:
            replies = _replies(replace(spec, table=table), texts)
            path = _hits_path(replies)
        except TargetError as error:
            if error.outage or error.fatal or error.kind in ("http-401", "http-403"):
                raise
            trouble = trouble or error
            continue
        lists = [_at(path, reply) for reply in replies] if path else []
        # A parameter that the API does not know is ignored, and every query then gets the same answer.
        if path and (table is spec.table or len(texts) == 1 or any(hits != lists[0] for hits in lists)):
            fields = _fields(lists)
            guesses: Guesses = {}
            if table is not spec.table:
                part, described = ("body", "the body of a POST") if "body" in table else ("url", "the URL")
                guesses["query_in"] = Guess(part, f"The query goes in {described}.")
            guesses["hits"] = Guess(path, f"The hits are at {path}.")
            for ours, theirs in fields.items():
                guesses |= field_guess(ours, theirs)
            return replace(spec, table={**table, "hits": path, "fields": fields}), guesses
    raise InputError(
        f"no list of hits came from {spec.name} for {len(texts)} queries" + (f": {trouble}" if trouble else "."),
        "Give its search URL with {query} in it, as in 'http://host/search?q={query}&k={k}', and the --corpus "
        "that it searches.",
    )


def _ways_to_ask(table: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    if "query" in placeholders(table["url"]):
        yield table
        return
    address, _, query = table["url"].partition("?")
    pairs = [pair for pair in query.split("&") if pair]
    given = {unquote_plus(pair.partition("=")[0]): pair for pair in pairs}
    kept = [f"{name}={{k}}" if name in DEPTH_NAMES else pair for name, pair in given.items()]
    bare = re.fullmatch(r"\w+://[^/]+/?", address)
    for url in [address.rstrip("/") + "/search", address] if bare else [address]:
        for name in sorted(_QUERY_NAMES, key=lambda name: name not in given):
            others = [pair for pair in kept if not pair.startswith(f"{name}=")]
            yield {**table, "url": f"{url}?{'&'.join([f'{name}={{query}}', *others])}"}
        for name in _QUERY_NAMES[:4]:
            yield {**table, "url": f"{url}?{query}".rstrip("?"), "body": {name: "{query}"}}


def _replies(spec: TargetSpec, texts: Sequence[str]) -> list[Any]:
    with open_target(spec) as target:
        search = target.text_search()
        assert isinstance(search, HttpSearch)
        return [search.client.fetch(search.build(Query(text))).json() for text in texts]


def _hits_path(replies: Sequence[Any]) -> str | None:
    """The list that looks most like hits: of objects, with ids, well named, and long."""
    lengths: Counter[str] = Counter()
    first: dict[str, Any] = {}
    for reply in replies:
        for path, rows in _lists(reply, "$"):
            lengths[path] += len(rows)
            first.setdefault(path, rows[0])

    def likeness(path: str) -> tuple[bool, bool, bool, bool, int]:
        has_id = any(map(is_id_name, plain_values(first[path])))
        named = path.rpartition(".")[2] in _LIST_NAMES
        return not _NOT_HITS.search(path), has_id, named, isinstance(first[path], dict), lengths[path]

    return max(lengths, key=likeness, default=None)


def _lists(value: Any, path: str) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _lists(part, f"{path}.{key}" if key.isascii() and key.isidentifier() else f"{path}[{key!r}]")
    elif isinstance(value, list) and value:
        yield path, value
        if len(value) == 1 and isinstance(value[0], dict):  # the one answer of a batch
            yield from ((inner, rows) for inner, rows in _lists(value[0], f"{path}[0]") if isinstance(rows[0], dict))


def _at(path: str, reply: Any) -> list[Any]:
    found = finder(path)(reply)
    return found[0] if found and isinstance(found[0], list) else []


def plain_values(hit: Any) -> dict[str, Any]:
    found = leaves(hit) if isinstance(hit, dict) else {}
    return {path: value for path, value in found.items() if isinstance(value, str | int | float)}


def _fields(lists: Sequence[Sequence[Any]]) -> dict[str, str]:
    """Where a hit has its id, score and text, unless under those very names."""
    rankings = [[plain_values(hit) for hit in hits] for hits in lists if hits]
    hits = [hit for ranking in rankings for hit in ranking]
    everywhere = [path for path in hits[0] if all(path in hit for hit in hits)]
    columns = {path: [[hit[path] for hit in ranking] for ranking in rankings] for path in everywhere}

    def falls(path: str) -> bool:
        numbers = all(type(hit[path]) in (int, float) for hit in hits)
        return numbers and all(a >= b for column in columns[path] for a, b in pairwise(column))

    unique = [path for path in everywhere if all(len(set(column)) == len(column) for column in columns[path])]
    unique = [path for path in unique if not isinstance(hits[0][path], float) and not _SCORE_NAME.search(path)]
    ids = by_name(filter(is_id_name, everywhere), ID_NAMES) or sorted(unique, key=lambda p: " " in str(hits[0][p]))
    scores = [path for path in everywhere if path not in ids[:1] and falls(path)]
    scores = [path for path in scores if _SCORE_NAME.search(path) or isinstance(hits[0][path], float)]
    scores.sort(key=lambda path: not _SCORE_NAME.search(path))
    prose = [path for path in everywhere if isinstance(hits[0][path], str) and path not in ids[:1]]
    prose.sort(key=lambda path: -sum(hit[path].count(" ") for hit in hits if isinstance(hit[path], str)))
    found = {"id": ids, "score": scores, "text": by_name([p for p in prose if not is_id_name(p)], TEXT_NAMES)}
    return {ours: paths[0] for ours, paths in found.items() if paths and paths[0] != ours}
