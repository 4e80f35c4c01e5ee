"""Sends the requests and writes of one stage, a part at a time, and keeps what came of them."""

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec import structs

from searchproof.config.knee import KneeSettings
from searchproof.core.errors import TargetError
from searchproof.proofs.knee.data.ownership import CHANGED
from searchproof.proofs.knee.data.prepare import PreparedTarget
from searchproof.proofs.knee.data.workload import Scores, mean_score, score_all
from searchproof.proofs.knee.ramp.bottleneck import StageLimits
from searchproof.proofs.knee.ramp.certainty import is_clear
from searchproof.proofs.knee.ramp.records import Ramp
from searchproof.proofs.knee.ramp.stage import Stage, assess
from searchproof.proofs.knee.writes.figures import StageWrites
from searchproof.proofs.knee.writes.history import Write
from searchproof.proofs.knee.writes.writer import Writer
from searchproof.runner.open_loop.job import Load, Schedule
from searchproof.runner.open_loop.samples import Samples, followed_by
from searchproof.runner.progress import progress
from searchproof.runner.workers.opening import Workers


class StageTraffic:
    """`samples`, `scores` and `writes` cover all that has been sent so far. A warm-up writes nothing."""

    samples: Samples
    scores: Scores

    def __init__(
        self,
        settings: KneeSettings,
        prepared: PreparedTarget,
        workers: Workers,
        ramp: Ramp,
        qps: float,
        *,
        warm_up: bool,
    ) -> None:
        self.writes: StageWrites | None = None
        self._settings, self._prepared, self._workers, self._ramp, self._qps = settings, prepared, workers, ramp, qps
        self._limits = StageLimits(settings.max_p99_ms, settings.min_recall)
        self._warm_up, self._writer = warm_up, None if warm_up else prepared.writer
        self._sent = 0
        deletes = self._writer.history.deleted.values() if self._writer else ()
        self._returned_before = {delete: delete.returned for delete in deletes if delete.returned}

    def send_more(self, requests: int) -> tuple[Stage, bool]:
        """Returns the stage so far, and whether its verdict is clear."""
        schedule = Schedule(self._qps, requests, self._settings.arrivals, self._settings.seed + self._sent)
        if self._writer:
            self._send_with_writes(self._writer, schedule)
        else:
            self._add(self._send(schedule))
            self.scores = score_all(self._prepared.workload, self.samples)
        self._sent += requests
        stage, watch = self._assess(), self._prepared.watch
        is_answered = 2 * stage.errors <= stage.requests
        is_poor = is_answered and not self._warm_up and stage.recall < self._limits.min_recall
        if watch and (is_poor or stage.filter_violations) and watch.recheck():
            self.scores = score_all(self._prepared.workload, self.samples)
            stage = self._assess()
            if mean_score(self.scores.recall) is None:
                raise TargetError(CHANGED, "so much of the collection changed during the run that no hit was left.")
        writes_failed = self.writes is not None and self.writes.limit is not None
        if is_poor or (writes_failed and is_answered):
            self._prepared.refuse_other_writers()
        return stage, writes_failed or is_clear(self.samples, self.scores, self._limits)

    def _assess(self) -> Stage:
        names, idle_s = self._prepared.workload.names, self._ramp.before.median_s
        stage = assess(self.samples, self.scores, names, self._qps, self._limits, idle_s)
        stage = structs.replace(stage, ef_search=self._ramp.ef_search)
        return self.writes.added_to(stage) if self.writes else stage

    def _send(self, schedule: Schedule, on_start: Callable[[float], object] = lambda start: None) -> Samples:
        workload, cap = self._prepared.workload, self._prepared.target.hand_over()
        load = Load(
            self._prepared.spec,
            workload.queries(self._ramp.ef_search),
            schedule,
            workload.fields,
            cap=self._writer.cap_for_load(cap) if self._writer else cap,
            cases=workload.cases(self._sent, schedule.requests),
        )
        activity = "Warming up" if self._warm_up else "Holding"
        with progress(f"{activity}: {self._qps:,g} qps for {schedule.seconds:,.3g} s"):
            return load.run_on(self._workers, on_start)

    def _add(self, samples: Samples) -> None:
        self.samples = followed_by(self.samples, samples, self._sent / self._qps) if self._sent else samples

    def _send_with_writes(self, writer: Writer, schedule: Schedule) -> None:
        samples, scores, writes, probes = writer.write_during(
            partial(self._send, schedule), schedule.seconds, self._ramp.ef_search
        )
        self._add(samples)
        if self.writes:
            recall, violations = (np.concatenate(parts) for parts in zip(self.scores[:2], scores[:2], strict=True))
            scores, writes, probes = (
                Scores(recall, violations),
                [*self.writes.writes, *writes],
                self.writes.probes + probes,
            )
        self.scores = scores
        self.writes = StageWrites(
            writes=writes,
            returned=self._returned(writer),
            probes=probes,
            turnover=writer.history.turnover,
            qps=writer.qps,
            limit_s=writer.limit_s,
            connections=writer.connections,
        )

    def _returned(self, writer: Writer) -> list[Write]:
        deletes = writer.history.deleted.values()
        return [delete for delete in deletes if delete.returned > self._returned_before.get(delete, 0)]
