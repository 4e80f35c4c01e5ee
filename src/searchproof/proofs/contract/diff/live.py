"""Compares two rankings across a change of data.

Only the steady rows count: those that both days hold with the same words. Of those, the recorded top three are
watched. A ranking has changed if one of them is gone, or now stands below a hit that was far below it.

For example, with a margin of 0.05, "a 9.0, b 8.9, c 8.0, d 4.0" may become "x, b, a, c, d" if x is a new row. It may
not become "a, b, d, c", whatever the scores are today. Today's scores are never compared with the recorded ones, since
one new row moves every score of a BM25 index.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from searchproof.analysis.ranking import Entry, rises
from searchproof.analysis.ties import Ties
from searchproof.proofs.contract.diff.changes import Change, ChangeKind
from searchproof.proofs.contract.diff.difference import ranking_change

if TYPE_CHECKING:
    from searchproof.analysis.churn import Churn

_WATCHED = 3
_FEWEST_TO_REVERSE = 4
_REVERSED = 0.75  # of the pairs on a page


class DeepAnswer(NamedTuple):
    """One day's answer, as deep as it is known."""

    page: list[Entry]
    below: list[Entry]
    is_whole: bool  # no other row matched


class Judgment(NamedTuple):
    changes: list[Change]
    untold: list[str]  # hits that are missing, and that a change of data may or may not explain


@dataclass(frozen=True)
class LiveComparison:
    old: DeepAnswer
    new: DeepAnswer
    k: int
    near: Ties
    churn: "Churn | None"
    is_first_page: bool = True  # a later page gains and loses hits at its top, where nothing can be seen

    def sought(self) -> list[str]:
        """Returns the watched hits that may yet be found deeper."""
        if self.new.is_whole or not self.is_first_page:
            return []
        return [hit.id for hit in self._watched if hit.id not in self._now]

    def may_be_deeper(self) -> bool:
        """Returns whether a missing hit would be excused if it were found below all that was seen."""
        return any(not self._overtakers(hit) for hit in self._watched if hit.id not in self._now)

    def judge(self, path: str) -> Judgment:
        if not self.new.page:
            is_explained = not any(self._is_steady(hit) for hit in self._then.values())
            return Judgment([] if is_explained else [self._change(ChangeKind.EMPTIED, path, "")], [])
        if repeated := {hit.key for hit in self.new.page if hit.nth} - {hit.key for hit in self.old.page}:
            return Judgment([self._change(ChangeKind.REPEATED, path, f"{min(repeated)[0]} is repeated")], [])
        gone, untold = self._missing()
        if gone:
            detail = "; ".join(f"{hit.id} is gone from {self._place_then[hit.id] + 1}" for hit in gone[:_WATCHED])
            lost = structs.replace(
                self._change(ChangeKind.LOST, path, detail), gone=[hit.id for hit in gone], overtaken=None
            )
            return Judgment([lost], [])
        return Judgment(self._reordering(path), untold)

    def _missing(self) -> tuple[list[Entry], list[str]]:
        """Returns the hits that are gone, and the ids of those of which it cannot be told."""
        if not self.is_first_page:
            return [], []
        guarded = list(self._watched)
        if len(self.new.page) < self.k:  # there is room for all, but a minimum score may cut off the weakest
            last = [*self.old.page, *self.old.below][-1:] if self.old.is_whole else []
            others = (hit for hit in self.old.page if self._is_steady(hit) and hit not in guarded)
            guarded += [hit for hit in others if not any(self.near.between(hit, weakest) for weakest in last)]
        missing = [hit for hit in guarded if hit.id not in self._now]
        gone = [hit for hit in missing if self._knows_the_churn and (self.new.is_whole or self._overtakers(hit))]
        return gone, [hit.id for hit in missing if hit not in gone]

    def _reordering(self, path: str) -> list[Change]:
        if not self.old.page:
            came = [hit.id for hit in self.new.page if self._is_steady(hit)]
            return [self._change(ChangeKind.GAINED, path, "")] if came and self.is_first_page else []
        still_there = [hit for hit in self._watched if hit.id in self._now]
        passed = [(hit, above[0]) for hit in still_there if (above := self._overtakers(hit))]
        if not passed:
            return [self._change(ChangeKind.REORDERED, path, "")] if self._is_reversed() else []
        sentences = []
        for hit, rival in passed:
            was = f"was at {self._place_then[rival.id] + 1}" if rival.id in self._then else "was not among the hits"
            move = f"went from {self._place_then[hit.id] + 1} to {self._place_now[hit.id] + 1}"
            sentences.append(f"{hit.id} {move}, below {rival.id}, which {was}")
        came = list(dict.fromkeys(rival.id for _, rival in passed if rival.id not in self._then))
        change = self._change(ChangeKind.GAINED if came else ChangeKind.REORDERED, path, "; ".join(sentences))
        return [structs.replace(change, came=came, gone=[], overtaken=(passed[0][0].id, passed[0][1].id))]

    def _change(self, kind: ChangeKind, path: str, detail: str) -> Change:
        """Describes the change over the steady hits of both pages."""
        before, after = ([hit for hit in day.page if self._is_steady(hit)] for day in (self.old, self.new))
        change = ranking_change(before, after, self.near, path)
        return structs.replace(change, kind=kind, detail=detail or change.detail or "it has no hits")

    def _overtakers(self, hit: Entry) -> list[Entry]:
        """Returns the steady hits that were far below this one, and are now above it."""
        above = list(self._now.values())[: self._place_now.get(hit.id)]
        return [other for other in above if self._is_steady(other) and self._was_far_below(other, hit)]

    def _was_far_below(self, other: Entry, hit: Entry) -> bool:
        is_recorded = other.id in self._then
        if not is_recorded and (self.old.is_whole or not self.is_first_page):
            return self.is_first_page
        # A hit that the recording did not reach was no higher than its last.
        then = self._then[other.id] if is_recorded else next(reversed(self._then.values()))
        places = self._place_then.get(other.id, len(self._then)) - self._place_then[hit.id]
        if places <= 0:
            return False
        if self._is_by_score and not Ties().tie(hit.score, then.score):
            return not self.near.tie(hit.score, then.score)
        if self._sort_values_hold:
            return hit.sort != then.sort and self._defies_the_sort(other, hit)
        return not self._scores_tell and places > self.k

    def _defies_the_sort(self, other: Entry, hit: Entry) -> bool:
        """One new price rightly moves one hit. So both values must be as recorded, or the whole top must have left."""
        today = self._now.get(hit.id, hit)
        if today.sort != hit.sort or (
            self._is_by_score and today is not hit and not Ties().tie(today.score, other.score)
        ):
            return False
        if other.id in self._then:
            return other.sort == self._then[other.id].sort
        return len(self._watched) > 1 and all(self._place_now.get(top.id, self.k) >= self.k for top in self._watched)

    def _is_reversed(self) -> bool:
        """Where nothing says how near two hits were, a page turned upside down is still a change."""
        places = [self._place_now[hit.id] for hit in self.old.page if hit.id in self._now and self._is_steady(hit)]
        if self._scores_tell or self._sort_values_hold or len(places) < _FEWEST_TO_REVERSE:
            return False
        inverted = [higher > lower for higher, lower in combinations(places, 2)]
        return sum(inverted) >= _REVERSED * len(inverted)

    def _is_steady(self, hit: Entry) -> bool:
        """With no snapshot, a hit that was not recorded is taken for a new row."""
        is_kept = self.churn is None or self.churn.is_steady(hit.id)
        return is_kept and (self._knows_the_churn or hit.id in self._then)

    @property
    def _knows_the_churn(self) -> bool:
        return self.churn is not None and self.churn.then is not None

    @cached_property
    def _watched(self) -> list[Entry]:
        return [hit for hit in self.old.page if not hit.nth and self._is_steady(hit)][:_WATCHED]

    @cached_property
    def _then(self) -> dict[str, Entry]:
        return _by_id(self.old)

    @cached_property
    def _now(self) -> dict[str, Entry]:
        return _by_id(self.new)

    @cached_property
    def _place_then(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self._then)}

    @cached_property
    def _place_now(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self._now)}

    @cached_property
    def _is_by_score(self) -> bool:
        """Whether the recorded page is in the order of its scores, which may be distances."""
        scores = [hit.score for hit in self.old.page]
        return None not in scores and not (rises(scores) and rises(scores[::-1]))

    @cached_property
    def _sort_values_hold(self) -> bool:
        """Whether there are sort values, and most are as recorded. Otherwise the field is another, or renewed."""
        same = [hit.sort == self._now[name].sort for name, hit in self._then.items() if name in self._now]
        return bool(self.old.page[0].sort) and 2 * sum(same) >= len(same)

    @cached_property
    def _scores_tell(self) -> bool:
        """Whether hits that had one score were truly tied."""
        has_hidden_order = bool(self.old.page[0].sort)
        unsorted = [hit._replace(sort=()) for hit in self.old.page]
        ties = Ties(true_ties=self.near.true_ties and not has_hidden_order)
        return self._is_by_score and not ties.tell_nothing(unsorted, self.k)


def _by_id(ranking: DeepAnswer) -> dict[str, Entry]:
    hits: Sequence[Entry] = [*ranking.page, *ranking.below]
    first: dict[str, Entry] = {}
    for hit in hits:
        first.setdefault(hit.id, hit)
    return first
