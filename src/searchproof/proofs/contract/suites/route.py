"""Turns a case into a request, by the suite's `http` and `body`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.jsontext import parse_json
from searchproof.core.secrets import public_url
from searchproof.core.templates import fill_json, fill_url, placeholders

_LINE = re.compile(r"(?:(GET|POST|PUT|PATCH|DELETE) +)?(/[^?]*)(?:\?(.*))?", re.IGNORECASE | re.DOTALL)
_REFERENCE = re.compile(r"\$\{\w+\}")


@dataclass(frozen=True)
class Route:
    """A request template. A parameter or a key of the body is left out for a case that lacks its argument."""

    method: str
    path: str
    parameters: tuple[str, ...]  # each as `name=template`
    body: Any

    @property
    def arguments(self) -> set[str]:
        """The names of its placeholders."""
        return placeholders(_REFERENCE.sub("", repr([self.path, self.parameters, self.body])))

    def unsent(self, names: set[str]) -> set[str]:
        """Returns those of the arguments that no request would carry."""
        sends_the_rest = self.body is None and self.method not in ("GET", "DELETE")
        return set() if sends_the_rest else names - self.arguments

    def url(self, args: Mapping[str, Any]) -> str:
        given = {name for name, value in args.items() if value is not None}
        query = "&".join(parameter for parameter in self.parameters if placeholders(parameter) <= given)
        return fill_url(f"{self.path}?{query}" if query else self.path, args)

    def payload(self, args: Mapping[str, Any]) -> Any:
        """Returns the JSON body, or None. Without a template, a POST sends the arguments that its URL does not."""
        if self.body is not None:
            return fill_json(_without_absent(self.body, args), args)
        if self.method in ("GET", "DELETE"):
            return None
        in_url = self.arguments
        return {name: value for name, value in args.items() if name not in in_url}


def parse_route(line: str, body: Any, suite: str) -> Route:
    parts = _LINE.fullmatch(line.strip())
    if not parts:
        raise InputError(
            f'the suite {suite} has http = "{public_url(line)}", which is not a method and a path.',
            'Write it like "GET /search?q={q}". The host comes from --base.',
        )
    try:
        body = parse_json(body) if isinstance(body, str) else body
    except ValueError as error:
        raise InputError(
            f"the body of the suite {suite} is not JSON: {error}.",
            'Put every placeholder in quotes, as in {"k": "{k}"}.',
        ) from None
    method = (parts[1] or ("GET" if body is None else "POST")).upper()
    return Route(method, parts[2], tuple(filter(None, (parts[3] or "").split("&"))), body)


def _without_absent(template: Any, args: Mapping[str, Any]) -> Any:
    if not isinstance(template, Mapping):
        return template
    return {
        key: _without_absent(part, args)
        for key, part in template.items()
        if isinstance(part, Mapping) or placeholders(part) <= args.keys()
    }
