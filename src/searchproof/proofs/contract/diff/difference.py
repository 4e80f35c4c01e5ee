"""Walks two JSON values, and names each difference once."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any

from msgspec import structs

from searchproof.analysis.ranking import Entry, first_overtaking, moves, same_but_for_ties
from searchproof.analysis.ties import Ties, gap
from searchproof.analysis.titles import title_in
from searchproof.config.contract import RankingRule
from searchproof.core.evidence import Ranked
from searchproof.core.filters import is_number
from searchproof.core.wording import clip
from searchproof.core.words import phrase
from searchproof.proofs.contract.diff import hints
from searchproof.proofs.contract.diff.changes import Change, ChangeKind
from searchproof.proofs.contract.diff.truncation import truncation_of
from searchproof.proofs.contract.store.canonical import canonical, json_excerpt, same, type_of
from searchproof.proofs.contract.suites.answers import SORT, entries, hit_lists, score_path, ties_of

_DEFAULT_RULE = RankingRule()
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_HITS_SHOWN = 20
_FEWEST_LACKING = 3


@dataclass(frozen=True)
class Leeway:
    """What a comparison forgives, besides what the suite's ranking says."""

    k: int | None = None  # the size of a whole page
    true_ties: bool = False  # as the target says
    short: bool = False  # the hits' sort values are the adapter's, and are no part of the answer
    live: bool = False  # the order of a declared ranking is then judged elsewhere, and only its fields are compared
    is_still: bool = False  # when live: the data has not changed, so it explains no new value
    steady_text: Callable[[str], str | None] = lambda _: ""  # when live: a row's text, or None if it has changed


NO_LEEWAY = Leeway()


def differences(
    old: Any,
    new: Any,
    rule: RankingRule | None = None,
    tied: Sequence[Any] = (),
    *,
    strict: bool = False,
    leeway: Leeway = NO_LEEWAY,
) -> list[Change]:
    """Returns the changes from `old` to `new`, except those that the rule allows. With `strict`, it allows none."""
    declared = hit_lists(old, rule) if rule else []
    changes = _Walk(rule or _DEFAULT_RULE, declared, tied, strict, leeway).values(old, new, "$")
    return [change for change in changes if not (leeway.live and change.kind is ChangeKind.ADDED)]


@dataclass(frozen=True)
class _Walk:
    rule: RankingRule
    declared: list[list[Any]]  # the lists in the old value that the suite calls rankings
    tied: Sequence[Any]  # the recorded hits that tie beyond the cut-off of the first declared list
    strict: bool
    leeway: Leeway
    row_text: str | None = None  # inside a live hit, the text of its row

    @property
    def _data_moves(self) -> bool:
        """Whether prices, totals and facets may differ. They may in a live answer that has a ranking."""
        return self.leeway.live and bool(self.declared) and not self.leeway.is_still

    def values(self, old: Any, new: Any, path: str) -> Iterator[Change]:
        if type_of(old) != type_of(new):
            was, now = type_of(old), type_of(new)
            how = f"{_with_article(was)} to {_with_article(now)}"
            yield Change(
                ChangeKind.RETYPED,
                path,
                f"{json_excerpt(old)} became {json_excerpt(new)}",
                how,
                {"was": was, "now": now},
            )
        elif isinstance(old, dict):
            yield from self._objects(old, new, path)
        elif isinstance(old, list):
            yield from self._lists(old, new, path)
        elif old != new:
            change = _scalar(old, new, path)
            if not self._data_moves or (isinstance(old, str) and self._is_damage(old, new, change)):
                yield change
        elif self.strict and canonical(old) != canonical(new):
            yield Change(ChangeKind.SPELLING, path, f"{json_excerpt(old)} became {json_excerpt(new)}")

    def _is_damage(self, old: str, new: str, change: Change) -> bool:
        """Returns whether a text has changed in a way that new data cannot explain."""
        if (
            self.row_text is None
            or change.kind is ChangeKind.NORMALISED
            or any(name in hints.DAMAGE for name, _ in change.hints)
        ):
            return True
        return phrase(old) == phrase(self.row_text) != phrase(new)

    def _objects(self, old: dict[str, Any], new: dict[str, Any], path: str) -> Iterator[Change]:
        added = [key for key in new if key not in old]
        for key, value in old.items():
            if key in new:
                yield from self.values(value, new[key], _below(path, key))
            elif self._data_moves and self.row_text is None and path != "$" and is_number(value):
                continue  # a facet's count
            elif new_key := next((other for other in added[:20] if same(value, new[other])), None):
                added.remove(new_key)
                yield Change(
                    ChangeKind.RENAMED,
                    _below(path, key),
                    f"{key} is now {new_key}",
                    new_key,
                    {"was": key, "now": new_key},
                )
            else:
                yield Change(ChangeKind.REMOVED, _below(path, key), f"it was {json_excerpt(value)}")
        for key in added:
            yield Change(ChangeKind.ADDED, _below(path, key), f"it is {json_excerpt(new[key])}")

    def _lists(self, old: list[Any], new: list[Any], path: str) -> Iterator[Change]:
        declared = any(old is ranking for ranking in self.declared)
        if self._data_moves and not declared and not self._leads_to_a_ranking(old):
            return
        # Any list that looks like a ranking is reported as one. Ties are excused only in a declared ranking.
        if declared or all(map(_could_be_a_hit, (*old, *new))):
            before, after = entries(old, self.rule), entries(new, self.rule)
            if before is not None and after is not None:
                beyond = entries(self.tied, self.rule) if declared and old is self.declared[0] else None
                if self.leeway.live and declared:
                    yield from self._live_hits(before, after, f"{path}[*]")
                    return
                ties = self._ties(before, after) if declared and not self.strict else None
                yield from self._rankings(before, after, beyond or [], ties, path)
                return
        inside = [change for pair in zip(old, new, strict=False) for change in self.values(*pair, f"{path}[*]")]
        if len(old) != len(new):
            yield Change(
                ChangeKind.LENGTH,
                path,
                f"from {len(old):,} to {len(new):,}: {json_excerpt(old)} became {json_excerpt(new)}",
            )
            yield from (
                change
                for change in inside
                if change.kind in (ChangeKind.RENAMED, ChangeKind.REMOVED, ChangeKind.RETYPED)
            )
        elif inside and sorted(map(canonical, old)) == sorted(map(canonical, new)):
            yield Change(ChangeKind.REORDERED, path, f"{json_excerpt(old)} became {json_excerpt(new)}")
        else:
            yield from inside

    def _leads_to_a_ranking(self, value: Any) -> bool:
        if any(value is ranking for ranking in self.declared):
            return True
        if isinstance(value, dict):
            value = list(value.values())
        return isinstance(value, list) and any(map(self._leads_to_a_ranking, value))

    def _ties(self, old: list[Entry], new: list[Entry]) -> Ties:
        """A record from before sort values were kept may hide an order, though the target's ties are true today."""
        lacks_sort_values = bool(old and new and new[0].sort and not old[0].sort)
        return ties_of(self.rule, true_ties=self.leeway.true_ties and not lacks_sort_values)

    def _live_hits(self, old: list[Entry], new: list[Entry], path: str) -> Iterator[Change]:
        """Compares the fields of the steady hits. One row may lack a value, so a lack must be in them all."""
        recorded, by_hit = {entry.key: entry for entry in old}, []
        for entry in new:
            if entry.key in recorded and (text := self.leeway.steady_text(entry.id)) is not None:
                by_hit.append(list(replace(self, row_text=text)._hits(recorded[entry.key], entry, True, path)))
        times = Counter((change.kind, change.path) for changes in by_hit for change in changes)
        for change in chain.from_iterable(by_hit):
            is_a_lack = change.kind in (ChangeKind.REMOVED, ChangeKind.RENAMED) or "null" in change.facts.values()
            if (
                self.leeway.is_still
                or not is_a_lack
                or times[change.kind, change.path] >= max(_FEWEST_LACKING, len(by_hit))
            ):
                yield change

    def _rankings(
        self, old: list[Entry], new: list[Entry], beyond: list[Entry], ties: Ties | None, path: str
    ) -> Iterator[Change]:
        in_order = [entry.key for entry in old] == [entry.key for entry in new]
        recorded, of_hits = {entry.key: entry for entry in (*beyond, *old)}, list[Change]()
        for entry in new:
            if was := recorded.get(entry.key):
                score_ties = ties is not None and ties.tie(was.score, entry.score)
                of_hits += self._hits(was, entry, score_ties, f"{path}[*]")
        if not in_order and ties and self.leeway.k and ties.tell_nothing(old, self.leeway.k):
            yield ranking_change(old, new, None, path).with_hints([hints.TIED_PAGE])
        elif not in_order and (ties is None or not same_but_for_ties(old, new, beyond, ties)):
            yield ranking_change(old, new, ties, path)
        elif not in_order and ties and any(change.has_hint(hints.RESCORED) for change in of_hits):
            # The record's ties excuse the order, but the scores have moved, so the record has changed anyway.
            reordered = ranking_change(old, new, None, path)
            if _ties_broke(recorded, new, ties):
                yield reordered
            else:
                of_hits = _with_rankings(of_hits, reordered)
        yield from of_hits

    def _hits(self, old: Entry, new: Entry, score_ties: bool, path: str) -> Iterator[Change]:
        if self.leeway.short:
            changes = list(self.values(old.hit | {SORT: None}, new.hit | {SORT: None}, path))
        elif isinstance(old.hit, list) and isinstance(new.hit, list) and len(old.hit) == len(new.hit):
            pairs = enumerate(zip(old.hit, new.hit, strict=True))
            changes = [change for n, pair in pairs for change in self.values(*pair, f"{path}[{n}]")]
        else:
            changes = list(self.values(old.hit, new.hit, path))
        score = _dotted(path + score_path(old.hit, self.rule)) if changes else None
        for change in changes:
            rescored = change.kind is ChangeKind.DRIFT and _dotted(change.path) == score
            if not (rescored and score_ties):
                of_hit = structs.replace(change, detail=f"{old.id}: {change.detail}", hit=old.id)
                if rescored:
                    yield of_hit.with_hints([hints.RESCORED])
                elif change.kind is ChangeKind.VALUE:
                    yield of_hit.with_hints([hints.EDITED])
                else:
                    yield of_hit


def _could_be_a_hit(item: Any) -> bool:
    is_pair = isinstance(item, list) and len(item) == 2 and isinstance(item[0], str) and is_number(item[1])
    return is_pair or isinstance(item, dict)


def _scalar(old: Any, new: Any, path: str) -> Change:
    if isinstance(old, str):
        return _text_change(old, new, path)
    detail = f"{json_excerpt(old)} became {json_excerpt(new)}"
    if is_number(old):
        size = min(gap(old, new), sys.float_info.max)  # JSON has no infinity
        return Change(ChangeKind.DRIFT, path, detail, size=size).with_hints(list(hints.of_number(old, new)))
    return Change(ChangeKind.VALUE, path, detail)


def _text_change(old: str, new: str, path: str) -> Change:
    if unicodedata.normalize("NFC", old) == unicodedata.normalize("NFC", new):
        return Change(ChangeKind.NORMALISED, path, f"{clip(ascii(old), 80)} became {clip(ascii(new), 80)}")
    if len(new) < len(old) and (kept := new.rstrip(". …")) and old.startswith(kept):
        detail = f"{len(old):,} characters became {len(new):,}: {json_excerpt(new)}"
        return Change(ChangeKind.SHORTENED, path, detail).with_hints(hints.of_shortened_text(new))
    text_hints = list(hints.of_text(old, new))
    # A long common start is skipped, or both excerpts would end before the texts differ.
    if (start := _common_prefix_length(old, new) - 30) > 0:
        old, new = f"…{old[start:]}", f"…{new[start:]}"
    return Change(ChangeKind.VALUE, path, f"{json_excerpt(old)} became {json_excerpt(new)}").with_hints(text_hints)


def _with_article(json_type: str) -> str:
    return {"null": "null", "object": "an object"}.get(json_type, f"a {json_type}")


def ranking_change(old: list[Entry], new: list[Entry], ties: Ties | None, path: str) -> Change:
    before, after = [entry.key for entry in old], [entry.key for entry in new]
    left, came = set(before) - set(after), set(after) - set(before)
    if not new:
        kind = ChangeKind.EMPTIED
    elif any(nth for _, nth in came):
        kind = ChangeKind.REPEATED
    elif _pushed_off(before, after):
        kind = ChangeKind.GAINED
    elif left:
        kind = ChangeKind.LOST
    elif came:
        kind = ChangeKind.GAINED
    else:
        kind = ChangeKind.REORDERED
    return Change(
        kind,
        path,
        moves(old, new, ties),
        size=1 / (1 + _common_prefix_length(before, after)),
        overtaken=first_overtaking(old, new, ties),
        cut=truncation_of(old, new),
        came=[entry.id for entry in new if entry.key in came],
        gone=[entry.id for entry in old if entry.key in left],
        before=[_ranked(entry) for entry in old[:_HITS_SHOWN]],
        after=[_ranked(entry) for entry in new[:_HITS_SHOWN]],
    ).with_hints(list(hints.of_ranking(old, new)))


def _pushed_off(before: Sequence[Any], after: Sequence[Any]) -> bool:
    """Returns whether new hits, ranked above an old one, only pushed the last hits off the end.

    From "a b c" to "x a b", the change is that x was gained. From "a b c" to "a b x", it is that c was lost.
    """
    recorded = set(before)
    stayed = [key for key in after if key in recorded]
    return len(after) >= len(before) and stayed == before[: len(stayed)] and stayed != after[: len(stayed)]


def _common_prefix_length(old: Sequence[Any], new: Sequence[Any]) -> int:
    differing = (n for n, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


def _ranked(entry: Entry) -> Ranked:
    score = f"{entry.score:.5g}" if isinstance(entry.score, float) else entry.score
    return Ranked(entry.id, "" if score is None else f"score {score}", title=title_in(entry.hit))


def _ties_broke(recorded: Mapping[Any, Entry], new: list[Entry], ties: Ties) -> bool:
    """Returns whether two hits that tied in the record are told apart now."""
    known = [entry for entry in new if entry.key in recorded]
    return any(
        ties.between(recorded[one.key], recorded[other.key]) and not ties.between(one, other)
        for one, other in pairwise(known)
    )


def _with_rankings(changes: list[Change], ranking: Change) -> list[Change]:
    """Gives both rankings to the greatest change of a score, which is the one that a report shows."""
    moved = [change for change in changes if change.kind is ChangeKind.DRIFT]
    greatest = max(reversed(moved), key=lambda change: change.size)
    detail = f"{greatest.detail}; and among tied hits, {ranking.detail}"
    shown = structs.replace(greatest, detail=detail, before=ranking.before, after=ranking.after)
    return [shown if change is greatest else change for change in changes]


def _below(path: str, key: str) -> str:
    return f"{path}.{key}" if _NAME.fullmatch(key) else f"{path}[{canonical(key).decode()}]"


def _dotted(path: str) -> str:
    """Writes `$.a["b-c"]` as `$.a.b-c`, since a rule may name its score in either way."""
    return re.sub(r"""\[["'](.*?)["']\]""", r".\1", path)
