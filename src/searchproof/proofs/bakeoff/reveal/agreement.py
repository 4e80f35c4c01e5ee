"""How far two judges agree, beyond what chance would give them."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations

from searchproof.proofs.bakeoff.judges.session import TOP_GRADE
from searchproof.proofs.bakeoff.store.records import Scores


@dataclass(frozen=True)
class Agreement:
    judges: tuple[str, str]
    lists: int  # that both scored
    same_grade: float
    kappa: float | None
    kappa_yes_no: float | None  # fairer when one judge knows only 0 and 1


def cohens_kappa(first: Sequence[Hashable], second: Sequence[Hashable]) -> float | None:
    """None when both gave one and the same label throughout, which shows nothing."""
    n, seconds = len(first), Counter(second)
    by_chance = sum(times * seconds[label] for label, times in Counter(first).items())
    agreed = sum(one == other for one, other in zip(first, second, strict=True))
    return None if by_chance == n * n else (n * agreed - by_chance) / (n * n - by_chance)


def agreements(judges: Sequence[Scores]) -> list[Agreement]:
    """For each pair of judges with lists in common, on their scores rounded to the four grades."""
    found = []
    for one, other in combinations(judges, 2):
        grades = _grades(one), _grades(other)
        if shared := [cell for cell in grades[0] if cell in grades[1]]:
            first, second = ([each[cell] for cell in shared] for each in grades)
            same = sum(a == b for a, b in zip(first, second, strict=True)) / len(shared)
            yes_no = ([grade > TOP_GRADE / 2 for grade in each] for each in (first, second))
            kappas = cohens_kappa(first, second), cohens_kappa(*yes_no)
            found.append(Agreement((one.judge, other.judge), len(shared), same, *kappas))
    return found


def _grades(judge: Scores) -> dict[tuple[str, str], int]:
    return {
        (query, pack): round(score * TOP_GRADE) for query, row in judge.scores.items() for pack, score in row.items()
    }
