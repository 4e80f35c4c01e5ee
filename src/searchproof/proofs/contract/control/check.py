"""`contract.check` in `run --against`: the suites, the log and probes of its own, each put to both sides in step."""

import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from msgspec import structs

from searchproof.analysis.churn import Churn
from searchproof.analysis.corpus import index_of
from searchproof.analysis.titles import Titles
from searchproof.analysis.weight_probes import MOST_PROBES
from searchproof.analysis.weight_wording import weights_metric
from searchproof.config.contract import CheckSettings, SuiteTable
from searchproof.config.rules import sort_column
from searchproof.core.errors import InputError
from searchproof.core.gates import nearly_all, worst
from searchproof.core.report import Finding, Gate, Report, Verdict
from searchproof.core.wording import count
from searchproof.files.corpus import Corpus, read_corpus
from searchproof.files.queries import ListedQuery
from searchproof.files.writing import disk_errors
from searchproof.proofs.contract.commands.budget import SuiteShares
from searchproof.proofs.contract.commands.check_report import (
    CheckRun,
    build_report,
    largest_log,
    nothing_to_ask,
    outcomes_of,
)
from searchproof.proofs.contract.control.answers import ControlAnswers
from searchproof.proofs.contract.control.judge import OF_ORDER, ControlJudge, difference
from searchproof.proofs.contract.control.probes import probes
from searchproof.proofs.contract.diff.changes import ChangeKind
from searchproof.proofs.contract.diff.families import families_of
from searchproof.proofs.contract.diff.replay import Checked, SuiteReplay
from searchproof.proofs.contract.endpoints.callers import Caller, case_for
from searchproof.proofs.contract.endpoints.choosing import open_endpoints
from searchproof.proofs.contract.suites.cases import counted_cases
from searchproof.proofs.contract.suites.suite import Suite, chosen_suites, short_form
from searchproof.proofs.contract.weights.check import WeightsCheck, check_weights, with_weights_as_causes
from searchproof.proofs.contract.weights.probes import record_weights
from searchproof.runner.budget import left_in_all
from searchproof.runner.collect import collect

_LOG, _PROBES = "(log)", "(probes)"  # no suite of the user's can have such a name
_OF_A_VALUE = (ChangeKind.VALUE, ChangeKind.DRIFT, ChangeKind.SHORTENED, ChangeKind.NORMALISED)
# Each probe of the weights goes to both sides twice, and half of a budget's rest is kept for what follows.
_FOR_A_PROBE, _FEWEST_PROBES = 8, 50
_OF_A_HIT = "$.results[*]."
_FIELD = re.compile(rf"{re.escape(_OF_A_HIT)}(.+)|\$\.(total|facets)")


def check_against(settings: CheckSettings) -> Report:
    return _ControlCheck(settings).report()


class _ControlCheck:
    def __init__(self, settings: CheckSettings) -> None:
        self._settings, source = settings, settings.corpus_source()
        self._corpus = read_corpus(source) if source else None
        self._suites = _with_the_log(settings)
        self._cases = {suite.name: counted_cases(suite, settings.query_columns) for suite in self._suites}
        log = largest_log(self._suites, settings)
        self._add_probes(log)
        self._run = CheckRun(source, lambda: log)
        self._shares = SuiteShares(settings, self._suites, self._cases, weighs=False)
        self._refused = 0  # by the control
        self._is_reordered = False
        self._compared: set[str] = set()  # hits
        self._with_other_values: defaultdict[str, dict[str, None]] = defaultdict(dict)  # hits, by the field's path

    def report(self) -> Report:
        run, raw, weights = self._run, self._settings.out / "records.jsonl", list[WeightsCheck]()
        with open_endpoints(self._settings) as endpoints, run.stop:
            callers = endpoints.callers(self._suites)
            run.callers = {name: caller for name, caller in callers.items() if caller}
            run.skipped = [name for name, caller in callers.items() if not caller]
            run.control = endpoints.control_name
            if not run.callers:
                raise nothing_to_ask(run)
            total = sum(len(self._cases[name]) for name in run.callers)
            collect(self._checked(), self._note, path=raw, shape=Checked, description="comparing", total=total)
            if self._is_reordered and not run.health.outages():
                weights += self._weighed()
        if run.stop.outage:
            raise run.stop.outage
        run.is_weighed = any(check.gates for check in weights)
        report = with_weights_as_causes(build_report(run, outcomes_of(run, raw)), weights)
        gates = [*report.gates, *self._gate_on_the_control(report.metrics["records"])]
        before = next((check.before for check in weights), None)
        oracle = partial(difference, self._judge(self._searching, {})) if self._searching else None
        report = structs.replace(
            report,
            verdict=worst(gate.verdict for gate in gates),
            gates=gates,
            metrics=report.metrics | {"control_weights": weights_metric(before) if before else {}},
            findings=[self._as_data(_with_its_field(finding)) for finding in report.findings],
            evidence=replace(report.evidence, difference=oracle),
            coverage=self._shares.coverage(),
        )
        return run.stop.conclude(report)

    def _add_probes(self, log: Sequence[ListedQuery]) -> None:
        """They join the first suite of queries, so that a change which shows in both is one finding."""
        settings = self._settings
        if not any(suite.short for suite in self._suites) and (settings.target or not self._suites):
            self._suites.append(short_form(_PROBES, SuiteTable(), Path(), ()))
        if suite := next((suite for suite in self._suites if suite.short), None):
            by_count = sorted(log, key=lambda query: -query.count)
            made = probes(
                settings.site, [query.asking_for(suite.k) for query in by_count], self._corpus, suite.k, settings.seed
            )
            own = self._cases.setdefault(suite.name, {})
            own |= {case: 0 for case in map(case_for, made) if case not in own}
        self._suites = [suite for suite in self._suites if self._cases[suite.name]]
        if not self._suites:
            raise InputError("there is nothing to ask the two targets.", "Give a corpus, a log as queries, or a suite.")
        sort_values = _sort_values(settings, self._corpus)
        self._suites = [replace(suite, sort_values=sort_values) for suite in self._suites]

    def _checked(self) -> Generator[Checked, None, None]:
        for name, caller in self._run.callers.items():
            with disk_errors(self._settings.out), TemporaryFile(dir=self._settings.out) as scratch:
                answers = ControlAnswers(caller.suite, self._cases[name], scratch)
                caller.note_control, judge = answers.note, self._judge(caller, answers.varying)
                yield from SuiteReplay(judge, answers, self._run.health).check_all(self._shares.take(caller.suite))
                caller.note_control = None
            self._refused += len(answers.refused)
            self._run.flaky_before += 2 * sum(map(bool, answers.varying.values()))
            self._compared |= judge.compared

    def _judge(self, caller: Caller, varying: Mapping[bytes, set[str]]) -> ControlJudge:
        settings = self._settings
        return ControlJudge(
            caller, family_of=families_of(settings), allow_reorder=settings.allow_reorder, varying=varying
        )

    def _note(self, checked: Checked) -> None:
        self._shares.note(bytes(checked.args))
        for change in checked.changes if checked.tops else ():
            self._is_reordered |= change.kind in OF_ORDER
            if change.hit and change.kind in _OF_A_VALUE:
                self._with_other_values[change.path][change.hit] = None

    @property
    def _searching(self) -> Caller | None:
        return next((caller for caller in self._run.callers.values() if caller.suite.short), None)

    def _weighed(self) -> Iterator[WeightsCheck]:
        caller, most = self._searching, int(min(MOST_PROBES, left_in_all() / _FOR_A_PROBE))
        if caller is None or self._corpus is None or caller.has_a_price or most < _FEWEST_PROBES:
            return
        of_control = record_weights(
            caller.of_the_control(), list(self._cases[caller.suite.name]), (), self._corpus, most
        )
        if of_control.fit and of_control.fit.tells:
            check = check_weights(caller, of_control, Churn(self._corpus, None), str(self._run.control))
            # Here every change of order is seen in the records, so the weights only say why.
            gates = [structs.replace(gate, verdict=Verdict.PASS, findings=()) for gate in check.gates]
            yield replace(check, gates=gates, before=of_control.fit)

    def _gate_on_the_control(self, cases: int) -> Iterator[Gate]:
        if nearly_all(self._refused, cases):
            message = f"{self._run.control} refused {self._refused:,} of {count(cases, 'case')}, so it is no reference"
            yield Gate("control", Verdict.INCONCLUSIVE, message)

    def _as_data(self, finding: Finding) -> Finding:
        """A column of the corpus that differs in only some of the rows is other data, and not other code."""
        path = finding.data.get("path", "")
        rows, column = list(self._with_other_values.get(path, ())), path.removeprefix(_OF_A_HIT)
        if not (rows and self._corpus and self._corpus.column(column)) or 2 * len(rows) > len(self._compared):
            return finding
        message = (
            f"The two hold different data: `{column}` differs in {len(rows):,} of the "
            f"{count(len(self._compared), 'row')} compared. {Titles(self._corpus).naming(rows)}"
        )
        data = {"by": column, "rows": len(rows), "different_data": True}
        return Finding("different-data", message, rows, finding.examples, data, finding.cases)


def _with_its_field(finding: Finding) -> Finding:
    """Names the part of the reply that differs, as the rules of the whole reply name it."""
    named = _FIELD.match(finding.data.get("path", ""))
    return structs.replace(finding, data=finding.data | {"field": named[1] or named[2]}) if named else finding


def _with_the_log(settings: CheckSettings) -> list[Suite]:
    suites, log = chosen_suites(settings) if settings.suites else [], settings.site.queries
    if log is None or settings.only or any(suite.short and suite.source.resolve() == log.resolve() for suite in suites):
        return suites
    return [short_form(_LOG, SuiteTable(), log, ()), *suites]


def _sort_values(settings: CheckSettings, corpus: Corpus | None) -> dict[str, Callable[[str], Any]]:
    def reader(name: str) -> Callable[[str], Any]:
        assert corpus
        values, row_of = corpus.required(sort_column(name), "--sorts").values, index_of(corpus).row_of
        return lambda hit: values[row_of[hit]] if hit in row_of else hit

    return {value: reader(column) for value, column in settings.site.sorts} if corpus else {}
