"""The slices that recall tries on its misses: by column, by the text, by place in the corpus, and by length."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import structs

from searchproof.core.report import Finding
from searchproof.core.words import words
from searchproof.diagnosis.features import Feature, characters_in, classes_in, words_in
from searchproof.diagnosis.row_traits import trait_finding
from searchproof.diagnosis.slices import Mask, Outcomes, Slice, feature_slices, find_slices, length_slices
from searchproof.proofs.recall.cases.case import Case
from searchproof.proofs.recall.explain.misses import Misses, case_numbers

_RULE_ORDER, _REPLACED_ORDER = 20, 22


def slice_findings(misses: Misses, failing: Mask, noun: str) -> list[Finding]:
    """Returns what the `failing` cases share, the strongest first."""
    findings = []
    for found in slices_of(misses, failing):
        group, finding = (
            np.flatnonzero(found.mask & failing),
            trait_finding(found, Outcomes(failing, misses.answered), noun),
        )
        findings.append(structs.replace(finding, ids=misses.results.names(group), cases=case_numbers(group)))
    return findings


def slices_of(misses: Misses, failing: Mask) -> Iterator[Slice]:
    outcomes = Outcomes(failing, misses.answered, strata=misses.behaviors if misses.behaviors.any() else None)
    rows = misses.by_row
    by_parameter, by_text, by_length = (partial(family, misses) for family in (_by_parameter, _by_text, _by_length))
    return find_slices(
        outcomes, [rows.by_column, by_parameter, by_text, rows.by_position, by_length, rows.by_remainder]
    )


def _by_parameter(misses: Misses, outcomes: Outcomes) -> Iterator[Slice]:
    for column in misses.parameters:
        yield from (replace(found, tried=found.tried * len(misses.parameters)) for found in column.slices(outcomes))


def _by_text(misses: Misses, outcomes: Outcomes) -> Iterator[Slice]:
    cases = misses.results.cases
    return feature_slices(outcomes, lambda n: _features(cases[n]), lambda n, feature: _has(cases[n], feature))


def _features(case: Case) -> set[Feature]:
    text = _typed_and_wanted(case)
    rules = {Feature(_RULE_ORDER, "rule", rule) for rule in case.rules}
    replaced = {Feature(_REPLACED_ORDER, "replaced", word) for word in _replaced_words(case)}
    return classes_in(text) | characters_in(text) | words_in(case.query) | rules | replaced


def _has(case: Case, feature: Feature) -> bool:
    if feature.kind == "rule":
        return feature.value in case.rules
    if feature.kind == "replaced":
        return feature.value in _replaced_words(case)
    return feature.is_in(case.query if feature.kind == "word" else _typed_and_wanted(case))


def _typed_and_wanted(case: Case) -> str:
    """Returns both texts, since a fault may lie in how the query is read or in how the row was indexed."""
    return case.query if case.text in (None, case.query) else f"{case.query} {case.text}"


def _replaced_words(case: Case) -> set[str]:
    return set() if case.text in (None, case.query) else set(words(case.text or "")) - set(words(case.query))


def _by_length(misses: Misses, outcomes: Outcomes) -> Iterator[Slice]:
    yield from length_slices(outcomes, misses.lengths, "words")
    yield from length_slices(outcomes, misses.characters, "characters")
