"""What PostgreSQL's full text and pgvector share: finding the table, and reading its rows."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple
from urllib.parse import unquote

from searchproof.core.errors import InputError, TargetError
from searchproof.core.fields import members
from searchproof.core.filters import BOUNDS, is_range
from searchproof.core.search import Answer, Query, VectorQuery, as_text
from searchproof.core.wording import listed
from searchproof.targets.engines.base.database import Database, quoted
from searchproof.targets.engines.base.engine import PAGE, Engine, Schema, StoredRow
from searchproof.targets.engines.base.statement import Statement, bound
from searchproof.targets.options import TargetOptions
from searchproof.targets.protocols import IndexSize
from searchproof.targets.spec import TargetSpec

VECTOR_TYPES = ("vector", "halfvec")
NOT_DOCUMENT = (*VECTOR_TYPES, "sparsevec", "tsvector", "bytea")
_AS_THEY_ARE = ("text", "varchar", "int2", "int4", "int8", "float4", "float8", "bool", "json", "jsonb", "_text")
_FILTERED_AS_THEY_ARE = (*_AS_THEY_ARE, "numeric", "_varchar", "_int2", "_int4", "_int8", "_float8")

_COLUMNS = """
select attname as name, typname as type, atttypmod as size, pg_get_expr(adbin, adrelid) as expression,
       exists (select from pg_index where indrelid = attrelid and indisprimary and indnkeyatts = 1
               and indkey[0] = attnum) as is_key
from pg_attribute join pg_type on pg_type.oid = atttypid left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
where attrelid = to_regclass(%s) and attnum > 0 and not attisdropped order by attnum"""
_INDEX_KEYS = """
select indexrelid::regclass::text as name, amname as method, opcname as operator_class,
       pg_get_indexdef(indexrelid, place + 1, false) as expression,
       indisvalid as is_valid, indpred is not null as is_partial
from pg_index join pg_class on pg_class.oid = indexrelid join pg_am on pg_am.oid = relam
     cross join generate_series(0, indnkeyatts - 1) as place join pg_opclass on pg_opclass.oid = indclass[place]
where indrelid = to_regclass(%s) order by indexrelid, place"""
# An index of a partitioned table holds nothing itself.
_SIZE = """
select sum(pg_relation_size(part))::bigint as bytes from unnest(%s::text[]::regclass[]) as whole,
       lateral (select whole union select relid from pg_partition_tree(whole)) as parts(part)"""
_TABLES = """
select distinct nspname || '.' || relname as name
from pg_class join pg_namespace on pg_namespace.oid = relnamespace
     join pg_attribute on attrelid = pg_class.oid join pg_type on pg_type.oid = atttypid
where relkind in ('r', 'p', 'm') and not relispartition and typname = any(%s)
      and nspname not in ('pg_catalog', 'information_schema') order by 1"""


class IndexKey(NamedTuple):
    """One column or expression of an index."""

    name: str
    method: str
    operator_class: str
    expression: str
    is_valid: bool
    is_partial: bool


class TableOptions(TargetOptions, frozen=True, kw_only=True):
    url: str
    table: str | None = None  # or ?table= in the URL
    sql: str | None = None  # the user's own statement
    settings: dict[str, Any] = {}  # as for SET LOCAL


class TableEngine(Engine):
    searched_types: ClassVar[Sequence[Sequence[str]]]  # how an unnamed table is known, the surest sign first

    def __init__(self, spec: TargetSpec, options: TableOptions) -> None:
        super().__init__(spec, options)
        address, _, query = options.url.partition("?")
        pairs = [pair for pair in query.split("&") if pair]
        in_url = [unquote(pair.removeprefix("table=")) for pair in pairs if pair.startswith("table=")]
        rest = "&".join(pair for pair in pairs if not pair.startswith("table="))
        self.settings = _dotted(options.settings)
        if as_text(self.settings.get("default_transaction_read_only", "on")).lower() not in ("on", "true", "yes", "1"):
            raise InputError(
                f"the settings of the target {spec.name} turn off read-only, but a search is always read-only.",
                "Remove default_transaction_read_only.",
            )
        if len(tables := {*in_url, *filter(None, [options.table])}) > 1:
            raise InputError(
                f"the target {spec.name} names several tables ({listed(sorted(tables))}).",
                "Name one, either in its URL or as table.",
            )
        self.database = Database(f"{address}?{rest}".rstrip("?"), options.timeout_s, self.settings)
        self.closing.callback(self.database.close)
        self.named = options.table or next(iter(in_url), None)
        self._table = self.named
        self.statement = Statement(options.sql, spec.name, spec.optional) if options.sql else None
        self.placeholders = self.statement.placeholders if self.statement else None
        self.columns: dict[str, dict[str, Any]] = {}
        self.index_keys: list[IndexKey] = []
        self._candidates: list[str] = []

    @abstractmethod
    def schema_of(self, id_field: str) -> Schema: ...

    @property
    def table(self) -> str:
        """The table's name, quoted."""
        if self._table is None:
            raise InputError(
                f"the target {self.name} names no table (the likely ones: {listed(self._candidates, 10) or 'none'}).",
                'Add ?table=NAME to its URL, or table = "NAME" to the config.',
            )
        return ".".join(map(quoted, self._table.split(".", 1)))

    @property
    def regclass(self) -> str:
        """The same, as the value of a parameter."""
        return self.table.replace("%%", "%")

    def inspect(self) -> Schema | None:
        if self._table is None:
            self._candidates = next(filter(None, map(self.tables_with, self.searched_types)), [])
            if len(self._candidates) != 1:
                return None
            self._table = self._candidates[0]
        self.columns = {column["name"]: column for column in self.database.read(_COLUMNS, [self.regclass])}
        self.index_keys = [IndexKey(**row) for row in self.database.read(_INDEX_KEYS, [self.regclass])]
        keys = [name for name, column in self.columns.items() if column["is_key"]]
        return self.schema_of(keys[0] if keys else "id") if self.columns else None

    def tables_with(self, types: Sequence[str]) -> list[str]:
        return [row["name"] for row in self.database.read(_TABLES, [list(types)])]

    def guessed_keys(self) -> Mapping[str, str]:
        return {"table": self._table} if self._table and not self.named else {}

    def of_type(self, *types: str) -> list[str]:
        return [name for name, column in self.columns.items() if column["type"] in types]

    def size_of(self, indexes: Sequence[str]) -> IndexSize | None:
        if not indexes:
            return None
        [row] = self.database.read(_SIZE, [list(indexes)])
        return IndexSize(row["bytes"], f"{listed(indexes)} on disk, without the table")

    def fields_read_by(self, names: set[str]) -> set[str]:
        """Only the rows show what a path into JSON leads to."""
        return super().fields_read_by(names) - self.columns.keys()

    def selection(self, documents: bool = True, typed: Sequence[str] = _AS_THEY_ARE) -> str:
        """The id, and the columns that make a document. What JSON cannot hold is read as text."""
        key, table = self.schema.id_field, self.table
        if not self.columns:
            raise TargetError("missing", f"the database has no table {table}.", fatal=True)
        wanted = [name for name, column in self.columns.items() if documents and column["type"] not in NOT_DOCUMENT]
        casts = {name: "" if self.columns[name]["type"] in typed else "::text" for name in wanted}
        row_id = f"{quoted(key)}::text" if key in self.columns else "ctid::text"
        return ", ".join([f"{row_id} as _id", *(quoted(name) + cast for name, cast in casts.items())])

    def conditions(self, wanted: Mapping[str, Any] | None) -> tuple[list[str], list[Any]]:
        """Returns a filter as SQL conditions, and the values of their parameters."""
        conditions = [
            condition for name, value in (wanted or {}).items() for condition in self._conditions(name, value)
        ]
        return [sql for sql, _ in conditions], [value for _, value in conditions]

    def _conditions(self, field: str, value: Any) -> list[tuple[str, Any]]:
        name, *path = [field] if field in self.columns else field.split(".")
        if name not in self.columns or (path and name not in self.of_type("json", "jsonb")):
            raise InputError(
                f'{self.table} has no column "{field}", nor JSON with that path (it has: {listed(self.columns, 12)}).',
                "Filter by one of those, or by a path into a JSON column, such as metadata.tenant.",
            )
        column, kind = quoted(name), self.columns[name]["type"]
        if kind in ("json", "jsonb") and (is_range(value) or not isinstance(value, dict)):
            return [(f"{column}::jsonb @? %s::jsonpath", _json_condition(path, value))]
        if is_range(value) and kind.startswith("_"):
            return [(f"to_jsonb({column}) @? %s::jsonpath", _json_condition([], value))]
        if is_range(value):
            limits = [(BOUNDS[name], limit) for name, limit in value.items()]
            # An integer column would refuse 9.5, and a cast that is not needed would pass over its index.
            return [
                (f"{column} {sign} %s{'::numeric' if kind.startswith('int') and limit % 1 else ''}", bound(limit))
                for sign, limit in limits
            ]
        if kind.startswith("_") or isinstance(value, list):
            test = "&& %s" if kind.startswith("_") else "= any(%s)"
            return [(f"{column} {test}", [bound(member) for member in members(value)])]
        return [(f"{column} = %s", bound(value))]

    def own_search(self, statement: Statement, query: Query | VectorQuery, settings: Mapping[str, Any]) -> Answer:
        """The id is the column `id`, or else the first. The score is `score`, or minus `distance`."""
        rows = self.database.read(statement.text, statement.parameters(query), settings)[: query.k]
        plain = [{name: _plain(value) for name, value in row.items()} for row in rows]
        return Answer(self.hits((row.get("id", next(iter(row.values()))), _score(row), row) for row in plain))

    def rows(self, vector: str | None) -> Iterator[list[StoredRow]]:
        held = f"{quoted(vector)}::real[]" if vector else "null"
        selection = self.selection(typed=_FILTERED_AS_THEY_ARE if vector else _AS_THEY_ARE)
        statement = f"select {selection}, {held} as _vector from {self.table}"
        with self.database.transaction() as connection, connection.cursor("searchproof") as cursor:
            cursor.execute(statement, ())
            while page := cursor.fetchmany(PAGE):
                yield [_stored(row) for row in page]


def _stored(row: dict[str, Any]) -> StoredRow:
    row_id, vector = row.pop("_id"), row.pop("_vector")
    for name, value in row.items():
        if isinstance(value, Decimal):
            row[name] = int(value) if value.is_finite() and value == int(value) else float(value)
    return StoredRow(row_id, row, vector)


def _json_condition(path: Sequence[str], value: Any) -> str:
    """Returns a SQL/JSON path that finds something if the value at `path`, or a member of it, meets the condition."""
    if is_range(value):
        test = " && ".join(f"@ {BOUNDS[name]} {json.dumps(limit)}" for name, limit in value.items())
    else:
        test = " || ".join(f"@ == {json.dumps(member)}" for member in members(value)) or "0 == 1"
    return "$" + "".join(f".{json.dumps(key)}" for key in path) + f" ? ({test})"


def _dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads an unquoted hnsw.iterative_scan as a table in a table."""
    nested = {name: value if isinstance(value, dict) else {"": value} for name, value in settings.items()}
    return {f"{name}.{part}".rstrip("."): value for name, parts in nested.items() for part, value in parts.items()}


def _plain(value: Any) -> Any:
    return value if isinstance(value, str | int | float | list | dict | None) else str(value)


def _score(row: Mapping[str, Any]) -> Any:
    return -row["distance"] if isinstance(row.get("distance"), float) else row.get("score")
