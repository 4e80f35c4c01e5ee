"""What report.html costs a run, and how large it gets.

Each time is CPU time in a fresh process, imports included, since every run pays for those. The peer is matplotlib
drawing the same charts and nothing else; it is measured if it is installed.
"""

import importlib.util
import io
import subprocess
import sys
import time

from searchproof.core.evidence import Chart, Comparison, Point, Ranked, Ranking, Series, Table
from searchproof.core.report import Finding, Report, Verdict

TEXT = "The words of a row, about as long as a verse or the title of a product, number {}"


def report_of(cases: int) -> Report:
    """A run in which this many cases went wrong, with nothing capped beforehand."""
    ids = [f"row{n}" for n in range(cases)]
    hits = [Ranked(item, TEXT.format(item)) for item in ids[:10]]
    points = [Point(n, n * 7919 % 101 / 100) for n in range(cases)]
    return Report(
        proof="benchmark",
        target="none",
        verdict=Verdict.FAIL,
        headline=f"{cases:,} cases",
        findings=[Finding("lost", "Every row is lost.", ids)],
        tables=[Table("Misses", ["id", "typed", "rank"], [[item, TEXT.format(item), 4] for item in ids], detail=True)],
        charts=[Chart(kind, kind, [Series("misses", points)]) for kind in ("lines", "strip")],
        comparisons=[Comparison(item, [Ranking("before", hits), Ranking("after", hits[::-1])]) for item in ids[::20]],
    )


def ours(report: Report) -> int:
    from searchproof.render.html.page import page_html

    return len(page_html(report).encode())


def peer(report: Report) -> int:
    from matplotlib.figure import Figure

    svg = io.BytesIO()
    for chart in report.charts:
        figure, points = Figure(), chart.series[0].points
        figure.subplots().plot([point.x for point in points], [point.y for point in points])
        figure.savefig(svg, format="svg")
    return svg.tell()


def measure(who: str, cases: int, repeats: int) -> tuple[float, int]:
    outputs = [subprocess.check_output([sys.executable, __file__, who, str(cases)]).split() for _ in range(repeats)]
    return min((float(seconds), int(size)) for seconds, size in outputs)


def main() -> None:
    for cases, repeats in ((100, 5), (2_000, 5), (1_000_000, 1)):
        seconds, size = measure("ours", cases, repeats)
        line = f"{cases:>9,} cases: {seconds * 1000:6.0f} ms, {size / 1e6:.2f} MB (target: under 5 MB)"
        if repeats > 1 and importlib.util.find_spec("matplotlib"):
            line += f"; matplotlib takes {measure('peer', cases, 3)[0] / seconds:.0f} times as long"
        print(line)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        given = report_of(int(sys.argv[2]))
        start = time.process_time()
        size = {"ours": ours, "peer": peer}[sys.argv[1]](given)
        print(time.process_time() - start, size)
