"""The pairs that show whether a column is searched. The variant is a word that a row has in that column alone."""

from collections import Counter
from functools import cache, partial

from searchproof.analysis.corpus import Wanted
from searchproof.analysis.vocabulary import SampledRow
from searchproof.core.words import STEM, is_unspaced, lower, start_of
from searchproof.proofs.recall.capabilities.pairs import RARE, SENTENCE, Pair, PairMaker

FIELD = "field:"
_MOST_COLUMNS = 8
_WORDS_READ = (SENTENCE, 100)  # of a cell; its first words are surer, since a long text may be cut


def column_pairs(maker: PairMaker) -> dict[str, list[Pair]]:
    filled = Counter(name for row in maker.rows for name in row.texts)
    names = sorted(name for name, _ in filled.most_common(_MOST_COLUMNS))
    columns = _ColumnWords(maker)
    return {
        FIELD + name: maker.surest([partial(columns.pair, name, most) for most in _WORDS_READ], maker.rows)
        for name in names
    }


class _ColumnWords:
    """Words are compared by their starts, since a stemmer or typo tolerance could take one for another."""

    def __init__(self, maker: PairMaker) -> None:
        self._maker = maker
        self._elsewhere = cache(self._rows_with_it_elsewhere)

    def pair(self, name: str, most_words: int, row: SampledRow) -> Pair | None:
        """The control is the start of another column, by which the row is known to be in the index."""
        maker, words = self._maker, row.terms.get(name, ())[:most_words]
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
            only={maker.corpus.ids[number] for number in self._alone(name, word)},
            place=place + 1,
        )

    def _tells(self, name: str, word: str, row: SampledRow, others: list[str]) -> bool:
        """Rows that have the word elsewhere would fill the page, so there must be few."""
        if len(word) <= 2 or (is_unspaced(word) and any(word[:2] in text or word[-2:] in text for text in others)):
            return False
        elsewhere = self._elsewhere(name, lower(word)[:STEM])
        return len(elsewhere) <= RARE and row.number not in elsewhere

    def _alone(self, name: str, word: str) -> set[int]:
        """Returns the rows that have the word in this column, and nothing like it in another."""
        rows = {row for row, column in self._maker.vocabulary.cells_with(word) if column == name}
        return rows.difference(self._elsewhere(name, lower(word)[:STEM]))

    def _rows_with_it_elsewhere(self, name: str, start: str) -> list[int]:
        """Returns a row once for each other column of it that has a word with this start, until there are too many."""
        cells = set()
        for row, column in self._maker.vocabulary.cells_with(start, is_whole=len(start) < STEM):
            if column != name:
                cells.add((row, column))
                if len(cells) > RARE:
                    break
        return [row for row, _ in cells]
