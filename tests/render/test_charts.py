import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from searchproof.core.evidence import Axis, Chart, Marker, Point, Series
from searchproof.render.html.charts import chart_html
from searchproof.render.html.scales import scale

NUMBERS = st.floats() | st.integers(-5, 5)
AXES = st.builds(Axis, scale=st.sampled_from(["linear", "log", "share"]))
POINTS = st.builds(Point, NUMBERS | st.sampled_from("ab"), *[st.none() | NUMBERS] * 3)
CHARTS = st.builds(
    Chart,
    title=st.just("title"),
    kind=st.sampled_from(["bars", "lines", "scatter", "strip"]),
    series=st.lists(st.builds(Series, st.just("name"), st.lists(POINTS, max_size=4)), max_size=3),
    x=AXES,
    y=AXES,
    markers=st.lists(st.builds(Marker, st.sampled_from("xy"), NUMBERS, st.just("label")), max_size=2),
)


def drawn(kind, points, **rest):
    return ElementTree.fromstring(chart_html(Chart("title", kind, [Series("name", points)], **rest), 1_000_000))


def places(figure, path, attribute):
    return [float(element.get(attribute).rstrip("%")) for element in figure.iterfind(f".//{path}")]


@given(CHARTS)
def test_any_numbers_at_all_draw_inside_the_frame(chart):
    markup = chart_html(chart, 1_000_000)
    assert not re.search(r"\b(nan|inf)\b", markup)
    assert all(
        0 <= float(position) <= 100 for position in re.findall(r'="([^"]*)%"', re.sub(r'title="[^"]*"', "", markup))
    )


@pytest.mark.parametrize(
    ("kind", "values", "labels"),
    [
        ("linear", [3, 970], ["0", "200", "400", "600", "800", "1,000"]),
        ("linear", [-0.3, 0.1], ["-0.3", "-0.2", "-0.1", "0", "0.1"]),
        ("log", [0, 2.1, 40], ["2", "5", "10", "20", "50"]),
        ("log", [0.5, 9_000], ["0.1", "1", "10", "100", "1,000", "10,000"]),
        ("share", [0.991, 1], ["99%", "99.2%", "99.4%", "99.6%", "99.8%", "100%"]),
    ],
)
def test_axes_are_labelled_with_round_numbers(kind, values, labels):
    assert [label for _, label in scale(Axis(scale=kind), values).ticks] == labels


def test_the_knee_and_the_limit_cross_at_their_point_on_log_axes():
    points = [Point(10, 1), Point(100, 10), Point(10_000, 10_000)]
    marks = [Marker("x", 100, "knee"), Marker("y", 10, "limit")]
    figure = drawn("lines", points, x=Axis(scale="log"), y=Axis(scale="log"), markers=marks)
    assert places(figure, "circle", "cx") == [0, 33.33, 100]
    assert places(figure, "circle", "cy") == [100, 75, 0]
    assert places(figure, "line[@class='marker']", "x1") == [33.33]
    assert places(figure, "line[@class='limit']", "y1") == [75]


def test_a_limit_far_above_the_points_is_still_in_the_frame():
    figure = drawn("lines", [Point(1, 1), Point(2, 2)], markers=[Marker("y", 100, "limit")])
    assert places(figure, "circle", "cy") == [99, 98]


def test_bars_start_at_zero_and_carry_their_intervals():
    figure = drawn("bars", [Point("a", 0.9, 0.85, 0.95), Point("b", 1.0)], y=Axis(scale="share"))
    assert places(figure, "rect", "width") == [90, 100]
    assert (places(figure, "line", "x1")[0], places(figure, "line", "x2")[0]) == (85, 95)


def test_a_loss_hangs_below_the_line():
    figure = drawn("bars", [Point(n, 1 if n < 50 else -1) for n in range(100)])
    assert set(places(figure, "rect[@class='loss']", "y")) == {50}
    assert len(figure.findall(".//rect[@class='loss']")) == 50


def test_an_infinite_percentile_is_marked_and_not_dropped():
    assert "▲ is off the scale" in "".join(drawn("lines", [Point(1, 2), Point(2, None)]).itertext())


def test_a_strip_shades_only_where_the_misses_are():
    figure = drawn("strip", [Point(str(n), float(n == 7)) for n in range(10)])
    assert (places(figure, "rect", "x"), places(figure, "rect", "width")) == ([70], [10])


@pytest.mark.parametrize("names", [40, 100])
def test_the_bars_of_one_series_never_hide_anothers(names):
    series = [Series(name, [Point(f"bucket {n}", 1) for n in range(names)]) for name in "ab"]
    figure = ElementTree.fromstring(chart_html(Chart("title", "bars", series), 1_000_000))
    rows, lefts = figure.findall(".//span[@class='n']"), set(places(figure, "rect", "x"))
    assert (len(rows), len(lefts)) == ((80, 1) if names == 40 else (0, 200))


def test_a_miss_among_unprobed_cells_survives_thinning():
    points = [Point(n, {500: 1.0, 501: 0.0}.get(n)) for n in range(10_000)]
    assert len(drawn("strip", points).findall(".//rect")) == 1


def test_a_stage_with_no_recall_is_not_drawn_as_perfect():
    figure = drawn("lines", [Point(1, 0.9), Point(2, None)], y=Axis(scale="share"))
    assert len(places(figure, "circle", "cy")) == 1
    assert "▲" not in "".join(figure.itertext())
