"""The pairs that show whether a column is searched. The variant is a word that a row has in that column alone."""

from collections import Counter, defaultdict
from functools import partial

from searchproof.analysis.corpus import Wanted
from searchproof.analysis.vocabulary import SampledRow
from searchproof.core.words import is_unspaced, lower, start_of
from searchproof.proofs.recall.capabilities.pairs import RARE, SENTENCE, START, Pair, PairMaker

FIELD = "field:"
_MOST_COLUMNS = 8
_WORDS_READ = (SENTENCE, 100)  # of a cell; its first words are surer, since a long text may be cut


def column_pairs(maker: PairMaker) -> dict[str, list[Pair]]:
    filled = Counter(name for row in maker.rows for name in row.texts)
    names = sorted(name for name, _ in filled.most_common(_MOST_COLUMNS))
    columns = _ColumnWords(maker)
    return {FIELD + name: maker.surest([partial(columns.pair, name, most) for most in _WORDS_READ]) for name in names}


class _ColumnWords:
    """Words are compared by their starts, since a stemmer or typo tolerance could take one for another."""

    def __init__(self, maker: PairMaker) -> None:
        self._maker = maker
        self._in_column: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._anywhere = Counter[str]()
        self._alone: defaultdict[tuple[str, str], set[str]] = defaultdict(set)  # by column and word: the rows' ids
        for row in maker.vocabulary.rows:
            words = {name: set(map(lower, own)) for name, own in row.terms.items()}
            starts = {name: {word[:START] for word in own} for name, own in words.items()}
            columns_with = Counter(start for own in starts.values() for start in own)
            self._anywhere.update(columns_with)
            for name, own in words.items():
                self._in_column[name].update(starts[name])
                for word in own:
                    if columns_with[word[:START]] == 1:
                        self._alone[name, word].add(maker.id_of(row))

    def pair(self, name: str, most_words: int, row: SampledRow) -> Pair | None:
        """The control is the start of another column, by which the row is known to be in the index."""
        maker, words = self._maker, row.terms.get(name, [])[:most_words]
        others = [text for other, text in row.texts.items() if other != name]
        word = next((word for word in maker.by_rarity(words) if self._tells(name, word, row, others)), None)
        if word is None:
            return None
        control = max(others, key=len) if name == maker.text_field and others else row.texts.get(maker.text_field, "")
        place = words.index(word)
        return Pair(
            maker.typed(start_of(control, 100)),
            " ".join(maker.sentence(words, place)[0]),
            Wanted("", maker.id_of(row), maker.corpus.texts[row.number]),
            maker.params_of(row),
            only=self._alone[name, lower(word)],
            place=place + 1,
        )

    def _tells(self, name: str, word: str, row: SampledRow, others: list[str]) -> bool:
        """Rows that have the word elsewhere would fill the page, so there must be few."""
        start = lower(word)[:START]
        if is_unspaced(word) and any(word[:2] in text or word[-2:] in text for text in others):
            return False
        is_alone = self._maker.id_of(row) in self._alone.get((name, lower(word)), ())
        return is_alone and len(word) > 2 and self._anywhere[start] - self._in_column[name][start] <= RARE
