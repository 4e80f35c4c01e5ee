"""Carries out a ramp against a live target, and keeps each stage as it finishes."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import starmap
from statistics import fmean

from searchproof.config.knee import KneeSettings
from searchproof.core.errors import TargetError
from searchproof.core.gates import TOLERATED_ERRORS
from searchproof.core.report import Verdict
from searchproof.proofs.knee.data.prepare import PreparedTarget
from searchproof.proofs.knee.data.workload import Workload
from searchproof.proofs.knee.ramp.holding import FULL_S, Step, hold
from searchproof.proofs.knee.ramp.idle import GENTLE_QPS, IdleProbe, drain, probe_idle
from searchproof.proofs.knee.ramp.leaks import LeakLog
from searchproof.proofs.knee.ramp.records import Ramp, RequestRecord, make_trial, request_records
from searchproof.proofs.knee.ramp.search import ListedRates, RateSearch, rounded
from searchproof.proofs.knee.ramp.stage import Stage, lost_stage, stage_line
from searchproof.proofs.knee.ramp.traffic import StageTraffic
from searchproof.proofs.knee.writes.figures import WriteRecord
from searchproof.runner.log import RecordLog
from searchproof.runner.progress import notice, progress
from searchproof.runner.workers.opening import Workers
from searchproof.runner.workers.worker import ATTEMPTS, WorkerLost

_WARM_UP_S = 2.0
_FIRST_RATES = (50.0, 1000.0)
_SAME_RECALL = 0.005
_ENOUGH_WRITES, _LONGEST_FOR_WRITES_S = 300, 30.0  # so that one lost in a hundred is likely to be met
_QUERIES_AT_REST = 100
_UNREACHABLE = ("refused", "tls")


@dataclass(frozen=True)
class RampRunner:
    """Runs the ramps. It raises `TargetError` when the target is down, and `ramps` then holds what had finished."""

    settings: KneeSettings
    prepared: PreparedTarget
    workers: Workers
    stage_log: RecordLog[Stage]
    request_log: RecordLog[RequestRecord]
    write_log: RecordLog[WriteRecord] | None
    ramps: list[Ramp]
    leaks: LeakLog

    def ramp(self, ef_search: int | None) -> None:
        ramp = Ramp(ef_search, self._probe(ef_search), exact_scan=ef_search in self.prepared.exact_scans)
        self.ramps.append(ramp)
        rates = sorted(set(self.settings.qps))
        if not ramp.before.seconds:
            failure = ramp.before.failures[0]
            if failure.kind not in _UNREACHABLE:  # a server is there, so one stage shows how it fails
                self._run_stage(ramp, Step(rates[0] if rates else min(_FIRST_RATES[0], self._ceiling)))
            raise TargetError(failure.kind, f"even with no load, it gave no whole answer: {failure.message}")
        self.prepared.workload.check_ids(ramp.before.answers, self.prepared.spec.name)
        plan = ListedRates(rates, self.settings.stage_seconds is not None) if rates else self._warm_up(ramp)
        while (step := plan.next_step(ramp.stages)) is not None:
            self._recover(ramp, self._run_stage(ramp, step))

    @property
    def _ceiling(self) -> float:
        return min(self.settings.max_qps or math.inf, self.prepared.target.options.max_qps or math.inf)

    def _warm_up(self, ramp: Ramp) -> RateSearch:
        """Warms the target up at half the rate that one client could get. Returns a search that starts from there."""
        lowest, highest = _FIRST_RATES
        half_of_one_client = 0.5 / max(ramp.before.median_s, 1e-6)
        start = min(
            self._ceiling, self.settings.min_qps or math.inf, rounded(max(lowest, min(highest, half_of_one_client)), 1)
        )
        seconds = min(_WARM_UP_S, self.settings.stage_seconds or _WARM_UP_S)
        warm_up, _ = self._hold(ramp, Step(start), seconds, warm_up=True)
        self._recover(ramp, warm_up)
        floor = 1.0 if self.settings.stage_seconds else 10.0  # where 2,000 requests take over three minutes
        if warm_up.limited_by in ("backlog", "errors"):
            start = min(start, max(floor, rounded(0.7 * warm_up.achieved_qps, 2)))
        hopeless = partial(_hopeless, ramp, self.prepared.workload, self.settings)
        return RateSearch(
            start=start, floor=floor, ceiling=self._ceiling, gate=self.settings.min_qps, hopeless=hopeless
        )

    def _run_stage(self, ramp: Ramp, step: Step) -> Stage:
        if self.settings.write_qps and step.least_s >= FULL_S:
            for_writes_s = min(_LONGEST_FOR_WRITES_S, _ENOUGH_WRITES / self.settings.write_qps)
            step = step._replace(least_s=max(step.least_s, for_writes_s))
        stage, traffic = self._hold(ramp, step, self.settings.stage_seconds)
        samples, recall = traffic.samples, traffic.scores.recall
        ramp.trials.append(make_trial(stage, samples, recall, traffic.writes))
        number = self._log_stage(ramp, stage)
        for records in request_records(number, samples, recall, self.prepared.workload.names):
            self.request_log.extend(records)
        if self.write_log and traffic.writes:
            self.write_log.extend(list(traffic.writes.records(number)))
        notice(stage_line(stage, self.prepared.workload.measure))
        return stage

    def _log_stage(self, ramp: Ramp, stage: Stage) -> int:
        """Records a stage, and returns the number of its line in the log."""
        ramp.attempts.append(stage)
        self.stage_log.append(stage, flush=True)
        return sum(len(ramp_so_far.attempts) for ramp_so_far in self.ramps) - 1

    def _hold(
        self, ramp: Ramp, step: Step, seconds: float | None, *, warm_up: bool = False
    ) -> tuple[Stage, StageTraffic]:
        """Sends one stage's requests. If a worker is lost, it starts the stage again."""
        qps = step.qps
        for _ in range(ATTEMPTS):
            traffic = StageTraffic(self.settings, self.prepared, self.workers, ramp, qps, warm_up=warm_up)
            try:
                stage = hold(step, seconds, traffic.send_more)
                self.leaks.check_loaded(qps, traffic.samples, traffic.scores)
                return stage, traffic
            except WorkerLost:
                lost = lost_stage(qps, ramp.ef_search)
                self._log_stage(ramp, lost)
                notice(f"{qps:,g} qps: inconclusive, since a worker was lost")
                if not self.workers.count:
                    raise
                self._recover(ramp, lost)
        raise WorkerLost(f"a worker was lost in each of {ATTEMPTS} attempts at {qps:,g} qps.")

    def _recover(self, ramp: Ramp, stage: Stage) -> None:
        """Lets the target drain, so that one stage's backlog is not charged to the next. Raises if it is down."""
        if stage.verdict is Verdict.PASS:
            return
        with progress("Letting the target drain"):
            ramp.after = drain(partial(self._probe, ramp.ef_search), ramp.before, stage.errors)
            if stage.writes and stage.limited_by == "recall":  # to tell what the load did from what the writes did
                ramp.at_rest[stage.qps] = self._probe(ramp.ef_search, _QUERIES_AT_REST).scores
        if not ramp.after.seconds:
            failure = ramp.after.failures[-1]
            raise TargetError(failure.kind, f"it stopped answering at {stage.qps:,g} qps: {failure.message}")
        if (refused := stage.errors_by_kind.get("refused", 0)) > TOLERATED_ERRORS * stage.requests:
            raise TargetError("refused", f"it was down for a time at {stage.qps:,g} qps: {refused:,} were refused.")

    def _probe(self, ef_search: int | None, size: int = 0) -> IdleProbe:
        gentle = min(GENTLE_QPS, self._ceiling, *self.settings.qps)
        probe = probe_idle(self.prepared.target, self.prepared.workload, ef_search, gentle, size)
        self.leaks.check_unloaded(probe.answers.items())
        return probe


def _hopeless(ramp: Ramp, workload: Workload, settings: KneeSettings, stage: Stage) -> bool:
    """Returns whether a stage would fail with less load too. That saves time, since half the rate takes twice as long.

    Mostly it would when the idle probe showed the same fault, or when the rate is already low.
    """
    idle, loaded = ramp.before, ramp.trial_of(stage).scores
    if stage.limited_by == "freshness":
        return stage.qps <= _FIRST_RATES[0]
    if stage.limited_by == "violations":
        return stage.qps <= _FIRST_RATES[0] or any(starmap(workload.violations, idle.answers.items()))
    if stage.limited_by == "errors":
        return bool(idle.failures) and stage.qps <= 2 * _FIRST_RATES[0]
    if stage.limited_by == "recall":
        at_rest = ramp.at_rest.get(stage.qps, idle.scores)
        losses = [score - loaded[case] for case, score in at_rest.items() if case in loaded]
        if not losses or fmean(losses) >= _SAME_RECALL:
            return False
        poor_when_idle = fmean(at_rest.values()) < settings.min_recall
        heavier = (other for other in ramp.stages if other.qps > stage.qps)
        return poor_when_idle or any(stage.recall - other.recall < _SAME_RECALL for other in heavier)
    if stage.limited_by == "latency":
        # A target that is busy for under a tenth of the time has no queue, so its slow tail is not from the load.
        only_a_tail = stage.qps * idle.median_s < 0.1 and (stage.p50_ms or math.inf) <= settings.max_p99_ms
        return only_a_tail or min(idle.seconds) * 1000 > settings.max_p99_ms
    return False
