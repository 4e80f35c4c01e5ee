"""The routes of `searchproof serve`, and of any server that offers the same."""

from collections.abc import Iterator
from contextlib import contextmanager

from searchproof.core.search import Answer, Query
from searchproof.core.templates import fill_url
from searchproof.targets.hits import HitReader
from searchproof.targets.http.client import HttpClient, HttpOptions
from searchproof.targets.http.messages import Request, Response, json_request
from searchproof.targets.http.search import HttpSearch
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
            values = {"q": query.text, "k": query.k}
            url = fill_url(base + "/search?q={q}&k={k}", values)
            return Request("GET", url) if len(url) < _LONGEST_URL else json_request("POST", f"{base}/search", values)

        def read(response: Response) -> Answer:
            return reader.reply(response.json())

        yield Target(spec.name, options, text=HttpSearch(client, text, read))
