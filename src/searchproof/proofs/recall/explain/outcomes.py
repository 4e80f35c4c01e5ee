"""What became of the misses, and every pattern among them. Those that explain the most come first."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from searchproof.analysis.matching import TOP
from searchproof.core.gates import error_finding
from searchproof.core.report import Finding
from searchproof.core.wording import count
from searchproof.proofs.recall.explain.hints import hint_findings
from searchproof.proofs.recall.explain.misses import Misses, case_numbers, hardly_any_found
from searchproof.proofs.recall.explain.quoting import examples, hit_label
from searchproof.proofs.recall.explain.slices import slice_findings
from searchproof.proofs.recall.scoring import Miss

_NEAR_MISS = 0.25  # the weight of a miss in second or third place; any other miss weighs 1


def miss_findings(misses: Misses, weak_buckets: Iterable[Finding], shown: Sequence[Finding]) -> list[Finding]:
    """Returns every finding about the misses, ordered by the weight of its cases. `shown` is from experiments."""
    results = misses.results
    in_top = results.within(TOP)
    slices = slice_findings(misses, misses.mask, "miss")
    if not slices and (misses.mask & in_top).any():  # near misses of all sorts may be hiding one real fault
        slices = slice_findings(misses, misses.mask & ~in_top, "failed case")
    in_a_slice = np.zeros_like(in_top)
    for found in slices:
        in_a_slice[np.asarray(found.cases)] = True

    outcomes = [_outcome_finding(misses, outcome, group) for outcome, group in by_cause(misses).items() if group]
    findings = [*outcomes, *shown, *hint_findings(misses), *slices, *weak_buckets]
    if erred := sorted(results.failures):
        findings.append(error_finding([(results.cases[n].name, results.failures[n]) for n in erred], erred))
    weights = np.where(in_top, _NEAR_MISS, 1.0)

    def weight(finding: Finding) -> float:
        cases = np.asarray(finding.cases, np.int64)
        says_the_same_less_exactly = finding.kind == "weak-bucket" and in_a_slice[cases].mean() >= 0.5
        return 0 if says_the_same_less_exactly else weights[cases].sum()

    return sorted(findings, key=weight, reverse=True)


def by_cause(misses: Misses) -> dict[Miss, list[int]]:
    groups: dict[Miss, list[int]] = {cause: [] for cause in Miss}
    for n in misses.numbers.tolist():
        if cause := misses.results.causes[n]:
            groups[cause].append(n)
    return groups


def _outcome_finding(misses: Misses, cause: Miss, group: list[int]) -> Finding:
    results, cases = misses.results, count(len(group), "case")
    data: dict[str, Any] = {"cases": len(group)}
    if cause is Miss.NEVER_FOUND:
        message = f"{cases} got hits, but no right one in the top {results.k}."
        data["k"] = results.k
    elif cause is Miss.NO_RESULTS:
        message = f"{cases} got no hits at all."
    elif cause is Miss.INDISTINGUISHABLE:
        message = f"{cases} came below only rows with the same words, which the query cannot tell apart."
    else:
        above = Counter(hit for n in group for hit in results.top_hits[n][: results.ranks[n] - 1])
        [(rival, times)] = above.most_common(1)
        if times == 1 and len(group) > 1:
            message = f"{cases} came back below other rows, a different one each time."
        else:
            beaten = "all of them" if times == len(group) else f"{times:,} of them"
            if len(group) == 1:
                beaten = "it"
            message = f"{cases} came back below other rows. Above {beaten} was {hit_label(results, rival)}."
            data |= {"by": [rival], "times": times}
    if cause in (Miss.NEVER_FOUND, Miss.NO_RESULTS) and hardly_any_found(misses):
        message += " Hardly any case finds its row. To see the hits, run: searchproof query TEXT"
        data["hint"] = "hardly-any-found"
    return Finding(cause.value, message, results.names(group), examples(results, group), data, case_numbers(group))
