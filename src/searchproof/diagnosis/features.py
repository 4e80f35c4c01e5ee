"""The features of a text that an analyser can get wrong: scripts, kinds of character, words and characters."""

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

import regex

from searchproof.core.words import words

# Among classes that explain something equally well, the earlier is named.
_CLASSES = {
    name: regex.compile(pattern)
    for name, pattern in {
        "an apostrophe": r"['’ʼ]",
        "an accent": r"(?V1)[\p{Latin}\p{Greek}\p{Cyrillic}]\p{M}|[[\p{Latin}\p{Greek}\p{Cyrillic}]&&\p{dt=Canonical}]",
        "a hyphen": r"\w[-‐‑]\w",
        "a digit": r"\d",
        "a capital letter": r"\p{Lu}",
        "an emoji": r"\p{Extended_Pictographic}",
        "a quotation mark": r'["“”«»]',
        "a bracket": r"[][(){}]",
        "punctuation": r"\p{P}",
        "a combining mark": r"\p{M}",
        "a non-ASCII character": r"[^\x00-\x7f]",
    }.items()
}
_USUAL_NAMES = {"hyphen-minus": "hyphen", "solidus": "slash", "reverse solidus": "backslash", "low line": "underscore"}
_SCRIPT_ORDER, _WORD_ORDER, _CHARACTER_ORDER = 2, 21, 23

FeatureKind = Literal["value", "class", "rule", "word", "replaced", "character"]


class Feature(NamedTuple):
    """Something that a case has or lacks. Among features that explain failures equally well, the first is named."""

    order: int
    kind: FeatureKind
    value: str
    field: str = ""  # the argument that has it, where a case has several

    def phrases(self) -> tuple[str, str]:
        """Returns what is said of one case that has it, and of several."""
        if self.kind == "value":
            return f"is {self.value}", f"are {self.value}"
        if self.kind == "rule":
            return f'was changed by the rule "{self.value}"', f'were changed by the rule "{self.value}"'
        if self.kind == "replaced":
            return f'was typed without its word "{self.value}"', f'were typed without their word "{self.value}"'
        what = self.value if self.kind == "class" else f'the {self.kind} "{self.value}"'
        if self.kind == "character":
            what += f" (U+{ord(self.value):04X})"
        return f"contains {what}", f"contain {what}"

    def is_in(self, text: str) -> bool:
        """Returns whether the text has this feature. It is quicker than listing all the text's features."""
        if self.kind == "word":
            return self.value in words(text)
        if self.kind == "character":
            return self.value in text
        if self.value in _CLASSES:
            return _CLASSES[self.value].search(text) is not None
        return self.value in map(_script_of, set(text))


def classes_in(text: str, field: str = "") -> set[Feature]:
    """Returns the scripts and the kinds of character in a text."""
    kinds = [(order, name) for order, (name, pattern) in enumerate(_CLASSES.items()) if pattern.search(text)]
    scripts = [(_SCRIPT_ORDER, script) for script in set(map(_script_of, set(text))) if script]
    return {Feature(order, "class", name, field) for order, name in kinds + scripts}


def what_all_have(words: Sequence[str]) -> str:
    """Returns a further sentence on the kind of character that several words share, or nothing."""
    shared = set.intersection(*(classes_in(word) for word in words))
    kinds = sorted(feature for feature in shared if not feature.value.endswith("script"))
    return f" Each has {kinds[0].value}." if kinds and len(words) > 1 else ""


def words_in(text: str, field: str = "") -> set[Feature]:
    return {Feature(_WORD_ORDER, "word", word, field) for word in words(text)}


def characters_in(text: str) -> set[Feature]:
    return {Feature(_CHARACTER_ORDER, "character", character) for character in set(text) if not character.isspace()}


def character_name(character: str) -> str:
    """Returns a name such as `a hyphen (-)`."""
    name = unicodedata.name(character, "character").lower()
    name = _USUAL_NAMES.get(name, name)
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name} ({character})"


@cache
def _script_of(character: str) -> str:
    """Returns a name such as `Arabic script`, or nothing for a character that is not a letter."""
    name = unicodedata.name(character, "").partition(" ")[0] if character.isalpha() else ""
    if not name:
        return ""
    return "Chinese script" if name == "CJK" else f"{name.title()} script"
