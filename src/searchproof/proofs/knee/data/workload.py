"""What is asked under load, and how right each answer is."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from searchproof.analysis.corpus import Wanted, index_of
from searchproof.analysis.matching import Matcher
from searchproof.analysis.ties import RELATIVE_TIE
from searchproof.core.errors import InputError
from searchproof.core.rng import SeededRng, sample
from searchproof.core.search import Answer, Query, VectorQuery, Vectors
from searchproof.files.corpus import Corpus
from searchproof.proofs.knee.data.oracle import NeighbourQuestion, Neighbours
from searchproof.runner.open_loop.samples import Replies, Samples

_TOP = 3
UNSCORED = math.nan  # the score of an answer that can be neither right nor wrong


class Workload(Protocol):
    measure: str  # what a score is called
    names: list[str]  # of the queries; a case is an index into this list
    fields: Collection[str]  # the fields of a hit that scoring reads
    order: NDArray[np.int64]  # the cases as they are asked; a probe or a stage may stop after the first few
    at_random: bool = False  # the queries are drawn, and not taken in turn

    def queries(self, ef_search: int | None) -> Sequence[Query] | Sequence[VectorQuery]: ...

    def cases(self, first: int, requests: int) -> NDArray[np.int64]:
        """Returns the case of each request of a stage from the `first` on. If they are fewer, they start over."""
        return np.roll(self.order, -first)

    def score(self, case: int, answer: Answer) -> float:
        """Returns how right the answer is, from 0 to 1, or `UNSCORED`."""

    def violations(self, case: int, answer: Answer) -> list[str]:
        """Returns the ids of the hits that break the filter."""

    def score_each(self, cases: list[int], indexes: list[int], replies: Replies) -> tuple[list[float], list[int]]:
        """Returns for each case the score of the reply with that index, and how many of its hits break the filter."""
        scores, violations = [], []
        for case, answer in zip(cases, map(replies.__getitem__, indexes), strict=True):
            scores.append(self.score(case, answer))
            violations.append(len(self.violations(case, answer)))
        return scores, violations

    def check_ids(self, answers: Mapping[int, Answer], target: str) -> None:
        """Raises if these answers show that the target's hits can never be matched to the right ones."""


class Scores(NamedTuple):
    """How right each request's answer was."""

    recall: NDArray[np.float64]
    violations: NDArray[np.int64]  # the number of its hits that break the filter
    at_random: bool = False  # as for `Workload`


def random_order(keys: Sequence[str], seed: int) -> NDArray[np.int64]:
    """Returns the keys' places, shuffled by the keys alone. Files and collections are often grouped by topic."""
    return np.argsort([SeededRng(seed, "knee", key).random() for key in keys], kind="stable")


def content_keys(vectors: Iterable[Vectors]) -> Iterator[str]:
    """Yields a key for each vector that does not depend on its row. Each repeat has its own, to be drawn apart."""
    times = Counter[str]()
    for vector in vectors:
        content = hashlib.blake2b(vector.tobytes(), digest_size=8).hexdigest()
        times[content] += 1
        yield f"{content} {times[content]}"


def mean_score(scores: NDArray[np.float64]) -> float | None:
    """Returns the mean of those that were scored, rounded so that a mean at its floor is not just under it."""
    scored = scores[~np.isnan(scores)]
    return round(float(scored.mean()), 9) if len(scored) else None


def score_all(workload: Workload, samples: Samples) -> Scores:
    """Scores every request. Each distinct pair of query and answer is scored only once."""
    pairs, pair_of_request = np.unique(samples.case * len(samples.replies) + samples.reply, return_inverse=True)
    cases, replies = (column.tolist() for column in np.divmod(pairs, len(samples.replies)))
    scores, violations = workload.score_each(cases, replies, samples.replies)
    return Scores(
        np.array(scores, np.float64)[pair_of_request],
        np.array(violations, np.int64)[pair_of_request],
        workload.at_random,
    )


class NearestNeighbours(Workload):
    unchanged: Collection[str] | None = None  # the ids that held still, once others are known not to have
    fields: Collection[str] = ()

    def __init__(
        self,
        question: NeighbourQuestion,
        neighbours: Neighbours,
        excludes: Callable[[str], bool] | None = None,
        seed: int = 0,
    ) -> None:
        self._excludes = excludes
        self.question, self.measure = question, f"recall@{question.k}"
        self.names = list(question.own_ids) or list(map(str, question.rows or range(len(question.queries))))
        self.order = random_order(question.own_ids or list(content_keys(question.queries)), seed)
        self.right = self._by_query(neighbours)
        if not any(self.right):
            raise InputError("no query has a neighbour, so there is nothing to prove.", "Check the --filter and data.")

    def _by_query(self, neighbours: Neighbours) -> list[dict[str, float]]:
        """Returns for each query the closeness of every id that is a right answer, nearest first."""
        return [
            dict(zip(map(str, neighbours.ids[found].tolist()), neighbours.closeness[found].tolist(), strict=True))
            for found in neighbours.by_query(len(self.names))
        ]

    def keep_to(self, unchanged: Collection[str], neighbours: Neighbours) -> None:
        """From now on scores only these items, whose neighbours are given. Any other hit just takes up its rank."""
        self.unchanged, self.right = unchanged, self._by_query(neighbours)

    def set_aside(self, case: int, answer: Answer) -> set[str]:
        """Returns the hits that were added, edited or removed during the run."""
        unchanged = self.unchanged
        return set() if unchanged is None else {hit for hit in self.returned(case, answer) if hit not in unchanged}

    def on_unchanged(self, answers: Iterable[tuple[int, Answer]]) -> list[tuple[int, Answer]]:
        """Returns the answers that no change to the collection had a part in."""
        return [(case, answer) for case, answer in answers if not self.set_aside(case, answer)]

    def queries(self, ef_search: int | None) -> list[VectorQuery]:
        question = self.question
        k = question.k + 1 if question.own_ids else question.k  # the item that a query was made from may take a rank
        return [
            VectorQuery(vector, k, ef_search, question.filter or None, question.routes) for vector in question.queries
        ]

    def returned(self, case: int, answer: Answer) -> list[str]:
        """Returns the ids that are scored: the first k, without the query's own. A repeated id uses up a rank."""
        ids = [hit.id for hit in answer.hits]
        if self.question.own_ids and (own := self.question.own_ids[case]) in ids:
            ids.remove(own)
        return ids[: self.question.k]

    def wanted(self, case: int) -> int:
        return min(self.question.k, len(self.right[case]))

    def score(self, case: int, answer: Answer) -> float:
        """Share of the k nearest that came back. A tie with the k-th counts, since either order is right."""
        right = self.right[case]
        if not right:
            return float(answer.whole)
        found = right.keys() & self.returned(case, answer)
        if not (aside := self.set_aside(case, answer)):
            return len(found) / self.wanted(case)
        if not (ranks := min(self.question.k - len(aside), len(right))):
            return UNSCORED
        last = list(right.values())[ranks - 1]
        return sum(right[hit] >= last - RELATIVE_TIE * abs(last) for hit in found) / ranks

    def violations(self, case: int, answer: Answer) -> list[str]:
        if self._excludes is None:
            return []
        aside = self.set_aside(case, answer)
        return [hit.id for hit in answer.hits if self._excludes(hit.id) and hit.id not in aside]

    def check_ids(self, answers: Mapping[int, Answer], target: str) -> None:
        """Stray ids are a finding here, since `knee` has checked or filled the collection itself."""


class KnownRows:
    """The corpus behind a text target, for what can be checked of any hit."""

    def __init__(self, corpus: Corpus, strict_params: Sequence[str]) -> None:
        self.index = index_of(corpus)
        self._filtered = {name: corpus.required(name) for name in strict_params}

    def violations(self, params: Mapping[str, Any], answer: Answer) -> list[str]:
        row_of = self.index.row_of
        filters = [(column, params[name]) for name, column in self._filtered.items() if name in params]
        known = (hit.id for hit in answer.hits if hit.id in row_of)
        return [hit for hit in known if not all(column.matches(row_of[hit], value) for column, value in filters)]


class RoundTrip(Workload):
    """Rows typed back as they stand, and scored as `recall roundtrip` scores them."""

    measure = "pass@3"

    def __init__(self, corpus: Corpus, size: int, k: int, seed: int, strict_params: Sequence[str] = ()) -> None:
        self.rows = KnownRows(corpus, strict_params)
        index = self.rows.index
        rows = sample((row for row in corpus.probed if index.lengths[row]), size, seed, key=corpus.ids.__getitem__)
        if not rows:
            raise InputError(f"no row of {corpus.source.path} has a word to type.", "Check --text-field and --where.")
        self.names = [corpus.ids[row] for row in rows]
        self.order = random_order(self.names, seed)
        self._wanted = [Wanted(corpus.texts[row], corpus.ids[row], corpus.texts[row]) for row in rows]
        self._params = [corpus.params_of(row) for row in rows]
        self._matcher, self._k = Matcher(index, text_field=corpus.source.text_field), max(k, _TOP)
        self.fields: Collection[str] = {corpus.source.text_field, "text"}

    def queries(self, ef_search: int | None) -> list[Query]:
        return [
            Query(wanted.query, self._k, params or None)
            for wanted, params in zip(self._wanted, self._params, strict=True)
        ]

    def score(self, case: int, answer: Answer) -> float:
        wanted = self._wanted[case]
        return float(self._matcher.rank(wanted, self._matcher.read(wanted, answer.hits[:_TOP])) > 0)

    def violations(self, case: int, answer: Answer) -> list[str]:
        return self.rows.violations(self._params[case], answer)

    def check_ids(self, answers: Mapping[int, Answer], target: str) -> None:
        found = [self._matcher.read(self._wanted[case], answer.hits) for case, answer in answers.items()]
        self._matcher.refuse_foreign_ids(found, target)
