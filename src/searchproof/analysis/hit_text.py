"""How the text that a hit carries differs from its row's."""

import html
import re
from collections.abc import Set
from contextlib import suppress
from enum import StrEnum

from searchproof.analysis.corpus import CorpusIndex, words_key
from searchproof.core.words import phrase, words

_HIGHLIGHT = re.compile(r"</?(?:em|b|i|u|mark|strong|span|hi|hl|font)\b[^<>]*>|\*\*|__/?\w+-highlight__|[\x02\x03]")
_ELLIPSIS = re.compile(r"…|\.{3}")


class TextDifference(StrEnum):
    SNIPPET = "snippet"  # parts of the row, and marked or placed as a snippet is
    CUT_SHORT = "cut-short"  # the row's start, with nothing to say that more follows
    MIS_DECODED = "mis-decoded"
    ANOTHER_ROW = "another-row"
    LONGER = "longer"  # all of the row, and more
    OTHER = "other-words"


def difference(text: str, row: int, index: CorpusIndex) -> TextDifference | None:
    """Returns None if the text has the row's words. Case, punctuation and highlighting are no difference."""
    true = index.texts[row]
    plain = without_marks(text)
    if index.keys[row] in (words_key(text), words_key(plain)):
        return None
    found, whole = phrase(plain), phrase(without_marks(true))
    if found == whole:
        return None
    if index.has_words(words_key(plain)) and found not in whole:
        return TextDifference.ANOTHER_ROW
    if _is_mis_decoded(text, true):
        return TextDifference.MIS_DECODED
    if all(phrase(piece) in whole for piece in _ELLIPSIS.split(plain)):
        is_marked = _ELLIPSIS.search(text) or _HIGHLIGHT.search(text)
        return TextDifference.CUT_SHORT if whole.startswith(found) and not is_marked else TextDifference.SNIPPET
    return TextDifference.LONGER if whole in found else TextDifference.OTHER


def without_marks(text: str) -> str:
    return html.unescape(_HIGHLIGHT.sub("", text))


def _is_mis_decoded(text: str, true: str) -> bool:
    if true.isascii():
        return False
    for encoding in ("latin-1", "cp1252"):
        with suppress(UnicodeError):
            if phrase(true.encode().decode(encoding, errors="replace")) == phrase(text):
                return True
    lost = "\ufffd" in text or text.count("?") > true.count("?")
    return lost and phrase(_ascii_only(text)) == phrase(_ascii_only(true))


def _ascii_only(text: str) -> str:
    return text.encode("ascii", errors="replace").decode()


def foreign_words(snippet: str, held: Set[str], letters: str) -> list[str]:
    """Returns the words of a snippet that its row lacks. `held` are the row's words, and `letters` those joined.

    A snippet may be cut inside a word at either end of a fragment. A word that is marked was not cut.
    """
    foreign = []
    for fragment in _ELLIPSIS.split(snippet):
        own = words(without_marks(fragment))
        marks = [mark.span() for mark in _HIGHLIGHT.finditer(fragment)]
        starts_marked = bool(marks) and not words(fragment[: marks[0][0]])
        ends_marked = bool(marks) and not words(fragment[marks[-1][1] :])
        lacking = [(place, word) for place, word in enumerate(own) if word not in held]
        if lacking and not (starts_marked or ends_marked) and "".join(own) in letters:
            continue  # cut at an end, or marked inside a word by signs that are not known here
        for place, word in lacking:
            is_an_end = not place and not starts_marked and any(whole.endswith(word) for whole in held)
            is_a_start = place == len(own) - 1 and not ends_marked and any(whole.startswith(word) for whole in held)
            foreign += [] if is_an_end or is_a_start else [word]
    return foreign
