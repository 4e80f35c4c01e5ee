"""The order in which to ask, when not all can be asked. However early it is cut off, it speaks for the whole.

The `turn` moves the choice on. It comes from the export, and not from the clock, so a run can be repeated.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import TypeVar

from searchproof.core.rng import SeededRng
from searchproof.files.corpus import Corpus

T = TypeVar("T")

_GOLDEN = (5**0.5 - 1) / 2  # steps of this share of a circle leave the most even gaps, after any number of them
_FOR_VALUES = 0.25  # of a sample; the rest stays a fair one
_HEAD = 3  # of the log's commonest searches for each one of its tail


def turn_of(corpus: Corpus | None, seed: int) -> str:
    return f"{seed} {corpus.checksum if corpus else ''}"


def spread(items: Sequence[T], turn: str) -> Iterator[T]:
    """Yields every item once. After n of them, no stretch of 3/n of the items is left out."""
    size = len(items)
    step = next((step for step in range(round(_GOLDEN * size), size) if math.gcd(step, size) == 1), 1)
    start = SeededRng(turn, "spread").below(size)
    return (items[(start + n * step) % size] for n in range(size))


def by_id(rows: Iterable[int], ids: Sequence[str]) -> list[int]:
    """Returns the rows as their ids count, with 9 before 10. So the order of the file does not matter."""
    ordered = sorted(rows, key=ids.__getitem__)
    ordered.sort(key=list(map(len, ids)).__getitem__)
    return ordered


def covering(items: Sequence[int], labels: Iterable[Sequence[object]], most: int, turn: str) -> list[int]:
    """Returns the first of the items to ask: a fair sample, led by one with each value that it would leave out.

    Each of `labels` has a value for each item, by the item's number. Those with the fewest values are served first.
    """
    fair = list(islice(spread(items, turn), most))
    if len(fair) < 2:
        return fair
    start = items.index(fair[0])
    turned, surely_asked = [*items[start:], *items[:start]], fair[: len(fair) // 2]
    lacking: list[list[int]] = []
    for values in labels:
        seen = set(map(values.__getitem__, surely_asked))
        if 2 * len(seen) <= len(surely_asked):  # otherwise most rows have a value of their own
            holders = dict(zip(map(values.__getitem__, turned), turned, strict=True))
            lacking.append([item for value, item in holders.items() if value not in seen])
    lacking.sort(key=len)
    first = islice(chain.from_iterable(lacking), int(_FOR_VALUES * most))
    return list(dict.fromkeys([*first, *fair]))[:most]


def labels_in(corpus: Corpus | None) -> Iterator[Sequence[object]]:
    """Yields each column's cells, by row."""
    return (corpus.required(name).hashable for name in sorted(corpus.names)) if corpus else iter(())


def head_and_tail(counts: Sequence[float], keys: Sequence[str], most: int, turn: str) -> tuple[list[int], list[int]]:
    """Returns the places of a log's commonest searches, and those of a fair sample of the others."""
    ranked = sorted(range(len(counts)), key=lambda place: (-counts[place], SeededRng(turn, keys[place]).random()))
    size = len(ranked) if most >= len(ranked) else most * _HEAD // (_HEAD + 1)
    return ranked[:size], list(islice(spread(ranked[size:], turn), most - size))


def head_first(counts: Sequence[float], keys: Sequence[str], most: int, turn: str) -> list[int]:
    head, tail = head_and_tail(counts, keys, most, turn)
    return in_turns(*(head[start::_HEAD] for start in range(_HEAD)), tail)


def in_turns(*groups: Iterable[T]) -> list[T]:
    """Returns the first of each group, then the second of each, and so on."""
    return [item for item in chain.from_iterable(zip_longest(*groups)) if item is not None]
