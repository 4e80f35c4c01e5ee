"""Reports how far one live target's answers are from another's.

With no judgments, that shows change, not improvement.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from searchproof.analysis.ranking import rank_biased_overlap
from searchproof.analysis.titles import with_titles
from searchproof.config.eval import EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.evidence import Cell, Column, Figure, Table
from searchproof.core.gates import ceiling_gate, conclude, floor_gate, nearly_all, worst
from searchproof.core.report import Gate, Report, Verdict
from searchproof.core.wording import count
from searchproof.diagnosis.movers import Overtaking, what_rose
from searchproof.files.corpus import readable_corpus
from searchproof.files.queries import ListedQuery, merge_repeats, read_traffic, weights_of
from searchproof.files.sanitize import csv_text
from searchproof.proofs.eval.collect import LiveAnswers, QueryRecord, collect_answers
from searchproof.proofs.eval.drift import movers
from searchproof.proofs.eval.drift.overlap import MOVER_UNDER, RankingChange
from searchproof.proofs.eval.measures.ordering import TOP
from searchproof.proofs.eval.runs.gates import format_against
from searchproof.proofs.eval.runs.report import weights_for

_SIDE_BY_SIDE = 100


class OverlapFigure(NamedTuple):
    """A metric: the mean over traffic of one value for each query."""

    name: str
    label: str
    of: Callable[[RankingChange], float]
    gate: str | None  # the setting that limits it
    finding: str = "movers"  # the kind that says why its gate fails

    @property
    def is_share(self) -> bool:
        return self.name != "rbo"


FIGURES = (
    OverlapFigure("rbo", "rank-biased overlap", lambda change: change.rbo, "min_rbo"),
    OverlapFigure(
        "top_changed",
        "share with a changed top hit",
        lambda change: change.top_changed,
        "max_top_changed",
        "top-changed",
    ),
    OverlapFigure(
        "newly_empty", "share newly empty", lambda change: change.newly_empty, "max_newly_empty", "newly-empty"
    ),
    OverlapFigure("newly_found", "share no longer empty", lambda change: change.newly_found, None),
    OverlapFigure("movers", f"share with an overlap under {MOVER_UNDER}", lambda change: change.is_mover, "max_movers"),
)


def ask_both(settings: EvalSettings) -> LiveAnswers:
    if settings.queries is None:
        raise InputError("--against needs queries to ask.", "Give --queries FILE: a query log will do.")
    log = read_traffic(settings.queries, settings.query_columns)
    if not any(query.count for query in log):
        raise InputError(f"every count in {settings.queries} is 0.", "Correct the counts, or remove that column.")
    weights_for(settings, log, [query.id for query in log])  # refuses --weighted with no counts
    return collect_answers(settings, log, settings.k or TOP)


def compare_targets(settings: EvalSettings, answers: LiveAnswers) -> Report:
    log = merge_repeats(answers.queries)
    by_id = {record.id: record for record in answers.records}
    records = [by_id[query.id] for query in log]
    weights = np.array(weights_of([query.count for query in log]), np.float64)
    weight_of = dict(zip((query.id for query in log), weights, strict=True))
    erred = np.array([record.failure is not None for record in records])
    changes = [
        _ranking_change(query, record, settings.k or TOP)
        for query, record in zip(log, records, strict=True)
        if not record.failure
    ]
    unknown = float(np.average(erred, weights=weights / weights.max()))
    values, gates = {}, []
    for figure in FIGURES:
        by_query = np.zeros(len(log))
        by_query[~erred] = [figure.of(change) for change in changes]
        values[figure.name] = float(np.average(by_query, weights=weights / weights.max()))
        if figure.gate and (limit := getattr(settings, figure.gate)) is not None:
            gates.append(_gate(figure, values[figure.name], unknown, limit).naming(figure.finding))
    moved = [change for change in changes if change.rbo < 1]
    moved.sort(key=lambda change: (1 - change.rbo) * weight_of[change.query.id], reverse=True)
    movers_file = movers.write_files(settings.out, changes, moved, partial=bool(erred.any()))
    # Two targets that find nothing agree, and prove nothing by it.
    if nearly_all(sum(change.both_empty for change in changes), len(changes)):
        gates = [structs.replace(gate, verdict=worst([gate.verdict, Verdict.INCONCLUSIVE])) for gate in gates]
        verdict = worst([Verdict.INCONCLUSIVE, *(gate.verdict for gate in gates)])
    else:
        verdict = conclude(gates, erred=int(erred.sum()), cases=len(log))
    moves = [Overtaking(change.query.text, *swap) for change in moved if (swap := change.overtaken)]
    rose = what_rose(moves, readable_corpus(settings.corpus_source())) if moves else None
    excused = sum(change.excused and change.rbo == 1 for change in changes)
    notes = ["Weighted by how often each query is asked."] if np.ptp(weights) else []
    if excused:
        notes.append(f"Excused, since only tied hits changed places: {count(excused, 'query')}.")
    note = " ".join(notes)
    texts = {query.id: query.text for query in answers.queries}
    of_movers = movers.findings(
        answers.names, changes, moved, movers_file, answers.titles, is_graded=settings.gates_on_judgments
    )
    return Report(
        proof="eval",
        target=" against ".join(answers.names),
        verdict=verdict,
        headline=movers.headline(values["rbo"], len(moved), len(log), int(erred.sum())),
        gates=gates,
        metrics={
            "runs": {},
            "queries": len(log),
            "changed": len(moved),
            "excused": excused,
            **values,
            "errors": int(erred.sum()),
        },
        figures={"rbo": Figure(values["rbo"], "score")}
        | {name: Figure(values[name], "share", "lower") for name in ("top_changed", "newly_empty")},
        findings=[
            *(with_titles(finding, texts.get) for finding in (*answers.findings(), *of_movers)),
            *filter(None, [rose]),
        ],
        tables=[
            _figure_table(values, len(log), note),
            *movers.tables(moved, answers.titles, per_query=settings.per_query),
        ],
        comparisons=[movers.side_by_side(answers.names, change) for change in moved[:_SIDE_BY_SIDE]],
        comparisons_left_out=max(0, len(moved) - _SIDE_BY_SIDE),
        provenance={"movers": str(movers_file)},
        ungated=not gates,
        plain=_plain(settings, values, changes),
    )


def _figure_table(values: dict[str, float], queries: int, note: str) -> Table:
    """Every query of the log was asked, so these figures are no sample, and have no interval."""
    rows: list[list[Cell]] = []
    for figure in FIGURES:
        value = values[figure.name]
        rows.append([figure.label, None, value] if figure.is_share else [figure.label, value, None])
    columns: list[str | Column] = ["figure", Column("mean", "score"), Column("share", "share")]
    return Table(f"The overlap, over {count(queries, 'query')}", columns, rows, note)


def _ranking_change(query: ListedQuery, record: QueryRecord, k: int) -> RankingChange:
    """Compares the two rankings. Hits that only change places with their ties have not moved."""
    after, before = record.rankings[0][:k], (record.aligned or record.rankings[1])[:k]
    return RankingChange(
        query, before, after, rank_biased_overlap(after, before), excused=before != record.rankings[1][:k]
    )


def _gate(figure: OverlapFigure, value: float, unknown: float, limit: float) -> Gate:
    """Returns the figure's gate. `value` counts each query that erred as 0; counting them as 1 would add `unknown`."""
    name, statement = str(figure.gate), f"the {figure.label} is {format_against(value, limit)}; the limit is {limit:g}"
    if not figure.is_share:
        return floor_gate(name, statement, limit, observed=value, at_best=value + unknown, unknown="queries")
    return ceiling_gate(name, statement, limit, observed=value, at_worst=value + unknown, unknown="queries")


def _plain(settings: EvalSettings, values: dict[str, float], changes: Sequence[RankingChange]) -> str | None:
    if settings.format != "csv":
        return None
    return movers.as_csv(changes) if settings.per_query else csv_text([[*values], [*values.values()]])
