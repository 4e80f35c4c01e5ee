"""Where a case stands against the top three, and what may excuse its having left them."""

from dataclasses import dataclass
from itertools import islice

from msgspec import Struct

from searchproof.analysis.matching import TOP, Hits
from searchproof.analysis.query_match import QueryMatch
from searchproof.analysis.ties import USUAL_TIES, Ties
from searchproof.proofs.recall.cases.case import Case

_DEEPEST = 1000  # hits; a row that was in the top three, and is not among so many, is as good as lost
_FOR_A_PIECE = 100  # hits, among which even half of a sentence brings its chunk
_FAR_WORSE = 0.5  # popularity may lift a row that lacks a word or two above a full match, but not one that lacks half


class Standing(Struct, frozen=True, gc=False, omit_defaults=True):
    tied: bool = False  # its tie lies across the edge of the top three
    # The others are for data that has changed.
    fair_rank: int = 0  # its rank among the hits that match the query less well; 0 if it has none
    is_buried: bool = False  # a whole top three of hits with at most half of its match stands above it


CLEAR = Standing()


@dataclass(frozen=True)
class StandingReader:
    """Reads a case's standing from its answer."""

    k: int
    match: QueryMatch | None = None  # if the data has changed since the baseline
    ties: Ties = USUAL_TIES
    in_any_order: bool = False  # a row that is found at all stands as well as before
    of_chunks: bool = False  # the rows are sentences, whose ranks depend on where a chunker cuts

    def standing(self, case: Case, hits: Hits, rank: int, *, has_ended: bool = True) -> Standing:
        tied = self._is_tied(hits, rank)
        if self.in_any_order and rank > TOP:
            return Standing(tied, 1)
        if (worse := self._worse_above(case, hits, rank, has_ended)) is None:
            return Standing(tied) if tied else CLEAR
        return Standing(tied, len(worse) + 1, sum(share <= _FAR_WORSE for share in worse) >= TOP)

    def may_lie_deeper(self, case: Case, hits: Hits, depth: int, *, was_tied: bool) -> bool:
        """Returns whether an excuse could be found past a full answer that lacks the case."""
        if self.in_any_order:
            return depth < _DEEPEST
        if self.of_chunks:
            return depth < _FOR_A_PIECE
        if (worse := self._worse_above(case, hits, 0, has_ended=False)) is not None and len(worse) < self.k:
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

    def _worse_above(self, case: Case, hits: Hits, rank: int, has_ended: bool) -> list[float] | None:
        """Returns up to a page of them. A row that the list has no room for stands at best just past its end."""
        if self.match is None or case.row is None or rank == 1:
            return None
        if not rank and self.match.is_read_otherwise(case.query, case.row, hits.ids):
            return []
        if not rank and has_ended:
            return None
        above = hits.ids[: rank - 1] if rank else hits.ids
        return list(islice(self.match.worse_hits(case.query, case.row, above, case.text), self.k))


def is_excused(rank: int, standing: Standing, *, was_tied: bool) -> bool:
    """A case that was clear of a tie, and now sits in one, has changed."""
    return (rank > TOP and standing.tied and was_tied) or 0 < standing.fair_rank <= TOP
