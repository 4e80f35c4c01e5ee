"""Keeps users' text out of engines' query languages."""

import re

_LUCENE = re.compile(r"""[!-/:-@\[-^`{-~]|\b(?=(?:AND|OR|NOT)\b)""")
_OPERATORS = re.compile(r"""["＂*]|(?<!\w)[-－]""")


def lucene_words(text: str) -> str:
    """Text that a Lucene parser reads as plain words."""
    return _LUCENE.sub(r"\\\g<0>", text)


def lucene_term(text: str) -> str:
    """Text that a Lucene parser reads as one term."""
    return re.sub(r"\s", r"\\\g<0>", lucene_words(text)) or '""'


def without_operators(text: str) -> str:
    """For a search box with "phrases" and -exclusions, and no way to escape them. Neither sign is ever indexed."""
    return _OPERATORS.sub(" ", text)
