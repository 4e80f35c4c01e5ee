"""What has happened to a corpus's rows since an earlier day.

A snapshot keeps seven bytes for each row that `--where` keeps: hashes of its id, of its own words, and of the words in
its other columns. Words with digits are left out of the last, so a new price, view count or date changes nothing.
"""

import base64
import hashlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from searchproof.core.search import as_text
from searchproof.core.words import phrase, words
from searchproof.files.context import made_once
from searchproof.files.corpus import Corpus
from searchproof.files.rows import cell_text

Keys: TypeAlias = NDArray[np.uint64]

_ID_BITS, _OWN_BITS, _OTHER_BITS = 28, 16, 12
_BYTES = 7
_MOST_EDITED = 0.5  # if more rows differ in their other columns, one of those is the export's own stamp


@dataclass(frozen=True)
class Snapshot:
    keys: Keys  # sorted

    @classmethod
    def decode(cls, text: str) -> Self:
        """Raises `ValueError` if the text is damaged."""
        packed = np.frombuffer(base64.b64decode(text, validate=True), np.uint8).reshape(-1, _BYTES)
        return cls(np.sort(np.pad(packed, ((0, 0), (1, 0))).view(">u8").ravel().astype(np.uint64)))

    def encode(self) -> str:
        return base64.b64encode(self.keys.astype(">u8").view(np.uint8).reshape(-1, 8)[:, 1:].tobytes()).decode()

    def holds(self, keys: Keys, *, ignored_bits: int = 0) -> NDArray[np.bool_]:
        """Marks the keys that it has, but for their last bits."""
        return np.isin(keys >> np.uint64(ignored_bits), self.keys >> np.uint64(ignored_bits))


class Churn:
    """Today's corpus beside an earlier day's. With no snapshot of that day, only what is gone can be told."""

    def __init__(self, corpus: Corpus, then: Snapshot | None) -> None:
        self.corpus, self.then = corpus, then
        self._place = {corpus.ids[row]: place for place, row in enumerate(corpus.probed)}

    def is_kept(self, row_id: str) -> bool:
        """Returns whether today's corpus has the row, and `--where` keeps it."""
        return row_id in self._place

    def is_steady(self, row_id: str) -> bool:
        """Returns whether both days hold the row with the same words."""
        return row_id in self._place and bool(self._steady[self._place[row_id]])

    def steady_text(self, row_id: str) -> str | None:
        return self.corpus.texts[self.corpus.probed[self._place[row_id]]] if self.is_steady(row_id) else None

    def has_arrived(self, row_id: str) -> bool:
        """Returns whether today's row is known to be new, or edited."""
        return row_id in self._place and not self._steady[self._place[row_id]]

    def is_new(self, row_id: str) -> bool:
        return row_id in self._place and not self._known[self._place[row_id]]

    def is_reworded(self, row_id: str) -> bool:
        """Returns whether the row is known to have other words in the columns that the corpus names."""
        return row_id in self._place and not self.is_new(row_id) and not self._same_own_words[self._place[row_id]]

    def now(self) -> Snapshot:
        return Snapshot(np.sort(self._keys))

    def in_common(self) -> Snapshot:
        """Returns the snapshot for answers that come partly from each day."""
        return Snapshot(np.sort(self._keys[self._steady]))

    def counts(self) -> dict[str, int]:
        assert self.then
        known, steady = int(self._known.sum()), int(self._steady.sum())
        removed = int((~self.now().holds(self.then.keys, ignored_bits=_OWN_BITS + _OTHER_BITS)).sum())
        return {"added": len(self._place) - known, "removed": removed, "edited": known - steady, "steady": steady}

    @cached_property
    def _keys(self) -> Keys:
        return made_once("row keys", self.corpus, lambda: np.asarray(array("Q", _row_keys(self.corpus)), np.uint64))

    @cached_property
    def _known(self) -> NDArray[np.bool_]:
        return self._held_then(_OWN_BITS + _OTHER_BITS)

    @cached_property
    def _same_own_words(self) -> NDArray[np.bool_]:
        return self._held_then(_OTHER_BITS)

    @cached_property
    def _steady(self) -> NDArray[np.bool_]:
        same = self._held_then(0)
        return same if same.sum() >= (1 - _MOST_EDITED) * self._same_own_words.sum() else self._same_own_words

    def _held_then(self, ignored_bits: int) -> NDArray[np.bool_]:
        if self.then is None:
            return np.ones(len(self._place), np.bool_)
        return self.then.holds(self._keys, ignored_bits=ignored_bits)


def _row_keys(corpus: Corpus) -> Iterator[int]:
    """A row's own words are those that are searched, and the parameters under which it is found."""
    source = corpus.source
    own = [source.text_field, *source.index_fields, *source.param_fields]
    for number in corpus.probed:
        row = corpus.row(number)
        own_words = "\0".join(phrase(cell_text(row.get(name))) for name in own)
        others = sorted(word for name, value in row.items() if name not in own for word in _words_in(value))
        key = _hash(corpus.ids[number], _ID_BITS) << _OWN_BITS | _hash(own_words, _OWN_BITS)
        yield key << _OTHER_BITS | _hash(" ".join(others), _OTHER_BITS)


def _words_in(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [word for part in (value.values() if isinstance(value, dict) else value) for word in _words_in(part)]
    if not isinstance(value, str | bool):
        return []
    return [word for word in words(as_text(value)) if word.isalpha() or not any(map(str.isdigit, word))]


def _hash(text: str, bits: int) -> int:
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=4).digest()
    return int.from_bytes(digest, "big") >> (32 - bits)
