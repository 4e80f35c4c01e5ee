"""What the arguments of the changed cases have in common, and those of the unchanged ones mostly lack."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from searchproof.core.characters import CLASSES, script_of
from searchproof.core.report import Finding
from searchproof.core.stats import fisher_p_value
from searchproof.core.wording import count
from searchproof.core.words import words
from searchproof.proofs.contract.canonical import decode, shown
from searchproof.proofs.contract.cases import label

_CHANCE = 0.01  # of naming a trait when the changes fall at random
_LEAST_SHARE = 0.7  # of the changed cases
_LEAST_LIFT = 2
_SAMPLED = 1000  # changed cases, and as many others
_LONGEST = 200  # characters of an argument that are looked at
_MOST_IDS = 200


class _Trait(NamedTuple):
    """Among traits that fit equally well, the one that sorts first is named."""

    order: int
    claim: str


def shared_trait(suite: str, changed: Sequence[bytes], unchanged: Sequence[bytes]) -> Finding | None:
    """The trait that is least likely by Fisher's test, allowing for how many there were to choose from."""
    if len(changed) < 2 or not unchanged:
        return None
    some, others = (cases[:: math.ceil(len(cases) / _SAMPLED)] for cases in (changed, unchanged))
    inside, outside = (Counter(trait for case in cases for trait in _traits(case)) for cases in (some, others))
    fitting = [
        (fisher_p_value(times, len(some), times + outside[trait], len(some) + len(others)), trait)
        for trait, times in inside.items()
        if times / len(some) >= max(_LEAST_SHARE, _LEAST_LIFT * outside[trait] / len(others))
    ]
    if not fitting:
        return None
    chance, trait = min(fitting)
    if chance * sum(times >= inside[trait] for times in (inside + outside).values()) > _CHANCE:
        return None
    sampled = " in a sample" * (len(some) + len(others) < len(changed) + len(unchanged))
    return Finding(
        "shared-trait",
        f"{suite}: {trait.claim} in {inside[trait]:,} of {count(len(some), 'changed case')}{sampled}, "
        f"and in {outside[trait]:,} of the {len(others):,} others.",
        [f"{suite} {label(case)}" for case in some if trait in _traits(case)][:_MOST_IDS],
    )


def _traits(case: bytes) -> set[_Trait]:
    found = set[_Trait]()
    for name, value in decode(case).items():
        if isinstance(value, str):
            found.update(_of_text(name, value[:_LONGEST]))
        if not isinstance(value, list | dict):
            found.add(_Trait(0, f"{name} is {shown(value)}"))
    return found


def _of_text(name: str, text: str) -> Iterator[_Trait]:
    yield from (_Trait(1, f"{name} contains {script}") for script in set(map(script_of, text)) if script)
    for order, (kind, pattern) in enumerate(CLASSES.items(), 2):
        if pattern.search(text):
            yield _Trait(order, f"{name} contains {kind}")
    yield from (_Trait(100, f'{name} contains the word "{word}"') for word in words(text))
    yield from (_Trait(101, f"{name} is longer than {count(length, 'character')}") for length in range(len(text)))
