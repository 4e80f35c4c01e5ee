"""Connections to PostgreSQL, for many threads at once."""

import math
import queue
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from searchproof.core.errors import InputError, TargetError
from searchproof.core.imports import import_extra
from searchproof.core.search import as_text

_OUTAGES = ("08", "53", "57")  # classes of SQLSTATE: the connection, resources, an operator
_FATAL = ("28", "3D", "42")  # the login, the database's name, the statement itself
_CANCELLED = "57014"


class Database:
    def __init__(self, url: str, timeout_s: float, settings: Mapping[str, Any]) -> None:
        self._driver = import_extra("psycopg", "postgres")
        self._url, self._timeout_s = url, timeout_s
        try:
            self._driver.conninfo.conninfo_to_dict(url)
        except self._driver.Error as error:
            raise InputError(
                f"that is not a PostgreSQL URL: {str(error).strip()}.", "Write it like postgresql://user@host:5432/db."
            ) from None
        # A user's own statement cannot write, and the server gives up on a search when we do.
        self._settings = {**settings, "default_transaction_read_only": "on", "statement_timeout": int(timeout_s * 1000)}
        self._idle: queue.LifoQueue[tuple[Any, dict[str, Any]]] = queue.LifoQueue()

    def close(self) -> None:
        with suppress(queue.Empty):
            while True:
                self._idle.get_nowait()[0].close()

    def read(self, statement: str, values: Any = None, settings: Mapping[str, Any] = {}) -> list[dict[str, Any]]:
        """The rows of a statement that only reads, under these further settings."""
        with self._errors():
            try:
                connection, current = self._idle.get_nowait()
            except queue.Empty:
                connection, current = self._connect(), {}
            try:
                wanted = {**self._settings, **settings}
                for name in current.keys() | wanted.keys() if wanted != current else ():
                    value = as_text(wanted[name]) if name in wanted else None  # null restores the default
                    connection.execute("select set_config(%s, %s, false)", [name, value])
                rows: list[dict[str, Any]] = connection.execute(statement, values).fetchall()
            except BaseException:
                connection.close()
                raise
            self._idle.put((connection, wanted))
            return rows

    @contextmanager
    def transaction(self) -> Iterator[Any]:
        """A connection of its own, with no time limit: for filling a table, or reading all of it."""
        with self._errors(), self._connect() as connection, connection.transaction():
            for name in self._settings.keys() - {"default_transaction_read_only", "statement_timeout"}:
                connection.execute("select set_config(%s, %s, true)", [name, as_text(self._settings[name])])
            yield connection

    def _connect(self) -> Any:
        return self._driver.connect(
            self._url,
            autocommit=True,
            prepare_threshold=None,  # a prepared statement may change to a generic plan part-way through a run
            row_factory=self._driver.rows.dict_row,
            connect_timeout=math.ceil(self._timeout_s),
            client_encoding="utf8",
            fallback_application_name="searchproof",
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except self._driver.Error as error:
            said, state = " ".join(str(error).split("\nLINE")[0].split()), error.sqlstate or ""
            if state == _CANCELLED:
                raise TargetError("timeout", f"PostgreSQL answered: {said}", outage=True) from None
            if not state and isinstance(error, self._driver.OperationalError):
                raise TargetError("refused", f"could not use PostgreSQL: {said}", outage=True) from None
            outage, fatal = state.startswith(_OUTAGES), state.startswith(_FATAL)
            raise TargetError("rejected", f"PostgreSQL answered: {said}", outage, fatal) from None


def quoted(name: str) -> str:
    """A name, fit to go in a statement that has parameters."""
    return '"' + name.replace('"', '""').replace("%", "%%") + '"'
