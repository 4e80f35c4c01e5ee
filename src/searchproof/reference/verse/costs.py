"""What each slip costs: about minus the logarithm of its chance, so costs add up as chances multiply.

They describe letters, keyboards and ears in general. None names a word.
"""

import re
from itertools import permutations

import numpy as np

# Letters
WRONG_LETTER = 6.0
NEIGHBOURING_KEY = 3.6
SWAPPED_PAIR = 3.4
# Words
SPLIT_WORD = 2.2  # a space typed inside a word
DROPPED_WORD = 4.0
STRAY_WORD = 2.5  # on top of how surprising the word itself is
STRAY_LETTER = 0.8  # the share of its letters' surprise that a stray word bears
JUMP = 3.0  # to any other word of the row, in any of its fields
LATE_START = 2.5
EARLY_END = 1.5
# Rows
UNQUOTED = 10.0  # times the share of its words that the query has nothing like, in any order
FEWER_GRAMS = 0.04  # times the n-gram score by which it trails the best candidate
ROW_LENGTH = 0.7  # times its logarithm: a longer row offers more to match by chance

_SOUND_ALIKE = {
    "aeiouy": 2.6,
    "bp dt gk gj cs bv bw fp fv mn dr lr sz sj xk xs uw ow uv jy": 3.0,
    "ae ao au": 2.0,
    "ei ou ey": 1.5,
    "iy ck kq jz": 0.8,
    "vw": 0.5,
}
# Two letters for one sound, either way round.
_SAME_SOUND = {"ee=i oo=u ph=f": 0.3, "ai=e au=o": 0.7, "ai=a ee=y ea=i ie=i ay=e ou=o ou=u ai=y ks=x rr=d": 1.4}
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")

# A letter that only one side has. Each rule is a pattern, the cost if the letter was left out of the query, and the
# cost if it was added. The cheapest rule that matches a letter holds.
_LONE_LETTER = (
    (".", 4.2, 5.0),
    (" ", 1.8, 0.0),
    ("(?<=[aeiou])[hr]", 2.6, 2.8),
    ("(?<=[aeiou])[nm](?![aeiou])", 2.2, 3.0),  # a nasal vowel
    ("[wv]", 3.5, 3.0),
    ("[aeiouyاوي]", 1.6, 2.2),
    ("(?<=[aeiou])y|y(?=[aeiou])|e(?= )", 1.4, 1.2),  # a glide, or a silent e
    ("(?<=[bcdgjkprst])h", 1.0, 1.4),  # an aspirate
    ("(?<=[^aeiou ])a(?=[^aeiou ])|ا", 0.9, 1.6),  # the vowel that many scripts do not write
    (r"(?<=(.))\1", 0.3, 1.0),  # a doubled letter
)
_LONE = [(re.compile(pattern), left_out, added) for pattern, left_out, added in _LONE_LETTER]


def _substitutions() -> np.ndarray:
    """By the code of the letter typed and of the letter meant. Code 127 stands for all beyond ASCII."""
    table = np.full((128, 128), WRONG_LETTER)
    keys = {key: (row, column + row / 2) for row, line in enumerate(_KEYBOARD) for column, key in enumerate(line)}
    for (one, (y1, x1)), (other, (y2, x2)) in permutations(keys.items(), 2):
        if abs(y1 - y2) <= 1 and abs(x1 - x2) <= 1:
            table[ord(one), ord(other)] = NEIGHBOURING_KEY
    for groups, cost in _SOUND_ALIKE.items():
        for one, other in (pair for group in groups.split() for pair in permutations(group, 2)):
            table[ord(one), ord(other)] = min(cost, table[ord(one), ord(other)])
    table[:, ord(" ")] = 2 * WRONG_LETTER
    return table


def _respellings() -> dict[str, list[tuple[str, float]]]:
    """By what was typed: what may have been meant, and the cost."""
    meant: dict[str, list[tuple[str, float]]] = {}
    for pairs, cost in _SAME_SOUND.items():
        for one, other in (way for pair in pairs.split() for way in permutations(pair.split("="))):
            meant.setdefault(one, []).append((other, cost))
    return meant


SUBSTITUTION, RESPELLINGS = _substitutions(), _respellings()


def lone_letters(word: str) -> tuple[list[float], list[float]]:
    """For each letter of a word and the space after it: the cost of leaving it out, and of adding it."""
    text = word + " "
    left_out, added = [np.inf] * len(text), [np.inf] * len(text)
    for pattern, if_left_out, if_added in _LONE:
        for match in pattern.finditer(text):
            at = match.start()
            left_out[at], added[at] = min(left_out[at], if_left_out), min(added[at], if_added)
    return left_out, added
