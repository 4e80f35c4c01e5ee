"""The words of a corpus's text columns, and how many rows hold each. A large corpus is sampled."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from searchproof.core.rng import SeededRng
from searchproof.core.words import lower, terms
from searchproof.files.context import made_once
from searchproof.files.corpus import Corpus

_MOST_ROWS, _MOST_CHARACTERS = 50_000, 8_000_000
_NOT_PROSE = re.compile(r"\w+://|(true|false|null|none|nan)$|[-+$€£]?[\d\s.,:/+TZ-]+$", re.IGNORECASE)
_ID_NAME = re.compile(r"(^|[_. ])(id|uuid|hash|etag)$|(?-i:[a-z]Id)$", re.IGNORECASE)


class SampledRow(NamedTuple):
    number: int
    texts: dict[str, str]  # by column
    terms: dict[str, list[str]]  # by column, as they stand


def text_cells(corpus: Corpus, values: Mapping[str, Any]) -> dict[str, str]:
    """Returns those of a row's cells that someone might search by: no id, parameter, number, date or address."""
    source, cells = corpus.source, {}
    for name, value in values.items():
        text = " ".join(part for part in value if isinstance(part, str)) if isinstance(value, list) else value
        if not isinstance(text, str) or not text.strip():
            continue
        is_a_key = name == source.id_field or name in source.param_fields or _ID_NAME.search(name)
        if name == source.text_field or not (is_a_key or _NOT_PROSE.match(text.strip())):
            cells[name] = text
    return cells


class Vocabulary:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.rows = list(_sampled_rows(corpus))
        self.is_whole = len(self.rows) == len(corpus)
        self._holders = Counter(word for row in self.rows for word in folded_words(row))

    def holders(self, word: str) -> int:
        """Returns how many of the sampled rows have the word, in any column and any case."""
        return self._holders[lower(word)]

    def holders_of_start(self, start: str) -> int:
        """Returns about how many rows have a word that starts so."""
        start = lower(start)
        first, end = bisect_left(self.words, start), bisect_left(self.words, start + "\U0010ffff")
        return sum(self._holders[word] for word in self.words[first:end])

    @cached_property
    def words(self) -> list[str]:
        return sorted(self._holders)


def vocabulary_of(corpus: Corpus) -> Vocabulary:
    """Returns the vocabulary that the proofs of one run share."""
    return made_once("vocabulary", corpus, lambda: Vocabulary(corpus))


def folded_words(row: SampledRow) -> set[str]:
    return {lower(term) for column in row.terms.values() for term in column}


def _sampled_rows(corpus: Corpus) -> Iterator[SampledRow]:
    """A row is in the sample by its id, so the sample barely changes when other rows come and go."""
    characters = max(sum(map(len, corpus.texts)), corpus.source.path.stat().st_size // 2)
    share = min(_MOST_ROWS / len(corpus), _MOST_CHARACTERS / characters)
    for number, row_id in enumerate(corpus.ids):
        if share >= 1 or SeededRng(row_id, "vocabulary").random() < share:
            texts = text_cells(corpus, corpus.row(number))
            yield SampledRow(number, texts, {name: terms(text) for name, text in texts.items()})
