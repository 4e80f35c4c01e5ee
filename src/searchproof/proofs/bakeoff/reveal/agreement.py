"""Measures how far two judges agree, beyond what chance would give them."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations

from searchproof.proofs.bakeoff.store.records import JudgeScores
from searchproof.runner.models.grades import TOP_GRADE


@dataclass(frozen=True)
class Agreement:
    judges: tuple[str, str]
    lists: int  # that both scored
    same_grade: float
    kappa: float | None
    kappa_yes_no: float | None  # fairer when one judge knows only 0 and 1


def cohens_kappa(first: Sequence[Hashable], second: Sequence[Hashable]) -> float | None:
    """Returns Cohen's kappa, or None if both judges gave one and the same label to everything."""
    n, seconds = len(first), Counter(second)
    by_chance = sum(times * seconds[label] for label, times in Counter(first).items())
    agreed = sum(one == other for one, other in zip(first, second, strict=True))
    return None if by_chance == n * n else (n * agreed - by_chance) / (n * n - by_chance)


def agreements(judges: Sequence[JudgeScores]) -> list[Agreement]:
    """Returns the agreement of each pair of judges with lists in common. Scores are rounded to the four grades."""
    found = []
    for one, other in combinations(judges, 2):
        ones_grades, others_grades = _grades(one), _grades(other)
        shared = [cell for cell in ones_grades if cell in others_grades]
        if not shared:
            continue
        first = [ones_grades[cell] for cell in shared]
        second = [others_grades[cell] for cell in shared]
        agreement = Agreement(
            judges=(one.judge, other.judge),
            lists=len(shared),
            same_grade=sum(a == b for a, b in zip(first, second, strict=True)) / len(shared),
            kappa=cohens_kappa(first, second),
            kappa_yes_no=cohens_kappa(_yes_or_no(first), _yes_or_no(second)),
        )
        found.append(agreement)
    return found


def _yes_or_no(grades: Sequence[int]) -> list[bool]:
    return [grade > TOP_GRADE / 2 for grade in grades]


def _grades(judge: JudgeScores) -> dict[tuple[str, str], int]:
    return {
        (query, pack): round(score * TOP_GRADE) for query, row in judge.scores.items() for pack, score in row.items()
    }
