"""What is known of a hit: its row in the corpus, and for the rest its own fields."""

from collections.abc import Mapping, Sequence
from typing import Any

from searchproof.analysis.corpus import CorpusIndex
from searchproof.core.search import Hit
from searchproof.proofs.rules.conditions import cell_of

ABSENT: Any = object()


class Rows:
    def __init__(self, index: CorpusIndex) -> None:
        self.index = index
        self.row_of: Mapping[str, int] = index.row_of
        self.columns: Mapping[str, Sequence[str]] = index.corpus.columns if index.corpus else {}
        self._values: Mapping[str, Sequence[Any]] = index.corpus.values if index.corpus else {}
        self.supplied: set[str] = set()  # the fields that were looked for in a hit, and found

    def forget_corpus(self) -> None:
        """For a target whose ids are its own. Each hit is then judged on its fields alone."""
        self.row_of, self.columns, self._values = {}, {}, {}

    def value(self, hit: Hit, name: str) -> Any:
        """Returns a value with its type, or `ABSENT` if neither the row nor the hit has it."""
        row = self.row_of.get(hit.id)
        if row is not None and name in self._values:
            return self._values[name][row]
        if row is not None and name in self.columns:
            return self.columns[name][row]
        found = _own_value(hit, name)
        if found is not ABSENT:
            self.supplied.add(name)
        return found

    def cell(self, hit: Hit, name: str) -> str:
        value = self.value(hit, name)
        return "" if value is ABSENT else cell_of(value)


def _own_value(hit: Hit, name: str) -> Any:
    if name == "id":
        return hit.id
    if name == "score" and hit.score is not None:
        return hit.score
    if name in hit.fields:
        return hit.fields[name]
    value: Any = hit.fields
    for step in name.split("."):
        if not isinstance(value, Mapping) or step not in value:
            return ABSENT
        value = value[step]
    return value
