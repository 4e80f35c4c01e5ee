"""A harness under a budget: what it would need, which of its cases it asks first, and what those covered."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from searchproof.analysis.corpus import CorpusIndex
from searchproof.analysis.matching import TOP
from searchproof.analysis.spread import by_id, covering, in_turns, labels_in, spread, turn_of
from searchproof.config.recall import ChaosSettings, RecallSettings, RoundtripSettings
from searchproof.core.errors import InputError
from searchproof.core.evidence import Coverage
from searchproof.files.corpus import read_corpus
from searchproof.proofs.recall.baseline.file import cases_in
from searchproof.proofs.recall.baseline.fresh import UNRECORDED, FreshGroup
from searchproof.proofs.recall.cases.attack_files import expand, read_attacks
from searchproof.proofs.recall.cases.case import Case
from searchproof.proofs.recall.cases.generated import DEFAULT_ATTACKS
from searchproof.proofs.recall.cases.sentences import rows_to_type
from searchproof.proofs.recall.run import CaseSet, RecallRun
from searchproof.runner.budget import Need

_FEWEST_CASES = 30  # with which a fault in one row of ten would show
# The queries for a case, with those that go deeper or confirm it. A messy query misses more often.
_FOR_OWN_TEXT, _FOR_A_MESSY_QUERY = 1.1, 1.5
_ALL_CHANGED_ROWS = 0.75  # of the cases may go to them, if none is then left out; otherwise half do


def need(settings: RecallSettings) -> Need:
    source, is_a_round_trip = settings.corpus_source(), isinstance(settings, RoundtripSettings)
    rows = len(read_corpus(source).probed) if source else 0
    if source and isinstance(settings, RoundtripSettings):
        with suppress(InputError):  # a folder may have no sentence to type
            rows = len(read_corpus(rows_to_type(settings, may_ask=False)).probed)
    if isinstance(settings, ChaosSettings) and settings.files:
        cases = settings.sample or len(read_attacks(expand(settings.files), settings.by)[0])
    else:
        cases = min(rows, settings.sample or rows) if is_a_round_trip else settings.sample or DEFAULT_ATTACKS
    if settings.baseline and settings.baseline.exists():
        stored, is_partial = cases_in(settings.baseline)
        cases = cases if is_partial and is_a_round_trip else stored
    each, weight = (_FOR_OWN_TEXT, 3) if is_a_round_trip else (_FOR_A_MESSY_QUERY, 1)
    is_a_census = is_a_round_trip and not settings.sample
    return Need(cases * each, _FEWEST_CASES * each, weight, is_a_census).times(2 if settings.control else 1)


def rows_to_ask(rows: Sequence[int], index: CorpusIndex, most: int, seed: int) -> list[int]:
    """Returns the first of these rows to ask for. They cover the ranges of the ids, and the columns' values."""
    return covering(by_id(rows, index.ids), labels_in(index.corpus), most, turn_of(index.corpus, seed))


def first_to_ask(chosen: CaseSet, index: CorpusIndex, most: int, seed: int) -> list[int]:
    """Returns the numbers of at most so many cases. Those of rows that have changed come first."""
    turn, cases = turn_of(index.corpus, seed), chosen.plan.cases
    in_order = {group.name: list(spread(group.numbers, turn)) for group in chosen.fresh}
    unrecorded = list(next((group.numbers for group in chosen.fresh if group.name == UNRECORDED), ()))
    changed = in_turns(*(numbers for name, numbers in in_order.items() if name != UNRECORDED))
    own = range(len(chosen.baseline.cases) if chosen.baseline else len(cases))
    ordered = by_id(own, [case.name for case in cases])
    if chosen.baseline:  # so that any sample has the recording's share of misses, and a floor is not left to chance
        ranks = chosen.baseline.ranks
        ordered.sort(key=lambda n: min(ranks[n], TOP + 1))
    steady = in_turns(covering(ordered, _labels(cases, index), most, turn), unrecorded)
    are_few = len(changed) <= _ALL_CHANGED_ROWS * most
    return (in_turns(changed[::3], changed[1::3], changed[2::3], steady) if are_few else in_turns(changed, steady))[
        :most
    ]


def _labels(cases: Sequence[Case], index: CorpusIndex) -> Iterator[list[object]]:
    yield [case.behavior for case in cases]
    rows = [index.row_of.get(case.row or "", -1) for case in cases]
    yield from (list(map(values.__getitem__, rows)) for values in labels_in(index.corpus))


def keeping(chosen: CaseSet, numbers: Sequence[int]) -> CaseSet:
    """Returns only these cases, whose numbers must rise."""
    if len(numbers) == len(chosen.plan.cases):
        return chosen
    plan = replace(chosen.plan, cases=[chosen.plan.cases[n] for n in numbers], is_partial=True)
    baseline = chosen.baseline and chosen.baseline.keeping([n for n in numbers if n < len(chosen.baseline.cases)])
    bounds = (np.searchsorted(numbers, [group.numbers.start, group.numbers.stop]) for group in chosen.fresh)
    fresh = [FreshGroup(group.name, range(*own)) for group, own in zip(chosen.fresh, bounds, strict=True)]
    return CaseSet(plan, baseline, fresh)


def coverage_of(run: RecallRun) -> Coverage | None:
    """Only a baseline makes the loss of a single row fail, and only if it had the row in the top three."""
    results, corpus = run.results, run.results.index.corpus
    if corpus is None:
        return None
    rows, answered = len(corpus.probed), np.flatnonzero(results.answered).tolist()
    asked = min(rows, len({results.cases[n].row for n in answered} & results.index.row_of.keys()))
    if run.baseline is None or not run.settings.limits_lost:
        return Coverage(asked, rows)
    ranks = run.baseline.ranks
    guarded = {results.cases[n].row for n in answered if n >= len(ranks) or 0 < ranks[n] <= TOP}
    return Coverage(asked, rows, _smallest_fault(min(asked, len(guarded)), rows, run.settings.max_lost + 1))


def _smallest_fault(guarded: int, rows: int, must_show: int) -> float | None:
    """Returns the share of the rows among which `must_show` would be guarded, 19 times in 20."""
    if not guarded:
        return None
    expected = must_show + 2 * math.sqrt(must_show)  # a Poisson count with this mean is seldom below `must_show`
    faulty = expected / -math.log1p(-guarded / rows) if guarded < rows else 0
    return min(1, max(must_show, math.ceil(faulty)) / rows)
