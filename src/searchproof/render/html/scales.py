"""Where a value lies along an axis, and which values to label."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeGuard

from searchproof.core.evidence import Axis
from searchproof.core.wording import clip, percent

_LARGEST = 1e150  # beyond this a span could overflow, and nothing measured comes near it


def is_number(value: object) -> TypeGuard[float]:
    return value is not None and not isinstance(value, str) and abs(value) < _LARGEST  # type: ignore[arg-type]


@dataclass(frozen=True)
class Scale:
    axis: Axis
    low: float
    high: float
    ticks: list[tuple[float | str, str]]  # a value and its label
    slots: dict[float | str, int] = field(default_factory=dict)  # for an axis of names

    def at(self, value: float | str) -> float:
        """Returns a value's position, from 0 to 100. One beyond the axis, such as zero on a log one, is at its end."""
        number = self.slots[value] if isinstance(value, str) or value in self.slots else value
        if self.axis.scale == "log" and not self.slots:
            number = math.log10(number) if number > 0 else self.low
        return round(min(100, max(0, 100 * (number - self.low) / (self.high - self.low))), 2)

    def text(self, value: float | str | None) -> str:
        if isinstance(value, str):
            return clip(value, 80)
        if not is_number(value):
            return "n/a" if self.axis.scale == "share" else "off the scale"
        if self.axis.scale == "share" and 0 <= value <= 1:
            return percent(value)
        return f"{value:.1%}" if self.axis.scale == "share" else _figure(value, 4)


def scale(
    axis: Axis, values: Iterable[float | None], *, from_zero: bool = False, tight: bool = False, whole: bool = False
) -> Scale:
    """Returns an axis that holds the values. Unless it is `tight`, it starts and ends on a labelled tick.

    With `whole`, no tick lies between two whole numbers.
    """
    numbers = [value for value in values if is_number(value) and (axis.scale != "log" or value > 1 / _LARGEST)]
    low, high = min(numbers, default=1), max(numbers, default=1)
    if axis.scale == "log":
        ticks = _log_ticks(low, high)
        return Scale(axis, math.log10(ticks[0]), math.log10(ticks[-1]), [(tick, _figure(tick)) for tick in ticks])
    if from_zero or high - low <= max(abs(high) * 1e-9, 1 / _LARGEST):
        low, high = min(low, 0), max(high, 0)
    if high - low <= 1 / _LARGEST:
        high = low + 1
    ticks = _even_ticks(low, high, whole=whole)
    if tight:
        ticks = [tick for tick in ticks if low <= tick <= high]
    else:
        low, high = ticks[0], ticks[-1]
    labels = [f"{_figure(tick * 100)}%" if axis.scale == "share" else _figure(tick) for tick in ticks]
    return Scale(axis, low, high, list(zip(ticks, labels, strict=True)))


def named_scale(axis: Axis, names: Sequence[float | str]) -> Scale:
    """Returns an axis with an even slot for each name, in the order given."""
    slots = {name: slot for slot, name in enumerate(dict.fromkeys(names))}
    labelled = list(slots)[:: math.ceil(len(slots) / 5) or 1]
    ticks = [(name, clip(name, 12) if isinstance(name, str) else _figure(name)) for name in labelled]
    return Scale(axis, -0.5, max(1, len(slots)) - 0.5, ticks, slots)


def _even_ticks(low: float, high: float, *, whole: bool) -> list[float]:
    rough = max((high - low) / 5, 1 if whole else 0)
    unit = 10.0 ** math.floor(math.log10(rough))
    steps = (unit * times for times in (1, 2, 2.5, 5, 10, 20) if unit * times >= rough * (1 - 1e-9))
    step = next(step for step in steps if not whole or step.is_integer())
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return [float(f"{step * multiple:.12g}") for multiple in range(first, last + 1)]


def _log_ticks(low: float, high: float) -> list[float]:
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    for steps in ((1, 2, 5), (1, 3), (1,)):
        ticks = [float(f"{step}e{power}") for power in range(first - 1, last + 2) for step in steps]
        start = max(index for index, tick in enumerate(ticks) if tick <= low)
        end = min(index for index, tick in enumerate(ticks) if tick >= high and index > start)
        if end - start <= 6:
            return ticks[start : end + 1]
    stride = math.ceil((last - first) / 6)
    return [10.0**power for power in range(first, last + stride, stride)]


def _figure(value: float, digits: int = 10) -> str:
    if value and not 1e-6 <= abs(value) < 1e12:
        return f"{value:.3g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0
    text = f"{value + 0:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text
