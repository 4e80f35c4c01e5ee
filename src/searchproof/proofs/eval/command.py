"""`searchproof eval`: scores runs against judgments or known answers, compares two live targets, or both at once."""

from msgspec import structs

from searchproof.analysis.titles import Titles
from searchproof.config.eval import EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.gates import worst
from searchproof.core.report import Report
from searchproof.core.secrets import hide
from searchproof.proofs.eval.judged.report import score_runs
from searchproof.runner.progress import notice


def evaluate(settings: EvalSettings) -> Report:
    if not (settings.scores_runs or settings.compares_targets or settings.scores_passages):
        raise InputError(
            "no judgments were given.",
            "Run: searchproof eval QRELS RUN, or give --questions F. "
            "With no judgments: searchproof eval --target A --against B --queries F.",
        )
    if settings.format == "trec" and (settings.scores_passages or not settings.gates_on_judgments):
        raise InputError("--format trec needs judgments.", "Use --format csv.")
    if settings.gates_on_judgments and settings.asks_target and settings.against and settings.baseline is not None:
        raise InputError("--baseline and --against each name what to compare with.", "Keep one of them.")
    if settings.scores_passages:
        from searchproof.proofs.eval.passages.command import score_passages  # scoring files needs no client

        report = score_passages(settings)
    else:
        report = _by_ids(settings)
    if report.plain is not None:  # stdout has only the values, so the findings go to stderr
        for line in report.remarks():
            notice(hide(line), always=True)
    return report


def _by_ids(settings: EvalSettings) -> Report:
    judged, answers = score_runs(settings) if settings.scores_runs else (None, None)
    if settings.compares_targets:
        from searchproof.proofs.eval.drift.report import ask_both, compare_targets  # scoring files needs no client

        answers = answers or ask_both(settings)
        overlap = compare_targets(settings, answers)
        report = overlap if judged is None else _joined(judged, overlap, judgments_decide=settings.gates_on_judgments)
    else:
        assert judged
        report = judged
    titles = answers.titles if answers else Titles(settings.corpus_source())
    report = structs.replace(report, comparisons=titles.added_to(report.comparisons))
    return answers.stop.conclude(report) if answers else report


def _joined(judged: Report, overlap: Report, *, judgments_decide: bool) -> Report:
    """Returns one report with both sets of figures. Every gate counts, and the headline is the leading part's."""
    lead, other = (judged, overlap) if judgments_decide else (overlap, judged)
    gates, shown = lead.gates + other.gates, lead if lead.comparisons else other
    return structs.replace(
        lead,
        verdict=worst([lead.verdict, *(gate.verdict for gate in other.gates)]),
        gates=gates,
        metrics=other.metrics | lead.metrics | {"runs": judged.metrics["runs"]},
        intervals=other.intervals | lead.intervals,
        figures=judged.figures | overlap.figures,
        findings=lead.findings + [finding for finding in other.findings if finding not in lead.findings],
        tables=lead.tables + other.tables,
        charts=judged.charts,
        comparisons=shown.comparisons,
        comparisons_left_out=shown.comparisons_left_out,
        provenance=other.provenance | lead.provenance,
        ungated=not gates,
    )
