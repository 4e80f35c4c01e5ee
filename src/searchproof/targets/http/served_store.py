"""Fills and reads the vectors of `searchproof serve`, or of any server with its routes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar, get_args

import msgspec
import numpy as np
from msgspec import Struct

from searchproof.core.errors import InputError, TargetError
from searchproof.core.fields import value_at
from searchproof.core.search import Distance, VectorQuery
from searchproof.core.templates import fill_url
from searchproof.targets.filter_fields import StoredFields
from searchproof.targets.http.batches import send_in_parts
from searchproof.targets.http.client import HttpClient
from searchproof.targets.http.messages import Request, Response, json_request
from searchproof.targets.protocols import Collection, Items

T = TypeVar("T")

_PAGE = 500
_BATCH_TIMEOUTS = 6  # a batch is given this many times as long as one search


class _HealthReply(Struct):
    count: int
    dim: int | None = None
    distance: Any = None
    partial: Any = False


class _StoredItem(Struct):
    id: int | str
    vector: list[float]
    fields: dict[str, Any] | None = None


class _ItemsReply(Struct):
    items: list[_StoredItem]


class ServedStore:
    def __init__(self, client: HttpClient, name: str, base: str, timeout_s: float) -> None:
        self._client, self._base, self._batch_timeout_s = client, base, timeout_s * _BATCH_TIMEOUTS
        self._stored_fields = StoredFields(name, lambda: (fields for _, fields in self.payloads()))

    def describe(self) -> Collection:
        health = _parsed(self._client.fetch(Request("GET", f"{self._base}/health")), _HealthReply, "/health")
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
                row["fields"] = {
                    name: column[place] for name, column in items.fields.items() if column[place] is not None
                }
        send_in_parts(
            rows,
            lambda part: json_request("POST", f"{self._base}/items", {"items": part}),
            lambda request: self._client.fetch(request, self._batch_timeout_s),
        )

    def delete(self, ids: Sequence[int]) -> None:
        request = json_request("POST", f"{self._base}/items/delete", {"ids": list(ids)})
        if not (response := self._client.fetch(request, self._batch_timeout_s)).ok:
            raise response.error()

    def wait_until_indexed(self) -> None:
        """An item can be found once it is counted."""

    def exact_scan(self, query: VectorQuery) -> str | None:
        """The routes have no way to say."""
        return None

    def require_fields(self, names: Iterable[str], most_rows: int | None = None) -> None:
        self._stored_fields.require(set(names), most_rows)

    def scroll(self, fields: Sequence[str] = ()) -> Iterator[Items]:
        for items in self._pages():
            if odd := next((item for item in items if len(item.vector) != len(items[0].vector)), None):
                raise InputError(
                    f"the stored item {odd.id} has {len(odd.vector)} dimensions, "
                    f"and item {items[0].id} has {len(items[0].vector)}.",
                    "Correct or remove one of them.",
                )
            columns = {name: [value_at(item.fields, name) for item in items] for name in fields}
            vectors = np.array([item.vector for item in items], dtype=np.float32)
            yield Items([str(item.id) for item in items], vectors, columns)

    def payloads(self) -> Iterator[tuple[str, Mapping[str, Any]]]:
        return ((str(item.id), item.fields or {}) for items in self._pages() for item in items)

    def _pages(self) -> Iterator[list[_StoredItem]]:
        after: int | str | None = None
        while items := self._page(after):
            if items[-1].id == after:
                raise TargetError("bad-reply", f"/items?after={after} gave that item again, so it would never end.")
            yield items
            after = items[-1].id

    @cached_property
    def _takes_fields(self) -> bool:
        """Another server with these routes may refuse them. One that names its distance knows the extras."""
        return self.describe().distance is not None

    def _page(self, after: int | str | None) -> list[_StoredItem]:
        url = self._base + ("/items?limit={limit}" if after is None else "/items?after={after}&limit={limit}")
        request = Request("GET", fill_url(url, {"after": after, "limit": _PAGE}))
        return _parsed(self._client.fetch(request), _ItemsReply, "/items").items


def _parsed(response: Response, shape: type[T], route: str) -> T:
    if not response.ok:
        raise response.error()
    try:
        return msgspec.json.decode(response.body, type=shape)
    except (ValueError, msgspec.MsgspecError, RecursionError) as error:
        raise TargetError("bad-reply", f"{route} gave an unexpected reply ({error}): {response.excerpt()}") from None
