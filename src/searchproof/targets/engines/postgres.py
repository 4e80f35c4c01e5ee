"""PostgreSQL's own full text search."""

import re
from collections.abc import Iterator

from searchproof.core.errors import InputError
from searchproof.core.search import Answer, Query
from searchproof.targets.engines.base.database import quoted
from searchproof.targets.engines.base.engine import Schema, StoredRow
from searchproof.targets.engines.base.statement import bound
from searchproof.targets.engines.base.table import VECTOR_TYPES, TableEngine, TableOptions
from searchproof.targets.filter_fields import ROWS_WITHIN_A_SEARCH
from searchproof.targets.protocols import IndexSize, Target
from searchproof.targets.spec import TargetSpec

_TEXT_TYPES = ("text", "varchar", "bpchar", "citext")
_LANGUAGE = re.compile(r"(?:to_tsvector\s*\(|tsvector_update_trigger\('[^']*',)\s*'([^']+)'", re.IGNORECASE)
_UNACCENT = re.compile(r"unaccent\w*\s*\(|'unaccent_dict'", re.IGNORECASE)

_TRIGGERS = """
select pg_get_triggerdef(pg_trigger.oid) || ' ' || prosrc as source
from pg_trigger join pg_proc on pg_proc.oid = tgfoid
where tgrelid = to_regclass(%s) and not tgisinternal order by tgname"""
_FUNCTIONS = """
select pg_get_functiondef(oid) as source from pg_proc
where proname = any(%s) and prokind = 'f' and pronamespace <> 'pg_catalog'::regnamespace order by oid"""
_UNACCENT_SCHEMA = "select extnamespace::regnamespace::text as name from pg_extension where extname = 'unaccent'"


class PostgresOptions(TableOptions, frozen=True, kw_only=True):
    search_fields: list[str] = []
    language: str | None = None  # a text search configuration, such as english or simple


class Postgres(TableEngine):
    searched_types = (("tsvector",), _TEXT_TYPES)

    def __init__(self, spec: TargetSpec) -> None:
        self.options = spec.options(PostgresOptions)
        super().__init__(spec, self.options)
        self._documents: list[str] = []  # each is a tsvector; an index of several columns has several
        self._tsquery = ""
        if self.statement:
            self.refuse_keys(["search_fields", "language"], "sql", "Remove it, and write it into the sql.")

    def target(self) -> Target:
        if self.statement and self.statement.placeholders.vector:
            raise InputError(f"the sql of the target {self.name} asks for a vector.", "Make its kind pgvector.")
        caps = self.connection_caps(self.database.caps)
        return Target(
            self.name,
            self.options,
            self.search,
            contents=self,
            caps=caps,
            disconnect=self.database.close,
            placeholders=self.placeholders,
            pages=self.placeholders is None or self.placeholders.pages,
            true_ties=self.statement is None,
        )

    def schema_of(self, id_field: str) -> Schema:
        """Search as the table was made to be searched: by its tsvector column, or by its index's expression."""
        texts = [name for name in self.of_type(*_TEXT_TYPES) if name != id_field]
        fields = self.options.search_fields or self.of_type("tsvector")[:1]
        stored = [name for name in fields if name in self.of_type("tsvector")]
        keys = [key for key in self.index_keys if key.operator_class == "tsvector_ops" and "(" in key.expression]
        indexed = [key.expression for key in keys if key.name == keys[0].name]
        made_by = self._making_of(stored[0]) if stored else " ".join(indexed)
        source = made_by + self._functions_in(made_by)
        language = self.options.language or next(iter(_LANGUAGE.findall(source)), None)
        configuration = "'{}', ".format(language.replace("'", "''").replace("%", "%%")) if language else ""
        if indexed and not fields:
            self._documents = [expression.replace("%", "%%") for expression in indexed]
        else:
            parts = [
                quoted(name) if name in stored else f"to_tsvector({configuration}coalesce({quoted(name)}::text, ''))"
                for name in fields or texts
            ]
            self._documents = [" || ".join(parts)]
        is_prepared = bool(stored or (indexed and not fields))
        self._tsquery = f"plainto_tsquery({configuration}{self._query_text(source) if is_prepared else '%s'})"
        return Schema(id_field, [name for name in texts if re.search(rf"\b{re.escape(name)}\b", made_by)] or texts)

    def _making_of(self, column: str) -> str:
        """Returns the SQL that fills a tsvector column: its expression, or else the triggers that name it."""
        if expression := self.columns[column]["expression"]:
            return str(expression)
        triggers = [row["source"] for row in self.database.read(_TRIGGERS, [self.regclass])]
        return " ".join(source for source in triggers if re.search(rf"\b{re.escape(column)}\b", source))

    def _functions_in(self, sql: str) -> str:
        """Returns the source of the database's own functions that the SQL calls."""
        names = re.findall(r'(\w+)"?\s*\(', sql)
        return "".join(f" {row['source']}" for row in self.database.read(_FUNCTIONS, [names])) if names else ""

    def _query_text(self, source: str) -> str:
        """Returns the SQL for a query's text. It must lose its accents if the documents lost theirs."""
        if _UNACCENT.search(source) and (schemas := self.database.read(_UNACCENT_SCHEMA)):
            return f"{schemas[0]['name'].replace('%', '%%')}.unaccent(%s::text)"
        return "%s"

    def is_for_vectors(self) -> bool:
        """Returns whether the table, or else the database, has vectors and nothing that is made for full text."""
        if self.is_down:
            return False
        if not self.named:
            return bool(self.tables_with(VECTOR_TYPES)) and not self.tables_with(["tsvector"])
        has_full_text = self.of_type("tsvector") or any(key.operator_class == "tsvector_ops" for key in self.index_keys)
        return bool(self.of_type(*VECTOR_TYPES)) and not has_full_text

    def search(self, query: Query) -> Answer:
        if self.statement:
            return self.own_search(self.statement, query, {})
        selection = self.selection()
        conditions, values = self.conditions(query.params)
        if not query.browses:
            conditions.insert(0, "({})".format(" or ".join(f"({document}) @@ _query" for document in self._documents)))
        rank = " + ".join(f"coalesce(ts_rank({document}, _query), 0)" for document in self._documents)
        statement = (
            f"select {selection}, {rank} as _score from {self.table}, {self._tsquery} as _query"
            f" where {' and '.join(conditions)}"
            " order by _score desc, _id limit %s offset %s"  # ties would otherwise come in the order of the disk
        )
        rows = self.database.read(statement, [bound(query.text), *values, query.k, query.offset])
        if query.params and not rows:
            self.require_fields(query.params, ROWS_WITHIN_A_SEARCH)
        return Answer(self.hits((row["_id"], row["_score"], row) for row in rows))

    def index_size(self) -> IndexSize | None:
        return self.size_of(sorted({key.name for key in self.index_keys if key.operator_class == "tsvector_ops"}))

    def pages(self, vectors: bool) -> Iterator[list[StoredRow]]:
        return self.rows(None)
