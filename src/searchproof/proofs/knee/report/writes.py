"""What a report says about the writes: their gate, findings, table and charts."""

from collections.abc import Iterable, Sequence

from searchproof.core.evidence import Axis, Cell, Chart, Column, Marker, Point, Series, Table
from searchproof.core.report import Finding, Gate, Verdict
from searchproof.core.wording import count, listed, percent, rate
from searchproof.proofs.knee.ramp.records import KneeRun, Ramp, Trial
from searchproof.proofs.knee.ramp.stage import Stage, ms
from searchproof.proofs.knee.writes.figures import StageWrites
from searchproof.proofs.knee.writes.history import Write


def writes_gate(run: KneeRun) -> list[Gate]:
    """Fails a target that loses a write or a delete, at whatever rate: no knee makes up for that."""
    written = _writes_of(run)
    lost, undeleted = _lost(written), _undeleted(written)
    if not lost and not undeleted:
        return []
    message = f"{count(len(lost), 'write')} and {count(len(undeleted), 'delete')} were acknowledged, and then lost"
    gate = Gate("writes", Verdict.FAIL, message, len(lost) + len(undeleted), 0)
    return [gate.naming("lost-writes", "deleted-returned")]


def lost_data(run: KneeRun) -> list[Finding]:
    """Returns the findings about writes that never showed, in any stage."""
    written = _writes_of(run)
    total = sum(write.kind != "delete" for stage in written for write in stage.writes)
    findings = []
    if lost := _lost(written):
        message = (
            f"Of {total:,} inserts and replacements, {len(lost):,} were acknowledged and never showed, even at rest: "
            f"{listed(_ids(lost))}."
        )
        findings.append(Finding("lost-writes", message, _ids(lost), data={"lost": len(lost), "writes": total}))
    if undeleted := _undeleted(written):
        message = (
            f"{count(len(undeleted), 'deleted item')} never left the answers, or came back: {listed(_ids(undeleted))}."
        )
        findings.append(Finding("deleted-returned", message, _ids(undeleted), data={"items": len(undeleted)}))
    return findings


def unreachable(run: KneeRun) -> list[Finding]:
    writes = [write for stage in _writes_of(run) for write in stage.unreachable]
    if not writes:
        return []
    message = (
        f"{count(len(writes), 'new item')} could not be found by a search for its own vector. They are not counted as "
        "lost: the target holds them, and misses its older items about as often."
    )
    return [Finding("unreachable", message, _ids(writes), data={"items": len(writes)})]


def explain_writes(trial: Trial) -> list[Finding] | None:
    """Returns why the writes limited a stage, or None if they did not. `lost_data` has those that never showed."""
    stage, written = trial.stage, trial.writes
    if written is None or written.limit != stage.limited_by or stage.filter_violations:
        return None
    at = f"At {rate(stage.qps)} qps and {rate(written.qps)} writes a second"
    data = {"qps": stage.qps, "write_qps": written.qps, "writes": stage.writes}
    if stage.limited_by == "errors":
        message = f"{at}, {percent(stage.write_errors / stage.writes)} of the writes failed."
        examples = list(dict.fromkeys(str(write.error) for write in written.failed))[:3]
        return [Finding("write-errors", message, _ids(written.failed), examples, data | {"errors": stage.write_errors})]
    if stage.limited_by in ("backlog", "generator"):
        message = f"{at}, the writes fell behind their schedule, and their p99 was {ms(stage.write_p99_ms)}."
        if stage.limited_by == "generator":
            message += f" {count(written.connections, 'connection')} cannot carry them, so lower --write-qps."
        return [Finding("write-backlog", message, data=data | {"write_p99_ms": stage.write_p99_ms})]
    if not written.late:
        return []
    kind, what = ("late-deletes", "deletes") if stage.limited_by == "violations" else ("late-writes", "writes")
    message = (
        f"{at}, {len(written.late):,} {what} took longer than {ms(1000 * written.limit_s)} to show. Of all "
        f"{stage.writes:,} writes, half showed within {ms(stage.freshness_p50_ms)}, and 99% within "
        f"{ms(stage.freshness_p99_ms)}."
    )
    data |= {"late": len(written.late), "max_freshness_ms": 1000 * written.limit_s}
    return [Finding(kind, message, _ids(written.late), data=data)]


def writes_table(ramps: Sequence[Ramp], measure: str) -> Table:
    has_ef_search = any(ramp.ef_search for ramp in ramps)
    columns: list[str | Column] = [
        *["ef_search"] * has_ef_search,
        Column("qps", "rate"),
        "writes",
        "failed",
        Column("write p99 ms", "ms"),
        Column("visible p50 ms", "ms"),
        Column("visible p99 ms", "ms"),
        "late",
        "lost",
        "deleted returned",
        Column("turnover", "share"),
        Column(measure, "score"),
    ]
    rows: list[list[Cell]] = [
        [
            *[ramp.ef_search] * has_ef_search,
            stage.qps,
            stage.writes,
            stage.write_errors,
            stage.write_p99_ms,
            stage.freshness_p50_ms,
            stage.freshness_p99_ms,
            stage.late_writes,
            stage.lost_writes,
            stage.deleted_returned,
            stage.turnover,
            stage.recall,
        ]
        for ramp in ramps
        for stage in ramp.stages
        if stage.writes
    ]
    note = (
        "Visible runs from a write's acknowledgement. Turnover is the share of the first items that are gone by then."
    )
    return Table("Writes", columns, rows, note)


def writes_charts(stages: Sequence[Stage], measure: str, floor: Marker, max_freshness_ms: float) -> list[Chart]:
    by_load = sorted((stage for stage in stages if stage.freshness_p99_ms), key=lambda stage: stage.qps)
    visible = [
        Series("p99", [Point(stage.qps, stage.freshness_p99_ms) for stage in by_load]),
        Series("median", [Point(stage.qps, stage.freshness_p50_ms) for stage in by_load]),
    ]
    limit = Marker("y", max_freshness_ms, f"limit, {max_freshness_ms:g} ms")
    recall = [
        Point(stage.turnover, stage.recall, stage.recall_interval.low, stage.recall_interval.high) for stage in stages
    ]
    return [
        Chart(
            "Time until a write is visible",
            "lines",
            visible,
            Axis("offered load, qps", "log"),
            Axis("ms", "log"),
            [limit],
        ),
        Chart(
            f"{measure} against turnover",
            "lines",
            [Series(measure, recall)],
            Axis("first items replaced or deleted", "share"),
            Axis(measure),
            [floor],
            "A point for each stage, so the load differs between them too.",
        ),
    ]


def _writes_of(run: KneeRun) -> list[StageWrites]:
    return [trial.writes for ramp in run.ramps for trial in ramp.trials if trial.writes]


def _lost(written: Iterable[StageWrites]) -> list[Write]:
    return [write for stage in written for write in stage.lost]


def _undeleted(written: Iterable[StageWrites]) -> list[Write]:
    return list(dict.fromkeys(write for stage in written for write in stage.returned if write.fate))


def _ids(writes: Iterable[Write]) -> list[str]:
    return list(dict.fromkeys(str(write.item) for write in writes))
