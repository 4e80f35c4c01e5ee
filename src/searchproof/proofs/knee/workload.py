"""What is asked under load, and how right each answer is."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from searchproof.core.chance import Dice, sample
from searchproof.core.errors import InputError
from searchproof.core.search import Answer, Query, VectorQuery, distinct
from searchproof.core.words import phrase
from searchproof.files.corpus import Corpus
from searchproof.proofs.knee.oracle import Neighbours, Question
from searchproof.runner.load.samples import Samples


class Workload(Protocol):
    measure: str  # what a score is called
    names: list[str]  # of the queries, which are known elsewhere by their place here

    def queries(self, ef_search: int | None) -> Sequence[Query] | Sequence[VectorQuery]: ...

    def score(self, case: int, answer: Answer) -> float:
        """From 0 to 1."""


def score_all(workload: Workload, samples: Samples) -> NDArray[np.float64]:
    """Every request's score. A query that got the same answer again is not scored again."""
    pairs, places = np.unique(samples.case * len(samples.replies) + samples.reply, return_inverse=True)
    distinct_pairs = (divmod(pair, len(samples.replies)) for pair in pairs.tolist())
    scores = [workload.score(case, samples.replies[reply]) for case, reply in distinct_pairs]
    return np.array(scores, dtype=np.float64)[places]


class NearestNeighbours:
    def __init__(self, question: Question, neighbours: Neighbours) -> None:
        self.question, self.measure = question, f"recall@{question.k}"
        self.names = list(question.own_ids) or [str(row) for row in range(len(question.queries))]
        # For each query, the closeness of every id that is a right answer.
        self.right = [
            dict(zip(map(str, neighbours.ids[found].tolist()), neighbours.closeness[found].tolist(), strict=True))
            for found in neighbours.by_query(len(self.names))
        ]
        if not any(self.right):
            raise InputError("no query has a neighbour, so there is nothing to prove.", "Check the --filter and data.")

    def queries(self, ef_search: int | None) -> list[VectorQuery]:
        question = self.question
        k = question.k + bool(question.own_ids)  # a stored vector finds itself, which takes up a place
        return [VectorQuery(vector, k, ef_search, question.filter or None) for vector in question.queries]

    def returned(self, case: int, answer: Answer) -> list[str]:
        """The ids that are scored. A repeat uses up a place, and anything past the k-th is ignored."""
        ids = [hit.id for hit in answer.hits]
        if self.question.own_ids and (own := self.question.own_ids[case]) in ids:
            ids.remove(own)
        return ids[: self.question.k]

    def wanted(self, case: int) -> int:
        return min(self.question.k, len(self.right[case]))

    def score(self, case: int, answer: Answer) -> float:
        """Share of the k nearest that came back. A tie with the k-th counts, since either order is right."""
        if not self.right[case]:
            return float(answer.whole)
        return len(self.right[case].keys() & self.returned(case, answer)) / self.wanted(case)


class RoundTrip:
    """Rows typed back as they stand. A row with the same words is as good as the row itself."""

    measure = "pass@3"

    def __init__(self, corpus: Corpus, size: int, k: int, seed: int) -> None:
        keys = [phrase(text) for text in corpus.texts]
        rows = sample((row for row in corpus.probed if keys[row]), size, seed, key=corpus.ids.__getitem__)
        if not rows:
            raise InputError(f"no row of {corpus.source.path} has a word to type.", "Check --text-field and --where.")
        rows = Dice(seed, "knee").shuffled(rows)  # a short stage asks only the first few
        self.names = [corpus.ids[row] for row in rows]
        self._queries = [Query(corpus.texts[row], max(k, 3)) for row in rows]
        self._keys = [keys[row] for row in rows]
        self._twins: dict[str, set[str]] = defaultdict(set)
        asked = set(self._keys)
        for row_id, key in zip(corpus.ids, keys, strict=True):
            if key in asked:
                self._twins[key].add(row_id)

    def queries(self, ef_search: int | None) -> list[Query]:
        return self._queries

    def score(self, case: int, answer: Answer) -> float:
        key, top = self._keys[case], distinct(answer.hits)[:3]
        found = any(hit.id in self._twins[key] for hit in top)
        return float(found or any(phrase(hit.field("text") or "") == key for hit in top))
