"""Compares two rankings on live data, by what a change of data cannot move.

Only the steady rows count: those that both days hold with the same words. Of those, the recorded top three are watched.

- Each must still match: it is somewhere in its query's answer.
- None may be passed by a hit that was far below it, unless that hit's numbers or dates have gained on its own.
- Where the ranking follows a column that has moved, or gives no scores, single hits pass each other all the time.
  There, a watched hit fails only when it falls far: off the page, and below half a page of such hits.

For example, with a margin of 0.05, "a 9.0, b 8.9, c 8.0, d 4.0" may become "x, b, a, c, d" if x is a new row. It may
become "a, b, d, c" only if d has become more popular, and the ranking follows that. Today's scores are never compared
with the recorded ones, since one new row moves every score of a BM25 index. If the data has not changed at all, the
whole page is watched, and only the margin excuses an order: scores may also follow the clock.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

from msgspec import structs

from searchproof.analysis.ranking import Entry, rises
from searchproof.analysis.ties import Ties
from searchproof.proofs.contract.diff.changes import Change, ChangeKind
from searchproof.proofs.contract.diff.difference import ranking_change
from searchproof.proofs.contract.diff.today import Today
from searchproof.proofs.contract.suites.cases import is_by_relevance, is_first_page, params_of, query_in

_WATCHED = 3
_FEWEST_TO_REVERSE = 4
_REVERSED = 0.75  # of the pairs on a page
# A boost must have closed this share of the usual gap between two ranks. It is low, since some lists are close.
_OF_THE_GAP = 0.05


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
    today: Today
    args: dict[str, Any]

    def sought(self) -> list[str]:
        """Returns the watched hits that may yet be found deeper."""
        return [] if self.new.is_whole else [hit.id for hit in self._lacking(self._watched)]

    def judge(self, path: str) -> Judgment:
        if repeated := {hit.key for hit in self.new.page if hit.nth} - {hit.key for hit in self.old.page}:
            return Judgment([self._change(ChangeKind.REPEATED, path, f"{min(repeated)[0]} is repeated")], [])
        if gone := self._no_longer_matching():
            places = (f"{hit.id} is gone from {self._place_then[hit.id] + 1}" for hit in gone[:_WATCHED])
            change = self._change(ChangeKind.UNMATCHED, path, "; ".join(places))
            return Judgment([structs.replace(change, gone=[hit.id for hit in gone], came=[], overtaken=None)], [])
        is_explained = self.today.knows_the_churn and (self.new.is_whole or self._follows_what_moves)
        untold = [] if is_explained else [hit.id for hit in self._lacking(self._guarded)]
        return Judgment(self._reordering(path), untold)

    def _no_longer_matching(self) -> list[Entry]:
        if not self.new.page:
            held = [hit for hit in self._then.values() if self._is_steady(hit) or self.today.holds(self._query, hit.id)]
            return [hit for hit in held if self._is_eligible(hit) and not self._is_read_otherwise(hit)]
        return self._lacking(self._guarded) if self.new.is_whole and self.today.knows_the_churn else []

    def _lacking(self, hits: Sequence[Entry]) -> list[Entry]:
        """A later page gains and loses hits at its top, where nothing can be seen."""
        missing = [hit for hit in hits if hit.id not in self._now] if is_first_page(self.args) else []
        return [hit for hit in missing if not self._is_read_otherwise(hit)]

    def _is_read_otherwise(self, hit: Entry) -> bool:
        return self.today.is_read_otherwise(self._query, hit.id, list(self._now))

    def _reordering(self, path: str) -> list[Change]:
        lacking = self._lacking(self._watched) if self.today.knows_the_churn else []
        seen = [hit for hit in self._watched if hit.id in self._now or hit in lacking]
        passed = [(hit, above[0]) for hit in seen if self._has_fallen(hit, above := self._overtakers(hit))]
        if not passed:
            return [self._change(ChangeKind.REORDERED, path, "")] if self._is_reversed() else []
        sentences = []
        for hit, rival in passed[:_WATCHED]:
            was = f"was at {self._place_then[rival.id] + 1}" if rival.id in self._then else "was not among the hits"
            to = self._place_now[hit.id] + 1 if hit.id in self._now else f"past {len(self._now):,}"
            sentences.append(
                f"{hit.id} went from {self._place_then[hit.id] + 1} to {to}, below {rival.id}, which {was}"
            )
        if self._is_a_lone_fall([hit for hit, _ in passed]):
            change = self._change(ChangeKind.DEMOTED, path, sentences[0])
            return [
                structs.replace(change, came=[], gone=[passed[0][0].id], overtaken=(passed[0][0].id, passed[0][1].id))
            ]
        came = list(dict.fromkeys(rival.id for _, rival in passed if rival.id not in self._then))
        change = self._change(ChangeKind.GAINED if came else ChangeKind.REORDERED, path, "; ".join(sentences))
        return [structs.replace(change, came=came, gone=[], overtaken=(passed[0][0].id, passed[0][1].id))]

    def _is_a_lone_fall(self, fallen: Sequence[Entry]) -> bool:
        """Returns whether the first hit left the page, while the others that were watched are still on it."""
        first, others = self.old.page[0], self._watched[1:_WATCHED]
        has_left = self._place_now.get(first.id, self.k) >= min(self.k, len(self._now) - 1)
        stayed = all(self._place_now.get(hit.id, self.k) < self.k for hit in others)
        return fallen == [first] and has_left and bool(others) and stayed

    def _has_fallen(self, hit: Entry, overtakers: Sequence[Entry]) -> bool:
        if self.today.is_still or (not self._follows_what_moves and (self._scores_tell or self._sort_values_hold)):
            return bool(overtakers)
        page = min(self.k, len(self.old.page))
        is_off_the_page = self._place_now.get(hit.id, page) >= min(page, len(self._now) - 1)
        return is_off_the_page and len(overtakers) >= max(page / 2, _FEWEST_TO_REVERSE)

    def _change(self, kind: ChangeKind, path: str, detail: str) -> Change:
        """Describes the change over the steady hits of both pages."""
        before, after = ([hit for hit in day.page if self._is_steady(hit)] for day in (self.old, self.new))
        change = ranking_change(before, after, self.near, path)
        return structs.replace(change, kind=kind, detail=detail or change.detail)

    def _overtakers(self, hit: Entry) -> list[Entry]:
        """Returns the steady hits that were far below this one, and are now above it for no reason in the data."""
        above = list(self._now.values())[: self._place_now.get(hit.id)]
        rivals = (other for other in above if self._is_steady(other) and not self._is_a_gain(other, hit))
        return [other for other in rivals if self._was_far_below(other, hit) and not self._has_gained(other, hit)]

    def _is_a_gain(self, other: Entry, hit: Entry) -> bool:
        """A row that did not match before may now, as it does by a new synonym."""
        if other.id in self._then:
            return False
        lacks_a_word = self.today.holds(self._query, hit.id) and not self.today.holds(self._query, other.id)
        return self.old.is_whole or not is_first_page(self.args) or lacks_a_word

    def _has_gained(self, other: Entry, hit: Entry) -> bool:
        if not is_by_relevance(self.args):  # any of its numbers may be what the hits are sorted by
            return not self._sort_values_hold and self.today.has_moving_columns and not self._scores_tell
        gains = self.today.gain(other.id), self.today.gain(hit.id)
        if gains[0] is None or gains[1] is None:
            return self._follows_what_moves
        gap = math.log((self._place_then.get(other.id, len(self._then)) + 1) / (self._place_then[hit.id] + 1))
        return gains[0] - gains[1] >= _OF_THE_GAP * gap

    def _was_far_below(self, other: Entry, hit: Entry) -> bool:
        # A hit that the recording did not reach was no higher than its last.
        then = self._then.get(other.id) or next(reversed(self._then.values()))
        if self._place_then.get(other.id, len(self._then)) <= self._place_then[hit.id]:
            return False
        if self._is_by_score and not Ties().tie(hit.score, then.score):
            return not self.near.tie(hit.score, then.score)
        if self._sort_values_hold:
            return hit.sort != then.sort and self._defies_the_sort(other, hit)
        return not self._scores_tell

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
        hits = [hit for hit in self.old.page if hit.id in self._now and self._is_steady(hit)]
        if self._scores_tell or self._sort_values_hold or self._follows_what_moves or len(hits) < _FEWEST_TO_REVERSE:
            return False
        inverted = [self._place_now[higher.id] > self._place_now[lower.id] for higher, lower in combinations(hits, 2)]
        return sum(inverted) >= _REVERSED * len(inverted)

    def _is_steady(self, hit: Entry) -> bool:
        """With no snapshot, a hit that was not recorded is taken for a new row."""
        return self.today.is_steady(hit.id) and (self.today.knows_the_churn or hit.id in self._then)

    def _is_eligible(self, hit: Entry) -> bool:
        return self.today.meets(hit.id, params_of(self.args))

    @property
    def _follows_what_moves(self) -> bool:
        return self.today.follows_what_moves and is_by_relevance(self.args)

    @cached_property
    def _query(self) -> str:
        return query_in(self.args)

    @cached_property
    def _steady_page(self) -> list[Entry]:
        return [hit for hit in self.old.page if not hit.nth and self._is_steady(hit) and self._is_eligible(hit)]

    @cached_property
    def _watched(self) -> list[Entry]:
        return self._steady_page if self.today.is_still else self._steady_page[:_WATCHED]

    @cached_property
    def _guarded(self) -> list[Entry]:
        """A page that is not full has room for all that it had, but a minimum score may cut off the weakest."""
        if len(self.new.page) >= self.k or not self.new.is_whole:
            return self._watched
        last = [*self.old.page, *self.old.below][-1:] if self.old.is_whole else []
        others = (hit for hit in self._steady_page if hit not in self._watched)
        return [*self._watched, *(hit for hit in others if not any(self.near.between(hit, one) for one in last))]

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
        return any(hit.sort for hit in self.old.page[:1]) and 2 * sum(same) >= len(same)

    @cached_property
    def _scores_tell(self) -> bool:
        """Whether hits that had one score were truly tied."""
        has_hidden_order = any(hit.sort for hit in self.old.page[:1])
        unsorted = [hit._replace(sort=()) for hit in self.old.page]
        ties = Ties(true_ties=self.near.true_ties and not has_hidden_order)
        return self._is_by_score and not ties.tell_nothing(unsorted, self.k)


def _by_id(ranking: DeepAnswer) -> dict[str, Entry]:
    hits: Sequence[Entry] = [*ranking.page, *ranking.below]
    first: dict[str, Entry] = {}
    for hit in hits:
        first.setdefault(hit.id, hit)
    return first
