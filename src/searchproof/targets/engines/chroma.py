"""Chroma: vectors, through version 2 of its HTTP API."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from searchproof.config.values import Count
from searchproof.core.errors import InputError, TargetError
from searchproof.core.filters import in_range, is_range
from searchproof.core.search import Answer, Distance, VectorQuery
from searchproof.targets.engines.base.engine import PAGE, Schema, StoredRow
from searchproof.targets.engines.base.rest import RestEngine, RestOptions
from searchproof.targets.engines.base.vectors import VectorEngine, records, their_name, unknown_distance
from searchproof.targets.http.messages import Request, Response, json_request
from searchproof.targets.http.outline import Outline
from searchproof.targets.protocols import Items
from searchproof.targets.spec import TargetSpec

_DISTANCES: dict[str, Distance] = {"cosine": "cosine", "l2": "l2", "ip": "dot"}
_MOST_RECORDS = 300  # in one read or write, in Chroma Cloud


class ChromaOptions(RestOptions, frozen=True, kw_only=True):
    tenant: str = "default_tenant"
    database: str = "default_database"
    ef_search: Count | None = None
    hnsw: dict[str, Any] = {}


class Chroma(RestEngine[ChromaOptions], VectorEngine):
    options_type = ChromaOptions
    endpoint = "/query"
    key_in = ("X-Chroma-Token", "")
    searches_text = False
    url_names = ()
    filters_lists = False

    def __init__(self, spec: TargetSpec) -> None:
        super().__init__(spec)
        tenant, database = quote(self.options.tenant, safe=""), quote(self.options.database, safe="")
        self._collections = f"{self.server_url}/api/v2/tenants/{tenant}/databases/{database}/collections"
        self._uuid: str | None = None
        self._least_ef = 0

    def inspect(self) -> Schema | None:
        if (found := self.find(f"{self._collections}/{quote(self.collection, safe='')}")) is None:
            return None
        configured = found["configuration_json"]
        index = configured.get("hnsw") or configured.get("spann") or {}
        self._uuid, self._least_ef = found["id"], index.get("ef_search", 0)
        space = index.get("space") or (found.get("metadata") or {}).get("hnsw:space", "l2")
        unknown = unknown_distance(space, _DISTANCES)
        return Schema(dim=found.get("dimension"), distance=_DISTANCES.get(space), unmeasurable=unknown)

    def _at(self, action: str) -> str:
        if self._uuid is None:
            raise TargetError("missing", f'{self.name} shows no collection "{self.collection}".', fatal=True)
        return f"{self._collections}/{self._uuid}/{action}"

    def vector_body(self, query: VectorQuery) -> dict[str, Any]:
        """A query cannot set `ef_search`, but HNSW looks at least as widely as the results asked for."""
        if query.ef_search and query.ef_search < self._least_ef:
            raise InputError(
                f"the collection of {self.name} has ef_search {self._least_ef}, which a query cannot lower.",
                "Give a higher --ef-search, or a new collection with hnsw = { ef_search = 10 } in its table.",
            )
        wider = query.ef_search if query.ef_search and query.ef_search > self._least_ef else 0
        body = {"query_embeddings": [query.vector], "n_results": max(query.k, wider)}
        if conditions := [test for field, value in (query.filter or {}).items() for test in _tests(field, value)]:
            body["where"] = {"$and": conditions} if len(conditions) > 1 else conditions[0]
        return body

    def request(self, body: dict[str, Any], k: int) -> Request:
        include = ["distances", "documents", "metadatas"] if self.wants_documents else ["distances"]
        return json_request("POST", self._at("query"), {"n_results": k, "include": include} | body)

    def outline(self) -> Outline:
        return Outline(self.id_path("$.ids[0][*]", "$.metadatas[0][*]"))

    def read(self, response: Response) -> Answer:
        reply = {name: part[0] for name, part in response.json().items() if part and name != "include"}
        squared = self.schema.distance == "l2"
        scores = [-math.sqrt(max(0.0, distance)) if squared else 1 - distance for distance in reply["distances"]]
        return Answer(self.hits(zip(reply["ids"], scores, _documents(reply), strict=True)))

    def count(self) -> int:
        return int(self.call("GET", self._at("count")))

    def make(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        space = their_name(distance, _DISTANCES)
        graph = {"space": space} | self.options.hnsw
        if graph["space"] != space:
            raise InputError(
                f"hnsw of the target {self.name} has the space {graph['space']}, but the distance is {distance}.",
                "Remove space, and choose it with --distance.",
            )
        self.call("POST", self._collections, {"name": self.collection, "configuration": {"hnsw": graph}})

    def insert(self, items: Items) -> None:
        """`add` would keep an old vector, and say nothing."""

        def body(part: Sequence[Any]) -> dict[str, Any]:
            ids, vectors, fields = zip(*part, strict=True)
            return {"ids": list(map(str, ids)), "embeddings": vectors, "metadatas": fields if items.fields else None}

        rows = list(records(items))
        for start in range(0, len(rows), _MOST_RECORDS):
            self.write_rows("POST", self._at("upsert"), rows[start : start + _MOST_RECORDS], body)

    def delete(self, ids: Sequence[int]) -> None:
        for start in range(0, len(ids), _MOST_RECORDS):
            self.call("POST", self._at("delete"), {"ids": list(map(str, ids[start : start + _MOST_RECORDS]))})

    def pages(self, vectors: bool) -> Iterator[list[StoredRow]]:
        include = ["documents", "metadatas", "embeddings"] if vectors else ["documents", "metadatas"]
        body, offset = {"limit": min(PAGE, _MOST_RECORDS), "include": include}, 0
        while ids := (page := self.call("POST", self._at("get"), body | {"offset": offset}))["ids"]:
            offset += len(ids)
            yield list(map(StoredRow, ids, _documents(page), page.get("embeddings") or [None] * len(ids)))


def _tests(field: str, value: Any) -> list[dict[str, Any]]:
    if is_range(value):
        return [_bound(field, bound, limit) for bound, limit in value.items()]
    return [{field: {"$in" if isinstance(value, list) else "$eq": value}}]


def _bound(field: str, bound: str, limit: float) -> dict[str, Any]:
    """Chroma drops a limit's fraction to compare it with an integer, so that one integer is decided apart."""
    test, whole = {field: {f"${bound}": limit}}, int(limit)
    if whole == limit:
        return test
    if in_range(whole, {bound: limit}):
        return {"$or": [test, {field: {"$eq": whole}}]}
    return {"$and": [test, {field: {"$ne": whole}}]}


def _documents(reply: Mapping[str, Any]) -> list[dict[str, Any]]:
    absent = [None] * len(reply["ids"])
    pairs = zip(reply.get("metadatas") or absent, reply.get("documents") or absent, strict=True)
    return [(metadata or {}) | ({"text": text} if text else {}) for metadata, text in pairs]
