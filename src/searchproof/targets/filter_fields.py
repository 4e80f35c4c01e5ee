"""Refuses a filter on a field that the collection lacks. Most engines just find nothing, as if recall were low."""

import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import islice
from typing import Any

from searchproof.core.errors import InputError, TargetError, did_you_mean
from searchproof.core.fields import leaves
from searchproof.targets.routes import routes_in

ROWS_WITHIN_A_SEARCH = 100_000  # a search that waits for more to be read would time out


def require_declared(target: str, names: Iterable[str], declared: Collection[str]) -> None:
    """Raises for a name that a schema does not have. A `*` in a declared name stands for any text."""
    for name in names:
        if name not in declared and not any(fnmatchcase(name, pattern) for pattern in declared):
            raise _no_such_field(target, name, [known for known in declared if "*" not in known])


class StoredFields:
    """Where no schema names the fields, the rows do. They are read until each field has been met, and only once."""

    def __init__(self, target: str, rows: Callable[[], Iterable[Mapping[str, Any]]]) -> None:
        self._target, self._rows = target, rows
        self._accepted: set[str] = set()
        self._refused: dict[str, InputError] = {}
        self._reading = threading.Lock()

    def require(self, names: Collection[str], most_rows: int | None) -> None:
        with self._reading:
            if unknown := set(names) - self._accepted - self._refused.keys():
                self._refused |= self._look_for(unknown, most_rows)
                self._accepted |= unknown - self._refused.keys()
        if refused := self._refused.keys() & set(names):
            raise self._refused[min(refused)]

    def _look_for(self, names: set[str], most_rows: int | None) -> dict[str, InputError]:
        """A field is missing only if every row was read. A collection with no rows has another fault."""
        first, read = None, 0
        try:
            for row in islice(self._rows(), most_rows):
                first, read = first or row, read + 1
                names = {name for name in names if not any(routes_in(row, name))}
                if not names or read == most_rows:
                    return {}
        except TargetError as error:
            if error.outage:
                raise
            return {}  # a key for searching may not be allowed to list
        return {name: _no_such_field(self._target, name, leaves(first or {})) for name in names if read}


def _no_such_field(target: str, name: str, known: Collection[str]) -> InputError:
    remedy = did_you_mean(name, known) if known else "Leave it out, or name a collection that can be filtered by it."
    return InputError(f'the collection of {target} has no field "{name}" to filter by.', remedy)
