"""Reads every hit out of Elasticsearch or OpenSearch, and tells a whole reply from a partial one."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, suppress
from itertools import chain, islice
from typing import Any

from searchproof.core.errors import TargetError
from searchproof.targets.engines.base.rest import RestEngine

CLUSTER_TROUBLES = ("skipped", "partial", "failed")


def pages_of_any(engine: RestEngine[Any], body: Mapping[str, Any]) -> Iterator[list[Any]]:
    """Serverless may be behind a proxy that signs for it. It shows that it has no scroll only at the second page."""
    with closing(_scrolled(engine, body)) as scrolled:
        try:
            first_two = list(islice(scrolled, 2))
        except TargetError as error:
            if error.kind != "http-404":
                raise
            yield from pages_by_id(engine, body)
        else:
            yield from chain(first_two, scrolled)


def pages_by_id(engine: RestEngine[Any], body: Mapping[str, Any]) -> Iterator[list[Any]]:
    """Without a snapshot, only the ids are in one order from page to page. Elasticsearch will not sort by them."""
    body = {**body, "sort": ["_id"]}
    while hits := _whole(engine, engine.call("POST", f"{engine.collection_url}/_search", body)):
        yield hits
        body["search_after"] = hits[-1]["sort"]


def _scrolled(engine: RestEngine[Any], body: Mapping[str, Any]) -> Generator[list[Any], None, None]:
    scrolls = f"{engine.server_url}/_search/scroll"
    reply = engine.call("POST", f"{engine.collection_url}/_search?scroll=5m", {**body, "sort": ["_doc"]})
    try:
        while hits := _whole(engine, reply):
            yield hits
            reply = engine.call("POST", scrolls, {"scroll": "5m", "scroll_id": reply.get("_scroll_id")})
    finally:
        with suppress(TargetError):  # it expires in any case
            engine.call("DELETE", scrolls, {"scroll_id": reply.get("_scroll_id")})


def _whole(engine: RestEngine[Any], reply: Any) -> Any:
    if reason := why_partial(reply):
        raise engine.incomplete_read(reason)
    return reply["hits"]["hits"]


def why_partial(reply: Mapping[str, Any]) -> str | None:
    shards, clusters = reply.get("_shards", {}), reply.get("_clusters", {})
    total = shards.get("total", 0)
    if lost := shards.get("failed") or max(0, total - shards.get("successful", total)):  # skipped ones are successful
        return f"{lost} of {total} shards failed"
    if any(clusters.get(state) for state in CLUSTER_TROUBLES):
        return "a remote cluster did not answer whole"
    return "the search timed out" if reply.get("timed_out") else None
