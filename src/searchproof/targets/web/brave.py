"""Brave's Web Search and LLM Context endpoints."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Literal
from urllib.parse import urlencode

from msgspec import structs

from searchproof.config.values import Positive
from searchproof.core.errors import TargetError
from searchproof.core.search import Answer, Query
from searchproof.targets.http.messages import Request, Response, json_request
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec
from searchproof.targets.web.provider import (
    HostedOptions,
    WebSearch,
    as_form,
    endpoint,
    fatal_error,
    hosted_client,
    parameters,
    web_answer,
)

_MOST_CHARACTERS, _MOST_WORDS = 400, 50


class BraveOptions(HostedOptions, frozen=True, kw_only=True):
    url: str = "https://api.search.brave.com"
    cost_per_query: float | None = 0.005  # the list price in dollars, December 2026
    max_qps: Positive | None = 50.0
    method: Literal["GET", "POST", "get", "post"] = "GET"


def open_brave(spec: TargetSpec) -> AbstractContextManager[Target]:
    def size_parameters(k: int) -> dict[str, Any]:
        # Highlight markup would give the vendor away to a blind judge.
        return {"count": min(k, 20), "text_decorations": False}

    def answer(document: Any, options: BraveOptions) -> Answer:
        about = document.get("query") or {}
        # With no match, the reply has no "web" at all.
        empty = not document.get("web") and (about or document.get("type") == "search")
        rows = [] if empty else document["web"]["results"]
        found = web_answer(document, rows, lambda row: row.get("description"), options)
        altered = about.get("altered")
        return structs.replace(found, meta=found.meta | {"altered": altered}) if altered else found

    return _open(spec, "/res/v1/web/search", size_parameters, answer)


def open_brave_llm(spec: TargetSpec) -> AbstractContextManager[Target]:
    def size_parameters(k: int) -> dict[str, Any]:
        # `count` is how many results are considered, so it stays at least at its default.
        return {"count": min(max(k, 20), 50), "maximum_number_of_urls": min(k, 50)}

    def answer(document: Any, options: BraveOptions) -> Answer:
        rows = document["grounding"].get("generic") or []
        return web_answer(document, rows, lambda row: " ".join(row.get("snippets") or ()), options)

    return _open(spec, "/res/v1/llm/context", size_parameters, answer)


@contextmanager
def _open(
    spec: TargetSpec,
    path: str,
    size_parameters: Callable[[int], dict[str, Any]],
    answer: Callable[[Any, BraveOptions], Answer],
) -> Iterator[Target]:
    options = spec.options(BraveOptions)

    def build(query: Query) -> Request:
        if len(query.text) > _MOST_CHARACTERS or len(query.text.split()) > _MOST_WORDS:
            message = f"Brave takes at most {_MOST_CHARACTERS} characters and {_MOST_WORDS} words in a query."
            raise TargetError("too-long", message)
        values = {**size_parameters(query.k), **parameters(options, query, q=query.text)}
        if options.method.upper() == "POST":
            return json_request("POST", url, values)
        return Request("GET", f"{url}?{urlencode(as_form(values), errors='replace')}")

    def read(response: Response) -> Answer:
        if not response.ok:
            raise _error(response)
        return answer(response.json(), options)

    with hosted_client(options, ["BRAVE_API_KEY", "BRAVE_SEARCH_API_KEY"], "X-Subscription-Token") as client:
        url = endpoint(client, path)
        yield Target(spec.name, options, text=WebSearch(client, build, read))


def _error(response: Response) -> TargetError:
    """Brave's codes tell apart what its statuses do not: a bad key is a 422, and a spent month a 429."""
    if b"QUOTA_LIMITED" in response.body or response.status == 402:
        return fatal_error(response, "Brave's quota is spent: raise it, or wait for the next month.")
    if b"SUBSCRIPTION_TOKEN_INVALID" in response.body or response.status in (401, 403):
        return fatal_error(response, "Check the Brave key, and that its plan covers this endpoint.")
    error = response.error()
    if response.status == 429 and error.retry_after_s is None:
        with suppress(ValueError):  # one value for each window, and the first is the per-second one
            error.retry_after_s = max(0.0, float(response.headers.get("x-ratelimit-reset", "").split(",")[0]))
    return error
