"""Where may a document's own text start and end in a passage? Only there can a chunker have cut an answer.

An application puts a frame around each chunk: a heading, a citation, tags. No frame is known by name. It is told from
the document's text in two ways: it is set off from the running text, or another passage has the same one.

A place counts the characters before it, without white space and with their case folded.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from typing import NamedTuple

import regex
from rapidfuzz.distance import Postfix, Prefix

LONGEST_FRAME = 500  # characters on each side; a summary of the document fits
COINCIDENCE = 7  # a frame's nearest characters, about a word, may be the same as those across the cut
_SHORTEST_SHARED = 4  # any two passages may start with "the", or end with "ed."

_BRACKETED = r"[\p{Ps}<][^\p{Ps}\p{Pe}<>\n]*(?:[\p{Pe}>]|\Z)"  # the context may have cut the last one short
_SET_OFF = regex.compile(rf"(?m)</?\w[^<>\n]*(?:>|\Z)|\A[^\s<>]*>|^(?:[ \t]*{_BRACKETED})+|(?:{_BRACKETED}[ \t]*)+$")
_FILE_NAME = r"\S+\.(?:md|txt|rst|html?|pdf)\b.*"
_OPENS_A_HEADING = re.compile(r"#+|.*\D:.*")  # its title follows, and may end at any word
_CLOSES_A_HEADING = re.compile(rf".*[|>\]]|\d+[.):]|{_FILE_NAME}")
_SENTENCE_END = re.compile(r"[.!?]$|[。।؟]")
# After running text, a label starts with "Source:", with a sign such as a dash, or with a file's name or a URL.
_LABEL = regex.compile(r"\p{L}+:(?://.*)?|[\p{S}\p{Pd}•·/]+|" + _FILE_NAME)


class Edges(NamedTuple):
    starts: frozenset[int]
    ends: frozenset[int]


def fold_case(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def edges_by_layout(text: str) -> Edges:
    """Returns where the running text breaks off, near either end. The text still has its capitals."""
    lines = _SET_OFF.sub("\n\n\\g<0>\n\n", text).splitlines()
    words = [fold_case(line).split() for line in lines]
    places = list(accumulate((sum(map(len, line)) for line in words), initial=0))
    size = places[-1]
    starts = {*places, *_after_a_heading(words)}
    # A line that starts in lower case carries on from the one above it, as in a text that is wrapped.
    ends = {place for place, line in zip(places, lines, strict=False) if not line.lstrip()[:1].islower()}
    ends |= {size, *(size - length for length in _lengths_of_a_label(words))}
    return Edges(
        frozenset(place for place in starts if place <= LONGEST_FRAME),
        frozenset(place for place in ends if size - place <= LONGEST_FRAME),
    )


def edges_by_likeness(key: str, others: Iterable[str]) -> Edges:
    """Returns where a passage parts from another that starts or ends alike. Each is given without white space."""
    starts, ends = set[int](), set[int]()
    opening, ending = key[:_SHORTEST_SHARED], key[-_SHORTEST_SHARED:]
    for other in others:
        if other == key:
            continue
        if other.startswith(opening):
            starts.update(_frame_lengths(Prefix.similarity(key, other)))
        if other.endswith(ending):
            ends.update(len(key) - length for length in _frame_lengths(Postfix.similarity(key, other)))
    return Edges(frozenset(starts), frozenset(ends))


def _frame_lengths(shared: int) -> range:
    return range(max(_SHORTEST_SHARED, shared - COINCIDENCE), min(shared, LONGEST_FRAME) + 1)


def _after_a_heading(lines: list[list[str]]) -> Iterator[int]:
    """A heading on the text's own line has a mark, such as a colon, and comes before any sentence has ended."""
    place = 0
    for words in lines:
        is_open = False
        for number, word in enumerate(words):
            place += len(word)
            if place > LONGEST_FRAME:
                return
            if not is_open and word.isalpha():  # most words have no mark to look at
                continue
            if _SENTENCE_END.search(word) and not (number == 0 and word[:-1].isdigit()):
                return
            closes = _CLOSES_A_HEADING.fullmatch(word)
            is_open = not closes and (is_open or bool(_OPENS_A_HEADING.fullmatch(word)))
            if closes or is_open:
                yield place


def _lengths_of_a_label(lines: list[list[str]]) -> Iterator[int]:
    """A label on the text's own line runs to the end, and no sentence ends in it, but at a number as in "p. 4"."""
    length, following = 0, ""
    for word in reversed([*chain.from_iterable(lines)]):
        length += len(word)
        if not word.isalpha():
            if length > LONGEST_FRAME or (_SENTENCE_END.search(word) and not following[:1].isdigit()):
                return
            if _LABEL.fullmatch(word):
                yield length
        following = word
