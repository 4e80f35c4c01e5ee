"""What the misses have in common.

Each family of traits offers its best candidates. A trait is named when knowing it explains the misses by more than
it would cost, in evidence, to have picked it from its family by luck. Its cases are then set aside, and the search
is run again on the rest, so two faults at once give two findings.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from searchproof.core.report import Finding
from searchproof.core.wording import percent
from searchproof.proofs.recall.features import Feature, features_of
from searchproof.proofs.recall.misses import NOWHERE, Explanation, Misses
from searchproof.proofs.recall.quoting import evenly
from searchproof.proofs.recall.results import Mask, Numbers

_MARGIN = math.log(200)  # evidence needed beyond the price of the search
_MOST_TRAITS = 3
_LEAST_SHARE = 0.2  # of the misses, for a trait to be worth naming
_LEAST_LIFT = 1.5
_SAMPLED = 1500  # misses, and as many passes, among which features are first tried
_MOST_SHARDS = 16


@dataclass(frozen=True)
class Trait:
    one: str  # "is longer than 12 words"
    many: str  # "are longer than 12 words"
    mask: Mask
    tried: float  # how many like it there were to choose from


@dataclass(frozen=True)
class _Search:
    misses: Misses
    bad: Mask
    among: Mask

    def evidence(self, trait: Trait) -> float:
        inside = trait.mask & self.among
        gain = _gain((inside & self.bad).sum(), inside.sum(), self.bad.sum(), self.among.sum())
        if self.misses.behaviors.any():
            gain = np.minimum(gain, self._within_behaviors(inside))
        return float(gain) - math.log(trait.tried)

    def _within_behaviors(self, inside: Mask) -> float:
        """Mantel and Haenszel's test, on the scale of a gain. A trait that only marks a hard behaviour gets none."""
        groups = self.misses.behaviors
        cases, bad, size = (np.bincount(groups, mask) for mask in (self.among, self.bad, inside))
        cases = np.maximum(cases, 1)
        excess = (inside & self.bad).sum() - (bad * size / cases).sum()
        variance = (bad * (cases - bad) * size * (cases - size) / (cases**2 * np.maximum(cases - 1, 1))).sum()
        return float(max(excess, 0) ** 2 / (2 * variance)) if variance else 0.0


def trait_findings(misses: Misses, bad: Mask, noun: str) -> list[Explanation]:
    """Traits of the `bad` cases, the strongest first."""
    return [_finding(misses, bad, trait, noun) for trait in traits_of(misses, bad)]


def traits_of(misses: Misses, bad: Mask) -> Iterator[Trait]:
    among, total = misses.answered, int(bad.sum())
    families: list[Callable[[_Search], Iterator[Trait]]] = [_features, _stretches, _lengths, _strides]
    for _ in range(_MOST_TRAITS):
        search = _Search(misses, bad & among, among)
        least = max(2, _LEAST_SHARE * total)
        if search.bad.sum() < least or search.bad.sum() == among.sum():
            break
        traits = [trait for family in families for trait in family(search) if (trait.mask & search.bad).sum() >= least]
        best = max(traits, key=search.evidence, default=None)
        if best is None or search.evidence(best) < _MARGIN:
            break
        inside, outside = bad[best.mask & misses.answered], bad[~best.mask & among]
        if inside.mean() < _LEAST_LIFT * outside.mean():
            break
        yield best
        among = among & ~best.mask


def _finding(misses: Misses, bad: Mask, trait: Trait, noun: str) -> Explanation:
    group, total = np.flatnonzero(trait.mask & bad), int(bad.sum())
    inside, outside = bad[trait.mask & misses.answered], bad[~trait.mask & misses.answered]
    plural = noun + ("es" if noun.endswith("s") else "s")
    claim = (
        f"Every {noun} {trait.one}" if len(group) == total else f"{len(group):,} of the {total:,} {plural} {trait.many}"
    )
    message = (
        f"{claim}. They are {percent(inside.mean())} of the {len(inside):,} such cases, "
        f"against {percent(outside.mean())} of the rest."
    )
    return group, Finding("shared-trait", message, misses.results.names(group))


def _gain(bad_inside: ArrayLike, inside: ArrayLike, bad: float, cases: float) -> NDArray[np.float64]:
    """The log-likelihood ratio for a higher miss rate inside than outside; 0 where it is not higher."""
    hits, size = np.asarray(bad_inside, np.float64), np.asarray(inside, np.float64)

    def fit(part: NDArray[np.float64], whole: NDArray[np.float64]) -> NDArray[np.float64]:
        terms = [each * np.log(np.maximum(each, 1)) for each in (part, whole - part, whole)]
        return np.asarray(terms[0] + terms[1] - terms[2])

    gain = fit(hits, size) + fit(bad - hits, cases - size) - fit(np.asarray(float(bad)), np.asarray(float(cases)))
    return np.where(hits * cases > bad * size, gain, 0.0)


def _features(search: _Search) -> Iterator[Trait]:
    """Something in the text: a kind of character, a script, a word, a rule that changed it."""
    cases = search.misses.results.cases
    bad, good = (evenly(np.flatnonzero(mask), _SAMPLED) for mask in (search.bad, search.among & ~search.bad))
    tally: dict[Feature, list[int]] = {}
    for side, numbers in enumerate((bad, good)):
        for n in numbers:
            for feature in features_of(cases[n]):
                tally.setdefault(feature, [0, 0])[side] += 1
    kinds = [feature.kind for feature in tally]
    tried = {kind: max(10, kinds.count(kind)) for kind in set(kinds)}
    common = sorted(feature for feature, (times, _) in tally.items() if times >= _LEAST_SHARE * len(bad))
    counts = np.array([tally[feature] for feature in common]).reshape(-1, 2)
    gains = _gain(counts[:, 0], counts.sum(axis=1), len(bad), len(bad) + len(good))
    worth = gains - np.log([tried[feature.kind] for feature in common])
    most = 8 if search.misses.behaviors.any() else 2  # the first few may only mark a behaviour
    for place in np.argsort(-worth, kind="stable")[:most]:
        feature = common[place]
        if worth[place] > 0:
            mask = np.fromiter(map(feature.test(), cases), np.bool_)
            one, many = feature.phrases()
            yield Trait(one, many, mask, tried[feature.kind])


def _runs(search: _Search, values: Numbers, *, inner: bool) -> Iterator[tuple[int | None, int | None, Mask, int]]:
    """The worst top end, bottom end and, if `inner`, middle stretch of the values: (first, last, mask, tried).

    An end that is open is None.
    """
    known = search.among & (values != NOWHERE)
    steps, codes = np.unique(values[known], return_inverse=True)
    if len(steps) < 2:
        return
    size = np.concatenate([[0], np.cumsum(np.bincount(codes))])
    bad = np.concatenate([[0], np.cumsum(np.bincount(codes, search.bad[known]))])
    end = len(steps)
    spans = {
        (int(np.argmax(_gain(bad[-1] - bad, size[-1] - size, bad[-1], size[-1]))), end),
        (0, int(np.argmax(_gain(bad, size, bad[-1], size[-1])))),
    }
    rate = bad[-1] / size[-1]
    for threshold in {(1 + rate) / 2, math.sqrt(rate), 2 * rate} if inner else ():
        excess = bad - threshold * size  # the stretch over which this rises most is the worst
        stop = int(np.argmax(excess - np.minimum.accumulate(excess)))
        spans.add((int(np.argmin(excess[: stop + 1])), stop))
    for start, stop in sorted(spans):
        if 0 < stop - start < end:
            first, last = int(steps[start]), int(steps[stop - 1])
            tried = 2 * end if start == 0 or stop == end else end**2
            yield first if start else None, last if stop < end else None, (values >= first) & (values <= last), tried


def _stretches(search: _Search) -> Iterator[Trait]:
    """A range of sections, or of rows."""
    misses = search.misses
    for *_, mask, tried in _runs(search, misses.places, inner=True):
        places = misses.places[mask]
        where = misses.results.catalog.sections.cite_range(int(places.min()), int(places.max()))
        rows = misses.rows[mask]
        if (rows != NOWHERE).all() and (misses.rows[~mask] < rows.min()).all():
            where += f", past row {rows.min():,}"
        yield Trait(f"lies in {where}", f"lie in {where}", mask, tried)
    for first, last, mask, tried in _runs(search, misses.rows, inner=True):
        if last is None:
            where = f"past row {first:,}"
        else:
            where = f"in the first {last + 1:,} rows" if first is None else f"in rows {first + 1:,} to {last + 1:,}"
        yield Trait(f"is {where}", f"are {where}", mask, tried)


def _lengths(search: _Search) -> Iterator[Trait]:
    for unit, lengths in (("words", search.misses.lengths), ("characters", search.misses.characters)):
        for first, last, mask, tried in _runs(search, lengths, inner=False):
            how = f"longer than {first - 1:,} {unit}" if first is not None else f"at most {last:,} {unit} long"
            yield Trait(f"is {how}", f"are {how}", mask, tried)


def _strides(search: _Search) -> Iterator[Trait]:
    """Every nth row, which is how rows are often dealt out to shards."""
    rows = search.misses.rows
    missed = rows[search.bad & (rows != NOWHERE)]
    for stride in range(2, _MOST_SHARDS + 1) if len(missed) else ():
        times = np.bincount(missed % stride)
        if times.max() > 0.8 * len(missed):
            start = int(times.argmax()) + 1
            series = f"one of rows {start}, {start + stride}, {start + 2 * stride} and so on"
            how = f"{series}, as if one shard of {stride} were missing or stale"
            yield Trait(
                f"is {how}", f"are each {how}", (rows != NOWHERE) & (rows % stride == start - 1), _MOST_SHARDS**2
            )
