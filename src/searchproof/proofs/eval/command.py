"""`searchproof eval`: with judgments it scores runs, and without them it compares two live targets."""

from collections.abc import Iterable

from searchproof.config.declare import flag_for
from searchproof.config.eval import EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.report import Report
from searchproof.proofs.eval.judged import score_runs
from searchproof.runner.progress import notice

_NEED_JUDGMENTS = ("runs", "measures", "min", "baseline", "fail_on_loss")
_NEED_NONE = ("min_rbo", "max_top_changed", "max_newly_empty", "max_movers")


def evaluate(settings: EvalSettings) -> Report:
    # A config may set up both uses. Then the flags choose, so that a query log never meets another list's judgments.
    asks_for_drift = settings.given.keys() >= {"against", "queries"} and "qrels" not in settings.given
    if settings.qrels is not None and not asks_for_drift:
        _refuse(settings, _NEED_NONE, "qrels", "is for comparing two targets with no judgments")
        report = score_runs(settings)
    elif settings.against is not None:
        from searchproof.proofs.eval.drift import compare_targets  # scoring files needs no client

        _refuse(settings, _NEED_JUDGMENTS, "against", "needs judgments")
        if settings.format == "trec":
            raise InputError("--format trec needs judgments.", "Use --format csv.")
        report = compare_targets(settings)
    else:
        raise InputError(
            "no judgments were given.",
            "Run: searchproof eval QRELS RUN. With no judgments: searchproof eval --target A --against B --queries F.",
        )
    if report.plain is not None:  # scripts get the values alone, and whoever runs them must still hear of a trap
        for line in str(report).splitlines()[1:]:
            notice(line.removeprefix("  "), always=True)
    return report


def _refuse(settings: EvalSettings, names: Iterable[str], chooser: str, why: str) -> None:
    """A gate is never passed over in silence, unless it belongs to the config's other use."""
    for name in names:
        value = getattr(settings, name)
        is_set = value is not None and value is not False and not (isinstance(value, tuple) and not value)
        if is_set and (name in settings.given or chooser not in settings.given):
            raise InputError(f"{flag_for(name)} {why}.", "Remove it, or see searchproof eval --help.")
