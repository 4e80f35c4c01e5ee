"""The evidence that a report shows: tables, charts and rankings. Renderers draw these and know no proof."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct


class Interval(Struct, frozen=True):
    """A 95% interval, and the number of distinct cases behind it."""

    low: float
    high: float
    n: int


class Estimate(NamedTuple):
    """A figure with its interval, for one cell."""

    value: float
    interval: Interval


Cell: TypeAlias = str | bool | int | float | Interval | Estimate | None
Unit: TypeAlias = Literal["number", "score", "difference", "share", "p", "ms", "rate", "money"]


class Figure(Struct, frozen=True, omit_defaults=True):
    """One of a report's main figures, which `--track` follows from day to day."""

    value: float
    unit: Unit
    better: Literal["higher", "lower"] = "higher"
    interval: Interval | None = None


class Column(Struct, frozen=True):
    """A column of figures. Its cells hold numbers, and the renderers write them as the unit is written.

    A `number` has as many decimals as its column needs. A `score`, such as a mean nDCG, has four, and so does a
    `difference`, with its sign. A `share` is a percentage, and a `rate` is in requests a second.
    """

    name: str
    unit: Unit = "number"


class Table(Struct, frozen=True):
    """Rows for people to read. A column that is only a name holds text, counts, or yes and no."""

    title: str
    columns: Sequence[str | Column]
    rows: list[list[Cell]]
    note: str = ""
    left_out: int = 0  # rows that exist but are not in `rows`
    detail: bool = False  # case by case: for the HTML page, where it can be searched

    @property
    def names(self) -> list[str]:
        return [column if isinstance(column, str) else column.name for column in self.columns]


class Point(NamedTuple):
    x: float | str
    y: float | None  # None is off the scale, as an infinite percentile is
    low: float | None = None
    high: float | None = None


class Series(Struct, frozen=True):
    name: str
    points: list[Point]


class Marker(Struct, frozen=True):
    """A labelled line across a chart: a limit, or the knee. Several may share a label."""

    axis: Literal["x", "y"]
    value: float
    label: str


class Axis(Struct, frozen=True):
    label: str = ""
    scale: Literal["linear", "log", "share"] = "linear"


class Chart(Struct, frozen=True):
    """`bars` has a named x for each point. A `strip` shades each x by its y, in one row."""

    title: str
    kind: Literal["bars", "lines", "scatter", "strip"]
    series: list[Series]
    x: Axis = Axis()
    y: Axis = Axis()
    markers: list[Marker] = []
    note: str = ""


class Ranked(Struct, frozen=True):
    id: str
    text: str = ""  # a remark, such as its score or grade
    good: bool = False  # known to be a right answer
    title: str = ""  # what it is: its title, or its text
    bad: bool = False  # known to be a wrong one
    marked: list[str] = []  # the parts of the title that make it right


class Ranking(Struct, frozen=True):
    name: str
    hits: list[Ranked]
    left_out: int = 0  # further hits that were scored


class Comparison(Struct, frozen=True):
    """Rankings for one query, side by side. Between two, the moves are drawn."""

    title: str
    rankings: list[Ranking]
    note: str = ""
    rivals: bool = False  # the rankings are no before and after, so no hit is gone or new
    worse: bool = False  # the second ranking scores less than the first


class Review(Struct, frozen=True):
    """What a colleague needs in order to approve a change, beside its causes."""

    sentence: str  # what changed, and for what share of searches
    comparisons: list[Comparison] = []  # the queries whose change weighs most
    commands: list[tuple[str, str]] = []  # that say whether it is better, each after what it needs


class Coverage(Struct, frozen=True, omit_defaults=True):
    """How much of the site a proof, or a run, has looked at."""

    rows_asked: int = 0
    rows: int = 0
    smallest_fault: float | None = None  # the share of the rows whose loss would have shown, 19 times in 20
    searches: float | None = None  # the share of the logged searches
    left_out: tuple[str, ...] = ()  # the checks that the budget had no room for
