"""The rules under a budget: what each of their steps would need, and how many queries it gets."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from searchproof.config.rules import RulesSettings
from searchproof.files.corpus import read_corpus
from searchproof.files.queries import read_traffic
from searchproof.proofs.rules.cases import read_cases
from searchproof.runner.budget import Need, allowance, least_of, share_of_the_first
from searchproof.targets.spec import target_spec

T = TypeVar("T")

ROWS_TYPED, BROAD, EXPERIMENTS = 10_000, 150, 200  # queries, with no budget


class _Step(NamedTuple):
    size: int  # the queries that it starts from, with no budget
    each: float = 1  # what one of those leads to
    least: int = 1
    weight: float = 1

    @property
    def need(self) -> Need:
        return Need(self.size * self.each, self.least * self.each, self.weight)


def need(settings: RulesSettings) -> Need:
    log = read_traffic(settings.queries, settings.query_columns) if settings.queries else []
    cases = read_cases(settings.cases, settings.k) if settings.cases else []
    needs = [step.need for step in _steps(settings, len(log), len(cases)).values()]
    return Need(sum(one.most for one in needs), least_of(needs), weight=4)


def _steps(settings: RulesSettings, logged: int, cases: int) -> dict[str, _Step]:
    """Returns them in the order in which they are taken. In a run, the other proofs have typed many rows already."""
    source, reply = settings.corpus_source(), target_spec(settings.target, settings).table
    corpus = read_corpus(source) if source else None
    kept, rows = (len(corpus.probed), len(corpus)) if corpus else (0, 0)
    filters, sorts, pages = len(settings.filters), len(settings.sorts), settings.paging is not False
    tried = min(EXPERIMENTS, logged + kept)
    probes = {f"every.{name}": rows if "{" in sql else (rows - kept or rows // 10) for name, sql in settings.every}
    probes |= {f"filter.{name}": rows for name in (*settings.param_field, *settings.filters)}
    optional = {f"filter.{name}" for name in settings.filters if name not in settings.param_field}  # and so no secret
    return {
        "log": _Step(min(logged, settings.sample or logged), least=10, weight=2),
        "rows": _Step(min(kept, settings.sample or ROWS_TYPED), least=10),
        "broad": _Step(min(kept, BROAD), least=5, weight=0.5),
        "cases": _Step(cases, least=cases),
        "repeats": _Step(tried, 4),
        "paging": _Step(tried * pages, 3, weight=1.5),
        "filters": _Step(tried * bool(filters or settings.param_field), 3 + 2.5 * filters, weight=2),
        "far down": _Step(8 * bool(filters), 3 + 3 * filters),
        "sorts": _Step(min(tried, 40) * bool(sorts), 4 * sorts),
        "totals": _Step(min(tried, 60) * ("total" in reply), 5 + 2 * sorts + 2 * filters, weight=2),
        "facets": _Step(min(tried, 40) * ("facets" in reply), 2 + 4 * filters),
        "typed": _Step(1, 20),
        **{
            name: _Step(min(size, settings.probes), 1.2, 10, 0.5 if name in optional else 3)
            for name, size in probes.items()
        },
        "unknown ids": _Step(min(rows, 10), least=0),
    }


class RuleShares:
    """Each step takes its share of what is left. With no budget, it takes all that it wants."""

    def __init__(self, settings: RulesSettings, logged: int, cases: int) -> None:
        self._own = allowance()
        self.is_limited = self._own.is_limited
        self._steps = _steps(settings, logged, cases) if self.is_limited else {}
        self._planned = 0.0

    def count(self, name: str, most: int) -> int:
        """Returns how many queries the step may start from. It must ask them before the next step takes its own."""
        if not self.is_limited:
            return most
        names = list(self._steps)
        needs = [self._steps[one].need for one in names[names.index(name) :]]
        step, queries = self._steps[name], share_of_the_first(needs, self._own.left - self._planned)
        return min(most, max(step.least, math.floor(queries / (step.each or 1))))

    def first(self, name: str, queries: Sequence[T]) -> Sequence[T]:
        return queries[: self.count(name, len(queries))]

    def of_the_traffic(self, logged: int, rows: int) -> tuple[int, int, int]:
        """Returns how many searches of the log, rows and broad words to ask. They are asked together."""
        counts = []
        for name, most in (("log", logged), ("rows", rows), ("broad", BROAD)):
            counts.append(self.count(name, most))
            self._planned += min(counts[-1], self._steps[name].size) if self.is_limited else 0
        self._planned = 0
        return counts[0], counts[1], counts[2]
