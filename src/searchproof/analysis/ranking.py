"""Rankings: the hits that one repeats, and how two of them differ.

A ranking is the order in which the target returned its hits. A repeated id earns credit once, and still takes up
its place.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

from searchproof.analysis.ties import USUAL_TIES, Score, Ties
from searchproof.core.search import Hit

PERSISTENCE = 0.9  # of the rank-biased overlap; the top ten carry 86% of the weight
_MOST_MOVES = 6
_SHOW_A_LIMIT = 3  # answers that all have the greatest length


class Entry(NamedTuple):
    id: str
    nth: int  # how many hits above it have the same id
    score: Score
    hit: Any = None
    sort: tuple[Any, ...] = ()

    @property
    def key(self) -> tuple[str, int]:
        return self.id, self.nth

    @property
    def name(self) -> str:
        """Its id, marked if it is a repeat, for a list in which no name may stand twice."""
        return f"{self.id}(repeat-{self.nth})" if self.nth else self.id


def entries_of(hits: Iterable[tuple[str, Score, Any, tuple[Any, ...]]]) -> list[Entry]:
    """Makes a ranking from each hit's id, its score, whatever should travel with it, and its sort values."""
    seen: Counter[str] = Counter()
    entries = []
    for name, score, hit, sort in hits:
        entries.append(Entry(name, seen[name], score, hit, sort))
        seen[name] += 1
    return entries


def ranking_of(hits: Iterable[Hit]) -> list[Entry]:
    return entries_of((hit.id, hit.score, hit, hit.sort) for hit in hits)


def may_be_capped(hits: int, k: int) -> bool:
    """Returns whether a list that is shorter than was asked for may have met the target's limit, and not ended."""
    return hits >= k and (hits == k or hits % 10 == 0)


class ListEnds:
    """Tells a list that has ended from one that met the target's own limit, by the lengths of all its answers."""

    def __init__(self, lengths: Iterable[int] = ()) -> None:
        self._lengths = Counter(lengths)

    def note(self, hits: int) -> None:
        self._lengths[hits] += 1

    def has_ended(self, hits: int, depth: int, k: int) -> bool:
        """`depth` hits were asked for, and `k` are a page. A list of suggestions may never be as long as that."""
        if hits >= depth:
            return False
        if hits <= 1 or hits < max(self._lengths, default=0):
            return True
        return self._lengths[hits] < _SHOW_A_LIMIT and not may_be_capped(hits, k)


def repeated_ids(ids: Sequence[str]) -> list[str]:
    """Returns each id that stands more than once."""
    if len(set(ids)) == len(ids):
        return []
    return [name for name, times in Counter(ids).items() if times > 1]


def rises(scores: Sequence[Score]) -> list[int]:
    """Returns the place, from 0, of each hit that scores higher than the one before it. A tie is no rise."""
    return [
        place
        for place, (above, below) in enumerate(pairwise(scores), 1)
        if above is not None and below is not None and below > above and not USUAL_TIES.tie(above, below)
    ]


def tied_beyond(page: Sequence[Entry], deeper: Iterable[Entry], ties: Ties) -> list[Entry]:
    """Returns the further hits that tie with the page's last, up to the first that does not, in order of id."""
    on_page, tied = {entry.id for entry in page}, {}
    for entry in deeper:
        if entry.id not in on_page:
            if not page or not ties.between(entry, page[-1]):
                break
            tied[entry.id] = entry
    return [tied[name] for name in sorted(tied)]


def same_but_for_ties(old: Sequence[Entry], new: Sequence[Entry], beyond: Sequence[Entry], ties: Ties) -> bool:
    """Whether each hit ties with all that it passed on its way. `beyond` are hits recorded past the cut-off.

    Only the recorded scores count, so a hit cannot make itself a tie by changing its score. A hit that
    left or entered has passed everything between its place and the cut-off.
    """
    if len(old) != len(new):
        return False
    cut_off = len(old)
    before = {entry.key: (cut_off, entry) for entry in beyond} | {entry.key: (n, entry) for n, entry in enumerate(old)}
    after = {entry.key: place for place, entry in enumerate(new)}
    if not after.keys() <= before.keys():
        return False
    return all(_may_move(entry, old, place, after.get(key, cut_off), ties) for key, (place, entry) in before.items())


def with_ties_aligned(old: Sequence[Entry], new: Sequence[Entry], k: int, ties: Ties) -> list[Entry]:
    """Returns the old ranking with each of its ties in the new one's order, so that only real moves remain.

    Both may go deeper than `k`. A hit that the new ranking lacks keeps its place: a tie does not excuse its loss.
    """
    if ties.tell_nothing(old, k):
        return list(old)
    places = {entry.key: place for place, entry in enumerate(new)}
    groups: list[list[Entry]] = []
    for entry in old:
        if groups and ties.between(groups[-1][0], entry):
            groups[-1].append(entry)
        else:
            groups.append([entry])
    aligned: list[Entry] = []
    for group in groups:
        found = iter(sorted((entry for entry in group if entry.key in places), key=lambda entry: places[entry.key]))
        aligned += (next(found) if entry.key in places else entry for entry in group)
    return aligned


def differ_beyond_ties(one: Sequence[Hit], other: Sequence[Hit], k: int, ties: Ties) -> list[str]:
    """Returns the hits by which two answers to one query differ. Neither says what lay past its end.

    A hit that only one has is excused if it ties with the last of both, and both are full. A hit that both have is
    excused if it ties with the hit that took its place.
    """
    if [hit.id for hit in one] == [hit.id for hit in other]:
        return []
    if ties.tell_nothing(one, k):
        ranks = zip_longest(*([hit.id for hit in answer] for answer in (one, other)))
        return [name for old, new in ranks if old != new for name in (old, new) if name is not None]
    differing = []
    for here, there in ((one, other), (other, one)):
        others, are_full = {hit.id for hit in there}, min(len(here), len(there)) >= k
        for hit in here:
            at_the_cut = are_full and all(ties.between(hit, page[-1]) for page in (here, there))
            if hit.id not in others and not at_the_cut:
                differing.append(hit.id)
    if differing:
        return differing
    by_id = {hit.id: hit for hit in one}
    pairs = zip(one, other, strict=False)
    return [new.id for old, new in pairs if old.id != new.id and not ties.between(old, by_id.get(new.id, new))]


def first_overtaking(old: Sequence[Entry], new: Sequence[Entry], ties: Ties | None) -> tuple[str, str] | None:
    """Returns the highest hit that fell, and the hit that took its place. A hit that only left a gap did not fall."""
    recorded, present = {entry.id: entry for entry in old}, {entry.id for entry in new}
    waiting = list(recorded.values())
    for entry in new:
        while entry.id in recorded and waiting and waiting[0].id not in present:
            del waiting[0]
        if not waiting:
            break
        was = recorded.get(entry.id)
        if was in waiting and (was is waiting[0] or (was and ties and ties.between(was, waiting[0]))):
            waiting.remove(was)
        elif was is None or was in waiting:
            is_a_gap_filled = was is None and present.isdisjoint(hit.id for hit in waiting) and len(waiting) < len(old)
            return None if is_a_gap_filled else (waiting[0].id, entry.id)
    return None


def moves(old: Sequence[Entry], new: Sequence[Entry], ties: Ties | None) -> str:
    """Describes how a ranking changed. Hits that were only pushed along, or that swapped with a tie, are left out."""
    before = {entry.key: place for place, entry in enumerate(old)}
    after = {entry.key: place for place, entry in enumerate(new)}
    shifted = [key for key in before if key in after and before[key] != after[key]]
    if ties is not None:
        shifted = [key for key in shifted if not _may_move(old[before[key]], old, before[key], after[key], ties)]
    blocks = SequenceMatcher(None, list(after), list(before), autojunk=False).get_matching_blocks()
    pushed = {entry.key for _, start, size in blocks for entry in old[start : start + size]}
    reordered = [key for key in before if key in after] != [key for key in after if key in before]
    swapped = {key for key in shifted if after[key] < len(old) and after.get(old[after[key]].key) == before[key]}
    moved = [key for key in shifted if key not in pushed or key in swapped] or (shifted if reordered else [])
    sentences = [(before[key], f"{key[0]} is gone from {before[key] + 1}") for key in before if key not in after]
    for key in moved:
        start, end = before[key], after[key]
        sentences.append(
            (min(start, end), f"{key[0]} {'fell' if end > start else 'rose'} from {start + 1} to {end + 1}")
        )
    for key, place in after.items():
        if key not in before:
            sentences.append((place, f"{key[0]} is {'repeated' if key[1] else 'new'} at {place + 1}"))
    sentences.sort(key=lambda pair: pair[0])  # what touches the top matters most, and must not be cut off
    rest = len(sentences) - _MOST_MOVES
    return "; ".join(text for _, text in sentences[:_MOST_MOVES]) + (f"; and {rest:,} more" if rest > 0 else "")


def rank_biased_overlap(one: Sequence[str], other: Sequence[str]) -> float:
    """Webber, Moffat and Zobel's, extrapolated: 1 for equal rankings, 0 for those that share nothing.

    A shorter ranking has ended, rather than been cut short by us, so the hits that it lacks count as differences.
    """
    if one == other:
        return 1.0
    depth = max(len(one), len(other))
    places = {doc: place for place, doc in enumerate(other)}
    joined = [0] * depth
    for place, doc in enumerate(one):
        if doc in places:
            joined[max(place, places[doc])] += 1
    shared, total = 0, 0.0
    for place, more in enumerate(joined):
        shared += more
        total += (1 - PERSISTENCE) * PERSISTENCE**place * shared / (place + 1)
    return min(total + PERSISTENCE**depth * shared / depth, math.nextafter(1.0, 0.0))


def _may_move(entry: Entry, ranking: Sequence[Entry], start: int, end: int, ties: Ties) -> bool:
    return start == end or all(ties.between(entry, passed) for passed in ranking[min(start, end) : max(start, end) + 1])
