"""Reports for the renderers' tests: one with every kind of part, and one made of a single text."""

import math

from searchproof.core.evidence import (
    Axis,
    Chart,
    Column,
    Comparison,
    Estimate,
    Interval,
    Marker,
    Point,
    Ranked,
    Ranking,
    Series,
    Table,
)
from searchproof.core.report import Finding, Gate, Report, Verdict

ARABIC, GURMUKHI, CHINESE = "بِسْمِ ٱللَّهِ ٱلرَّحْمَٰنِ ٱلرَّحِيمِ", "ਸੋਚੈ ਸੋਚਿ ਨ ਹੋਵਈ ਜੇ ਸੋਚੀ ਲਖ ਵਾਰ ॥", "床前明月光，疑是地上霜。"

HOSTILE = [
    "<script>alert(1)</script><img src=x onerror=alert(2)>",
    "\"><svg onload=alert(3)>'</title></style></td>]]><!-- &amp; &#0;",
    "**bold** _it_ `code` ``` [link](http://example.org/a_b) ![i](x) | a | ~~no~~ \\ \\|",
    "# @someone #12 :smile: $x^2$ www.example.org me@example.org",
    "1. first\n\n    code\n- [ ] task\n===",
    "[bold red]rich[/] [link=x]y[/link] [/nothing]",
    "\x1b[2J\x1b]0;title\x07\r\x00\x9b\u202e\ufffe\udcff",
    "=HYPERLINK(A1) {query} ${HOME} {{ 7*7 }} %s",
]


def report(verdict=Verdict.PASS, **parts):
    return Report(**{"proof": "proof", "target": "target", "verdict": verdict, "headline": "headline"} | parts)


def ranking(name, ids):
    return Ranking(name, [Ranked(item, f"The text of {item}", good=item == "a") for item in ids])


def full_report():
    rates = [200, 400, 800, 1600, 3200]
    p99 = [Point(*point) for point in zip(rates, [2.1, 2.6, 7.9, 310.0, None], strict=True)]
    misses = [[f"row{n}", f"query {n}", f"wanted {n}", n % 7 or None] for n in range(300)]
    misses += [["ar", ARABIC, ARABIC, 4], ["pa", GURMUKHI, GURMUKHI, 5], ["zh", CHINESE, CHINESE, 6]]
    return Report(
        proof="recall.roundtrip",
        target="staging",
        verdict=Verdict.FAIL,
        headline="97.0% come first, of 10,000 rows",
        gates=[
            Gate("min_pass_at_1", Verdict.PASS, "pass@1 is 97.0%; the floor is 95%", 0.97, 0.95),
            Gate("min_pass_at_3", Verdict.FAIL, "pass@3 is 97.5%; the floor is 99%", 0.975, 0.99),
        ],
        metrics={"cases": 10_000, "pass_at_1": 0.97, "p99_ms": math.inf},
        intervals={"pass_at_1": Interval(0.966, 0.973, 10_000)},
        findings=[
            Finding("never-found", "250 rows of sections 40 to 44 are never found.", ["a7", "a8"], [ARABIC, CHINESE]),
            Finding("outranked", "50 rows lose to a longer one.", ["b1"], [GURMUKHI]),
        ],
        tables=[
            Table(
                "By length",
                ["words", "cases", Column("pass@1", "share"), "mean rank"],
                [["short", 900, 0.912, 1.5], ["long", 9100, 1.0, 1.25]],
                note="Lengths are in words.",
                left_out=3,
            ),
            Table("Misses", ["id", "typed", "wanted", "rank"], misses, detail=True),
        ],
        charts=[
            Chart(
                "Pass rate",
                "bars",
                [Series("pass@1", [Point("short", 0.912, 0.89, 0.93), Point(ARABIC, 1.0, 0.99, 1.0)])],
                y=Axis("pass@1", "share"),
                markers=[Marker("y", 0.95, "floor")],
            ),
            Chart(
                "p99 against load",
                "lines",
                [Series("p99", p99)],
                Axis("requests a second", "log"),
                Axis("ms", "log"),
                [Marker("y", 50, "limit 50 ms"), Marker("x", 800, "knee")],
            ),
            Chart(
                "Quality against cost",
                "scatter",
                [Series("cheap", [Point(0.001, 0.6, 0.5, 0.7)]), Series("dear", [Point(0.008, 0.8, 0.72, 0.86)])],
                Axis("cost"),
                Axis("score"),
            ),
            Chart("Gain by query", "bars", [Series("gain", [Point(f"q{n}", (60 - n) ** 3 / 4e5) for n in range(100)])]),
            Chart(
                "Where the misses lie",
                "strip",
                [Series("misses", [Point(str(n), float(40 <= n <= 44)) for n in range(1, 151)])],
                Axis("section"),
                Axis("share missed", "share"),
            ),
        ],
        comparisons=[
            Comparison("red shoes", [ranking("before", "abcde"), ranking("after", "cabfe")], "One hit is gone."),
            Comparison(ARABIC, [ranking("one", "abc"), ranking("two", "ba"), ranking("three", "")]),
        ],
        provenance={"date": "2026-01-02T03:04:05+00:00", "seed": 0, "out": "results"},
    )


def typed_table():
    """A table with every unit and every kind of cell, and intervals both with a unit and without."""
    interval = Interval(0.25, 0.75, 40)
    units = ["number", "score", "difference", "share", "p", "ms", "rate", "money"]
    rows = [
        ["floats", *[0.5] * len(units), interval, 1.5],
        ["intervals", *[interval] * len(units), Estimate(0.5, interval), math.inf],
        ["estimates", *[Estimate(0.5, interval)] * len(units), None, 2.25],
        ["others", 1200, 3, None, math.nan, None, math.inf, "none", 0],
    ]
    return Table("Typed", ["row", *(Column(unit, unit) for unit in units), "interval", "plain"], rows)


def demo_report():
    sound = report(proof="run", target="sound", reports=[report(proof="recall.casual", target="sound", ungated=True)])
    outage = report(Verdict.INCONCLUSIVE, proof="knee", target="broken", headline="Nothing answered")
    broken = report(Verdict.FAIL, proof="run", target="broken", reports=[full_report(), outage])
    return report(proof="demo", headline="The broken engine was caught", reports=[sound, broken])


def report_of(text):
    """A report that has `text` in every place where one can stand."""
    points = [Point(text, 1.0, 0.5, 1.5)]
    marks = [Marker("x", 0, text), Marker("y", 1, text)]
    kinds = ("bars", "lines", "scatter", "strip")
    parts = {
        "proof": text,
        "target": text,
        "headline": text,
        "gates": [Gate(text, Verdict.FAIL, text)],
        "findings": [Finding(text, text, [text], [text])],
        "tables": [
            Table(text, [text, text], [[text, text], ["a", "b"]], text, detail=detail) for detail in (False, True)
        ],
        "charts": [
            Chart(text, kind, [Series(text, points)] * 2, Axis(text), Axis(text), marks, text) for kind in kinds
        ],
        "comparisons": [Comparison(text, [Ranking(text, [Ranked(text, text)])] * 2, text)],
        "metrics": {text: text},
        "provenance": {text: text, "nested": [text], "out": text},
    }
    return report(Verdict.FAIL, **parts, reports=[report(verdict, **parts) for verdict in Verdict])
