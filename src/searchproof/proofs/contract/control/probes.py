"""The queries by which a difference is looked for, beyond the log: rows, pairs, filters, sorts and later pages."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from msgspec import structs

from searchproof.analysis import word_changes
from searchproof.analysis.typed_queries import as_people_type
from searchproof.analysis.vocabulary import SampledRow, vocabulary_of
from searchproof.analysis.weight_probes import common_words
from searchproof.config.contract import Site
from searchproof.config.rules import SORT
from searchproof.core.rng import SeededRng
from searchproof.core.search import Query, common_params
from searchproof.core.words import lower, start_of, symbols_in
from searchproof.files.corpus import Corpus

# A fault that touches one such query in twenty shows among these with a chance of 99% or 72%, by their number.
_MANY, _FEW = 100, 25
_OF_A_SYMBOL = 8  # words, of those that rows have with each symbol
_ROWS_READ = 5000


def probes(site: Site, log: Sequence[Query], corpus: Corpus | None, k: int, seed: int) -> list[Query]:
    """`log` has the commonest searches first."""
    typed = _RowProbes(corpus, log, k, seed) if corpus else None
    words = [*typed.common_words()] if typed else []
    broad = [query for query in (*log[:_FEW], *words[:_FEW]) if query.text.strip()]
    made = [*typed.rows(), *words, *typed.pairs(), *typed.filtered(site.filters)] if typed else []
    return [*made, *_as_typed(broad[:2]), *_sorted(broad, site), *(_later_pages(broad) if site.paging else ())]


def _as_typed(queries: Sequence[Query]) -> Iterator[Query]:
    for query in queries:
        words = query.text.split()
        yield from (structs.replace(query, text=typed.text) for typed in as_people_type(words[0], words[-1]))


def _sorted(queries: Sequence[Query], site: Site) -> Iterator[Query]:
    for value, _ in site.sorts:
        yield from (query.with_params({SORT: value}) for query in queries)


def _later_pages(queries: Sequence[Query]) -> Iterator[Query]:
    """Each second page follows the long page that holds it, since it is judged by that."""
    for query in queries:
        yield from (structs.replace(query, k=2 * query.k), structs.replace(query, offset=query.k))


class _RowProbes:
    def __init__(self, corpus: Corpus, log: Sequence[Query], k: int, seed: int) -> None:
        self._corpus, self._k, self._vocabulary = corpus, k, vocabulary_of(corpus)
        self._constant = common_params([query.params for query in log])
        rows = (row for row in self._vocabulary.rows if corpus.kept[row.number])
        self._rows = sorted(rows, key=lambda row: SeededRng(seed, corpus.ids[row.number]).random())[:_ROWS_READ]

    def rows(self) -> Iterator[Query]:
        """Yields the start of each column of text, and its last words."""
        for row in self._rows[:_MANY]:
            for name, text in row.texts.items():
                yield self._query(start_of(text, 100), row.number)
                if len(text) > 100:
                    yield self._query(" ".join(row.terms[name][-2:]), row.number)

    def common_words(self) -> Iterator[Query]:
        return (self._query(word, row) for word, row in common_words(self._corpus)[:_MANY])

    def pairs(self) -> Iterator[Query]:
        """Yields rows' words with one change each, alone and two at a time."""
        changes: list[word_changes.WordChange] = [
            word_changes.other_case,
            word_changes.accents_dropped,
            word_changes.with_a_typo,
        ]
        changes += [word_changes.start_only, word_changes.nearly_whole, word_changes.inside_of]
        for change in (*changes, *word_changes.other_endings(self._vocabulary.words)[:2]):
            changed = ((row, next(filter(None, map(change, self._words(row))), None)) for row in self._rows)
            yield from islice((self._query(word, row.number) for row, word in changed if word), _FEW)
        accented = ((row, word) for row in self._rows for word in self._words(row) if not word.isascii())
        yield from (self._query(word, row.number) for row, word in islice(accented, _FEW))
        for row, other in islice(pairwise(row for row in self._rows if len(self._words(row)) > 1), _FEW):
            one, two = self._words(row)[:2]
            for text in (f"{two} {one}", f'"{one} {two}"', f'"{two} {one}"', f"{two} {self._words(other)[1]}"):
                yield self._query(text, row.number)
        yield from self._with_symbols()

    def filtered(self, filters: Sequence[str]) -> Iterator[Query]:
        """A row's commonest word finds it far down, where a filter that comes after a cut loses it."""
        for name in filters:
            for row in self._rows[:_MANY]:
                word = max(self._words(row), key=self._vocabulary.holders, default="")
                if word and (value := self._corpus.params_of(row.number, [name])):
                    query = self._query(word, row.number)
                    yield query.with_params(value)

    def _with_symbols(self) -> Iterator[Query]:
        by_symbol: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for row in self._rows:
            for chunk in lower(start_of(self._corpus.texts[row.number])).split():
                for symbol in symbols_in(chunk) if any(map(str.isalnum, chunk)) else ():
                    by_symbol[symbol].setdefault(chunk, row.number)
        for chunks in by_symbol.values():
            yield from (self._query(chunk, chunks[chunk]) for chunk in sorted(chunks, key=len)[:_OF_A_SYMBOL])

    def _words(self, row: SampledRow) -> list[str]:
        own = row.terms.get(self._corpus.source.text_field, ())[:_MANY]
        return [lower(word) for word in own if len(word) > 2 and not word.isdigit()]

    def _query(self, text: str, row: int) -> Query:
        carried = [name for name in self._constant if self._corpus.column(name)]
        own = self._corpus.params_of(row, [*self._corpus.source.param_fields, *carried])
        return Query(text, self._k, self._constant | own or None)
