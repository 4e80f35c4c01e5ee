"""What the web providers share: an endpoint, a key, and hits that are known by their URL."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import structs

from searchproof.config.values import Positive
from searchproof.core import secrets
from searchproof.core.errors import InputError, TargetError
from searchproof.core.search import Answer, Query
from searchproof.targets.hits import HitReader
from searchproof.targets.http.client import HttpClient, HttpOptions
from searchproof.targets.http.messages import Response
from searchproof.targets.http.search import HttpSearch
from searchproof.targets.options import TargetOptions, refuse_second_key


class WebOptions(HttpOptions, frozen=True, kw_only=True):
    timeout_s: Positive = 30.0
    params: dict[str, Any] = {}  # the provider's own parameters, sent with every query


class HostedOptions(WebOptions, frozen=True, kw_only=True):
    api_key: str | None = None


@dataclass(frozen=True)
class WebSearch(HttpSearch[Query]):
    """Not every provider can be asked for exactly k hits, so the list is cut here."""

    async def __call__(self, query: Query) -> Answer:
        answer = await super().__call__(query)
        return structs.replace(answer, hits=answer.hits[: query.k])


def hosted_client(options: HostedOptions, variables: Sequence[str], header: str, scheme: str = "") -> HttpClient:
    """A client that sends the key. Only a server other than the provider's own may do without one."""
    refuse_second_key(options.api_key, options.headers, header)
    from_environment = (secrets.from_environment(name, credential=True) for name in variables)
    key = options.api_key or next(filter(None, from_environment), None)
    if key is None and options.url == type(options)().url and not options.headers:  # type: ignore[call-arg]
        raise InputError(
            f"{options.url} needs a key, but {variables[0]} is not set.",
            f'Set it with export {variables[0]}=..., or give the target api_key = "${{ANOTHER_NAME}}".',
        )
    return HttpClient(options, {header: scheme + key} if key else {})


def endpoint(client: HttpClient, path: str) -> str:
    """The target's `url` may be the server, or the whole endpoint."""
    if "?" in client.url:
        raise InputError(
            f"{secrets.public_url(client.url)} has a query string, which this kind of target writes itself.",
            'End the url before the "?", and put parameters in the target\'s params table.',
        )
    return client.url.rstrip("/").removesuffix(path) + path


def parameters(options: WebOptions, query: Query, /, **fixed: str) -> dict[str, Any]:
    """The target's parameters, then the query's, then the `fixed` ones, which neither may change."""
    given = {**options.params, **(query.params or {})}
    for name, value in fixed.items():
        if given.get(name, value) != value:
            raise InputError(f"params has {name}, which this kind of target writes itself.", "Take it out of params.")
    return given | fixed


def as_form(values: Mapping[str, Any]) -> dict[str, str]:
    """Parameters as a query string or a form writes them."""

    def written(value: Any) -> str:
        if isinstance(value, list):
            return ",".join(map(written, value))
        return str(value).lower() if isinstance(value, bool) else str(value)

    return {name: written(value) for name, value in values.items()}


def web_answer(
    document: Mapping[str, Any], rows: Iterable[Any], snippet: Callable[[Any], Any], options: TargetOptions
) -> Answer:
    """Each row that has a URL, with all its fields and a `snippet`."""
    if not isinstance(rows, list):
        raise TypeError("the results are not a list")
    hits = [{**row, "snippet": snippet(row) or ""} for row in rows if row.get("url")]
    return HitReader(options.fields).reply({**document, "results": hits})


def fatal_error(response: Response, remedy: str) -> TargetError:
    """A refusal that every later query would meet too, whatever its status suggests."""
    error = response.error()
    return TargetError(error.kind, f"{error.message} {remedy}", fatal=True)
