"""Looks for a slice of the cases that holds most of the changes: by an argument's value, text or length."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from searchproof.core.report import Finding
from searchproof.core.rng import evenly
from searchproof.core.wording import count
from searchproof.diagnosis.features import Feature, classes_in, words_in
from searchproof.diagnosis.slices import NO_VALUE, Outcomes, Slice, feature_slices, find_slices, length_slices
from searchproof.proofs.contract.store.canonical import decode, json_excerpt
from searchproof.proofs.contract.suites.cases import label

_LEAST_SHARE = 0.7  # of the changed cases
_LEAST_LIFT = 2
_SAMPLED = 1000  # changed cases, and as many others
_LONGEST = 200  # characters of an argument that are looked at
_MOST_IDS = 200


def slice_finding(suite: str, changed: Sequence[bytes], unchanged: Sequence[bytes]) -> Finding | None:
    """Returns what most of the changed cases share and most of the others lack, if chance does not explain it."""
    if not unchanged:
        return None
    changed_sample, other_sample = _sample(changed), _sample(unchanged)
    arguments = [decode(case) for case in changed_sample + other_sample]
    failing = np.arange(len(arguments)) < len(changed_sample)
    outcomes = Outcomes(failing, np.ones_like(failing), least_share=_LEAST_SHARE, least_lift=_LEAST_LIFT)
    found = next(find_slices(outcomes, [partial(_by_feature, arguments), partial(_by_length, arguments)]), None)
    if found is None:
        return None
    facts = outcomes.facts(found)
    sample = " in a sample" if len(arguments) < len(changed) + len(unchanged) else ""
    return Finding(
        "shared-trait",
        f"{suite}: {facts['field']} {found.one} in {facts['failed']:,} "
        f"of {count(len(changed_sample), 'changed case')}{sample}, "
        f"and in {facts['cases'] - facts['failed']:,} of the {len(other_sample):,} others.",
        [f"{suite} {label(changed_sample[n])}" for n in np.flatnonzero(found.mask & failing)[:_MOST_IDS]],
        data={"suite": suite, "changed_cases": len(changed_sample), "other_cases": len(other_sample)} | facts,
    )


def _sample(cases: Sequence[bytes]) -> list[bytes]:
    return [cases[n] for n in evenly(range(len(cases)), _SAMPLED)]


def _by_feature(arguments: Sequence[dict[str, Any]], outcomes: Outcomes) -> Iterator[Slice]:
    features = [_features(case) for case in arguments]
    return feature_slices(outcomes, features.__getitem__, lambda n, feature: feature in features[n])


def _features(case: dict[str, Any]) -> set[Feature]:
    found = set[Feature]()
    for name, value in case.items():
        if isinstance(value, str):
            found |= classes_in(value[:_LONGEST], name) | words_in(value[:_LONGEST], name)
        if not isinstance(value, list | dict):
            found.add(Feature(-1, "value", json_excerpt(value), name))
    return found


def _by_length(arguments: Sequence[dict[str, Any]], outcomes: Outcomes) -> Iterator[Slice]:
    for name in sorted({name for case in arguments for name, value in case.items() if isinstance(value, str)}):
        lengths = np.array([len(case[name]) if isinstance(case.get(name), str) else NO_VALUE for case in arguments])
        for found in length_slices(outcomes, lengths, "characters"):
            yield replace(found, facts=found.facts | {"field": name})
