"""Shows faults of a dense retriever or a reranker, by asking for passages by their own text.

A passage's own text is the best query that there is for it. So it should come first. And where the score is the
similarity of two embeddings, it should be 1, and reach that only once all of the text is given.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from statistics import median, median_low
from typing import Any

from searchproof.core.report import Finding
from searchproof.core.search import Answer, Hit, Query
from searchproof.core.wording import count, one_line
from searchproof.diagnosis.experiments import Experiments, NoMoreExperiments
from searchproof.diagnosis.trials import UNKNOWN_WORDS

ALIKE = 0.9  # a model with a prefix for queries, or vectors of eight bits, stay above this
SAMPLED = 12
OF_EMBEDDING = ("text-truncated", "embedded-differently")

_PAGE = 10
_FEWEST = 3
MOST = 0.7  # of the passages that were tried must show a fault
_SAME = 0.98
_LOWEST_SIMILARITY = 0.04  # fused ranks are below this, and so is a reranker's score for nonsense
_STRIDE = 6  # words; one more may be a stop word, which changes no score
_SHORTEST = 12
_LONGEST_TRIED = 5


@dataclass(frozen=True, eq=False, slots=True)
class Indexed:
    """A passage that the target should have. It is a key by its identity, since its parameters cannot be hashed."""

    id: str
    text: str
    params: Mapping[str, Any] | None = None


def peak_length(score: Callable[[int], float | None], words: int) -> int:
    """Returns the number of a text's first words for which its own `score` is highest.

    A dense retriever finds a text by a sentence that it never read, if the topic is the same. But the score for ever
    more of the text's start rises only until that is all that was read.
    """

    def is_past(size: int) -> bool:
        return (score(size + _STRIDE) or 0) <= (score(size) or -math.inf)

    return bisect_left(range(words - _STRIDE), True, _SHORTEST, key=is_past)


def look_like_similarities(own_scores: Sequence[float]) -> bool:
    """Scores that come from ranks are the same for most queries, and so are those that were scaled to the best hit."""
    if len(own_scores) < _FEWEST or max(own_scores) > 1.01 or median(own_scores) < _LOWEST_SIMILARITY:
        return False
    low = [score for score in own_scores if score < ALIKE]
    return len(low) < _FEWEST or len(set(low)) > min(len(low) / 2, 20)


class OwnText:
    def __init__(self, experiments: Experiments, is_own: Callable[[Indexed, Hit], bool]) -> None:
        self._experiments, self._is_own = experiments, is_own

    def faults(self, passages: Sequence[Indexed]) -> list[Finding]:
        """Returns the fault that these passages show, if any."""
        fault = self.backwards(passages)
        with suppress(NoMoreExperiments):
            scores = {one: score for one in passages[:SAMPLED] if (score := self._own_or_best(one)) is not None}
            fault = fault or self.of_embedding(passages, scores)
        return [fault] if fault else []

    def backwards(self, passages: Sequence[Indexed]) -> Finding | None:
        with suppress(NoMoreExperiments):
            return self._backwards(passages[:SAMPLED]) if len(passages) >= _FEWEST else None
        return None

    def of_embedding(self, passages: Sequence[Indexed], scores: Mapping[Indexed, float]) -> Finding | None:
        """`scores` are some passages' scores for their own text, or for one that was not found, the best hit's."""
        with suppress(NoMoreExperiments):
            if passages and look_like_similarities(list(scores.values())) and self._is_dense(passages[0]):
                return self._truncated(passages) or _embedded_differently(scores)
        return None

    def _backwards(self, passages: Sequence[Indexed]) -> Finding | None:
        pages = self._experiments.ask_all([Query(one.text, _PAGE, one.params) for one in passages])
        beaten = [one for one, page in zip(passages, pages, strict=True) if page.hits and self._rank(one, page) != 1]
        if len(beaten) < MOST * len(passages):
            return None
        last, rising = [], []
        for passage in beaten:
            answer, _ = self._experiments.ask_deeply(Query(passage.text, _PAGE, passage.params))
            rank, size = self._rank(passage, answer), len(answer.hits)
            if size >= _FEWEST and rank > 0.75 * size:
                last.append(f"{passage.id} is hit {rank:,} of {size:,} for its own text")
            elif not rank and _scores_rise(answer.hits):
                rising.append(f"{passage.id} is not found, and the scores rise to {answer.hits[-1].score:.3g}")
        if len(last) + len(rising) < MOST * len(passages):
            return None
        sign = "it comes at the end of the list" if len(last) >= len(rising) else "the scores rise down the list"
        return Finding(
            "out-of-order",
            f"The hits are sorted backwards, the worst first: asked for by its own text, {sign}, for "
            f"{len(last) + len(rising):,} of {count(len(passages), 'passage')} tried. Check the reranker's sort.",
            [passage.id for passage in beaten],
            [*last, *rising][:3],
            {"hint": "reversed-sort", "tried": len(passages), "shown": len(last) + len(rising)},
        )

    def _truncated(self, passages: Sequence[Indexed]) -> Finding | None:
        longest = sorted(passages, key=lambda one: -len(one.text))[:_LONGEST_TRIED]
        limits = {one: limit for one in longest if (limit := self._words_read(one))}
        if len(limits) < _FEWEST:
            return None
        limit = median_low(limits.values())
        longer = [one.id for one in passages if len(one.text.split()) > limit + _STRIDE]
        return Finding(
            "text-truncated",
            f"Long passages are truncated before they are embedded: only about their first {limit:,} words count, "
            "since those score as well as the whole. Use shorter chunks, or raise the model's token limit.",
            longer,
            [f"{one.id}: the first {read:,} of {len(one.text.split()):,} words" for one, read in limits.items()][:3],
            {"words": limit, "tried": len(longest), "shown": len(limits)},
        )

    def _words_read(self, passage: Indexed) -> int | None:
        """Returns how much of the passage was embedded, if that is clearly less than all of it."""
        words = passage.text.split()

        def score(size: int) -> float | None:
            answer = self._experiments.ask(Query(" ".join(words[:size]), _PAGE, passage.params))
            return answer.hits[rank - 1].score if (rank := self._rank(passage, answer)) else None

        most = len(words) - max(2 * _STRIDE, len(words) // 10)
        if most <= 2 * _SHORTEST or (whole := score(len(words))) is None or (score(most) or 0) < whole - 1e-5:
            return None
        peak = peak_length(score, most + _STRIDE)
        best = max(score(size) or 0 for size in (peak, peak + _STRIDE // 2, most))
        return peak if best >= _SAME and (score(_STRIDE) or 0) < best - 0.05 else None

    def _is_dense(self, passage: Indexed) -> bool:
        """Only a dense retriever has hits for words that no text holds, each with a score of its own."""
        answer = self._experiments.ask(Query(" ".join(UNKNOWN_WORDS[:2]), _PAGE, passage.params))
        scores = {hit.score for hit in answer.hits if hit.score is not None}
        return len(scores) >= max(2, len(answer.hits) / 2) and _LOWEST_SIMILARITY < max(scores) < _SAME

    def _own_or_best(self, passage: Indexed) -> float | None:
        """A passage that does not come back scores no more than the best hit."""
        answer = self._experiments.ask(Query(passage.text, _PAGE, passage.params))
        return answer.hits[max(0, self._rank(passage, answer) - 1)].score if answer.hits else None

    def _rank(self, passage: Indexed, answer: Answer) -> int:
        return next((rank for rank, hit in enumerate(answer.hits, 1) if self._is_own(passage, hit)), 0)


def _scores_rise(hits: Sequence[Hit]) -> bool:
    scores = [hit.score for hit in hits if hit.score is not None]
    return len(set(scores)) >= _FEWEST and all(one <= other for one, other in pairwise(scores))


def _embedded_differently(scores: Mapping[Indexed, float]) -> Finding | None:
    low = {passage: score for passage, score in scores.items() if score < ALIKE}
    if len(low) < _FEWEST:
        return None
    ids, typical = [passage.id for passage in low], median(low.values())
    which = "all" if len(low) == len(scores) else f"{len(low):,} of"
    lowest = sorted(low, key=low.__getitem__)[:3]
    return Finding(
        "embedded-differently",
        f"Queries and rows are embedded differently: asked for by its own text, a row scores {typical:.2f} where one "
        f"embedding would give 1, in {which} {count(len(scores), 'row')} tried. "
        "Check that both use the same model, pooling and prefix.",
        ids,
        [f'{passage.id} scores {low[passage]:.2f}: "{one_line(passage.text, 80)}"' for passage in lowest],
        {"rows": len(low), "tried": len(scores), "own_score": typical},
    )
