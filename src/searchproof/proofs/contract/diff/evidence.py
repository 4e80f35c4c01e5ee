"""A check's changed records, as the diagnosis takes them. A record that changed in two ways is two cases."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from msgspec import structs

from searchproof.analysis.corpus import index_of
from searchproof.analysis.matching import Matcher
from searchproof.core.report import Finding
from searchproof.core.search import Query
from searchproof.diagnosis.cases import Evidence, FailingCase
from searchproof.diagnosis.movers import Overtaking, what_rose
from searchproof.diagnosis.row_traits import traits_of_rows
from searchproof.files.corpus import Corpus
from searchproof.proofs.contract.diff.changes import ChangeKind
from searchproof.proofs.contract.diff.findings import ChangedCase, ChangeSummary
from searchproof.proofs.contract.diff.slices import slice_finding
from searchproof.proofs.contract.endpoints.callers import Caller, query_for
from searchproof.proofs.contract.suites.cases import query_of


def evidence_of(
    summary: ChangeSummary, corpus: Corpus | None, callers: Mapping[str, Caller], *, is_weighed: bool
) -> Evidence:
    """Only a suite that searches a target can be asked other queries. Of several targets, the most changed is."""
    searching = {name: caller.target for name, caller in callers.items() if caller.target}
    changed = Counter(case.suite for case in summary.cases if case.suite in searching)
    target = next((searching[suite] for suite, _ in changed.most_common(1)), None)
    askable = {name for name, own in searching.items() if target and own.name == target.name}

    def case(number: int) -> FailingCase:
        own = summary.cases[number]
        return _failing(own) if own.suite in askable else FailingCase(Query(query_of(own.args)))

    def twins() -> dict[int, Query]:
        crossed = ((n, case) for n, case in enumerate(summary.cases) if case.twin and case.suite in askable)
        return {n: query_for(case.twin.encode()) for n, case in crossed}

    return Evidence(
        case,
        target,
        Matcher(index_of(corpus), "id") if corpus else None,
        returned=lambda: summary.present,
        passing=lambda: (query_for(args) for suite in askable for args in summary.unchanged[suite]),
        twins=twins,
        title_of=summary.title_of,
        count=lambda numbers: len({(summary.cases[n].suite, summary.cases[n].args) for n in numbers}),
        traits=lambda numbers: list(_traits(summary, corpus, numbers, is_weighed=is_weighed)),
    )


def risen_hits(summary: ChangeSummary, corpus: Corpus | None, numbers: Sequence[int]) -> Finding | None:
    """With a corpus it compares columns. Where weights were fitted, they tell that better, so none is given."""
    cases = {number: summary.cases[number] for number in numbers}
    moves = (Overtaking(query_of(case.args), *case.overtaken) for case in cases.values() if case.overtaken)
    rose = what_rose(moves, corpus)
    return rose and structs.replace(rose, cases=[n for n, case in cases.items() if _is_of(rose, case)])


def _is_of(rose: Finding, case: ChangedCase) -> bool:
    return case.overtaken is not None and (rose.kind != "dominant-hit" or case.overtaken[1] in rose.ids)


def _traits(
    summary: ChangeSummary, corpus: Corpus | None, numbers: Sequence[int], *, is_weighed: bool
) -> Iterator[Finding]:
    cases = [summary.cases[number] for number in numbers]
    if summary.control and corpus:  # with the same data on both sides, it is the change that singles these rows out
        fallen = {row for case in cases for row in (case.overtaken or case.gone)[:1]}
        yield from traits_of_rows(index_of(corpus), fallen, summary.present, {})[:1]
    yield from filter(None, [risen_hits(summary, None if is_weighed else corpus, numbers)])
    for suite, unchanged in summary.unchanged.items() if not summary.control else ():
        changed = dict.fromkeys(case.args for case in cases if case.suite == suite)
        yield from filter(None, [slice_finding(suite, list(changed), unchanged)])


def _failing(case: ChangedCase) -> FailingCase:
    query = query_for(case.args)
    if query.offset:  # no edit of the query says anything about its page
        return FailingCase(query)
    gained = tuple(case.came) if case.kind in (ChangeKind.GAINED, ChangeKind.UNMATCHED) else ()
    failing = partial(FailingCase, query, top=query.k, passed_before=True, gained=gained)
    if case.kind in (ChangeKind.UNMATCHED, ChangeKind.LOST, ChangeKind.EMPTIED):
        return failing(rows=tuple(case.gone))
    if case.kind in (ChangeKind.DEMOTED, ChangeKind.GAINED, ChangeKind.REORDERED):
        return (
            failing(rows=case.overtaken[:1], rivals=case.overtaken[1:])
            if case.overtaken
            else failing(rivals=tuple(case.came))
        )
    return failing(error=case.error, repeats_a_hit=case.kind is ChangeKind.REPEATED)
