"""The measures of retrieved passages, which count characters of text and never ids."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from searchproof.proofs.eval.measures.formulas import Family, Measure, ratio
from searchproof.proofs.eval.measures.ranks import Flags, Floats, JudgedRanks


@dataclass(frozen=True)
class PassageRanks(JudgedRanks):
    """One entry for each hit. Its grade is 1 if it is relevant. The ideal has one hit, of just the answers."""

    gained: Floats  # characters of the answers that it holds, and no hit above it does
    size: Floats  # all its characters
    completed: Floats  # the share of the answers that are whole with it, and not without

    def where(self, kept: Flags) -> Self:
        return replace(
            super().where(kept), gained=self.gained[kept], size=self.size[kept], completed=self.completed[kept]
        )


def coverage(run: PassageRanks, ideal: PassageRanks, m: Measure) -> Floats:
    return np.where(ideal.gained > 0, ratio(run.total(run.gained), ideal.gained), np.nan)


def density(run: PassageRanks, ideal: PassageRanks, m: Measure) -> Floats:
    """Two answers to one question may overlap, so the share is kept to 1."""
    return np.where(ideal.gained > 0, np.minimum(ratio(run.total(run.gained), run.total(run.size)), 1), np.nan)


def success(run: PassageRanks, ideal: PassageRanks, m: Measure) -> Floats:
    return run.highest(run.grade)


def reciprocal_rank(run: PassageRanks, ideal: PassageRanks, m: Measure) -> Floats:
    return run.highest(run.grade / run.rank)


def precision(run: PassageRanks, ideal: PassageRanks, m: Measure) -> Floats:
    return ratio(run.total(run.grade), m.k or 0)


def ndcg(run: PassageRanks, ideal: PassageRanks, m: Measure) -> Floats:
    """Each character of the answers counts by the rank that first has it. At best, the first hit has them all."""
    return np.where(ideal.gained > 0, ratio(run.total(run.gained / np.log2(run.rank + 1)), ideal.gained), np.nan)


def recall(run: PassageRanks, ideal: PassageRanks, m: Measure) -> Floats:
    return np.where(ideal.gained > 0, np.minimum(run.total(run.completed), 1), np.nan)


def abstains(run: PassageRanks, ideal: PassageRanks, m: Measure) -> Floats:
    return np.where(run.lengths == 0, 1.0, 0.0)


PASSAGE_FAMILIES = {
    "Coverage": Family(coverage),
    "Density": Family(density),
    "Success": Family(success),
    "RR": Family(reciprocal_rank),
    "P": Family(precision, at="required"),
    "nDCG": Family(ndcg),
    "R": Family(recall),
    "Abstains": Family(abstains),
}
OF_ANSWERS = (coverage, density, ndcg, recall)  # these do not apply to a question that has only a source
