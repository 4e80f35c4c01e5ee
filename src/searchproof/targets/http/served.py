"""Searches `searchproof serve`, or any server with its routes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import msgspec
from msgspec import Struct

from searchproof.core.search import Answer, Hit, Query, VectorQuery
from searchproof.core.templates import fill_url
from searchproof.targets.hits import HitReader
from searchproof.targets.http.client import HttpClient, HttpOptions
from searchproof.targets.http.messages import Request, Response, json_request
from searchproof.targets.http.search import HttpSearch
from searchproof.targets.http.served_store import ServedStore
from searchproof.targets.placeholders import refuse_params
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec

_LONGEST_URL = 4000  # servers and gateways refuse a request line of about 8 KB


class _Neighbour(Struct, frozen=True, gc=False):
    id: int | str


class _Neighbours(Struct, gc=False):
    results: tuple[_Neighbour, ...]
    partial: bool = False


_decode_neighbours = msgspec.json.Decoder(_Neighbours).decode


@contextmanager
def open_served(spec: TargetSpec) -> Iterator[Target]:
    options = spec.options(HttpOptions)
    reader = HitReader(options.fields)
    usual = not options.fields and not options.require_sources
    with HttpClient(options) as client:
        base = client.url.rstrip("/")

        def text(query: Query) -> Request:
            refuse_params(query, spec.name)
            values = {"q": query.text, "k": query.k}
            url = fill_url(base + "/search?q={q}&k={k}", values)
            return Request("GET", url) if len(url) < _LONGEST_URL else json_request("POST", f"{base}/search", values)

        def vector(query: VectorQuery) -> Request:
            body = {"vector": query.vector, "k": query.k, "ef_search": query.ef_search, "filter": query.filter}
            given = {name: value for name, value in body.items() if value is not None}
            return json_request("POST", f"{base}/vector_search", given)

        def read(response: Response) -> Answer:
            return reader.reply(response.json())

        def read_neighbours(response: Response) -> Answer:
            return (usual and _read_quickly(response)) or read(response)

        store = ServedStore(client, base, options.timeout_s)
        yield Target(
            spec.name, options, HttpSearch(client, text, read), HttpSearch(client, vector, read_neighbours), store
        )


def _read_quickly(response: Response) -> Answer | None:
    """The ids of a whole reply of the documented shape. Under load, the general reader would cost most of the CPU."""
    try:
        reply = _decode_neighbours(response.body)
    except (ValueError, msgspec.MsgspecError, RecursionError):
        return None
    return _answer(reply.results) if response.status == 200 and not reply.partial else None


@lru_cache(maxsize=4096)
def _answer(neighbours: tuple[_Neighbour, ...]) -> Answer:
    """A ramp asks the same queries over and over, so most rankings have been seen before."""
    return Answer([Hit(str(neighbour.id)) for neighbour in neighbours])
