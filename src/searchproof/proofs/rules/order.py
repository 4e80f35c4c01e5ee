"""The order of an answer: by a column that the user named, or else by score."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from searchproof.analysis.filters import as_number
from searchproof.analysis.ranking import rises
from searchproof.core.search import Hit, Query, as_text
from searchproof.core.wording import clip
from searchproof.files.corpus import Corpus, whole_rows
from searchproof.proofs.rules.conditions import cell_of
from searchproof.proofs.rules.rows import Rows
from searchproof.proofs.rules.tally import Tally, Violation

_SORT_NAME = re.compile(r"sort|order", re.IGNORECASE)
_BY_RELEVANCE = re.compile(r"\W*(relevan\w*|_?score|best\w*|default|none|false|null)?\W*(desc)?", re.IGNORECASE)
_MOST_KEPT = 500  # answers with a rising score
_ENOUGH_STEPS = 10  # each agrees with a column by chance half of the time


def sort_column(sorted_by: str) -> str:
    return sorted_by.strip().lstrip("+-")


def out_of_sort(query: Query, hits: Sequence[Hit], sorted_by: str, rows: Rows) -> Iterator[Violation]:
    """Yields each hit that belongs above the one before it. Engines put an empty value at either end."""
    column, direction = sort_column(sorted_by), 1 if sorted_by.strip().startswith("-") else -1
    cells = [(hit, cell) for hit in hits if (cell := rows.cell(hit, column))]
    for (_, above), (hit, below) in pairwise(cells):
        if _compare(below, above) == direction:
            yield Violation(query, hit.id, f"has {column} {clip(below, 40)}, and comes after {clip(above, 40)}")


def asks_for_a_sort(params: Mapping[str, Any]) -> bool:
    return any(
        _SORT_NAME.search(name) and value is not None and not _BY_RELEVANCE.fullmatch(as_text(value))
        for name, value in params.items()
    )


class RisingScores:
    """Answers in which a score rises. They are judged together, since only many can show that a sort explains them."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._kept: list[tuple[Query, Sequence[Hit], list[int]]] = []
        self._others = 0  # rises in the answers that were not kept

    def add(self, query: Query, hits: Sequence[Hit]) -> None:
        places = rises([hit.score for hit in hits])
        if len(self._kept) >= _MOST_KEPT:
            self._others += len(places)
        elif places:
            self._kept.append((query, hits, places))

    def conclude(self, corpus: Corpus | None, *, target_sorts: bool) -> None:
        if column := self._kept and self._sort_that_explains(corpus, 1 if target_sorts else _ENOUGH_STEPS):
            self._tally.rule_out(f'scores rise, but a sort by "{column}" explains it; sorted_by would check that')
            return
        for query, hits, places in self._kept:
            for place in places:
                detail = f"scores {hits[place].score:g} at {place + 1}, below a hit with {hits[place - 1].score:g}"
                self._tally.add(Violation(query, hits[place].id, detail))
        self._tally.violations += self._others

    def _sort_that_explains(self, corpus: Corpus | None, enough: int) -> str | None:
        """Returns a column that runs the same way at every rise.

        An engine may sort only among equally good matches, so the whole list need not be in that order. Nothing is
        explained by the order of the ids, which is how a page comes back when its rows are fetched a second time. Nor
        by any column if the scores only ever rise: that list is simply upside down.
        """
        steps = [(hits[place - 1], hits[place]) for _, hits, places in self._kept for place in places]
        every_step = [step for _, hits, _ in self._kept for step in pairwise(hits)]
        if not any(rises([below.score, above.score]) for above, below in every_step):
            return None
        if _one_way([(above.id, below.id) for above, below in every_step]):
            return None
        rows = whole_rows(corpus, {hit.id for step in every_step for hit in step}) if corpus else {}

        def cells(pairs: Sequence[tuple[Hit, Hit]], name: str) -> list[tuple[str, str]]:
            def cell(hit: Hit) -> str:
                return cell_of(hit.fields[name] if name in hit.fields else rows.get(hit.id, {}).get(name))

            return [(cell(above), cell(below)) for above, below in pairs]

        first = steps[0][0]
        for name in {**rows.get(first.id, {}), **first.fields}:
            if "score" in name.lower() or not _one_way(at_rises := cells(steps, name)):
                continue
            throughout = [pair for pair in cells(every_step, name) if pair[0] != pair[1]]
            evidence = throughout if _one_way(throughout) else at_rises
            if len(set(evidence)) >= enough:
                return name
        return None


def _one_way(pairs: Sequence[tuple[str, str]]) -> bool:
    """Returns whether the pairs all go up, or all go down. A pair with one empty value says nothing."""
    directions = {_compare(one, other) for one, other in pairs if bool(one) == bool(other)}
    return directions in ({1}, {-1})


def _compare(one: str, other: str) -> int:
    """Returns 1 if the first is greater, and -1 if it is less. Text that collations order differently is equal."""
    first, second = as_number(one), as_number(other)
    if first is not None and second is not None:
        return (first > second) - (first < second)
    keys = [(one, other), (one.casefold(), other.casefold())]
    keys.append((re.sub(r"\W", "", one).casefold(), re.sub(r"\W", "", other).casefold()))
    directions = {(left > right) - (left < right) for left, right in keys}
    return directions.pop() if len(directions) == 1 else 0
