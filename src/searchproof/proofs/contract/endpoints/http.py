"""Puts a suite's cases to a deploy over HTTP."""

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
    """How to reach a target, without how to search it: the suite says that."""
    known = {field.name for field in structs.fields(HttpOptions)}
    return replace(spec, table={key: part for key, part in spec.table.items() if key in known}).options(HttpOptions)


def http_call(client: HttpClient, route: Route, path: str | None, *, ranked: bool) -> Call:
    """A `ranked` suite is a search, so its reply may say that it is partial, as any target's may."""
    route = _under(client.url, route)

    async def call(case: bytes) -> GoldenRecord:
        args = decode(case)
        url, payload = route.url(args), route.payload(args)
        request = Request(route.method, url) if payload is None else json_request(route.method, url, payload)
        return _record(case, await client.send(request), path, ranked)

    return call


def _under(base: str, route: Route) -> Route:
    """The route at that base, with its secrets filled in. The base's path is a prefix, as a gateway's is."""
    parts = urlsplit(base)
    prefix, carried = parts.path.rstrip("/"), [each for each in parts.query.split("&") if each]
    if placeholders(base):  # a target's search URL: what stands before its last step is the prefix
        own = route.path.rstrip("/")
        prefix = prefix.removesuffix(own) if prefix.endswith(own) else prefix.rpartition("/")[0]
        carried = [each for each in carried if not placeholders(each)]
    return Route(
        route.method,
        f"{parts.scheme}://{parts.netloc}{prefix}{expand(route.path)}",
        (*(expand(f"?{each}")[1:] for each in route.parameters), *carried),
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
