"""The oracle: its time beside a bare matrix product's, and its memory on a corpus too large to hold.

    python benchmarks/knee_oracle.py [time] [memory]

Both use 1,000 queries of 1536 floats, k = 10 and one thread. Needs Linux or macOS.
"""

import os

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"))

import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial

import measuring
import numpy as np

from searchproof.proofs.knee.data.blocks import NumberedRows
from searchproof.proofs.knee.data.oracle import NeighbourQuestion, scan
from searchproof.proofs.knee.data.synthetic import Synthetic

DIM, QUERIES, ROUNDS = 1536, 1000, 3


def cpu_seconds(work: Callable[[], object]) -> float:
    return measuring.timed(work)[1]


def speed() -> None:
    items = Synthetic(0, 100_000, DIM)
    held, queries = items.read(0, items.count), Synthetic(0, QUERIES, DIM, "queries").read(0, QUERIES)
    scores = queries @ held.T  # the peer reuses this, and so pays for no allocation
    print(f"Oracle CPU time over one bare sgemm, 100k x {DIM}, making the vectors included (target: at most 1.3)")
    for distance in ("cosine", "l2", "dot"):
        corpus, question = NumberedRows(items, distance, range(items.count)), NeighbourQuestion(queries, 10, distance)
        rounds = [
            (cpu_seconds(lambda: np.matmul(queries, held.T, out=scores)), cpu_seconds(partial(scan, corpus, question)))
            for _ in range(ROUNDS)
        ]
        bare, ours = map(statistics.median, zip(*rounds, strict=True))
        ratio = statistics.median(ours / bare for bare, ours in rounds)
        print(f"  {distance}: sgemm {bare:.2f} s, oracle {ours:.2f} s, ratio {ratio:.2f}")


def memory() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [*measuring.SEARCHPROOF, "truth", "t.ivecs", "--items", "1000000", "--dim", str(DIM)]
        cache = {"SEARCHPROOF_CACHE": folder}
        process = measuring.run(command, cwd=folder, env=os.environ | cache)
    megabytes = process.peak_bytes / 1e6
    print(
        f"searchproof truth at 1M x {DIM}, where the vectors are {4 * DIM:,} MB: peak {megabytes:.0f} MB "
        f"(target: at most 300), in {process.cpu_s:.0f} CPU-seconds"
    )


if __name__ == "__main__":
    # Memory first: a child's peak counts what its parent held when it was forked.
    for name, part in (("memory", memory), ("time", speed)):
        if name in sys.argv or len(sys.argv) == 1:
            part()
