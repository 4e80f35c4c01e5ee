"""What is asked of a target, and what it answers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from msgspec import Struct

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[np.float32]"
Distance: TypeAlias = Literal["cosine", "l2", "dot"]
Match: TypeAlias = Literal["words", "row", "id"]  # which hits count as the wanted row: see `Matcher`

_SORT_NAME = re.compile(r"sort|order", re.IGNORECASE)
_BY_RELEVANCE = re.compile(r"\W*(relevan\w*|_?score|best\w*|default|none|false|null)?\W*(desc)?", re.IGNORECASE)


class Query(Struct, frozen=True, gc=False):
    text: str
    k: int = 10
    params: Mapping[str, Any] | None = None  # bound into the target's template as data
    offset: int = 0  # hits to pass over; only for a target that pages

    @property
    def browses(self) -> bool:
        """An empty query with parameters is a browse page: it asks for all that the parameters select."""
        return bool(self.params) and not self.text.strip()

    def with_params(self, params: Mapping[str, Any]) -> "Query":
        return Query(self.text, self.k, {**(self.params or {}), **params}, self.offset)


# The steps from a document to a value in it: a key, a place in a list, or None for every member of a list.
Route: TypeAlias = tuple[str | int | None, ...]


class VectorQuery(Struct, frozen=True, gc=False):
    vector: Vectors
    k: int = 10
    ef_search: int | None = None
    filter: Mapping[str, Any] | None = None  # field to a value, a list or a range: see core/filters.py
    routes: Mapping[str, Sequence[Route]] = {}  # to the filter's dotted paths, where the stored items were read


def common_params(queries: Sequence[Mapping[str, Any] | None]) -> dict[str, Any]:
    """Returns the parameters that all of these queries have, such as a locale, with the first one's values."""
    first = next(iter(queries), None) or {}
    return {name: value for name, value in first.items() if all(name in (params or ()) for params in queries)}


class Hit(Struct, frozen=True, gc=False, omit_defaults=True):
    """One result. A higher score is better. `fields` is the hit as the target sent it."""

    id: str
    score: float | None = None
    fields: dict[str, Any] = {}
    sort: tuple[Any, ...] = ()  # what the engine sorted by, besides the score

    def field(self, name: str) -> str | None:
        """A field as text: `text`, `section`, `url`, `title`, `snippet` or any other."""
        value = self.fields.get(name)
        return None if value is None else as_text(value)

    def with_only(self, names: Iterable[str]) -> "Hit":
        """Returns the hit with just these fields, as text. It may have carried a whole document, or any object."""
        fields = {name: text for name in names if (text := self.field(name)) is not None}
        return Hit(self.id, self.score, fields, self.sort)


class Cost(Struct, frozen=True, gc=False, omit_defaults=True):
    calls: int = 1
    credits: float = 0.0
    money: float = 0.0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.calls + other.calls, self.credits + other.credits, self.money + other.money)


NOT_SENT, OVER_BUDGET = "not-sent", "over-budget"  # the kinds of failure that every later query gets too


class Failure(Struct, frozen=True, gc=False, omit_defaults=True):
    """Why a case has no answer. See `TargetError` for the fields."""

    kind: str
    message: str
    outage: bool = False

    @property
    def is_a_refusal(self) -> bool:
        """Whether the target would not take this very request. Any other failure leaves its answer unknown."""
        return not self.outage and self.kind != "partial"

    @property
    def is_final(self) -> bool:
        return self.kind in (NOT_SENT, OVER_BUDGET)


class Total(Struct, frozen=True, gc=False, omit_defaults=True):
    """How many hits a reply says that there are, and how the engine means that."""

    hits: int
    relation: Literal["exact", "at-least", "at-most", "estimate"] = "exact"

    def __str__(self) -> str:
        words = {"exact": "", "at-least": "at least ", "at-most": "at most ", "estimate": "about "}
        return f"{words[self.relation]}{self.hits:,}"


Facets: TypeAlias = dict[str, dict[str, int]]  # by facet, the count of each value


class Answer(Struct, frozen=True, gc=False, omit_defaults=True):
    """A target's reply to one query: whole, partial or failed."""

    hits: list[Hit] = []  # in the target's order, repeats included
    partial: str | None = None  # why some hits may be missing: a dead shard, a time limit
    failure: Failure | None = None
    latency_ms: float = 0.0  # closed-loop, so it cannot sign off a latency
    cost: Cost = Cost()
    meta: dict[str, Any] = {}  # the reply's `tier`, `sources_ok` and `cached`, where it has them
    total: Total | None = None
    facets: Facets | None = None
    unread: tuple[tuple[str, str], ...] = ()  # a `total` or `facets` that the reply seems to have, and its path
    control: "Answer | None" = None  # the control's answer at the same moment, in a session that has one

    @property
    def whole(self) -> bool:
        return self.failure is None and self.partial is None

    @property
    def trouble(self) -> Failure | None:
        """Why the answer is not whole, if it is not."""
        return self.failure or (None if self.partial is None else Failure("partial", self.partial))


def as_text(value: object) -> str:
    """The string by which an id or a section compares, so that 7, 7.0 and "7" are one."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def asks_for_a_sort(params: Mapping[str, Any]) -> bool:
    return any(
        _SORT_NAME.search(name) and value is not None and not _BY_RELEVANCE.fullmatch(as_text(value))
        for name, value in params.items()
    )
