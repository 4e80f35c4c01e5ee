"""Detects the language of a text, and loads the rules for how people type it."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct

from searchproof.core.words import words
from searchproof.proofs.recall.cases.perturb.rules import Rule, read_rules

_BY_SCRIPT = {"GURMUKHI": "gurmukhi", "ARABIC": "arabic", "CJK": "chinese"}
_TEXTS_READ = 500


class Language(Struct, frozen=True):
    before: list[str] = []  # polite or chatty padding
    after: list[str] = []
    plain: list[Rule] = []  # what anyone who types it from memory leaves out
    rules: dict[str, list[Rule]] = {}  # by behaviour
    pronunciations: dict[str, str] = {}  # the words that an English recogniser would write, and how each sounds


def main_script(text: str) -> str:
    """Returns Unicode's name for the script of most of the letters. Any kana makes the text Japanese."""
    if text.isascii():
        return "LATIN" if any(map(str.isalpha, text)) else ""
    scripts = Counter(unicodedata.name(character, "").partition(" ")[0] for character in text if character.isalpha())
    if scripts.keys() & {"HIRAGANA", "KATAKANA"}:
        return "HIRAGANA"
    return max(scripts, key=scripts.__getitem__, default="")


def latin_language(texts: Sequence[str]) -> str:
    """Returns the language of a corpus's Latin text. "aa" is common in romanised Gurmukhi and rare in English."""
    sampled = [word for text in texts[:: max(1, len(texts) // _TEXTS_READ)] for word in words(text[:1000])]
    latin = [word for word in sampled if word.isascii()]
    return "gurmukhi-roman" if sum("aa" in word for word in latin) > len(latin) / 10 else "english"


def language_of(text: str, latin: str) -> Language:
    script = main_script(text)
    return _language(latin if script == "LATIN" else _BY_SCRIPT.get(script))


@cache
def _language(name: str | None) -> Language:
    return read_rules(Path(__file__).with_name("languages") / f"{name}.toml", Language) if name else Language()
