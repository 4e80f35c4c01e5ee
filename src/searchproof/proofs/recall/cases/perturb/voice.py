"""What a speech recogniser writes: its own language's words, with the gaps in other places."""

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


def misheard(typed: Sequence[str], heard: Mapping[str, str], rng: SeededRng) -> list[str]:
    """Most words become the one or two English words that sound most like them."""
    return [each for word in typed for each in (_nearest(word, heard) if rng.random() < _MISHEARD else [word])]


def regapped(typed: Sequence[str], rng: SeededRng) -> list[str]:
    """One long word heard as two, or two short ones as one."""
    now = list(typed)
    sizes = [0 if is_unspaced(word) else len(graphemes(word)) for word in now]
    long, short = (7, 3) if all(map(str.isascii, now)) else (4, 2)  # a cluster there is about a syllable
    splits = [(n, True) for n, size in enumerate(sizes) if size >= long]
    joins = [(n, False) for n in range(len(now) - 1) if 0 < sizes[n] <= short and 0 < sizes[n + 1] <= short + 1]
    if not splits + joins:
        return now
    n, split = rng.choice(splits + joins)
    if split:
        clusters, middle = graphemes(now[n]), sizes[n] // 2
        return [*now[:n], "".join(clusters[:middle]), "".join(clusters[middle:]), *now[n + 1 :]]
    return [*now[:n], now[n] + now[n + 1], *now[n + 2 :]]


def _nearest(word: str, heard: Mapping[str, str]) -> list[str]:
    sound = word
    for old, new in _SOUNDS:
        sound = re.sub(old, new, sound)
    ways = [[sound]] + [[sound[:cut], sound[cut:]] for cut in range(2, len(sound) - 1)]
    best, lowest = [word], float(len(sound) // 3 + 1)
    for parts in ways:
        matches = [process.extractOne(part, heard, scorer=Levenshtein.distance) for part in parts]
        cost = sum(match[1] for match in matches if match) + 0.5 * (len(parts) - 1)
        if cost < lowest:
            best, lowest = [str(match[2]) for match in matches if match], cost
    return best
