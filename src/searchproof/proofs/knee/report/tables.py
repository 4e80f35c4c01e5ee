"""A run's tables and charts."""

import math
from collections.abc import Callable

from searchproof.config.knee import KneeSettings
from searchproof.core.evidence import Axis, Cell, Chart, Column, Marker, Point, Series, Table
from searchproof.core.wording import rate
from searchproof.proofs.knee.ramp.records import KneeRun, Ramp
from searchproof.proofs.knee.ramp.search import Knee
from searchproof.proofs.knee.ramp.stage import Stage, outcome
from searchproof.proofs.knee.report.writes import writes_charts, writes_table

_OPEN_LOOP = "Open loop: latency runs from when a request was due. Late is the generator's own p99 lateness."


def tables(run: KneeRun) -> list[Table]:
    ramps = [ramp for ramp in run.ramps if ramp.trials]
    if not ramps:
        return []
    has_writes = any(stage.writes for ramp in ramps for stage in ramp.stages)
    writes = [writes_table(ramps, run.measure)] if has_writes else []
    if len(ramps) == 1:
        return [_stages(ramps[0], run.measure, detail=False), *writes, _stage_details(ramps, run.measure)]
    stage_tables = [_stages(ramp, run.measure, detail=ramp is not run.best) for ramp in ramps]
    return [_knee_by_ef(ramps, run), *stage_tables, *writes, _stage_details(ramps, run.measure)]


def charts(run: KneeRun, settings: KneeSettings) -> list[Chart]:
    best = run.best
    if not best.trials:
        return []
    load = Axis("offered load, qps", "log")
    knee = [Marker("x", best.knee.qps, f"knee, {knee_rate(best.knee)} qps")] if best.knee.qps else []
    limit = Marker("y", settings.max_p99_ms, f"limit, {settings.max_p99_ms:g} ms")
    floor = Marker("y", settings.min_recall, f"floor, {settings.min_recall:g}")

    def recall(stage: Stage) -> Point:
        return Point(stage.qps, stage.recall, stage.recall_interval.low, stage.recall_interval.high)

    p99s = _against_load(run, "p99", lambda stage: Point(stage.qps, stage.p99_ms, *_p99_interval(stage)))
    recalls = _against_load(run, run.measure, recall)
    return [
        Chart("p99 against load", "lines", p99s, load, Axis("p99, ms", "log"), [limit, *knee]),
        Chart(f"{run.measure} against load", "lines", recalls, load, Axis(run.measure), [floor, *knee]),
        *(writes_charts(best.stages, run.measure, floor, settings.max_freshness_ms) if settings.write_qps else ()),
        _over_time(best, limit),
    ]


def knee_rate(knee: Knee) -> str:
    """Returns the rate of a knee for a sentence or a label, such as `at least 800`."""
    assert knee.qps is not None
    return f"at least {rate(knee.qps)}" if knee.at_least else rate(knee.qps)


def best_in_words(run: KneeRun) -> str:
    """Returns what the best `ef_search` is called. It may not be the best for queries unlike those that were asked."""
    if run.query_source in ("stored", "synthetic"):
        return f"best for {run.query_source} vectors as queries"
    return "best"


def _against_load(run: KneeRun, name: str, point: Callable[[Stage], Point]) -> list[Series]:
    return [
        Series(_ef_label(ramp) or name, [point(stage) for stage in sorted(ramp.stages, key=lambda stage: stage.qps)])
        for ramp in run.ramps
        if ramp.trials
    ]


def _over_time(ramp: Ramp, limit: Marker) -> Chart:
    slowest, median, markers, start = [], [], [limit], 0.0
    for trial in ramp.trials:
        if trial.stage is ramp.knee.at or trial.stage is ramp.knee.limit:
            markers.append(Marker("x", round(start, 3), f"{rate(trial.stage.qps)} qps"))
        for time_slice in trial.time_slices:
            slowest.append(Point(round(start + time_slice.at_s, 3), _finite_or_none(time_slice.max_ms)))
            median.append(Point(round(start + time_slice.at_s, 3), _finite_or_none(time_slice.p50_ms)))
        start += trial.stage.requests / trial.stage.qps
    order = ", ".join(rate(stage.qps) for stage in ramp.stages)
    return Chart(
        "Latency over time",
        "lines",
        [Series("slowest", slowest), Series("median", median)],
        Axis("seconds under load"),
        Axis("latency, ms", "log"),
        markers,
        f"The stages end to end, as they were run: {order} qps.",
    )


def _stages(ramp: Ramp, measure: str, *, detail: bool) -> Table:
    columns: list[str | Column] = [
        Column("qps", "rate"),
        Column("achieved", "rate"),
        "requests",
        "errors",
        Column("p50 ms", "ms"),
        Column("p99 ms", "ms"),
        Column("max ms", "ms"),
        Column(measure, "score"),
        Column("late ms", "ms"),
        "verdict",
    ]

    def row(stage: Stage) -> list[Cell]:
        if stage.worker_lost:
            no_figures = [None] * (len(columns) - 2)
            return [stage.qps, *no_figures, "inconclusive: worker lost"]
        return [
            stage.qps,
            stage.achieved_qps,
            stage.requests,
            stage.errors,
            *map(_or_infinite, (stage.p50_ms, stage.p99_ms, stage.max_ms)),
            stage.recall,
            stage.lateness_p99_ms,
            outcome(stage),
        ]

    title = f"Stages {_ef_label(ramp)}".strip()
    return Table(title, columns, [row(stage) for stage in ramp.attempts], _OPEN_LOOP, detail=detail)


def _stage_details(ramps: list[Ramp], measure: str) -> Table:
    columns: list[str | Column] = [
        Column("qps", "rate"),
        Column("p90 ms", "ms"),
        Column("p99.9 ms", "ms"),
        Column(f"{measure}, 95% interval", "score"),
        "queries",
        "worst queries",
        "errors",
    ]
    has_ef_search = any(ramp.ef_search for ramp in ramps)
    rows = []
    for ramp in ramps:
        for stage in ramp.stages:
            row: list[Cell] = [
                stage.qps,
                _or_infinite(stage.p90_ms),
                _or_infinite(stage.p999_ms),
                stage.recall_interval,
                stage.recall_interval.n,
                ", ".join(f"{worst.query} ({worst.recall:.2f})" for worst in stage.worst_queries),
                ", ".join(f"{times:,} {kind}" for kind, times in stage.errors_by_kind.items()),
            ]
            rows.append([ramp.ef_search, *row] if has_ef_search else row)
    return Table("Each stage in more detail", ["ef_search", *columns] if has_ef_search else columns, rows, detail=True)


def _knee_by_ef(ramps: list[Ramp], run: KneeRun) -> Table:
    columns: list[str | Column] = [
        "ef_search",
        Column("knee, qps", "rate"),
        "at least",
        Column("p99 ms", "ms"),
        Column(run.measure, "score"),
        "limited by",
        "",
    ]
    rows: list[list[Cell]] = []
    for ramp in ramps:
        knee = ramp.knee
        stage = knee.at or ramp.stages[0]
        best = best_in_words(run) if knee.at and ramp is run.best else ""
        if ramp.exact_scan:
            best = "exact scan"
        p99_ms = _or_infinite(stage.p99_ms)
        rows.append([ramp.ef_search, knee.qps or "none", knee.at_least, p99_ms, stage.recall, knee.limited_by, best])
    return Table("The knee for each ef_search", columns, rows)


def _p99_interval(stage: Stage) -> tuple[float | None, float | None]:
    low, high = stage.p99_interval_ms
    return (low, high) if low and high else (None, None)


def _ef_label(ramp: Ramp) -> str:
    return f"at ef_search {ramp.ef_search}" if ramp.ef_search else ""


def _or_infinite(latency_ms: float | None) -> float:
    return math.inf if latency_ms is None else latency_ms


def _finite_or_none(value: float) -> float | None:
    return round(value, 3) if math.isfinite(value) else None
