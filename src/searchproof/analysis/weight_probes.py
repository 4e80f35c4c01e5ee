"""The queries from whose answers a ranking's weights are fitted. Each is one word, so no operator bears on them."""

from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from searchproof.analysis.ranking import Entry
from searchproof.analysis.ties import Ties
from searchproof.analysis.vocabulary import folded_words, vocabulary_of
from searchproof.analysis.weights import RankedList
from searchproof.core.rng import sample
from searchproof.files.corpus import Corpus

DEPTH = 30
_WORDS, _WORDS_OF_A_GROUP = 300, 60
MOST_PROBES = _WORDS + 2 * _WORDS_OF_A_GROUP  # with those for the new and the edited rows
_FEWEST_HOLDERS = 5
_STOP_WORD = 0.3  # of the rows; a word that more of them have is likely to be ignored


class ProbeWord(NamedTuple):
    word: str
    row: int  # one that holds it, whose parameters it may be asked with


def common_words(corpus: Corpus) -> list[ProbeWord]:
    vocabulary, kept = vocabulary_of(corpus), set(corpus.probed)
    holders = vocabulary.holders_among(kept)
    most = _STOP_WORD * len(vocabulary.rows)
    usable = [word for word, rows in holders.items() if _FEWEST_HOLDERS <= rows <= most and _is_typed(word)]
    return [
        ProbeWord(word, max((row for row, _ in vocabulary.cells_with(word) if row in kept), key=corpus.ids.__getitem__))
        for word in sorted(usable, key=lambda word: (-holders[word], word))[:_WORDS]
    ]


def words_of_rows(corpus: Corpus, ids: Collection[str]) -> Iterator[ProbeWord]:
    """Yields words of these rows that have so few other holders that an answer shows them all."""
    vocabulary, wanted = vocabulary_of(corpus), set(ids)
    found = {
        word: row.number
        for row in vocabulary.rows
        if corpus.ids[row.number] in wanted
        for word in folded_words(row)
        if _is_typed(word) and _FEWEST_HOLDERS <= vocabulary.holders(word) <= DEPTH
    }
    yield from (ProbeWord(word, found[word]) for word in sample(sorted(found), _WORDS_OF_A_GROUP, "words of rows"))


def ranked_list(query: str, hits: Sequence[Entry], ties: Ties, rows: Container[str]) -> RankedList:
    """The order of true ties is an accident of the index, which a rebuild may change, so they share a rank."""
    hits = hits[:DEPTH]
    ranks: list[float] = list(range(1, len(hits) + 1))
    if not ties.tell_nothing(hits, len(hits)):
        for _, tie in groupby(enumerate(_first_of_ties(hits, ties)), key=lambda pair: pair[1]):
            places = [place for place, _ in tie]
            ranks[places[0] : places[-1] + 1] = [(places[0] + places[-1]) / 2 + 1] * len(places)
    known = [(hit.id, rank) for hit, rank in zip(hits, ranks, strict=True) if hit.id in rows and not hit.nth]
    return RankedList(query, [row for row, _ in known], [rank for _, rank in known])


def _first_of_ties(hits: Sequence[Entry], ties: Ties) -> Iterable[int]:
    first = 0
    for place, hit in enumerate(hits):
        first = first if ties.between(hits[first], hit) else place
        yield first


def _is_typed(word: str) -> bool:
    return not word.isdigit() and (len(word) > 2 or not word.isascii())
