"""RFC 9535 JSONPath, with a quick way for the plain dotted paths that nearly everyone writes."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from searchproof.core.errors import InputError

DOTTED = re.compile(r"\$(\.[A-Za-z_][A-Za-z0-9_]*)*")


@cache
def parse(path: str) -> Any:
    """The library's compiled query, for callers that need each match's location."""
    import jsonpath_rfc9535

    try:
        return jsonpath_rfc9535.compile(path)
    except jsonpath_rfc9535.JSONPathError as error:
        raise InputError(
            f'"{path}" is not a JSONPath ({error}).', 'Write it like "$.results" or "$.hits[*].score".'
        ) from None


@cache
def finder(path: str) -> Callable[[Any], list[Any]]:
    """Returns a function that gives every value which the path matches in a document."""
    if not DOTTED.fullmatch(path):
        query = parse(path)
        return lambda document: [node.value for node in query.finditer(document)]
    keys = path.split(".")[1:]

    def walk(document: Any) -> list[Any]:
        for key in keys:
            if not isinstance(document, dict) or key not in document:
                return []
            document = document[key]
        return [document]

    return walk
