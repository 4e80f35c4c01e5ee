"""pgvector. `--ef-search` sets `hnsw.ef_search`, or `ivfflat.probes` where that is the index."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import structs

from searchproof.config.values import Count
from searchproof.core.errors import InputError
from searchproof.core.search import Answer, Distance, VectorQuery
from searchproof.targets.engines.base.database import quoted
from searchproof.targets.engines.base.engine import Schema, StoredRow
from searchproof.targets.engines.base.table import NOT_DOCUMENT, VECTOR_TYPES, IndexKey, TableEngine, TableOptions
from searchproof.targets.engines.base.vectors import (
    NEW_VECTOR_FIELD,
    VectorEngine,
    records,
    their_name,
    unknown_distance,
)
from searchproof.targets.protocols import IndexSize, Items, Target
from searchproof.targets.spec import TargetSpec

_OPERATORS: dict[Distance, str] = {"cosine": "<=>", "l2": "<->", "dot": "<#>"}
_CLASSES: dict[str, Distance] = {"cosine": "cosine", "l2": "l2", "ip": "dot"}
_VECTOR_CLASS = re.compile(r"(?:vector|halfvec)_(\w+)_ops")
_COLUMN_TYPES = {int: "bigint", float: "float8", bool: "boolean", list: "jsonb"}
_EF_SETTINGS = {"hnsw": "hnsw.ef_search", "ivfflat": "ivfflat.probes"}
_OPAQUE_NODES = ("Function Scan", "Foreign Scan", "Custom Scan")
_WIDEST_VECTOR = 2000  # that HNSW takes; a halfvec may be twice as wide


class PgvectorOptions(TableOptions, frozen=True, kw_only=True):
    vector_field: str | None = None
    distance: Distance | None = None  # by default, that of the column's index
    ef_search: Count | None = None
    hnsw: dict[str, int] = {}


class Pgvector(TableEngine, VectorEngine):
    searched_types = (VECTOR_TYPES,)
    hnsw_keys = ("m", "ef_construction")

    def __init__(self, spec: TargetSpec) -> None:
        self.options = spec.options(PgvectorOptions)
        super().__init__(spec, self.options)
        self._index: IndexKey | None = None  # the one that searches use
        self._operand = ""  # the column, or the cast of it that is indexed
        self._made_for: Distance | None = None  # set while a table that this run made still lacks its index
        if self.options.ef_search and (overridden := self.settings.keys() & _EF_SETTINGS.values()):
            raise InputError(
                f"the target {spec.name} has ef_search, which would override {min(overridden)} in its settings.",
                "Keep one of the two.",
            )

    def target(self) -> Target:
        if self.statement and not self.statement.placeholders.vector:
            raise InputError(f"the sql of the target {self.name} has no {{vector}}.", "Make its kind postgres.")
        caps = self.connection_caps(self.database.caps)
        return Target(
            self.name,
            self.options,
            vectors=self.search,
            store=self,
            contents=self,
            caps=caps,
            disconnect=self.database.close,
            placeholders=self.placeholders,
        )

    def schema_of(self, id_field: str) -> Schema:
        self.unread_fields = self.of_type(*NOT_DOCUMENT)
        if (field := self.only_vector_field(self.of_type(*VECTOR_TYPES))) is None:
            return Schema(id_field)
        # Any operator but the index's own would silently be an exact scan, with perfect recall.
        keys = [key for key in self.index_keys if _space(key) and re.sub(r'::.*|[()"]', "", key.expression) == field]
        distance = self.options.distance or self._made_for
        fitting = [key for key in keys if _space(key) in _CLASSES and distance in (None, _CLASSES[_space(key)])]
        self._index, self._operand, unmeasurable = None, quoted(field), None
        if fitting:
            key = max(reversed(fitting), key=lambda key: (key.is_valid, not key.is_partial))
            self._index, self._operand = key, key.expression.replace("%", "%%")
            distance = _CLASSES[_space(key)]
        elif keys and distance is None:
            unmeasurable = unknown_distance(_space(keys[0]), _CLASSES)
        return Schema(id_field, (), field, self._dimension(field), distance or "cosine", unmeasurable)

    def _dimension(self, field: str) -> int | None:
        """A column need not declare one, and LangChain's does not."""
        if (size := self.columns[field]["size"]) > 0:
            return int(size)
        column = quoted(field)
        rows = self.database.read(
            f"select {column}::real[] as first from {self.table} where {column} is not null limit 1", ()
        )
        return len(rows[0]["first"]) if rows else None

    def _ef_settings(self, query: VectorQuery) -> dict[str, int]:
        if not (ef_search := query.ef_search or self.options.ef_search):
            return {}
        if self._index is None:  # a user's own statement may search a table whose index is not known
            return dict.fromkeys(_EF_SETTINGS.values(), ef_search)
        if self._index.method not in _EF_SETTINGS:
            raise InputError(
                f"{self.table} has an index of the kind {self._index.method}, whose effort ef_search cannot set.",
                "Leave --ef-search out, and give that index's own setting under settings.",
            )
        return {_EF_SETTINGS[self._index.method]: ef_search}

    def _statement(self, query: VectorQuery) -> tuple[str, list[Any]]:
        if self.statement:
            return self.statement.text, self.statement.parameters(structs.replace(query, ef_search=None))
        selection, operator = self.selection(self.wants_documents), _OPERATORS[self.schema.distance or "cosine"]
        conditions, values = self.conditions(query.filter)
        statement = (
            f"select {selection}, {self._operand} {operator} %s as _distance from {self.table}"
            f" where {' and '.join([f'{quoted(self.vector_field())} is not null', *conditions])}"
            " order by _distance limit %s"
        )
        return statement, [_literal(query.vector.tolist()), *values, query.k]

    def search(self, query: VectorQuery) -> Answer:
        settings = self._ef_settings(query)
        if self.statement:
            return self.own_search(self.statement, structs.replace(query, ef_search=None), settings)
        rows = self.database.read(*self._statement(query), settings)
        start = 1 if self.schema.distance == "cosine" else 0
        # The cosine of a zero vector is NaN.
        scores = [None if math.isnan(row["_distance"]) else start - row["_distance"] for row in rows]
        return Answer(self.hits((row["_id"], score, row) for row, score in zip(rows, scores, strict=True)))

    def count(self) -> int:
        with self.database.transaction() as connection:
            statement = f"select count({quoted(self.vector_field())}) from {self.table}"
            return int(connection.execute(statement, ()).fetchone()["count"])

    def index_size(self) -> IndexSize | None:
        return self.size_of([self._index.name] if self._index else [])

    def caveat(self) -> str | None:
        if self._index is None and self.statement is None:
            return f"{self.table} has no index for {self.schema.distance}, so every search is an exact scan."
        return None

    def exact_scan(self, query: VectorQuery) -> str | None:
        """The planner passes over an index that is partial or invalid, or that costs more than reading every row."""
        if no_index := self.caveat():
            return no_index
        statement, values = self._statement(query)
        [row] = self.database.read(f"explain (format json) {statement}", values, self._ef_settings(query))
        nodes = list(_plan_nodes(row["QUERY PLAN"][0]["Plan"]))
        # What a function of the user's own does inside is not in the plan.
        if any("Order By" in node or node["Node Type"] in _OPAQUE_NODES for node in nodes):
            return None
        if not any("Relation Name" in node for node in nodes):
            return None
        when = f"At ef_search {query.ef_search}, " if query.ef_search else ""
        return f"{when}PostgreSQL's plan does not use a vector index, so the figures are those of an exact scan."

    def create(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        if self.named is None:
            raise InputError(
                f"the target {self.name} names no table, and vectors go only into one that is named.",
                "Add ?table=NAME to its URL; or measure what is there with --existing.",
            )
        super().create(dim, distance, fields)

    def make(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        vector = quoted(self.options.vector_field or NEW_VECTOR_FIELD)
        columns = ["id bigint primary key", f"{vector} {'vector' if dim <= _WIDEST_VECTOR else 'halfvec'}({dim})"]
        columns += [f"{quoted(name)} {_COLUMN_TYPES.get(kind, 'text')}" for name, kind in fields.items()]
        with self.database.transaction() as connection:
            connection.execute("create extension if not exists vector")
            connection.execute(f"create table {self.table} ({', '.join(columns)})", ())
        self._made_for = distance

    def insert(self, items: Items) -> None:
        extra = [name for name in items.fields if name in self.columns]
        names = ", ".join(map(quoted, [self.schema.id_field, self.vector_field(), *extra]))
        with self.database.transaction() as connection:
            self._delete(connection, items.ids)
            with connection.cursor().copy(f"copy {self.table} ({names}) from stdin".replace("%%", "%")) as copy:
                for row_id, vector, fields in records(items):
                    copy.write_row([row_id, _literal(vector), *(self._cell(name, fields[name]) for name in extra)])

    def _cell(self, column: str, value: Any) -> Any:
        return _literal(value) if value is not None and self.columns[column]["type"] == "jsonb" else value

    def delete(self, ids: Sequence[int]) -> None:
        with self.database.transaction() as connection:
            self._delete(connection, ids)

    def _delete(self, connection: Any, ids: Sequence[object]) -> None:
        statement = f"delete from {self.table} where {quoted(self.schema.id_field)} = any(%s)"
        connection.execute(statement, [list(map(str, ids))])

    def wait_until_indexed(self) -> None:
        """Our own table gets its index once it is full, which is several times faster than before."""
        if self._made_for is None:
            return
        field = self.vector_field()
        by = their_name(self._made_for, _CLASSES)
        graph = ", ".join(f"{quoted(name)} = {value}" for name, value in self.options.hnsw.items())
        index = f"hnsw ({quoted(field)} {self.columns[field]['type']}_{by}_ops)"
        if graph:
            index += f" with ({graph})"
        with self.database.transaction() as connection:
            connection.execute(f"create index on {self.table} using {index}", ())
            connection.execute(f"analyze {self.table}", ())
        self._made_for = None
        self.refresh_schema()

    def pages(self, vectors: bool) -> Iterator[list[StoredRow]]:
        return self.rows(self.vector_field() if vectors else None)


def _space(key: IndexKey) -> str:
    """Returns the distance in the name of a vector index's operator class, or nothing for any other index."""
    found = _VECTOR_CLASS.fullmatch(key.operator_class)
    return found[1] if found else ""


def _plan_nodes(node: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    yield node
    for inner in node.get("Plans", ()):
        yield from _plan_nodes(inner)


def _literal(value: object) -> str:
    return msgspec.json.encode(value).decode()
