"""Why a vector search's answers are poor, read from the answers themselves."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from statistics import fmean
from typing import TypeAlias, get_args

import numpy as np

from searchproof.analysis.ranking import repeated_ids
from searchproof.core.errors import InputError
from searchproof.core.report import Finding
from searchproof.core.search import Answer, Distance
from searchproof.core.wording import listed, percent
from searchproof.diagnosis.slices import Numbers, Outcomes, Slice, find_slices, worst_remainders
from searchproof.proofs.knee.data.blocks import Numbered
from searchproof.proofs.knee.data.dataset import Dataset
from searchproof.proofs.knee.data.neighbours import exact_neighbours
from searchproof.proofs.knee.data.oracle import Question
from searchproof.proofs.knee.data.workload import NearestNeighbours
from searchproof.runner.workers.opening import Workers

Answers: TypeAlias = Sequence[tuple[int, Answer]]

_NOTABLE = 0.02  # share of the answers
_REASKED = 50  # queries for which other right answers are worked out
_DISORDER = 0.05  # half precision swaps under 1% of adjacent neighbours
_DISTINCT = 1e-5  # relative: further apart than a tie
_MOST_SHARDS = 32
_LEAST_SHARE = 0.7  # of the missed; an approximate index always misses a few others


def explain_misses(workload: NearestNeighbours, dataset: Dataset, workers: Workers, answers: Answers) -> list[Finding]:
    """The plainest causes first. Each later one is looked for only if those before do not apply."""
    if not answers:
        return []
    return (
        list(_malformed(workload, dataset, answers))
        or list(_another_question(workload, dataset, workers, answers[:_REASKED]))
        or list(_coarse(workload, answers))
        or list(_unreachable(workload, answers))
    )


def _malformed(workload: NearestNeighbours, dataset: Dataset, answers: Answers) -> Iterator[Finding]:
    returned = {case: workload.returned(case, answer) for case, answer in answers}

    def known(item: str) -> bool:
        return not isinstance(dataset.corpus, Numbered) or (item.isdecimal() and int(item[:20]) < len(dataset.corpus))

    short = "A filter applied after the search does that; so does an ef_search or a result limit below k."
    faults = [
        ("duplicate-hits", "repeat an id, which counts once. Look for duplicate rows, or shards that overlap.",
         [case for case, ids in returned.items() if repeated_ids(ids)]),
        ("unknown-ids", "have ids that are not in the corpus, whose ids are its row numbers from 0.",
         [case for case, ids in returned.items() if not all(map(known, ids))]),
        ("short-answers", f"have fewer hits than were asked for. {short}",
         [case for case, ids in returned.items() if len(ids) < workload.wanted(case)]),
    ]  # fmt: skip
    for kind, words, cases in faults:
        if len(cases) > _NOTABLE * len(answers):
            examples = [
                f"query {workload.names[case]} got: {listed(returned[case], 10) or 'nothing'}" for case in cases
            ]
            names = [workload.names[case] for case in cases]
            yield Finding(kind, f"{percent(len(cases) / len(answers))} of the answers {words}", names, examples[:2])


def _another_question(
    workload: NearestNeighbours, dataset: Dataset, workers: Workers, answers: Answers
) -> Iterator[Finding]:
    """Whether these are good answers by another distance, or without the filter."""
    asked, cases = dataset.question, [case for case, _ in answers]
    own_ids = [asked.own_ids[case] for case in cases] if asked.own_ids else []
    few = replace(asked, queries=asked.queries[cases], own_ids=own_ids)

    def recall(question: Question) -> float:
        other = replace(dataset, question=question, corpus=replace(dataset.corpus, distance=question.distance))
        try:
            scorer = NearestNeighbours(question, exact_neighbours(other, workers))
        except InputError:  # a zero vector has no cosine
            return 0.0
        return fmean(scorer.score(place, answer) for place, (_, answer) in enumerate(answers))

    here = fmean(workload.score(case, answer) for case, answer in answers)
    clearly_better = here + max(0.02, (1 - here) / 4)
    if asked.filter and (unfiltered := recall(replace(few, filter={}))) > clearly_better:
        yield Finding(
            "filter-ignored",
            f"The target ignores the filter: its answers score {unfiltered:.2f} without it, and {here:.2f} with it.",
        )
        return
    there, distance = max((recall(replace(few, distance=d)), d) for d in get_args(Distance) if d != asked.distance)
    if there > clearly_better:
        yield Finding(
            "wrong-distance",
            f"The target seems to rank by the {distance} distance: its answers score {there:.2f} by that, and "
            f"{here:.2f} by {asked.distance}. Rebuild its index for {asked.distance}, or give --distance {distance}.",
        )


def _coarse(workload: NearestNeighbours, answers: Answers) -> Iterator[Finding]:
    """A search that gives up early still ranks what it found rightly. One that measures coarsely does not."""
    swapped = []
    for case, answer in answers:
        right = workload.right[case]
        closeness = [right[item] for item in workload.returned(case, answer) if item in right]
        swapped += [second - first > _DISTINCT * abs(first) for first, second in pairwise(closeness)]
    if swapped and fmean(swapped) > _DISORDER:
        yield Finding(
            "coarse-distances",
            f"True neighbours come back out of order ({percent(fmean(swapped))} of adjacent pairs), so the target's "
            "distances are inexact. That points to coarse quantisation: store more bits, or rescore the candidates.",
        )


def _unreachable(workload: NearestNeighbours, answers: Answers) -> Iterator[Finding]:
    """Whether most of what is missed is items that never come back, even as a query's very nearest."""
    seen = {hit.id for _, answer in answers for hit in answer.hits}
    wanted = Counter(item for case, _ in answers for item in list(workload.right[case])[: workload.question.k])
    often = [item for item, times in wanted.most_common() if times >= 3]
    lost = [item for item in often if item not in seen]
    missed = fmean(1 - workload.score(case, answer) for case, answer in answers)
    advice = "Look for a dead shard, or rows that are stored but not indexed."
    if silent := silent_class(wanted.keys() - seen, seen):
        which, its_ids = silent
        message = f"No id {which.one} ever came back, though {len(its_ids):,} of them are true neighbours. {advice}"
        yield Finding("never-returned", message, its_ids, data=which.facts)
    elif len(lost) >= 3 and len(lost) > 0.7 * missed * len(often):
        yield Finding(
            "never-returned",
            f"{len(lost):,} items never came back, though each is a neighbour of several queries: {listed(lost)}. "
            + advice,
            lost,
        )


def silent_class(missed: Collection[str], returned: Collection[str]) -> tuple[Slice, list[str]] | None:
    """Returns such a class and the missed ids in it. It takes far fewer answers than seeing one item fail does."""
    if not missed or not returned or not all(item.isdecimal() and len(item) < 19 for item in (*missed, *returned)):
        return None
    ids = np.array([*sorted(map(int, missed)), *sorted(map(int, returned))])
    failing = np.arange(len(ids)) < len(missed)
    outcomes = Outcomes(failing, np.ones_like(failing), least_share=_LEAST_SHARE)
    found = next(find_slices(outcomes, [partial(_silent_classes, ids)]), None)
    return None if found is None else (found, [str(item) for item in ids[found.mask]])


def _silent_classes(ids: Numbers, outcomes: Outcomes) -> Iterator[Slice]:
    lost, seen = ids[outcomes.failing], ids[~outcomes.failing]
    gaps = np.searchsorted(seen, lost)
    stretch = lost[gaps == np.bincount(gaps).argmax()]
    first, last = int(stretch[0]), int(stretch[-1])
    words, facts = f"from {first} to {last}", {"by": "id", "first": first, "last": last}
    yield Slice(words, words, (ids >= first) & (ids <= last), len(ids) ** 2, facts)
    for shards, shard, mask in worst_remainders(outcomes, ids, _MOST_SHARDS, _LEAST_SHARE):
        if outcomes.failing[mask].all():
            words = f"that leaves {shard} when divided by {shards}"
            yield Slice(words, words, mask, _MOST_SHARDS**2, {"by": "remainder", "divisor": shards, "value": shard})
