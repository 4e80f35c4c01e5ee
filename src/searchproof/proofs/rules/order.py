"""The order of an answer: by a column that the user named, or else by score."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import Any

from searchproof.analysis.ranking import rises
from searchproof.core.fields import members
from searchproof.core.search import Hit, Query
from searchproof.core.wording import clip
from searchproof.files.columns import CorpusColumn
from searchproof.files.rows import cell_text
from searchproof.proofs.rules.rows import HitRows
from searchproof.proofs.rules.tally import RuleTally, Violation

_MOST_KEPT = 500  # answers with a rising score
_ENOUGH_STEPS = 10  # each agrees with a column by chance half of the time


def out_of_sort(hits: Sequence[Hit], sorted_by: str, column: CorpusColumn) -> Iterator[tuple[Hit, Hit, str]]:
    """Yields each pair of neighbours in the wrong order, and what is said of the second.

    Engines put an empty value at either end. They sort a list by its least member, its greatest or one between,
    so any of its members may stand for it.
    """
    direction = 1 if sorted_by.strip().startswith("-") else -1
    column.require_order("a sort names")
    cells = [(hit, held) for hit, cell in zip(hits, column.values, strict=True) if (held := _filled(cell))]
    for (first, above), (hit, below) in pairwise(cells):
        if all(_compare(one, other) == direction for one, other in product(below, above)):
            shown, before = (clip(cell_text(cell), 40) for cell in (below, above))
            yield first, hit, f"has {column.name} {shown}, and comes after {before}"


def _filled(cell: Any) -> list[Any]:
    return [member for member in members(cell) if member is not None]


class RisingScores:
    """Answers in which a score rises. They are judged together, since only many can show that a sort explains them."""

    def __init__(self, tally: RuleTally) -> None:
        self._tally = tally
        self._kept: list[tuple[Query, Sequence[Hit], list[int]]] = []
        self._others = 0  # rises in the answers that were not kept

    def add(self, query: Query, hits: Sequence[Hit]) -> None:
        places = rises([hit.score for hit in hits])
        if len(self._kept) >= _MOST_KEPT:
            self._others += len(places)
        elif places:
            self._kept.append((query, hits, places))

    def conclude(self, rows: HitRows, *, target_sorts: bool) -> None:
        if column := self._kept and self._sort_that_explains(rows, 1 if target_sorts else _ENOUGH_STEPS):
            self._tally.rule_out(f'scores rise, but a sort by "{column}" explains it; sorted_by would check that')
            return
        for query, hits, places in self._kept:
            for place in places:
                detail = f"scores {hits[place].score:g} at {place + 1}, below a hit with {hits[place - 1].score:g}"
                self._tally.add(Violation(query, hits[place].id, detail))
        self._tally.violations += self._others

    def _sort_that_explains(self, rows: HitRows, enough: int) -> str | None:
        """Returns a column that runs the same way at every rise.

        An engine may sort only among equally good matches, so the whole list need not be in that order. Nothing is
        explained by the order of the ids, which is how a page comes back when its rows are fetched a second time. Nor
        by any column if the scores only ever rise: that list is simply upside down.
        """
        steps = [(hits[place - 1], hits[place]) for _, hits, places in self._kept for place in places]
        every_step = [step for _, hits, _ in self._kept for step in pairwise(hits)]
        if not any(rises([below.score, above.score]) for above, below in every_step):
            return None
        if _one_way(_cells(every_step, "id", rows)):
            return None
        for name in dict.fromkeys([*(rows.corpus.names if rows.corpus else ()), *steps[0][0].fields]):
            if "score" in name.lower() or not _one_way(at_rises := _cells(steps, name, rows)):
                continue
            throughout = [pair for pair in _cells(every_step, name, rows) if pair[0] != pair[1]]
            evidence = throughout if _one_way(throughout) else at_rises
            if len(set(map(repr, evidence))) >= enough:
                return name
        return None


def _cells(steps: Sequence[tuple[Hit, Hit]], name: str, rows: HitRows) -> list[tuple[Any, Any]]:
    """A hit's own field comes first, since that is what the engine sorted by."""
    hits = [hit for step in steps for hit in step]
    is_own = all(name in hit.fields for hit in hits)
    values = (CorpusColumn(name, [hit.fields[name] for hit in hits]) if is_own else rows.column(hits, name)).values
    return list(zip(values[::2], values[1::2], strict=True))


def _one_way(pairs: Sequence[tuple[Any, Any]]) -> bool:
    """Returns whether the pairs all go up, or all go down. A pair with one empty value says nothing."""
    directions = {_compare(one, other) for one, other in pairs if (one is None) == (other is None)}
    return directions in ({1}, {-1})


def _compare(first: Any, second: Any) -> int:
    """Returns 1 if the first is greater, and -1 if it is less. Text that collations order differently is equal."""
    if isinstance(first, int | float) and isinstance(second, int | float):
        return (first > second) - (first < second)
    one, other = cell_text(first), cell_text(second)
    keys = [(one, other), (one.casefold(), other.casefold())]
    keys.append((re.sub(r"\W", "", one).casefold(), re.sub(r"\W", "", other).casefold()))
    directions = {(left > right) - (left < right) for left, right in keys}
    return directions.pop() if len(directions) == 1 else 0
