"""A user's template for a request, and the values that a query puts into it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from searchproof.core.errors import InputError
from searchproof.core.jsontext import parse_json
from searchproof.core.search import Query, VectorQuery
from searchproof.core.templates import placeholders
from searchproof.core.wording import clip, listed

_OUR_NAMES = ("query", "k", "vector")


class EmbeddedQuery(VectorQuery, frozen=True, gc=False):
    """A text query that `embed` has given a vector. Its `filter` is the query's `params`."""

    text: str = ""
    offset: int = 0


class Placeholders:
    """What a template asks for. One with `{vector}` searches vectors, and any other searches text.

    A query may leave out the `optional` names. The caller has checked that its template can do without them.
    """

    def __init__(self, template: object, target: str, optional: Collection[str] = ()) -> None:
        self._names, self._target = placeholders(template), target
        self._optional = self._names.intersection(optional)
        self.required = self._names - self._optional - {*_OUR_NAMES, "offset", "ef_search"}
        self.pages = "offset" in self._names
        self.vector = "vector" in self._names
        if not self.vector and "query" not in self._names:
            raise InputError(
                f"the target {target} has no place for the query.",
                "Put {query} or {vector} in its url, body or sql, as in http://host/search?q={query}&k={k}.",
            )

    def values(self, query: Query | VectorQuery) -> dict[str, Any]:
        if isinstance(query, Query):
            if query.params:
                self._check_places(query.params)
            return {"offset": query.offset, **(query.params or {}), "query": query.text, "k": query.k}
        values = dict(query.filter or {})
        if query.ef_search is not None:
            values["ef_search"] = query.ef_search
        self._check_places(values)
        if isinstance(query, EmbeddedQuery):
            values = {"offset": query.offset} | values | {"query": query.text}
        return {"offset": 0} | values | {"vector": query.vector.tolist(), "k": query.k}

    def left_out(self, values: Mapping[str, Any]) -> set[str]:
        return self._optional - values.keys()

    def _check_places(self, names: Iterable[str]) -> None:
        """Raises if a value has no placeholder. A filter that was silently dropped would pass a test of it."""
        for name in names:
            if name in _OUR_NAMES:
                raise InputError(f'a query has a parameter "{name}", but searchproof fills {{{name}}}.', "Rename it.")
            if name not in self._names:
                raise InputError(
                    f"the template of the target {self._target} has no place for {name}.",
                    f'Put "{{{name}}}" where its value belongs, or leave it out.',
                )


def refuse_params(query: Query, target: str) -> None:
    """Raises if the query has parameters. It is for a kind of target that has no way to send them."""
    if query.params:
        raise InputError(
            f'the query "{clip(query.text, 60)}" has params ({listed(query.params)}), which {target} cannot take.',
            "Remove them, or name a target with a place for each, as in http://host/search?q={query}&brand={brand}.",
        )


def read_template(body: Any, target: str) -> Any:
    try:
        return parse_json(body) if isinstance(body, str) else body
    except ValueError as error:
        raise InputError(
            f"the body of the target {target} is not JSON: {error}.",
            'Put every placeholder in quotes, as in {"q": "{query}", "size": "{k}"}; "{k}" is still sent as a number.',
        ) from None
