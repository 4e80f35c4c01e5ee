"""Is a chunk's text in today's documents? Its words are aligned with those of the document that it is most like.

A chunker may cut a word, drop markup, or put a heading in front. None of that is a difference.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from difflib import Match, SequenceMatcher
from functools import cache
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from searchproof.analysis.hit_text import without_marks
from searchproof.core.wording import clip
from searchproof.core.words import word_spans
from searchproof.files.corpus import Corpus

_RUN = 3  # words, by which a chunk's place is looked up
_MOST_PLACES = 100  # of one run of words; a commoner one says little
_AROUND = 4  # words, on each side of a difference that is quoted
_MARKUP = re.compile(r"[][<>`|{}\n]|://")


class Alignment(NamedTuple):
    document: str | None  # None if no document has half of its words
    changed: str = ""  # the first difference inside it, in words
    edges: tuple[str, str] = ("", "")  # words at its start and at its end that the document lacks
    copies: int = 1  # the places that have all of it


class _Words(NamedTuple):
    text: str
    spans: list[tuple[int, int]]
    words: list[str]

    @classmethod
    def of(cls, text: str) -> "_Words":
        text = unicodedata.normalize("NFKC", text)
        spans = word_spans(text)
        return cls(text, spans, [text[start:end].casefold() for start, end in spans])

    def quote(self, start: int, end: int) -> str:
        spans = self.spans[max(0, start) : end]
        return clip(" ".join(self.text[spans[0][0] : spans[-1][1]].split()), 100) if spans else ""


class ChunkAligner:
    def __init__(self, corpus: Corpus) -> None:
        self._ids = corpus.ids
        self._words = cache(lambda number: _Words.of(corpus.whole_texts[number]))
        self._by_stem: defaultdict[str, list[int]] = defaultdict(list)
        self._places: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for number, (name, text) in enumerate(zip(corpus.ids, corpus.whole_texts, strict=True)):
            self._by_stem[_stem(name)].append(number)
            for place, run in enumerate(_runs(_Words.of(text).words)):
                self._places[run].append((number, place))

    def named(self, source: str) -> list[int]:
        """Returns the documents that a hit's source may mean: a path, a URL or a bare name."""
        alike = self._by_stem.get(_stem(source), [])
        return [number for number in alike if source.replace("\\", "/").endswith(self._ids[number])] or alike

    def align(self, text: str, among: list[int]) -> Alignment | None:
        """Returns None for a text that is too short to be placed. With no documents named, any may have it."""
        chunk = _Words.of(without_marks(text))
        if len(chunk.words) < _RUN + 2:  # both of its ends may be cut words
            return None
        votes = Counter[tuple[int, int]]()
        for at, run in enumerate(_runs(chunk.words)):
            places = [one for one in self._places.get(run, ()) if not among or one[0] in among]
            votes.update((number, place - at) for number, place in places[:_MOST_PLACES])
        if not votes:
            return Alignment(None)
        [((number, start), most)] = votes.most_common(1)
        copies = sum(times == most for times in votes.values())
        return self._compare(chunk, number, start)._replace(copies=copies)

    def _compare(self, chunk: _Words, number: int, start: int) -> Alignment:
        document, size = self._words(number), len(chunk.words)
        if _stands_at(chunk, document, start):
            return Alignment(self._ids[number])
        first = max(0, start - size)
        matcher = SequenceMatcher(None, chunk.words, document.words[first : start + 2 * size], autojunk=False)
        blocks = [block for block in matcher.get_matching_blocks() if block.size]
        telling = [place for place, block in enumerate(blocks) if block.size > 1]  # one word may match by chance
        blocks = blocks[telling[0] : telling[-1] + 1] if telling else []
        if 2 * sum(block.size for block in blocks) < size:
            return Alignment(None)
        changed = ""
        for before, after in reversed(list(pairwise(blocks))):
            own, true = (before.a + before.size, after.a), (first + before.b + before.size, first + after.b)
            if not _is_layout(chunk, own, document, true):
                was, now = (
                    side.quote(at[0] - _AROUND, at[1] + _AROUND) for side, at in ((chunk, own), (document, true))
                )
                changed = f'has "{was}" where {self._ids[number]} has "{now}"'
        return Alignment(self._ids[number], changed, self._edges(chunk, number, first, blocks))

    def _edges(self, chunk: _Words, number: int, first: int, blocks: list[Match]) -> tuple[str, str]:
        """A heading or the document's name may stand at an edge, and so may part of a word."""
        document, start, end = self._words(number), blocks[0].a, blocks[-1].a + blocks[-1].size
        before = document.words[: first + blocks[0].b][-1:]
        after = document.words[first + blocks[-1].b + blocks[-1].size :][:1]
        leading, trailing = chunk.words[:start], chunk.words[end:]
        if leading and before and before[0].endswith(leading[-1]):
            leading = leading[:-1]
        if trailing and after and after[0].startswith(trailing[0]):
            trailing = trailing[1:]
        names = f" {' '.join(_Words.of(self._ids[number]).words)} "
        known = f" {' '.join(document.words)}{names}"

        def is_known(words: list[str]) -> bool:
            is_a_lone_number = len(words) == 1 and words[0].isdigit()  # it may be a changed figure
            return not words or (f" {' '.join(words)} " in known and not is_a_lone_number)

        return (
            "" if is_known(leading) else chunk.quote(0, start + _AROUND),
            "" if is_known(trailing) else chunk.quote(end - _AROUND, len(chunk.words)),
        )


def _stands_at(chunk: _Words, document: _Words, start: int) -> bool:
    """Returns whether the document has the chunk's words there. The first and the last may have been cut."""
    own, true = chunk.words, document.words[start : start + len(chunk.words)]
    if start < 0 or len(true) < len(own):
        return False
    return true[1:-1] == own[1:-1] and true[0].endswith(own[0]) and true[-1].startswith(own[-1])


def _is_layout(chunk: _Words, own: tuple[int, int], document: _Words, true: tuple[int, int]) -> bool:
    """Returns whether the words differ only in their spaces, or by what a chunker leaves out: markup, or a line."""
    if "".join(chunk.words[slice(*own)]) == "".join(document.words[slice(*true)]):
        return True
    between = document.text[document.spans[true[0] - 1][1] : document.spans[true[1]][0]]
    return own[0] == own[1] and _MARKUP.search(between) is not None


def _runs(words: list[str]) -> list[int]:
    return list(map(hash, zip(*(words[skipped:] for skipped in range(_RUN)), strict=False)))


def _stem(path: str) -> str:
    return PurePosixPath(re.split(r"[#?]", path.replace("\\", "/"))[0].rstrip("/")).stem.casefold()
