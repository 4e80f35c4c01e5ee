"""The last tier: candidates by shared n-grams, re-ranked by edit distance."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel
from rapidfuzz.process import cdist

from searchproof.reference.verse import costs
from searchproof.reference.verse.align import FIELD_LETTERS, QUERY_LETTERS, Row, distances, within
from searchproof.reference.verse.fold import by_sound, plain, plain_words
from searchproof.reference.verse.grams import Grams
from searchproof.reference.verse.index import TextIndex

_CANDIDATES = 100
_FIRST_LOOK = 12  # candidates; the rest are aligned only if none of these is close
_CLOSE = 0.22  # of what the query would cost if it matched nothing
_ALIGNED_LETTERS = 40_000  # of all the candidates together
_UNLIKE_TO_ALIKE = (0.4, 0.8)
_LOOSE = str.maketrans("bdgcj", "ptkks", "aeiouyhاوي")
_REPEATS = re.compile(r"(.)\1+")


def _letters(keys: str) -> str:
    return keys.replace(" ", "")


def _skeleton(keys: str) -> str:
    """The consonants, voiced or not: what is left of a word after texting or dictation."""
    return _REPEATS.sub(r"\1", _letters(keys).translate(_LOOSE))


def _word_edges(keys: str) -> str:
    """With its spaces a word has the same n-grams wherever it is moved, even a word of one character."""
    return f" {keys} "


_VIEWS = ((_letters, 1.0), (_skeleton, 2.0), (_word_edges, 1.0))  # with their weights


class Fuzzy:
    def __init__(self, index: TextIndex) -> None:
        self._words, self._fields = index.words(), index.fields
        keys = [by_sound(text.split()) for text in self._words]
        self._grams = [Grams([view(text) for text in keys], weight) for view, weight in _VIEWS]
        self._surprise = _Surprise(self._words, keys, index.fields)

    def rank(self, typed: Sequence[str], k: int) -> list[tuple[int, float]]:
        """Rows with a quality between 0 and 1. One that explains no part of the query is left out."""
        keys = by_sound(typed)
        shared = np.zeros(len(self._words), np.float32)
        for (view, _), grams in zip(_VIEWS, self._grams, strict=True):
            shared += grams.scores(view(keys))
        by_row = reduce(np.add, (shared[field :: self._fields] for field in range(self._fields)))
        rows = _best(by_row, max(k, _CANDIDATES))
        query = within(plain_words(typed), QUERY_LETTERS)
        if not len(rows) or not query:
            return []
        stray = [costs.STRAY_WORD + self._surprise.of(word, by_sound.key(word)) for word in query]
        trailing = costs.FEWER_GRAMS * (by_row[rows[0]] - by_row[rows])
        for most in (_FIRST_LOOK, _CANDIDATES):
            lines = self._lines(rows[:most], shared)
            found = np.array(distances(query, lines, stray))
            if found.min() < _CLOSE * sum(stray):
                break
        deeper = (0, len(rows) - len(lines))  # these are not aligned, and come after in their order
        explains = np.pad(found < sum(stray), deeper, constant_values=found.min() < sum(stray))
        found = np.pad(found + costs.UNQUOTED * self._unquoted(query, lines), deeper, "maximum") + trailing
        quality = 1 / (1 + found / sum(stray)) ** 2
        return list(zip(rows[explains].tolist(), quality[explains].tolist(), strict=True))

    def _lines(self, rows: NDArray[np.intp], shared: NDArray[np.float32]) -> list[Row]:
        """As many of the rows as can be aligned in good time, each with the fields that share something."""
        lines: list[Row] = []
        letters = 0
        for row in rows.tolist():
            entries = range(row * self._fields, (row + 1) * self._fields)
            texts = [self._words[entry][:FIELD_LETTERS] for entry in entries if shared[entry]]
            lines.append([plain_words(text.split()) or [""] for text in texts])
            if (letters := letters + sum(map(len, texts))) > _ALIGNED_LETTERS:
                break
        return lines

    def _unquoted(self, query: Sequence[str], lines: Sequence[Row]) -> NDArray[np.float64]:
        """The share of each row's words that the query has nothing like, in its best field."""
        key, fields = by_sound.key, [field for line in lines for field in line]
        theirs = [key(word) for field in fields for word in field]
        alike = cdist(list(map(key, query)), theirs, scorer=Indel.normalized_similarity).max(axis=0)
        sizes = np.array([len(field) for field in fields])
        quoted = np.add.reduceat(np.interp(alike, _UNLIKE_TO_ALIKE, (0, 1)), np.cumsum(sizes) - sizes) / sizes
        return 1 - np.maximum.reduceat(quoted, np.cumsum([0, *map(len, lines[:-1])]))


class _Surprise:
    """How unlikely a word is to be typed by chance. A common word says little about which row was meant."""

    def __init__(self, words: Sequence[str], keys: Sequence[str], fields: int) -> None:
        self._keys = Counter(key for text in keys for key in text.split())
        self._letters = Counter[str]()
        for word, times in Counter(word for text in words for word in text.split()).items():
            for letter in plain(word):
                self._letters[letter] += times
        self._all_keys, self._all_letters = (counts.total() / fields + 1 for counts in (self._keys, self._letters))

    def of(self, word: str, key: str) -> float:
        spelt = sum(math.log1p(self._all_letters / (self._letters[letter] + 1)) for letter in word)
        known = math.log1p(self._all_keys / self._keys[key]) if key in self._keys else math.inf
        return min(1 + costs.STRAY_LETTER * spelt, known)


def _best(scores: NDArray[np.float32], most: int) -> NDArray[np.intp]:
    """The places of the highest scores above 0, highest first, with ties in order."""
    cut = np.partition(scores, -most)[-most] if most < len(scores) else 0
    places = np.flatnonzero(scores >= cut if cut else scores)
    return places[np.argsort(-scores[places], kind="stable")[:most]]
