"""A contract under a budget: what it would need, and which of its cases it asks first."""

from collections.abc import Container, Mapping, Sequence
from typing import TypeAlias

from searchproof.analysis.spread import head_first, in_turns, spread, turn_of
from searchproof.analysis.weight_probes import MOST_PROBES
from searchproof.config.contract import CheckSettings, ReplaySettings
from searchproof.core.evidence import Coverage
from searchproof.files.corpus import readable_corpus
from searchproof.files.queries import weights_of
from searchproof.proofs.contract.suites.cases import ChosenCases, counted_cases, query_of
from searchproof.proofs.contract.suites.suite import Suite, chosen_suites
from searchproof.runner.budget import Need, allowance, share_of_the_first

Cases: TypeAlias = Mapping[str, Mapping[bytes, float]]  # by suite: how often each case is asked

_WEIGHTS = "the ranking's weights"
_FEWEST_CASES = 20
_TO_CHECK, _TO_RECORD = 1.5, 3  # queries for a case, with those that go deeper or confirm it
_OWN_PROBES = 1500  # about so many are made to look for a difference from a control
_FOR_WEIGHTS = 0.6  # of an allowance at most, since they are fitted to all their probes or not at all


def need(settings: ReplaySettings) -> Need:
    suites = chosen_suites(settings) if settings.suites or not settings.control else []
    sizes = [(suite, len(counted_cases(suite, settings.query_columns))) for suite in suites]
    is_weighed = settings.live and settings.corpus
    most = sum(size * _each(settings) + MOST_PROBES * bool(is_weighed and suite.ranking) for suite, size in sizes)
    least = sum(_least(suite, size, settings) for suite, size in sizes) * _each(settings)
    if settings.control:
        return Need(most + _OWN_PROBES * _TO_CHECK, least + _FEWEST_CASES * _TO_CHECK, weight=3).times(2)
    return Need(most, least, weight=3)


class SuiteShares:
    """Shares a contract's allowance among its suites and their weights."""

    def __init__(self, settings: ReplaySettings, suites: Sequence[Suite], cases: Cases, *, weighs: bool) -> None:
        self._settings, self._own, self._cases = settings, allowance(), cases
        self._to_come, self._logs = list(suites), [cases[suite.name] for suite in suites if suite.short]
        self._asked: set[bytes] = set()
        probes = MOST_PROBES * sum(bool(suite.ranking) for suite in suites) * weighs
        for_the_cases = _each(settings) * sum(len(cases[suite.name]) for suite in suites)
        self.can_weigh = probes <= max(_FOR_WEIGHTS * self._own.left, self._own.left - for_the_cases)
        self._kept = probes * self.can_weigh

    def take(self, suite: Suite, among: Container[bytes] | None = None) -> ChosenCases:
        """Call it as each suite's turn comes."""
        counts, each = self._cases[suite.name], _each(self._settings)
        cases = [case for case in counts if among is None or case in among]
        if not self._own.is_limited:
            return ChosenCases(counts, cases, self._own.left)
        self._to_come = self._to_come[self._to_come.index(suite) :]
        queries = share_of_the_first(list(map(self._need, self._to_come)), self._own.left - self._kept)
        return ChosenCases(counts, self._first_to_ask(cases, counts, max(1, round(queries / each))), queries)

    def note(self, case: bytes) -> None:
        self._asked.add(case)

    @property
    def are_all_asked(self) -> bool:
        return all(self._asked >= counts.keys() for counts in self._cases.values())

    def coverage(self) -> Coverage:
        log = max(self._logs, key=lambda counts: sum(counts.values()), default={})
        return Coverage(searches=_share_asked(log, self._asked), left_out=() if self.can_weigh else (_WEIGHTS,))

    def _need(self, suite: Suite) -> Need:
        size, each = len(self._cases[suite.name]), _each(self._settings)
        return Need(each * size, each * _least(suite, size, self._settings))

    def _first_to_ask(self, cases: list[bytes], counts: Mapping[bytes, float], most: int) -> list[bytes]:
        """A log's commonest searches come first. Of cases with no count, a sample moves on with the export."""
        turn = turn_of(readable_corpus(self._settings.corpus_source()), self._settings.seed)
        logged = [case for case in cases if counts[case]]
        by_text: dict[str, list[bytes]] = {}  # a later page is judged by the long one before it, so they stay together
        for case in cases:
            if not counts[case]:
                by_text.setdefault(query_of(case), []).append(case)
        others = [case for text in spread(sorted(by_text), turn) for case in by_text[text]]
        for_the_log = max(most // 2, most - len(others))
        order = head_first([counts[case] for case in logged], list(map(bytes.decode, logged)), for_the_log, turn)
        return in_turns([logged[place] for place in order], others)[:most]


def _share_asked(counts: Mapping[bytes, float], asked: set[bytes]) -> float | None:
    weights = weights_of(list(counts.values())) if any(counts.values()) else []
    unasked = sum(weight for case, weight in zip(counts, weights, strict=False) if case not in asked)
    return 1 - unasked / sum(weights) if weights else None


def _each(settings: ReplaySettings) -> float:
    return _TO_CHECK if isinstance(settings, CheckSettings) else _TO_RECORD


def _least(suite: Suite, cases: int, settings: ReplaySettings) -> int:
    """A person wrote each case of a suite of calls, so a recording leaves none of them out."""
    return min(cases, _FEWEST_CASES) if suite.short or isinstance(settings, CheckSettings) else cases
