"""What a proof tells the diagnosis about its failing cases. It is all that the diagnosis knows of any proof."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from searchproof.core.report import Finding
from searchproof.core.search import Hit, Query
from searchproof.files.queries import ListedQuery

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
    is_minimal: bool = False  # it is a passing query with one change, so there is nothing to shrink

    @property
    def erred(self) -> bool:
        return bool(self.error)

    @property
    def can_be_tried(self) -> bool:
        """Whether an answer alone shows if it passes. For a changed score or field, it does not."""
        return bool(self.rows or self.rivals or self.erred or self.repeats_a_hit)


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
    returned: Callable[[], Iterable[str]] = tuple  # rows that some answer held, and so are indexed
    passing: Callable[[], Iterable[Query]] = tuple  # a sample of the queries that passed
    twins: Callable[[], Mapping[int, Query]] = dict  # by case: another query, whose answer it seems to have got
    traits: Callable[[Sequence[int]], list[Finding]] = lambda _: []  # what these cases share, and the others lack
    undo: Mapping[str, Undo] = field(default_factory=dict)  # by kind, for the causes that only this proof can judge
    count: Callable[[Sequence[int]], int] = len  # as people would count them: a record may fail in two ways
    changes: Callable[[], Mapping[str, Collection[str]]] = (
        dict  # the rows that are "new" and "edited" since a recording
    )
    with_causes: Callable[[Sequence[Finding], Sequence[Finding]], list[Finding]] = _after_the_first


def search_key(text: str, params: Mapping[str, object] | None) -> tuple[str, str]:
    """Returns what is equal for one search in a log and in a case."""
    return text, repr(sorted(params.items())) if params else ""
