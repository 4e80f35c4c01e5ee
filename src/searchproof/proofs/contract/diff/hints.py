"""Marks that a kind of fault leaves on one change. A sign that most changes of a group show is told with it.

Each function lists the more exact sign first.
"""

import html
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from searchproof.analysis.ranking import Entry
from searchproof.core.wording import count
from searchproof.proofs.contract.store.canonical import shown

RESCORED = "the same hit scores differently, so look for a changed weight, boost or formula, or new term statistics"
REWORDED = "the same id has another value, so that part of the data may be stale or edited"

_A_LABEL = 30  # characters; a longer text is not one of a few values
_MOST_DECIMALS = 7


def of_ranking(old: Sequence[Entry], new: Sequence[Entry]) -> Iterator[str]:
    before, after = [entry.id for entry in old], [entry.id for entry in new]
    if not before or not after:
        return
    if len(before) > 1 and len(after) >= len(before) - 1 and _alike(old[1:], new):
        yield "the list starts at its second hit, so an offset may be off by one"
    if after[0] not in before:
        yield f"{after[0]} is now first, so look for a boost or a pin"
        if 1 < len(before) <= len(after) and _alike(new[1:], old):
            yield "one more hit stands in front, so an offset may be off by one"
    if was := _direction(old):
        now = _direction(new)
        if now == -was:
            yield "the hits are sorted by score the other way round, so the sort may be reversed"
        elif now is None and all(entry.score is not None for entry in new):
            yield "the hits are no longer sorted by score" + ", but by id" * (after == sorted(after))


def of_number(old: float, new: float) -> Iterator[str]:
    if isinstance(old, float) and any(round(old, decimals) == new for decimals in range(_MOST_DECIMALS)):
        yield "it is the old value, rounded"


def of_cut(kept: str) -> list[str]:
    return [f"it is cut at {count(len(kept), 'character')}", "only its start is left"]


def of_text(old: str, new: str) -> Iterator[str]:
    if html.unescape(new) == old:
        yield "it is the old text, HTML-escaped"
    for encoding in ("latin-1", "cp1252"):
        with suppress(UnicodeError):
            if new.encode(encoding).decode() == old:
                yield "it is the old text's UTF-8, read in a Western encoding"
                break
    if max(len(old), len(new)) <= _A_LABEL:
        yield f"{shown(old)} became {shown(new)}"


def _alike(some: Sequence[Entry], others: Sequence[Entry]) -> bool:
    """As far as both go. A hit that moved because its score did is no sign of an offset."""
    return all((one.id, one.score) == (other.id, other.score) for one, other in zip(some, others, strict=False))


def _direction(entries: Sequence[Entry]) -> int | None:
    """-1 if the scores fall, 1 if they rise, 0 if they all tie, and None if they are in no order."""
    scores = [entry.score for entry in entries if entry.score is not None]
    steps = {1 if later > earlier else -1 for earlier, later in pairwise(scores) if later != earlier}
    return None if len(steps) > 1 else sum(steps)
