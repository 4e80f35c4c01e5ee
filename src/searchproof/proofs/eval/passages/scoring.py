"""Scores each question's hits as they arrive, and keeps only numbers, so that a long run stays small."""

from array import array
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import compress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from searchproof.analysis.passages import Passage, distinct_answers, held, within_context
from searchproof.core.evidence import Point
from searchproof.core.search import Failure
from searchproof.files.questions import Question
from searchproof.proofs.eval.measures.formulas import Measure
from searchproof.proofs.eval.measures.passages import PassageRanks, abstains
from searchproof.proofs.eval.measures.ranks import Flags, Floats, positions_in_groups
from searchproof.proofs.eval.measures.scoring import ScoredRun, Scorer
from searchproof.proofs.eval.passages.documents import Sources
from searchproof.proofs.eval.passages.store import PassageRecord, Retrieved

UNASKED = "not-in-baseline"  # the kind of failure of a question that a stored run lacks
_OTHER_SIZE = 1.3  # times; the hits of one chunker differ by less than this from run to run
_CURVE_POINTS = 20
_passage = lru_cache(maxsize=4096)(Passage)  # the same chunks come back for many questions


class Credit(NamedTuple):
    """What one question's hits earn. The lists have an entry for each hit within the context."""

    relevant: list[bool]
    gained: list[int]
    sizes: list[int]
    completed: list[float]
    split: list[str]  # the answers of which hits hold pieces, and none the whole
    missed: list[str]  # the answers of which they hold nothing


@dataclass(frozen=True, kw_only=True)
class PassageScorer(Scorer):
    questions: Sequence[Question]
    k: int
    context_chars: int | None
    undeciding: Collection[str] = ()  # the measures that are shown, and not compared

    @property
    def compared(self) -> list[Measure]:
        return [measure for measure in self.measures if measure.name not in self.undeciding]

    @cached_property
    def wanted(self) -> int:
        """How many hits the measures could use."""
        return max(measure.k or self.k for measure in self.measures)

    @cached_property
    def depth(self) -> int:
        return min(self.k, self.wanted)

    @cached_property
    def sources(self) -> Sources:
        return Sources(source for question in self.questions for source in question.sources)

    @cached_property
    def ideal(self) -> PassageRanks:
        sizes = [
            sum(answer.size for answer in distinct_answers(question.answers).values()) for question in self.questions
        ]
        ones, gained = np.ones(len(sizes), np.int64), np.array(sizes, np.float64)
        return PassageRanks(
            np.arange(len(sizes)), ones, ones.astype(np.float64), ones, gained, gained, ones.astype(np.float64)
        )

    @cached_property
    def unanswerable(self) -> Flags:
        return np.array([question.has_no_answer for question in self.questions], np.bool_)

    def values(self, measure: Measure, ranks: PassageRanks, erred: Flags) -> Floats:
        """`Abstains` is of the questions that have no answer, and every other measure is of the rest."""
        applies = self.unanswerable == (measure.family.formula is abstains)
        return np.where(applies, measure.of(ranks, self.ideal) * ~erred, np.nan)

    def only(self, kept: Flags) -> Self:
        """Returns the scorer of just these questions."""
        return replace(
            self,
            queries=list(compress(self.queries, kept)),
            questions=list(compress(self.questions, kept)),
            weights=None if self.weights is None else self.weights[kept],
        )

    def within_context(self, hits: Iterable[Retrieved]) -> Iterator[tuple[Retrieved, str]]:
        return within_context(hits, lambda hit: hit.text or "", self.context_chars)

    def is_filled_by(self, hits: Sequence[Retrieved]) -> bool:
        """Returns whether no further hit could change a measure."""
        return len(hits) >= self.depth or self._fills_context(hits)

    def runs_short(self, hits: Sequence[Retrieved]) -> bool:
        """Returns whether the hits end before the measures or the context do."""
        to_the_context = self.context_chars is not None and any(measure.k is None for measure in self.measures)
        return (to_the_context or len(hits) < self.wanted) and not self._fills_context(hits)

    def _fills_context(self, hits: Sequence[Retrieved]) -> bool:
        return self.context_chars is not None and sum(len(hit.text or "") for hit in hits) >= self.context_chars

    def credit(self, question: Question, hits: Sequence[Retrieved]) -> Credit:
        shown = list(self.within_context(hits[: self.depth]))
        passages = [_passage(text) for _, text in shown]
        credit = Credit(
            [False] * len(shown), [0] * len(shown), [passage.size for passage in passages], [0.0] * len(shown), [], []
        )
        if question.sources and not question.answers:
            credit.relevant[:] = (self.sources.has(hit, question.sources) for hit, _ in shown)
        answers = distinct_answers(question.answers)
        for text, answer in answers.items():
            found = held(answer, passages)
            if foreign := [n for n in found.gains if self.sources.is_from_another(shown[n][0], question.sources)]:
                found = held(answer, [_passage("") if n in foreign else one for n, one in enumerate(passages)])
            for place, gain in found.gains.items():
                credit.relevant[place] = True
                credit.gained[place] += gain
            if found.gains and sum(found.gains.values()) >= answer.size:
                credit.completed[max(found.gains)] += 1 / len(answers)
            if not found.gains:
                credit.missed.append(text)
            elif not found.in_one and answer not in _passage(shown[-1][0].text or ""):  # that cut is the context's
                credit.split.append(text)
        seen = set()
        for place in (place for place, is_relevant in enumerate(credit.relevant) if is_relevant):
            credit.relevant[place] = shown[place][0] not in seen  # a repeat keeps its place, and earns nothing
            seen.add(shown[place][0])
        return credit


class PassageTally:
    """One run's credit, question by question, in any order."""

    def __init__(self, name: str, scorer: PassageScorer) -> None:
        self.name, self.scorer = name, scorer
        self._relevant, self._gained, self._sizes, self._order = bytearray(), array("i"), array("i"), array("q")
        self._completed = array("f")
        # By question: the best score of a relevant hit or, if it has no answer, of any.
        self.best_scores: dict[int, float] = {}
        self.lengths = np.zeros(len(scorer.queries), np.int64)
        self.seen = np.zeros(len(scorer.queries), np.bool_)
        self.failures: dict[int, Failure] = {}
        self.split: dict[int, list[str]] = {}
        self.missed: dict[int, list[str]] = {}
        self.short: list[int] = []
        self.hits = self.textless = self.characters = 0
        self.knows_a_source = False

    def add(self, n: int, record: PassageRecord, scores: Sequence[float | None] = ()) -> None:
        self.seen[n] = True
        if record.failure:
            self.failures[n] = record.failure
            return
        scorer, hits = self.scorer, record.hits
        credit = scorer.credit(scorer.questions[n], hits)
        self._order.append(n)
        self.lengths[n] = len(credit.sizes)
        self._relevant += bytes(credit.relevant)
        self._gained.extend(credit.gained)
        self._sizes.extend(credit.sizes)
        self._completed.extend(credit.completed)
        counted = scores if scorer.questions[n].has_no_answer else compress(scores, credit.relevant)
        if (best := max((score for score in counted if score is not None), default=None)) is not None:
            self.best_scores[n] = best
        for by_question, answers in (self.split, credit.split), (self.missed, credit.missed):
            if answers:
                by_question[n] = answers
        if scorer.runs_short(hits) and not scorer.questions[n].has_no_answer:
            self.short.append(n)
        self.hits += len(hits)
        self.characters += sum(len(hit.text or "") for hit in hits)
        self.textless += sum(hit.text is None for hit in hits)
        self.knows_a_source = self.knows_a_source or any(map(scorer.sources.knows, hits))

    @property
    def unasked(self) -> Flags:
        flags = np.zeros(len(self.seen), np.bool_)
        flags[[n for n, failure in self.failures.items() if failure.kind == UNASKED]] = True
        return flags

    @property
    def hit_size(self) -> float:
        return self.characters / max(1, self.hits)

    def has_other_chunks(self, other: "PassageTally") -> bool:
        smaller, larger = sorted([self.hit_size, other.hit_size])
        return larger > _OTHER_SIZE * smaller > 0

    @property
    def has_credit(self) -> bool:
        return any(self._relevant)

    def scored(self, path: Path, *, is_baseline: bool) -> "PassageRun":
        order, scorer = np.asarray(self._order, np.int64), self.scorer
        query = np.repeat(order, self.lengths[order])
        rank = positions_in_groups(query) + 1
        grade, gained, size = (np.asarray(values, np.float64) for values in (self._relevant, self._gained, self._sizes))
        ranks = PassageRanks(query, rank, grade, self.lengths, gained, size, np.asarray(self._completed, np.float64))
        erred = np.zeros(len(self.lengths), np.bool_)
        erred[list(self.failures)] = True
        could_score = self.knows_a_source or (self.textless < self.hits and scorer.ideal.gained.any())
        return PassageRun(
            name=self.name,
            values={measure.name: scorer.values(measure, ranks, erred) for measure in scorer.measures},
            erred=erred,
            lengths=np.where(scorer.unanswerable, 0, self.lengths),  # to find nothing for those is no loss
            meets_judgments=self.has_credit if is_baseline else bool(could_score),
            weights=scorer.weights,
            path=path,
            curve=_coverage_by_context(ranks, scorer.ideal),
        )


def _coverage_by_context(run: PassageRanks, ideal: PassageRanks) -> list[Point]:
    """A hit that the context cuts is credited by the share of it that fits. The curve ends with the median list."""
    asked = ideal.gained > 0
    if not asked.any() or not len(run.query):
        return []
    ends = run.size.cumsum()
    before = ends - run.size - (ends - run.size)[np.arange(len(ends)) - (run.rank - 1)]
    points = []
    for characters in np.linspace(0, np.median(run.total(run.size)[asked]), _CURVE_POINTS + 1)[1:].round():
        fits = np.clip((characters - before) / np.maximum(run.size, 1), 0, 1)
        points.append(
            Point(float(characters), float((run.total(run.gained * fits)[asked] / ideal.gained[asked]).mean()))
        )
    return points


@dataclass(frozen=True, kw_only=True)
class PassageRun(ScoredRun):
    path: Path  # of the file that has its hits
    curve: list[Point]  # its Coverage, by the characters of context

    def only(self, kept: Flags) -> Self:
        """Returns the run of just these questions."""
        return replace(
            self,
            values={name: values[kept] for name, values in self.values.items()},
            erred=self.erred[kept],
            lengths=self.lengths[kept],
            weights=None if self.weights is None else self.weights[kept],
        )
