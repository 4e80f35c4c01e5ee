"""Scores runs under the likeliest reading of the grades, and their differences under the others too."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from searchproof.analysis.clicks import Grades
from searchproof.proofs.eval.estimated.gaps import Rankings
from searchproof.proofs.eval.estimated.readings import Reading
from searchproof.proofs.eval.measures.formulas import Measure
from searchproof.proofs.eval.measures.ranks import Floats, JudgedRanks, positions_in_groups
from searchproof.proofs.eval.measures.scoring import Scorer


@dataclass(frozen=True, kw_only=True)
class EstimatedScorer(Scorer):
    readings: Sequence[Reading]  # the likeliest first
    rankings: Mapping[str, Rankings]  # by the run's name

    has_estimates: ClassVar[bool] = True

    def values(self, measure: Measure, run: str) -> Floats:
        return self._values(measure, self.readings[0], self._likeliest, self.rankings[run])

    def extremes(self, measure: Measure, run: str, baseline: str, sign: int) -> Iterator[Floats]:
        after, before = self.rankings[run], self.rankings[baseline]

        def gains(query: str, doc: str) -> int:
            """Returns 1 if the run has the hit higher than the baseline does, and -1 if lower."""
            lists = (side.get(query, ()) for side in (before, after))
            was, now = (hits.index(doc) if doc in hits else np.inf for hits in lists)
            return (was > now) - (was < now)

        def worth(reading: Reading, query: str, doc: str) -> float:
            return {sign: reading.highest, 0: reading.usual, -sign: 0.0}[gains(query, doc)]

        for reading in self.readings[1:] or self.readings:
            grades = self._filled(reading, [before, after], partial(worth, reading))
            yield self._values(measure, reading, grades, after) - self._values(measure, reading, grades, before)

    def _perfect(self, measure: Measure) -> Floats | float:
        ideal = self._ideal(self._likeliest)
        return np.inf if measure.is_count else _as_read(measure, self.readings[0]).of(ideal, ideal)

    @cached_property
    def _likeliest(self) -> Grades:
        return self._filled(self.readings[0], list(self.rankings.values()), lambda *_: self.readings[0].usual)

    def _filled(self, reading: Reading, sides: Sequence[Rankings], unknown: Callable[[str, str], float]) -> Grades:
        filled = {query: dict(reading.grades.get(query, {})) for query in self.queries}
        for query, own in filled.items():
            own |= {doc: unknown(query, doc) for side in sides for doc in side.get(query, ()) if doc not in own}
        return filled

    def _values(self, measure: Measure, reading: Reading, grades: Grades, rankings: Rankings) -> Floats:
        run = _ranks([[grades[query][doc] for doc in rankings.get(query, ())] for query in self.queries])
        if measure.params.get("judged_only") or not measure.family.quality:
            graded = [doc in reading.grades.get(query, ()) for query in self.queries for doc in rankings.get(query, ())]
            run = run.where(np.array(graded, np.bool_))
        return _as_read(measure, reading).of(run, self._ideal(grades))

    def _ideal(self, grades: Grades) -> JudgedRanks:
        return _ranks([sorted(grades[query].values(), reverse=True) for query in self.queries])


def _ranks(grades: Sequence[Sequence[float]]) -> JudgedRanks:
    lengths = np.array(list(map(len, grades)), np.int64)
    query = np.repeat(np.arange(len(grades)), lengths)
    flat = np.array([grade for own in grades for grade in own], np.float64)
    return JudgedRanks(query, positions_in_groups(query) + 1, flat, lengths)


def _as_read(measure: Measure, reading: Reading) -> Measure:
    """A measure's usual threshold of 1 is meant for whole grades."""
    threshold = {"rel": reading.relevant} if measure.params.get("rel") == 1 else {}
    return replace(measure, params={**measure.params, **threshold, "attention": reading.attention})
