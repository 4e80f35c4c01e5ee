"""Scores the raw records, in any order, into one small entry for each case."""

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from searchproof.analysis.checks import DUPLICATE_HITS, UNKNOWN_IDS, AnswerChecks, AnswerFault
from searchproof.analysis.matching import Hits, Matcher
from searchproof.core.search import Failure
from searchproof.diagnosis.slices import Mask, Numbers
from searchproof.proofs.recall.baseline.standing import CLEAR, Standing
from searchproof.proofs.recall.cases.case import Case
from searchproof.proofs.recall.collect import CaseRecord

UNKNOWN = -1  # the rank of a case with no whole answer; 0 is that of one not found
_HITS_KEPT = 3
_LARGEST_SCORE = 1e38
_TEXTS_KEPT = 20_000


class Miss(StrEnum):
    NEVER_FOUND = "never-found"
    OUTRANKED = "outranked"
    INDISTINGUISHABLE = "indistinguishable"
    NO_RESULTS = "no-results"


class Results:
    """The outcome of every case, indexed by case number. Plain arrays keep a million cases small."""

    def __init__(self, cases: Sequence[Case], matcher: Matcher, k: int) -> None:
        size = len(cases)
        self.cases, self.matcher, self.index, self.k = cases, matcher, matcher.index, k
        self.ranks = array("i", [UNKNOWN]) * size
        self.first_by_id = bytearray(size)
        self.standings: dict[int, Standing] = {}  # of the cases that are not clear
        self.came_back: dict[int, tuple[int, Standing]] = {}  # the rank and standing that a miss had on a later try
        self.causes: list[Miss | None] = [None] * size  # why it is not first
        self.top_hits: list[tuple[str, ...]] = [()] * size  # the top hits, if it is not first
        self.own_scores = array("f", [math.nan]) * size  # of the right hit, or else of the best
        self.answer_keys = array("q", bytes(8 * size))  # equal for equal rankings
        self.latencies_ms = array("f", bytes(4 * size))
        self.tiers: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self.failures: dict[int, Failure] = {}
        self.checks = AnswerChecks[int](self.index)
        self.repeated: dict[int, AnswerFault] = {}  # an id came back twice
        self.returned_as: dict[int, str] = {}  # the row's text came back under this id, which is not its own
        self.sectionless: list[int] = []  # passed on its words, since the hit's section is not known
        self.hit_texts: dict[str, str] = {}  # of hits that the corpus does not have
        self.unknown: dict[str, int] = {}  # an id that the corpus lacks, and the first case that got it
        self.any_hits = self.ids_overlap = False

    def add(self, record: CaseRecord) -> None:
        n, case, hits = record.n, record.case, record.hits
        if hits.ids:
            self.any_hits = True
            self.ids_overlap = self.ids_overlap or any(hit in self.index.row_of for hit in hits.ids)
        if record.failure:
            self.failures[n] = record.failure
            return
        rank = self.matcher.rank(case, hits)
        self.ranks[n], self.latencies_ms[n] = rank, record.latency_ms
        self.answer_keys[n] = hash((*hits.ids, *hits.scores))
        if rank == 1:
            self.first_by_id[n] = hits.ids[0] == case.row
        else:
            self._add_miss(record, rank)
        if rank and self.index.is_of_sentences and case.row in self.index.row_of:
            self.checks.returned[self.index.row_of[case.row]] = True
        self._add_standing(record)
        self._add_score(n, hits.scores, rank)
        if record.tier is not None:
            self.tiers[record.tier].append(n)
        self._check(n, case, hits)
        if case.section is not None and rank and self.matcher.section_of(hits, hits.ids[rank - 1]) is None:
            section_matters = case.row is None or self.index.corpus is not None
            if section_matters:
                self.sectionless.append(n)

    def give_up(self, failure: Failure) -> None:
        """Records this failure for every case that has no answer."""
        for n in np.flatnonzero(~self.answered).tolist():
            self.failures.setdefault(n, failure)

    @property
    def answered(self) -> Mask:
        return np.asarray(self.ranks) > UNKNOWN

    def within(self, top: int) -> Mask:
        """Marks the cases with a right hit among the first `top`."""
        ranks = np.asarray(self.ranks)
        return (ranks > 0) & (ranks <= top)

    def names(self, numbers: Sequence[int] | Numbers) -> list[str]:
        """Returns the names of these cases, each once, for a finding's ids."""
        return list(dict.fromkeys(self.cases[n].name for n in numbers))

    def at_best(self, n: int) -> tuple[int, Standing]:
        """Returns the case's rank and standing on its best try."""
        return self.came_back.get(n) or (self.ranks[n], self.standings.get(n, CLEAR))

    def _add_score(self, n: int, scores: Sequence[float | None], rank: int) -> None:
        if scores and (score := scores[max(0, rank - 1)]) is not None and abs(score) < _LARGEST_SCORE:
            self.own_scores[n] = score

    def _add_standing(self, record: CaseRecord) -> None:
        if record.standing is not CLEAR and record.standing != CLEAR:
            self.standings[record.n] = record.standing
        if again := record.came_back:
            self.came_back[record.n] = self._rank(again), again.standing

    def _rank(self, record: CaseRecord) -> int:
        if record.deeper and record.deeper.rank:
            return max(self.k + 1, record.deeper.rank)
        return self.matcher.rank(record.case, record.hits)

    def _add_miss(self, record: CaseRecord, rank: int) -> None:
        n, hits, index = record.n, record.hits, self.index
        self.ranks[n] = self._rank(record)
        if hits.texts and not rank and record.case.text and (other := self.matcher.under_another_id(record.case, hits)):
            self.returned_as[n] = other
        top = hits.ids[:_HITS_KEPT]
        self.top_hits[n] = tuple(index.ids[index.row_of[hit]] if hit in index.row_of else hit for hit in top)
        if hits.texts and len(self.hit_texts) < _TEXTS_KEPT:
            self.hit_texts |= {hit: hits.texts[hit] for hit in top if hit in hits.texts and hit not in index.row_of}
        self.causes[n] = self._cause(record, rank)  # last, so that Ctrl-C leaves no miss half described

    def _cause(self, record: CaseRecord, rank: int) -> Miss:
        if not record.hits.ids:
            return Miss.NO_RESULTS
        if rank:
            alike = self.matcher.all_alike(record.case, record.hits, rank - 1)
            return Miss.INDISTINGUISHABLE if alike else Miss.OUTRANKED
        if record.deeper and record.deeper.buried:
            return Miss.INDISTINGUISHABLE
        if record.deeper and record.deeper.rank:
            return Miss.OUTRANKED
        if record.deeper is None and len(record.hits.ids) == self.k:  # the deeper query, if any, got no answer
            alike = self.matcher.all_alike(record.case, record.hits, self.k)
            return Miss.INDISTINGUISHABLE if alike else Miss.NEVER_FOUND
        return Miss.NEVER_FOUND

    def _check(self, n: int, case: Case, hits: Hits) -> None:
        """Only the wanted row's text is looked at. Every row has its turn, and a text is slow to compare."""
        texts = []
        if case.row and case.row in hits.ids:  # a text that is the row's own is not kept with the hits
            text = (hits.texts and hits.texts.get(case.row)) or self.index.text_of(case.row)
            texts = [(case.row, text)] if text else []
        for fault in self.checks.check(n, hits.ids, texts):
            if fault.kind == DUPLICATE_HITS:
                self.repeated.setdefault(n, fault)
            elif fault.kind == UNKNOWN_IDS and len(self.unknown) < _TEXTS_KEPT:
                self.unknown.setdefault(fault.hit, n)
