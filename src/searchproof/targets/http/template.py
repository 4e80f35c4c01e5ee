"""Any JSON search API, described by a URL or body with `{query}` and `{k}` in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from searchproof.core.errors import InputError
from searchproof.core.search import Answer, Query, VectorQuery
from searchproof.core.templates import fill_json, fill_url, json_without, placeholders, url_without
from searchproof.targets.counts import CountsReader
from searchproof.targets.engines.base.syntax import lucene_words
from searchproof.targets.hits import HitReader
from searchproof.targets.http.client import HttpClient, HttpOptions
from searchproof.targets.http.messages import Request, Response, json_request
from searchproof.targets.http.search import HttpSearch
from searchproof.targets.placeholders import Placeholders, read_template
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec


class TemplateOptions(HttpOptions, frozen=True, kw_only=True):
    method: str | None = None  # POST if there is a body
    body: Any = None  # a table, or JSON in a string
    hits: str = "$.results"
    escape: Literal["lucene"] | None = None  # the syntax in which the API reads {query}


@contextmanager
def open_template(spec: TargetSpec) -> Iterator[Target]:
    options = spec.options(TemplateOptions)
    body = read_template(options.body, spec.name)
    method = (options.method or ("GET" if body is None else "POST")).upper()
    reader = HitReader(options.fields, options.hits, CountsReader(options))
    still_needed = placeholders([url_without(options.url, spec.optional), json_without(body, spec.optional)])
    wanted = Placeholders([options.url, body], spec.name, set(spec.optional) - still_needed)
    if options.escape and "query" not in placeholders([options.url, body]):
        raise InputError(f"escape of the target {spec.name} has no effect without {{query}}.", "Remove it.")

    def build(query: Query | VectorQuery) -> Request:
        values = wanted.values(query)
        if options.escape:
            values["query"] = lucene_words(values.get("query", ""))
        url, sent = client.url, body
        if left_out := wanted.left_out(values):
            url, sent = url_without(url, left_out), json_without(body, left_out)
        url = fill_url(url, values)
        return Request(method, url) if body is None else json_request(method, url, fill_json(sent, values))

    def read(response: Response) -> Answer:
        return reader.reply(response.json())

    with HttpClient(options) as client:
        search = HttpSearch(client, build, read, reader.outline)
        text, vectors = (None, search) if wanted.vector else (search, None)
        yield Target(spec.name, options, text, vectors, placeholders=wanted, pages=wanted.pages, has_counts=True)
