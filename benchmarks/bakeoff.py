"""How often a bake-off names a false winner, how often it finds a true one, and what its steps cost.

python benchmarks/bakeoff.py [ROUNDS]
"""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path
from string import ascii_lowercase

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np

import searchproof
from searchproof.core.stats import share_interval
from searchproof.proofs.bakeoff.reveal.decision import decide

NAMES = "abcd"
SCALES = {"yes or no": 1, "four grades": 3}


def decisions(rounds, steps, edge=0.0, queries=28, contenders=4, shared_difficulty=True):
    """The decision of each simulated bake-off. Queries differ in difficulty, and "a" is better by `edge` on each."""
    generator, names = np.random.RandomState(0), ascii_lowercase[:contenders]
    for _ in range(rounds):
        ease = 0.8 * generator.beta(2, 2, queries) if shared_difficulty else np.full(queries, 0.4)
        ease += max(0, -edge)
        scores = {name: list(generator.binomial(steps, ease + edge * (name == "a")) / steps) for name in names}
        yield decide(scores, dict.fromkeys(names, (0, 0)))


def share(outcomes):
    outcomes = list(outcomes)
    interval = share_interval(sum(outcomes), len(outcomes))
    return f"{np.mean(outcomes):6.2%} ({interval.low:.2%} to {interval.high:.2%}, {len(outcomes):,} rounds)"


def simulate(rounds):
    print("A winner among equal contenders on 28 queries (target: at most 5%)")
    for scale, steps in SCALES.items():
        for label, model in (
            ("4, queries of mixed difficulty", {}),
            ("4, queries of one difficulty", {"shared_difficulty": False}),
            ("2, queries of mixed difficulty", {"contenders": 2}),
        ):
            print(f"  {scale:12}{label:32}{share(bool(one.winner) for one in decisions(rounds, steps, **model))}")
    print("The one of four that is better by 0.2 is named")
    for scale, steps in SCALES.items():
        for queries in (28, 100):
            found = decisions(rounds // 4, steps, edge=0.2, queries=queries)
            print(f"  {scale:12}{f'{queries} queries':32}{share(one.winner == 'a' for one in found)}")
    print("On 100 queries: one of equals is called beaten (target: at most 5%); one that is worse by 0.2 is")
    for scale, steps in SCALES.items():
        for contenders in (3, 6, 18):
            grid = {"rounds": rounds // 4, "steps": steps, "queries": 100, "contenders": contenders}
            false = share(len(one.unbeaten) < contenders for one in decisions(**grid))
            found = share("a" not in one.unbeaten for one in decisions(**grid, edge=-0.2))
            print(f"  {scale:12}{f'{contenders} contenders':16}{false}; {found}")


def cpu_seconds(queries):
    """Of each step, for four instant contenders with ten hits a query."""

    def search(query, k):
        page = {"title": "A <b>title</b>", "snippet": "Some words &amp; more. " * 12}
        return [{"url": f"https://site{rank}.example/{query}?utm_source=x", **page} for rank in range(k)]

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("queries.csv").write_text(
            "query,expected\n" + "".join(f"q{n},site{n % 20}.example\n" for n in range(queries))
        )
        steps = {
            "collect": {"queries": "queries.csv", "contenders": dict.fromkeys(NAMES, search)},
            "blind": {"clip": 5},
            "judge": {"judge": "expected"},
            "reveal": {},
        }
        seconds = {}
        for step, settings in steps.items():
            started = time.process_time()
            getattr(searchproof, f"bakeoff_{step}")(**settings).assert_passed()
            seconds[step] = time.process_time() - started
    return seconds


def scale():
    cpu_seconds(10)  # imports
    small, large = cpu_seconds(300), cpu_seconds(3000)
    print("CPU-seconds for 300 and 3,000 queries (target: linear, so a ratio near 10 or below)")
    for step in small:
        print(f"  {step:12}{small[step]:6.2f}{large[step]:7.2f}   x{large[step] / small[step]:.1f}")


if __name__ == "__main__":
    simulate(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
    scale()
