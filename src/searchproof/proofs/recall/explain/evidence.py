"""A recall run's failing cases, as the diagnosis takes them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from msgspec import structs

from searchproof.analysis.matching import TOP
from searchproof.core.kinds import Role, role_of
from searchproof.core.report import Finding
from searchproof.core.rng import evenly
from searchproof.core.search import Query
from searchproof.diagnosis.cases import Evidence, FailingCase
from searchproof.proofs.recall.baseline.changes import BaselineChanges
from searchproof.proofs.recall.explain.hints import same_answer, shared_answers
from searchproof.proofs.recall.explain.misses import Misses
from searchproof.proofs.recall.explain.news import risen_rows
from searchproof.proofs.recall.explain.slices import slice_findings
from searchproof.proofs.recall.run import RecallRun
from searchproof.proofs.recall.scoring import Miss

_PASSING_SAMPLE = 1000
_FEWEST_ALIKE = 3  # two rows may well share the hits of a small corpus


def evidence_of(misses: Misses, changes: BaselineChanges | None, run: RecallRun) -> Evidence:
    """`misses` are the cases that a gate would hold against the target, among those that it could."""
    results, index = misses.results, misses.results.index

    def query(n: int) -> Query:
        return Query(results.cases[n].query, results.k, results.cases[n].params)

    def case(n: int) -> FailingCase | None:
        own, failure = results.cases[n], results.failures.get(n)
        if failure:
            return FailingCase(query(n), error=failure.message) if failure.is_a_refusal else None
        rows = (own.row,) if own.row is not None and own.row in index.row_of else ()
        top, is_fresh = (
            changes.rank_to_regain(n) if changes else misses.top,
            changes and n >= len(changes.baseline.cases),
        )
        return FailingCase(query(n), rows, top, wanted=own, passed_before=bool(changes), may_be_usual=bool(is_fresh))

    def traits(numbers: Sequence[int]) -> list[Finding]:
        mask = np.zeros_like(misses.mask)
        mask[np.asarray(numbers)] = True
        these = misses.narrowed(mask, mask | (misses.answered & results.within(TOP)))
        found = [same_answer(these), risen_rows(these, changes) if changes else None]
        return [*filter(None, found), *slice_findings(these, these.mask & ~results.within(misses.top), "failing case")]

    def passing() -> Iterator[Query]:
        return map(query, evenly(np.flatnonzero(results.within(TOP)), _PASSING_SAMPLE))

    # A target that gives one answer whatever it is asked can show nothing about any row.
    is_deaf = len(results.cases) >= _FEWEST_ALIKE and len(set(results.answer_keys)) == 1 and results.within(1).any()
    evidence = Evidence(
        case,
        None if is_deaf else run.target,
        results.matcher,
        run.settings.cluster,
        returned=lambda: compress(index.ids, results.checks.returned),
        passing=passing,
        twins=lambda: {n: query(owner) for n, owner in shared_answers(misses).items()},
        traits=traits,
        changes=run.churn.changes if run.churn else dict,
        has_changed=run.churn.has_changed if run.churn and run.churn.then else None,
    )
    return evidence if changes else replace(evidence, with_causes=_by_cases_explained)


def _by_cases_explained(findings: Sequence[Finding], causes: Sequence[Finding]) -> list[Finding]:
    """An outcome whose rows are all shown to be absent says nothing more, and follows the cause. So does a slice."""
    absent = {row for cause in causes if cause.kind == "not-indexed" for row in cause.ids}
    merged = [
        structs.replace(finding, data=finding.data | {"hint": "not-indexed"}, cases=())
        if finding.kind in list(Miss) and absent.issuperset(finding.ids)
        else finding
        for finding in findings
    ]
    for cause in causes:
        lesser = (n for n, one in enumerate(merged) if role_of(one) is Role.SLICE or len(one.cases) < len(cause.cases))
        merged.insert(next(lesser, len(merged)), cause)
    return merged
