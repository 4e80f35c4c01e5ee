"""Notices that a target shows one hit for each value of a column, as `collapse` and `distinct` make it do."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from searchproof.analysis.corpus import CorpusIndex
from searchproof.files.columns import CorpusColumn

_NO_KEY = re.compile(r"\s|^\d+\.\d+$")
_FEWEST_VALUES = 3  # for which another row stood in; one or two may have lost a row by chance


class LeftOut(NamedTuple):
    """A row that matches a query, and the hits of an answer that lacks it."""

    row: str
    hits: Sequence[str]


def collapsing_column(index: CorpusIndex, answers: Sequence[Sequence[str]], left_out: Sequence[LeftOut]) -> str | None:
    """Returns the column of which no answer has a value twice, and by which a hit stands in for most left-out rows.

    What collapses by brand also shows one hit for each product, so the column that accounts for the most is taken.
    Variants also share a price and a description, so of equals it is the one that looks like a key.
    """
    corpus = index.corpus
    if corpus is None:
        return None
    fitting = {}
    for column in (corpus.required(name) for name in corpus.names if name != corpus.id_field):
        stood_in = [one.row for one in left_out if has_a_stand_in(index, column, one)]
        is_most = 2 * len(stood_in) > len(left_out) and len(set(_values(index, column, stood_in))) >= _FEWEST_VALUES
        if is_most and not any(_repeats(_values(index, column, dict.fromkeys(hits))) for hits in answers):
            fitting[column.name] = len(stood_in), not any(map(_NO_KEY.search, column.texts)), -len(set(column.texts))
    return max(fitting, key=fitting.__getitem__, default=None)


def has_a_stand_in(index: CorpusIndex, column: CorpusColumn, left_out: LeftOut) -> bool:
    return not set(_values(index, column, [left_out.row])).isdisjoint(_values(index, column, left_out.hits))


def _values(index: CorpusIndex, column: CorpusColumn, ids: Iterable[str]) -> list[str]:
    return list(filter(None, (column.texts[index.row_of[hit]] for hit in ids if hit in index.row_of)))


def _repeats(values: Sequence[str]) -> bool:
    return len(set(values)) < len(values)
