"""Small judgments and runs for the tests of eval."""

import searchproof


def means(qrels, run, *measures, **settings):
    [values] = searchproof.evaluate(qrels, run, measures=measures, **settings).metrics["runs"].values()
    return values


def findings(report):
    return {finding.kind: finding for finding in report.findings}


def one_answer_each(n):
    """Judgments in which query `q7` has the one relevant document `d7`."""
    return {f"q{i}": {f"d{i}": 1} for i in range(n)}


def answered_at(ranks):
    """A run for `one_answer_each` that has each query's answer at the given rank."""
    return {f"q{i}": [*(f"x{above}" for above in range(rank - 1)), f"d{i}"] for i, rank in enumerate(ranks)}
