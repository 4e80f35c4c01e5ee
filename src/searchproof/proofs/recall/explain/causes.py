"""Gathers every explanation of the misses, and puts first those that explain the most."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from searchproof.core.gates import error_finding
from searchproof.core.report import Finding
from searchproof.core.wording import count
from searchproof.proofs.recall.cases.case import TOP
from searchproof.proofs.recall.explain.hints import hint_findings
from searchproof.proofs.recall.explain.misses import Explanation, Misses
from searchproof.proofs.recall.explain.quoting import examples, hit_label
from searchproof.proofs.recall.explain.slices import slice_findings
from searchproof.proofs.recall.scoring import Cause, Results

_NEAR_MISS = 0.25  # what a case in second or third place weighs, beside one that is out of sight


def diagnose(misses: Misses, weak_buckets: Iterable[Explanation]) -> list[Finding]:
    results = misses.results
    near = results.within(TOP)
    traits = slice_findings(misses, misses.mask, "miss")
    if not traits and (misses.mask & near).any():  # near misses of all sorts may be hiding one real fault
        traits = slice_findings(Misses(results, TOP), misses.mask & ~near, "failed case")
    explained = np.zeros_like(near)
    for numbers, _ in traits:
        explained[numbers] = True
    # A bucket whose misses a trait has mostly accounted for says the same thing less exactly.
    buckets = [([] if explained[numbers].mean() >= 0.5 else numbers, each) for numbers, each in weak_buckets]
    found: list[Explanation] = [*cause_findings(misses), *hint_findings(misses), *traits, *buckets]
    if erred := sorted(results.failures):
        found.append((erred, error_finding([(results.cases[n].name, results.failures[n]) for n in erred])))
    weights = np.where(near, _NEAR_MISS, 1.0)
    return [finding for _, finding in sorted(found, key=lambda each: -weights[np.asarray(each[0], np.int64)].sum())]


def by_cause(misses: Misses) -> dict[Cause, list[int]]:
    groups: dict[Cause, list[int]] = {cause: [] for cause in Cause}
    for n in misses.numbers.tolist():
        if cause := misses.results.causes[n]:
            groups[cause].append(n)
    return groups


def cause_findings(misses: Misses) -> list[Explanation]:
    results = misses.results
    return [
        (group, Finding(cause.value, _message(results, cause, group), results.names(group), examples(results, group)))
        for cause, group in by_cause(misses).items()
        if group
    ]


def _message(results: Results, cause: Cause, group: list[int]) -> str:
    cases = count(len(group), "case")
    if cause is Cause.NEVER_FOUND:
        return f"{cases} got hits, but no right one in the top {results.k}.{_likely_cause(results, group)}"
    if cause is Cause.NO_RESULTS:
        return f"{cases} got no hits at all.{_likely_cause(results, group)}"
    if cause is Cause.INDISTINGUISHABLE:
        return f"{cases} came below only rows with the same words, which the query cannot tell apart."
    above = Counter(hit for n in group for hit in results.came_back[n][: results.ranks[n] - 1])
    [(rival, times)] = above.most_common(1)
    if times == 1 and len(group) > 1:
        return f"{cases} came back below other rows, a different one each time."
    share = "it" if len(group) == 1 else "all of them" if times == len(group) else f"{times:,} of them"
    return f"{cases} came back below other rows. Above {share} was {hit_label(results, rival)}."


def _likely_cause(results: Results, group: list[int]) -> str:
    if any(results.cases[n].query != results.cases[n].text for n in group):
        return ""
    if len(results.cases) > 10 and results.within(results.k).mean() < 0.1:
        return (
            " Hardly any row finds itself: check that the target's ids are the corpus's (--id-field), "
            "that it searches this field, and that its paging starts at the first hit."
        )
    return " Each was typed as it stands, so its row is missing from the index, or is indexed wrongly."
