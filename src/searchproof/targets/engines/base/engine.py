"""What every engine's adapter shares: opening, knowing its collection, reading hits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from searchproof.core.errors import InputError, TargetError
from searchproof.core.search import Distance, Hit
from searchproof.targets.connections import ConnectionCap, assumed_cap
from searchproof.targets.failures import WRONG_SHAPE
from searchproof.targets.filter_fields import StoredFields, require_declared
from searchproof.targets.hits import HitReader
from searchproof.targets.options import TargetOptions
from searchproof.targets.placeholders import Placeholders
from searchproof.targets.protocols import IndexSize, Target
from searchproof.targets.spec import TargetSpec

PAGE = 500  # rows read at a time
SLOW_S = 300.0  # the time limit for filling or reading out a collection, as against searching it


@dataclass(frozen=True)
class Schema:
    """What the engine says about a collection."""

    id_field: str = "id"
    text_fields: Sequence[str] = ()
    vector_field: str | None = None
    dim: int | None = None
    distance: Distance | None = None
    unmeasurable: str | None = None  # why exact neighbours cannot be computed for its vectors
    fields: Collection[str] | None = None  # all that a filter can name, as `require_declared` takes them, if known


class StoredRow(NamedTuple):
    id: Any
    document: Mapping[str, Any]
    vector: Any = None


class Engine(ABC):
    """An opener for one kind of engine: made from a `TargetSpec`, and entered for a `Target`."""

    placeholders: Placeholders | None = None  # of the user's own template

    def __init__(self, spec: TargetSpec, options: TargetOptions) -> None:
        self.name = spec.name
        self._options = options
        self.closing = ExitStack()
        # A vector ramp needs only ids, and should not be slowed by fetching more.
        self.wants_documents = bool(options.embed or options.fields)
        self._reader = HitReader({"id": "_id", "score": "_score"} | options.fields)
        source = spec.corpus
        self.corpus_text_field = source.text_field if source else "text"
        self._corpus_names = {"text": self.corpus_text_field, "section": source.section_field if source else None}
        self._schema: Schema | TargetError = Schema()
        self._stored_fields = StoredFields(spec.name, self._stored_documents)

    def __enter__(self) -> Target:
        with self.closing:
            try:
                self._look_around()
            except TargetError as error:
                # Every case then fails, and the proof reports that as it would any outage.
                self._schema = error
            target = self.target()
            self.closing = self.closing.pop_all()
        return target

    def _look_around(self) -> None:
        """A key may be allowed only to search, and a gateway may pass on nothing else."""
        with _unless_refused():
            if self.refresh_schema():
                return
        with _unless_refused(), self.expecting_documented_shape():
            self._schema = self.inspect_by_searching()

    def inspect_by_searching(self) -> Schema:
        """Returns what can be learnt with the right to search alone. An adapter refuses what needs more."""
        return Schema()

    def __exit__(self, *_: object) -> None:
        self.closing.close()

    @abstractmethod
    def target(self) -> Target: ...

    @abstractmethod
    def inspect(self) -> Schema | None:
        """Ask the engine about the collection. None if it does not exist."""

    @abstractmethod
    def pages(self, vectors: bool) -> Iterator[list[StoredRow]]:
        """Everything in the collection, with or without its vectors."""

    @property
    def schema(self) -> Schema:
        if isinstance(known := self._schema, TargetError):
            raise TargetError(known.kind, known.message, known.outage, fatal=True)
        return known

    @property
    def is_down(self) -> bool:
        return isinstance(self._schema, TargetError)

    def refresh_schema(self) -> Schema | None:
        with self.expecting_documented_shape():
            found = self.inspect()
        self._schema = found or Schema()
        return found

    @contextmanager
    def expecting_documented_shape(self) -> Iterator[None]:
        """Code in this block may assume the documented shapes: a reply of any other is the target's fault."""
        try:
            yield
        except WRONG_SHAPE as error:
            problem = f"{self.name} did not answer as {type(self).__name__} does ({type(error).__name__}: {error})."
            raise TargetError("bad-reply", problem) from None

    def connection_caps(self, ask_server: Callable[[], list[ConnectionCap]]) -> list[ConnectionCap]:
        """Returns a database's caps. A server that is down is not asked again, and one may refuse to say."""
        caps = []
        if not self.is_down:
            with suppress(TargetError), self.expecting_documented_shape():
                caps = ask_server()
        return caps or [assumed_cap("the server's own limit could not be read")]

    def refuse_keys(self, keys: Iterable[str], beside: str, remedy: str) -> None:
        """Raises if the user set one of these keys, which would have no effect."""
        for key in keys:
            if getattr(self._options, key, None):
                raise InputError(f"{key} of the target {self.name} has no effect beside {beside}.", remedy)

    def require_fields(self, names: Iterable[str], most_rows: int | None = None) -> None:
        """Asks the engine only if the schema does not name its fields."""
        fields = self.fields_read_by(set(names))
        if self.schema.fields is None:
            self._stored_fields.require(fields, most_rows)
        else:
            require_declared(self.name, sorted(fields), self.schema.fields)

    def fields_read_by(self, names: set[str]) -> set[str]:
        """Returns the fields that a filter with these names reads. A template may use a name for any purpose."""
        return set() if self.placeholders else names

    def incomplete_read(self, reason: str) -> TargetError:
        """Returns the error for `pages` to raise. A collection that was read in part would pass for a smaller one."""
        return TargetError("partial", f"{self.name} could not be read whole: {reason}.", outage=True)

    def hits(self, found: Iterable[tuple[Any, float | None, Mapping[str, Any]]]) -> list[Hit]:
        """Makes hits from each result's id, score and document. The corpus's columns are looked for by their names."""
        named = [(ours, theirs) for ours, theirs in self._corpus_names.items() if theirs and theirs != ours]
        return self._reader.hits(
            {**document, **{ours: document[theirs] for ours, theirs in named if theirs in document}}
            | {"_id": row_id, "_score": score}
            for row_id, score, document in found
        )

    def sorted_by(self, hits: list[Hit], values: Sequence[Sequence[Any]]) -> list[Hit]:
        """Returns the hits, each with the values that the engine sorted it by."""
        if not any(values):
            return hits
        return [Hit(hit.id, hit.score, hit.fields, tuple(own)) for hit, own in zip(hits, values, strict=True)]

    def ids(self, page: Sequence[StoredRow]) -> list[str]:
        return [hit.id for hit in self.hits((row.id, None, row.document) for row in page)]

    def documents(self) -> Iterator[dict[str, Any]]:
        with self.expecting_documented_shape():
            for page in self.pages(vectors=False):
                for row_id, row in zip(self.ids(page), page, strict=True):
                    yield {"id": row_id} | {name: value for name, value in row.document.items() if name != "id"}

    def _stored_documents(self) -> Iterator[Mapping[str, Any]]:
        with self.expecting_documented_shape():
            yield from (row.document for page in self.pages(vectors=False) for row in page)

    def searched_fields(self) -> Sequence[str]:
        return self.schema.text_fields

    def guessed_keys(self) -> Mapping[str, str]:
        return {}

    def index_size(self) -> IndexSize | None:
        return None


@contextmanager
def _unless_refused() -> Iterator[None]:
    """Ends the block at a refusal. An error that every later request would meet too is raised."""
    try:
        yield
    except TargetError as error:
        if error.outage or error.fatal:
            raise
