"""How often a ramp's verdict is wrong when the true p99 is close to the limit. Time is simulated.

    python benchmarks/knee_verdicts.py

Latencies do not depend on the load. The limit is 100 ms, and a ramp passes if its knee reaches the top rate.
"""

import math
from collections.abc import Callable
from statistics import NormalDist, fmean

import numpy as np

from searchproof.core.search import Answer
from searchproof.proofs.knee.data.workload import Scores
from searchproof.proofs.knee.ramp.bottleneck import StageLimits
from searchproof.proofs.knee.ramp.certainty import is_clear
from searchproof.proofs.knee.ramp.holding import Step, hold
from searchproof.proofs.knee.ramp.search import RateSearch, knee_of
from searchproof.proofs.knee.ramp.stage import Stage, assess
from searchproof.runner.open_loop.samples import Replies, Samples

RAMPS, FIRST_QPS, TOP_QPS, LIMITS = 300, 50, 400, StageLimits(100, 0.95)
NAMES = [str(case) for case in range(100)]
Z_99 = NormalDist().inv_cdf(0.99)
SHAPES = {  # each has a p99 of 1
    "log-normal, sigma 0.5": lambda rng, n: np.exp(0.5 * (rng.standard_normal(n) - Z_99)),
    "exponential": lambda rng, n: rng.exponential(1 / math.log(100), n),
    "log-normal, sigma 1": lambda rng, n: np.exp(rng.standard_normal(n) - Z_99),
}


def run_stage(step: Step, draw: Callable[[int], np.ndarray]) -> Stage:
    drawn = []

    def send_more(requests: int) -> tuple[Stage, bool]:
        drawn.append(draw(requests))
        latency = np.concatenate(drawn)
        numbers, zeros = np.arange(len(latency)), np.zeros(len(latency))
        samples = Samples(
            case=numbers % len(NAMES),
            due=numbers / step.qps,
            late=zeros,
            unread=zeros,
            done=numbers / step.qps + latency,
            worker=zeros.astype(np.int32),
            reply=zeros.astype(np.int32),
            replies=Replies([Answer()]),
            connections=1000,
        )
        scores = Scores(zeros + 1, zeros.astype(np.int64))
        return assess(samples, scores, NAMES, step.qps, LIMITS, 0.03), is_clear(samples, scores, LIMITS)

    return hold(step, None, send_more)


def run_ramp(shape: Callable, p99_s: float, seed: int) -> list[Stage]:
    rng, stages = np.random.default_rng(seed), []
    search = RateSearch(FIRST_QPS, 10, TOP_QPS, None, lambda stage: False)
    while step := search.next_step(stages):
        stages.append(run_stage(step, lambda requests: p99_s * shape(rng, requests)))
    return stages


if __name__ == "__main__":
    print(f"{RAMPS} ramps each, from {FIRST_QPS} to {TOP_QPS} qps (target: at most 5% wrong)")
    for name, shape in SHAPES.items():
        within, beyond = ([run_ramp(shape, p99_s, seed) for seed in range(RAMPS)] for p99_s in (0.095, 0.105))
        failed = fmean(knee_of(stages).qps != TOP_QPS for stages in within)
        passed = fmean(knee_of(stages).qps == TOP_QPS for stages in beyond)
        any_knee = fmean(knee_of(stages).qps is not None for stages in beyond)
        requests = fmean(stage.requests for stages in within for stage in stages)
        print(
            f"  {name}: at 95 ms {failed:.1%} fail, with {requests:,.0f} requests a stage; "
            f"at 105 ms {passed:.1%} pass, and {any_knee:.1%} have any knee"
        )
