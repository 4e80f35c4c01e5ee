"""A class of numbered items that holds most of the missed neighbours, and from which nothing ever came back."""

from bisect import bisect
from collections import Counter
from collections.abc import Collection, Iterator

from searchproof.core.stats import fisher_p_value

_MOST_SHARDS = 32
_LEAST_SHARE = 0.7  # of the missed; an approximate index always misses a few others
_CHANCE = 1e-3


def silent_class(missed: Collection[str], returned: Collection[str]) -> tuple[str, list[str]] | None:
    """The class in words, and the missed ids in it. This needs far fewer answers than it takes to see one item fail."""
    if not missed or not returned or not all(item.isdecimal() and len(item) < 20 for item in (*missed, *returned)):
        return None
    lost, seen = sorted(map(int, missed)), sorted(map(int, returned))
    words, members = max(_classes(lost, seen), key=lambda each: len(each[1]))
    chance = fisher_p_value(len(members), len(members), len(lost), len(lost) + len(seen))
    if len(members) < _LEAST_SHARE * len(lost) or chance * (len(seen) + _MOST_SHARDS**2) > _CHANCE:
        return None
    return words, [str(item) for item in members]


def _classes(lost: list[int], seen: list[int]) -> Iterator[tuple[str, list[int]]]:
    [(gap, _)] = Counter(bisect(seen, item) for item in lost).most_common(1)
    run = [item for item in lost if bisect(seen, item) == gap]
    yield f"from {run[0]} to {run[-1]}", run
    for shards in range(2, _MOST_SHARDS + 1):
        for shard in sorted(set(range(shards)) - {item % shards for item in seen}):
            yield f"that leaves {shard} when divided by {shards}", [item for item in lost if item % shards == shard]
