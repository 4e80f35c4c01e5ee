"""What a ranking follows, and whether it still does.

Minus the logarithm of each hit's rank is fitted to its features by least squares, once each answer's mean is taken
off. That needs no scores. A weight says by how many standard deviations a hit rises for one of the feature, so the
weights of one fit can be compared. Ranks have no scale of their own: when one thing stops counting, the weights of
all the others grow. So two fits are compared only in their proportions.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from searchproof.analysis.corpus import index_of
from searchproof.analysis.features import Feature, FeatureReader, Matrix, lengths_of
from searchproof.core.gates import nearly_all
from searchproof.files.corpus import Corpus

FOLLOWED = 0.1  # a smaller weight is within what a day's churn and the choice of queries move
_LEAST_MOVE = 0.15  # harmless changes of data moved no weight by more than about half of this
_MOST_DRAWN = 0.5  # of a weight, so that a boost which is lost on the day of a reset still shows
_SURE = 4  # standard errors; there are many features, and a gate runs every day
_EXPLAINS_ENOUGH = 0.2  # of the variance of the ranks
_FEWEST_LISTS, _FEWEST_HITS = 15, 3
_FEWEST_BURIED = 5  # rows; one or two may be low for a reason of their own
_ALIKE = 0.95  # the correlation above which two features are one, since no fit could tell which of them counts
_RIDGE = 0.02  # keeps the weights of features that go together from swinging against each other


class RankedList(NamedTuple):
    """One answer's hits that are rows of the export."""

    query: str
    rows: list[str]
    ranks: list[float]  # hits that tie share the mean of theirs


class Weight(Struct, frozen=True):
    feature: Feature
    spread: float  # its standard deviation within an answer, on the day of the recording
    weight: float
    error: float
    scatter: float  # its standard deviation over the export of the fit's own day


class Fit(Struct, frozen=True):
    weights: list[Weight]
    explained: float  # the share of the variance of the ranks
    matching: float  # the share of the hits that hold a word of their query
    hits: int

    @property
    def tells(self) -> bool:
        return self.explained >= _EXPLAINS_ENOUGH

    @property
    def features(self) -> list[Feature]:
        return [one.feature for one in self.weights]

    @property
    def followed(self) -> list[Weight]:
        """The weightiest first."""
        counting = (one for one in self.weights if abs(one.weight) >= max(FOLLOWED, _SURE * one.error))
        return sorted(counting, key=lambda one: -abs(one.weight))

    @property
    def slopes(self) -> Matrix:
        """What one unit of each feature adds to a hit's standing."""
        return np.array([one.weight / one.spread for one in self.weights])


class MovedWeight(NamedTuple):
    feature: Feature
    before: float
    now: float
    scale: float  # by which the weights that did not move have grown, or else that of `beside`
    beside: Feature | None = None  # a text column whose weight moved the other way


@dataclass(frozen=True)
class _Observations:
    features: Matrix  # less the mean of each answer
    standings: Matrix
    matching: float
    scatters: Matrix


def first_fit(reader: FeatureReader, lists: Iterable[RankedList]) -> Fit | None:
    """Fits those of the reader's features that vary, and can be told apart. Returns None if there are too few hits."""
    seen = _observe(reader, lists)
    if seen is None:
        return None
    spreads = seen.features.std(axis=0)
    kept: list[int] = []
    for place in np.flatnonzero(spreads > 1e-6).tolist():
        products = seen.features[:, kept].T @ seen.features[:, place] / len(seen.standings)
        if not (np.abs(products) > _ALIKE * spreads[kept] * spreads[place]).any():
            kept.append(place)
    seen = _Observations(seen.features[:, kept], seen.standings, seen.matching, seen.scatters[kept])
    return _solve([reader.features[place] for place in kept], spreads[kept], seen) if kept else None


def fit_again(before: Fit, reader: FeatureReader, lists: Iterable[RankedList]) -> Fit | None:
    """Fits the same features in the same units. The reader must have those of `before`."""
    seen = _observe(reader, lists)
    return _solve(before.features, np.array([one.spread for one in before.weights]), seen) if seen else None


def only_rows(lists: Iterable[RankedList], keeps: Callable[[str], bool]) -> Iterator[RankedList]:
    for query, rows, ranks in lists:
        kept = [place for place, row in enumerate(rows) if keeps(row)]
        closed_up = [ranks[place] - (place - left) for left, place in enumerate(kept)]
        yield RankedList(query, [rows[place] for place in kept], closed_up)


def moved_weights(before: Fit, now: Fit) -> list[MovedWeight]:
    """Returns the fewest features without which the two fits are in proportion, the clearest first."""
    then, today = (np.array([one.weight for one in fit.weights]) for fit in (before, now))
    errors = np.hypot([one.error for one in before.weights], [one.error for one in now.weights])
    rest, moved = errors * _SURE < 1, list[int]()  # a feature that hardly varies today cannot be measured
    # Where a column's values draw together, as after a reset, the same boost moves a hit by more ranks.
    drawn = [
        np.log(one.scatter / other.scatter) if one.scatter * other.scatter else 0
        for one, other in zip(before.weights, now.weights, strict=True)
    ]
    least = np.maximum(
        np.maximum(_LEAST_MOVE, _SURE * errors), np.abs(then * np.clip(drawn, -_MOST_DRAWN, _MOST_DRAWN))
    )
    while rest.any() and (np.abs(today - then)[rest] >= least[rest]).any():
        if moved and _misfit(then, today, rest) < _LEAST_MOVE:
            break
        candidates = np.flatnonzero(rest & (np.abs(today - then) >= FOLLOWED)).tolist()
        moved.append(min(candidates, key=lambda place: _doubt(before, then, today, rest, place)))
        rest[moved[-1]] = False
    scale = _scale(then, today, rest)
    weights = [
        MovedWeight(*moving, scale) for moving in zip(before.features, then.tolist(), today.tolist(), strict=True)
    ]
    return _with_opposed_fields([weights[place] for place in moved], weights)


def _with_opposed_fields(moved: Sequence[MovedWeight], every: Sequence[MovedWeight]) -> list[MovedWeight]:
    """A boost multiplies the whole match, so to raise one field is the same as to lower another. Both are named."""
    fields = [one for one in every if one.feature.kind == "match" and abs(one.now - one.before) >= FOLLOWED]
    risen = max((one for one in fields if one.now > one.before), key=lambda one: one.now - one.before, default=None)
    fallen = min((one for one in fields if one.now < one.before), key=lambda one: one.now - one.before, default=None)
    if not (risen and fallen and (risen in moved or fallen in moved)):
        return list(moved)

    def beside(one: MovedWeight, other: MovedWeight) -> MovedWeight:
        growth = max(other.now, FOLLOWED / 2) / max(other.before, FOLLOWED / 2)
        return one._replace(scale=growth, beside=other.feature)

    pair = [beside(fallen, risen), beside(risen, fallen)]
    others = [one for one in moved if one not in (risen, fallen)]
    return [*others[:1], *pair] if moved[0] in others else pair


def _doubt(before: Fit, then: Matrix, today: Matrix, rest: NDArray[np.bool_], place: int) -> tuple[bool, bool, float]:
    """Ranks the feature as the one that moved. If either of two will do, the boost is named, and not the text."""
    others = rest & (np.arange(len(rest)) != place)
    misfit = _misfit(then, today, others)
    suffices = misfit < _LEAST_MOVE
    return not suffices, suffices and before.features[place].kind in ("match", "length"), misfit


def _scale(then: Matrix, today: Matrix, among: NDArray[np.bool_]) -> float:
    size = float(then[among] @ then[among])
    return max(0.0, float(then[among] @ today[among]) / size) if size > FOLLOWED**2 else 1.0


def _misfit(then: Matrix, today: Matrix, among: NDArray[np.bool_]) -> float:
    return float(np.abs(today - _scale(then, today, among) * then)[among].max(initial=0))


def _observe(reader: FeatureReader, lists: Iterable[RankedList]) -> _Observations | None:
    features, standings, matching = [], [], 0
    for query, rows, ranks in lists:
        if len(set(ranks)) >= _FEWEST_HITS:
            matrix, standing = reader.matrix(query, rows), -np.log(ranks)
            matching += reader.holders(query, rows)
            features.append(matrix - matrix.mean(axis=0))
            standings.append(standing - standing.mean())
    if len(features) < _FEWEST_LISTS:
        return None
    together = np.concatenate(standings)
    return _Observations(
        np.concatenate(features), together / together.std(), matching / len(together), reader.scatters()
    )


def _solve(features: Sequence[Feature], spreads: Matrix, seen: _Observations) -> Fit:
    scaled, hits = seen.features / spreads, len(seen.standings)
    products = scaled.T @ scaled / hits
    # The ridge goes by each feature's own variance, so that it shrinks no weight more on one day than on another.
    inverse = np.linalg.inv(products + np.diag(_RIDGE * np.diag(products) + 1e-9))
    weights = inverse @ scaled.T @ seen.standings / hits
    unexplained = float(np.var(seen.standings - scaled @ weights))
    errors = np.sqrt(np.diag(inverse) * unexplained / hits)
    fitted = zip(features, spreads.tolist(), weights.tolist(), errors.tolist(), seen.scatters.tolist(), strict=True)
    stored = [
        Weight(feature, float(f"{spread:.4g}"), round(weight, 3) + 0.0, round(error, 3), round(scatter, 3))
        for feature, spread, weight, error, scatter in fitted
    ]
    return Fit(stored, round(1 - unexplained, 3), round(seen.matching, 3), hits)


class Boosts:
    """What a row's numbers and dates add to its standing. A family stands as high as its best row."""

    def __init__(self, fit: Fit, corpus: Corpus) -> None:
        moving = [one for one in fit.weights if one.feature.moves and abs(one.weight) >= _SURE * one.error]
        self.columns = {one.feature.column: one.feature.kind == "date" for one in moving}  # and whether of dates
        self._slopes = np.array([one.weight / one.spread for one in moving])
        self._reader, self._index = FeatureReader(corpus, [one.feature for one in moving]), index_of(corpus)
        self.of = cache(self._of)

    def _of(self, row: str) -> float:
        return round(float((self._reader.matrix("", self._index.shown_for(row)) @ self._slopes).max()), 2)


class Burial(NamedTuple):
    rows: list[str]
    below: int  # the pairs in which one of the rows is below the other
    pairs: int
    usual: float  # that share among the other rows


def burial(fit: Fit, corpus: Corpus, lists: Iterable[RankedList], group: Set[str]) -> Burial | None:
    """Returns how a group of rows mostly ranks below the rows that it should stand above, if it does.

    Only pairs count in which one row is no worse than the other in any feature that the ranking follows. Their order
    is known whatever the true shape of each boost is. A longer text is worse, unless the fit has shown otherwise.
    """
    directions = dict.fromkeys(lengths_of(corpus), -1.0) | {one.feature: np.sign(one.weight) for one in fit.followed}
    reader, signs = FeatureReader(corpus, list(directions)), np.array(list(directions.values()))
    pairs, below, rows = Counter[bool](), Counter[bool](), set[str]()  # by whether the better row is in the group
    for query, hits, ranks in lists:
        values, rank = reader.matrix(query, hits) * signs, np.array(ranks)
        is_better = (values[:, None] >= values[None]).all(axis=2) & (rank[:, None] != rank[None])
        inside = np.array([hit in group for hit in hits], np.bool_)
        is_better &= ~inside[None]
        is_below = is_better & (rank[:, None] > rank[None])
        for side in (True, False):
            pairs[side] += int(is_better[inside == side].sum())
            below[side] += int(is_below[inside == side].sum())
        rows.update(compress(hits, inside & is_below.any(axis=1)))
    is_orderly = nearly_all(pairs[False] - below[False], pairs[False])
    if is_orderly and len(rows) >= _FEWEST_BURIED and 2 * below[True] > pairs[True]:
        return Burial(sorted(rows), below[True], pairs[True], below[False] / pairs[False])
    return None
