"""`searchproof rules`: holds the target to the rules, asks the control what broke them, and reports."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from searchproof.config.rules import RulesSettings
from searchproof.core.errors import InputError
from searchproof.core.gates import nearly_all, worst
from searchproof.core.report import Gate, Report, Verdict
from searchproof.core.search import Answer, Query
from searchproof.proofs.rules.asking import RuleClient, RuleRecord
from searchproof.proofs.rules.run import RulesRun
from searchproof.runner.budget import left_in_all, spending
from searchproof.runner.collect import Stop
from searchproof.runner.log import record_log
from searchproof.runner.progress import progress
from searchproof.runner.sessions import open_anywhere
from searchproof.targets.spec import TargetSpec, control_spec, target_spec

_AT_ONCE = 500  # answers of other proofs; the first of them show what the replies are made of
_FOR_THE_CONTROL = 0.3  # of what is left of a budget; the diagnosis is still to come


def rules(settings: RulesSettings) -> Report:
    spec = _spec(settings)
    control = control_spec(spec, settings)
    overheard = settings.overheard.so_far() if isinstance(settings.overheard, Overheard) else None
    stop = _ask_everything(run := overheard or RulesRun(settings, spec), spec, settings, "records.jsonl")
    if stop.failure:
        run.outcome.counts.failures.append((Query("the remaining queries"), stop.failure))
    gates = _ask_the_control(run, control, settings) if control and not stop.failure else []
    report = run.report(None if stop.failure else spec)
    verdict = worst([report.verdict, *(gate.verdict for gate in gates)])
    return stop.conclude(structs.replace(report, gates=report.gates + gates, verdict=verdict))


class Overheard:
    """Holds the answers that a run's other proofs get to the rules, before those have their own turn."""

    def __init__(self, settings: RulesSettings) -> None:
        self._settings, self._spec = settings, _spec(settings)
        self.target = self._spec.name
        self._waiting: list[tuple[Query, Answer]] = []
        self._run: RulesRun | None = None
        self._is_listening = True

    def hear(self, query: Query, answer: Answer) -> None:
        if answer.hits and self._is_listening:
            self._waiting.append((query, answer))
            if len(self._waiting) >= _AT_ONCE:
                self.so_far()

    def so_far(self) -> RulesRun | None:
        """Bad input is not the other proofs' to report. The rules then start afresh, and meet it themselves."""
        waiting, self._waiting = self._waiting, []
        if waiting:
            run, self._run, self._is_listening = self._run, None, False
            with suppress(InputError):
                (run := run or RulesRun(self._settings, self._spec)).overhear(waiting)
                self._run, self._is_listening = run, True
        return self._run


def _spec(settings: RulesSettings) -> TargetSpec:
    return replace(target_spec(settings.target, settings), any_replica=True)


def _ask_everything(
    run: RulesRun, spec: TargetSpec, settings: RulesSettings, file: str, only: Sequence[Query] | None = None
) -> Stop:
    with (
        Stop() as stop,
        open_anywhere(spec, settings.cluster) as session,
        record_log(settings.out / file, RuleRecord) as log,
        progress("rules") as advance,
    ):
        run.ask_everything(RuleClient(session, run.checks.check, log, run.outcome.counts, advance), only)
        run.provenance = session.facts()
    run.conclude()
    return stop


def _ask_the_control(run: RulesRun, control: TargetSpec, settings: RulesSettings) -> list[Gate]:
    """It is production, so it gets only a few queries: those that broke each rule. Returns a gate if it is out."""
    own = RulesRun(settings, control)
    with spending(_FOR_THE_CONTROL * left_in_all()):
        stop = _ask_everything(own, control, settings, "control.jsonl", run.to_ask_a_control())
    counts = own.outcome.counts
    if stop.interrupted:
        raise KeyboardInterrupt
    if stop.failure or nearly_all(len(counts.failures), counts.asked):
        why = (stop.failure or counts.failures[0][1]).message
        return [Gate("control", Verdict.INCONCLUSIVE, f"the control, {control.name}, did not answer: {why}")]
    run.outcome = replace(run.outcome, control=control.name, broken_by_the_control=own.broken)
    return []
