"""The changes that are made to one word. Each returns the word as someone else might type it, or None.

Typo tolerance would rescue any change of one letter, and so hide a lost stemmer. The changes are therefore larger
wherever the corpus allows it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, islice, pairwise, permutations
from typing import TypeAlias

from rapidfuzz.distance import Levenshtein, Prefix

from searchproof.core.rng import SeededRng
from searchproof.core.words import STEM, graphemes, is_unspaced, lower, without_accents

WordChange: TypeAlias = Callable[[str], str | None]

_INFLECTED = re.compile(r"([a-z]*[aeiou][a-z]*[^aeiouyw])(ing|ed)")
_BARE = re.compile(r"[a-z]*[aeiou][a-z]*(?:[dkmpt]|[cs]h)")
_LONG_WORD = 7  # letters
_STEMMED_OFF = "sedy"  # without such a last letter, a stemmer would find the word
_NOT_A_PREFIX = re.compile(r"[a-z]?(ing|ings|ed|es|ers?|ies|ions?|ations?|ments?|ness|able|ive|ful|ly|al|ic|ity|ize)")
_FEWEST_STEMS = 10  # that share two endings, for those to be endings of the language


def other_case(word: str) -> str | None:
    """Changes every letter. It leaves alone a word whose capitals are not the same in every language."""
    changed = lower(word) if word.isupper() else word.upper()
    is_plain = word.isascii() or (changed.lower() == word.lower() and not set("iIıİ").intersection(word))
    return changed if changed != word and is_plain and word.isalpha() else None


def accents_dropped(word: str) -> str | None:
    return bare if (bare := without_accents(word)) != word else None


def accents_dropped_clearly(word: str) -> str | None:
    """For a word with several accents, or one that is too short for a typo to be forgiven."""
    bare = accents_dropped(word)
    return bare if bare and (len(bare) < 5 or Levenshtein.distance(word, bare) > 1) else None


def with_a_typo(word: str) -> str | None:
    """Drops or replaces one letter in the middle, where neither a stemmer nor a prefix search would forgive it."""
    letters, rng = graphemes(word), SeededRng(word, "typo")
    if len(letters) < (6 if word.isascii() else 5) or any(map(str.isdigit, word)):
        return None
    place = 1 + rng.below(len(letters) - 3)
    others = [letter for letter in letters[1:] if letter != letters[place]]
    letters[place] = rng.choice(others) if others and rng.random() < 0.5 else ""
    return "".join(letters)


def start_only(word: str) -> str | None:
    """Leaves out three letters or more, which are not just an ending."""
    letters = graphemes(word)
    kept = max(4 if word.isascii() else 3, (len(letters) + 1) // 2)
    if (
        len(letters) - kept < 3
        or any(map(str.isdigit, word))
        or _NOT_A_PREFIX.fullmatch(lower("".join(letters[kept:])))
    ):
        return None
    return "".join(letters[:kept])


def nearly_whole(word: str) -> str | None:
    """Leaves out only the last letter, as someone who is still typing does. What is left is past any stem."""
    letters = graphemes(word)
    is_fit = len(letters) >= _LONG_WORD and word.isalpha() and lower(letters[-1]) not in _STEMMED_OFF
    return "".join(letters[:-1]) if is_fit else None


def in_brackets(word: str) -> str | None:
    return f"({word}),"


def inside_of(run: str) -> str | None:
    """Returns a few characters from the middle of a clause, in a script without spaces."""
    if not is_unspaced(run) or len(letters := graphemes(run)) < 4:
        return None
    size = min(len(letters) - 2, 4)
    start = 1 + SeededRng(run, "inside").below(len(letters) - size - 1)
    return "".join(letters[start : start + size])


def other_endings(vocabulary: Sequence[str]) -> list[WordChange]:
    """Returns the ways to give a word another ending, the surest first. For English they are known.

    For any other language they are the pairs of endings that most stems of the corpus have both of.
    """
    swaps = _common_endings(vocabulary)
    is_english = (
        any("ing" in swap for swap in swaps) if swaps else sum(map(str.isascii, vocabulary)) > 0.9 * len(vocabulary)
    )
    if is_english:
        return [
            _other_tense,
            _with_ing,
            lambda word: f"{word}ing" if word.isalpha() and len(word) > 3 and word[-1] not in "sy" else None,
        ]

    def swapped(word: str) -> str | None:
        endings = (
            (old, new)
            for old, new in swaps
            if word.endswith(old) and not word.endswith(new) and len(word) - len(old) >= STEM
        )
        return next((word.removesuffix(old) + new for old, new in endings), None)

    return [swapped]


def _other_tense(word: str) -> str | None:
    match = _INFLECTED.fullmatch(word.lower())
    if match is None or len(match[1]) < STEM or word.lower().endswith("thing"):
        return None
    return word[: len(match[1])] + ("ed" if match[2] == "ing" else "ing")


def _with_ing(word: str) -> str | None:
    return f"{word}ing" if len(word) > 3 and _BARE.fullmatch(word.lower()) and not word.lower().endswith("ed") else None


def _common_endings(vocabulary: Sequence[str]) -> list[tuple[str, str]]:
    """The words are sorted, so a word shares no longer a stem with any other than with its neighbours."""
    words = [
        word for word in vocabulary if (word.isalpha() or not any(map(str.isdigit, word))) and not is_unspaced(word)
    ]
    shared = [0, *map(Prefix.similarity, words, words[1:]), 0]
    endings = defaultdict(list)
    for word, longest in zip(words, map(max, pairwise(shared)), strict=False):
        for size in range(max(STEM, len(word) - 3), longest + 1):
            endings[word[:size]].append(word[size:])
    stems = Counter(chain.from_iterable(permutations(own[:12], 2) for own in endings.values() if len(own) > 1))
    common = sorted((swap for swap, times in stems.items() if times >= _FEWEST_STEMS), key=lambda swap: -stems[swap])
    clear = ((old, new) for old, new in common if new and old[:1] != new[:1] and Levenshtein.distance(old, new) > 1)
    return list(islice(clear, 8))
