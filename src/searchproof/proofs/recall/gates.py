"""The gates of a recall run, but for the one on a baseline, which is in `changes`."""

from collections.abc import Mapping, Sequence

from searchproof.config.recall import EVERY_BEHAVIOR, RecallSettings
from searchproof.core.gates import no_hits_gate, share_gate
from searchproof.core.report import Gate
from searchproof.proofs.recall.buckets import BEHAVIOR, Breakdown, Bucket
from searchproof.proofs.recall.cases import TOP
from searchproof.proofs.recall.results import Results
from searchproof.proofs.recall.run import Run


def gates_of(run: Run, tallies: Sequence[Breakdown]) -> list[Gate]:
    behaviors = [bucket for each in tallies if each.name == BEHAVIOR for bucket in each.buckets]
    return [
        *(
            [no_hits_gate(answered=int(run.results.answered.sum()), erred=len(run.results.failures))]
            if run.finds_nothing
            else []
        ),
        *_floor_gates(run.results, run.settings),
        *_behavior_gates(behaviors, run.standard.behavior_floors),
    ]


def _floor_gates(results: Results, settings: RecallSettings) -> list[Gate]:
    floors = {1: settings.min_pass_at_1, TOP: settings.min_pass_at_3}
    erred, cases = len(results.failures), len(results.cases)
    return [
        share_gate(
            f"min_pass_at_{top}", f"pass@{top}", floor, right=int(results.within(top).sum()), erred=erred, cases=cases
        )
        for top, floor in floors.items()
        if floor is not None
    ]


def _behavior_gates(behaviors: Sequence[Bucket], floors: Mapping[str, float]) -> list[Gate]:
    return [
        share_gate(
            f"min_by_behavior.{bucket.label}",
            f"pass@{TOP} for {bucket.label}",
            floor,
            right=bucket.at_3,
            erred=bucket.erred,
            cases=len(bucket),
        )
        for bucket in behaviors
        if (floor := floors.get(bucket.label, floors.get(EVERY_BEHAVIOR))) is not None
    ]
