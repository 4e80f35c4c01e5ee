"""`searchproof trend`: each tracked figure over time, and the run at which a lasting drop began."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from searchproof.config.general import TrendSettings
from searchproof.core.errors import InputError
from searchproof.core.evidence import Axis, Cell, Chart, Column, Estimate, Figure, Marker, Point, Series, Table
from searchproof.core.report import Finding, Report, Verdict
from searchproof.core.wording import count, listed
from searchproof.render.format import cell_text
from searchproof.tools.trend.drops import Drop, lasting_drop
from searchproof.tools.trend.history import TrackedRun, read_history

_BLOCKS = "▁▂▃▄▅▆▇█"
_PLAIN_NAMES = {
    "pass_at_1": "found first",
    "pass_at_3": "found in the top three",
    "knee_qps": "queries a second at the knee",
    "p99_ms": "p99 latency",
    "freshness_p99_ms": "p99 time until a write shows",
    "changed": "changed records",
    "empty": "searches with no hits",
    "newly_empty": "searches that lost all hits",
    "top_changed": "searches with a new top hit",
    "rbo": "rank-biased overlap",
}
_SPARK_RUNS, _LISTED_RUNS = 30, 20


@dataclass(frozen=True)
class _Runs:
    """The runs of one proof, oldest first. A run's number is its place here, from 1."""

    name: str
    entries: list[TrackedRun]

    @property
    def figures(self) -> list[str]:
        return list(dict.fromkeys(name for entry in self.entries for name in entry.figures))

    def changes(self, number: int) -> list[str]:
        """Returns what differs between this run and the one before it."""
        return self.entries[number - 1].changes_since(self.entries[number - 2]) if number > 1 else []

    @cached_property
    def routine_changes(self) -> dict[str, int]:
        """What changes at most runs, and at how many. Such a change explains no drop, and is not marked."""
        times = Counter(name for number in range(1, len(self.entries) + 1) for name in self.changes(number))
        return {name: runs for name, runs in times.items() if runs > max(3, len(self.entries) / 2)}

    def notable_changes(self, number: int) -> list[str]:
        return [name for name in self.changes(number) if name not in self.routine_changes]


@dataclass(frozen=True)
class _Trend:
    """One figure of those runs. An inconclusive run is left out, since an outage is no drop."""

    runs: _Runs
    figure: str

    @cached_property
    def points(self) -> dict[int, Figure]:
        return {
            number: entry.figures[self.figure]
            for number, entry in enumerate(self.runs.entries, 1)
            if self.figure in entry.figures and entry.verdict is not Verdict.INCONCLUSIVE
        }

    @property
    def name(self) -> str:
        return f"{self.runs.name} {self.figure}"

    @property
    def label(self) -> str:
        """Its `name`, for people."""
        return f'"{_plain(self.figure)}" of {self.runs.name}'

    @property
    def last(self) -> Figure:
        return self.points[max(self.points)]

    @cached_property
    def drop(self) -> Drop | None:
        """Its `began` is the number of a run, and its values are the figure's own."""
        sign = 1 if self.last.better == "higher" else -1
        found = lasting_drop([sign * point.value for point in self.points.values()])
        if found is None:
            return None
        return Drop(list(self.points)[found.began], sign * found.before + 0.0, sign * found.now + 0.0, found.is_gradual)

    def text(self, value: float) -> str:
        return cell_text(value, self.last.unit, decimals=0)


def trend(settings: TrendSettings) -> Report:
    if settings.track is None:
        raise InputError(
            "no file was named.", "Name the one that --track wrote, as in: searchproof trend history.jsonl"
        )
    entries, damaged = read_history(settings.track)
    all_runs = list(_by_proof(entries))
    trends = [_Trend(runs, name) for runs in all_runs for name in runs.figures]
    trends = [one for one in trends if one.points]
    findings = [_drop_finding(one, one.drop) for one in trends if one.drop]
    dropped = listed((one.label for one in trends if one.drop), 3)
    if damaged:
        message = f"Left out {count(len(damaged), 'line')} that cannot be read: {listed(damaged)}."
        findings.append(Finding("damaged", message, data={"lines": damaged}))
    span = f"{count(max(len(runs.entries) for runs in all_runs), 'run')} from {_day(entries[0])} to {_day(entries[-1])}"
    return Report(
        proof="trend",
        target=str(settings.track),
        verdict=Verdict.PASS,
        headline=f"A lasting drop in {dropped}, over {span}" if dropped else f"{span}; no lasting drop",
        alert="lasting drop" if dropped else "",
        metrics={"runs": len(entries), "figures": {one.name: _metrics(one) for one in trends}},
        findings=findings,
        tables=[
            _overview(trends),
            *(table for runs in all_runs for table in _run_tables(runs, alone=len(all_runs) == 1)),
        ],
        charts=list(map(_chart, trends)),
        ungated=True,
    )


def _by_proof(entries: Sequence[TrackedRun]) -> Iterator[_Runs]:
    """A target that takes over from another continues its series. Targets that take turns get one each."""
    by_proof = defaultdict[str, list[TrackedRun]](list)
    for entry in entries:
        by_proof[entry.proof].append(entry)
    for proof, runs in by_proof.items():
        turns = [target for target, _ in groupby(entry.target for entry in runs)]
        if len(set(turns)) == len(turns):
            yield _Runs(proof, runs)
        else:
            for target in dict.fromkeys(turns):
                yield _Runs(f"{proof} on {target}", [entry for entry in runs if entry.target == target])


def _drop_finding(one: _Trend, drop: Drop) -> Finding:
    entry, changes = one.runs.entries[drop.began - 1], one.runs.notable_changes(drop.began)
    commit = f", commit {entry.commit[:8]}" if entry.commit else ""
    how = "declined" if drop.is_gradual else "dropped"
    how = how if one.last.better == "higher" else "worsened"
    message = (
        f"{one.label} has {how} from {one.text(drop.before)} to {one.text(drop.now)}. "
        f"That began at {'about ' if drop.is_gradual else ''}run {drop.began} ({_day(entry)}{commit})."
    )
    if changes:
        message += f" The {' and the '.join(changes)} changed at that run."
    data = {"proof": entry.proof, "figure": one.figure, "run": drop.began, "date": entry.date, "commit": entry.commit}
    return Finding("lasting-drop", message, data=data | {"before": drop.before, "now": drop.now, "changed": changes})


def _metrics(one: _Trend) -> dict[str, Any]:
    return {
        "runs": list(one.points),
        "values": [point.value for point in one.points.values()],
        "drop_began": one.drop.began if one.drop else None,
    }


def _overview(trends: Sequence[_Trend]) -> Table:
    rows: list[list[Cell]] = []
    for one in trends:
        values = [point.value for point in one.points.values()]
        began = f"run {one.drop.began}" if one.drop else None
        rows.append([one.label, one.text(values[0]), _sparkline(values[-_SPARK_RUNS:]), one.text(values[-1]), began])
    return Table("Figures", ["figure", Column("first"), "latest runs", Column("last"), "drop began"], rows)


def _sparkline(values: Sequence[float]) -> str:
    low, spread = min(values), max(values) - min(values)
    return "".join(_BLOCKS[round(7 * (value - low) / spread) if spread else 3] for value in values)


def _run_tables(runs: _Runs, *, alone: bool) -> Iterator[Table]:
    """The runs of a single proof are printed too. With several, they are only on the page."""
    units = {name: figure.unit for entry in runs.entries for name, figure in entry.figures.items()}
    rows: list[list[Cell]] = []
    for number, entry in enumerate(runs.entries, 1):
        cells = [_cell(entry.figures.get(name)) for name in units]
        changed = ", ".join(runs.changes(number))
        rows.append([number, _day(entry), (entry.commit or "")[:8], str(entry.verdict), *cells, changed])
    columns: list[str | Column] = [
        "run",
        "date",
        "commit",
        "verdict",
        *map(Column, map(_plain, units), units.values()),
        "changed",
    ]
    if alone:
        yield Table("The latest runs", columns, rows[-_LISTED_RUNS:], left_out=max(0, len(rows) - _LISTED_RUNS))
    if not alone or len(rows) > _LISTED_RUNS:
        yield Table(f"Runs of {runs.name}", columns, rows[::-1], detail=True)


def _cell(figure: Figure | None) -> Cell:
    if figure is None:
        return None
    return Estimate(figure.value, figure.interval) if figure.interval else figure.value


def _chart(one: _Trend) -> Chart:
    points = [
        Point(number, point.value, *((point.interval.low, point.interval.high) if point.interval else ()))
        for number, point in one.points.items()
    ]
    numbers = range(1, len(one.runs.entries) + 1)
    markers = [
        Marker("x", number, f"{name} changed") for number in numbers for name in one.runs.notable_changes(number)
    ]
    if one.drop:
        markers.append(Marker("x", one.drop.began, "drop began"))
    note = f"From {_day(one.runs.entries[0])} to {_day(one.runs.entries[-1])}."
    note += "".join(
        f" The {name} changed at {runs:,} of these runs." for name, runs in one.runs.routine_changes.items()
    )
    y = Axis(_plain(one.figure), "share" if one.last.unit == "share" else "linear")
    return Chart(one.label, "lines", [Series(_plain(one.figure), points)], Axis("run"), y, markers, note)


def _plain(figure: str) -> str:
    return _PLAIN_NAMES.get(figure, figure)


def _day(entry: TrackedRun) -> str:
    return entry.date[:10]
