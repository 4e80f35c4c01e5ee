"""The evidence that a report shows: tables, charts and rankings. Renderers draw these and know no proof."""

from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

Cell: TypeAlias = str | bool | int | float | None


class Table(Struct, frozen=True):
    """Rows for people to read. Format shares and units before they go in."""

    title: str
    columns: list[str]
    rows: list[list[Cell]]
    note: str = ""
    left_out: int = 0  # rows that exist but are not in `rows`
    detail: bool = False  # case by case: for the HTML page, where it can be searched


class Point(NamedTuple):
    x: float | str
    y: float | None  # None is off the scale, as an infinite percentile is
    low: float | None = None
    high: float | None = None


class Series(Struct, frozen=True):
    name: str
    points: list[Point]


class Marker(Struct, frozen=True):
    """A labelled line across a chart: a limit, or the knee."""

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
    text: str = ""
    good: bool = False  # known to be a right answer


class Ranking(Struct, frozen=True):
    name: str
    hits: list[Ranked]


class Comparison(Struct, frozen=True):
    """Rankings for one query, side by side. Between two, the moves are drawn."""

    title: str
    rankings: list[Ranking]
    note: str = ""
