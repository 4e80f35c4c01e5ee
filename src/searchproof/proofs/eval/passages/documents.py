"""Which document a hit comes from, and where in the corpus each answer stands."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from functools import lru_cache
from posixpath import splitext

import polars as pl

from searchproof.analysis.passages import Passage, held
from searchproof.proofs.eval.passages.store import Retrieved

_CHUNK_NUMBER = re.compile(r"#[^#]*$|[:@/_. -]+(?:(?:chunk|part|page|c|p)[_ -]?)?\d+(?:[:_-]\d+)?$")
_PROBE = 24
_ANSWERS_AT_ONCE = 20_000
_MOST_ROWS = 100  # in which one answer is looked for


class Sources:
    """The documents that the questions name. A path matches by its end, and with or without its extension."""

    def __init__(self, named: Iterable[str]) -> None:
        self._stems = set(map(_stem, named))

    def has(self, hit: Retrieved, sources: Iterable[str]) -> bool:
        return any(_is_same(name, _as_path(source)) for source in sources for name in _names_of(hit))

    def knows(self, hit: Retrieved) -> bool:
        """Returns whether the hit comes from a document that some question names."""
        return bool(self._stems) and any(_stem(name) in self._stems for name in _names_of(hit))

    def is_from_another(self, hit: Retrieved, sources: Sequence[str]) -> bool:
        """A hit's `source` may be anything, such as "web". So it must be seen to be a name of the same sort."""
        if not sources or hit.source is None:
            return False
        if self.has(hit, [*sources, *(_CHUNK_NUMBER.sub("", source) for source in sources)]):
            return False
        extensions = {splitext(source)[1] for source in sources} - {""}
        return _stem(hit.source) in self._stems or splitext(hit.source)[1] in extensions


class DocumentNames:
    """The documents that a corpus has. A name matches as it does for `Sources`."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_stem: dict[str, list[str]] = {}
        for name in map(_as_path, names):
            self._by_stem.setdefault(_stem(name), []).append(name)

    def __contains__(self, source: str) -> bool:
        names = (_as_path(source), _as_path(document_of(source, None)))
        return any(_is_same(name, own) for name in names for own in self._by_stem.get(_stem(name), ()))


def document_of(row_id: str, source: str | None) -> str:
    """An id that ends in a number may be a chunk's or a document's. It is a chunk's if a file's name comes first."""
    document = _CHUNK_NUMBER.sub("", row_id)
    return source or (document if "#" in row_id or splitext(document)[1] else row_id)


def _names_of(hit: Retrieved) -> Iterator[str]:
    if hit.source is not None:
        yield _as_path(hit.source)
    yield _as_path(hit.id)
    if hit.source is None:
        yield _as_path(_CHUNK_NUMBER.sub("", hit.id))


def _as_path(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")


def _stem(name: str) -> str:
    return splitext(_as_path(name))[0].rpartition("/")[2]


def _is_same(one: str, other: str) -> bool:
    pairs = (one, other), (other, one)
    return any(
        f"/{long}".endswith(f"/{short}") or (long[-1:].isalpha() and f"/{splitext(long)[0]}".endswith(f"/{short}"))
        for long, short in pairs
    )


class AnswerPresence(Enum):
    WHOLE = "in one row"
    SPLIT = "in several rows together"
    ABSENT = "in no row"
    UNKNOWN = "made of words that too many rows have"


def locate(answers: Sequence[str], texts: Sequence[str]) -> dict[str, AnswerPresence]:
    """Returns how each answer stands in these rows, which are whole documents, or chunks in their order."""
    keys = pl.DataFrame({"key": [Passage(text).key for text in texts]}, {"key": pl.String}).with_row_index("row")
    passage = lru_cache(maxsize=1000)(lambda row: Passage(texts[row]))
    standings = {}
    for start in range(0, len(answers), _ANSWERS_AT_ONCE):
        batch = {text: Passage(text) for text in answers[start : start + _ANSWERS_AT_ONCE]}
        rows_with = _rows_with({probe for answer in batch.values() for probe in _probes(answer.key)}, keys)
        for text, answer in batch.items():
            holders = sorted((rows_with.get(probe, []) for probe in _probes(answer.key)), key=len)
            rows = [row for row, _ in Counter(row for rows in holders for row in rows).most_common(_MOST_ROWS)]
            if any(answer in passage(row) for row in rows):
                standings[text] = AnswerPresence.WHOLE
                continue
            reaches = ((row, 1 + len(answer.key) // len(passage(row).key)) for row in rows)
            near = {row + step for row, reach in reaches for step in range(-reach, reach + 1)}
            chunks = [passage(row) for row in sorted(near) if 0 <= row < len(texts)]
            if held(answer, chunks).size == answer.size:
                standings[text] = AnswerPresence.SPLIT
            else:
                standings[text] = (
                    AnswerPresence.ABSENT if len(rows) < _MOST_ROWS or not holders[0] else AnswerPresence.UNKNOWN
                )
    return standings


def _probes(key: str) -> set[str]:
    """Returns the start, the middle and the end. One cut cannot go through both ends."""
    size = max(1, min(_PROBE, len(key) // 2))
    middle = (len(key) - size) // 2
    return {key[:size], key[middle : middle + size], key[-size:], *([key] if len(key) < _PROBE else [])}


def _rows_with(probes: set[str], keys: pl.DataFrame) -> dict[str, list[int]]:
    found = keys.select("row", probe=pl.col("key").str.extract_many(list(probes), overlapping=True).list.unique())
    by_probe = found.explode("probe").drop_nulls().group_by("probe").agg(pl.col("row").sort().head(_MOST_ROWS))
    return dict(by_probe.iter_rows())
