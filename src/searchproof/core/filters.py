"""Does a value match a filter?

A filter maps a field, which is a name or a dotted path, to a plain value (equal to it), a list (any of these), or a
range: a dict with some of the keys in `BOUNDS`. A field that holds a list meets a condition if one of its members does.
"""

import math
import operator
import re
from collections.abc import Mapping
from typing import Any

from searchproof.core.search import as_text

BOUNDS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_TESTS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]\d+)?", re.ASCII)  # 007 and 1e5 are codes


def is_range(condition: object) -> bool:
    return isinstance(condition, Mapping) and bool(condition) and condition.keys() <= BOUNDS.keys()


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def in_range(value: Any, bounds: Mapping[str, float]) -> bool:
    """Only a number is in a range. Text that spells one is not."""
    return is_number(value) and all(_TESTS[bound](value, limit) for bound, limit in bounds.items())


def as_number(text: str) -> int | float | None:
    if not _NUMBER.fullmatch(text):
        return None
    if text.lstrip("+-").isdigit():
        return int(text) if len(text) < 19 else None  # a longer one is an id, and would lose digits
    return float(text) if math.isfinite(float(text)) else None


def matches(value: Any, wanted: Any, *, any_case: bool = False) -> bool:
    """Values compare as ids do, so 7, 7.0 and "7" are one. A list on either side matches by any of its members.

    What is wanted may also be a range.
    """
    if value == wanted:
        return value is not None
    if isinstance(value, list | tuple):
        return any(matches(member, wanted, any_case=any_case) for member in value)
    if isinstance(wanted, list):
        return any(matches(value, member, any_case=any_case) for member in wanted)
    if value is None:
        return False
    if is_range(wanted):
        return in_range(value, wanted)
    one, other = as_text(value).strip(), as_text(wanted).strip()
    if one == other or (one.casefold() == other.casefold() and (any_case or one.lower() in ("true", "false"))):
        return True
    return type(value) is not type(wanted) and as_number(one) is not None and as_number(one) == as_number(other)
