"""What clicks say of each hit, once its place is allowed for.

A hit is clicked if it is looked at, which depends on its place, and attracts, which does not. Clicks fall down the
page for both reasons, since a ranking puts better hits first. So attention is taken to be that fall raised to some
power. Only rows that were shown at several places can measure the power. Without them it is assumed.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from searchproof.core.gates import Z_95
from searchproof.files.clicks import Shown

Grades: TypeAlias = dict[str, dict[str, float]]  # by query, and then by document

_PLACES = 1000
_FEW = 5  # impressions or clicks; an estimate from so many counts as much as what was expected without them
_POWERS = np.linspace(0, 2, 201)


class Powers(NamedTuple):
    low: float
    likely: float
    high: float


# From half of the fall, to a little more than all of it, as it would be for a ranking that is no better than chance.
ASSUMED = Powers(0.5, 0.75, 1.1)


class ClickModel:
    def __init__(self, shown: Sequence[Shown], conversion_weight: float = 0) -> None:
        numbers: dict[tuple[str, str], int] = {}
        self._pair = np.array([numbers.setdefault((one.query, one.doc), len(numbers)) for one in shown])
        self._pairs = list(numbers)
        positions, self._impressions, self._clicks, conversions = np.array([one[2:] for one in shown], np.float64).T
        self._place = np.minimum(np.floor(positions + 0.5), _PLACES).astype(np.int64) - 1
        self._worth = self._clicks + conversion_weight * conversions
        self._fall = self._fall_of_clicks()
        measured = self._measured_powers()
        self.is_measured = measured.high - measured.low < ASSUMED.high - ASSUMED.low
        self.powers = measured if self.is_measured else ASSUMED

    def attention(self, power: float) -> NDArray[np.float64]:
        """Returns how much each place is looked at, beside the first."""
        return self._fall**power

    def grades(self, power: float) -> Grades:
        """Returns the clicks that each hit would get in the first place, for each search."""
        looks = np.bincount(self._pair, self._impressions * self.attention(power)[self._place])
        impressions, worth = np.bincount(self._pair, self._impressions), np.bincount(self._pair, self._worth)
        # By impressions and not by looks, so that the hits of one page are drawn to the mean alike, and no order gains.
        trust = impressions / (impressions + _FEW)
        values = trust * worth / looks + (1 - trust) * worth.sum() / looks.sum()
        grades: Grades = defaultdict(dict)
        for (query, doc), value in zip(self._pairs, values.tolist(), strict=True):
            grades[query][doc] = value
        return dict(grades)

    def searches(self) -> dict[str, float]:
        """Returns how often each query was asked, which is how often its fullest place was shown."""
        by_place = defaultdict[tuple[str, int], float](float)
        for pair, place, times in zip(
            self._pair.tolist(), self._place.tolist(), self._impressions.tolist(), strict=True
        ):
            by_place[self._pairs[pair][0], place] += times
        searches: dict[str, float] = {}
        for (query, _), times in by_place.items():
            searches[query] = max(times, searches.get(query, 0))
        return searches

    def _fall_of_clicks(self) -> NDArray[np.float64]:
        """Returns each place's rate of clicks, over the first's. With few clicks, it is near one over the rank."""
        impressions, clicks = (
            np.bincount(self._place, counts, _PLACES) for counts in (self._impressions, self._clicks)
        )
        ranks = np.arange(1, _PLACES + 1)
        expected = clicks.sum() / (impressions / ranks).sum() / ranks
        rates = np.minimum.accumulate((clicks + _FEW) / (impressions + _FEW / expected))
        fall: NDArray[np.float64] = rates / rates[0]
        return fall

    def _measured_powers(self) -> Powers:
        """Returns the likeliest power and its 95% interval, from where each hit's clicks fell among its own places."""
        lowest, highest = np.full(len(self._pairs), _PLACES), np.zeros(len(self._pairs), np.int64)
        np.minimum.at(lowest, self._pair, self._place)
        np.maximum.at(highest, self._pair, self._place)
        moved = (lowest < highest)[self._pair]
        pair = np.unique(self._pair[moved], return_inverse=True)[1]
        fall, impressions, clicks = self._fall[self._place[moved]], self._impressions[moved], self._clicks[moved]
        in_all, at_places = np.bincount(pair, clicks), clicks @ np.log(fall)
        likelihoods = np.array(
            [power * at_places - in_all @ np.log(np.bincount(pair, impressions * fall**power)) for power in _POWERS]
        )
        plausible = _POWERS[likelihoods >= likelihoods.max() - Z_95**2 / 2]
        return Powers(float(plausible[0]), float(_POWERS[likelihoods.argmax()]), float(plausible[-1]))
