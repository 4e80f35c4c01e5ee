"""A corpus indexed by id and by words, and what a case wants from it."""

from array import array
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from searchproof.analysis.sections import Sections
from searchproof.core.rng import SeededRng, digests
from searchproof.core.words import phrase, phrases
from searchproof.files.context import made_once
from searchproof.files.corpus import Corpus


class Wanted(Struct, frozen=True, gc=False, omit_defaults=True):
    """A query, and what a right answer to it looks like."""

    query: str
    row: str | None = None  # the id of the row that is wanted
    text: str | None = None  # the words that are wanted, before anything garbled them
    part: bool = False  # `text` is only part of its row, so any row that holds it is right
    section: str | None = None  # where a hit with those words must lie


def words_key(text: str) -> int:
    """Returns a number that is equal for texts with the same words. It holds only within this process."""
    return hash(phrase(text).encode())


class CorpusIndex:
    """Rows are numbered from 0. With no corpus there are none, and only the hits say what they hold."""

    def __init__(self, corpus: Corpus | None, section_field: str | None = None) -> None:
        self.corpus = corpus
        self.ids, self.texts = (corpus.ids, corpus.texts) if corpus else ([], [])
        self.row_sections = corpus.sections if corpus else None
        self.sections = Sections(section_field or "section", self.row_sections or ())
        self.row_of = dict(zip(self.ids, range(len(self.ids)), strict=True))

    @cached_property
    def keys(self) -> "array[int]":
        """Each row's `words_key`."""
        return array("q", map(hash, phrases(self.texts)))

    @cached_property
    def lengths(self) -> "array[int]":
        """Each row's number of words."""
        return array("i", (own.count(b" ") + 1 if own else 0 for own in phrases(self.texts)))

    def cells_of(self, row_id: str | None) -> dict[str, Any]:
        row = self.row_of.get(row_id or "")
        return {} if row is None or self.corpus is None else self.corpus.row(row)

    def text_of(self, row_id: str | None) -> str | None:
        row = self.row_of.get(row_id or "")
        return None if row is None else self.texts[row]

    def section_of(self, row_id: str | None) -> str | None:
        row = self.row_of.get(row_id or "")
        return None if row is None or self.row_sections is None else self.row_sections[row] or None

    def family_of(self, row_id: str) -> str:
        """Returns one id for all the rows that the target collapses into one hit. Any other id stands for itself."""
        return self._families.get(row_id, (row_id,))[0]

    def relatives(self, row_id: str) -> Sequence[str]:
        """Returns the rows that may stand for this one, with itself."""
        return self._families.get(row_id, (row_id,))

    def shown_for(self, row_id: str) -> Sequence[str]:
        """Returns those of its relatives that `--where` keeps, or else the row alone."""
        relatives = self.relatives(row_id)
        return [row for row in relatives if len(relatives) == 1 or self.is_kept(row)] or [row_id]

    def is_kept(self, row_id: str) -> bool:
        """Returns whether the corpus has the row, and `--where` keeps it."""
        return self.corpus is not None and row_id in self.row_of and bool(self.corpus.kept[self.row_of[row_id]])

    def some(self, rows: Sequence[int], most: int, seed: object) -> Sequence[int]:
        """Returns a seeded sample of the rows, in their given order. Other rows that come or go barely change it."""
        if len(rows) <= most:
            return rows
        numbers, odd = np.asarray(rows), np.uint32(SeededRng(seed).below(2**32) | 1)
        chosen: list[int] = numbers[np.sort(np.argpartition(self.id_hashes[numbers] * odd, most)[:most])].tolist()
        return chosen

    @cached_property
    def id_hashes(self) -> NDArray[np.uint32]:
        return np.frombuffer(digests(self.ids, 4), ">u4").astype(np.uint32)

    @cached_property
    def is_of_sentences(self) -> bool:
        """Whether a hit is a chunk, which stands for every row that it holds."""
        return bool(self.corpus and self.corpus.source.by_sentence)

    @property
    def noun(self) -> str:
        """What people call one of its rows."""
        return "sentence" if self.is_of_sentences else "row"

    @cached_property
    def collapses(self) -> bool:
        return bool(self.corpus and self.corpus.source.collapse)

    @cached_property
    def _families(self) -> dict[str, list[str]]:
        """A row with an empty cell is a family of its own."""
        if not (self.corpus and self.corpus.source.collapse):
            return {}
        by_value: dict[str, list[str]] = {}
        for value, row_id in sorted(
            zip(self.corpus.required(self.corpus.source.collapse).texts, self.ids, strict=True)
        ):
            by_value.setdefault(value, []).append(row_id)
        return {row_id: family for value, family in by_value.items() if value for row_id in family}

    def rows_with(self, key: int) -> list[int]:
        return list(map(int, np.flatnonzero(np.asarray(self.keys) == key)))

    def has_words(self, key: int) -> bool:
        """Returns whether any row has the words with this key."""
        place = int(np.searchsorted(self._sorted_keys, key))
        return place < len(self.keys) and bool(self._sorted_keys[place] == key)

    @cached_property
    def _sorted_keys(self) -> NDArray[np.int64]:
        return np.sort(np.asarray(self.keys, dtype=np.int64))

    def key_of(self, case: Wanted) -> int:
        row = self.row_of.get(case.row or "")
        return (
            self.keys[row] if row is not None and case.text in (self.texts[row], None) else words_key(case.text or "")
        )

    def count_alike(self, cases: Sequence[Wanted]) -> list[int]:
        """For each case, the number of rows that its words cannot tell apart, its own among them."""
        keys, times = np.unique(self.keys, return_counts=True)
        twins = dict(zip(keys[times > 1].tolist(), times[times > 1].tolist(), strict=True))
        holders = self.count_holders([case.text for case in cases if case.part and case.text])
        return [(holders if case.part else twins).get(self.key_of(case), 1) for case in cases]

    def count_holders(self, texts: Collection[str]) -> Counter[int]:
        """How many rows hold each text's words, by its key. Only the rows that have its longest word are searched."""
        by_word: dict[bytes, set[bytes]] = {}
        for wanted in filter(None, phrases(texts)):
            by_word.setdefault(max(wanted.split(), key=len), set()).add(wanted)
        holders: Counter[int] = Counter()
        longest = set(by_word)
        for own in phrases(self.texts if by_word else ()):
            for word in longest.intersection(own.split()):
                spaced = b" %b " % own
                holders.update(hash(wanted) for wanted in by_word[word] if b" %b " % wanted in spaced)
        return holders


def index_of(corpus: Corpus) -> CorpusIndex:
    """Returns the index that the proofs of one run share."""
    return made_once("index", corpus, lambda: CorpusIndex(corpus, corpus.source.section_field))
