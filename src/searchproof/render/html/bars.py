"""Draws horizontal bars with their names and intervals, and strips."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from searchproof.core.evidence import Chart, Point, Series
from searchproof.render.html.markup import Html, join, tag
from searchproof.render.html.plot import colour, tooltip, y_scale
from searchproof.render.html.scales import Scale, is_number, named_scale


def bars(chart: Chart) -> Html:
    groups: dict[float | str, list[tuple[int, Point]]] = {}
    for index, series in enumerate(chart.series):
        for point in series.points:
            groups.setdefault(point.x, []).append((index, point))
    x, y = named_scale(chart.x, list(groups)), y_scale(chart)
    limits = [marker for marker in chart.markers if marker.axis == "y"]
    rules = join(
        tag("line.limit", x1=f"{y.at(limit.value)}%", x2=f"{y.at(limit.value)}%", y2="100%") for limit in limits
    )

    def rows() -> Iterator[Html]:
        for name, points in groups.items():
            for position, (index, point) in enumerate(points):
                yield tag(
                    "div.bar" if position else "div.bar.first",
                    tag("span", None if position else tag("bdi", x.text(name))),
                    tag(f"svg.{colour(index)}", _bar(point, y), rules),
                    tag("span.n", y.text(point.y)),
                    title=tooltip(point, x, y, chart.series[index].name),
                )

    ends = tag("div.ends", tag("span", y.ticks[0][1]), tag("span", chart.y.label), tag("span", y.ticks[-1][1]))
    keys = (tag("p.note.key", f"{limit.label} ({y.text(limit.value)})") for limit in limits)
    return join(tag("div.bars", rows(), ends), keys)


def _bar(point: Point, y: Scale) -> Iterator[Html]:
    base, end = y.at(0), y.at(point.y) if is_number(point.y) else y.at(0)
    extent = {"x": f"{min(base, end)}%", "width": f"{abs(end - base):.2f}%"}
    yield tag("rect.loss" if end < base else "rect", y="15%", height="70%", rx=2, **extent)
    if is_number(point.low) and is_number(point.high):
        low, high = f"{y.at(point.low)}%", f"{y.at(point.high)}%"
        yield tag("line.whisker", x1=low, x2=high, y1="50%", y2="50%")
        yield from (tag("line.whisker", x1=edge, x2=edge, y1="30%", y2="70%") for edge in (low, high))


def strip(chart: Chart, all_points: Sequence[Sequence[Point]]) -> Html:
    """Draws a row for each series. The axis is made from `all_points`, so that thinning moves no point."""
    x = named_scale(chart.x, [point.x for points in all_points for point in points if point.x == point.x])
    y = y_scale(chart)
    darkest = max((point.y for series in chart.series for point in series.points if is_number(point.y)), default=0)
    # At least a hairline, so that one bad page in a million is still seen.
    width = max(100 / len(x.slots), 0.25)

    def cells(points: Sequence[Point]) -> Iterator[Html]:
        for point in points:
            if is_number(point.y) and point.y > 0:
                left = min(100 - width, max(0, x.at(point.x) - width / 2))
                shade = round(0.2 + 0.8 * point.y / darkest, 2)
                tip = tag("title", tooltip(point, x, y))
                yield tag("rect", tip, x=f"{left:.2f}%", width=f"{width:.2f}%", height="100%", opacity=shade)

    def row(series: Series) -> Html:
        name = tag("p.axis", series.name) if len(chart.series) > 1 else None
        return join(name, tag("div.strip", tag("svg", cells(series.points), role="img")))

    key = f"the darkest is {y.text(darkest)}" if darkest > 0 else "none"
    labels = filter(None, [chart.x.label, f"{chart.y.label or 'shading'}: {key}"])
    starts = [x.slots[name] for name, _ in x.ticks]
    spans = [end - start for start, end in pairwise([*starts, len(x.slots)])]
    ticks = (tag("span", x.text(name), style=f"flex:{span}") for (name, _), span in zip(x.ticks, spans, strict=True))
    return join(map(row, chart.series), tag("div.ticks", ticks), tag("p.axis.x", " · ".join(labels)))
