"""The shares that a run is judged on, and the gates on them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from searchproof.config.recall import EVERY_BEHAVIOR, RecallSettings
from searchproof.core.report import Gate, Interval
from searchproof.core.stats import share_interval
from searchproof.core.verdicts import decide, floor_gate
from searchproof.core.wording import count
from searchproof.proofs.recall.buckets import Bucket
from searchproof.proofs.recall.cases import TOP, Case
from searchproof.proofs.recall.results import Mask, Results


def shares(results: Results) -> tuple[dict[str, Any], dict[str, Interval]]:
    """Cases with no whole answer stay in each denominator."""
    cases = results.cases
    every = np.ones(len(cases), np.bool_)
    # By id means nothing for an attack that names no row, or a target whose ids are not the corpus's.
    foreign = results.any_hits and results.catalog.corpus is not None and not results.ids_overlap
    identified = np.fromiter((case.row is not None and not foreign for case in cases), np.bool_)
    figures = {
        "pass_at_1": (results.within(1), every),
        "pass_at_3": (results.within(TOP), every),
        "pass_at_1_by_id": (np.asarray(results.first_by_id) == 1, identified),
    }
    distinct = _first_of_its_kind(cases)
    metrics = {name: float(right[of].mean()) if of.any() else None for name, (right, of) in figures.items()}
    intervals = {
        name: share_interval(int(right[of & distinct].sum()), int((of & distinct).sum()))
        for name, (right, of) in figures.items()
        if of.any()
    }
    return metrics | {"pass_at_1_by_id_ceiling": _ceiling([case for case in cases if case.row])}, intervals


def floor_gates(results: Results, settings: RecallSettings) -> list[Gate]:
    floors = {1: settings.min_pass_at_1, TOP: settings.min_pass_at_3}
    erred, cases = len(results.failures), len(results.cases)
    return [
        floor_gate(
            f"min_pass_at_{top}", f"pass@{top}", floor, right=int(results.within(top).sum()), erred=erred, cases=cases
        )
        for top, floor in floors.items()
        if floor is not None
    ]


def behavior_gates(behaviors: Sequence[Bucket], floors: Mapping[str, float]) -> list[Gate]:
    return [
        floor_gate(
            f"min_by_behavior.{bucket.label}",
            f"pass@{TOP} for {bucket.label}",
            floor,
            right=bucket.at_3,
            erred=bucket.erred,
            cases=len(bucket),
        )
        for bucket in behaviors
        if (floor := floors.get(bucket.label, floors.get(EVERY_BEHAVIOR))) is not None
    ]


def no_hits_gate(results: Results) -> Gate:
    verdict = decide(holds_at_worst=False, holds_at_best=bool(results.failures))
    answers = count(int(results.answered.sum()), "answer")
    return Gate("hits", verdict, f"the target returned no hits at all, in {answers}; is its index empty?", 0, 1)


def _ceiling(cases: Sequence[Case]) -> float | None:
    """The best pass@1 by id that any engine could reach: it can put only one row first for each query."""
    if not cases:
        return None
    asked = Counter(case.query for case in cases)
    shared = Counter((case.query, repr(case.params), case.row) for case in cases if asked[case.query] > 1)
    best: Counter[tuple[str, str]] = Counter()
    for (query, params, _), times in shared.items():
        best[query, params] = max(best[query, params], times)
    return (len(cases) - shared.total() + best.total()) / len(cases)


def _first_of_its_kind(cases: Sequence[Case]) -> Mask:
    """An attack that is listed twice is no more evidence than one listed once."""
    first = np.ones(len(cases), np.bool_)
    seen = set()
    for n, case in enumerate(cases):
        if case.origin:
            identity = case.query, case.row, case.text, case.section, repr(case.params)
            first[n] = identity not in seen
            seen.add(identity)
    return first
