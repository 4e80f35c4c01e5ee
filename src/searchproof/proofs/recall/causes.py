"""A finding for each cause, listing the misses that it accounts for."""

from collections import Counter

from searchproof.core.report import Finding
from searchproof.core.wording import count
from searchproof.proofs.recall.misses import Explanation, Misses
from searchproof.proofs.recall.quoting import examples, hit_label
from searchproof.proofs.recall.results import Cause, Results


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
