"""Searches `searchproof serve`, or any server with its routes."""

from collections.abc import Iterator
from contextlib import contextmanager

from searchproof.core.search import Answer, Query, VectorQuery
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


@contextmanager
def open_served(spec: TargetSpec) -> Iterator[Target]:
    options = spec.options(HttpOptions)
    reader = HitReader(options.fields)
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

        store = ServedStore(client, spec.name, base, options.timeout_s)
        searches = HttpSearch(client, text, read, reader.outline), HttpSearch(client, vector, read, reader.outline)
        yield Target(spec.name, options, *searches, store)
