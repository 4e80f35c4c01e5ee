"""Finds out why a vector search's answers are poor, from the answers themselves."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from statistics import fmean
from typing import TypeAlias, get_args

import numpy as np

from searchproof.analysis.ranking import repeated_ids
from searchproof.core.errors import InputError, TargetError
from searchproof.core.report import Finding
from searchproof.core.search import Answer, Distance, VectorQuery
from searchproof.core.stats import share_interval
from searchproof.core.wording import listed, percent
from searchproof.diagnosis.slices import Numbers, Outcomes, Slice, find_slices, worst_remainders
from searchproof.proofs.knee.data.blocks import NumberedRows
from searchproof.proofs.knee.data.dataset import Dataset
from searchproof.proofs.knee.data.neighbours import exact_neighbours
from searchproof.proofs.knee.data.oracle import NeighbourQuestion
from searchproof.proofs.knee.data.workload import NearestNeighbours
from searchproof.runner.sessions import call_session
from searchproof.runner.workers.opening import Workers
from searchproof.targets.protocols import Target

Answers: TypeAlias = Sequence[tuple[int, Answer]]

_NOTABLE_SHARE = 0.02  # share of the answers
_RESCORED_QUERIES = 50  # these are scored again by another distance, or without the filter
_DISORDER = 0.05  # share of adjacent neighbours that are swapped; half precision swaps under 1%
_REVERSED = 0.9
_FEWEST = 5
_DISTINCT = 1e-5  # a relative gap that is wider than a tie
_MOST_SHARDS = 32
_LEAST_SHARE = 0.7  # of the missed ids; an approximate index always misses a few others

_MALFORMED = {
    "duplicate-hits": "repeat an id, which counts once.",
    "unknown-ids": "have ids that are not in the corpus, whose ids are its row numbers from 0.",
    "short-answers": "have fewer hits than were asked for.",
}


def explain_misses(
    workload: NearestNeighbours, dataset: Dataset, workers: Workers, target: Target, answers: Answers
) -> list[Finding]:
    """Returns the simplest causes that apply. A later kind of cause is looked for only if no earlier one is found."""
    if not answers:
        return []
    return (
        list(_malformed(workload, dataset, answers))
        or list(_wrong_distance_or_filter(workload, dataset, workers, answers[:_RESCORED_QUERIES]))
        or list(_coarse_distances(workload, answers))
        or list(_never_returned(workload, dataset, target, answers))
    )


def _malformed(workload: NearestNeighbours, dataset: Dataset, answers: Answers) -> Iterator[Finding]:
    returned = {case: workload.returned(case, answer) for case, answer in answers}

    def in_corpus(item: str) -> bool:
        return not isinstance(dataset.corpus, NumberedRows) or dataset.corpus.has(item)

    cases_by_kind = {
        "duplicate-hits": [case for case, ids in returned.items() if repeated_ids(ids)],
        "unknown-ids": [case for case, ids in returned.items() if not all(map(in_corpus, ids))],
        "short-answers": [case for case, ids in returned.items() if len(ids) < workload.wanted(case)],
    }
    for kind, cases in cases_by_kind.items():
        if len(cases) <= _NOTABLE_SHARE * len(answers):
            continue
        share = len(cases) / len(answers)
        yield Finding(
            kind,
            f"{percent(share)} of the answers {_MALFORMED[kind]}",
            ids=[workload.names[case] for case in cases],
            examples=[
                f"query {workload.names[case]} got: {listed(returned[case], 10) or 'nothing'}" for case in cases[:2]
            ],
            data={"share": share, "answers": len(answers)},
        )


def _wrong_distance_or_filter(
    workload: NearestNeighbours, dataset: Dataset, workers: Workers, answers: Answers
) -> Iterator[Finding]:
    """Yields a finding if the answers score clearly better without the filter, or by another distance."""
    question, cases = dataset.question, [case for case, _ in answers]
    own_ids = [question.own_ids[case] for case in cases] if question.own_ids else []
    sampled = replace(question, queries=question.queries[cases], own_ids=own_ids, rows=())

    def recall_for(variant: NeighbourQuestion) -> float:
        other = replace(dataset, question=variant, corpus=replace(dataset.corpus, distance=variant.distance))
        try:
            scorer = NearestNeighbours(variant, exact_neighbours(other, workers))
        except InputError:  # a zero vector has no cosine
            return 0.0
        return fmean(scorer.score(index, answer) for index, (_, answer) in enumerate(answers))

    recall = fmean(workload.score(case, answer) for case, answer in answers)
    clearly_better = recall + max(0.02, (1 - recall) / 4)
    if question.filter and (unfiltered := recall_for(replace(sampled, filter={}))) > clearly_better:
        yield Finding(
            "filter-ignored",
            f"The target ignores the filter: its answers score {unfiltered:.2f} without it, and {recall:.2f} with it.",
            data={"recall": recall, "unfiltered_recall": unfiltered},
        )
        return
    others = [distance for distance in get_args(Distance) if distance != question.distance]
    best_recall, best = max((recall_for(replace(sampled, distance=distance)), distance) for distance in others)
    if best_recall > clearly_better:
        yield Finding(
            "wrong-distance",
            f"The target seems to rank by the {best} distance: its answers score {best_recall:.2f} by that, and "
            f"{recall:.2f} by {question.distance}. "
            f"Rebuild its index for {question.distance}, or give --distance {best}.",
            data={
                "distance": question.distance,
                "recall": recall,
                "target_distance": best,
                "target_recall": best_recall,
            },
        )


def _coarse_distances(workload: NearestNeighbours, answers: Answers) -> Iterator[Finding]:
    """Yields a finding if true neighbours come back in the wrong order.

    A search that gives up early still ranks what it found correctly. One that measures distances coarsely does not.
    """
    swapped = _swapped_neighbours(workload, answers)
    if swapped and _DISORDER < fmean(swapped) < _REVERSED:
        yield Finding(
            "coarse-distances",
            f"True neighbours come back out of order ({percent(fmean(swapped))} of adjacent pairs), so the target's "
            "distances are inexact.",
            data={"share": fmean(swapped)},
        )


def _swapped_neighbours(workload: NearestNeighbours, answers: Answers) -> list[bool]:
    """Returns, for each two true neighbours that came one after the other, whether the second is the nearer."""
    swapped = []
    for case, answer in answers:
        right = workload.right[case]
        closeness = [right[item] for item in workload.returned(case, answer) if item in right]
        swapped += [second - first > _DISTINCT * abs(first) for first, second in pairwise(closeness)]
    return swapped


def hidden_from_recall(workload: NearestNeighbours, answers: Answers) -> Iterator[Finding]:
    """Yields the faults that recall at k can hardly see: the order of the hits, and the loss of the very nearest."""
    if len(swapped := _swapped_neighbours(workload, answers)) >= _FEWEST and fmean(swapped) >= _REVERSED:
        message = (
            f"The hits are listed worst first: in {percent(fmean(swapped))} of adjacent pairs, the second is nearer."
        )
        yield Finding("reversed-order", message, data={"share": fmean(swapped)})
    scored = [(case, answer) for case, answer in dict(answers).items() if workload.wanted(case) > 1]
    lacking = [case for case, answer in scored if _lacks_the_nearest(workload, case, answer)]
    miss_rate = fmean(1 - workload.score(case, answer) for case, answer in scored) if scored else 0
    # An approximate search finds the nearest neighbour more often than the others.
    if len(lacking) >= _FEWEST and share_interval(len(lacking), len(scored)).low > max(0.1, 3 * miss_rate):
        message = (
            f"The nearest neighbour is missing from {len(lacking):,} of {len(scored):,} answers, though only "
            f"{percent(miss_rate)} of all neighbours are."
        )
        data = {"share": len(lacking) / len(scored), "answers": len(scored)}
        yield Finding("nearest-lost", message, [workload.names[case] for case in lacking], data=data)


def _lacks_the_nearest(workload: NearestNeighbours, case: int, answer: Answer) -> bool:
    right = workload.right[case]
    nearest = max(right.values())
    return not any(
        nearest - right[item] <= _DISTINCT * abs(nearest) for item in workload.returned(case, answer) if item in right
    )


def _never_returned(
    workload: NearestNeighbours, dataset: Dataset, target: Target, answers: Answers
) -> Iterator[Finding]:
    """Yields a finding if most misses are items that never come back, for any query."""
    returned = {hit.id for _, answer in answers for hit in answer.hits}
    wanted = Counter(item for case, _ in answers for item in list(workload.right[case])[: workload.question.k])
    if found := missing_slice(wanted.keys() - returned, returned):
        id_slice, ids = found
        words, facts = id_slice.one, dict(id_slice.facts)
        if facts["by"] == "id" and isinstance(dataset.corpus, NumberedRows) and not workload.question.filter:
            with suppress(TargetError):
                facts |= _exact_ends(facts["first"], facts["last"], returned, dataset.corpus, target)
            words = f"from {facts['first']} to {facts['last']}"
        message = f"No id {words} ever came back, though {len(ids):,} of them are true neighbours."
        yield Finding("never-returned", message, ids, data={"items": len(ids), **facts})
        return
    # If 20% of the neighbours are missed, and the cause is lost items, about 20% of the popular items are lost too.
    popular = [item for item, times in wanted.most_common() if times >= 3]
    lost = [item for item in popular if item not in returned]
    miss_rate = fmean(1 - workload.score(case, answer) for case, answer in answers)
    if len(lost) >= 3 and len(lost) > _LEAST_SHARE * miss_rate * len(popular):
        message = f"{len(lost):,} items never came back, though each is a neighbour of several queries: {listed(lost)}."
        yield Finding("never-returned", message, lost, data={"items": len(lost)})


def _exact_ends(first: int, last: int, returned: Collection[str], rows: NumberedRows, target: Target) -> dict[str, int]:
    """The answers are a sample, so a lost range may go on to the next ids that came back. Each end is bisected."""
    session = call_session(target.vector_search(), target.options)

    def is_found(item: int) -> bool:
        [(_, sent)] = session.ask(rows.source.read(item, item + 1), VectorQuery)
        if sent.value is None or not sent.value.whole:
            raise TargetError("partial", "an item's own vector got no whole answer.")
        return any(hit.id == str(item) for hit in sent.value.hits)

    seen = [int(item) for item in returned]
    below = range(first - 1, max((item for item in seen if item < first), default=rows.rows.start - 1), -1)
    above = range(last + 1, min((item for item in seen if item > last), default=rows.rows.stop))
    before, after = (bisect_left(side, True, key=is_found) for side in (below, above))
    return {"first": first - before, "last": last + after}


def missing_slice(missed: Collection[str], returned: Collection[str]) -> tuple[Slice, list[str]] | None:
    """Returns a range or a shard of numeric ids from which nothing came back, and the missed ids in it.

    Such a pattern shows in far fewer answers than it takes to prove that one item is lost.
    """
    if not missed or not returned or not all(item.isdecimal() and len(item) < 19 for item in (*missed, *returned)):
        return None
    ids = np.array([*sorted(map(int, missed)), *sorted(map(int, returned))])
    failing = np.arange(len(ids)) < len(missed)
    outcomes = Outcomes(failing, np.ones_like(failing), least_share=_LEAST_SHARE)
    found = next(find_slices(outcomes, [partial(_candidate_slices, ids)]), None)
    return None if found is None else (found, [str(item) for item in ids[found.mask]])


def _candidate_slices(ids: Numbers, outcomes: Outcomes) -> Iterator[Slice]:
    """Yields the gap between returned ids that holds the most missed ones, then each shard that returned nothing."""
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
