"""The routes of `searchproof serve`, and of any server that offers the same."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any, TypeVar, get_args

import msgspec
import numpy as np
from msgspec import Struct

from searchproof.core.errors import InputError, TargetError
from searchproof.core.search import Answer, Distance, Hit, Query, VectorQuery
from searchproof.core.templates import fill_url
from searchproof.targets.hits import HitReader
from searchproof.targets.http.client import HttpClient, HttpOptions
from searchproof.targets.http.messages import Request, Response, json_request
from searchproof.targets.http.search import HttpSearch
from searchproof.targets.protocols import Collection, Items, Target
from searchproof.targets.spec import TargetSpec

T = TypeVar("T")

_LONGEST_URL = 4000  # servers and gateways refuse a request line of about 8 KB
_PAGE = 500
_BATCH_TIMEOUTS = 6  # a batch is given this many times as long as one search


class _Neighbour(Struct, frozen=True, gc=False):
    id: int | str


class _Neighbours(Struct, gc=False):
    results: tuple[_Neighbour, ...]
    partial: bool = False


class _Health(Struct):
    count: int
    dim: int | None = None
    distance: Any = None
    partial: Any = False


class _Item(Struct):
    id: int | str
    vector: list[float]
    fields: dict[str, Any] | None = None


class _Page(Struct):
    items: list[_Item]


_decode_neighbours = msgspec.json.Decoder(_Neighbours).decode


@contextmanager
def open_served(spec: TargetSpec) -> Iterator[Target]:
    options = spec.options(HttpOptions)
    reader = HitReader(options.fields)
    usual = not options.fields and not options.require_sources
    with HttpClient(options) as client:
        base = client.url.rstrip("/")

        def text(query: Query) -> Request:
            values = {"q": query.text, "k": query.k}
            url = fill_url(base + "/search?q={q}&k={k}", values)
            return Request("GET", url) if len(url) < _LONGEST_URL else json_request("POST", f"{base}/search", values)

        def vector(query: VectorQuery) -> Request:
            body = {"vector": query.vector, "k": query.k, "ef_search": query.ef_search, "filter": query.filter}
            given = {name: value for name, value in body.items() if value is not None}
            return json_request("POST", f"{base}/vector_search", given)

        def read(response: Response) -> Answer:
            return reader.reply(response.json())

        def read_neighbours(response: Response) -> Answer:
            return (usual and _read_quickly(response)) or read(response)

        store = _Store(client, base, options.timeout_s * _BATCH_TIMEOUTS)
        yield Target(
            spec.name, options, HttpSearch(client, text, read), HttpSearch(client, vector, read_neighbours), store
        )


def _read_quickly(response: Response) -> Answer | None:
    """The ids of a whole reply of the documented shape. Under load, the general reader would cost most of the CPU."""
    try:
        reply = _decode_neighbours(response.body)
    except (ValueError, msgspec.MsgspecError, RecursionError):
        return None
    return _answer(reply.results) if response.status == 200 and not reply.partial else None


@lru_cache(maxsize=4096)
def _answer(neighbours: tuple[_Neighbour, ...]) -> Answer:
    """A ramp asks the same queries over and over, so most rankings have been seen before."""
    return Answer([Hit(str(each.id)) for each in neighbours])


class _Store:
    def __init__(self, client: HttpClient, base: str, batch_timeout_s: float) -> None:
        self._client, self._base, self._batch_timeout_s = client, base, batch_timeout_s

    def describe(self) -> Collection:
        health = _parsed(self._client.fetch(Request("GET", f"{self._base}/health")), _Health, "/health")
        if health.partial:
            raise TargetError("partial", "/health says that a part of the server is down.", outage=True)
        distance = health.distance if health.distance in get_args(Distance) else None
        return Collection(health.count, health.dim or None, distance)

    def create(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        """A server is its one collection, and is given its shape when it starts."""

    def insert(self, items: Items) -> None:
        rows = [{"id": item, "vector": vector} for item, vector in zip(items.ids, items.vectors, strict=True)]
        if items.fields and self._takes_fields:
            for place, row in enumerate(rows):
                row["fields"] = {name: each[place] for name, each in items.fields.items() if each[place] is not None}
        self._post(rows)

    def wait_until_indexed(self) -> None:
        """An item can be found once it is counted."""

    def scroll(self, fields: Sequence[str] = ()) -> Iterator[Items]:
        after: int | str | None = None
        while items := self._page(after):
            if items[-1].id == after:
                raise TargetError("bad-reply", f"/items?after={after} gave that item again, so it would never end.")
            if odd := next((item for item in items if len(item.vector) != len(items[0].vector)), None):
                raise InputError(
                    f"the stored item {odd.id} has {len(odd.vector)} dimensions, "
                    f"and item {items[0].id} has {len(items[0].vector)}.",
                    "Correct or remove one of them.",
                )
            columns = {name: [(item.fields or {}).get(name) for item in items] for name in fields}
            vectors = np.array([item.vector for item in items], dtype=np.float32)
            yield Items([str(item.id) for item in items], vectors, columns)
            after = items[-1].id

    @cached_property
    def _takes_fields(self) -> bool:
        """Another server with these routes may refuse them. One that names its distance knows the extras."""
        return self.describe().distance is not None

    def _post(self, rows: Sequence[object]) -> None:
        request = json_request("POST", f"{self._base}/items", {"items": rows})
        response = self._client.fetch(request, self._batch_timeout_s)
        if response.status == 413 and len(rows) > 1:  # a gateway's limit is often 1 MB
            self._post(rows[: len(rows) // 2])
            self._post(rows[len(rows) // 2 :])
        elif not response.ok:
            raise response.error()

    def _page(self, after: int | str | None) -> list[_Item]:
        url = self._base + ("/items?limit={limit}" if after is None else "/items?after={after}&limit={limit}")
        request = Request("GET", fill_url(url, {"after": after, "limit": _PAGE}))
        return _parsed(self._client.fetch(request), _Page, "/items").items


def _parsed(response: Response, shape: type[T], route: str) -> T:
    if not response.ok:
        raise response.error()
    try:
        return msgspec.json.decode(response.body, type=shape)
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise TargetError("bad-reply", f"{route} gave an unexpected reply ({error}): {response.excerpt()}") from None
