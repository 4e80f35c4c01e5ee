"""How often `eval` calls a change rightly from simulated clicks, alone and with a cross-encoder, on Cranfield's runs.

    python benchmarks/decide.py DATA [--grader cross-encoder:cross-encoder/ms-marco-MiniLM-L6-v2]

One run is production, and gets the clicks. A candidate is clearly better or worse if the human judgments say so.
"""

import argparse
import gzip
import os
import tempfile
from collections import Counter, defaultdict
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl

import searchproof

PAGE = 10
RANKS = np.arange(1, PAGE + 1)
# The chance of a click on a relevant hit and on another, once it is looked at; and the searches of each query.
CLICK_MODELS = {
    "attention 1/rank": (0.6, 0.05, 100),
    "a cascade": (0.6, 0.05, 100),
    "more noise": (0.4, 0.15, 100),
    "ten searches": (0.6, 0.05, 10),
}


def read_runs(folder):
    runs = {}
    for path in sorted((folder / "runs").iterdir()):
        scored = defaultdict(list)
        for line in gzip.decompress(path.read_bytes()).decode().splitlines():
            query, _, doc, _, score, _ = line.split()
            scored[query].append((float(score), doc))
        runs[path.name] = {query: [doc for _, doc in sorted(own, reverse=True)[:PAGE]] for query, own in scored.items()}
    return runs


def read_relevant(folder):
    rows = (line.split() for line in (folder / "qrels.txt").read_text().splitlines())
    return {(query, doc) for query, _, doc, grade in rows if float(grade) > 0}


def clicks_on(run, relevant, model, chance):
    good, bad, searches = CLICK_MODELS[model]
    rows = []
    for query, docs in run.items():
        attracts = np.array([good if (query, doc) in relevant else bad for doc in docs])
        # In a cascade, people read down the page, and most stop once they have clicked.
        looked_at = (
            np.cumprod([1, *(0.9 * (1 - 0.7 * attracts[:-1]))]) if model == "a cascade" else 1 / RANKS[: len(docs)]
        )
        clicks = chance.binomial(searches, attracts * looked_at)
        rows += [
            (query, doc, rank, searches, int(n)) for doc, rank, n in zip(docs, RANKS.tolist(), clicks, strict=False)
        ]
    return pl.DataFrame(rows, schema=["query_id", "doc_id", "position", "impressions", "clicks"], orient="row")


def outcome(grades, production, candidate, **settings):
    report = searchproof.evaluate(grades, {"production": production, "candidate": candidate}, **settings)
    return next(iter(report.metrics["comparisons"]["candidate"].values()))["outcome"]


def reordered(run, relevant, sign, chance):
    """The same hits, moved by a noisy sense of their relevance: up for a `sign` of 1, and down for -1."""

    def moved(query, docs):
        places = [rank - 4 * sign * ((query, doc) in relevant) + chance.normal() for rank, doc in enumerate(docs)]
        return [doc for _, doc in sorted(zip(places, docs, strict=True))]

    return {query: moved(query, docs) for query, docs in run.items()}


def tell(name, calls):
    right, opposite = (
        sum(n for (truth, call), n in calls.items() if (call == truth) == kind and call != "unclear")
        for kind in (True, False)
    )
    print(f"{name}: {right} right and {opposite} opposite, of {calls.total()}", flush=True)


def sweep_gains(rounds, chance):
    """Twenty equal configurations, each of which finds a query's answer at a rank of its own."""
    qrels, gains = {str(query): {"answer": 1} for query in range(100)}, 0
    queries = [{"id": query, "query": query} for query in qrels]

    def search(query, k, setting):
        return [*map(str, range(chance.integers(10))), "answer"]

    for _ in range(rounds):
        report = searchproof.evaluate(
            qrels, queries=queries, target=search, sweep={"setting": range(20)}, measures="RR@10"
        )
        gains += report.metrics["held_out"]["outcome"] == "better"
    print(f"a sweep of 20 equal configurations: {gains} gains in {rounds}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve() / "cranfield")
    parser.add_argument("--grader")
    parser.add_argument("--repeats", type=int, default=5, help="of the first click model; the others have one")
    parser.add_argument("--sweeps", type=int, default=100)
    given = parser.parse_args()
    runs, relevant, chance = read_runs(given.data), read_relevant(given.data), np.random.default_rng(0)
    grading = {
        "grader": given.grader,
        "corpus": given.data / "corpus.jsonl.gz",
        "queries": given.data / "queries.jsonl",
    }
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        truths = {
            pair: outcome(given.data / "qrels.txt", *map(runs.get, pair), measures="nDCG@10")
            for pair in permutations(runs, 2)
        }
        for model in CLICK_MODELS:
            alone, orders, graded = Counter(), Counter(), Counter()
            for name in list(runs) * (given.repeats if model == next(iter(CLICK_MODELS)) else 1):
                log = clicks_on(runs[name], relevant, model, chance)
                for truth, sign in (("better", 1), ("worse", -1)):
                    orders[truth, outcome(log, runs[name], reordered(runs[name], relevant, sign, chance))] += 1
                for other in (other for other in runs if truths.get((name, other), "unclear") != "unclear"):
                    alone[truths[name, other], outcome(log, runs[name], runs[other])] += 1
                    if given.grader:
                        graded[truths[name, other], outcome(log, runs[name], runs[other], **grading)] += 1
            tell(f"{model}; clicks alone", alone)
            tell(f"{model}; clicks alone, the same hits in another order", orders)
            if given.grader:
                tell(f"{model}; clicks and the grader", graded)
        sweep_gains(given.sweeps, chance)


if __name__ == "__main__":
    main()
