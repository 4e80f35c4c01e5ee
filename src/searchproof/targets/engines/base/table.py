"""What PostgreSQL's full text and pgvector share: finding the table, and reading its rows."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar
from urllib.parse import unquote

from searchproof.core.errors import InputError, TargetError
from searchproof.core.search import Answer, Query, VectorQuery, as_text
from searchproof.core.wording import listed
from searchproof.targets.engines.base.database import Database, quoted
from searchproof.targets.engines.base.engine import PAGE, Engine, Schema, StoredRow
from searchproof.targets.engines.base.statement import Statement, bound
from searchproof.targets.options import TargetOptions
from searchproof.targets.spec import TargetSpec

VECTOR_TYPES = ("vector", "halfvec")
_NOT_DOCUMENT = (*VECTOR_TYPES, "sparsevec", "tsvector", "bytea")
_AS_THEY_ARE = ("text", "varchar", "int2", "int4", "int8", "float4", "float8", "bool", "json", "jsonb", "_text")

_COLUMNS = """
select attname as name, typname as type, atttypmod as size, pg_get_expr(adbin, adrelid) as expression,
       exists (select from pg_index where indrelid = attrelid and indisprimary and indnkeyatts = 1
               and indkey[0] = attnum) as is_key
from pg_attribute join pg_type on pg_type.oid = atttypid left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
where attrelid = to_regclass(%s) and attnum > 0 and not attisdropped order by attnum"""
_INDEXES = "select pg_get_indexdef(indexrelid) as definition from pg_index where indrelid = to_regclass(%s)"
_TABLES = """
select distinct nspname || '.' || relname as name
from pg_class join pg_namespace on pg_namespace.oid = relnamespace
     join pg_attribute on attrelid = pg_class.oid join pg_type on pg_type.oid = atttypid
where relkind in ('r', 'p', 'm') and not relispartition and typname = any(%s)
      and nspname not in ('pg_catalog', 'information_schema') order by 1"""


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
        self.indexes: list[str] = []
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
            found = (self.database.read(_TABLES, [list(types)]) for types in self.searched_types)
            self._candidates = [row["name"] for row in next(filter(None, found), [])]
            if len(self._candidates) != 1:
                return None
            self._table = self._candidates[0]
        self.columns = {column["name"]: column for column in self.database.read(_COLUMNS, [self.regclass])}
        self.indexes = [row["definition"] for row in self.database.read(_INDEXES, [self.regclass])]
        keys = [name for name, column in self.columns.items() if column["is_key"]]
        return self.schema_of(keys[0] if keys else "id") if self.columns else None

    def guessed_keys(self) -> Mapping[str, str]:
        return {"table": self._table} if self._table and not self.named else {}

    def of_type(self, *types: str) -> list[str]:
        return [name for name, column in self.columns.items() if column["type"] in types]

    def selection(self, documents: bool = True) -> str:
        """The id, and the columns that make a document. What JSON cannot hold is read as text."""
        key, table = self.schema.id_field, self.table
        if not self.columns:
            raise TargetError("missing", f"the database has no table {table}.", fatal=True)
        wanted = [name for name, column in self.columns.items() if documents and column["type"] not in _NOT_DOCUMENT]
        casts = {name: "" if self.columns[name]["type"] in _AS_THEY_ARE else "::text" for name in wanted}
        row_id = f"{quoted(key)}::text" if key in self.columns else "ctid::text"
        return ", ".join([f"{row_id} as _id", *(quoted(name) + cast for name, cast in casts.items())])

    def equalities(self, wanted: Mapping[str, Any] | None) -> tuple[list[str], list[Any]]:
        return [f"{quoted(name)} = %s" for name in wanted or ()], [bound(value) for value in (wanted or {}).values()]

    def own_search(self, statement: Statement, query: Query | VectorQuery, settings: Mapping[str, Any]) -> Answer:
        """The id is the column `id`, or else the first. The score is `score`, or minus `distance`."""
        rows = self.database.read(statement.text, statement.parameters(query), settings)[: query.k]
        plain = [{name: _plain(value) for name, value in row.items()} for row in rows]
        return Answer(self.hits((row.get("id", next(iter(row.values()))), _score(row), row) for row in plain))

    def rows(self, vector: str | None) -> Iterator[list[StoredRow]]:
        held = f"{quoted(vector)}::real[]" if vector else "null"
        statement = f"select {self.selection()}, {held} as _vector from {self.table}"
        with self.database.transaction() as connection, connection.cursor("searchproof") as cursor:
            cursor.execute(statement, ())
            while page := cursor.fetchmany(PAGE):
                yield [StoredRow(row.pop("_id"), row, row.pop("_vector")) for row in page]


def _dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads an unquoted hnsw.iterative_scan as a table in a table."""
    nested = {name: value if isinstance(value, dict) else {"": value} for name, value in settings.items()}
    return {f"{name}.{part}".rstrip("."): value for name, parts in nested.items() for part, value in parts.items()}


def _plain(value: Any) -> Any:
    return value if isinstance(value, str | int | float | list | dict | None) else str(value)


def _score(row: Mapping[str, Any]) -> Any:
    return -row["distance"] if isinstance(row.get("distance"), float) else row.get("score")
