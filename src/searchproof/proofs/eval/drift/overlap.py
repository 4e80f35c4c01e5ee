"""How two targets' rankings differ, query by query."""

from collections.abc import Sequence
from dataclasses import dataclass

from searchproof.analysis.ranking import Entry, first_overtaking
from searchproof.files.queries import ListedQuery

MOVER_UNDER = 0.5


@dataclass(frozen=True)
class RankingChange:
    """The two rankings of a query that both targets answered, and their rank-biased overlap."""

    query: ListedQuery
    before: Sequence[str]
    after: Sequence[str]
    rbo: float
    excused: bool = False  # `before` has its ties in the order of `after`

    @property
    def top_changed(self) -> bool:
        return self.before[:1] != self.after[:1]

    @property
    def overtaken(self) -> tuple[str, str] | None:
        before, after = ([Entry(doc, 0, None) for doc in docs] for docs in (self.before, self.after))
        return first_overtaking(before, after, None)

    @property
    def newly_empty(self) -> bool:
        return bool(self.before) and not self.after

    @property
    def newly_found(self) -> bool:
        return bool(self.after) and not self.before

    @property
    def both_empty(self) -> bool:
        return not self.before and not self.after

    @property
    def is_mover(self) -> bool:
        return self.rbo < MOVER_UNDER
