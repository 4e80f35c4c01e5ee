"""What a ranking might follow, read from one day's export.

There is a feature for the match in each text column, for length, for each number and date, and for each common value.
None depends on the other rows, so its weight holds when rows come and go.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from searchproof.analysis.corpus import index_of
from searchproof.analysis.ordered import labels_of, ordered_columns
from searchproof.analysis.query_match import folded, has_stem
from searchproof.analysis.snapshot import todays_rows
from searchproof.analysis.vocabulary import text_cells, vocabulary_of
from searchproof.core.fields import members
from searchproof.core.filters import is_number
from searchproof.core.search import as_text
from searchproof.core.words import STEM
from searchproof.files.corpus import Corpus

Matrix = NDArray[np.float64]

_SATURATION = 1.2  # BM25's k1: a second use of a word adds less than the first
_FRESH_DAYS = 7  # boosts by date fall fast at first, and tell little within a week
_NEWEST = 99.5  # the percentile of the dates that counts as today, since a few may lie far in the future
_LEAST_FILLED = 0.05  # of the rows, for a text column or a value to be a feature
_MOST_TEXTS, _MOST_NUMBERS, _MOST_VALUES = 12, 12, 24


class Feature(Struct, frozen=True, omit_defaults=True):
    kind: Literal["match", "length", "number", "date", "value"]
    column: str = ""  # a length with none is of all the text columns
    value: str = ""

    @property
    def name(self) -> str:
        if self.kind == "length":
            return f"length of {self.column}" if self.column else "length"
        return f"{self.column} = {self.value}" if self.kind == "value" else self.column

    @property
    def moves(self) -> bool:
        """Whether a row that keeps its words may come to have another value."""
        return self.kind in ("number", "date")


def features_of(corpus: Corpus) -> list[Feature]:
    rows, ordered = vocabulary_of(corpus).rows, ordered_columns(corpus)
    filled = Counter(name for row in rows for name in row.texts if name not in (*ordered, corpus.source.collapse))
    texts = [name for name, holders in filled.items() if holders >= _LEAST_FILLED * len(rows)]
    texts.sort(key=lambda name: (name != corpus.source.text_field, name))
    today = todays_rows(corpus).snapshot
    common = [value for value in today.values if _LEAST_FILLED <= value.rows / today.size <= 0.5]
    common.sort(key=lambda value: -value.rows)
    return [
        *(Feature("match", name) for name in texts[:_MOST_TEXTS]),
        *lengths_of(corpus),
        *(Feature("date" if ordered[name] else "number", name) for name in sorted(ordered)[:_MOST_NUMBERS]),
        *(Feature("value", value.column, value.value) for value in common[:_MOST_VALUES]),
    ]


def lengths_of(corpus: Corpus) -> list[Feature]:
    return [Feature("length"), Feature("length", corpus.source.text_field)]


class FeatureReader:
    """Gives the features of hits. A column that the export no longer has is the same for all."""

    def __init__(self, corpus: Corpus, features: Sequence[Feature]) -> None:
        self.features, self.row_of = features, index_of(corpus).row_of
        self._corpus = corpus
        self._words = lru_cache(1 << 16)(self._read_words)
        self._readers = [self._reader(feature) for feature in features]
        self.of_row = lru_cache(1 << 16)(lambda row: [read(self.row_of[row]) for read in self._readers])

    def matrix(self, query: str, rows: Sequence[str]) -> Matrix:
        """Returns a line of features for each of the rows, which the corpus must have."""
        matrix = np.array([self.of_row(row) for row in rows], np.float64).reshape(len(rows), len(self.features))
        typed = folded(query)
        for place, feature in enumerate(self.features):
            if feature.kind == "match" and typed:
                held = (self._words(self.row_of[row]).get(feature.column, "") for row in rows)
                matrix[:, place] = [sum(_match(word, one) for word in typed) / len(typed) for one in held]
        return matrix

    def holders(self, query: str, rows: Sequence[str]) -> int:
        """Returns how many of the rows hold a word of the query in any text column, be it a feature or not."""
        typed, texts = folded(query), (self._words(self.row_of[row]).values() for row in rows)
        return sum(any(_match(word, held) for held in columns for word in typed) for columns in texts)

    def scatters(self) -> Matrix:
        """Returns the standard deviation over the export of each number and date, and 0 for any other feature."""
        rows = [row.number for row in vocabulary_of(self._corpus).rows]
        readers = zip(self.features, self._readers, strict=True)
        return np.array([np.std(list(map(read, rows))) if feature.moves else 0.0 for feature, read in readers])

    def _read_words(self, row: int) -> dict[str, str]:
        """Returns each text column's words, with a space before each."""
        texts = text_cells(self._corpus, self._corpus.row(row))
        return {name: " ".join(["", *folded(text)]) for name, text in texts.items()}

    def _reader(self, feature: Feature) -> Callable[[int], float]:
        if feature.kind == "length":
            return lambda row: self._length(row, feature.column)
        column = self._corpus.column(feature.column)
        if column is None or feature.kind == "match":
            return lambda _: 0.0
        if feature.kind == "value":
            return lambda row: float(feature.value in labels_of(column.written[row]))
        if feature.kind == "number":
            return lambda row: _logarithm(column.values[row])
        days = [day for cell in set(column.texts) if (day := _day(cell))] or [0]
        newest, oldest = float(np.percentile(days, _NEWEST)), min(days)
        return lambda row: -math.log(_FRESH_DAYS + max(0, newest - (_day(as_text(column.cells[row])) or oldest)))

    def _length(self, row: int, column: str) -> float:
        texts = (words for name, words in self._words(row).items() if column in (name, ""))
        return math.log1p(sum(words.count(" ") for words in texts))


def _match(word: str, held: str) -> float:
    start = word[:STEM]  # which every word with its stem has
    if f" {start}" not in held:
        return 0.0
    alike = (start + rest.partition(" ")[0] for rest in held.split(f" {start}")[1:])
    times = sum(has_stem(other, word) for other in alike if len(word) > 1 or other == word)
    return times / (times + _SATURATION)


def _logarithm(cell: Any) -> float:
    """Boosts mostly take the logarithm of a count. It also keeps a weight the same when a counter starts again."""
    number = max(filter(is_number, members(cell)), default=0)
    return math.copysign(math.log1p(min(abs(number), 1e300)), number)


def _day(text: str) -> int | None:
    try:
        return date.fromisoformat(text.strip()[:10]).toordinal()
    except ValueError:
        return None
