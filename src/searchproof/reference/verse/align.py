"""A weighted edit distance from a query to many rows at once.

It is Levenshtein's, with three changes for the way people quote: a slip costs by how likely it is, the quotation
may start and end anywhere, and whole words may be added, dropped or moved. The rows lie end to end in one array, so
each letter of the query takes a few numpy operations however many rows there are. Costs are whole tenths, which
keeps ties exact.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from searchproof.reference.verse import costs
from searchproof.reference.verse.grams import code_points

Costs: TypeAlias = NDArray[np.int32]
Row: TypeAlias = Sequence[Sequence[str]]  # the plain words of each of its fields

QUERY_LETTERS, FIELD_LETTERS = 200, 4_000  # anything longer is aligned by its start
_LONGEST_WORD = 14
_NEVER = 20_000  # more than any query can cost


def tenths(cost: float) -> int:
    return round(10 * cost)


_SUBSTITUTION = np.rint(10 * costs.SUBSTITUTION).astype(np.int32)


@lru_cache(1 << 16)
def _lone_letters(word: str) -> tuple[bytes, bytes]:
    left_out, added = costs.lone_letters(word)
    return bytes(map(tenths, left_out)), bytes(map(tenths, added))


def within(words: Sequence[str], letters: int) -> list[str]:
    """The start of a text. Time goes by the letters of the query times those of the rows, so both are bounded."""
    return " ".join(words)[:letters].split()


def distances(query: Sequence[str], rows: Sequence[Row], stray: Sequence[float] = ()) -> list[float]:
    """`stray` is what each word of the query costs if it is no part of the quotation; by default, too much."""
    found = _Rows(rows).distances(query, stray or [costs.WRONG_LETTER * len(word) for word in query])
    lengths = np.array([max(map(len, row)) + 1 for row in rows])
    return list((found + costs.ROW_LENGTH * np.log(lengths)).tolist())


class _Rows:
    """A state is an array: the cheapest way to have typed the query so far and be at each letter of the rows."""

    def __init__(self, rows: Sequence[Row]) -> None:
        fields = [field for row in rows for field in row]
        texts = [" ".join(["", *field, ""]) for field in fields]
        self._letters = code_points("".join(texts))
        self._codes = np.minimum(self._letters, 127).astype(np.intp)
        ends = np.cumsum([len(text) for text in texts])
        self._field_starts = np.append(0, ends[:-1])
        left_out = b"".join([_lone_letters(word)[0] for field in fields for word in ("", *field)])
        self._leaving_out = self._running_total(np.frombuffer(left_out, np.uint8), self._field_starts)
        # Gaps are the spaces, where a quotation may start, end or jump.
        self._gaps = np.flatnonzero(self._letters == ord(" "))
        self._first_gaps = np.searchsorted(self._gaps, self._field_starts)
        self._last_gaps = np.searchsorted(self._gaps, ends - 1)
        self._dropping = self._running_total(np.full(len(self._gaps), tenths(costs.DROPPED_WORD)), self._first_gaps)
        self._row_gaps = self._first_gaps[np.cumsum([0, *map(len, rows[:-1])])]
        self._gaps_in_row = np.diff(self._row_gaps, append=len(self._gaps))
        self._typing: dict[str, Costs] = {}
        self._places: dict[str, NDArray[np.intp]] = {}

    def distances(self, query: Sequence[str], stray: Sequence[float]) -> NDArray[np.float64]:
        """`stray` is what each word of the query costs if it is no part of the quotation."""
        state = np.full(len(self._letters), _NEVER, np.int32)
        state[self._gaps] = tenths(costs.LATE_START)
        state[self._field_starts] = 0
        for word, cost in zip(query, stray, strict=True):
            state = self._between_words(np.minimum(self._after(word, state), state + tenths(cost)))
        ending = state[self._gaps] + tenths(costs.EARLY_END)
        ending[self._last_gaps] -= tenths(costs.EARLY_END)
        return np.minimum.reduceat(ending, self._row_gaps) / 10

    def _after(self, word: str, before: Costs) -> Costs:
        """The state once a word is typed, with the space that ends it."""
        state = earlier = self._leave_out(before)
        for at, (letter, added) in enumerate(zip(word, _lone_letters(word)[1], strict=False)):
            now = state + added
            np.minimum(now[1:], state[:-1] + self._cost_of_typing(letter)[1:], out=now[1:])
            for meant, cost in costs.RESPELLINGS.get(letter, ()):
                self._respell(state, now, meant, cost)
            if at:
                pair = word[at - 1 : at + 1]
                for meant, cost in [(pair[::-1], costs.SWAPPED_PAIR), *costs.RESPELLINGS.get(pair, ())]:
                    self._respell(earlier, now, meant, cost)
            earlier, state = state, self._leave_out(now)
            if len(word) > _LONGEST_WORD:  # several words typed as one, so any letter may end one of them
                state = self._between_words(state)
        spaced = state + tenths(costs.SPLIT_WORD)
        spaced[self._gaps] = np.minimum(state[self._gaps], state[self._gaps - 1])
        spaced[self._field_starts] = _NEVER
        return spaced

    def _between_words(self, state: Costs) -> Costs:
        at_gaps = np.minimum.accumulate(state[self._gaps] - self._dropping) + self._dropping
        jumped = np.minimum.reduceat(at_gaps, self._row_gaps) + tenths(costs.JUMP)
        state[self._gaps] = np.minimum(at_gaps, np.repeat(jumped, self._gaps_in_row))
        return state

    def _leave_out(self, state: Costs) -> Costs:
        """Moving right along a row costs the letters passed: a running minimum, against their running total."""
        return np.minimum.accumulate(state - self._leaving_out) + self._leaving_out

    def _respell(self, before: Costs, after: Costs, meant: str, cost: float) -> None:
        """Pass over each place where the rows have one or two letters, at a cost."""
        if meant not in self._places:
            first, last = self._letters[: len(self._letters) - len(meant) + 1], self._letters[len(meant) - 1 :]
            self._places[meant] = ((first == ord(meant[0])) & (last == ord(meant[-1]))).nonzero()[0] - 1
        if len(places := self._places[meant]):
            ends = places + len(meant)
            after[ends] = np.minimum(after[ends], before[places] + tenths(cost))

    def _cost_of_typing(self, letter: str) -> Costs:
        if letter not in self._typing:
            self._typing[letter] = cost = _SUBSTITUTION[min(ord(letter), 127)][self._codes]
            cost[self._letters == ord(letter)] = 0
            cost[self._field_starts] = _NEVER
        return self._typing[letter]

    @staticmethod
    def _running_total(steps: NDArray[np.integer], barriers: NDArray[np.intp]) -> Costs:
        walled = steps.astype(np.int32)
        walled[barriers] = _NEVER
        return np.cumsum(walled, dtype=np.int32)
