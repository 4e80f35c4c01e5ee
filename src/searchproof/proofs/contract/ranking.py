"""Two rankings: whether only ties tell them apart, and what moved."""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from searchproof.config.contract import RankingRule
from searchproof.core.jsonpath import finder
from searchproof.core.search import as_text
from searchproof.proofs.contract.canonical import gap, is_number

_MOVES_TOLD = 6


class Entry(NamedTuple):
    id: str
    nth: int  # how many hits above it have the same id
    score: float | None
    hit: Any

    @property
    def key(self) -> tuple[str, int]:
        return self.id, self.nth


def hit_lists(result: Any, rule: RankingRule) -> list[list[Any]]:
    if not isinstance(result, dict | list):
        return []
    return [found for found in finder(rule.hits.removesuffix("[*]"))(result) if isinstance(found, list)]


def entries(hits: Sequence[Any], rule: RankingRule) -> list[Entry] | None:
    """Hits may be objects, (id, score) pairs or bare ids. None if one of them has no id."""
    seen: Counter[str] = Counter()
    read = []
    for hit in hits:
        if isinstance(hit, dict):
            name, score = _field(hit, rule.id), _field(hit, rule.score)
        else:
            name, score = [*hit, None, None][:2] if isinstance(hit, list) else (hit, None)
        if name is None or isinstance(name, dict | list):
            return None
        name = as_text(name)
        read.append(Entry(name, seen[name], score if is_number(score) else None, hit))
        seen[name] += 1
    return read


def score_path(hit: Any, rule: RankingRule) -> str:
    """Where the score is, from the hit."""
    if isinstance(hit, list):
        return "[1]"
    return rule.score[1:] if rule.score.startswith("$") else f".{rule.score}"


def ties(one: Entry, other: Entry, tolerance: float) -> bool:
    return one.score is not None and other.score is not None and gap(one.score, other.score) <= tolerance


def same_but_for_ties(old: Sequence[Entry], new: Sequence[Entry], beyond: Sequence[Entry], tolerance: float) -> bool:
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
    scores = [entry.score for entry in old]
    return all(
        _may_move(entry.score, scores, place, after.get(key, cut_off), tolerance)
        for key, (place, entry) in before.items()
    )


def moves(old: Sequence[Entry], new: Sequence[Entry], tolerance: float | None) -> str:
    """As a person would tell it: hits that were only pushed along, or that swapped with a tie, are left out."""
    before = {entry.key: place for place, entry in enumerate(old)}
    after = {entry.key: place for place, entry in enumerate(new)}
    shifted = [key for key in before if key in after and before[key] != after[key]]
    if tolerance is not None:
        scores = [entry.score for entry in old]
        shifted = [
            key for key in shifted if not _may_move(scores[before[key]], scores, before[key], after[key], tolerance)
        ]
    in_step = SequenceMatcher(None, list(after), list(before), autojunk=False).get_matching_blocks()
    pushed = {entry.key for _, start, size in in_step for entry in old[start : start + size]}
    reordered = [key for key in before if key in after] != [key for key in after if key in before]
    swapped = {key for key in shifted if after[key] < len(old) and after.get(old[after[key]].key) == before[key]}
    moved = [key for key in shifted if key not in pushed or key in swapped] or (shifted if reordered else [])
    told = [(before[key], f"{key[0]} is gone from {before[key] + 1}") for key in before if key not in after]
    for key in moved:
        start, end = before[key], after[key]
        told.append((min(start, end), f"{key[0]} {'fell' if end > start else 'rose'} from {start + 1} to {end + 1}"))
    for key, place in after.items():
        if key not in before:
            told.append((place, f"{key[0]} is {'repeated' if key[1] else 'new'} at {place + 1}"))
    told.sort(key=lambda pair: pair[0])  # what touches the top matters most, and must not be cut off
    rest = len(told) - _MOVES_TOLD
    return "; ".join(text for _, text in told[:_MOVES_TOLD]) + (f"; and {rest:,} more" if rest > 0 else "")


def _may_move(score: float | None, scores: Sequence[Any], start: int, end: int, tolerance: float) -> bool:
    if start == end:
        return True
    passed = scores[min(start, end) : max(start, end) + 1]
    if score is None or None in passed:
        return False
    return gap(score, min(passed)) <= tolerance and gap(score, max(passed)) <= tolerance


def _field(hit: dict[str, Any], name: str) -> Any:
    """By its key, a dotted path or a JSONPath."""
    if name in hit:
        return hit[name]
    if name.startswith("$"):
        return next(iter(finder(name)(hit)), None)
    head, _, rest = name.partition(".")
    return _field(hit[head], rest) if isinstance(hit.get(head), dict) else None
