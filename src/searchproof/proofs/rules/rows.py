"""What is known of a hit: its row in the corpus, and for the rest its own fields."""

from collections.abc import Mapping, Sequence
from typing import Any

from searchproof.analysis.corpus import CorpusIndex
from searchproof.core.fields import value_at
from searchproof.core.search import Hit
from searchproof.files.columns import CorpusColumn
from searchproof.files.corpus import Corpus

ABSENT: Any = object()


class HitRows:
    def __init__(self, index: CorpusIndex) -> None:
        self.index = index
        self.corpus: Corpus | None = index.corpus
        self.row_of: Mapping[str, int] = index.row_of
        self.supplied: set[str] = set()  # the fields that were looked for in a hit, and found

    def forget_corpus(self) -> None:
        """For a target whose ids are its own. Each hit is then judged on its fields alone."""
        self.corpus, self.row_of = None, {}

    def in_corpus(self, name: str) -> CorpusColumn | None:
        return self.corpus.column(name) if self.corpus else None

    def value(self, hit: Hit, name: str) -> Any:
        """Returns a value as it would be sent to the target, or `ABSENT` if neither the row nor the hit has it."""
        row, column = self.row_of.get(hit.id), self.in_corpus(name)
        return column.params[row] if column and row is not None else self._own_value(hit, name)

    def shown_value(self, hit: Hit, name: str) -> Any:
        """Returns the value that a user sees, which is the hit's own if it has one."""
        return own if (own := self._own_value(hit, name)) is not ABSENT else self.value(hit, name)

    def shown_column(self, hits: Sequence[Hit], name: str) -> CorpusColumn:
        own = [self._own_value(hit, name) for hit in hits]
        return self.column(hits, name) if any(value is ABSENT for value in own) else CorpusColumn(name, own)

    def matches(self, hit: Hit, name: str, wanted: Any, *, any_case: bool = False) -> bool | None:
        """Returns whether the hit matches a filter, or None if it has no such value."""
        row, column = self.row_of.get(hit.id), self.in_corpus(name)
        if column and row is not None:
            return column.matches(row, wanted, any_case=any_case)
        value = self._own_value(hit, name)
        return None if value is ABSENT else CorpusColumn(name, [value]).matches(0, wanted, any_case=any_case)

    def column(self, hits: Sequence[Hit], name: str) -> CorpusColumn:
        """Returns these hits' cells. They have the type of the corpus's column, if it has all of them."""
        rows, column = [self.row_of.get(hit.id) for hit in hits], self.in_corpus(name)
        if column and None not in rows:
            return column.of_rows([row for row in rows if row is not None])
        return CorpusColumn(name, [None if (value := self.value(hit, name)) is ABSENT else value for hit in hits])

    def _own_value(self, hit: Hit, name: str) -> Any:
        own = {"id": hit.id} | ({} if hit.score is None else {"score": hit.score})
        value = own[name] if name in own else value_at(hit.fields, name)
        if value is None and name not in hit.fields:
            return ABSENT
        self.supplied.add(name)
        return value
