"""A LanceDB table. `--ef-search` sets `ef` for an HNSW index, and `nprobes` for any other."""

import math
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, get_args
from urllib.request import url2pathname

from searchproof.config.values import Count
from searchproof.core.errors import InputError, TargetError
from searchproof.core.fields import nested
from searchproof.core.imports import import_extra
from searchproof.core.jsontext import parse_json
from searchproof.core.search import Answer, Distance, Route, VectorQuery
from searchproof.core.templates import placeholders
from searchproof.core.wording import clip, listed
from searchproof.targets.engines.base.engine import PAGE, Schema, StoredRow
from searchproof.targets.engines.base.expressions import for_column
from searchproof.targets.engines.base.vectors import NEW_VECTOR_FIELD, VectorEngine, records, unknown_distance
from searchproof.targets.engines.lancedb.filters import (
    LanceFilters,
    arrow_type,
    is_json,
    is_list,
    python_type,
    quoted,
    types,
)
from searchproof.targets.options import LocalOptions
from searchproof.targets.protocols import IndexSize, Items, Target
from searchproof.targets.spec import TargetSpec

_STORES = ("s3", "gs", "az")
_DISTANCES = get_args(Distance)


class LanceOptions(LocalOptions, frozen=True, kw_only=True):
    url: str
    filter: str | None = None  # the user's own SQL condition
    vector_field: str | None = None
    distance: Distance | None = None  # by default, that of the index
    ef_search: Count | None = None
    refine_factor: Count | None = None
    hnsw: dict[str, int] = {}  # such as m = 32


class LanceDB(VectorEngine):
    def __init__(self, spec: TargetSpec) -> None:
        self.options = options = spec.options(LanceOptions)
        super().__init__(spec, options)
        os.environ.setdefault("LANCEDB_LOG", "error")  # its warnings would be printed for each search
        self._driver, self._arrow = import_extra("lancedb", "lancedb"), import_extra("pyarrow", "lancedb")
        self._database, self._table_name = _split(options.url, spec)
        self._opened: Any = None
        # Looking for a newer version at each search is not the default, and on an object store it costs a request.
        self._consistency_interval = timedelta(0) if spec.writes else None
        self._columns: Any = ()  # the table's Arrow schema
        self._index: Any = None  # the statistics of the index that searches use
        self._filled_for: Distance | None = None  # set while a table that this run fills still lacks its index
        self._has_written = False
        self._writing = threading.Lock()  # writes that commit together conflict, and LanceDB then gives up on some

    def target(self) -> Target:
        return Target(self.name, self.options, vectors=self.search, store=self, contents=self)

    @contextmanager
    def _errors(self, fatal: bool = False) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError, ValueError, TypeError) as error:
            said = f"LanceDB answered: {clip(str(error))}"
            raise TargetError("rejected", said, isinstance(error, OSError), fatal) from None

    def _connect(self) -> Any:
        return self._driver.connect(self._database, read_consistency_interval=self._consistency_interval)

    @property
    def _table(self) -> Any:
        self.schema  # noqa: B018 (it raises if the table could not be opened)
        if self._opened is None:
            raise TargetError("missing", f'LanceDB has no table "{self._table_name}" in {self._database}.', fatal=True)
        return self._opened

    def inspect(self) -> Schema | None:
        if isinstance(self._database, Path) and not self._database.is_dir():  # connecting would make the folder
            return None
        with self._errors(fatal=True):  # without its columns, no search can be made
            if self._opened is None:
                if not (database := self._connect()).table_exists([self._table_name]):
                    return None
                self._opened = database.open_table(self._table_name)
            self._opened.checkout_latest()
            self._columns = self._opened.schema
            field = self.only_vector_field(column.name for column in self._columns if _holds_vectors(column.type))
            indexes = [index.name for index in self._opened.list_indices() if index.columns == [field]]
            self._index = self._opened.index_stats(indexes[0]) if indexes else None
        if field is None:
            return Schema(self._id_field())
        kind = self._columns.field(field).type
        if not types.is_fixed_size_list(kind) or not types.is_floating(kind.value_type):
            unmeasurable = f'the column "{field}" is {kind}, and not one vector of floats for each row'
            return Schema(self._id_field(), (), field, unmeasurable=unmeasurable)
        if self._index and (unknown := unknown_distance(self._index.distance_type, _DISTANCES)):
            return Schema(self._id_field(), (), field, kind.list_size, unmeasurable=unknown)
        return Schema(self._id_field(), (), field, kind.list_size, self._distance())

    def _id_field(self) -> str:
        """LanceDB's own row ids change when a table is compacted, so they cannot stand in."""
        name: str = self.options.fields.get("id", "id")
        if name not in self._columns.names:
            raise InputError(
                f'the table of {self.name} has no column "{name}" (it has: {listed(self._columns.names, 12)}).',
                'Name the one that tells its rows apart: fields = { id = "..." }.',
            )
        return name

    def _distance(self) -> Distance:
        """Any distance but the index's own would silently be an exact scan, with perfect recall."""
        indexed_by = self._index.distance_type if self._index else None
        distance = self.options.distance or indexed_by or self._filled_for or "l2"
        if distance != indexed_by:
            self._index = None
        return distance

    def search(self, query: VectorQuery) -> Answer:
        table, field, distance = self._table, self.vector_field(), self.schema.distance
        columns = self._document_columns() if self.wants_documents else [self.schema.id_field]
        condition = LanceFilters(self._columns).expression(self.options.filter, query.filter or {})
        with self._errors():
            search = table.search(query.vector, vector_column_name=field).distance_type(distance).limit(query.k)
            if condition:
                search = search.where(condition, prefilter=True)
            rows = self._with_effort(search, query).select([*columns, "_distance"]).to_list()
        scores = [_score(row.pop("_distance"), distance) for row in rows]
        found = zip(rows, scores, strict=True)
        return Answer(self.hits((row[self.schema.id_field], score, self._parsed(row)) for row, score in found))

    def _with_effort(self, search: Any, query: VectorQuery) -> Any:
        effort, refine_factor = query.ef_search or self.options.ef_search, self.options.refine_factor
        if self._index is None and (effort or refine_factor):
            raise InputError(
                f"the table of {self.name} has no index for {self.schema.distance}, so no effort can be set.",
                "Index it, or leave out --ef-search, ef_search and refine_factor.",
            )
        if refine_factor:
            search = search.refine_factor(refine_factor)
        if effort and "HNSW" in self._index.index_type:
            return search.ef(max(effort, query.k * (refine_factor or 1)))  # it refuses fewer candidates than it needs
        return search.nprobes(effort) if effort else search

    def _document_columns(self) -> list[str]:
        return [column.name for column in self._columns if not _holds_vectors(column.type)]

    def _parsed(self, row: dict[str, Any]) -> dict[str, Any]:
        """A JSON column is read as text, into which no path could lead."""
        return {
            name: parse_json(value) if isinstance(value, str) and is_json(self._columns.field(name)) else value
            for name, value in row.items()
        }

    def count(self) -> int:
        with self._errors():
            return int(self._table.count_rows(f"{quoted(self.vector_field())} is not null"))

    def index_size(self) -> IndexSize | None:
        with self._errors():
            indexes = self._table.list_indices() if self._index else []
            size = next((index.size_bytes for index in indexes if index.columns == [self.vector_field()]), None)
        return IndexSize(size, "the vector index in storage, without the table") if size else None

    def fields_read_by(self, names: set[str]) -> set[str]:
        return names - placeholders(self.options.filter)

    def follows(self, route: Route) -> bool:
        return all(isinstance(step, str) for step in route)

    def exact_scan(self, query: VectorQuery | None = None) -> str | None:
        if self._index is not None:
            return None
        reason = f"The table has no index for {self.schema.distance}, so every search is an exact scan."
        return reason if self.options.distance else f"{reason} If your searches name another distance, set distance."

    def caveat(self) -> str | None:
        if self._index is not None and (outside := self._index.num_unindexed_rows):
            rows = outside + self._index.num_indexed_rows
            return f"{outside:,} of the {rows:,} rows are not in the index, and are scanned exactly until optimize()."
        return self.exact_scan()

    def create(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        """An index is trained on rows, so a table that is empty gets one once it is full."""
        if self.refresh_schema() is None or (self._index is None and not self.count()):
            self._graph(distance)  # raises for a wrong key before any row is written
            self._filled_for, self._made = distance, True
        super().create(dim, distance, fields)
        self._has_written = True  # workers do the writing

    def make(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        vector = (self.options.vector_field or NEW_VECTOR_FIELD, self._arrow.list_(self._arrow.float32(), dim))
        columns = [("id", "int64"), vector, *((name, arrow_type(kind)) for name, kind in nested(fields).items())]
        with self._errors():
            self._connect().create_table(self._table_name, schema=self._arrow.schema(columns))

    def _graph(self, distance: Distance) -> Any:
        try:
            return self._driver.index.HnswFlat(distance_type=distance, **self.options.hnsw)
        except TypeError as error:
            remedy = "Use m, ef_construction or num_partitions."
            raise InputError(f"hnsw of the target {self.name} cannot be used: {error}.", remedy) from None

    def insert(self, items: Items) -> None:
        table, id_field, vector_field = self._table, self.schema.id_field, self.vector_field()
        kinds = {column.name: python_type(column.type) for column in self._columns}
        rows = [
            {name: for_column(value, kinds.get(name)) for name, value in (nested(fields) | {id_field: row_id}).items()}
            | {vector_field: vector}
            for row_id, vector, fields in records(items)
        ]
        with self._errors(), self._writing:
            self._has_written = True
            table.checkout_latest()  # or a row that another process wrote would not be replaced
            batch = self._arrow.Table.from_pylist(rows, schema=self._columns)
            table.merge_insert(id_field).when_matched_update_all().when_not_matched_insert_all().execute(batch)

    def delete(self, ids: Sequence[int]) -> None:
        if ids:
            with self._errors(), self._writing:
                self._has_written = True
                self._table.checkout_latest()
                self._table.delete(LanceFilters(self._columns).any_of(self.schema.id_field, ids))

    def wait_until_indexed(self) -> None:
        """LanceDB never indexes new rows by itself. A table that this run did not write to is left as it is."""
        if not self._has_written:
            return
        with self._errors(), self._writing:
            self._table.checkout_latest()
            self._table.optimize()
            if self._filled_for:
                self._table.create_index(self.vector_field(), config=self._graph(self._filled_for))
            self._filled_for, self._has_written = None, False
        self.refresh_schema()

    def pages(self, vectors: bool) -> Iterator[list[StoredRow]]:
        table, id_field = self._table, self.schema.id_field
        field = self.vector_field() if vectors else None
        columns = [*self._document_columns(), field] if field else self._document_columns()
        with self._errors():
            for batch in table.search().select(columns).limit(None).to_batches(PAGE):
                rows = map(self._parsed, batch.to_pylist())
                yield [StoredRow(row[id_field], row, row.pop(field or "", None)) for row in rows]


def _split(url: str, spec: TargetSpec) -> tuple[str | Path, str]:
    """Returns the database and the table's name. A relative folder starts at the config's."""
    scheme, _, path = url.rpartition("://")
    folder, slash, table = path.removesuffix("/").rpartition("/")
    if scheme not in ("", "file", *_STORES) or not slash or not table or "?" in path:
        raise InputError(
            f"the URL of {spec.name} must be a database's folder, and then the name of a table.",
            "Write it like lancedb+file:///data/lance/TABLE, or lancedb+s3://bucket/lance/TABLE.",
        )
    database = f"{scheme}://{folder}" if scheme in _STORES else spec.root / url2pathname(folder or "/")
    return database, table.removesuffix(".lance")


def _holds_vectors(kind: Any) -> bool:
    """One vector a row, or several."""
    return bool(types.is_fixed_size_list(kind.value_type if is_list(kind) else kind))


def _score(theirs: float, distance: Distance | None) -> float | None:
    """LanceDB gives the square of an L2 distance, and one minus the cosine or the dot product."""
    if math.isnan(theirs):  # the cosine of a zero vector
        return None
    return -math.sqrt(max(theirs, 0.0)) if distance == "l2" else 1 - theirs
