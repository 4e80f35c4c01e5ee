"""Imitates a speech recogniser, which writes its own language's words and puts the gaps in other places."""

import re
from collections.abc import Mapping, Sequence

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from searchproof.core.rng import SeededRng
from searchproof.core.words import graphemes, is_unspaced

_SOUNDS = (
    ("ee", "i"),
    ("oo", "u"),
    ("ai", "e"),
    ("au", "o"),
    ("w", "v"),
    (r"(?<=[bdgjkprt]|c)h", ""),
    (r"(.)\1", r"\1"),
)
_MISHEARD = 0.7  # of the words for which something close is known


def misheard(typed: Sequence[str], pronunciations: Mapping[str, str], rng: SeededRng) -> list[str]:
    """Replaces most words with the one or two English words that sound most like them."""
    return [
        written
        for word in typed
        for written in (_nearest(word, pronunciations) if rng.random() < _MISHEARD else [word])
    ]


def resegment(typed: Sequence[str], rng: SeededRng) -> list[str]:
    """Splits one long word in two, or joins two short ones."""
    changed = list(typed)
    sizes = [0 if is_unspaced(word) else len(graphemes(word)) for word in changed]
    long, short = (7, 3) if all(map(str.isascii, changed)) else (4, 2)  # outside ASCII, a cluster is about a syllable
    splits = [(n, True) for n, size in enumerate(sizes) if size >= long]
    joins = [(n, False) for n in range(len(changed) - 1) if 0 < sizes[n] <= short and 0 < sizes[n + 1] <= short + 1]
    if not splits + joins:
        return changed
    n, split = rng.choice(splits + joins)
    if split:
        clusters, middle = graphemes(changed[n]), sizes[n] // 2
        return [*changed[:n], "".join(clusters[:middle]), "".join(clusters[middle:]), *changed[n + 1 :]]
    return [*changed[:n], changed[n] + changed[n + 1], *changed[n + 2 :]]


def _nearest(word: str, pronunciations: Mapping[str, str]) -> list[str]:
    sound = word
    for old, new in _SOUNDS:
        sound = re.sub(old, new, sound)
    splits = [[sound]] + [[sound[:at], sound[at:]] for at in range(2, len(sound) - 1)]
    best, lowest = [word], float(len(sound) // 3 + 1)
    for parts in splits:
        matches = [process.extractOne(part, pronunciations, scorer=Levenshtein.distance) for part in parts]
        cost = sum(match[1] for match in matches if match) + 0.5 * (len(parts) - 1)
        if cost < lowest:
            best, lowest = [str(match[2]) for match in matches if match], cost
    return best
