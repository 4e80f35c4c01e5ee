"""Where a case stands against the top three, and what may excuse its having left them."""

from dataclasses import dataclass

from msgspec import Struct

from searchproof.analysis.matching import TOP, Hits
from searchproof.analysis.query_match import QueryMatch
from searchproof.analysis.ties import USUAL_TIES, Ties
from searchproof.proofs.recall.cases.case import Case


class Standing(Struct, frozen=True, gc=False, omit_defaults=True):
    tied: bool = False  # its tie lies across the edge of the top three
    fair_rank: int = (
        0  # on data that has changed: its rank among the hits that match the query less well, if it has one
    )


CLEAR = Standing()


@dataclass(frozen=True)
class StandingReader:
    """Reads a case's standing from its answer."""

    k: int
    match: QueryMatch | None = None  # if the data has changed since the baseline
    ties: Ties = USUAL_TIES

    def standing(self, case: Case, hits: Hits, rank: int, *, has_ended: bool = True) -> Standing:
        tied, fair_rank = self._is_tied(hits, rank), self._fair_rank(case, hits, rank, has_ended)
        return Standing(tied, fair_rank) if tied or fair_rank else CLEAR

    def may_lie_deeper(self, case: Case, hits: Hits, depth: int, *, was_tied: bool) -> bool:
        """Returns whether an excuse could be found past a full answer that lacks the case."""
        if 0 < self._fair_rank(case, hits, 0, has_ended=False) <= self.k:
            return True
        ranking = hits.ranking()
        return was_tied and self.ties.may_go_on(ranking, TOP, depth) and not self.ties.tell_nothing(ranking, depth)

    def _is_tied(self, hits: Hits, rank: int) -> bool:
        if not rank:
            return False
        ranking, ties = hits.ranking(), self.ties
        own = ranking[rank - 1]
        if rank > TOP:
            return not ties.tell_nothing(ranking, self.k) and ties.between(own, ranking[TOP - 1])
        if len(ranking) == TOP == self.k:  # the fourth hit was not seen
            return ties.between(own, ranking[-1])
        return len(ranking) > TOP and ties.between(own, ranking[TOP])

    def _fair_rank(self, case: Case, hits: Hits, rank: int, has_ended: bool) -> int:
        """A row that the list has no room for stands at best just past its end."""
        if self.match is None or case.row is None or rank == 1:
            return 0
        if not rank and self.match.is_read_otherwise(case.query, case.row, hits.ids):
            return 1
        if not rank and has_ended:
            return 0
        above = hits.ids[: rank - 1] if rank else hits.ids
        return 1 + self.match.count_worse(case.query, case.row, above, case.text, most=self.k)


def is_excused(rank: int, standing: Standing, *, was_tied: bool) -> bool:
    """A case that was clear of a tie, and now sits in one, has changed."""
    return (rank > TOP and standing.tied and was_tied) or 0 < standing.fair_rank <= TOP
