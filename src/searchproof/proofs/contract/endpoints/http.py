"""Sends a suite's cases to a deploy over HTTP."""

from dataclasses import replace
from urllib.parse import urlsplit

from msgspec import Raw, structs

from searchproof.config.environment import expand
from searchproof.core.errors import TargetError
from searchproof.core.jsontext import parse_json
from searchproof.core.templates import placeholders
from searchproof.proofs.contract.endpoints.callers import Call
from searchproof.proofs.contract.store.canonical import decode
from searchproof.proofs.contract.store.golden import GoldenRecord
from searchproof.proofs.contract.suites.answers import select
from searchproof.proofs.contract.suites.route import Route
from searchproof.targets.http.client import HttpClient, HttpOptions
from searchproof.targets.http.messages import Request, Response, json_request
from searchproof.targets.spec import TargetSpec

_BLANKS_AND_MARKS = b" \t\r\n\xef\xbb\xbf\xff\xfe\0"  # a page may start with a byte-order mark


def connection_options(spec: TargetSpec) -> HttpOptions:
    """Returns the target's connection settings. Its search settings are left out, since the suite has a route."""
    known = {field.name for field in structs.fields(HttpOptions)}
    return replace(spec, table={key: part for key, part in spec.table.items() if key in known}).options(HttpOptions)


def http_call(client: HttpClient, route: Route, path: str | None, *, ranked: bool) -> Call:
    """Returns the call for a route. If the suite is `ranked`, a reply that is marked partial is an outage."""
    route = _under(client.url, route)

    async def call(case: bytes) -> GoldenRecord:
        args = decode(case)
        url, payload = route.url(args), route.payload(args)
        request = Request(route.method, url) if payload is None else json_request(route.method, url, payload)
        return _record(case, await client.send(request), path, ranked)

    return call


def _under(base: str, route: Route) -> Route:
    """Returns the route under the base URL, with its secrets filled in. The base's path becomes a prefix."""
    parts = urlsplit(base)
    prefix, base_parameters = parts.path.rstrip("/"), [parameter for parameter in parts.query.split("&") if parameter]
    if placeholders(base):  # it is a target's search URL, such as /api/search?q={query}, whose prefix is /api
        own = route.path.rstrip("/")
        prefix = prefix.removesuffix(own) if prefix.endswith(own) else prefix.rpartition("/")[0]
        base_parameters = [parameter for parameter in base_parameters if not placeholders(parameter)]
    return Route(
        route.method,
        f"{parts.scheme}://{parts.netloc}{prefix}{expand(route.path)}",
        (*(expand(f"?{parameter}")[1:] for parameter in route.parameters), *base_parameters),
        expand(route.body) if "${" in repr(route.body) else route.body,
    )


def _record(case: bytes, response: Response, path: str | None, ranked: bool) -> GoldenRecord:
    if response.outage:
        raise response.error()
    try:
        body = parse_json(response.body)
    except ValueError as error:
        # Plain text is an answer. A login page, or half a document, must never become the golden one.
        if response.ok and response.body.lstrip(_BLANKS_AND_MARKS).startswith((b"<", b"{", b"[")):
            why = f"the reply is not JSON ({error}): {response.excerpt()}"
            return GoldenRecord(Raw(case), status=response.status, unreadable=why)
        return GoldenRecord(Raw(case), status=response.status, text=response.body.decode(errors="backslashreplace"))
    if ranked and response.ok and isinstance(body, dict) and body.get("partial") is True:
        raise TargetError("partial", "the reply is marked partial", outage=True)
    return GoldenRecord(Raw(case), select(body, path) if response.ok else body, response.status)
