"""The measures. A new one is a formula and an entry in `FAMILIES`.

A formula takes the run, already cut at the measure's `@k`, and the ideal ranking of every judgment. It gives a value
for each query.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from searchproof.core.errors import InputError
from searchproof.proofs.eval.measures.ranks import Floats, JudgedRanks


def _geometric_mean(values: Floats) -> float:
    return float(np.exp(np.log(np.maximum(values, 1e-5)).mean()))  # trec_eval's floor


def _mean(values: Floats) -> float:
    return float(values.mean())


@dataclass(frozen=True)
class Family:
    """A kind of measure, such as nDCG, before its parameters and cut-off are chosen."""

    formula: Callable[[Any, Any, "Measure"], Floats]  # of a run's ranks, and the ideal ones
    takes: Mapping[str, Any] = field(default_factory=dict)  # parameters and their defaults
    at: Literal["any", "required", "recall"] = "any"  # what follows the @
    trec: tuple[str, str] = ("", "")  # trec_eval's names for it, without and with a cut-off
    overall: Callable[[Floats], float] = _mean
    quality: bool = True  # a mean of which more is better, so that runs are compared by it
    highest: float = 1.0  # that a query's value can be


@dataclass(frozen=True)
class Measure:
    name: str = field(compare=False)
    family: Family
    k: int | None
    params: Mapping[str, Any]

    def __getitem__(self, param: str) -> Any:
        return self.params[param]

    @property
    def is_count(self) -> bool:
        return self.family.overall is np.sum

    @property
    def is_mean(self) -> bool:
        return self.family.overall is _mean

    def of(self, run: JudgedRanks, ideal: JudgedRanks) -> Floats:
        return self.family.formula(
            (run.judged_only() if self.params.get("judged_only") else run).top(self.k), ideal, self
        )

    def overall(self, values: Floats) -> float:
        return float(self.family.overall(values))


def dcg(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    return run.total(_gains(run.grade, m) / np.log2(run.rank + 1))


def ndcg(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    gains = _gains(ideal.grade, m)
    best = JudgedRanks(ideal.query, ideal.rank, gains[np.lexsort((-gains, ideal.query))], ideal.lengths).top(m.k)
    return ratio(dcg(run, ideal, m), best.total(best.grade / np.log2(best.rank + 1)))


def _gains(grades: Floats, m: Measure) -> Floats:
    if m["gains"]:
        grades = np.select([grades == listed for listed in m["gains"]], [*m["gains"].values()], grades)
    gains = np.maximum(grades, 0)
    return np.exp2(_check_grades(gains, 900, m, "Use linear gain.")) - 1 if m["dcg"] == "exp-log2" else gains


def expected_clicks(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    """A grade is the chance of a click in the first place, and `attention` is what each place has of that."""
    return run.total(run.grade * np.take(m["attention"], run.rank - 1, mode="clip"))


def average_precision(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    found = run.relevant(m["rel"])
    return ratio(found.total(found.nth() / found.rank), num_rel(run, ideal, m))


def reciprocal_rank(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    found = run.relevant(m["rel"])
    return found.highest(1 / found.rank)


def precision(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    return ratio(num_rel_ret(run, ideal, m), m.k or 0)


def recall(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    return ratio(num_rel_ret(run, ideal, m), num_rel(run, ideal, m))


def r_precision(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    return recall(run.where(run.rank <= num_rel(run, ideal, m)[run.query]), ideal, m)


def success(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    return np.minimum(num_rel_ret(run, ideal, m), 1)


def bpref(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    """As in trec_eval, a negative grade stands for a document that was pooled and never judged."""
    judged = run.relevant(0)
    found = judged.relevant(m["rel"])
    relevant = num_rel(run, ideal, m)
    others = ideal.relevant(0).total() - relevant
    others_above = judged.nth()[judged.grade >= m["rel"]] - found.nth()
    penalty = ratio(np.minimum(others_above, relevant[found.query]), np.minimum(others, relevant)[found.query])
    return ratio(found.total(1 - penalty), relevant)


def judged(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    return ratio(run.total(), run.lengths)


def expected_reciprocal_rank(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    _check_grades(
        ideal.grade, m["max_rel"], m, f"Name the top of your scale, as in ERR(max_rel={ideal.grade.max():g})@20."
    )
    stops = np.exp2(np.maximum(run.grade, 0) - m["max_rel"]) - 2.0 ** -m["max_rel"]
    reached = (1 - pl.col("stops")).cum_prod().shift(fill_value=1).over("query")
    reaches = pl.DataFrame({"query": run.query, "stops": stops}).select(reached).to_series().to_numpy()
    return run.total(reaches * stops / run.rank)


def rank_biased_precision(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    """Without `rel`, a gain is the grade over the query's highest, as in trec_eval."""
    graded = np.maximum(run.grade, 0) / np.maximum(ideal.highest(ideal.grade), 1)[run.query]
    gains = graded if m["rel"] is None else run.grade >= m["rel"]
    return run.total((1 - m["p"]) * gains * m["p"] ** (run.rank - 1))


def interpolated_precision(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    """trec_eval 10 takes the nearest number of documents to the recall level; version 9 nearly always rounds up."""
    found = run.relevant(m["rel"])
    needed = np.floor(m["recall"] * num_rel(run, ideal, m) + (0.9 if m["trec_eval"] == 9 else 0.5))
    return found.highest(np.where(found.nth() >= needed[found.query], found.nth() / found.rank, 0))


def num_q(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    return np.ones(len(run.lengths))


def num_ret(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    return run.lengths.astype(np.float64) if m["rel"] is None else num_rel_ret(run, ideal, m)


def num_rel(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    return ideal.relevant(m["rel"]).total()


def num_rel_ret(run: JudgedRanks, ideal: JudgedRanks, m: Measure) -> Floats:
    return run.relevant(m["rel"]).total()


_REL = {"rel": 1}
_CONDENSED = {"judged_only": False}  # as with trec_eval -J, the hits that have no grade give up their places
_GAINS = {"dcg": "log2", "gains": {}}
_COUNT: dict[str, Any] = {"overall": np.sum, "quality": False}

FAMILIES = {
    "nDCG": Family(ndcg, _GAINS | _CONDENSED, trec=("ndcg", "ndcg_cut")),
    "DCG": Family(dcg, _GAINS | _CONDENSED, highest=np.inf),
    "AP": Family(average_precision, _REL | _CONDENSED, trec=("map", "map_cut")),
    "GMAP": Family(average_precision, _REL, trec=("gm_map", ""), overall=_geometric_mean, quality=False),
    "RR": Family(reciprocal_rank, _REL | _CONDENSED, trec=("recip_rank", "")),
    "P": Family(precision, _REL | _CONDENSED, "required", trec=("", "P")),
    "R": Family(recall, _REL | _CONDENSED, trec=("set_recall", "recall")),
    "Rprec": Family(r_precision, _REL | _CONDENSED, trec=("Rprec", "")),
    "Bpref": Family(bpref, _REL, trec=("bpref", "")),
    "Success": Family(success, _REL | _CONDENSED, trec=("", "success")),
    "Judged": Family(judged, quality=False),
    "ERR": Family(expected_reciprocal_rank, {"max_rel": 4}),
    "RBP": Family(rank_biased_precision, {"p": 0.8, "rel": None}),
    "IPrec": Family(
        interpolated_precision, _REL | _CONDENSED | {"trec_eval": 10}, "recall", trec=("", "iprec_at_recall")
    ),
    "NumQ": Family(num_q, trec=("num_q", ""), **_COUNT),
    "NumRet": Family(num_ret, {"rel": None}, trec=("num_ret", ""), **_COUNT),
    "NumRel": Family(num_rel, _REL, trec=("num_rel", ""), **_COUNT),
    "NumRelRet": Family(num_rel_ret, _REL, trec=("num_rel_ret", ""), **_COUNT),
}
CLICK_FAMILIES = {"Clicks": Family(expected_clicks, highest=np.inf)}


def ratio(numerator: Floats, denominator: ArrayLike) -> Floats:
    """Returns the ratio, or 0 where the denominator is 0."""
    quotient: Floats = np.divide(
        numerator, denominator, out=np.zeros(len(numerator)), where=np.asarray(denominator) > 0
    )
    return quotient


def _check_grades(grades: Floats, limit: float, m: Measure, remedy: str) -> Floats:
    if grades.max(initial=0) > limit:
        raise InputError(f"{m.name} takes grades up to {limit:g}, but the judgments have {grades.max():g}.", remedy)
    return grades
