"""What the engines that hold vectors share."""

from abc import abstractmethod
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.fields import value_at
from searchproof.core.search import Distance, Route, VectorQuery
from searchproof.core.wording import listed
from searchproof.targets.engines.base.engine import Engine, Schema, StoredRow
from searchproof.targets.protocols import Collection, Items
from searchproof.targets.routes import routes_in

NEW_VECTOR_FIELD = "embedding"


class VectorEngine(Engine):
    """An engine that is also a `VectorStore`."""

    distances: Sequence[Distance] = ("cosine", "l2", "dot")
    filters_lists = True  # whether its filters look inside a field that holds a list
    unread_fields: Sequence[str] = ()  # what rows may hold beside dense vectors, and `pages` leaves out
    hnsw_keys: Sequence[str] | None = None  # where the engine would ignore another, or refuse it only once it is full
    options: Any
    _vector_fields: Sequence[str] | None = None
    _made = False

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def make(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        """Make the collection, which does not exist."""

    @abstractmethod
    def insert(self, items: Items) -> None: ...

    @abstractmethod
    def delete(self, ids: Sequence[int]) -> None: ...

    def wait_until_indexed(self) -> None:
        """Nothing to wait for, where a write returns only once it can be searched."""

    def caveat(self) -> str | None:
        return None

    def facts(self) -> Mapping[str, Any]:
        return {}

    def exact_scan(self, query: VectorQuery) -> str | None:
        return None

    def follows(self, route: Route) -> bool:
        """Returns whether a filter reaches a value by this route. Most engines flatten lists, and so lose places."""
        return not any(isinstance(step, int) for step in route)

    def holds_rows(self) -> bool:
        """A count leaves out the rows that have no vector, and in some engines those that were just written."""
        self.wait_until_indexed()
        with self.expecting_documented_shape():
            return any(self.pages(vectors=False))

    def _measurable_schema(self) -> Schema | None:
        found = self.refresh_schema()
        if found and found.unmeasurable:
            raise InputError(
                f"the vectors of {self.name} cannot be measured against exact neighbours: {found.unmeasurable}.",
                "Name another collection or vector_field. The text proofs can still search this one, through embed.",
            )
        return found

    def _refuse_lists(self, fields: Iterable[str]) -> None:
        if not self.filters_lists and (field := next(iter(fields), None)):
            raise InputError(
                f'the field "{field}" holds lists, and searchproof cannot filter {self.name} by their members.',
                "Filter by a field that holds one value.",
            )

    def describe(self) -> Collection | None:
        found = self._measurable_schema()
        with self.expecting_documented_shape():
            return Collection(self.count(), found.dim, found.distance, self._caveats(), self.facts()) if found else None

    def _caveats(self) -> str | None:
        caveats = [self.caveat()]
        if getattr(self.options, "hnsw", None) and not self._made:
            caveats.append(
                "The collection already existed, so hnsw was not applied. Name a new one to try other values."
            )
        return " ".join(filter(None, caveats)) or None

    def create(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        if distance not in self.distances:
            raise InputError(
                f"the target {self.name} cannot search by {distance}.", f"Use --distance {self.distances[0]}."
            )
        self._refuse_lists(name for name, kind in fields.items() if kind is list)
        if self.hnsw_keys and (unknown := self.options.hnsw.keys() - self.hnsw_keys):
            raise InputError(
                f'hnsw of the target {self.name} has "{min(unknown)}", which this engine does not know.',
                did_you_mean(min(unknown), self.hnsw_keys),
            )
        existed = self._measurable_schema() is not None
        if not existed:
            self.make(dim, distance, fields)
            self._made = True
            self.refresh_schema()
        found = self.schema
        if found.dim not in (None, dim) or found.distance not in (None, distance):
            raise InputError(
                f"the collection of {self.name} is made for {found.dim or dim} dimensions and "
                f"{found.distance or distance}, not {dim} and {distance}.",
                "Give --dim and --distance to match, or name a new collection.",
            )
        if existed and self.holds_rows():
            raise InputError(
                f"the collection of {self.name} is not empty, and filling it would overwrite its rows.",
                "Name a new collection, or measure this one with --existing once its vectors can be searched.",
            )

    def scroll(self, fields: Sequence[str] = ()) -> Iterator[Items]:
        import numpy as np

        with self.expecting_documented_shape():
            for page in self.pages(vectors=True):
                if rows := [row for row in page if row.vector is not None]:
                    columns = {name: [value_at(row.document, name) for row in rows] for name in fields}
                    self._refuse_lists(name for name, cells in columns.items() if list in map(type, cells))
                    routes = {name: self._routes(rows, name) for name in fields if "." in name}
                    vectors = np.array([row.vector for row in rows], dtype=np.float32)
                    yield Items(self.ids(rows), vectors, columns, routes)

    def _routes(self, rows: Sequence[StoredRow], field: str) -> set[Route]:
        """Raises if the engine's filter would miss values that the exact neighbours are chosen by."""
        routes = {route for row in rows for route in routes_in(row.document, field)}
        if not all(map(self.follows, routes)):
            raise InputError(
                f'the path "{field}" leads through a list, where a filter of {self.name} cannot follow it.',
                "Filter by a field that holds the value itself, or a plain list of such values.",
            )
        return routes

    def payloads(self) -> Iterator[tuple[str, Mapping[str, Any]]]:
        others = [name for name in (*(self._vector_fields or ()), *self.unread_fields) if name != self.vector_field()]
        unread = dict.fromkeys(others, "not read")
        with self.expecting_documented_shape():
            for page in self.pages(vectors=False):
                for row_id, row in zip(self.ids(page), page, strict=True):
                    fields = {name: value for name, value in row.document.items() if name != self.schema.id_field}
                    yield row_id, fields | unread

    def only_vector_field(self, present: Iterable[str]) -> str | None:
        """The field that the user chose, or the only one there is. None if that is not clear."""
        self._vector_fields = names = list(present)
        chosen: str | None = self.options.vector_field
        if chosen and chosen not in names:
            raise InputError(
                f'the target {self.name} has no vector field "{chosen}" (it has: {listed(names) or "none"}).',
                "Correct vector_field in its table.",
            )
        return chosen or (names[0] if len(names) == 1 else None)

    def vector_field(self, usual: str = NEW_VECTOR_FIELD) -> str:
        """The field to search. Where the collection could not be seen, the engine will say if `usual` is wrong."""
        if (name := self.schema.vector_field) is not None:
            return name
        if self._vector_fields is None:
            return self.options.vector_field or usual
        raise InputError(
            f"{self.name} has no one vector field (it has: {listed(self._vector_fields) or 'none'}).",
            'Name the one to search with vector_field = "..." in its table, or name another collection.',
        )


def their_name(distance: Distance | None, names: Mapping[str, Distance]) -> str:
    """What an engine calls a distance; the first, if it has several names for it."""
    return next(name for name, ours in names.items() if ours == distance)


def unknown_distance(name: str, known: Container[str]) -> str | None:
    """Returns the reason for `Schema.unmeasurable`, if the engine's distance is none of ours."""
    return None if name in known else f'it searches by "{name}", and searchproof has only cosine, l2 and dot'


def records(items: Items) -> Iterator[tuple[Any, list[float], dict[str, Any]]]:
    """Each item's id, vector and fields, as plain values."""
    columns = {name: _as_list(column) for name, column in items.fields.items()}
    for row, (row_id, vector) in enumerate(zip(_as_list(items.ids), items.vectors.tolist(), strict=True)):
        yield row_id, vector, {name: column[row] for name, column in columns.items()}


def _as_list(column: Any) -> Any:
    return column.tolist() if hasattr(column, "tolist") else column
