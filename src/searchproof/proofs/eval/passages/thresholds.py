"""What a threshold on the score would do: the answers that it would lose, and what it would let through."""

from collections.abc import Iterator

import numpy as np

from searchproof.core.evidence import Cell, Column, Table
from searchproof.proofs.eval.passages.scoring import PassageTally

_TRIED = 11  # thresholds, at even shares of the scores


def thresholds_of(tally: PassageTally) -> list[dict[str, float]]:
    """Returns none unless some questions have no answer, and the hits have scores."""
    unanswerable = tally.scorer.unanswerable
    found, wrong = (
        np.array([score for n, score in tally.best_scores.items() if unanswerable[n] == kind]) for kind in (False, True)
    )
    if not (len(found) and len(wrong)):
        return []
    asked = int(unanswerable.sum()) - sum(bool(unanswerable[n]) for n in tally.failures)
    tried = np.unique(np.quantile(np.concatenate([found, wrong]), np.linspace(0, 1, _TRIED), method="lower"))
    clears_all = found[found > wrong.max()]  # the least threshold that lets nothing through is always worth showing
    return [
        {"threshold": least, "lost": float((found < least).mean()), "let_through": int((wrong >= least).sum()) / asked}
        for least in sorted({*tried.tolist(), *np.sort(clears_all)[:1].tolist()})
    ]


def threshold_tables(by_run: dict[str, list[dict[str, float]]]) -> Iterator[Table]:
    columns = [Column("least score", "score"), Column("answers lost", "share"), Column("let through", "share")]
    note = "Of the questions whose answer is retrieved today, and of those that have no answer."
    for name, thresholds in by_run.items():
        rows: list[list[Cell]] = [list(one.values()) for one in thresholds]
        yield Table(f"A threshold on the score of {name}", columns, rows, note, detail=len(by_run) > 1)
