"""How well a row of today's export matches a query, whatever the engine.

It tells the two ways in which data rightly moves a row. Others that match as well may pass it. And a query that the
row does not match as typed may come to be read in another way.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import filterfalse

from rapidfuzz import process
from rapidfuzz.distance import OSA, Prefix

from searchproof.analysis.churn import Churn
from searchproof.analysis.corpus import index_of
from searchproof.analysis.vocabulary import text_cells, vocabulary_of
from searchproof.core.words import STEM, without_accents, words

_AS_TYPED, _SAME_STEM = 0.0, 0.5  # distances; one of 1 or more counts slips of the keyboard
_LONGEST_ENDING = 3  # letters
_ONE_SLIP_FROM, _TWO_SLIPS_FROM = 4, 8  # letters; engines allow about so many


class QueryMatch:
    def __init__(self, churn: Churn) -> None:
        self._churn, self._index = churn, index_of(churn.corpus)
        self._words_of, self._near = lru_cache(1 << 14)(self._read_words), lru_cache(1 << 14)(self._words_near)

    def worse_hits(self, query: str, row: str, hits: Iterable[str], wanted: str | None) -> Iterator[float]:
        """Yields, for each hit that matches the query less well than the row, what share of the row's match it has.

        A hit that has all the `wanted` words, for which the query stands, is as good as the row.
        """
        reach = {word: self._distance(word, row) for word in folded(query)}
        needed = max(1, sum(distance < math.inf for distance in reach.values()))
        meant = set(folded(wanted or ""))
        for hit in hits:
            if not (meant and meant <= self._words_of(hit)):
                distances = ((self._distance(word, hit), own) for word, own in reach.items())
                matched = sum(far <= max(own, _SAME_STEM) and far < math.inf for far, own in distances)
                if matched < needed:
                    yield matched / needed

    def holds(self, query: str, row: str) -> bool:
        """Returns whether the row has every word of the query, but for its ending."""
        return all(self._distance(word, row) <= _SAME_STEM for word in folded(query))

    def is_read_otherwise(self, query: str, row: str, hits: Sequence[str]) -> bool:
        """Returns whether today's data shows why a query no longer leads to a row that lacks some of its words.

        Applications relax or respell a query only while nothing matches it as typed, and they respell it by the words
        that the rows have.
        """
        typed = set(folded(query))
        lacking = typed - self._words_of(row)
        if not lacking:
            return False
        holds = self.holds(query, row)
        closer = [
            hit
            for hit in hits
            if len(typed - self._words_of(hit)) < len(lacking) or (not holds and self.holds(query, hit))
        ]
        if closer and not any(map(self._churn.is_steady, closer)):
            return True
        return any(self._has_another_reading(word, row) for word in lacking)

    def _has_another_reading(self, word: str, row: str) -> bool:
        """Returns whether a word that no steady row has is as near to a word of other rows as to one of this row."""
        if self._distance(word, row) == math.inf or self._is_in_a_steady_row(word):
            return False
        held = self._words_of(row)
        return not held.issuperset(self._near(word, _slips(word, held) or 0))

    def _words_near(self, word: str, slips: int) -> list[str]:
        lengths = range(len(word) - slips, len(word) + slips + 1)
        near = (
            process.extract(word, self._by_length[length], scorer=OSA.distance, score_cutoff=slips, limit=None)
            for length in lengths
        )
        return [other for found in near for other, _, _ in found]

    def _distance(self, word: str, row: str) -> float:
        held = self._words_of(row)
        if word in held:
            return _AS_TYPED
        return _SAME_STEM if any(has_stem(other, word) for other in held) else _slips(word, held) or math.inf

    def _read_words(self, row: str) -> frozenset[str]:
        texts = text_cells(self._churn.corpus, self._index.cells_of(row)).values()
        return frozenset(word for text in texts for word in folded(text))

    def _is_in_a_steady_row(self, word: str) -> bool:
        vocabulary, ids = vocabulary_of(self._churn.corpus), self._index.ids
        spellings = (word, *self._spellings.get(word, ()))
        return any(self._churn.is_steady(ids[row]) for one in spellings for row, _ in vocabulary.cells_with(one))

    @cached_property
    def _by_length(self) -> defaultdict[int, list[str]]:
        by_length = defaultdict[int, list[str]](list)
        for word in map(without_accents, vocabulary_of(self._churn.corpus).words):
            by_length[len(word)].append(word)
        return by_length

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        """The corpus's words that are not plain, by what they are folded to."""
        spellings: dict[str, list[str]] = {}
        for word in filterfalse(str.isascii, vocabulary_of(self._churn.corpus).words):
            for part in folded(word):
                spellings.setdefault(part, []).append(word)
        return spellings


def _slips(word: str, held: Collection[str]) -> int | None:
    """Returns by how many slips a word misses the nearest of these, unless no engine would allow so many."""
    allowed = (len(word) >= _ONE_SLIP_FROM) + (len(word) >= _TWO_SLIPS_FROM)
    nearest = process.extractOne(word, held, scorer=OSA.distance, score_cutoff=allowed)
    return int(nearest[1]) if nearest else None


def folded(text: str) -> list[str]:
    return words(text if text.isascii() else without_accents(text))


def has_stem(held: str, typed: str) -> bool:
    """Returns whether a row's word starts with the typed one, or differs from it only in its ending."""
    if held[0] != typed[0]:
        return False
    shared = Prefix.similarity(held, typed)
    is_inflected = shared >= max(STEM, len(typed) - _LONGEST_ENDING, len(held) - _LONGEST_ENDING) and typed.isalpha()
    return shared == len(typed) or is_inflected
