"""Finds what the failing cases share: a slice of the cases that fails more often than chance explains.

Every proof corrects for chance in the same way. A slice is named when knowing it explains the failures by more than
it would cost, in evidence, to have picked it from its family by luck. Evidence is a log-likelihood ratio, and the
cost is the log of the family's size. For example, the best of 1,000 words must make the failures 200 x 1,000 times
likelier than one common failure rate does. A slice is a correlation, and must be worded as one.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from searchproof.core.rng import evenly
from searchproof.diagnosis.features import Feature

Mask: TypeAlias = NDArray[np.bool_]  # one truth value for each case
Numbers: TypeAlias = NDArray[np.int64]

NO_VALUE = np.iinfo(np.int64).min  # in a column of numbers, for a case that has none

_MARGIN = math.log(200)  # the evidence that is needed beyond the cost of the search
_MOST_SLICES = 3
_SAMPLED = 1500  # failing cases, and as many others, among which features are first tried
_FEWEST_TRIED = 10


@dataclass(frozen=True)
class Slice:
    """A subset of the cases that can be described in a few words."""

    one: str  # what is said of one case in it: "is longer than 12 words"
    many: str  # and of several: "are longer than 12 words"
    mask: Mask
    tried: float  # the size of the family that it was picked from
    facts: dict[str, Any]  # what it is, for a finding's data: `by`, and a `value` or its bounds


@dataclass(frozen=True)
class Outcomes:
    """Says which cases failed, and `among` which cases they are counted."""

    failing: Mask
    among: Mask
    strata: Numbers | None = None  # groups, numbered from 0, that are known to differ; a slice must hold within them
    least_share: float = 0.2  # of the failures, for a slice to be worth naming
    least_lift: float = 1.5  # its rate of failure over that of the other cases

    def evidence(self, candidate: Slice) -> float:
        """Returns how well the slice explains the failures, less the cost of having searched for it."""
        inside = candidate.mask & self.among
        gain = float(_gain((inside & self.failing).sum(), inside.sum(), self.failing.sum(), self.among.sum()))
        if self.strata is not None:
            gain = min(gain, self._within_strata(inside, self.strata))
        return gain - math.log(candidate.tried)

    def facts(self, found: Slice) -> dict[str, Any]:
        """Returns the slice and its counts, as a finding's data."""
        inside, outside = self.failing[found.mask & self.among], self.failing[~found.mask & self.among]
        counts = {"failed": inside.sum(), "cases": len(inside), "other_failed": outside.sum(), "others": len(outside)}
        return found.facts | {name: int(number) for name, number in counts.items()}

    def _within_strata(self, inside: Mask, strata: Numbers) -> float:
        """Returns Mantel and Haenszel's statistic, scaled as a gain. A slice that only marks a hard stratum gets 0."""
        cases, failed, size = (np.bincount(strata, mask) for mask in (self.among, self.failing, inside))
        cases = np.maximum(cases, 1)
        excess = (inside & self.failing).sum() - (failed * size / cases).sum()
        variance = (failed * (cases - failed) * size * (cases - size) / (cases**2 * np.maximum(cases - 1, 1))).sum()
        return float(max(excess, 0) ** 2 / (2 * variance)) if variance else 0.0


Family: TypeAlias = Callable[[Outcomes], Iterable[Slice]]  # offers its best few candidates


def find_slices(outcomes: Outcomes, families: Sequence[Family]) -> Iterator[Slice]:
    """Yields the slices that stand out, the strongest first.

    The cases of each are then set aside and the search runs again, so two faults at once give two slices.
    """
    least, left = max(2, outcomes.least_share * outcomes.failing.sum()), outcomes.among
    for _ in range(_MOST_SLICES):
        rest = replace(outcomes, failing=outcomes.failing & left, among=left)
        if rest.failing.sum() < least or rest.failing.sum() == left.sum():
            return
        candidates = [found for family in families for found in family(rest) if rest.failing[found.mask].sum() >= least]
        best = max(candidates, key=rest.evidence, default=None)
        # A slice that parts the failures from the rest perfectly need only be worth its search.
        if best is None or rest.evidence(best) < (0 if is_perfect(outcomes.facts(best)) else _MARGIN):
            return
        inside, outside = outcomes.failing[best.mask & outcomes.among], outcomes.failing[~best.mask & left]
        if inside.mean() < outcomes.least_lift * outside.mean():
            return
        yield best
        left = left & ~best.mask


def is_perfect(facts: Mapping[str, Any]) -> bool:
    """Returns whether every case in a slice fails, and no other does. Any two cases share something."""
    return bool(facts["failed"] == facts["cases"] > 2 and not facts["other_failed"])


def stands_out(failed: ArrayLike, sizes: ArrayLike, *, all_failed: int, cases: int, tried: int) -> Mask:
    """Applies the same test to many groups at once, from their counts alone."""
    return np.asarray(_gain(failed, sizes, all_failed, cases) - math.log(tried) >= _MARGIN)


def feature_slices(
    outcomes: Outcomes, features_of: Callable[[int], set[Feature]], has: Callable[[int, Feature], bool]
) -> Iterator[Slice]:
    """Yields the cases that have one feature, for the few features that look best in a sample."""
    failing = evenly(np.flatnonzero(outcomes.failing), _SAMPLED)
    passing = evenly(np.flatnonzero(outcomes.among & ~outcomes.failing), _SAMPLED)
    in_failing = Counter(feature for case in failing for feature in features_of(case))
    in_all = in_failing + Counter(feature for case in passing for feature in features_of(case))
    kinds = Counter(feature.kind for feature in in_all)
    common = sorted(feature for feature, times in in_failing.items() if times >= outcomes.least_share * len(failing))
    tried = [max(_FEWEST_TRIED, kinds[feature.kind]) for feature in common]
    failed, sizes = [in_failing[feature] for feature in common], [in_all[feature] for feature in common]
    evidence = _gain(failed, sizes, len(failing), len(failing) + len(passing)) - np.log(tried)
    candidates = 2 if outcomes.strata is None else 8  # the first few may only mark a stratum
    for position in np.argsort(-evidence, kind="stable")[:candidates]:
        feature = common[position]
        if evidence[position] > 0:
            mask = np.fromiter((has(case, feature) for case in range(len(outcomes.among))), np.bool_)
            facts = {"by": feature.kind, "value": feature.value}
            if feature.field:
                facts["field"] = feature.field
            one, many = feature.phrases()
            yield Slice(one, many, mask, tried[position], facts)


def best_groups(outcomes: Outcomes, cases: Numbers, groups: Numbers) -> Iterator[tuple[int, Mask]]:
    """Yields the two groups that explain the failures best, each with its cases. `cases[n]` is in `groups[n]`."""
    failed, sizes = (np.bincount(groups, mask[cases]) for mask in (outcomes.failing, outcomes.among))
    gains = _gain(failed, sizes, outcomes.failing.sum(), outcomes.among.sum())
    for group in np.argsort(-gains, kind="stable")[:2].tolist():
        if gains[group] > 0:
            mask = np.zeros_like(outcomes.among)
            mask[cases[groups == group]] = True
            yield group, mask


class Range(NamedTuple):
    """The cases whose value lies between two bounds. A bound of None is open."""

    first: int | None
    last: int | None
    mask: Mask
    tried: int


def worst_ranges(outcomes: Outcomes, values: Numbers, *, inner: bool) -> Iterator[Range]:
    """Yields the worst top end and the worst bottom end of the values and, if `inner`, the worst middle stretch."""
    known = outcomes.among & (values != NO_VALUE)
    steps, codes = np.unique(values[known], return_inverse=True)
    if len(steps) < 2:
        return
    size = np.concatenate([[0], np.cumsum(np.bincount(codes))])
    failed = np.concatenate([[0], np.cumsum(np.bincount(codes, outcomes.failing[known]))])
    end = len(steps)
    spans = {
        (int(np.argmax(_gain(failed[-1] - failed, size[-1] - size, failed[-1], size[-1]))), end),
        (0, int(np.argmax(_gain(failed, size, failed[-1], size[-1])))),
    }
    rate = failed[-1] / size[-1]
    if inner:
        for threshold in {(1 + rate) / 2, math.sqrt(rate), 2 * rate}:
            # This running total rises where cases fail more often than the threshold. Its largest rise is the worst.
            excess = failed - threshold * size
            stop = int(np.argmax(excess - np.minimum.accumulate(excess)))
            spans.add((int(np.argmin(excess[: stop + 1])), stop))
    for start, stop in sorted(spans):
        if 0 < stop - start < end:
            first, last = int(steps[start]), int(steps[stop - 1])
            tried = 2 * end if start == 0 or stop == end else end**2
            mask = (values >= first) & (values <= last)
            yield Range(first if start else None, last if stop < end else None, mask, tried)


def length_slices(outcomes: Outcomes, lengths: Numbers, unit: str) -> Iterator[Slice]:
    """Yields the longest cases and the shortest. `unit` is "words" or "characters"."""
    for first, last, mask, tried in worst_ranges(outcomes, lengths, inner=False):
        how = f"longer than {first - 1:,} {unit}" if first is not None else f"at most {last:,} {unit} long"
        yield Slice(f"is {how}", f"are {how}", mask, tried, {"by": unit, "first": first, "last": last})


def worst_remainders(
    outcomes: Outcomes, values: Numbers, most_divisor: int, share: float
) -> Iterator[tuple[int, int, Mask]]:
    """Yields a divisor, a remainder and its cases, when over `share` of the failures have that remainder.

    Rows are often assigned to shards by a remainder.
    """
    failed = values[outcomes.failing & (values != NO_VALUE)]
    if not len(failed):
        return
    for divisor in range(2, most_divisor + 1):
        times = np.bincount(failed % divisor)
        if times.max() > share * len(failed):
            remainder = int(times.argmax())
            yield divisor, remainder, (values != NO_VALUE) & (values % divisor == remainder)


def _gain(failed_inside: ArrayLike, inside: ArrayLike, failed: float, cases: float) -> NDArray[np.float64]:
    """Returns the log-likelihood ratio for a higher failure rate inside than outside, or 0 if it is not higher."""
    part, size = np.asarray(failed_inside, np.float64), np.asarray(inside, np.float64)

    def log_likelihood(failures: ArrayLike, total: ArrayLike) -> NDArray[np.float64]:
        counts = (failures, np.subtract(total, failures), total)
        terms = [np.multiply(number, np.log(np.maximum(number, 1))) for number in counts]
        return np.asarray(terms[0] + terms[1] - terms[2])

    gain = log_likelihood(part, size) + log_likelihood(failed - part, cases - size) - log_likelihood(failed, cases)
    return np.where(part * cases > failed * size, gain, 0.0)
