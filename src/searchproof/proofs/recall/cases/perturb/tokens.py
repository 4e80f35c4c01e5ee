"""Splits text into the words that someone would type, in lower case and without punctuation, and joins them again."""

import unicodedata
from collections.abc import Iterable

from searchproof.core.words import is_unspaced, word_spans

_JOINERS = ("'", "’", "\u200c", "\u200d")  # these lie inside what a typist thinks of as one word


def tokens(text: str) -> list[str]:
    text = unicodedata.normalize("NFC", text)
    spans: list[tuple[int, int]] = []
    for start, end in word_spans(text):
        if spans and text[spans[-1][1] : start] in _JOINERS:
            start = spans.pop()[0]
        spans.append((start, end))
    return [text[start:end].lower() for start, end in spans]


def joined(typed: Iterable[str]) -> str:
    """Joins the words with spaces, except between characters of a script that uses none."""
    text = ""
    for token in filter(None, typed):
        text += token if not text or (is_unspaced(token) and is_unspaced(text[-1])) else f" {token}"
    return text
