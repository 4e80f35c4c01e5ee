"""Puts what is known and what a grader gave on one scale, once for each plausible reading of the clicks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from searchproof.analysis.clicks import ClickModel, Grades
from searchproof.proofs.eval.estimated.gaps import Gap

ENOUGH_TO_COMPARE = 20  # hits that have both a grader's grade and another
_AMONG_THE_BEST = 90  # percentile; hits that were never shown are taken to be no better than this, on average


@dataclass(frozen=True)
class Reading:
    grades: Grades
    usual: float  # what a hit with no grade is taken for
    highest: float  # what such hits could be worth at best; at worst it is 0
    relevant: float  # the lowest grade that measures such as P@10 count
    attention: Sequence[float] = ()


def of_clicks(model: ClickModel, asked: Collection[Gap], given: Grades) -> list[Reading]:
    """Returns the likeliest reading, and then those at the ends of the range. `asked` are what the grader was due."""
    readings = []
    for power in (model.powers.likely, model.powers.low, model.powers.high):
        known = model.grades(power)
        values = _values(known)
        usual = float(values.mean())
        highest = max(float(np.percentile(values, _AMONG_THE_BEST)), 2 * usual)
        grades = _merged(known, asked, _as_clicks(given, known, highest))
        readings.append(Reading(grades, usual, highest, usual, tuple(model.attention(power).tolist())))
    return readings


def of_judgments(known: Grades, asked: Collection[Gap], given: Grades) -> list[Reading]:
    """A grader's 1 stands for the judgments' highest grade."""
    top = max(1.0, float(_values(known).max(initial=0)))
    usual = top * float(_values(given).mean()) if given else 0.0
    return [Reading(_merged(known, asked, _scaled(given, 0, top)), usual, top, 1 if known else 0.5)]


def overlap(known: Grades, given: Grades) -> NDArray[np.float64]:
    """Returns a row for each hit that has both grades: the known one, and the grader's."""
    both = [
        (known[query][doc], grade)
        for query, own in given.items()
        for doc, grade in own.items()
        if doc in known.get(query, ())
    ]
    return np.array(both, np.float64).reshape(-1, 2)


def _as_clicks(given: Grades, known: Grades, highest: float) -> Grades:
    """The grader's grades get the mean and the spread that clicks have, on the hits that have both."""
    clicks, grades = overlap(known, given).T
    if len(grades) < ENOUGH_TO_COMPARE or not grades.std():
        return _scaled(given, 0, highest)
    slope = float(clicks.std() / grades.std())
    return _scaled(given, float(clicks.mean() - slope * grades.mean()), slope)


def _scaled(grades: Grades, offset: float, slope: float) -> Grades:
    return {query: {doc: max(0, offset + slope * grade) for doc, grade in own.items()} for query, own in grades.items()}


def _merged(known: Grades, asked: Collection[Gap], given: Grades) -> Grades:
    """A hit that the grader was due has its grade or none, since its rivals have theirs from the grader."""
    merged = {query: dict(own) for query, own in known.items()}
    for gap in asked:
        own = merged.setdefault(gap.query, {})
        own.pop(gap.doc, None)
        if gap.doc in given.get(gap.query, ()):
            own[gap.doc] = given[gap.query][gap.doc]
    return merged


def _values(grades: Grades) -> NDArray[np.float64]:
    return np.array([grade for own in grades.values() for grade in own.values()], np.float64)
