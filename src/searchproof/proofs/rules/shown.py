"""`stale-field`: a field that a hit shows equals its row's."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from searchproof.core.fields import members, value_at
from searchproof.core.filters import is_number
from searchproof.core.gates import nearly_all
from searchproof.core.search import Hit, Query, as_text
from searchproof.core.wording import clip
from searchproof.files.columns import CorpusColumn
from searchproof.files.rows import cell_text
from searchproof.proofs.rules.rows import HitRows
from searchproof.proofs.rules.tally import RuleTally, Seen, Violation

_FLOAT32 = 1e-6  # an index may keep a price with no more digits
_ONE_FACTOR = 0.05  # of the change; a price that was multiplied is rounded again


class _Wrong(NamedTuple):
    shown: Any
    true: Any


class ShownFields:
    def __init__(self, columns: Mapping[str, CorpusColumn], rows: HitRows, tally: RuleTally) -> None:
        self._columns, self._rows, self._tally = columns, rows, tally
        self._wrong: dict[str, dict[str, _Wrong]] = {name: {} for name in columns}  # by field, and then by hit
        self._seen: set[str] = set()
        self._is_right = lru_cache(1 << 16)(self._compare)

    def check(self, query: Query, hits: Sequence[Hit]) -> None:
        known = [hit for hit in hits if hit.id in self._rows.row_of]
        self._tally.checked += bool(known)
        self._seen.update(hit.id for hit in known)
        for name, column in self._columns.items():
            for hit in known:
                shown, true = value_at(hit.fields, name), column.written[self._rows.row_of[hit.id]]
                if shown != true and not self._is_right(name, hit.id, tuple(map(cell_text, members(shown)))):
                    self._wrong[name][hit.id] = _Wrong(shown, true)
                    has = (
                        f"shows {name} {clip(cell_text(shown), 60)}"
                        if members(shown) and shown != ""
                        else f"shows no {name}"
                    )
                    self._tally.add(
                        Violation(query, hit.id, f"{has}, and its row has {clip(cell_text(true), 60) or 'none'}", name)
                    )

    def name_what_was_seen(self, had: Callable[[str, str, Any], bool] | None) -> None:
        """`had` says whether a row had a value in a column at the recording."""
        name = max(self._wrong, key=lambda name: self._tally.reasons[name], default="")
        how, words, facts = next(self._patterns(name, self._wrong[name], had), ("other", "is not its row's", {}))
        self._tally.seen = Seen(how, f"The shown {name} {words}.", {"field": name, **facts})

    def _compare(self, name: str, hit: str, shown: tuple[str, ...]) -> bool:
        """Any row of its family may stand for a hit, as when the lowest price of all its colours is shown."""
        column, row_of = self._columns[name], self._rows.row_of
        return any(_are_alike(shown, column, row_of[row]) for row in self._rows.index.relatives(hit))

    def _patterns(
        self, name: str, wrong: Mapping[str, _Wrong], had: Callable[[str, str, Any], bool] | None
    ) -> Iterator[tuple[str, str, dict[str, Any]]]:
        column, row_of = self._columns[name], self._rows.row_of

        def in_nearly_all(holds: Callable[[str, Any], bool]) -> bool:
            return nearly_all(sum(holds(hit, one.shown) for hit, one in wrong.items()), len(wrong))

        if in_nearly_all(lambda _, shown: not members(shown) or shown == ""):
            yield "missing", "is missing, or empty", {}
        if had and in_nearly_all(lambda hit, shown: had(hit, column.name, shown)):
            yield "older", "is stale: it is the older value, which its row had at the recording", {}
        pairs = [(_number(one.shown), _number(one.true)) for one in wrong.values()]
        if nearly_all(sum(_is_rounded(*pair) for pair in pairs), len(pairs)):
            yield "rounded", "is rounded to a whole number", {}
        ratios = sorted(shown / true for shown, true in pairs if shown and true and shown / true > 0)
        factor = ratios[len(ratios) // 2] if ratios else 1
        by_that = sum(math.isclose(math.log(one), math.log(factor), rel_tol=_ONE_FACTOR) for one in ratios)
        if len(wrong) > 2 and nearly_all(by_that, len(wrong)):
            factor = float(f"{factor:.3g}")
            yield "factor", f"is {factor:g} times its row's", {"factor": factor}
        for shift in (-1, 1):

            def is_a_neighbours(hit: str, shown: Any, shift: int = shift) -> bool:
                row = row_of[hit] + shift
                return 0 <= row < len(column.cells) and _are_alike(tuple(map(cell_text, members(shown))), column, row)

            if len(wrong) > 2 and in_nearly_all(is_a_neighbours):
                yield "another-row", f"is another row's: that of the row {'before' if shift < 0 else 'after'} it", {}
        values = set(map(cell_text, column.written))
        # Where most values belong to one row each, to have another row's is no chance.
        if (
            len(wrong) > 2
            and 2 * len(values) > len(column.cells)
            and in_nearly_all(lambda _, shown: cell_text(shown) in values)
        ):
            yield "another-row", "is another row's", {}
        if 2 * len(wrong) < len(self._seen):
            yield "some-rows", f"is stale or wrong in {len(wrong):,} rows, and right in the others", {}


def _are_alike(shown: tuple[str, ...], column: CorpusColumn, row: int) -> bool:
    true = [as_text(member).strip() for member in members(column.written[row]) if member is not None]
    own = [text.strip() for text in shown if text.strip()]
    covers = all(any(_is_one_value(text, other) for other in true) for text in own)
    # A product has every value of its variants, and a hit shows one of them.
    return covers and (bool(own) or not true) and (len(own) >= len(true) or row in column.variants)


def _is_one_value(shown: str, true: str) -> bool:
    if shown == true:
        return True
    one, other = (CorpusColumn("", [text]).values[0] for text in (shown, true))
    if isinstance(one, int | float) and isinstance(other, int | float):
        return math.isclose(one, other, rel_tol=_FLOAT32) and (one == other or float in (type(one), type(other)))
    with suppress(ValueError):
        return _is_one_time(datetime.fromisoformat(shown), datetime.fromisoformat(true))
    return False


def _is_one_time(one: datetime, other: datetime) -> bool:
    """An engine may give a time in UTC, or drop its zone."""
    return one == other or one.replace(tzinfo=None) == other.replace(tzinfo=None)


def _is_rounded(shown: float | None, true: float | None) -> bool:
    return shown is not None and true is not None and shown in (math.floor(true), math.ceil(true))


def _number(value: Any) -> float | None:
    typed = CorpusColumn("", [value]).values[0]
    return float(typed) if is_number(typed) else None
