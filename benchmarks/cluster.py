"""A cluster: what a second worker gains, what a core costs, and so how many are needed at scale.

    python benchmarks/cluster.py [truth] [load] [--items N]

Both use a Dask cluster on loopback with one-thread workers. `load` needs nginx on the PATH. Needs Linux or macOS.
"""

import argparse
import math
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import measuring
from loopback import nginx, ten_items

from searchproof.proofs.knee.data.workload import score_all
from searchproof.proofs.knee.ramp.bottleneck import StageLimits
from searchproof.proofs.knee.ramp.records import RequestRecord, make_trial, request_records
from searchproof.proofs.knee.ramp.stage import assess
from searchproof.runner.log import record_log
from searchproof.runner.open_loop.job import Load, Schedule
from searchproof.runner.open_loop.samples import Samples, merge
from searchproof.runner.workers.opening import Rendezvous, open_workers
from searchproof.targets.spec import TargetSpec

DIM, QPS, SECONDS = 1536, 10_000, 10
BUSIEST = 0.5  # the share of its core at which a generator is trusted to keep time


def run_truth(folder: Path, items: int, workers: int) -> tuple[float, bytes]:
    """The whole command's seconds by the clock, and what it wrote."""
    flags = f"truth {workers}.ivecs --items {items} --dim {DIM} --cluster local --workers {workers}"
    cache, started = {"SEARCHPROOF_CACHE": f"cache-{workers}"}, time.perf_counter()
    command = [*measuring.SEARCHPROOF, *flags.split()]
    subprocess.run(command, cwd=folder, env=os.environ | cache, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started, (folder / f"{workers}.ivecs").read_bytes()


def truth(folder: Path, items: int) -> None:
    (one, alone), (two, shared) = (run_truth(folder, items, workers) for workers in (1, 2))
    assert alone == shared
    per_million = 2 * two / items * 1e6  # by the clock, since the workers are not our children to be measured
    print(f"searchproof truth, {items:,} x {DIM}, 1,000 queries, k = 10, starting the cluster included")
    print(f"  one worker {one:.1f} s, two {two:.1f} s: {one / two:.2f} times as fast (target at 1M: at least 1.6)")
    print(f"  the same file from both; {per_million:.0f} core-seconds for each million vectors")
    print(f"  100M vectors: {100 * per_million:,.0f} core-seconds; in 5 minutes, {math.ceil(per_million / 3)} workers")


def timed(load: Load, rendezvous: Rendezvous) -> tuple[Samples, float]:
    """The worker's CPU time from the common start."""
    started: list[float] = []

    def noting() -> float:
        started.append(time.process_time())
        return rendezvous()

    return load(noting), time.process_time() - started[0]


def load(folder: Path) -> None:
    workload, requests = ten_items(DIM), QPS * SECONDS
    with nginx(folder) as url, open_workers(1, "local") as workers:
        spec = TargetSpec("nginx", "serve", {"url": f"{url}/fresh", "timeout_s": 600}, Path(), None, {})
        job = Load(spec, workload.queries(None), Schedule(QPS, requests), connections=64)
        [(share, sending)] = workers.together([partial(timed, job)])
    started = time.process_time()
    samples = merge([share])
    scores = score_all(workload, samples)
    stage = assess(samples, scores, workload.names, QPS, StageLimits(100, 0.95), 0.001)
    make_trial(stage, samples, scores.recall, writes=None)
    with record_log(folder / "requests.jsonl", RequestRecord) as log:
        for records in request_records(0, samples, scores.recall, workload.names):
            log.extend(records)
    scoring = time.process_time() - started
    assert stage.recall == 1
    request_us = 1e6 * sending / stage.requests
    print(f"One worker at {QPS:,} qps for {SECONDS} s, {DIM} floats a request, every reply different")
    print(f"  {request_us:.0f} CPU-microseconds a request; p99 lateness {stage.lateness_p99_ms:.1f} ms")
    print(f"  1M qps: {request_us:.0f} cores' work; each {BUSIEST:.0%} busy, {math.ceil(request_us / BUSIEST)} workers")
    print(
        f"  afterwards, the run takes {1e6 * scoring / stage.requests:.1f} s to score and record each million requests"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=["truth", "load"])
    parser.add_argument("--items", type=int, default=1_000_000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if "truth" in given.parts:
            truth(Path(scratch), given.items)
        if "load" in given.parts:
            load(Path(scratch))
