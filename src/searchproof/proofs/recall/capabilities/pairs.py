"""Makes each capability's minimal pairs from the corpus. Each depends only on the seed and its row."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, filterfalse, islice, pairwise
from typing import Any, NamedTuple

from searchproof.analysis import word_changes
from searchproof.analysis.corpus import Wanted
from searchproof.analysis.model_numbers import is_model_number, written_otherwise
from searchproof.analysis.vocabulary import SampledRow, Vocabulary, folded_words, rows_that_may_have, text_cells
from searchproof.analysis.word_changes import WordChange
from searchproof.core.jsontext import digest
from searchproof.core.rng import SeededRng
from searchproof.core.words import STEM, is_unspaced, lower, phrase, terms

PAIRS = 40
_ENOUGH = 15  # pairs of the surer kind, with which no weaker ones are added
_ROWS_TRIED = 20_000
_OF_A_STOP_WORD = 0.3  # of the rows; a short word that more of them have is no subject of theirs
_SYMBOLS = "+#.@$"
_NAME_WITH_A_SYMBOL = re.compile(r"[^\W\d]\w*[+#]+|[.#@$][^\W\d]\w+")
_SIGN_OF_SUCH_A_NAME = re.compile(r"[+#.@$](?:(?<=[+#])|\w)")  # far quicker to look for
_ASCII_BUT_DIGITS = bytes(range(128)).translate(None, b"0123456789")
RARE = 5  # rows that hold a word
SENTENCE = 12  # words


class Style(NamedTuple):
    """How a control is typed for this engine."""

    sentences: bool = False  # a dense retriever does not find a row by one rare word
    as_written: bool = False  # and not in lower case


@dataclass(frozen=True)
class Pair:
    control: str
    variant: str
    wanted: Wanted
    params: Mapping[str, Any] | None
    either_way: bool = False  # it counts if either query finds the row, and works if both do
    only: Set[str] | None = None  # the rows that count for the variant, if not all that hold the wanted words
    place: int = 0  # of the variant's word in its text, from 1
    k: int = 10  # the hits among which the variant must find the row
    beside: str | None = None  # a rare word of the row, which brings it up among the many that a synonym finds
    is_compared: bool = False  # its variant is judged by whether the answer changes, and not by the row
    any_hit: bool = False  # its variant is a word of so many rows that any hit will do
    excluded: str | None = None  # a further query, which must not find the row
    unlike: str | None = None  # a further query, which must not get the variant's answer

    @property
    def key(self) -> str:
        """A short name that the pair has on any day, whichever way round it is."""
        return digest(
            [self.wanted.row, *sorted([lower(self.control), "" if self.is_compared else lower(self.variant)])]
        )[:8]


def _chunks(text: str, edges: str = ".,;:()") -> list[str]:
    return [chunk.strip(edges) for chunk in text.split()]


def _stem(spaced: str) -> str:
    """Returns how a word starts whatever its ending. A row with such a word may be found without any synonym."""
    return spaced[:-2] if len(spaced.strip()) > STEM else spaced[:-1]


def _has_a_digit(text: str) -> bool:
    return any(map(str.isdigit, text.encode(errors="replace").translate(None, _ASCII_BUT_DIGITS).decode()))


class PairMaker:
    def __init__(self, vocabulary: Vocabulary, seed: int, style: Style) -> None:
        self.vocabulary, self.style, self.corpus = vocabulary, style, vocabulary.corpus
        self.text_field, self._seed = self.corpus.source.text_field, seed
        rows = [row for row in vocabulary.rows if self.corpus.kept[row.number]]
        self.rows = sorted(rows, key=lambda row: SeededRng(seed, self.corpus.ids[row.number]).random())[:_ROWS_TRIED]

    def in_style(self, style: Style) -> "PairMaker":
        other = copy(self)
        other.style = style
        return other

    def controls(self) -> list[Pair]:
        """Returns pairs with no change, by which a style is tried."""
        return self._changing([lambda word: word if len(word) > 2 else None], self.rows, may_be_a_word=True)

    def with_typos(self) -> list[Pair]:
        return self._changing([word_changes.with_a_typo], self.rows)

    def by_capability(self) -> dict[str, list[Pair]]:
        endings = word_changes.other_endings(self.vocabulary.words)
        starts = self._changing([self._telling_start], self.rows)
        longer = self._first(map(self._with_another_word, self.rows, self.rows[1:] + self.rows[:1]))
        # A capability that has few pairs would read every row, so it is given only those that could make one.
        with_numerals = [row for row in self.rows if _has_a_digit(row.texts.get(self.text_field, ""))]
        beyond_ascii = [row for row in self.rows if not "".join(self.own(row)).isascii()]
        return {
            "case": self._changing([word_changes.other_case], self.rows, may_be_a_word=True, either_way=True),
            "accents": self._changing(
                [word_changes.accents_dropped_clearly, word_changes.accents_dropped], beyond_ascii, either_way=True
            ),
            "stemming": self._changing(endings, self.rows),
            "typos": self.with_typos(),
            "prefixes": [*starts, *islice(filter(None, map(self._typed_further, starts)), PAIRS // 2)],
            "word-order": self._first(map(self._reordered, self.rows)),
            "extra-words": longer,
            "all-words": [replace(pair, variant=pair.control, excluded=pair.variant) for pair in longer],
            "stop-words": [*self._first(map(self._with_a_stop_word, self.rows)), *self._by_common_words()],
            "phrases": self._first(map(self._quoted, self.rows)),
            "symbols": self._first(map(self._with_its_symbol, self.rows)),
            "punctuation": self._changing([word_changes.in_brackets], self.rows),
            "digits": self.surest([partial(self._by_a_number, split) for split in (_chunks, terms)], with_numerals),
            "model-numbers": self._first(map(self._by_a_model, with_numerals)),
            "unspaced-text": self._changing([word_changes.inside_of], beyond_ascii),
        }

    def for_synonyms(self, synonyms: Sequence[tuple[str, str]]) -> list[Pair]:
        """Returns a pair for each word that someone types whose meaning is in a row that lacks it."""
        pairs = []
        for (typed, meant), rows in self._rows_that_need(synonyms).items():
            if not (kept := list(filter(self.corpus.kept.__getitem__, rows))):
                continue
            row = min(kept, key=lambda row: SeededRng(self._seed, self.corpus.ids[row]).random())
            own = [word for word in terms(self.corpus.texts[row])[:100] if lower(word) not in terms(lower(meant))]
            rare = [self.typed(word) for word in self.by_rarity(own) if len(word) > 2]
            wanted, only = Wanted("", self.corpus.ids[row], meant, part=True), {self.corpus.ids[row] for row in rows}
            params = self.corpus.params_of(row) or None
            pairs.append(Pair(meant, typed, wanted, params, only=only, beside=rare[0] if rare else ""))
        return pairs

    def _rows_that_need(self, synonyms: Sequence[tuple[str, str]]) -> dict[tuple[str, str], list[int]]:
        """Maps each synonym to the rows that have its meaning and lack the word itself. It looks in every row."""
        by_first_word: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        spaced = {text: f" {phrase(text)} " for pair in synonyms for text in pair}
        for typed, meant in dict.fromkeys(synonyms):
            by_first_word[phrase(meant).partition(" ")[0]].append((typed, meant))
        rows: dict[tuple[str, str], list[int]] = {pair: [] for pair in synonyms}
        for row in rows_that_may_have(by_first_word, self.corpus):
            text = f" {phrase(' '.join(text_cells(self.corpus, self.corpus.row(row)).values()))} "
            for word in by_first_word.keys() & text.split():
                for typed, meant in by_first_word[word]:
                    rest = text.replace(spaced[meant], " ")
                    if rest != text and spaced[typed] not in text and _stem(spaced[typed]) not in rest:
                        rows[typed, meant].append(row)
        return rows

    def id_of(self, row: SampledRow) -> str:
        return self.corpus.ids[row.number]

    def params_of(self, row: SampledRow) -> dict[str, Any] | None:
        return self.corpus.params_of(row.number) or None

    def own(self, row: SampledRow) -> Sequence[str]:
        return row.terms.get(self.text_field, ())

    def typed(self, text: str) -> str:
        return text if self.style.as_written else lower(text)

    def by_rarity(self, words: Iterable[str]) -> list[str]:
        return sorted(dict.fromkeys(words), key=self.vocabulary.holders)

    def sentence(self, words: Sequence[str], place: int) -> tuple[list[str], int]:
        """Returns the words around one, or that word alone if the engine is lexical, and its place among them."""
        start = max(0, min(place - SENTENCE // 2, len(words) - SENTENCE)) if self.style.sentences else place
        size = SENTENCE if self.style.sentences else 1
        return [self.typed(word) for word in words[start : start + size]], place - start

    def _changing(
        self,
        kinds: Sequence[WordChange],
        rows: Sequence[SampledRow],
        *,
        may_be_a_word: bool = False,
        either_way: bool = False,
    ) -> list[Pair]:
        """Returns pairs that change a row's rarest word that can be changed, by the surest kinds of change."""

        def pair(change: WordChange, unfit: set[str], row: SampledRow) -> Pair | None:
            """A word that is unfit is not tried again, so a change that suits few words is cheap too."""
            own = self.own(row)[:100]
            for word in self.by_rarity(filterfalse(unfit.__contains__, own)):
                changed = len(word) > 2 and not word.isdigit() and change(self.typed(word))
                if changed and (may_be_a_word or not self.vocabulary.holders(changed)):
                    break
                unfit.add(word)
            else:
                return None
            around, place = self.sentence(own, own.index(word))
            variant = " ".join([*around[:place], changed, *around[place + 1 :]])
            wanted = self._holding(row, " ".join(around))
            return Pair(" ".join(around), variant, wanted, self.params_of(row), either_way)

        return self.surest([partial(pair, change, set()) for change in kinds], rows)

    def surest(self, makers: Sequence[Callable[[SampledRow], Pair | None]], rows: Sequence[SampledRow]) -> list[Pair]:
        """Returns the first maker's pairs. The next maker's are added only if there are too few."""
        pairs: list[Pair] = []
        for make in makers:
            if len(pairs) < _ENOUGH:
                pairs = self._first(chain(pairs, map(make, rows)))
        return pairs

    def _first(self, candidates: Iterable[Pair | None]) -> list[Pair]:
        """Returns the first pairs that differ from each other. Of twice as many, those with rarer words are kept."""
        distinct: dict[str, Pair] = {}
        for pair in filter(None, candidates):
            distinct.setdefault(lower(pair.variant), pair)
            if len(distinct) == 2 * PAIRS:
                break
        return sorted(distinct.values(), key=lambda pair: self.vocabulary.holders(pair.control) > RARE)[:PAIRS]

    def _telling_start(self, word: str) -> str | None:
        start = word_changes.start_only(word)
        return (
            start if start and self.vocabulary.holders_of_start(start) <= self.vocabulary.holders(word) + RARE else None
        )

    def _typed_further(self, pair: Pair) -> Pair | None:
        """Its control is the short start, so that typo tolerance alone does not pass for a search by prefix."""
        longer = word_changes.nearly_whole(pair.control) if " " not in pair.control else None
        is_fit = longer and longer != pair.variant and not self.vocabulary.holders(longer)
        return replace(pair, control=pair.variant, variant=longer) if longer and is_fit else None

    def _with_a_stop_word(self, row: SampledRow) -> Pair | None:
        control, held = " ".join(self._window(row, 2)), folded_words(row)
        word = next((word for word in self._stop_words if word not in held), None)
        if not (control and word):
            return None
        return Pair(control, f"{word} {control}", self._holding(row, control), self.params_of(row))

    def _by_common_words(self) -> Iterator[Pair]:
        """A list of stop words that is too long leaves a search for one of the commonest words with nothing."""
        for word in () if self.style.sentences else self._commonest[: PAIRS // 2]:
            cells = set(self.vocabulary.cells_with(word))
            if row := next((row for row in self.rows if (row.number, self.text_field) in cells), None):
                control = " ".join(self._window(row, 2))
                yield Pair(control, word, self._holding(row, control), self.params_of(row), any_hit=True)

    @cached_property
    def _commonest(self) -> list[str]:
        common = (word for word in self.vocabulary.words if self.vocabulary.holders(word) > RARE)
        words = (word for word in common if word.isalpha() and not is_unspaced(word) and len(word) > 1)
        return sorted(words, key=lambda word: (-self.vocabulary.holders(word), word))

    @cached_property
    def _stop_words(self) -> Sequence[str]:
        """Prose shows its own. Titles have too few, and people type English ones at those."""
        most = _OF_A_STOP_WORD * len(self.vocabulary.rows)
        own = [word for word in self._commonest[:5] if len(word) <= 3 and self.vocabulary.holders(word) > most]
        return [*own, "the", "of"]

    def _quoted(self, row: SampledRow) -> Pair | None:
        """Two neighbours in quotes must find the row, and the same two the other way round must not."""
        text = f" {phrase(' '.join(row.texts.values()))} "
        neighbours = pairwise(map(self.typed, row.texts.get(self.text_field, "").split()[:100]))
        plain = (
            two for two in neighbours if all(word.isalpha() and len(word) > 2 and not is_unspaced(word) for word in two)
        )
        fit = [two for two in plain if f" {phrase(' '.join(two[::-1]))} " not in text]
        if not fit:
            return None
        one, other = min(fit, key=lambda two: min(map(self.vocabulary.holders, two)))
        control = f"{one} {other}"
        return Pair(
            control, f'"{control}"', self._holding(row, control), self.params_of(row), excluded=f'"{other} {one}"'
        )

    def _with_its_symbol(self, row: SampledRow) -> Pair | None:
        """A name such as C++ or .NET must find its row, and not be read as C or NET."""
        text = row.texts.get(self.text_field, "")
        chunks = _chunks(text, ",;:()") if _SIGN_OF_SUCH_A_NAME.search(text) else []
        name = next(filter(_NAME_WITH_A_SYMBOL.fullmatch, filterfalse(str.isalpha, chunks)), None)
        rare = name and next((word for word in self.by_rarity(self.own(row)[:100]) if word not in name), None)
        if not (name and rare):
            return None
        control, bare = self.typed(rare), self.typed(name.strip(_SYMBOLS))
        variant = f"{self.typed(name)} {control}"
        return Pair(control, variant, self._holding(row, control), self.params_of(row), unlike=f"{bare} {control}")

    def _window(self, row: SampledRow, size: int) -> list[str]:
        """Returns a few words in a row, which hold the rarest."""
        own = self.own(row)[:100]
        size = SENTENCE if self.style.sentences else size
        start = max(0, min(own.index(self.by_rarity(own)[0]), len(own) - size)) if own else 0
        return [self.typed(word) for word in own[start : start + size]]

    def _reordered(self, row: SampledRow) -> Pair | None:
        window = self._window(row, 3)
        if window == window[::-1]:
            return None
        return Pair(" ".join(window), " ".join(window[::-1]), self._holding(row, " ".join(window)), self.params_of(row))

    def _with_another_word(self, row: SampledRow, other: SampledRow) -> Pair | None:
        """The word is a rare one of another row, since an engine may drop a common one."""
        window, starts = self._window(row, 3), {word[:STEM] for word in folded_words(row)}
        extra = next(
            (
                word
                for word in self.by_rarity(self.own(other)[:100])
                if lower(word)[:STEM] not in starts and len(word) > 2 and not any(map(str.isdigit, word))
            ),
            None,
        )
        if not window or extra is None:
            return None
        control = " ".join(window)
        return Pair(control, f"{control} {self.typed(extra)}", self._holding(row, control), self.params_of(row))

    def _by_a_number(self, split: Callable[[str], list[str]], row: SampledRow) -> Pair | None:
        """The control is the row's words without its numbers, and the variant is one number alone."""
        parts = split(row.texts.get(self.text_field, ""))[:100]
        numbers = self.by_rarity(part for part in filter(str.isdigit, parts) if len(part) > 1)
        words = list(map(self.typed, islice(filterfalse(_has_a_digit, parts), SENTENCE))) if numbers else []
        if not numbers or not words:
            return None
        number = numbers[0]
        return Pair(" ".join(words), self.typed(number), self._holding(row, number), self.params_of(row))

    def _by_a_model(self, row: SampledRow) -> Pair | None:
        chunks = _chunks(row.texts.get(self.text_field, ""))[:100]
        for model in filter(is_model_number, filterfalse(str.isalpha, chunks)):
            if not self.vocabulary.holders(other := written_otherwise(model)):
                return Pair(self.typed(model), self.typed(other), self._holding(row, model), self.params_of(row))
        return None

    def _holding(self, row: SampledRow, text: str) -> Wanted:
        return Wanted("", self.id_of(row), text, part=True)
