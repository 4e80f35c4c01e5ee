"""The answers that broke a rule or failed, as the diagnosis takes them."""

from collections.abc import Iterator, Sequence
from itertools import compress

from msgspec import structs

from searchproof.analysis.matching import Matcher
from searchproof.core.search import Failure, Hit, Query
from searchproof.diagnosis.cases import Evidence, FailingCase
from searchproof.files.queries import ListedQuery
from searchproof.proofs.rules.checks import Checks
from searchproof.proofs.rules.rows import ABSENT, HitRows
from searchproof.proofs.rules.tally import Violation
from searchproof.targets.spec import TargetSpec


class RuleCases:
    """Numbers the cases as each finding asks for them."""

    def __init__(self) -> None:
        self._cases: list[tuple[str, Violation] | tuple[Failure, Query]] = []

    def of_rule(self, name: str, violations: Sequence[Violation]) -> list[int]:
        return self._numbered([(name, violation) for violation in violations])

    def of_failures(self, failures: Sequence[tuple[Query, Failure]]) -> list[int]:
        return self._numbered([(failure, query) for query, failure in failures])

    def evidence(
        self, target: TargetSpec | None, rows: HitRows, checks: Checks, log: Sequence[ListedQuery]
    ) -> Evidence:
        return Evidence(
            self._case,
            target,
            Matcher(rows.index, "id") if rows.corpus else None,
            log=lambda: log,
            returned=lambda: compress(rows.index.ids, checks.answers.returned),
            twins=lambda: dict(self._twins(rows)),
            undo=checks.undoing(),
            title_of=checks.pages.titles.of,
        )

    def _numbered(self, cases: Sequence[tuple[str, Violation] | tuple[Failure, Query]]) -> list[int]:
        self._cases += cases
        return list(range(len(self._cases) - len(cases), len(self._cases)))

    def _case(self, number: int) -> FailingCase:
        why, case = self._cases[number]
        if isinstance(case, Violation):
            return FailingCase(case.query, rivals=(case.hit,) if case.hit else ())
        return FailingCase(case, error=why.message if isinstance(why, Failure) and why.is_a_refusal else "")

    def _twins(self, rows: HitRows) -> Iterator[tuple[int, Query]]:
        """A hit that broke a filter, or stood on two pages, may have come from the answer to another request."""
        for number, (rule, case) in enumerate(self._cases):
            if not isinstance(case, Violation):
                continue
            if rule == "paging-broken" and case.reason == "overlap":
                yield number, structs.replace(case.query, offset=0)
            elif rule == "filter-broken":
                name, value = str(case.reason), rows.value(Hit(str(case.hit)), str(case.reason))
                if value not in (ABSENT, None) and not isinstance(value, list):
                    yield number, case.query.with_params({name: value})
