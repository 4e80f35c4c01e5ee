"""The embedded HNSW over HTTP, on 1536 floats by cosine: its recall at 20k items, and a full knee at 100k.

    python benchmarks/knee_embedded.py [recall] [knee]

Building the indexes takes most of the time: about a minute, and about five.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

import measuring

import searchproof


@contextmanager
def serving(flags: str) -> Iterator[str]:
    command = [*measuring.SEARCHPROOF, "serve", "--port", "0", *flags.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.kill()


def recall(out: str) -> None:
    with serving("--m 16 --ef-construction 400 --storage f16") as url:
        report = searchproof.knee(target=url, items=20_000, dim=1536, ef_search=400, qps=40, stage_seconds=25, out=out)
    [stage] = report.metrics["stages"]
    print(
        f"recall@10 at 20k, M=16, ef_construction and ef_search 400, f16: {stage['recall']:.4f} over "
        f"{stage['recall_interval']['n']:,} queries, with {stage['errors']} errors (target: at least 0.9997)"
    )


def knee(out: str) -> None:
    started = time.monotonic()
    with serving("--storage f16") as url:
        report = searchproof.knee(target=url, items=100_000, dim=1536, ef_search=[64, 128, 256], out=out)
    print(f"A full knee at 100k, M=16, ef_construction 200, f16, in {time.monotonic() - started:.0f} s")
    print(f"  {report.headline}")
    for ef_search, ramp in report.metrics["by_ef"].items():
        at_knee = [stage for stage in ramp["stages"] if stage["qps"] == ramp["knee_qps"]]
        stage = at_knee[-1] if at_knee else ramp["stages"][0]
        print(
            f"  ef_search {ef_search}: knee {ramp['knee_qps']} qps, p99 {stage['p99_ms']} ms, "
            f"recall@10 {stage['recall']:.4f}, limited by {ramp['limited_by']}"
        )


if __name__ == "__main__":
    for part in (recall, knee):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as folder:
                part(folder)
