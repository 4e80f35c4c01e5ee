"""Scores a run of 7,000 queries x 1,000 documents from files, and compares whole processes with the peers.

    python benchmarks/eval_speed.py [--peers PYTHON]

The peers are in eval/requirements.txt; --peers names the Python of another environment that has them. The files
are generated, in the shape of MS MARCO's. Needs Linux or macOS.
"""

import argparse
import compileall
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import measuring

import searchproof

CPU_TARGET, MEMORY_TARGET = 1 / 3, 0.6
MEASURES = ["nDCG@10", "AP", "RR", "P@10", "R@100"]

# In a process of its own, since a child starts out with its parent's peak memory.
GENERATE = """
import sys, numpy as np, polars as pl
queries, depth, rng = int(sys.argv[1]), 1000, np.random.default_rng(0)
run = pl.DataFrame({
    "query": np.repeat(rng.choice(1_100_000, queries, replace=False), depth),
    "q0": "Q0",
    "doc": np.concatenate([rng.choice(8_841_823, depth, replace=False) for _ in range(queries)]),
    "rank": np.tile(np.arange(1, depth + 1), queries),
    "score": -np.sort(-rng.normal(12, 2, (queries, depth))).ravel(),
    "tag": "bm25",
})
text = {"separator": " ", "include_header": False, "float_precision": 4}
run.write_csv("ordered.txt", **text)
run.sample(fraction=1, shuffle=True, seed=0).write_csv("shuffled.txt", **text)
judged = run.filter(rng.random(run.height) < 3 / (run["rank"].to_numpy() + 3))
grades = pl.Series(rng.integers(0, 4, judged.height))
judged.select("query", zero=0, doc="doc", grade=grades).write_csv("qrels.txt", **text)
"""

# Each prints its means of MEASURES.
PEERS = {
    "pytrec_eval": """
import sys, pytrec_eval as p
names = ["ndcg_cut.10", "map", "recip_rank", "P.10", "recall.100"]
rows = p.RelevanceEvaluator(p.parse_qrel(open(sys.argv[1])), set(names)).evaluate(p.parse_run(open(sys.argv[2])))
print([sum(row[name.replace(".", "_")] for row in rows.values()) / len(rows) for name in names])
""",
    "ir_measures": f"""
import sys, ir_measures as m
names = [m.parse_measure(name) for name in {MEASURES}]
means = m.calc_aggregate(names, m.read_trec_qrels(sys.argv[1]), m.read_trec_run(sys.argv[2]))
print([float(means[name]) for name in names])
""",
    "ranx": """
import sys, ranx
qrels, run = ranx.Qrels.from_file(sys.argv[1], kind="trec"), ranx.Run.from_file(sys.argv[2], kind="trec")
print([float(x) for x in ranx.evaluate(qrels, run, ["ndcg@10", "map", "mrr", "precision@10", "recall@100"]).values()])
""",
}


def measure(command, folder):
    """Returns the CPU seconds, peak MiB and output of a whole process."""
    process = measuring.run(command, cwd=folder, stderr=subprocess.DEVNULL)
    return process.cpu_s, process.peak_bytes / 2**20, process.output


def ours(folder, run):
    flags = [part for name in MEASURES for part in ("-m", name)]
    cpu, peak, out = measure([*measuring.SEARCHPROOF, "eval", "qrels.txt", run, *flags, "--json", "-"], folder)
    return cpu, peak, list(json.loads(out)["metrics"]["runs"][run].values())


def peer(python, name, folder, run):
    cpu, peak, out = measure([python, "-c", PEERS[name], "qrels.txt", run], folder)
    return cpu, peak, json.loads(out)


def print_row(name, rounds, reference):
    """Prints a tool's medians, and returns whether they meet the targets.

    Ratios are taken within each round, since the machine's speed drifts.
    """
    cpu, peak = (median(result[at] for result in rounds) for at in (0, 1))
    ratios = [median(result[at] / other[at] for result, other in zip(rounds, reference, strict=False)) for at in (0, 1)]
    gap = max(abs(a - b) for a, b in zip(rounds[0][2], reference[0][2], strict=True))
    print(f"  {name:<12} {cpu:6.2f} s {ratios[0]:5.2f}x {peak:7.0f} MiB {ratios[1]:5.2f}x   means differ by {gap:.0e}")
    return ratios[0] <= CPU_TARGET and ratios[1] <= MEMORY_TARGET and gap < 5e-5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--queries", type=int, default=7000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print(f"Targets: {CPU_TARGET:.2f}x the CPU time of pytrec_eval, and {MEMORY_TARGET:.2f}x its memory.")
    compileall.compile_dir(Path(searchproof.__file__).parent, quiet=1)  # as pip has done for the peers
    with tempfile.TemporaryDirectory() as folder:
        measure([sys.executable, "-c", GENERATE, str(options.queries)], folder)
        for run, times in (("ordered.txt", options.rounds), ("shuffled.txt", 1)):
            print(f"{options.queries:,} queries x 1,000 documents, lines {Path(run).stem}")
            rounds = [(ours(folder, run), peer(options.peers, "pytrec_eval", folder, run)) for _ in range(times)]
            mine, reference = zip(*rounds, strict=True)
            met = print_row("searchproof", mine, reference)
            print_row("pytrec_eval", reference, reference)
            for name in ("ir_measures", "ranx") if run == "ordered.txt" else ():
                if subprocess.run([options.peers, "-c", f"import {name}"], capture_output=True).returncode:
                    print(f"  {name:<12} is not installed")
                    continue
                if name == "ranx":  # its first run compiles, which is not held against it
                    Path(folder, "warm.qrels").write_text("1 0 a 1\n")
                    Path(folder, "warm.run").write_text("1 Q0 a 1 1.0 x\n")
                    measure([options.peers, "-c", PEERS[name], "warm.qrels", "warm.run"], folder)
                print_row(name, [peer(options.peers, name, folder, run)], reference[-1:])
            print("  targets met" if met else "  TARGETS MISSED")


if __name__ == "__main__":
    main()
