"""Walks two JSON values, and names each difference once."""

import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import structs

from searchproof.analysis.ranking import Entry, moves, same_but_for_ties
from searchproof.analysis.ties import Ties, gap
from searchproof.config.contract import RankingRule
from searchproof.core.evidence import Ranked
from searchproof.core.wording import clip
from searchproof.proofs.contract.diff import hints
from searchproof.proofs.contract.diff.changes import Change, Kind
from searchproof.proofs.contract.diff.truncation import cut_of
from searchproof.proofs.contract.store.canonical import canonical, is_number, same, shown, type_of
from searchproof.proofs.contract.suites.answers import entries, hit_lists, score_path

_USUAL = RankingRule()
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_HITS_SHOWN = 20
_CAPTIONS = ("title", "text", "name", "snippet")


def differences(
    old: Any, new: Any, rule: RankingRule | None = None, tied: Sequence[Any] = (), *, strict: bool = False
) -> list[Change]:
    """Empty if the two are equal, or differ only as the rule allows. `strict` allows nothing."""
    return list(_Walk(rule or _USUAL, hit_lists(old, rule) if rule else [], tied, strict).values(old, new, "$"))


@dataclass(frozen=True)
class _Walk:
    rule: RankingRule
    declared: list[list[Any]]  # the lists in the old value that the suite calls rankings
    tied: Sequence[Any]  # beyond the first of them
    strict: bool

    def values(self, old: Any, new: Any, path: str) -> Iterator[Change]:
        if type_of(old) != type_of(new):
            how = f"{type_of(old)} to {type_of(new)}"
            yield Change(Kind.RETYPED, path, f"{shown(old)} became {shown(new)}", how)
        elif isinstance(old, dict):
            yield from self._objects(old, new, path)
        elif isinstance(old, list):
            yield from self._lists(old, new, path)
        elif old != new:
            yield _scalar(old, new, path)
        elif self.strict and canonical(old) != canonical(new):
            yield Change(Kind.SPELLING, path, f"{shown(old)} became {shown(new)}")

    def _objects(self, old: dict[str, Any], new: dict[str, Any], path: str) -> Iterator[Change]:
        added = [key for key in new if key not in old]
        for key, value in old.items():
            if key in new:
                yield from self.values(value, new[key], _below(path, key))
            elif heir := next((other for other in added[:20] if same(value, new[other])), None):
                added.remove(heir)
                yield Change(Kind.RENAMED, _below(path, key), f"{key} is now {heir}", heir)
            else:
                yield Change(Kind.REMOVED, _below(path, key), f"it was {shown(value)}")
        for key in added:
            yield Change(Kind.ADDED, _below(path, key), f"it is {shown(new[key])}")

    def _lists(self, old: list[Any], new: list[Any], path: str) -> Iterator[Change]:
        declared = any(old is each for each in self.declared)
        # Whatever looks like a ranking is told as one, though only a declared one is forgiven its ties.
        if declared or all(map(_could_be_a_hit, (*old, *new))):
            before, after = entries(old, self.rule), entries(new, self.rule)
            if before is not None and after is not None:
                beyond = entries(self.tied, self.rule) if declared and old is self.declared[0] else None
                ties = Ties(self.rule.tolerance) if declared and not self.strict else None
                yield from self._rankings(before, after, beyond or [], ties, path)
                return
        inside = [change for pair in zip(old, new, strict=False) for change in self.values(*pair, f"{path}[*]")]
        if len(old) != len(new):
            yield Change(Kind.LENGTH, path, f"from {len(old):,} to {len(new):,}: {shown(old)} became {shown(new)}")
            yield from (change for change in inside if change.kind in (Kind.RENAMED, Kind.REMOVED, Kind.RETYPED))
        elif inside and sorted(map(canonical, old)) == sorted(map(canonical, new)):
            yield Change(Kind.REORDERED, path, f"{shown(old)} became {shown(new)}")
        else:
            yield from inside

    def _rankings(
        self, old: list[Entry], new: list[Entry], beyond: list[Entry], ties: Ties | None, path: str
    ) -> Iterator[Change]:
        in_order = [entry.key for entry in old] == [entry.key for entry in new]
        if not in_order and (ties is None or not same_but_for_ties(old, new, beyond, ties)):
            yield _ranking_change(old, new, ties, path)
        recorded = {entry.key: entry for entry in (*beyond, *old)}
        for entry in new:
            if was := recorded.get(entry.key):
                forgiven = ties is not None and ties.tie(was.score, entry.score)
                yield from self._hits(was, entry, forgiven, f"{path}[*]")

    def _hits(self, old: Entry, new: Entry, score_forgiven: bool, path: str) -> Iterator[Change]:
        if isinstance(old.hit, list) and isinstance(new.hit, list) and len(old.hit) == len(new.hit):
            pairs = enumerate(zip(old.hit, new.hit, strict=True))
            changes = [change for n, pair in pairs for change in self.values(*pair, f"{path}[{n}]")]
        else:
            changes = list(self.values(old.hit, new.hit, path))
        score = _plainly(path + score_path(old.hit, self.rule)) if changes else None
        for change in changes:
            rescored = change.kind is Kind.DRIFT and _plainly(change.path) == score
            if not (rescored and score_forgiven):
                its_signs = change.signs + [hints.RESCORED] * rescored + [hints.REWORDED] * (change.kind is Kind.VALUE)
                yield structs.replace(change, detail=f"{old.id}: {change.detail}", signs=its_signs)


def _could_be_a_hit(item: Any) -> bool:
    is_pair = isinstance(item, list) and len(item) == 2 and isinstance(item[0], str) and is_number(item[1])
    return is_pair or isinstance(item, dict)


def _scalar(old: Any, new: Any, path: str) -> Change:
    if is_number(old):
        size = min(gap(old, new), sys.float_info.max)  # JSON has no infinity
        return Change(
            Kind.DRIFT, path, f"{shown(old)} became {shown(new)}", size=size, signs=[*hints.of_number(old, new)]
        )
    its_signs = [*hints.of_text(old, new)] if isinstance(old, str) else []
    if isinstance(old, str):
        if unicodedata.normalize("NFC", old) == unicodedata.normalize("NFC", new):
            return Change(Kind.NORMALISED, path, f"{clip(ascii(old), 80)} became {clip(ascii(new), 80)}")
        if len(new) < len(old) and (kept := new.rstrip(". …")) and old.startswith(kept):
            detail = f"{len(old):,} characters became {len(new):,}: {shown(new)}"
            return Change(Kind.SHORTENED, path, detail, signs=hints.of_cut(new))
        if (start := _in_common(old, new) - 30) > 0:  # or both would be clipped before they differ
            old, new = f"…{old[start:]}", f"…{new[start:]}"
    return Change(Kind.VALUE, path, f"{shown(old)} became {shown(new)}", signs=its_signs)


def _ranking_change(old: list[Entry], new: list[Entry], ties: Ties | None, path: str) -> Change:
    before, after = [entry.key for entry in old], [entry.key for entry in new]
    left, came = set(before) - set(after), set(after) - set(before)
    if not new:
        kind = Kind.EMPTIED
    elif any(nth for _, nth in came):
        kind = Kind.REPEATED
    elif _pushed_off(before, after):
        kind = Kind.GAINED
    else:
        kind = Kind.LOST if left else Kind.GAINED if came else Kind.REORDERED
    return Change(
        kind,
        path,
        moves(old, new, ties),
        size=1 / (1 + _in_common(before, after)),
        signs=[*hints.of_ranking(old, new)],
        cut=cut_of(old, new),
        came=[entry.id for entry in new if entry.key in came],
        gone=[entry.id for entry in old if entry.key in left],
        before=[_ranked(entry) for entry in old[:_HITS_SHOWN]],
        after=[_ranked(entry) for entry in new[:_HITS_SHOWN]],
    )


def _pushed_off(before: Sequence[Any], after: Sequence[Any]) -> bool:
    """Whether the hits that left were only pushed off the end, by newcomers above one that stayed."""
    recorded = set(before)
    stayed = [key for key in after if key in recorded]
    return len(after) >= len(before) and stayed == before[: len(stayed)] and stayed != after[: len(stayed)]


def _in_common(old: Sequence[Any], new: Sequence[Any]) -> int:
    """The length of the start that they share."""
    differing = (n for n, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


def _ranked(entry: Entry) -> Ranked:
    fields = entry.hit if isinstance(entry.hit, dict) else {}
    caption = next((fields[name] for name in _CAPTIONS if isinstance(fields.get(name), str)), None)
    score = f"{entry.score:.5g}" if isinstance(entry.score, float) else entry.score
    parts = [clip(caption or "", 120), "" if score is None else f"score {score}"]
    return Ranked(entry.id, " · ".join(filter(None, parts)))


def _below(path: str, key: str) -> str:
    return f"{path}.{key}" if _NAME.fullmatch(key) else f"{path}[{canonical(key).decode()}]"


def _plainly(path: str) -> str:
    """`$.a["b-c"]` and `$.a.b-c` alike, since a rule may name its score either way."""
    return re.sub(r"""\[["'](.*?)["']\]""", r".\1", path)
