"""Gathers every explanation of the misses, and puts first those that explain the most."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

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

_HINTS = {
    "hardly-any-found": "Hardly any row finds itself: check that the target's ids are the corpus's (--id-field), "
    "that it searches this field, and that its paging starts at the first hit.",
    "not-indexed": "Each was typed as it stands, so its row is missing from the index, or is indexed wrongly.",
}
_NEAR_MISS = 0.25  # the weight of a miss in second or third place; any other miss weighs 1


def diagnose(misses: Misses, weak_buckets: Iterable[Explanation]) -> list[Finding]:
    """Returns every finding about the misses, ordered by the weight of the cases that it explains."""
    results = misses.results
    in_top = results.within(TOP)
    slices = slice_findings(misses, misses.mask, "miss")
    if not slices and (misses.mask & in_top).any():  # near misses of all sorts may be hiding one real fault
        slices = slice_findings(Misses(results, TOP), misses.mask & ~in_top, "failed case")
    in_a_slice = np.zeros_like(in_top)
    for numbers, _ in slices:
        in_a_slice[numbers] = True
    explanations = [*_cause_findings(misses), *hint_findings(misses), *slices]
    for numbers, finding in weak_buckets:
        # If a slice covers most of a bucket's misses, the bucket says the same less exactly, and gets no weight.
        explanations.append(([] if in_a_slice[numbers].mean() >= 0.5 else numbers, finding))
    if erred := sorted(results.failures):
        explanations.append((erred, error_finding([(results.cases[n].name, results.failures[n]) for n in erred])))
    weights = np.where(in_top, _NEAR_MISS, 1.0)
    explanations.sort(key=lambda explanation: -weights[np.asarray(explanation[0], np.int64)].sum())
    return [finding for _, finding in explanations]


def by_cause(misses: Misses) -> dict[Cause, list[int]]:
    groups: dict[Cause, list[int]] = {cause: [] for cause in Cause}
    for n in misses.numbers.tolist():
        if cause := misses.results.causes[n]:
            groups[cause].append(n)
    return groups


def _cause_findings(misses: Misses) -> list[Explanation]:
    return [(group, _cause_finding(misses.results, cause, group)) for cause, group in by_cause(misses).items() if group]


def _cause_finding(results: Results, cause: Cause, group: list[int]) -> Finding:
    cases = count(len(group), "case")
    data: dict[str, Any] = {"cases": len(group)}
    if cause is Cause.NEVER_FOUND:
        message = f"{cases} got hits, but no right one in the top {results.k}."
        data["k"] = results.k
    elif cause is Cause.NO_RESULTS:
        message = f"{cases} got no hits at all."
    elif cause is Cause.INDISTINGUISHABLE:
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
    if cause in (Cause.NEVER_FOUND, Cause.NO_RESULTS) and (hint := _why_absent(results, group)):
        message += f" {_HINTS[hint]}"
        data["hint"] = hint
    return Finding(cause.value, message, results.names(group), examples(results, group), data)


def _why_absent(results: Results, group: list[int]) -> str | None:
    """Returns the name of a hint, if every case was typed exactly. A changed query may simply be too hard."""
    if any(results.cases[n].query != results.cases[n].text for n in group):
        return None
    if len(results.cases) > 10 and results.within(results.k).mean() < 0.1:
        return "hardly-any-found"
    return "not-indexed"
