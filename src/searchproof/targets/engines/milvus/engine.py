"""A Milvus collection. `--ef-search` sets `ef`, `nprobe` or `search_list`, whichever its index has."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, Literal

from searchproof.config.values import Count
from searchproof.core.errors import InputError, TargetError
from searchproof.core.fields import nested
from searchproof.core.search import Answer, Distance, Route, VectorQuery
from searchproof.core.templates import placeholders
from searchproof.targets.engines.base.engine import PAGE, Schema, StoredRow
from searchproof.targets.engines.base.expressions import for_column
from searchproof.targets.engines.base.vectors import (
    NEW_VECTOR_FIELD,
    VectorEngine,
    records,
    their_name,
    unknown_distance,
)
from searchproof.targets.engines.milvus.connection import MilvusConnection
from searchproof.targets.engines.milvus.filters import MilvusFilters, python_type
from searchproof.targets.options import TargetOptions
from searchproof.targets.protocols import Items, Target
from searchproof.targets.spec import TargetSpec

_METRICS: dict[str, Distance] = {"COSINE": "cosine", "L2": "l2", "IP": "dot"}
# By the family of index. Outside Zilliz Cloud, AUTOINDEX is an HNSW unless the server is told otherwise.
_EFFORTS = {"HNSW": "ef", "AUTOINDEX": "ef", "IVF": "nprobe", "SCANN": "nprobe", "DISKANN": "search_list"}
_ZILLIZ, _HIGHEST_LEVEL = "Zilliz Cloud", 10  # how its version starts, and its AUTOINDEX's greatest effort
_MAY_LAG = ("Bounded", "Eventually", "Session")  # the last shows a client only its own writes at once
_EXACT = ("FLAT", "BRUTE_FORCE", "GPU_BRUTE_FORCE")
_TYPES = {int: "INT64", float: "DOUBLE", bool: "BOOL", str: "VARCHAR", list: "ARRAY", dict: "JSON"}
_LONGEST_TEXT, _LONGEST_ARRAY = 65_535, 4096
_SMALLEST_INDEXED = 1024  # rows in a segment, by default
_INDEXING_S, _POLL_S = 3600.0, 0.5
_LITE = "milvus_lite"  # how its version starts


class MilvusOptions(TargetOptions, frozen=True, kw_only=True):
    url: str
    api_key: str | None = None
    filter: str | None = None  # the user's own filter expression
    vector_field: str | None = None
    ef_search: Count | None = None
    hnsw: dict[str, int] = {}  # such as M = 32
    consistency_level: Literal["Strong", "Session", "Bounded", "Eventually"] | None = None


class Milvus(VectorEngine):
    hnsw_keys = ("M", "efConstruction")

    def __init__(self, spec: TargetSpec) -> None:
        self.options = options = spec.options(MilvusOptions)
        super().__init__(spec, options)
        self._milvus = MilvusConnection(spec.name, options.url, options.api_key, options.timeout_s)
        self.closing.callback(self._milvus.close)
        self._fields: dict[str, dict[str, Any]] = {}  # all but the vectors
        self._has_dynamic_fields, self._version = False, ""
        # Milvus's default may lag by 5 s and keep its promise, so only Strong can be held to a limit on freshness.
        self._writes = spec.writes
        self._asked_level = options.consistency_level or ("Strong" if spec.writes else None)
        self._own_level: str | None = None  # the collection's
        self._index: dict[str, Any] | None = None
        self._filled_for: Distance | None = None  # set until a collection that this run fills is indexed and loaded
        self._has_written = self._built_index = False

    def target(self) -> Target:
        return Target(self.name, self.options, vectors=self.search, store=self, contents=self)

    def _ask(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        return self._milvus.call(method, *arguments, timeout=self.options.timeout_s, **keywords)

    def inspect(self) -> Schema | None:
        try:
            return self._read_schema() if self._ask("has_collection") else None
        except TargetError as error:  # without its fields and its distance, no search can be made or scored
            raise TargetError(error.kind, error.message, error.outage, fatal=True) from None

    def _read_schema(self) -> Schema:
        with self._milvus.errors():
            self._version = self._milvus.client.get_server_version(timeout=self.options.timeout_s)
        described = self._ask("describe_collection")
        self._own_level = described.get("consistency_level_name")
        fields = {field["name"]: field for field in described["fields"]}
        vectors = {name: field for name, field in fields.items() if field["type"].name.endswith("VECTOR")}
        self._fields = {name: field for name, field in fields.items() if name not in vectors}
        self._has_dynamic_fields = described["enable_dynamic_field"]
        [id_field] = [name for name, field in fields.items() if field.get("is_primary")]
        dense = [name for name, field in vectors.items() if field["type"].name != "SPARSE_FLOAT_VECTOR"]
        self.unread_fields = [name for name in vectors if name not in dense]
        if (name := self.only_vector_field(dense)) is None:
            return Schema(id_field)
        self._index = self._index_of(name)
        metric = self._index["metric_type"] if self._index else ""
        unmeasurable = unknown_distance(metric, _METRICS) if metric else None
        if (kind := vectors[name]["type"].name) != "FLOAT_VECTOR":
            unmeasurable = f'the field "{name}" is a {kind}, and not a FLOAT_VECTOR'
        return Schema(id_field, (), name, int(vectors[name]["params"]["dim"]), _METRICS.get(metric), unmeasurable)

    def _index_of(self, field: str) -> dict[str, Any] | None:
        names = self._ask("list_indexes", field_name=field)
        return self._ask("describe_index", names[0]) if names else None

    def search(self, query: VectorQuery) -> Answer:
        field, distance = self.vector_field(), self.schema.distance
        if not self._fields:
            raise TargetError("missing", f'Milvus has no collection "{self._milvus.collection}".', fatal=True)
        if self._index is None:
            problem = f'"{field}" of {self.name} has no index. Create one, and load the collection.'
            raise TargetError("not-loaded", problem, outage=True, fatal=True)
        filters = MilvusFilters(self._fields, self._has_dynamic_fields)
        [found] = self._ask(
            "search",
            [query.vector.tolist()],
            anns_field=field,
            limit=query.k,
            filter=filters.expression(self.options.filter, query.filter or {}),
            search_params={"params": self._effort(query, self._index["index_type"])},
            output_fields=self._document_fields() if self.wants_documents else [],
            **({"consistency_level": self._asked_level} if self._asked_level else {}),
            retry_on_rate_limit=False,  # a retry of its own would hide that the server turns requests away
        )
        rows = ((hit.id, _score(hit.distance, distance), hit["entity"]) for hit in found)
        return Answer(self.hits(rows))

    def _effort(self, query: VectorQuery, index_type: str) -> dict[str, int]:
        if not (effort := query.ef_search or self.options.ef_search):
            return {}
        if index_type == "AUTOINDEX" and self._version.startswith(_ZILLIZ):
            if effort > _HIGHEST_LEVEL:
                raise InputError(
                    f"the effort of {self.name} is Zilliz Cloud's level, which cannot be {effort}.",
                    f"Give --ef-search from 1 to {_HIGHEST_LEVEL}.",
                )
            return {"level": effort}
        if (name := _EFFORTS.get(index_type.removeprefix("GPU_").partition("_")[0])) is None:
            raise InputError(
                f"the index of {self.name} is {index_type}, for which no effort setting is known.",
                "Leave out --ef-search and ef_search.",
            )
        return {name: effort if name == "nprobe" else max(effort, query.k)}  # Milvus refuses fewer candidates than k

    def _document_fields(self) -> list[str]:
        return [*self._fields, "$meta"] if self._has_dynamic_fields else list(self._fields)

    def _is_loaded(self) -> bool:
        return bool(self._ask("get_load_state")["state"].name == "Loaded")

    def count(self) -> int:
        """Only a loaded collection can be counted exactly. The statistics of another include deleted rows."""
        if not self._is_loaded():
            return int(self._ask("get_collection_stats")["row_count"])
        [row] = self._milvus.call("query", filter="", output_fields=["count(*)"], consistency_level="Strong")
        return int(row["count(*)"])

    def holds_rows(self) -> bool:
        """The statistics of a collection that is not loaded leave out the rows that were never flushed."""
        if not self._is_loaded():
            self._milvus.call("flush")
        return self.count() > 0

    def fields_read_by(self, names: set[str]) -> set[str]:
        return names - placeholders(self.options.filter)

    def facts(self) -> Mapping[str, Any]:
        return {"consistency_level": self._asked_level or self._own_level}

    def follows(self, route: Route) -> bool:
        return all(isinstance(step, str) for step in route)

    def exact_scan(self, query: VectorQuery | None = None) -> str | None:
        if self._index is None:
            return None
        if self._index["index_type"] in _EXACT:
            return f"The collection's index is {self._index['index_type']}, so every search is an exact scan."
        if not self._version.startswith(_LITE) and self.count() < _SMALLEST_INDEXED:
            return f"By default Milvus indexes no segment under {_SMALLEST_INDEXED:,} rows, so these are exact scans."
        return None

    def caveat(self) -> str | None:
        return " ".join(filter(None, [self._unindexed(), self._consistency() if self._writes else None])) or None

    def _consistency(self) -> str | None:
        if self._asked_level in _MAY_LAG:
            return f"Under {self._asked_level} consistency a write may show late: by default, up to 5 s under Bounded."
        if self.options.consistency_level or self._own_level == "Strong":
            return None
        return "Searches asked for Strong consistency, to see writes at once. Set consistency_level to measure another."

    def _unindexed(self) -> str | None:
        if self._index is None:
            return "The collection has no index, and Milvus searches none without one."
        if reason := self.exact_scan():
            return reason
        if self._version.startswith(_LITE):
            if self._built_index and not self._has_written:
                return None
            return "Milvus Lite scans exactly the rows that were never flushed, and does not say how many those are."
        count = self.count()
        if (outside := count - self._index["indexed_rows"]) > 0:
            return f"{outside:,} of the {count:,} rows are not in the index yet, so their recall is not the index's."
        return None

    def create(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        super().create(dim, distance, fields)
        if self._fields[self.schema.id_field].get("auto_id"):
            raise InputError(f"the collection of {self.name} makes its own ids (auto_id).", "Name a new collection.")
        self._filled_for, self._has_written = distance, True  # workers do the writing

    def make(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        types = self._milvus.driver.DataType
        with self._milvus.errors():
            schema = self._milvus.client.create_schema()
            schema.add_field("id", types.INT64, is_primary=True)
            schema.add_field(self.options.vector_field or NEW_VECTOR_FIELD, types.FLOAT_VECTOR, dim=dim)
            for name, inner in nested(fields).items():
                kind = dict if isinstance(inner, dict) else inner
                sizes = {"max_length": _LONGEST_TEXT} if kind in (str, list) else {}
                if kind is list:
                    sizes |= {"element_type": types.VARCHAR, "max_capacity": _LONGEST_ARRAY}
                schema.add_field(name, types[_TYPES[kind]], nullable=True, **sizes)
        self._milvus.call("create_collection", schema=schema)

    def insert(self, items: Items) -> None:
        id_field, vector_field = self.schema.id_field, self.vector_field()
        kinds = {name: python_type(field) for name, field in self._fields.items()}
        rows = [
            {name: for_column(value, kinds.get(name)) for name, value in (nested(fields) | {id_field: row_id}).items()}
            | {vector_field: vector}
            for row_id, vector, fields in records(items)
        ]
        self._has_written = True
        self._milvus.call("insert" if items.are_new else "upsert", rows)  # a large load of upserts can fill its memory

    def delete(self, ids: Sequence[int]) -> None:
        if ids:
            id_field = self.schema.id_field
            self._has_written = True
            self._milvus.call("delete", filter=MilvusFilters(self._fields, False).any_of(id_field, ids))

    def wait_until_indexed(self) -> None:
        """Milvus indexes only flushed rows. A collection that this run did not write to is left as it is."""
        if not self._has_written:
            return
        field, self._has_written = self.vector_field(), False
        self._milvus.call("flush")
        self._built_index = self._index is None and self._filled_for is not None
        if self._built_index:
            wanted = self._milvus.client.prepare_index_params()
            metric = their_name(self._filled_for, _METRICS)
            # pymilvus flattens `params`, and Milvus Lite ignores all but the nested form.
            wanted.add_index(field, index_type="HNSW", metric_type=metric, params={"params": self.options.hnsw})
            self._milvus.call("create_index", wanted, timeout=_INDEXING_S)
        deadline = time.monotonic() + _INDEXING_S
        while (index := self._index_of(field)) and index["pending_index_rows"]:
            if time.monotonic() > deadline:
                raise TargetError("timeout", f"{self.name} was still indexing after an hour.", outage=True)
            time.sleep(_POLL_S)
        if self._filled_for:
            self._milvus.call("load_collection", timeout=_INDEXING_S)
            self._filled_for = None
        self.refresh_schema()

    def pages(self, vectors: bool) -> Iterator[list[StoredRow]]:
        id_field = self.schema.id_field
        field = self.vector_field() if vectors else None
        wanted = [*self._document_fields(), field] if field else self._document_fields()
        reader = self._milvus.call("query_iterator", batch_size=PAGE, output_fields=wanted, consistency_level="Strong")
        with self._milvus.errors(), closing(reader):
            while page := [dict(row) for row in reader.next()]:
                yield [StoredRow(row[id_field], row, row.pop(field, None)) for row in page]


def _score(theirs: float, distance: Distance | None) -> float:
    """Milvus gives the square of an L2 distance."""
    return -math.sqrt(max(theirs, 0.0)) if distance == "l2" else theirs
