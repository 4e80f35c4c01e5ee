"""With no judgments: how far one live target's answers are from another's. That shows change, not improvement."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from searchproof.config.eval import EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.exhibits import Cell, Table
from searchproof.core.report import Gate, Interrupted, Report, Verdict
from searchproof.core.verdicts import conclude, could_decide, decide, worst
from searchproof.core.wording import count, percent
from searchproof.files.queries import read_queries
from searchproof.proofs.eval import movers
from searchproof.proofs.eval.gates import SLACK, beside
from searchproof.proofs.eval.live import ask_live
from searchproof.proofs.eval.overlap import MOVER_UNDER, Shift, merged, rank_biased_overlap, weighted
from searchproof.proofs.eval.plain import csv_text
from searchproof.proofs.eval.ranking import TOP

_SIDE_BY_SIDE = 100


class Figure(NamedTuple):
    name: str
    label: str
    of: Callable[[Shift], float]
    gate: str | None  # the setting that limits it

    def shown(self, value: float) -> str:
        return f"{value:.4f}" if self.name == "rbo" else percent(value)


FIGURES = (
    Figure("rbo", "rank-biased overlap", lambda shift: shift.rbo, "min_rbo"),
    Figure("top_changed", "share with a changed top hit", lambda shift: shift.top_changed, "max_top_changed"),
    Figure("newly_empty", "share newly empty", lambda shift: shift.newly_empty, "max_newly_empty"),
    Figure("newly_found", "share no longer empty", lambda shift: shift.newly_found, None),
    Figure("movers", f"share with an overlap under {MOVER_UNDER}", lambda shift: shift.is_mover, "max_movers"),
)


def compare_targets(settings: EvalSettings) -> Report:
    if settings.queries is None:
        raise InputError("--against needs queries to ask.", "Give --queries FILE: a query log will do.")
    log = merged(read_queries(settings.queries))
    weights = np.array([query.count for query in log], np.float64)
    if not weights.any():
        raise InputError(f"every count in {settings.queries} is 0.", "Correct the counts, or remove that column.")
    asked = ask_live(settings, log, settings.k or TOP)
    erred = np.array([record.failure is not None for record in asked.records])
    shifts = [
        Shift(query, record.rankings[1], record.rankings[0], rank_biased_overlap(*record.rankings))
        for query, record in zip(log, asked.records, strict=True)
        if not record.failure
    ]
    unknown = float(np.average(erred, weights=weights / weights.max()))
    values, intervals, gates = {}, {}, []
    for figure in FIGURES:
        each = np.zeros(len(log))
        each[~erred] = [figure.of(shift) for shift in shifts]
        values[figure.name], intervals[figure.name] = weighted(each, weights, yes_or_no=figure.name != "rbo")
        if figure.gate and (limit := getattr(settings, figure.gate)) is not None:
            gates.append(_gate(figure, values[figure.name], unknown, limit))
    moved = sorted((each for each in shifts if each.rbo < 1), key=lambda each: (each.rbo - 1) * each.query.count)
    movers_file = movers.write_files(settings.out, shifts, moved, whole=not erred.any())
    # Two targets that find nothing agree, and prove nothing by it.
    blind = asked.interrupted or not any(shift.before or shift.after for shift in shifts)
    verdict = conclude(gates, erred=int(erred.sum()), cases=len(log))
    rows: list[list[Cell]] = [
        [each.label, each.shown(values[each.name]), span.shown(each.shown)]
        for each, span in zip(FIGURES, intervals.values(), strict=True)
    ]
    note = "Weighted by how often each query is asked." if np.ptp(weights) else ""
    report = Report(
        proof="eval",
        target=" against ".join(asked.names),
        verdict=worst([verdict, *[Verdict.INCONCLUSIVE] * blind]),
        headline=movers.headline(values["rbo"], len(moved), len(log), int(erred.sum())),
        gates=gates,
        metrics={"runs": {}, "queries": len(log), "changed": len(moved), **values, "errors": int(erred.sum())},
        intervals=intervals,
        findings=[*asked.findings(), *movers.findings(asked.names, shifts, moved, movers_file)],
        tables=[
            Table(f"Over {count(len(log), 'query')}", ["figure", "value", "95% interval"], rows, note),
            *movers.tables(moved, per_query=settings.per_query),
        ],
        comparisons=[movers.side_by_side(asked.names, shift) for shift in moved[:_SIDE_BY_SIDE]],
        provenance={"movers": str(movers_file)},
        ungated=not gates,
        plain=_plain(settings, values, shifts),
    )
    if asked.interrupted:
        raise Interrupted(report)
    return report


def _gate(figure: Figure, value: float, unknown: float, limit: float) -> Gate:
    """`value` counts the queries that erred as 0, and with them as 1 it is `unknown` more."""
    name = str(figure.gate)
    if name.startswith("min"):
        verdict = decide(holds_at_worst=value >= limit - SLACK, holds_at_best=value + unknown >= limit - SLACK)
    else:
        verdict = decide(holds_at_worst=value + unknown <= limit + SLACK, holds_at_best=value <= limit + SLACK)
    message = f"the {figure.label} is {beside(value, limit)}; the limit is {limit:g}"
    if verdict is Verdict.INCONCLUSIVE:
        message += f", and {could_decide('queries')}"
    return Gate(name, verdict, message, value, limit)


def _plain(settings: EvalSettings, values: dict[str, float], shifts: Sequence[Shift]) -> str | None:
    if settings.format != "csv":
        return None
    return movers.as_csv(shifts) if settings.per_query else csv_text([[*values], [*values.values()]])
