"""Holds every answer of a run to the filter, also those that no stage scores."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from searchproof.core.search import Answer, Hit
from searchproof.proofs.knee.data.prepare import PreparedTarget
from searchproof.proofs.knee.data.workload import Scores
from searchproof.proofs.knee.ramp.records import Leak
from searchproof.runner.open_loop.samples import Samples

_Answers = Sequence[tuple[int, Answer, int]]  # each with its case, and how often it came


@dataclass(frozen=True)
class LeakLog:
    prepared: PreparedTarget
    leaks: list[Leak]

    def check_unloaded(self, answers: Iterable[tuple[int, Answer]]) -> None:
        self._check_unscored(None, [(case, answer, 1) for case, answer in answers])

    def check_loaded(self, qps: float, samples: Samples, scores: Scores) -> None:
        broken = scores.violations > 0
        whole = Counter(zip(samples.case[broken].tolist(), samples.reply[broken].tolist(), strict=True))
        self._note(qps, [(case, samples.replies[reply], times) for (case, reply), times in whole.items()])
        partial = Counter(samples.partial).items()
        self._check_unscored(qps, [(case, Answer(list(map(Hit, ids))), times) for (case, ids), times in partial])

    def _check_unscored(self, qps: float | None, answers: _Answers) -> None:
        """An item that was edited during the run is no leak. Scoring has already looked for those in a stage."""
        watch, workload = self.prepared.watch, self.prepared.workload
        if watch and any(workload.violations(case, answer) for case, answer, _ in answers):
            watch.recheck()
        self._note(qps, answers)

    def _note(self, qps: float | None, answers: _Answers) -> None:
        workload = self.prepared.workload
        for case, answer, times in answers:
            if ids := workload.violations(case, answer):
                self.leaks.append(Leak(qps, workload.names[case], ids, times))
