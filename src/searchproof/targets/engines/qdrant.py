"""Qdrant: vectors, through its REST API. `--ef-search` sets `hnsw_ef`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from searchproof.core.errors import TargetError
from searchproof.core.fields import nested
from searchproof.core.filters import is_range
from searchproof.core.search import Answer, Distance, Route, VectorQuery
from searchproof.targets.engines.base.engine import PAGE, Schema, StoredRow
from searchproof.targets.engines.base.expressions import for_column
from searchproof.targets.engines.base.rest import RestEngine, VectorOptions
from searchproof.targets.engines.base.vectors import VectorEngine, records, their_name, unknown_distance
from searchproof.targets.http.messages import Request, Response
from searchproof.targets.http.outline import Outline
from searchproof.targets.protocols import Items

_DISTANCES: dict[str, Distance] = {"Cosine": "cosine", "Euclid": "l2", "Dot": "dot"}
_UNNAMED = ""
_TYPES = {int: "integer", float: "float", bool: "bool", str: "keyword"}  # of a payload index
_NO_INDEX = "Qdrant has built no index for so few vectors, so every search is an exact scan."
_INEXACT_COUNT = "Qdrant's strict mode forbids an exact count, so the number of its points is an estimate."
_MOSTLY_INDEXED = 0.9  # the newest points of a sound collection are not indexed yet


class Qdrant(RestEngine[VectorOptions], VectorEngine):
    options_type = VectorOptions
    folder = "/collections"
    endpoint = "/points/query"
    key_in = ("api-key", "")
    searches_text = False
    url_names = ("consistency", "timeout")
    hnsw_keys = (
        *("m", "ef_construct", "full_scan_threshold", "payload_m"),
        *("max_indexing_threads", "on_disk", "memory", "inline_storage"),
    )
    _lower_is_nearer = False
    _counts_exactly = True
    _most_points: int | None = None  # in one reply, under strict mode
    _indexed_keys: Mapping[str, type | None] = {}

    def inspect(self) -> Schema | None:
        if (found := self.find(self.collection_url)) is None:
            return None
        params = found["result"]["config"]["params"]
        self.unread_fields = list(params.get("sparse_vectors") or ())
        indexes, types = found["result"].get("payload_schema") or {}, {name: kind for kind, name in _TYPES.items()}
        self._indexed_keys = {key: types.get(index.get("data_type")) for key, index in indexes.items()}
        strict = found["result"]["config"].get("strict_mode_config") or {}
        self._most_points = strict.get("max_query_limit") if strict.get("enabled") else None
        vectors = params.get("vectors") or {}
        named = {_UNNAMED: vectors} if isinstance(vectors.get("size"), int) else vectors
        if (name := self.only_vector_field(named)) is None:
            return Schema()
        dim, distance = named[name]["size"], named[name]["distance"]
        self._lower_is_nearer = distance in ("Euclid", "Manhattan")
        unmeasurable = unknown_distance(distance, _DISTANCES)
        if named[name].get("multivector_config"):
            unmeasurable = "each point has several vectors (multivector_config)"
        return Schema(vector_field=name, dim=dim, distance=_DISTANCES.get(distance), unmeasurable=unmeasurable)

    def vector_body(self, query: VectorQuery) -> dict[str, Any]:
        body: dict[str, Any] = {"query": query.vector}
        if name := self.vector_field(_UNNAMED):
            body["using"] = name
        if query.ef_search:
            body["params"] = {"hnsw_ef": query.ef_search}
        if query.filter:
            body["filter"] = self._filter(query)
        return body

    def follows(self, route: Route) -> bool:
        return True

    def fields_read_by(self, names: set[str]) -> set[str]:
        return {name.replace("[]", "") for name in super().fields_read_by(names) - self._indexed_keys.keys()}

    def _filter(self, query: VectorQuery) -> dict[str, Any]:
        conditions = []
        for field, value in (query.filter or {}).items():
            keys = self._keys(field, query.routes.get(field, ()))
            ways = [_condition(key, for_column(value, self._indexed_keys.get(key))) for key in keys]
            conditions.append(ways[0] if len(ways) == 1 else {"should": ways})
        return {"must": conditions}

    def _keys(self, field: str, routes: Sequence[Route]) -> list[str]:
        """A key must say where it meets a list, as in `variants[].colour`. The points show that, or else an index."""
        indexed = [key for key in self._indexed_keys if key.replace("[]", "") == field]
        return sorted(map(_key, routes)) or indexed or [field]

    def request(self, body: dict[str, Any], k: int) -> Request:
        return self.post_search({"limit": k, "with_payload": self.wants_documents} | body)

    def outline(self) -> Outline:
        return Outline(self.id_path("$.result.points[*].id", "$.result.points[*].payload"))

    def read(self, response: Response) -> Answer:
        points = response.json()["result"]["points"]
        fused = (
            self.placeholders is not None
            and "prefetch" in self.template
            and isinstance(self.template.get("query"), dict)
        )
        sign = -1 if self._lower_is_nearer and not fused else 1
        return Answer(self.hits((point["id"], sign * point["score"], point.get("payload") or {}) for point in points))

    def count(self) -> int:
        return self._count({})

    def _count(self, narrowed: Mapping[str, Any]) -> int:
        url = f"{self.collection_url}/points/count"
        try:
            reply = self.call("POST", url, {"exact": self._counts_exactly, **narrowed})
        except TargetError as error:
            if error.kind not in ("http-400", "http-403"):
                raise
            reply, self._counts_exactly = self.call("POST", url, {"exact": False, **narrowed}), False
        return int(reply["result"]["count"])

    def caveat(self) -> str | None:
        return " ".join(filter(None, [self._unindexed(), None if self._counts_exactly else _INEXACT_COUNT])) or None

    def _unindexed(self) -> str | None:
        state = self.call("GET", self.collection_url)["result"]
        points, indexed = state.get("points_count"), state.get("indexed_vectors_count")
        if state["status"] == "grey":
            return "Qdrant's status is grey: it has work to do on the index, and starts that only at the next update."
        if not points or indexed is None or indexed >= _MOSTLY_INDEXED * points:
            return None
        return f"Qdrant has indexed {indexed:,} of {points:,} vectors, and scans the rest." if indexed else _NO_INDEX

    def exact_scan(self, query: VectorQuery) -> str | None:
        """Qdrant scans each segment in which the vectors that pass the filter weigh less than `full_scan_threshold`.

        It shows only the totals. They are taken to be spread evenly, over all but the segment for new points.
        """
        with self.expecting_documented_shape():
            state = self.call("GET", self.collection_url)["result"]
            if state.get("indexed_vectors_count") == 0:
                return _NO_INDEX
            vectors, name = state["config"]["params"]["vectors"], self.vector_field(_UNNAMED)
            own = vectors[name] if name else vectors
            graph = state["config"].get("hnsw_config", {}) | (own.get("hnsw_config") or {})
            if graph.get("m") == 0 and not (query.filter and graph.get("payload_m")):
                return "The collection has no graph (m is 0), so every search is an exact scan."
            matching = self._count({"filter": self._filter(query)} if query.filter else {})
            value_bytes = {"float16": 2, "uint8": 1}.get(own.get("datatype"), 4)
            kilobytes = matching * own["size"] * value_bytes / 1024 / max(1, state.get("segments_count", 1) - 1)
            if kilobytes >= (threshold := graph.get("full_scan_threshold") or 0):
                return None
        return (
            f"A segment has about {kilobytes:,.0f} KB of vectors to search, and full_scan_threshold is {threshold:,}. "
            "Below that, Qdrant makes an exact scan, and does not use its graph."
        )

    def make(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        vectors = {"size": dim, "distance": their_name(distance, _DISTANCES)}
        name, graph = self.options.vector_field, {"hnsw_config": self.options.hnsw} if self.options.hnsw else {}
        self.call("PUT", self.collection_url, {"vectors": {name: vectors} if name else vectors} | graph)
        for field, kind in fields.items():  # before the points, or the graph gets no links for filtered search
            index = {"field_name": field, "field_schema": _TYPES.get(kind, "keyword")}
            self.call("PUT", f"{self.collection_url}/index?wait=true", index)

    def insert(self, items: Items) -> None:
        name = self.vector_field(_UNNAMED)
        points = [
            {"id": row_id, "vector": {name: vector} if name else vector, "payload": nested(fields)}
            for row_id, vector, fields in records(items)
        ]
        self.write_rows("PUT", f"{self.collection_url}/points?wait=true", points, lambda part: {"points": part})

    def delete(self, ids: Sequence[int]) -> None:
        self.call("POST", f"{self.collection_url}/points/delete?wait=true", {"points": list(ids)})

    def wait_until_indexed(self) -> None:
        with self.expecting_documented_shape():
            self.wait_until(self._settled)

    def _settled(self) -> bool:
        state = self.call("GET", self.collection_url)["result"]
        if state["status"] == "red":
            raise TargetError("rejected", f"{self.name} could not build its index: {state['optimizer_status']}")
        return bool(state["status"] != "yellow")  # grey never ends by itself, so `caveat` reports it

    def pages(self, vectors: bool) -> Iterator[list[StoredRow]]:
        name = self.vector_field(_UNNAMED) if vectors else _UNNAMED
        limit = min(PAGE, self._most_points or PAGE)
        body = {"limit": limit, "with_payload": True, "with_vector": [name] if name else vectors}
        while True:
            page = self.call("POST", f"{self.collection_url}/points/scroll", body)["result"]
            yield [StoredRow(point["id"], point.get("payload") or {}, _vector(point, name)) for point in page["points"]]
            if page.get("next_page_offset") is None:
                return
            body["offset"] = page["next_page_offset"]


def _vector(point: Mapping[str, Any], name: str) -> Any:
    held = point.get("vector")
    return held.get(name) if isinstance(held, dict) else held


def _key(route: Route) -> str:
    key = ""
    for step in route:
        if isinstance(step, str):
            key += f".{step}" if re.fullmatch(r"[\w-]+", step) else f'."{step}"'
        else:
            key += "[]" if step is None else f"[{step}]"
    return key.removeprefix(".")


def _condition(field: str, value: Any) -> dict[str, Any]:
    if is_range(value):
        return {"key": field, "range": value}
    if isinstance(value, float):
        return {"key": field, "range": {"gte": value, "lte": value}}
    if not isinstance(value, list):
        return {"key": field, "match": {"value": value}}
    if set(map(type, value)) in ({int}, {str}, set()):
        return {"key": field, "match": {"any": value}}
    return {"should": [_condition(field, member) for member in value]}
