"""Finds where a series of figures began to fall for good. Higher is better here.

The series is fitted by a level that holds until some run, and then moves to another: at once, or over several runs.
The noise is what that fit leaves over, so a figure that never varies shows the smallest loss, and one that jumps about
needs a large one. If the best fit is a rise, or a fall that has since been made up, the search goes on after it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from searchproof.core.stats import RARELY_BY_CHANCE

LASTING_RUNS = 3
_MOST_RUNS = 400  # only the latest are looked at
_DOUBT_OF_A_SLOPE = 1.5  # a slope has more freedom than a step, so it must fit this much better
_ROUNDING = 1e-9  # of the figures' size


class Drop(NamedTuple):
    began: int  # the place of the first run that was worse
    before: float
    now: float
    is_gradual: bool


class _LevelShift(NamedTuple):
    start: int
    runs: int  # that it took
    p_value: float


def lasting_drop(values: Sequence[float]) -> Drop | None:
    series = np.asarray(values, dtype=np.float64)
    first = max(0, len(series) - _MOST_RUNS)
    while len(series) - first > LASTING_RUNS and np.ptp(series[first:]) > _ROUNDING * np.abs(series).max():
        recent = series[first:]
        change = _best_change(recent)
        before = float(np.median(recent[: change.start]))
        if change.p_value < RARELY_BY_CHANCE and (recent[-LASTING_RUNS:] < before).all():
            began = _first_worse(recent, change, before)
            return Drop(first + began, before, float(np.median(recent[-LASTING_RUNS:])), change.runs > 1)
        if (peak := _end_of_a_rise(recent, change)) is None:
            return None
        first += peak
    return None


def _best_change(series: NDArray[np.float64]) -> _LevelShift:
    """A run that stands alone above or below its neighbours is brought in to them before the fit is chosen."""
    size, steady = len(series), _without_spikes(series)
    lengths = sorted(set(np.geomspace(1, size, 12).round().astype(int).tolist()))
    unexplained = [_unexplained(steady, runs) * (_DOUBT_OF_A_SLOPE if runs > 1 else 1) for runs in lengths]
    length, place = divmod(int(np.round(unexplained, 9).argmin()), size - LASTING_RUNS)
    start, runs = place + 1, lengths[length]
    shape = np.clip((np.arange(size) - start + 1) / runs, 0, 1)
    shape -= shape.mean()
    shape /= np.linalg.norm(shape)
    # The test is on the figures as they were, but for the one run in eight that fits worst.
    misfit = np.abs(series - steady.mean() - shape * (shape @ steady))
    kept = np.sort(np.argsort(misfit)[: size - min(size // 8, int((misfit > 4 * np.median(misfit) + _ROUNDING).sum()))])
    return _LevelShift(start, runs, _p_value(series[kept], shape[kept]) * size)


def _unexplained(series: NDArray[np.float64], runs: int) -> NDArray[np.float64]:
    """Returns the share of the variance that a move over so many runs leaves, for each start from 1 on.

    Every such move is the same ramp, shifted, so one correlation fits them all.
    """
    size, centred = len(series), series - series.mean()
    ramp = np.minimum(np.arange(1, size + 1) / runs, 1)
    starts = np.arange(1, size - LASTING_RUNS + 1)
    products = np.correlate(centred, ramp, "full")[size - 1 + starts]
    sums, squares = (np.cumsum(part)[size - 1 - starts] for part in (ramp, ramp**2))
    shares: NDArray[np.float64] = 1 - products**2 / ((squares - sums**2 / size) * (centred @ centred or 1))
    return shares


def _p_value(series: NDArray[np.float64], shape: NDArray[np.float64]) -> float:
    """Returns the chance that noise alone fits the shape so well."""
    if not np.ptp(series) or not np.ptp(shape):
        return 1.0
    explained, freedom = min(1.0, float(np.corrcoef(series, shape)[0, 1]) ** 2), len(series) - 2
    return 0.0 if explained == 1 else 2 * float(stdtr(freedom, -math.sqrt(freedom * explained / (1 - explained))))


def _without_spikes(series: NDArray[np.float64]) -> NDArray[np.float64]:
    inner = np.median(np.lib.stride_tricks.sliding_window_view(series, 3), axis=1)
    return np.concatenate([series[:1], inner, series[-1:]])


def _first_worse(series: NDArray[np.float64], change: _LevelShift, before: float) -> int:
    """The fit may start a run early. The drop begins with a run that is really worse."""
    return change.start + int((series[change.start :] < before).argmax())


def _end_of_a_rise(series: NDArray[np.float64], change: _LevelShift) -> int | None:
    """Returns where a higher level began, from which the series may have fallen since."""
    peak = int(_without_spikes(series).argmax())
    has_risen = np.median(series[change.start :]) > np.median(series[: change.start])
    if has_risen and change.p_value < RARELY_BY_CHANCE:
        return min(peak, change.start + change.runs - 1) or change.start
    if (
        peak > 0
        and np.median(series[:peak]) < series[peak:][:LASTING_RUNS].min()
        and len(series) - peak >= 2 * LASTING_RUNS
    ):
        return peak if _best_change(series[: peak + LASTING_RUNS]).p_value < RARELY_BY_CHANCE else None
    return None
