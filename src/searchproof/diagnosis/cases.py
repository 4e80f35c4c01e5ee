"""What a proof tells the diagnosis about its failing cases. It is all that the diagnosis knows of any proof."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from searchproof.core.report import Finding
from searchproof.core.search import Answer, Hit, Query
from searchproof.core.wording import clip, quoted
from searchproof.files.queries import ListedQuery, weights_of

if TYPE_CHECKING:
    from searchproof.analysis.corpus import Wanted
    from searchproof.analysis.matching import Matcher
    from searchproof.targets.spec import TargetSpec

Undo: TypeAlias = Callable[[Query, Sequence[Hit]], Sequence[Hit]]  # gives the hits as they would be without a fault


class FailingCase(NamedTuple):
    """A query, and what it would take for it to pass."""

    query: Query
    rows: tuple[str, ...] = ()  # that it lacks, or has too low; the first decides
    top: int = 1  # the rank by which that row must come
    rivals: tuple[str, ...] = ()  # hits that must not stand above it or, with no row, anywhere on the page
    wanted: "Wanted | None" = None  # if other hits than the row itself are right too
    error: str = ""  # with which it was refused; it then passes with any whole answer
    repeats_a_hit: bool = False  # it passes once no id is listed twice
    passed_before: bool = False
    may_be_usual: bool = False  # it is new, and a sound engine fails some such cases, so its query is not repaired
    gained: tuple[str, ...] = ()  # hits that the reference had nowhere in its answer
    is_minimal: bool = False  # it is a passing query with one change, so there is nothing to shrink

    @property
    def erred(self) -> bool:
        return bool(self.error)

    @property
    def can_be_tried(self) -> bool:
        """Whether an answer alone shows if it passes. For a changed score or field, it does not."""
        return bool(self.rows or self.rivals or self.erred or self.repeats_a_hit)


class Difference(NamedTuple):
    """How the target's answer to a query differs from the control's."""

    how: Literal["error", "repeated", "lost", "gained", "order", "reply"]
    rows: Sequence[str] = ()  # that were lost or gained; beside a count, those that only one side has further down


def _after_the_first(findings: Sequence[Finding], causes: Sequence[Finding]) -> list[Finding]:
    return [*findings[:1], *causes, *findings[1:]]


@dataclass(frozen=True)
class Evidence:
    """A finding's `cases` are numbers, which `case` turns into the cases themselves. The rest is made on demand."""

    case: Callable[[int], FailingCase | None]  # None for one that is no search
    target: "TargetSpec | None" = None  # if it may be asked more
    matcher: "Matcher | None" = None  # with the corpus, if there is one
    cluster: str | None = None
    log: Callable[[], Iterable[ListedQuery]] = tuple  # the site's searches, if they were what it asked
    # The searches that one of its findings was shown to change, though their cases do not fail.
    also_touches: Callable[[Finding], Iterable[Query]] = lambda _: ()
    returned: Callable[[], Iterable[str]] = tuple  # rows that some answer held, and so are indexed
    passing: Callable[[], Iterable[Query]] = tuple  # a sample of the queries that passed
    twins: Callable[[], Mapping[int, Query]] = dict  # by case: another query, whose answer it seems to have got
    traits: Callable[[Sequence[int]], list[Finding]] = lambda _: []  # what these cases share, and the others lack
    undo: Mapping[str, Undo] = field(default_factory=dict)  # by kind, for the causes that only this proof can judge
    count: Callable[[Sequence[int]], int] = len  # as people would count them: a record may fail in two ways
    changes: Callable[[], Mapping[str, Collection[str]]] = dict  # the "new" and "edited" rows since a recording
    has_changed: Callable[[str], bool] | None = None  # whether a row was added, edited or removed since then
    # With a control: how the first so many hits differ, given both sides' deeper answer to the second query.
    difference: Callable[[int, Query, Answer], Difference | None] | None = None
    title_of: Callable[[str], str] = lambda _: ""  # of a hit that may be in no corpus
    with_causes: Callable[[Sequence[Finding], Sequence[Finding]], list[Finding]] = _after_the_first


def quoted_query(query: Query) -> str:
    params = (f" with {name}={clip(str(value), 30)}" for name, value in (query.params or {}).items())
    page = f" from hit {query.offset + 1:,}" if query.offset else ""
    return f"{quoted(query.text, 120)}{''.join(params)}{page}"


def search_key(text: str, params: Mapping[str, object] | None) -> tuple[str, str]:
    """Returns what is equal for one search in a log and in a case."""
    return text, repr(sorted(params.items())) if params else ""


def traffic_of(log: Iterable[ListedQuery]) -> dict[tuple[str, str], float]:
    """Returns each search's share of a log, by its `search_key`."""
    counts = defaultdict[tuple[str, str], float](float)
    for query in log:
        counts[search_key(query.text, query.params)] += query.count
    weights = weights_of(list(counts.values()))
    total = sum(weights)
    return {key: weight / total for key, weight in zip(counts, weights, strict=True)}
