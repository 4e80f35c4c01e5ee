"""Intervals, percentiles and the paired test. Every interval is 95%."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from searchproof.core.evidence import Interval
from searchproof.core.gates import TOLERATED_ERRORS
from searchproof.core.gates import Z_95 as _Z

SIGNIFICANCE = 0.05
RARELY_BY_CHANCE = 0.01  # for a test of noise, which a gate makes every day
_EXACT_UP_TO = 16  # pairs whose sign patterns are all tried
_PATTERNS = 20_000


def share_interval(right: int, cases: int) -> Interval:
    """Wilson's interval, which stays honest at 0% and 100%."""
    if cases == 0:
        return Interval(0.0, 1.0, 0)
    centre = (right + _Z**2 / 2) / (cases + _Z**2)
    half = _Z * math.sqrt(right * (cases - right) / cases + _Z**2 / 4) / (cases + _Z**2)
    return Interval(0.0 if right == 0 else centre - half, 1.0 if right == cases else centre + half, cases)


def mean_interval(
    values: ArrayLike, bounds: tuple[float, float] = (0.0, 1.0), *, times: NDArray[np.float64] | None = None
) -> Interval:
    """Student's interval for a mean, kept within the range that the values can take.

    `times` says how often each value was seen. The interval is then for another sample of that many in all.
    """
    sample = np.asarray(values, dtype=np.float64)
    low, high = bounds
    n = len(sample)
    if n < 2:
        return Interval(low, high, n)
    mean, seen = float(np.average(sample, weights=times)), n if times is None else max(n, int(np.sum(times)))
    if sample.min() == sample.max() and math.isfinite(high - low):
        # No spread was seen, which does not show that there is none: this share of cases could differ.
        unseen = share_interval(0, seen).high
        return Interval(mean - unseen * (mean - low), mean + unseen * (high - mean), n)
    half = _student(seen - 1) * math.sqrt(np.average((sample - mean) ** 2, weights=times) / (seen - 1))
    return Interval(max(low, mean - half), min(high, mean + half), n)


def _student(freedom: int) -> float:
    if freedom >= 200:  # Fisher's series is right to 1e-9 here, and importing scipy takes a third of a second
        terms = [(_Z**3 + _Z) / 4, (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96]
        terms.append((3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384)
        return _Z + math.fsum(term / freedom**power for power, term in enumerate(terms, 1))
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))


def percentile(samples: ArrayLike, rank: float) -> float:
    """The nearest-rank percentile (`rank` from 0 to 100): always a sample, so infinity is safe."""
    values = np.asarray(samples, dtype=np.float64)
    if not len(values):
        return math.nan
    index = max(0, math.ceil(round(rank * len(values) / 100, 9)) - 1)
    return float(np.partition(values, index)[index])


def percentile_interval(samples: ArrayLike, rank: float, z: float = _Z) -> tuple[float, float]:
    """Returns the two samples between which the true percentile lies, whatever the distribution.

    Too few samples set no bound, which is then infinite. `z` is the half-width in standard errors.
    """
    values = np.asarray(samples, dtype=np.float64)
    n, share = len(values), rank / 100
    half = z * math.sqrt(n * share * (1 - share))
    low, high = math.floor(n * share - half) - 1, math.ceil(n * share + half) - 1
    return (
        float(np.partition(values, low)[low]) if low >= 0 else -math.inf,
        float(np.partition(values, high)[high]) if 0 <= high < n else math.inf,
    )


def paired_p_value(differences: ArrayLike, seed: int = 0) -> float:
    """Two-sided paired permutation test: the chance of a total this far from 0 if signs were coin flips."""
    deltas = np.asarray(differences, dtype=np.float64)
    deltas = deltas[deltas != 0]
    n = len(deltas)
    if n == 0:
        return 1.0
    if np.ptp(np.abs(deltas)) == 0:
        return sign_p_value(int((deltas > 0).sum()), int((deltas < 0).sum()))
    # Sums of the same terms in another order differ in their last bits, and must still tie.
    observed = abs(deltas.sum()) - 1e-9 * np.abs(deltas).max()
    if n <= _EXACT_UP_TO:
        totals = np.zeros(1)
        for delta in deltas:
            totals = np.concatenate([totals + delta, totals - delta])
        return float((np.abs(totals) >= observed).mean())
    generator = np.random.RandomState(seed % 2**32)  # its stream is frozen across numpy releases
    rows = max(1, min(_PATTERNS, 2_000_000 // n))
    rounds = math.ceil(_PATTERNS / rows)
    as_far = 0
    for _ in range(rounds):
        packed = np.frombuffer(generator.bytes(rows * math.ceil(n / 8)), np.uint8).reshape(rows, -1)
        kept = np.unpackbits(packed, axis=1, count=n) @ deltas
        as_far += int((np.abs(2 * kept - deltas.sum()) >= observed).sum())
    return (as_far + 1) / (rounds * rows + 1)


def repeated_p_value(differences: ArrayLike, times: ArrayLike) -> float:
    """The same test where each difference was seen so many times, by the normal approximation."""
    deltas = np.asarray(differences, dtype=np.float64)
    variance = float(np.dot(times, deltas**2))
    return math.erfc(abs(float(np.dot(times, deltas))) / math.sqrt(2 * variance)) if variance else 1.0


def sign_p_value(wins: int, losses: int) -> float:
    """The exact paired test for yes-or-no outcomes (the sign test, or McNemar's)."""
    if wins == losses:
        return 1.0
    from scipy.special import bdtr

    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def fisher_p_value(marked: int, size: int, all_marked: int, cases: int) -> float:
    """Fisher's one-sided test: the chance of this many marked cases or more, among `size` drawn at random.

    `scipy.stats` has it, but takes longer to import than most diagnoses take to run.
    """
    if marked * cases <= all_marked * size:
        return 1.0
    unmarked = cases - all_marked
    term = math.exp(_log_choose(all_marked, marked) + _log_choose(unmarked, size - marked) - _log_choose(cases, size))
    total = term
    for n in range(marked, min(size, all_marked)):
        term *= (all_marked - n) * (size - n) / ((n + 1) * (unmarked - size + n + 1))
        total += term
        if term <= total * 1e-9:
            break
    return total


def binomial_p_value(marked: int, cases: int, chance: float) -> float:
    """The chance of this many marked cases or more, if each is marked with that chance."""
    return math.fsum(math.comb(cases, n) * chance**n * (1 - chance) ** (cases - n) for n in range(marked, cases + 1))


def is_more_often(marked: int, cases: int, marked_before: int, cases_before: int) -> bool:
    """Returns whether a share has risen by more than chance would often give."""
    return fisher_p_value(marked, cases, marked + marked_before, cases + cases_before) < RARELY_BY_CHANCE


def is_too_flaky(flaky: int, cases: int, flaky_before: int, cases_before: int) -> bool:
    """Returns whether the cases that come and go are clearly more than before, and than the tolerated share."""
    many = 1_000_000
    references = (flaky_before, cases_before), (round(TOLERATED_ERRORS * many), many)
    return all(is_more_often(flaky, cases, *reference) for reference in references)


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values corrected for being tested together, in their given order."""
    corrected = [0.0] * len(p_values)
    highest = 0.0
    for place, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, p_values[index] * (len(p_values) - place)))
        corrected[index] = highest
    return corrected


def weighted_mean_interval(values: NDArray[np.float64], weights: NDArray[np.float64]) -> Interval:
    """Student's interval for a weighted mean, where each value is one measurement whatever its weight."""
    n = len(values)
    if n < 2:
        return mean_interval(values, (-1.0, 1.0))
    mean = float(np.average(values, weights=weights))
    half = _student(n - 1) * math.sqrt(n / (n - 1) * np.sum((weights * (values - mean)) ** 2)) / float(weights.sum())
    return Interval(mean - half, mean + half, n)
