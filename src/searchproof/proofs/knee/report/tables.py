"""A run's tables and charts."""

import math
from collections.abc import Callable

from searchproof.config.knee import KneeSettings
from searchproof.core.evidence import Axis, Cell, Chart, Marker, Point, Series, Table
from searchproof.proofs.knee.ramp.records import KneeRun, Ramp
from searchproof.proofs.knee.ramp.search import Knee
from searchproof.proofs.knee.ramp.stage import Stage, outcome, rate, share

_OPEN_LOOP = "Open loop: latency runs from when a request was due. Late is the generator's own p99 lateness."


def tables(run: KneeRun) -> list[Table]:
    ramps = [ramp for ramp in run.ramps if ramp.trials]
    if not ramps:
        return []
    if len(ramps) == 1:
        return [_stages(ramps[0], run.measure, detail=False), _more(ramps, run.measure)]
    each = [_stages(ramp, run.measure, detail=ramp is not run.best) for ramp in ramps]
    return [_efforts(ramps, run), *each, _more(ramps, run.measure)]


def charts(run: KneeRun, settings: KneeSettings) -> list[Chart]:
    best = run.best
    if not best.trials:
        return []
    load = Axis("offered load, qps", "log")
    knee = [Marker("x", best.knee.qps, f"knee, {_knee_rate(best.knee)} qps")] if best.knee.qps else []
    limit = Marker("y", settings.max_p99_ms, f"limit, {settings.max_p99_ms:g} ms")
    floor = Marker("y", settings.min_recall, f"floor, {settings.min_recall:g}")

    def recall(stage: Stage) -> Point:
        return Point(stage.qps, stage.recall, stage.recall_interval.low, stage.recall_interval.high)

    p99s = _against_load(run, "p99", lambda stage: Point(stage.qps, stage.p99_ms))
    recalls = _against_load(run, run.measure, recall)
    return [
        Chart("p99 against load", "lines", p99s, load, Axis("p99, ms", "log"), [limit, *knee]),
        Chart(f"{run.measure} against load", "lines", recalls, load, Axis(run.measure), [floor, *knee]),
        _over_time(best, limit),
    ]


def _against_load(run: KneeRun, name: str, point: Callable[[Stage], Point]) -> list[Series]:
    return [
        Series(_effort(ramp) or name, [point(stage) for stage in sorted(ramp.stages, key=lambda stage: stage.qps)])
        for ramp in run.ramps
        if ramp.trials
    ]


def _over_time(ramp: Ramp, limit: Marker) -> Chart:
    slowest, median, markers, start = [], [], [limit], 0.0
    for trial in ramp.trials:
        if trial.stage is ramp.knee.at or trial.stage is ramp.knee.limit:
            markers.append(Marker("x", round(start, 3), f"{rate(trial.stage.qps)} qps"))
        for moment in trial.moments:
            slowest.append(Point(round(start + moment.at_s, 3), _on_scale(moment.max_ms)))
            median.append(Point(round(start + moment.at_s, 3), _on_scale(moment.p50_ms)))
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
    rows: list[list[Cell]] = [
        [rate(stage.qps), *[None] * 8, "inconclusive: worker lost"]
        if stage.worker_lost
        else [
            rate(stage.qps),
            rate(stage.achieved_qps),
            stage.requests,
            stage.errors,
            *map(_ms, (stage.p50_ms, stage.p99_ms, stage.max_ms)),
            share(stage.recall),
            _ms(stage.lateness_p99_ms),
            outcome(stage),
        ]
        for stage in ramp.attempts
    ]
    columns = ["qps", "achieved", "requests", "errors", "p50 ms", "p99 ms", "max ms", measure, "late ms", "verdict"]
    return Table(f"Stages {_effort(ramp)}".strip(), columns, rows, _OPEN_LOOP, detail=detail)


def _more(ramps: list[Ramp], measure: str) -> Table:
    rows: list[list[Cell]] = [
        [
            f"{rate(stage.qps)} qps {_effort(ramp)}".strip(),
            _ms(stage.p90_ms),
            _ms(stage.p999_ms),
            stage.recall_interval.shown(share),
            stage.recall_interval.n,
            ", ".join(f"{each.query} ({each.recall:.2f})" for each in stage.worst_queries),
            ", ".join(f"{times:,} {kind}" for kind, times in stage.errors_by_kind.items()),
        ]
        for ramp in ramps
        for stage in ramp.stages
    ]
    columns = ["stage", "p90 ms", "p99.9 ms", f"{measure}, 95% interval", "queries", "worst queries", "errors"]
    return Table("Each stage in more detail", columns, rows, detail=True)


def _efforts(ramps: list[Ramp], run: KneeRun) -> Table:
    rows: list[list[Cell]] = []
    for ramp in ramps:
        knee = ramp.knee
        stage = knee.at or ramp.stages[0]
        best = "best" if knee.at and ramp is run.best else ""
        rows.append(
            [str(ramp.ef_search), _knee_rate(knee), _ms(stage.p99_ms), share(stage.recall), knee.limited_by, best]
        )
    return Table(
        "The knee for each ef_search", ["ef_search", "knee, qps", "p99 ms", run.measure, "limited by", ""], rows
    )


def _effort(ramp: Ramp) -> str:
    return f"at ef_search {ramp.ef_search}" if ramp.ef_search else ""


def _knee_rate(knee: Knee) -> str:
    return "none" if knee.qps is None else "at least " * knee.at_least + rate(knee.qps)


def _ms(value: float | None) -> str:
    return "∞" if value is None else f"{value:,.1f}"


def _on_scale(value: float) -> float | None:
    return round(value, 3) if math.isfinite(value) else None
