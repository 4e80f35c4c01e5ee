"""Draws lines, dots and upright bars between two axes."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from searchproof.core.evidence import Chart, Marker, Point, Series
from searchproof.core.wording import clip
from searchproof.render.html.markup import Html, join, note, tag
from searchproof.render.html.scales import Scale, is_number, named_scale, scale

_COLOURS = 6
_DOTS_ON_A_LINE = 40
_LABELS_ON_A_PHONE = 5


def colour(index: int) -> str:
    return f"s{index % _COLOURS}" + (".dashed" if index >= _COLOURS else "")


def y_scale(chart: Chart) -> Scale:
    values = [value for series in chart.series for point in series.points for value in point[1:]]
    values += [marker.value for marker in chart.markers if marker.axis == "y"]
    # Shares and scores crowd near 1, where a line from zero would hide every difference. A bar must start at zero.
    are_fractions = chart.y.scale == "share" or all(0 <= value <= 1 for value in values if is_number(value))
    zoomed = chart.kind == "scatter" or (chart.kind == "lines" and are_fractions)
    return scale(chart.y, values, from_zero=not zoomed)


def tooltip(point: Point, x: Scale, y: Scale, name: str = "") -> str:
    interval = f" ({y.text(point.low)} to {y.text(point.high)})" if point.low is not None else ""
    return f"{name + ', ' if name else ''}{x.text(point.x)}: {y.text(point.y)}{interval}"


def _x_labels(x: Scale) -> Iterator[Html]:
    for index, (value, label) in enumerate(x.ticks):
        spare = index % 2 and len(x.ticks) > _LABELS_ON_A_PHONE
        yield tag("text.x.spare" if spare else "text.x", label, x=f"{x.at(value)}%", y="100%", dy=17)


def plot(chart: Chart) -> Html:
    if chart.y.scale == "share":  # a share cannot be infinite, and one that is missing must not be drawn as 100%
        known = [
            Series(series.name, [point for point in series.points if is_number(point.y)]) for series in chart.series
        ]
        chart = structs.replace(chart, series=known)
    xs = [point.x for series in chart.series for point in series.points]
    numbers = [value for value in xs if not isinstance(value, str)]
    if chart.kind == "bars" or len(numbers) < len(xs):
        x = named_scale(chart.x, xs)
    else:
        markers = [marker.value for marker in chart.markers if marker.axis == "x"]
        are_counts = chart.x.scale == "linear" and all(number % 1 == 0 for number in numbers)
        x = scale(chart.x, numbers + markers, whole=are_counts)
    y = y_scale(chart)

    def draw(index: int, series: Series) -> Iterator[Html]:
        if chart.kind == "bars":
            return _columns(series, x, y, index, len(chart.series))
        return _line(series, x, y) if chart.kind == "lines" else _scatter(series, x, y)

    limits = [marker for marker in chart.markers if marker.axis == "y"]
    labels = list(_marker_labels(chart.markers, x))
    picture = tag(
        "svg",
        (_rule("line.grid", "y", y.at(value)) for value, _ in y.ticks),
        (tag("text.y", label, x=-8, y=f"{100 - y.at(value):g}%") for value, label in y.ticks),
        None if chart.kind == "bars" and not numbers else _x_labels(x),  # five names among hundreds would say nothing
        (tag(f"g.{colour(index)}", draw(index, series)) for index, series in enumerate(chart.series)),
        (_rule("line.marker", "x", x.at(marker.value)) for marker in chart.markers if marker.axis == "x"),
        (_rule("line.limit", "y", y.at(limit.value)) for limit in limits),
        labels,
        role="img",
        aria_label=clip(chart.title),
    )
    margin = max(len(label) for _, label in y.ticks)
    frame = tag("div.plot", picture, style=f"--margin:{margin}ch;--labels:{len(labels)}")
    beyond = chart.kind != "bars" and any(not is_number(point.y) for series in chart.series for point in series.points)
    return join(
        tag("p.axis", chart.y.label),
        frame,
        tag("p.axis.x", chart.x.label),
        (tag("p.note.key.level", clip(limit.label, 60)) for limit in limits),
        note("▲ is off the scale.") if beyond else None,
    )


def _rule(selector: str, axis: str, at: float) -> Html:
    if axis == "x":
        return tag(selector, x1=f"{at}%", x2=f"{at}%", y2="100%")
    return tag(selector, x2="100%", y1=f"{100 - at:g}%", y2=f"{100 - at:g}%")


def _marker_labels(markers: Sequence[Marker], x: Scale) -> Iterator[Html]:
    """Yields the labels of the upright lines. Each has a row above the plot, where no line can cross it."""
    last_of_each = {marker.label: marker.value for marker in markers if marker.axis == "x"}
    for row, (label, value) in enumerate(last_of_each.items()):
        at = x.at(value)
        side = "end" if at > 70 else "start" if at < 30 else "middle"
        yield tag("text.marker", clip(label, 60), x=f"{at}%", dy=-8 - 15 * row, text_anchor=side)


def _height(value: float | None, y: Scale) -> float:
    """Returns the distance from the top, as SVG counts. A value that is off the scale is drawn at the top."""
    return round(100 - y.at(value), 2) if is_number(value) else 0


def _stretched(selector: str, path: str) -> Html:
    return tag("svg", tag(selector, d=path), viewBox="0 0 100 100", preserveAspectRatio="none")


def _line(series: Series, x: Scale, y: Scale) -> Iterator[Html]:
    if series.points:
        yield _stretched(
            "path.line", "M" + "L".join(f"{x.at(point.x)} {_height(point.y, y)}" for point in series.points)
        )
    sparse = len(series.points) <= _DOTS_ON_A_LINE
    for point in series.points:
        if sparse or not is_number(point.y):
            yield _dot(point, series.name, x, y, radius=3.5)


def _scatter(series: Series, x: Scale, y: Scale) -> Iterator[Html]:
    for point in series.points:
        yield _dot(point, series.name, x, y, radius=5 if len(series.points) <= _DOTS_ON_A_LINE else 2)
    if len(series.points) == 1:
        [point] = series.points
        side, nudge = ("end", -9) if x.at(point.x) > 60 else ("start", 9)
        position = {"x": f"{x.at(point.x)}%", "y": f"{_height(point.y, y)}%"}
        yield tag("text.name", clip(series.name, 30), dx=nudge, dy=4, text_anchor=side, **position)


def _dot(point: Point, name: str, x: Scale, y: Scale, radius: float) -> Html:
    across, tip = f"{x.at(point.x)}%", tag("title", tooltip(point, x, y, name))
    if not is_number(point.y):
        return tag("text.off", "▲", tip, x=across, dy=3)
    dot = tag("circle", tip, cx=across, cy=f"{_height(point.y, y)}%", r=radius)
    if not is_number(point.low):
        return dot
    ends = {"y1": f"{_height(point.low, y)}%", "y2": f"{_height(point.high, y)}%"}
    return join(tag("line.interval", x1=across, x2=across, **ends), dot)


def _columns(series: Series, x: Scale, y: Scale, index: int, series_count: int) -> Iterator[Html]:
    """Yields one series' upright bars. Each slot has a bar for every series, and `index` says which is this one's."""
    slot, base = 100 / max(1, len(x.slots)), _height(0, y)
    width = slot * (0.8 if len(x.slots) < 150 else 1) / series_count
    for point in series.points:
        top = _height(point.y, y)
        yield tag(
            "rect.loss" if top > base else "rect",
            tag("title", tooltip(point, x, y)),
            x=f"{max(0, x.at(point.x) + width * (index - series_count / 2)):.2f}%",
            y=f"{min(top, base)}%",
            width=f"{width:.3f}%",
            height=f"{abs(top - base):.2f}%",
        )
