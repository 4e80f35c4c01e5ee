"""The review of a change, as `run --against` and `record --accept` give it."""

import shlex
from collections.abc import Iterator

from msgspec import structs

from searchproof.config.eval import EvalSettings
from searchproof.config.general import ListsProofs
from searchproof.config.resolve import setting_of
from searchproof.core.evidence import Comparison, Review
from searchproof.core.report import Report
from searchproof.core.secrets import public_url

_QUERIES, _HITS = 10, 5
_GRADER = "cross-encoder:cross-encoder/ms-marco-MiniLM-L6-v2"


def review_of(run: Report, settings: ListsProofs, control: object) -> Review:
    """The contract knows what share of searches changed. Without one, `eval` has the queries that changed most."""
    review = next((part.review for part in run.reports if part.review), None)
    if review is None:
        judged = next((part for part in run.reports if part.proof == "eval"), None)
        comparisons = list(map(_first_hits, judged.comparisons[:_QUERIES])) if judged else []
        unmeasured = "List contract.check to see what share of searches changed"
        review = Review(f"{judged.headline}." if judged else f"{run.headline}. {unmeasured}.", comparisons)
    return structs.replace(review, commands=list(_commands(settings, control)))


def _first_hits(comparison: Comparison) -> Comparison:
    sides = [structs.replace(side, hits=side.hits[:_HITS]) for side in comparison.rankings]
    return structs.replace(comparison, rankings=sides)


def _commands(settings: ListsProofs, control: object) -> Iterator[tuple[str, str]]:
    """A function that was passed from Python has no name that a command could use."""
    assert settings.file
    target, before = (
        public_url(name) if isinstance(name, str) else unnamed
        for name, unnamed in ((settings.target, "CHANGED"), (control, "PRODUCTION"))
    )
    config = ["--config", str(settings.config)] if settings.config else []
    sides = [*config, "--target", target, "--against", before]
    if any(setting_of("eval", EvalSettings, name, settings.file) is not None for name in ("qrels", "questions")):
        yield "With the config's judgments", shlex.join(["searchproof", "eval", *sides])
        return
    log = ["--queries", str(setting_of("eval", EvalSettings, "queries", settings.file) or "QUERIES")]
    yield "With a click log, or judgments", shlex.join(["searchproof", "eval", "CLICKS", *sides, *log])
    yield "With neither", shlex.join(["searchproof", "eval", *sides, *log, "--grader", _GRADER])
