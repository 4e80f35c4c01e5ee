"""What the rules cost: a query against a round-trip case, and memory on a million rows.

    python benchmarks/rules.py [--rows 1000000]

The target answers at once, with ten scored hits of the asker's tenant, and every hit is held to five conditions and
the built-in rules. Every run is a fresh process, from reading a generated corpus to writing the report.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import measuring

MOST_RATIO, MOST_MB = 3, 1000
TENANTS, TIMED_ROWS, ROUNDS = 20, 100_000, 3
CONDITIONS = {
    "in-stock": "in_stock = true",
    "own-tenant": "tenant = {tenant}",
    "priced": "price > 0",
    "not-recalled": "status != 'recalled'",
    "rated": "rating between 1 and 5",
}
PAGES = {f"t{t}": [(f"r{t + n * TENANTS}", 1 / (1 + n)) for n in range(10)] for t in range(TENANTS)}


def write_corpus(path: Path, rows: int) -> None:
    """The first word of a row is its id, so that a target needs no index. One later row in ten is out of stock."""
    rng = random.Random(0)
    vocabulary = ["".join(rng.choices("abcdeghiklmnoprstu", k=rng.randint(3, 9))) for _ in range(20_000)]
    with path.open("w") as stream:
        for n in range(rows):
            row = {"id": f"r{n}", "text": " ".join([f"r{n}", *rng.choices(vocabulary, k=9)])}
            row |= {"tenant": f"t{n % TENANTS}", "in_stock": n < 10 * TENANTS or n % 10 > 0, "status": "listed"}
            stream.write(
                json.dumps(row | {"price": rng.randint(100, 99_999) / 100, "rating": rng.randint(1, 5)}) + "\n"
            )


def found(query: str, k: int) -> list[tuple[str, float]]:
    return [(query.partition(" ")[0], 2.0), *PAGES["t0"][1:]]


def allowed(query: str, k: int, tenant: str) -> list[tuple[str, float]]:
    return PAGES[tenant]


def measure(proof: str, corpus: str, sample: str) -> None:
    """Prints one run's CPU time for each query, and its peak memory. It runs in a child process."""
    import searchproof

    def run(path: Path) -> int:
        if proof == "roundtrip":
            return searchproof.recall_roundtrip(corpus=path, target=found).metrics["cases"]
        report = searchproof.rules(corpus=path, target=allowed, every=CONDITIONS, sample=int(sample))
        report.assert_passed()
        return report.metrics["queries"]

    run(Path("warm.jsonl"))  # imports
    started = time.process_time()
    queries = run(Path(corpus))
    seconds, peak = time.process_time() - started, measuring.peak_bytes(resource.getrusage(resource.RUSAGE_SELF))
    print(json.dumps({"us": seconds / queries * 1e6, "queries": queries, "mb": peak / 1e6}))


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def run(proof: str, corpus: str, sample: int) -> dict[str, float]:
            command = [sys.executable, Path(__file__).resolve(), "--measure", proof, corpus, str(sample)]
            return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, cwd=folder).stdout)

        for name, size in {"warm": 400, "timed": TIMED_ROWS, "full": rows}.items():
            write_corpus(Path(folder, f"{name}.jsonl"), size)
        rounds = [
            [run(proof, "timed.jsonl", TIMED_ROWS)["us"] for proof in ("rules", "roundtrip")] for _ in range(ROUNDS)
        ]
        ours, peer = map(min, zip(*rounds, strict=True))
        print(f"{TIMED_ROWS:,} rows, best of {ROUNDS}: {ours:.1f} us of CPU a query, and {peer:.1f} a round-trip case")
        print(f"  {ours / peer:.2f} times (target: at most {MOST_RATIO})")
        full = run("rules", "full.jsonl", rows)
        print(f"{rows:,} rows, {full['queries']:,} queries: {full['mb']:.0f} MB (target: under {MOST_MB})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.measure:
        measure(*given.measure)
    else:
        main(given.rows)
