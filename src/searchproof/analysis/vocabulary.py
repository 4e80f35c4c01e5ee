"""The words of a corpus's text columns, and how many rows hold each. A large corpus is sampled."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, count
from sys import intern
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from searchproof.core.rng import first_randoms
from searchproof.core.words import lower, phrases, terms
from searchproof.files.context import made_once
from searchproof.files.corpus import Corpus

_MOST_ROWS, _MOST_CHARACTERS = 50_000, 8_000_000
_NOT_PROSE = re.compile(r"\w+://|(true|false|null|none|nan)$|[-+$€£]?[\d\s.,:/+TZ-]+$", re.IGNORECASE)
_ID_NAME = re.compile(r"(^|[_. ])(id|uuid|hash|etag)$|(?-i:[a-z]Id)$", re.IGNORECASE)


class SampledRow(NamedTuple):
    number: int
    texts: dict[str, str]  # by column
    terms: dict[str, tuple[str, ...]]  # by column, as they stand; the garbage collector need not walk a tuple of texts


def text_cells(corpus: Corpus, values: Mapping[str, Any]) -> dict[str, str]:
    """Returns those of a row's cells that someone might search by: no id, parameter, number, date or address."""
    source, cells = corpus.source, {}
    for name, value in values.items():
        text = " ".join(part for part in value if isinstance(part, str)) if isinstance(value, list) else value
        if not isinstance(text, str) or not text.strip():
            continue
        is_a_key = name == source.id_field or name in source.param_fields or is_named_as_an_id(name)
        if name == source.text_field or not (is_a_key or _NOT_PROSE.match(text.strip())):
            cells[name] = text
    return cells


@cache
def is_named_as_an_id(column: str) -> bool:
    return _ID_NAME.search(column) is not None


def rows_that_may_have(wanted: Collection[str], corpus: Corpus) -> list[int]:
    """Returns the rows with one of these folded words in any column, which is quick to tell of a whole corpus."""
    encoded, rows = {word.encode() for word in wanted}, set[int]()
    for column in map(corpus.required, corpus.names if wanted else ()):
        if not column.kinds.isdisjoint((str, list)):
            cells = phrases(column.texts)
            rows.update(row for row, own in enumerate(cells) if not encoded.isdisjoint(own.split()))
    return sorted(rows)


class Vocabulary:
    """An inverted index of the sampled rows, in lower case. Its `words` are sorted, to be found by their starts."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.rows = list(_sampled_rows(corpus))
        self._cells = [(row.number, name) for row in self.rows for name in row.terms]
        self.words, word_of, self._cell_of = _postings([own for row in self.rows for own in row.terms.values()])
        self._first_posting = np.searchsorted(word_of, np.arange(len(self.words) + 1))
        self._holders = self.holders_among(range(len(corpus)))

    def holders_among(self, rows: Container[int]) -> dict[str, int]:
        """Returns for each word how many of these rows are in the sample and have it."""
        word_of = np.repeat(np.arange(len(self.words)), np.diff(self._first_posting))
        row_of = np.array([number for number, _ in self._cells], np.int64)[self._cell_of]
        counts = np.array([number in rows for number, _ in self._cells], bool)[self._cell_of]
        holders = np.bincount(word_of[counts & (_is_new(word_of) | _is_new(row_of))], minlength=len(self.words))
        return dict(zip(self.words, holders.tolist(), strict=True))

    def holders(self, word: str) -> int:
        """Returns how many of the sampled rows have the word, in any column and any case."""
        return self._holders.get(lower(word), 0)

    def holders_of_start(self, start: str) -> int:
        """Returns about how many rows have a word that starts so."""
        return sum(map(self._holders.__getitem__, self.words[self._range(start, is_whole=False)]))

    def cells_with(self, word: str, *, is_whole: bool = True) -> Iterator[tuple[int, str]]:
        """Yields a row's number and a column for each cell that has the word, or for each word in it that starts so."""
        words = self._range(word, is_whole=is_whole)
        cells = self._cell_of[self._first_posting[words.start] : self._first_posting[words.stop]]
        return map(self._cells.__getitem__, cells.data)

    def _range(self, word: str, *, is_whole: bool) -> slice:
        word = lower(word)
        return slice(
            bisect_left(self.words, word), bisect_left(self.words, word + ("\0" if is_whole else "\U0010ffff"))
        )


def _postings(cells: Sequence[Sequence[str]]) -> tuple[list[str], NDArray[np.int64], NDArray[np.int64]]:
    """Returns the sorted words, and each distinct pair of a word and a cell that has it, by their places, in order."""
    spellings = defaultdict[str, int](count().__next__)
    spelt = np.fromiter(map(spellings.__getitem__, chain.from_iterable(cells)), np.int64)
    folded = list(map(lower, spellings))
    place_of = {word: place for place, word in enumerate(sorted(set(folded)))}
    words = np.array([place_of[word] for word in folded], np.int64)[spelt]
    pairs = np.sort(words * len(cells) + np.repeat(np.arange(len(cells)), list(map(len, cells))))
    return list(place_of), *np.divmod(pairs[_is_new(pairs)], len(cells))


def _is_new(numbers: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Returns whether each differs from the one before. None is negative."""
    return np.not_equal(np.diff(numbers, prepend=-1), 0)


def vocabulary_of(corpus: Corpus) -> Vocabulary:
    """Returns the vocabulary that the proofs of one run share."""
    return made_once("vocabulary", corpus, lambda: Vocabulary(corpus))


def folded_words(row: SampledRow) -> set[str]:
    return {lower(term) for column in row.terms.values() for term in column}


def _sampled_rows(corpus: Corpus) -> Iterator[SampledRow]:
    """A row is in the sample by its id, so the sample barely changes when other rows come and go."""
    characters = max(sum(map(len, corpus.texts)), corpus.source.path.stat().st_size // 2)
    share = min(_MOST_ROWS / len(corpus), _MOST_CHARACTERS / characters)
    is_sampled = first_randoms(corpus.ids, "vocabulary") < share if share < 1 else np.ones(len(corpus))
    for number in np.flatnonzero(is_sampled).tolist():
        texts = text_cells(corpus, corpus.row(number))
        yield SampledRow(number, texts, {name: tuple(map(intern, terms(text))) for name, text in texts.items()})
