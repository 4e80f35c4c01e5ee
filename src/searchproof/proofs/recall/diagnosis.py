"""Gathers every explanation of the misses, and puts first those that explain the most."""

from collections.abc import Iterable

import numpy as np

from searchproof.core.gates import error_finding
from searchproof.core.report import Finding
from searchproof.proofs.recall.cases import TOP
from searchproof.proofs.recall.causes import cause_findings
from searchproof.proofs.recall.misses import Explanation, Misses
from searchproof.proofs.recall.signs import sign_findings
from searchproof.proofs.recall.traits import trait_findings

_NEAR_MISS = 0.25  # what a case in second or third place weighs, beside one that is out of sight


def diagnose(misses: Misses, weak_buckets: Iterable[Explanation]) -> list[Finding]:
    results = misses.results
    near = results.within(TOP)
    traits = trait_findings(misses, misses.mask, "miss")
    if not traits and (misses.mask & near).any():  # near misses of all sorts may be hiding one real fault
        traits = trait_findings(Misses(results, TOP), misses.mask & ~near, "failed case")
    explained = np.zeros_like(near)
    for numbers, _ in traits:
        explained[numbers] = True
    # A bucket whose misses a trait has mostly accounted for says the same thing less exactly.
    buckets = [([] if explained[numbers].mean() >= 0.5 else numbers, each) for numbers, each in weak_buckets]
    found: list[Explanation] = [*cause_findings(misses), *sign_findings(misses), *traits, *buckets]
    if erred := sorted(results.failures):
        found.append((erred, error_finding([(results.cases[n].name, results.failures[n]) for n in erred])))
    weights = np.where(near, _NEAR_MISS, 1.0)
    return [finding for _, finding in sorted(found, key=lambda each: -weights[np.asarray(each[0], np.int64)].sum())]
