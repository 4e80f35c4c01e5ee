"""Kinds of character that an analyser can get wrong, named as a finding would name them."""

import unicodedata
from functools import cache

import regex

# Among classes that explain something equally well, the earlier is named.
CLASSES = {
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


@cache
def script_of(character: str) -> str:
    """`Arabic script`, or nothing for a character that is not a letter."""
    name = unicodedata.name(character, "").partition(" ")[0] if character.isalpha() else ""
    return name and f"{'Chinese' if name == 'CJK' else name.title()} script"
