"""Chooses the failing cases to experiment on, within a budget, and gives each proof what was shown of its own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain, islice, zip_longest

import numpy as np
from msgspec import structs

from searchproof.analysis.corpus import CorpusIndex
from searchproof.analysis.matching import Matcher
from searchproof.core.errors import TargetError
from searchproof.core.report import Report, Verdict
from searchproof.core.rng import SeededRng, evenly
from searchproof.diagnosis.accounts import Ledger, numbered, own_numbers, union
from searchproof.diagnosis.cases import Evidence, FailingCase
from searchproof.diagnosis.experiments import BUDGET, SMALL_BUDGET, Experiments
from searchproof.diagnosis.held_rows import HeldRows
from searchproof.diagnosis.investigation import Investigation
from searchproof.diagnosis.least_difference import Shrinker
from searchproof.diagnosis.naming import RowNames
from searchproof.diagnosis.slices import Numbers
from searchproof.diagnosis.trials import Trials
from searchproof.runner.sessions import TargetSession, open_anywhere, open_session, session_left_open
from searchproof.targets.opening import open_target
from searchproof.targets.spec import TargetSpec


def investigate(ledger: Ledger) -> None:
    """Makes the experiments, and enters what they show. Proofs that asked the same target share them."""
    open_cases = list(ledger.to_explain())
    by_target: defaultdict[str, dict[int, Evidence]] = defaultdict(dict)
    for place in range(len(ledger.reports)):
        if (evidence := ledger.evidence(place)) and evidence.target:
            by_target[evidence.target.name][place] = evidence
    for proofs in by_target.values():
        with suppress(TargetError):  # it cannot be opened again, which takes nothing from the verdict
            _investigate(ledger, proofs, [pair for pair in open_cases if pair[0] in proofs], BUDGET // len(by_target))


def with_causes(ledger: Ledger, place: int) -> Report:
    """Returns a proof's report, with what the experiments showed of its own cases."""
    report, evidence = ledger.reports[place], ledger.evidence(place)
    found = (account for account in (*ledger.accounts, *ledger.observed) if not account.parts)
    causes = [structs.replace(one.finding, cases=own) for one in found if (own := own_numbers(one.cases, place))]
    if not causes or evidence is None:
        return report
    causes.sort(key=lambda cause: -len(cause.cases))
    return structs.replace(report, findings=evidence.with_causes(report.findings, causes))


def _investigate(
    ledger: Ledger, proofs: dict[int, Evidence], open_cases: Sequence[tuple[int, Numbers]], budget: int
) -> None:
    twins = {int(numbered(place, n)): query for place, own in proofs.items() for n, query in own.twins().items()}
    failed = [cases for place, cases in open_cases if ledger.reports[place].verdict is not Verdict.PASS]
    passed = [cases for place, cases in open_cases if ledger.reports[place].verdict is Verdict.PASS]
    budget = budget if failed else min(budget, SMALL_BUDGET)
    cases = dict(islice((pair for pair in _in_turn(ledger, failed or passed, budget) if pair[1].can_be_tried), budget))
    beside = next((own.target for own in proofs.values() if failed and own.target and own.target.control), None)
    if not cases and not twins and not beside:
        return
    lead = max(proofs.values(), key=lambda own: bool(own.matcher and own.matcher.index.corpus))
    matcher = lead.matcher or Matcher(CorpusIndex(None))
    titles = RowNames(ledger.reports).titles
    assert lead.target

    with ExitStack() as stack:
        spec = replace(lead.target, control=None) if lead.target.control else lead.target  # production is spared
        session = session_left_open(spec) or stack.enter_context(open_anywhere(spec, lead.cluster, matcher.fields))
        trials = Trials(Experiments.unasked(session, budget), matcher, titles)
        returned = {row for own in proofs.values() for row in own.returned()}
        passing = [query for own in proofs.values() for query in own.passing()]
        unsampled = sum(max(0, len(group) - budget) for group in failed or passed)
        missed = len({row for case in cases.values() for row in case.rows}) + unsampled
        unfit = [n for group in failed for n in evenly(group, budget) if n not in cases and len(cases) < budget]
        ledger.to_try = union([ledger.to_try, np.setdiff1d(union(failed), unfit)])
        other = TargetSession(stack.enter_context(open_target(beside.control))) if beside and beside.control else None
        control = Trials(Experiments.unasked(other), matcher) if other else None
        Investigation(trials, ledger, cases, returned).run(twins, passing, missed, control)
    if beside and not ledger.of_kind("cache"):
        _ask_the_control(ledger, beside, trials, proofs, failed)


def _ask_the_control(
    ledger: Ledger, spec: TargetSpec, trials: Trials, proofs: dict[int, Evidence], failed: Sequence[Numbers]
) -> None:
    """Rows that only one side holds would make any query seem a cause, so those are looked for first."""
    assert spec.control
    matcher, titles = trials.matcher, trials.titles
    comparing = next((own for own in proofs.values() if own.difference), None)
    with open_session(spec) as session:
        both, control = (Experiments.unasked(one, BUDGET) for one in (session, session.of_the_control()))
        sides = {spec.name: both, spec.control.name: control}
        HeldRows(sides, matcher, titles, ledger).compare(dict(islice(_in_turn(ledger, failed, BUDGET), BUDGET)))
        if comparing is None or comparing.difference is None:
            return
        left = [np.setdiff1d(group, ledger.accounted()) for group in failed]
        shrinker = Shrinker(Trials(both, matcher, titles), comparing.difference, ledger, (spec.name, spec.control.name))
        shrinker.run(dict(islice(_in_turn(ledger, left, BUDGET), BUDGET)))


def _in_turn(ledger: Ledger, groups: Sequence[Numbers], most: int) -> Iterator[tuple[int, FailingCase]]:
    """Yields a case of each symptom in turn, each in an order of chance, so that any start speaks for them all."""
    shuffled = [SeededRng("experiments").shuffled(evenly(group, most)) for group in groups]
    for number in dict.fromkeys(chain.from_iterable(zip_longest(*shuffled))):
        if number is not None and (case := ledger.case(number)):
            yield number, case
