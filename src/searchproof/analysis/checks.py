"""The faults that an answer shows by itself, beside the corpus. Each has one name, whichever proof asked."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from rapidfuzz.distance import Prefix

from searchproof.analysis.corpus import CorpusIndex
from searchproof.analysis.hit_text import TextDifference, difference
from searchproof.analysis.ranking import repeated_ids
from searchproof.core.gates import nearly_all
from searchproof.core.wording import one_line

C = TypeVar("C")  # whatever the proof knows an answer by

UNKNOWN_IDS, DUPLICATE_HITS, STALE_TEXT = "unknown-ids", "duplicate-hits", "stale-text"
COLLAPSE_BROKEN = "collapse-broken"
_TEXT_FAULTS = {
    TextDifference.CUT_SHORT: "is cut short",
    TextDifference.MIS_DECODED: "is mis-decoded",
    TextDifference.ANOTHER_ROW: "has another row's words",
    TextDifference.LONGER: "has more words than its row",
    TextDifference.OTHER: "has other words than its row",
}
_EXCERPT, _LEAD = 80, 25  # characters of a text that are quoted, and of those the ones before it starts to differ


class AnswerFault(NamedTuple):
    kind: str
    hit: str
    detail: str  # what is said of the hit
    reason: str | None = None  # a lasting name for the way in which it is wrong


class AnswerChecks(Generic[C]):
    """Takes one answer at a time. Whether a text is stale depends on the other hits, so that is told at the end."""

    def __init__(self, index: CorpusIndex) -> None:
        self._index = index
        self.returned = bytearray(len(index.ids))  # the rows that some answer held
        self._carried = bytearray(len(index.ids))  # and those whose text was seen
        self._difference = lru_cache(1 << 16)(lambda text, row: difference(text, row, index))
        self._differing: dict[TextDifference, dict[int, str]] = {how: {} for how in TextDifference}  # rows' texts
        self._cases: dict[TextDifference, list[tuple[C, int]]] = {how: [] for how in TextDifference}

    def check(self, case: C, ids: Sequence[str], texts: Iterable[tuple[str, str]]) -> list[AnswerFault]:
        """`texts` are those that the hits carry, each with its id."""
        faults, row_of, returned = [], self._index.row_of, self.returned
        for hit in ids:
            if (row := row_of.get(hit)) is not None:
                returned[row] = True
            elif self._index.corpus is not None:
                faults.append(AnswerFault(UNKNOWN_IDS, hit, "is not in the corpus"))
        for hit in repeated_ids(ids):
            faults.append(AnswerFault(DUPLICATE_HITS, hit, f"is listed {ids.count(hit)} times"))
        if self._index.collapses:
            faults += self._of_families(ids)
        for hit, text in texts:
            if (row := row_of.get(hit)) is None:
                continue
            self._carried[row] = True
            if text != self._index.texts[row] and (how := self._difference(text, row)):
                self._differing[how].setdefault(row, "" if how is TextDifference.SNIPPET else text)
                if how is not TextDifference.SNIPPET:
                    self._cases[how].append((case, row))
        return faults

    def _of_families(self, ids: Sequence[str]) -> Iterator[AnswerFault]:
        first: dict[str, str] = {}
        for hit in ids:
            if (shown := first.setdefault(self._index.family_of(hit), hit)) != hit:
                yield AnswerFault(COLLAPSE_BROKEN, hit, f"is of one family with {shown}, above it")

    def stale_texts(self) -> Iterator[tuple[C, AnswerFault]]:
        """Yields each hit whose text is not its row's, with its case.

        A row's bare start is a snippet too, if the target gives snippets. And hits may all carry further fields.
        """
        rows = Counter({how: len(texts) for how, texts in self._differing.items()})
        faults = list(_TEXT_FAULTS)
        # A snippet of a row's start has no mark, so the marked ones need only be more than a stray few.
        if rows[TextDifference.SNIPPET] >= max(2, rows[TextDifference.CUT_SHORT] / 10):
            faults.remove(TextDifference.CUT_SHORT)
        if nearly_all(rows[TextDifference.LONGER], self._carried.count(1)):
            faults.remove(TextDifference.LONGER)
        for how in faults:
            described = lru_cache(1 << 16)(lambda row, how=how: self._stale(row, how))
            yield from ((case, described(row)) for case, row in self._cases[how])

    def _stale(self, row: int, how: TextDifference) -> AnswerFault:
        carried, true = self._differing[how][row], self._index.texts[row]
        start = max(0, Prefix.similarity(carried, true) - _LEAD) if max(len(carried), len(true)) > _EXCERPT else 0
        shown, wanted = (("…" if start else "") + one_line(text[start:], _EXCERPT) for text in (carried, true))
        return AnswerFault(
            STALE_TEXT, self._index.ids[row], f'{_TEXT_FAULTS[how]}: "{shown}" for "{wanted}"', how.value
        )
