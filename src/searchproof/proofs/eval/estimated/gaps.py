"""Which hits need a grader: those that differ between the sides, and have no grade that both can be held to."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from searchproof.analysis.clicks import Grades

Rankings: TypeAlias = Mapping[str, Sequence[str]]  # by query; one that erred is left out


class Gap(NamedTuple):
    query: str
    doc: str
    weight: float  # its traffic, by how much more attention it gets on one side than on another
    is_own: bool = False  # some side lacks it


def differing_hits(sides: Sequence[Rankings], traffic: Mapping[str, float], *, every_hit: bool = False) -> list[Gap]:
    """Returns the hits whose places differ, the weightiest first."""
    found = []
    for query, searches in traffic.items():
        attention = [_attention(side[query]) for side in sides if query in side]
        for doc in {doc: None for side in attention for doc in side}:
            own = [side.get(doc, 0.0) for side in attention]
            if spread := max(own) - (0 if every_hit else min(own)):
                found.append(Gap(query, doc, searches * spread, is_own=not min(own)))
    return sorted(found, key=lambda gap: -gap.weight)


def to_grade(differing: Iterable[Gap], known: Grades) -> list[Gap]:
    """If one side's own hit has no grade, the other's are graded too. Two sources may not agree on what is good."""
    differing = list(differing)
    ungraded = {(gap.query, gap.doc): gap for gap in differing if gap.doc not in known.get(gap.query, ())}
    mixed = {gap.query for gap in ungraded.values() if gap.is_own}
    return [gap for gap in differing if (gap.query, gap.doc) in ungraded or (gap.is_own and gap.query in mixed)]


def _attention(ranking: Sequence[str]) -> dict[str, float]:
    return {doc: 1 / math.log2(rank + 1) for rank, doc in enumerate(ranking, 1)}
