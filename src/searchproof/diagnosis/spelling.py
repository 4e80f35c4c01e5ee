"""How a typed word differs from the row's own. The names are those of the capabilities that would bridge the gap."""

from collections.abc import Iterable
from typing import NamedTuple

from rapidfuzz.distance import OSA, Prefix

from searchproof.core.words import lower, without_accents, words

DIFFERENCES = {
    "case": "case",
    "accents": "its accents",
    "punctuation": "punctuation",
    "model-numbers": "how a model number is split",
    "stemming": "its ending",
    "prefixes": "being only its start",
    "typos": "a typo",
}
ENDINGS = ("", "s", "es", "e", "ed", "d", "ing", "y", "ies", "ied", "er", "ers", "ly")
_SHORTEST_STEM = 3


class Respelling(NamedTuple):
    own: str  # as the row has it
    difference: str


def respelling(typed: str, row_words: Iterable[str]) -> Respelling | None:
    """Returns the row's word that was most likely meant, unless the row has the word just as it was typed."""
    own = list(dict.fromkeys(row_words))
    if typed in own:
        return None
    found = [Respelling(word, difference) for word in own if (difference := _difference(typed, word))]
    order = list(DIFFERENCES)
    return min(found, key=lambda near: (order.index(near.difference), OSA.distance(typed, near.own)), default=None)


def bridged_by(difference: str) -> list[str]:
    """Returns the capabilities that may have found a row in spite of this difference. "cable" starts "cables"."""
    return [difference, "prefixes"] if difference == "stemming" else [difference]


def in_the_case_of(model: str, word: str) -> str:
    return word.upper() if model.isupper() else word.capitalize() if model.istitle() else lower(word)


def _difference(typed: str, own: str) -> str | None:
    typed, own = lower(typed), lower(own)
    if typed == own:
        return "case"
    if without_accents(typed) == without_accents(own):
        return "accents"
    if words(typed) == words(own) != []:
        return "punctuation"
    if "".join(words(typed)) == "".join(words(own)) != "":
        return "model-numbers" if any(map(str.isdigit, own)) else "punctuation"
    shared = Prefix.similarity(typed, own)
    if shared >= _SHORTEST_STEM and any(
        typed[stem:] in ENDINGS and own[stem:] in ENDINGS for stem in range(max(_SHORTEST_STEM, shared - 1), shared + 1)
    ):
        return "stemming"
    if shared == len(typed) >= _SHORTEST_STEM and len(own) > shared + 1:
        return "prefixes"
    return "typos" if len(own) > _SHORTEST_STEM and OSA.distance(typed, own) <= 1 + len(own) // 8 else None
