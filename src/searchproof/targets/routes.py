"""How a dotted path runs through a stored document. Its spelling does not show where it meets a list."""

from collections.abc import Iterator, Mapping
from typing import Any

from searchproof.core.search import Route


def routes_in(document: Any, path: str) -> Iterator[Route]:
    """Yields the route to each value that `value_at` finds at this path."""
    step, _, rest = path.partition(".")
    if isinstance(document, list):
        if not step.isdecimal():
            yield from ((None, *route) for member in document for route in routes_in(member, path))
        elif int(step) < len(document):
            yield from ((int(step), *route) for route in (routes_in(document[int(step)], rest) if rest else [()]))
    elif isinstance(document, Mapping):
        if path in document:
            yield (path,)
        elif rest:
            yield from ((step, *route) for route in routes_in(document.get(step), rest))
