"""What is known before any grader is asked: the queries and their traffic, and the clicks or judgments."""

from dataclasses import dataclass, field, replace

from searchproof.analysis.clicks import ClickModel, Grades
from searchproof.analysis.whole_export import ExportCheck
from searchproof.config.eval import EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.wording import listed
from searchproof.files.clicks import read_clicks
from searchproof.files.context import assume
from searchproof.files.queries import ListedQuery, merge_repeats, read_queries, weights_of
from searchproof.files.trec.qrels import qrels_table
from searchproof.proofs.eval.judged.gone import KeptRows
from searchproof.proofs.eval.judged.sources import listed_queries


@dataclass(frozen=True)
class Known:
    log: list[ListedQuery]
    grades: Grades = field(default_factory=dict)
    clicks: ClickModel | None = None
    export: ExportCheck = field(default_factory=lambda: ExportCheck([], []))

    @property
    def traffic(self) -> dict[str, float]:
        return dict(zip((query.id for query in self.log), weights_of([query.count for query in self.log]), strict=True))


def from_judgments(settings: EvalSettings, kept: KeptRows | None) -> Known:
    """With a grader, there may be none."""
    if settings.qrels is None:
        if settings.queries is None:
            raise InputError("the grader has no queries to grade hits for.", "Give --queries FILE, such as a log.")
        return Known(_listed(settings))
    qrels = qrels_table(settings.qrels, settings.grade_field, dict(settings.grades))
    log = listed_queries(settings, qrels) or [ListedQuery(*pair) for pair in qrels.texts.items()]
    if not log:
        raise InputError("the grader needs the queries' text, and the judgments have only ids.", "Give --queries FILE.")
    export = ExportCheck([], [])
    if kept:
        qrels, export = kept.of_judgments(qrels, settings.tolerated_shrinkage, {query.id: query.text for query in log})
    grades: Grades = {}
    for query, doc, grade in qrels.frame.iter_rows():
        grades.setdefault(query, {})[doc] = grade
    return Known(log, grades, export=export)


def _listed(settings: EvalSettings) -> list[ListedQuery]:
    """Run files know each query by its id, so for them no repeats are joined."""
    log = read_queries(settings.queries, settings.by, settings.query_columns) if settings.queries else []
    return log if settings.runs else merge_repeats(log)


def from_clicks(settings: EvalSettings, kept: KeptRows | None) -> Known:
    """The log gives the queries and their traffic. A list of queries gives their ids, texts and parameters."""
    if settings.grades:
        raise InputError("--grades would have no effect: a click log has no grades.", "Remove it.")
    clicks, named = read_clicks(settings.qrels), _listed(settings)
    if any(one.conversions for one in clicks.shown) and not settings.conversion_weight:
        assume("The log's conversions count for no more than their clicks. --conversion-weight gives them more.")
    elif settings.conversion_weight and not any(one.conversions for one in clicks.shown):
        raise InputError("--conversion-weight would have no effect: the log has no conversions.", "Remove it.")
    by_key = {query.id: query for query in named if not clicks.texts} | {query.text: query for query in named}
    queries = {}
    for key in dict.fromkeys(one.query for one in clicks.shown):
        text = clicks.texts.get(key, key)
        own = by_key.get(text, ListedQuery(key, text))
        # A stored run knows a query by the log's own name for it, unless it is a file of the user's, by ids.
        queries[key] = own if settings.runs and key == text else replace(own, id=key)
    family_of = kept.family_of if kept else str
    shown = [one._replace(query=queries[one.query].id, doc=family_of(one.doc)) for one in clicks.shown]
    model = ClickModel(shown, settings.conversion_weight)
    searches = model.searches()
    log = [replace(query, count=searches[query.id]) for query in queries.values()]
    if settings.asks_target and not named and not clicks.texts and all(query.text.isdigit() for query in log):
        raise InputError(f"the log has only ids of queries: {listed(queries, 3)}.", "Give their texts with --queries.")
    return Known(log, model.grades(model.powers.likely), model)
