"""With no judgments: how far one live target's answers are from another's. That shows change, not improvement."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from searchproof.analysis.ranking import entries_of, rank_biased_overlap, same_but_for_ties
from searchproof.analysis.ties import USUAL_TIES
from searchproof.config.eval import EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.evidence import Cell, Table
from searchproof.core.gates import ceiling_gate, conclude, floor_gate, nearly_all, worst
from searchproof.core.report import Gate, Report, Verdict
from searchproof.core.wording import count, percent
from searchproof.files.queries import ListedQuery, read_queries
from searchproof.proofs.eval.collect import Asked, QueryRecord, ask_live
from searchproof.proofs.eval.drift import movers
from searchproof.proofs.eval.drift.overlap import MOVER_UNDER, Shift, merged, weighted, weights_of
from searchproof.proofs.eval.judged.gates import beside
from searchproof.proofs.eval.measures.ordering import TOP
from searchproof.proofs.eval.script_output import csv_text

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


def ask_both(settings: EvalSettings) -> Asked:
    if settings.queries is None:
        raise InputError("--against needs queries to ask.", "Give --queries FILE: a query log will do.")
    log = merged(read_queries(settings.queries))
    if not any(query.count for query in log):
        raise InputError(f"every count in {settings.queries} is 0.", "Correct the counts, or remove that column.")
    return ask_live(settings, log, settings.k or TOP)


def compare_targets(settings: EvalSettings, asked: Asked) -> Report:
    log = merged(asked.queries)
    by_id = {record.id: record for record in asked.records}
    records, weights = [by_id[query.id] for query in log], weights_of(log)
    erred = np.array([record.failure is not None for record in records])
    shifts = [
        _shift(query, record, settings.k or TOP)
        for query, record in zip(log, records, strict=True)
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
    if nearly_all(sum(not shift.before and not shift.after for shift in shifts), len(shifts)):
        gates = [structs.replace(gate, verdict=worst([gate.verdict, Verdict.INCONCLUSIVE])) for gate in gates]
        verdict = worst([Verdict.INCONCLUSIVE, *(gate.verdict for gate in gates)])
    else:
        verdict = conclude(gates, erred=int(erred.sum()), cases=len(log))
    rows: list[list[Cell]] = [
        [each.label, each.shown(values[each.name]), span.shown(each.shown)]
        for each, span in zip(FIGURES, intervals.values(), strict=True)
    ]
    note = "Weighted by how often each query is asked." if np.ptp(weights) else ""
    return Report(
        proof="eval",
        target=" against ".join(asked.names),
        verdict=verdict,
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


def _shift(query: ListedQuery, record: QueryRecord, k: int) -> Shift:
    """Hits that only changed places with their ties have not moved, unless the whole page is one tie."""
    after, before = (ranking[:k] for ranking in record.rankings)
    if after != before:
        new, old = (
            entries_of((doc, score, None) for doc, score in zip(docs, scores, strict=False))
            for docs, scores in zip((after, before), record.scores, strict=True)
        )
        if same_but_for_ties(old, new, [], USUAL_TIES) and not USUAL_TIES.tie(old[0].score, old[-1].score):
            after = before
    return Shift(query, before, after, rank_biased_overlap(after, before))


def _gate(figure: Figure, value: float, unknown: float, limit: float) -> Gate:
    """`value` counts the queries that erred as 0, and with them as 1 it is `unknown` more."""
    name, statement = str(figure.gate), f"the {figure.label} is {beside(value, limit)}; the limit is {limit:g}"
    if figure.name == "rbo":
        return floor_gate(name, statement, limit, observed=value, at_best=value + unknown, unknown="queries")
    return ceiling_gate(name, statement, limit, observed=value, at_worst=value + unknown, unknown="queries")


def _plain(settings: EvalSettings, values: dict[str, float], shifts: Sequence[Shift]) -> str | None:
    if settings.format != "csv":
        return None
    return movers.as_csv(shifts) if settings.per_query else csv_text([[*values], [*values.values()]])
