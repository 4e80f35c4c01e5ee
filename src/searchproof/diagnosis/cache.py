"""Shows that one query gets another's answer from a cache.

Two queries may also share an answer because the target ignores the part in which they differ. What sets a cache apart
is that the order matters. So both are changed alike, in a way that gives a new key and keeps their meaning, and are
asked in one order. They are then changed again, and asked in the other; and so twice over. With a cache, the first to
be asked wins each time.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from msgspec import structs

from searchproof.core.report import Finding
from searchproof.core.search import Query
from searchproof.core.wording import listed, quoted
from searchproof.diagnosis.experiments import Experiments, NoMoreExperiments

_MOST_PAIRS, _ENOUGH = 6, 2  # one pair may differ in its answers by chance
_MARKS = ".,;"


def _spaced(text: str, times: int) -> str:
    return " " * times + text


def _dotted(text: str, times: int) -> str:
    return "." * times + f" {text}"


def _repeated(text: str, times: int) -> str:
    return " ".join([*text.split()[:1] * times, text])


def with_new_keys(query: Query, number: int) -> Iterator[Query]:
    """Yields the query in forms that mean the same, and that no other number gives."""
    marks = "".join(_MARKS[number // len(_MARKS) ** place % len(_MARKS)] for place in range(7))
    yield structs.replace(query, text=f"{marks} {query.text}")
    yield structs.replace(query, text=_repeated(query.text, 5))  # for a key that has no punctuation


def cache_finding(experiments: Experiments, pairs: Iterable[tuple[Query, Query]], ids: list[str]) -> Finding | None:
    """Returns a finding if the first of two queries to be asked decides the answer to both, in more than one pair."""
    shown = []
    with suppress(NoMoreExperiments):
        for _, (one, other) in zip(range(_MOST_PAIRS), pairs, strict=False):
            if any(_first_asked_wins(experiments, one, other, change) for change in (_spaced, _dotted, _repeated)):
                shown.append((one, other))
            if len(shown) == _ENOUGH:
                break
    if len(shown) < _ENOUGH:
        return None
    ignored = list(dict.fromkeys(name for pair in shown for name in _differing(*pair)))
    return Finding(
        "cache",
        f"A cache is keyed too loosely: of two queries that differ in {listed(ignored)}, both get the answer to "
        "whichever was asked first.",
        ids,
        [f"{_described(one, ignored)} and {_described(other, ignored)}" for one, other in shown],
        {"ignores": ignored},
    )


def _first_asked_wins(experiments: Experiments, one: Query, other: Query, change: Callable[[str, int], str]) -> bool:
    winners = []
    for times, order in enumerate([(one, other), (other, one)] * 2, 1):
        first, second = (
            experiments.send([structs.replace(query, text=change(query.text, times))])[0] for query in order
        )
        if not (first.whole and second.whole) or first.hits != second.hits:
            return False
        winners.append({hit.id for hit in first.hits[:1]})
    return winners[0] == winners[2] != winners[1] == winners[3]


def _differing(one: Query, other: Query) -> list[str]:
    params, others = one.params or {}, other.params or {}
    names = [name for name in {**params, **others} if params.get(name) != others.get(name)]
    return [name for name in ("text", "offset") if getattr(one, name) != getattr(other, name)] + names


def _described(query: Query, names: list[str]) -> str:
    values = {"offset": query.offset, **(query.params or {})}
    return " ".join([quoted(query.text, 80), *(f"{name}={values.get(name)}" for name in names if name != "text")])
