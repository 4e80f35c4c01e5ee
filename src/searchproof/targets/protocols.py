"""What a target can offer: text search, vector search, a vector store, its documents."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeAlias

from searchproof.core.errors import InputError
from searchproof.core.search import Answer, Distance, Query, Route, VectorQuery, Vectors
from searchproof.targets.connections import ConnectionCap
from searchproof.targets.options import TargetOptions
from searchproof.targets.placeholders import Placeholders

# Plain or async. Either raises `TargetError` when it has no answer; time-outs and retries are the runner's.
TextSearch: TypeAlias = Callable[[Query], Answer | Awaitable[Answer]]
VectorSearch: TypeAlias = Callable[[VectorQuery], Answer | Awaitable[Answer]]


@dataclass(frozen=True)
class Items:
    """A batch of stored vectors. Inserted ids are integers from 0; scrolled ones are of any kind."""

    ids: Sequence[int] | Sequence[str]
    vectors: Vectors
    fields: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # what a filter can select by
    routes: Mapping[str, Set[Route]] = field(default_factory=dict)  # how scrolled items hold each dotted field
    are_new: bool = False  # none of the ids is stored yet, so there is nothing to replace


@dataclass(frozen=True)
class Collection:
    count: int
    dim: int | None = None
    distance: Distance | None = None  # the one that it is searched by
    caveat: str | None = None  # what would mislead someone who read its figures, such as a missing index
    facts: Mapping[str, Any] = field(default_factory=dict)  # the engine's own settings that its figures depend on


class IndexSize(NamedTuple):
    """Engines count different things, so each says what."""

    bytes: int
    covers: str


class VectorStore(Protocol):
    """The one collection that the user named. Every method blocks, and may raise `TargetError`."""

    def describe(self) -> Collection | None:
        """What it holds now, or None if it does not exist."""

    def create(self, dim: int, distance: Distance, fields: Mapping[str, type]) -> None:
        """Make it, with these fields (`int`, `float`, `bool`, `str` or `list`) ready to be filtered on."""

    def insert(self, items: Items) -> None:
        """An id sent again replaces its item."""

    def delete(self, ids: Sequence[int]) -> None:
        """An id that is not there is no error."""

    def wait_until_indexed(self) -> None: ...

    def exact_scan(self, query: VectorQuery) -> str | None:
        """Says why this search would not use the index, if that is known to be so."""

    def require_fields(self, names: Iterable[str], most_rows: int | None = None) -> None:
        """Raises `InputError` if a filter with these names reads a field that the collection is known to lack."""

    def scroll(self, fields: Sequence[str] = ()) -> Iterator[Items]:
        """Everything in it, with these fields, and without writing to it."""

    def payloads(self) -> Iterator[tuple[str, Mapping[str, Any]]]:
        """Each row's id, and all that it holds beside its vector. Rows that have no vector are among them."""


class Documents(Protocol):
    """What an engine holds, for making a corpus of it."""

    def documents(self) -> Iterator[dict[str, Any]]:
        """Every document, without its vectors. Its `id` is the one that its hit would have."""

    def searched_fields(self) -> Sequence[str]:
        """The fields that a text query looks in, where the engine says."""

    def guessed_keys(self) -> Mapping[str, str]:
        """What the config leaves open and the engine's state decided, as the keys that would pin it."""

    def index_size(self) -> IndexSize | None:
        """None if the engine does not tell."""


class Traits(NamedTuple):
    """What a proof must know of a target that it does not open itself."""

    name: str
    true_ties: bool
    price: float  # of one query
    max_qps: float | None
    embeds: bool
    pages: bool | None
    required: frozenset[str]  # the parameters that its template cannot do without

    def require_paging(self) -> None:
        if self.pages is False:
            raise InputError(
                f"the target {self.name} has no way to ask for a later page.",
                "Put {offset} in its url, body or sql, or give its function an offset keyword.",
            )


@dataclass(frozen=True)
class Target:
    name: str  # fit to show: it holds no secret
    options: TargetOptions
    text: TextSearch | None = None
    vectors: VectorSearch | None = None
    store: VectorStore | None = None
    contents: Documents | None = None
    caps: Sequence[ConnectionCap] = ()  # only a database has any
    disconnect: Callable[[], object] = lambda: None  # closes idle connections; the next search opens one again

    placeholders: Placeholders | None = None  # of the user's own template
    pages: bool | None = False  # whether it takes an offset; None if only the user can know
    true_ties: bool = False  # its hits' scores and sort values are all that decides their order
    has_counts: bool = False  # it reads the keys `total` and `facets`
    surcharge: Callable[[int], float] = lambda k: 0.0  # on `cost_per_query`, for a query that asks for k hits

    @property
    def traits(self) -> Traits:
        options, required = self.options, frozenset(self.placeholders.required if self.placeholders else ())
        price = options.cost_per_query or 0.0
        return Traits(self.name, self.true_ties, price, options.max_qps, bool(options.embed), self.pages, required)

    @property
    def cap(self) -> ConnectionCap | None:
        """The lowest of the caps."""
        return min(self.caps, key=lambda cap: cap.count, default=None)

    def price(self, k: int) -> float | None:
        """Returns what a query for k hits is expected to cost, if the target has a price."""
        base = self.options.cost_per_query
        return None if base is None else base + self.surcharge(k)

    def first_documents(self, most: int) -> Iterator[dict[str, Any]]:
        return islice(self.contents.documents() if self.contents else (), most)

    def hand_over(self) -> ConnectionCap | None:
        """Closes this process's idle connections, and returns the cap that workers may then share."""
        self.disconnect()
        return self.cap

    def text_search(self) -> TextSearch:
        if self.text is None:
            raise InputError(
                f"the target {self.name} does not search text.",
                'Give it embed = "python:module:function" in the config, or name another target.',
            )
        return self.text

    def vector_search(self) -> VectorSearch:
        if self.vectors is None:
            raise InputError(
                f"the target {self.name} does not search vectors.",
                "Give --corpus FILE to send it text, or name another target.",
            )
        return self.vectors


def is_async(call: object) -> bool:
    return inspect.iscoroutinefunction(call) or inspect.iscoroutinefunction(type(call).__call__)
