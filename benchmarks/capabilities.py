"""What `recall capabilities` itself costs on 30,000 passages, beside release 0.2.0 in the same run.

    python benchmarks/capabilities.py [--corpus FILE]

The target is SQLite's FTS5, whose time is taken out. Without a file, the passages are generated. The release comes
from git, so this needs a clone with its history. Needs Linux or macOS.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import measuring
import sample_site

RELEASE, PASSAGES, ROUNDS, MOST = "2a6ccd1", 30_000, 3, 0.2
ROOT = Path(__file__).parents[1]


def own_cost(source: Path, folder: Path) -> tuple[float, int, object]:
    """Returns one run's CPU-seconds without the engine's, its peak memory, and the baseline's counts."""
    baseline = folder / "baseline.json"
    baseline.unlink(missing_ok=True)
    command = [*measuring.SEARCHPROOF, "recall", "capabilities", "--corpus", "corpus.jsonl"]
    command += ["--target", "python:sample_site:search", "--save-baseline", baseline.name]
    path = os.pathsep.join([str(source), str(ROOT / "benchmarks")])
    ended = measuring.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": path}, stderr=subprocess.DEVNULL)
    pairs = json.loads(baseline.read_text())["capabilities"]
    return ended.cpu_s - sum(sample_site.take_engine_seconds(folder)), ended.peak_bytes, pairs


def main(corpus: Path | None, folder: Path) -> None:
    rows = map(json.loads, corpus.open()) if corpus else sample_site.passages(PASSAGES)
    sample_site.build(folder, rows)
    archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    sources = {"0.2.0": folder / "src", "now": ROOT / "src"}
    subprocess.run([sys.executable, "-m", "compileall", "-q", *sources.values()], check=True)
    rounds = [[own_cost(source, folder) for source in sources.values()] for _ in range(ROUNDS)]
    for name, runs in zip(sources, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {statistics.median(run[0] for run in runs):.2f} CPU-s, {runs[0][1] / 1e6:.0f} MB")
    ratio = statistics.median(now[0] / then[0] for then, now in rounds)
    print(f"{ratio:.2f} of the release's CPU, median of {ROUNDS} rounds (target: at most {MOST})")
    then, now = (run[2] for run in rounds[0])
    same = [name for name in then if then[name].items() <= now[name].items()]
    print(f"{len(same)} of its {len(then)} capabilities have the same counts and limit; {len(now) - len(then)} are new")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, help="JSON lines with an id and a text, and perhaps a title")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().corpus, Path(scratch))
