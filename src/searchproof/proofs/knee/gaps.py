"""The slices that the knee tries on missed neighbours: numbered items from which nothing ever came back."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np

from searchproof.diagnosis.slices import Numbers, Outcomes, Slice, find_slices, worst_remainders

_MOST_SHARDS = 32
_LEAST_SHARE = 0.7  # of the missed; an approximate index always misses a few others


def silent_class(missed: Collection[str], returned: Collection[str]) -> tuple[Slice, list[str]] | None:
    """Returns such a class and the missed ids in it. It takes far fewer answers than seeing one item fail does."""
    if not missed or not returned or not all(item.isdecimal() and len(item) < 19 for item in (*missed, *returned)):
        return None
    ids = np.array([*sorted(map(int, missed)), *sorted(map(int, returned))])
    failing = np.arange(len(ids)) < len(missed)
    outcomes = Outcomes(failing, np.ones_like(failing), least_share=_LEAST_SHARE)
    found = next(find_slices(outcomes, [partial(_silent_classes, ids)]), None)
    return None if found is None else (found, [str(item) for item in ids[found.mask]])


def _silent_classes(ids: Numbers, outcomes: Outcomes) -> Iterator[Slice]:
    lost, seen = ids[outcomes.failing], ids[~outcomes.failing]
    gaps = np.searchsorted(seen, lost)
    stretch = lost[gaps == np.bincount(gaps).argmax()]
    first, last = int(stretch[0]), int(stretch[-1])
    words, facts = f"from {first} to {last}", {"by": "id", "first": first, "last": last}
    yield Slice(words, words, (ids >= first) & (ids <= last), len(ids) ** 2, facts)
    for shards, shard, mask in worst_remainders(outcomes, ids, _MOST_SHARDS, _LEAST_SHARE):
        if outcomes.failing[mask].all():
            words = f"that leaves {shard} when divided by {shards}"
            yield Slice(words, words, mask, _MOST_SHARDS**2, {"by": "remainder", "divisor": shards, "value": shard})
