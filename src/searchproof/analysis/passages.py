"""How much of an answer do these passages hold? It is told from their text alone.

Case, white space, typography and highlighting do not count. A passage holds an answer whole, or holds the piece of it
that a chunker's cut left there. The two are aligned, and a cut can only be where the document's text starts or ends in
the passage (`passage_edges.py`), which is what tells a piece from a common phrase:

    the answer:  Refunds take five working days from the date of purchase.
    a piece:     ... by post. Refunds take five working         (it runs to the passage's end)
    a piece:     ... Refunds take five working [returns.md]     (only a citation follows it)
    a piece:     Returns: days from the date of purchase. If    (it starts the passage, after a heading)
    no piece:    The warranty lasts two years from the date of purchase.

A piece of a few words could still be chance, so it counts only where another piece carries on from it.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache, cached_property
from itertools import accumulate, islice, product
from typing import NamedTuple, TypeVar

import regex
from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from searchproof.analysis.markup import plain_text
from searchproof.analysis.passage_edges import COINCIDENCE, Edges, edges_by_layout, edges_by_likeness, fold_case

T = TypeVar("T")

_PROBE = 8  # characters by which a piece is first looked for
_TELLING = 20  # bytes, so that fewer characters will do in a script where each says more
_MOST_OCCURRENCES = 20
_FEW = 3  # characters
_ENTITY = re.compile(r"&#?\w+;")
_TAG = re.compile(r"</?\w[^<>\n]*>")
_QUOTES_AND_EMPHASIS = regex.compile(r"[\p{Quotation_Mark}`´′″ʼ*]")
_ASCII_QUOTES_AND_EMPHASIS = str.maketrans("\"'`*", "    ")
_DASHES = regex.compile(r"\p{Dash}+")
_UNSEEN = regex.compile(r"\p{Default_Ignorable_Code_Point}")


class Passage:
    """`key` is what is compared, and `size` counts every character, with a run of white space as one."""

    def __init__(self, text: str) -> None:
        plain = _without_typography(text)
        self._text = plain if plain.strip() else text
        words = fold_case(self._text).split()
        self.key = "".join(words)
        if self._text == text:
            self.size = len(self.key) + max(0, len(words) - 1)
        else:
            self.size = len(" ".join(unicodedata.normalize("NFC", text).split()))

    def __contains__(self, answer: "Passage") -> bool:
        """A short answer must stand as words of its own, so that "start" does not hold "art"."""
        if answer.key not in self.key:
            return False
        if is_telling(answer.key):
            return True
        letters = r"\s*".join(map(re.escape, answer.key))
        edge = r"(?:(?<![a-z0-9])|(?![a-z0-9]))"
        return re.search(f"{edge}{letters}{edge}", fold_case(self._text)) is not None

    def size_of(self, start: int, end: int) -> int:
        """Returns the size of a stretch of the key, with the spaces inside it."""
        gaps = list(accumulate(map(len, fold_case(self._text).split())))
        plain_size = len(self.key) + len(gaps) - 1
        return (end - start + bisect_left(gaps, end) - bisect_right(gaps, start)) * self.size // plain_size

    @cached_property
    def edges(self) -> Edges:
        return edges_by_layout(self._text)


def _without_typography(text: str) -> str:
    """Returns the text without what a parser, a cleaner or a highlighter may change. Its lines stay."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: plain_text(entity[0]) or " ", text)
    if "<" in text:
        text = _TAG.sub(lambda tag: tag[0] if plain_text(tag[0]) else " ", text)
    if text.isascii():
        text = text.translate(_ASCII_QUOTES_AND_EMPHASIS)
        return _DASHES.sub("-", text) if "--" in text else text
    text = unicodedata.normalize("NFKC", _QUOTES_AND_EMPHASIS.sub(" ", _UNSEEN.sub("", text)))
    return _DASHES.sub("-", text)


class Held(NamedTuple):
    """`gains` has each passage that holds part of the answer, by its place, with the characters that it adds."""

    gains: dict[int, int]
    in_one: bool  # some passage holds all of it

    @property
    def size(self) -> int:
        return sum(self.gains.values())


class _Piece(NamedTuple):
    place: int  # of its passage
    start: int  # in the answer's key
    end: int


class _SharedStretch(NamedTuple):
    start: int  # in the answer's key
    end: int
    shift: int  # how much further on it stands in the passage's key


def is_telling(key: str) -> bool:
    """Returns whether so many characters would hardly stand in another text by chance."""
    return len(key) >= _TELLING or len(key.encode(errors="replace")) >= _TELLING


def distinct_answers(answers: Iterable[str]) -> dict[str, Passage]:
    """Returns each answer by its text. One that lies within another is left out, so that nothing counts twice."""
    kept: dict[str, Passage] = {}
    for text in sorted(answers, key=len, reverse=True):
        answer = Passage(text)
        if not any(answer in longer for longer in kept.values()):
            kept[text] = answer
    return kept


def within_context(hits: Iterable[T], text_of: Callable[[T], str], characters: int | None) -> Iterator[tuple[T, str]]:
    """Yields each hit that starts within so many characters, with as much of its text as fits."""
    for hit in hits:
        if characters is not None and characters <= 0:
            return
        yield hit, (text := text_of(hit)[:characters])
        if characters is not None:
            characters -= len(text)


def held(answer: Passage, passages: Sequence[Passage]) -> Held:
    key, pieces = answer.key, list[_Piece]()
    probe = max(1, min(_PROBE, len(key) // 2))
    seeds = [key[at : at + probe] for at in (*range(0, len(key) - probe, probe), len(key) - probe)]

    @cache
    def edges(place: int) -> Edges:
        own, shared = passages[place].edges, edges_by_likeness(passages[place].key, (one.key for one in passages))
        return Edges(own.starts | shared.starts, own.ends | shared.ends)

    for place, passage in enumerate(passages):
        if answer in passage:
            pieces.append(_Piece(place, 0, len(key)))
            continue
        shared = {seed for seed in seeds if seed in passage.key}
        if passage.key and passage.key[-probe:] in key:
            shared.add(passage.key[-probe:])
        if shared:
            matches = _matches(key, passage.key, shared)
            pieces += filter(None, (_cut_piece(key, place, passage.key, match, edges(place)) for match in matches))
    if any(0 < piece.start < probe or 0 < len(key) - piece.end < probe for piece in pieces):
        for place, passage in enumerate(passages):
            pieces += _scraps(key, place, passage.key, edges(place), probe)
    pieces.sort()
    return Held(_gains(answer, pieces), any(piece.end - piece.start == len(key) for piece in pieces))


def _matches(key: str, text: str, seeds: Iterable[str]) -> set[_SharedStretch]:
    """Returns each stretch that the answer and a passage share, found by a seed and followed both ways."""
    found = set[_SharedStretch]()
    for seed in seeds:
        for at, own in product(_occurrences(seed, key), _occurrences(seed, text)):
            if not any(match.shift == own - at and match.start <= at < match.end for match in found):
                before = Postfix.similarity(key[:at], text[max(0, own - at) : own])
                after = Prefix.similarity(key[at:], text[own : own + len(key)])
                found.add(_SharedStretch(at - before, at + after, own - at))
    return found


def _cut_piece(key: str, place: int, text: str, match: _SharedStretch, edges: Edges) -> _Piece | None:
    """Returns the match as a piece, if at each end either the answer stops or the passage's own text does."""
    size, near_start, near_end = len(key), range(match.start, match.end), range(match.end, match.start, -1)
    start = next((at for at in near_start[: COINCIDENCE + 1] if at == 0 or at + match.shift in edges.starts), None)
    end = next((at for at in near_end[: COINCIDENCE + 1] if at == size or at + match.shift in edges.ends), None)
    if start is None or end is None or not 0 < end - start < size:  # a whole one here lies inside a longer word
        return None
    before, after = text[: start + match.shift], text[end + match.shift :]
    if _goes_on_alike(key[:start][::-1], before[::-1]) or _goes_on_alike(key[end:], after):
        return None
    return _Piece(place, start, end)


def _goes_on_alike(rest: str, frame: str) -> bool:
    """Returns whether what looks like a frame aligns with the rest of the answer, and so is the document's after all.

    The passage is then a variant, such as the same sentence about another product. Unrelated texts align in about a
    fifth of their characters, so over half is no chance, once there are more than a few.
    """
    size = min(len(rest), len(frame))
    reach = size + COINCIDENCE  # a variant may have a longer word
    return Levenshtein.similarity(rest[:reach], frame[:reach]) > max(_FEW, size / 2)


def _scraps(key: str, place: int, text: str, edges: Edges, probe: int) -> Iterator[_Piece]:
    """Yields the pieces at each end of the answer that are too short to have been looked for."""
    for size in range(1, probe):
        if any(text.endswith(key[:size], 0, end) for end in edges.ends):
            yield _Piece(place, 0, size)
        if any(text.startswith(key[-size:], start) for start in edges.starts):
            yield _Piece(place, len(key) - size, len(key))


def _occurrences(part: str, text: str) -> Iterator[int]:
    def every() -> Iterator[int]:
        at = -1
        while (at := text.find(part, at + 1)) >= 0:
            yield at

    return islice(every(), _MOST_OCCURRENCES)


def _gains(answer: Passage, pieces: Sequence[_Piece]) -> dict[int, int]:
    """The pieces are in the order of their passages, so a passage's gain never depends on those below it."""
    whole, gains, covered = (0, len(answer.key)), dict[int, int](), 0

    def counts(start: int, end: int) -> bool:
        return (start, end) == whole or is_telling(answer.key[start:end])

    for number, piece in enumerate(pieces, 1):
        if counts(piece.start, piece.end):
            gains.setdefault(piece.place, 0)
        if covered == answer.size:
            continue
        spans = _joined(pieces[:number])
        now = answer.size if spans == [whole] else sum(answer.size_of(*span) for span in spans if counts(*span))
        if now > covered:
            gains[piece.place] = gains.get(piece.place, 0) + now - covered
            covered = now
    return gains


def _joined(pieces: Sequence[_Piece]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for start, end in sorted((piece.start, piece.end) for piece in pieces):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def answer_in(text: str, answer: str) -> tuple[int, int] | None:
    """Returns where a text holds the longest piece of an answer, for showing it. Case and white space do not count."""
    places = [place for place, character in enumerate(text) if not character.isspace()]
    letters, wanted = (
        [text[place].casefold() for place in places],
        [letter.casefold() for letter in "".join(answer.split())],
    )
    start, _, size = SequenceMatcher(None, letters, wanted, autojunk=False).find_longest_match()
    is_shown = size > 0 and (size == len(wanted) or is_telling("".join(letters[start : start + size])))
    return (places[start], places[start + size - 1] + 1) if is_shown else None
