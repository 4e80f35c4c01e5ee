"""A user's template for a request, and the values that a query puts into it."""

from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.jsontext import parse_json
from searchproof.core.search import Query, VectorQuery
from searchproof.core.templates import holes


class EmbeddedQuery(VectorQuery, frozen=True, gc=False):
    """A text query that `embed` has given a vector. Its `filter` is the query's `params`."""

    text: str = ""


class Holes:
    """What a template asks for. One with `{vector}` searches vectors, and any other searches text."""

    def __init__(self, template: object, target: str) -> None:
        self._names, self._target = holes(template), target
        self.vector = "vector" in self._names
        if not self.vector and "query" not in self._names:
            raise InputError(
                f"the target {target} has no place for the query.",
                "Put {query} or {vector} in its url, body or sql, as in http://host/search?q={query}&k={k}.",
            )

    def values(self, query: Query | VectorQuery) -> dict[str, Any]:
        if isinstance(query, Query):
            return {**(query.params or {}), "query": query.text, "k": query.k}
        values = dict(query.filter or {})
        if query.ef_search is not None:
            values["ef_search"] = query.ef_search
        if isinstance(query, EmbeddedQuery):
            values["query"] = query.text
        elif unused := sorted(values.keys() - self._names):
            # Dropped in silence, a filter would be scored against neighbours that the target was never asked for.
            raise InputError(
                f"the template of the target {self._target} has no place for {unused[0]}.",
                f'Put "{{{unused[0]}}}" where its value belongs, or leave the option out.',
            )
        return values | {"vector": query.vector.tolist(), "k": query.k}


def read_template(body: Any, target: str) -> Any:
    try:
        return parse_json(body) if isinstance(body, str) else body
    except ValueError as error:
        raise InputError(
            f"the body of the target {target} is not JSON: {error}.",
            'Put every hole in quotes, as in {"q": "{query}", "size": "{k}"}; "{k}" is still sent as a number.',
        ) from None
