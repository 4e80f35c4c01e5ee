"""Gathers the runs to be scored, from files, from Python and from live targets, and gives each a name."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from searchproof.config.eval import EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.limits import MAX_K
from searchproof.core.report import Finding
from searchproof.core.secrets import any_remembered, hide, keep_visible
from searchproof.files.formats import container_of
from searchproof.files.ownership import beside_inputs
from searchproof.files.queries import ListedQuery, read_queries
from searchproof.files.tagged import is_smart
from searchproof.files.text import read_lines
from searchproof.files.trec.qrels import beside_qrels
from searchproof.files.trec.runs import read_run, run_of, run_suffix, write_run
from searchproof.files.trec.tables import Pairs
from searchproof.proofs.eval.judged import traps
from searchproof.proofs.eval.judged.gone import KeptRows
from searchproof.proofs.eval.measures.ordering import TOP
from searchproof.proofs.eval.measures.scoring import JudgedRun, JudgedScorer
from searchproof.proofs.eval.runs.report import unique_name

if TYPE_CHECKING:
    from searchproof.proofs.eval.collect import LiveAnswers

_DEFAULT_DEPTH = 100  # hits asked for when a measure has no cut-off


@dataclass
class GatheredRuns:
    """The scored runs, and what was learnt while gathering them."""

    runs: list[JudgedRun] = field(default_factory=list)  # the baseline first
    texts: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    saved: dict[str, str] = field(default_factory=dict)  # where each live run was written
    answers: "LiveAnswers | None" = None

    @property
    def names(self) -> list[str]:
        return [run.name for run in self.runs]


def gather_runs(
    settings: EvalSettings, qrels: Pairs, scorer: JudgedScorer, listed: list[ListedQuery], kept: KeptRows | None
) -> GatheredRuns:
    live = settings.asks_target
    sources = GatheredRuns(texts=dict(qrels.texts))
    sources.texts |= {query.id: query.text for query in listed}
    # Files come first, so that a mistake in one is found before any query is sent.
    for name, source in _named_runs(settings, live):
        pairs = read_run(source, name)
        run = scorer.score(unique_name(name, sources.names), kept.of_run(pairs) if kept else pairs)
        del pairs  # the next run may be as large
        sources.runs.append(run)
        sources.findings += traps.in_run(run, scorer, from_file=isinstance(source, Path))
    if live:
        _add_live(sources, settings, listed, scorer, kept)
    return sources


def _named_runs(settings: EvalSettings, live: bool) -> list[tuple[str, Any]]:
    """Returns each given run with its name, the baseline first."""
    runs, baseline = list(settings.runs), settings.baseline
    if baseline is not None:
        # A glob such as `runs/*` lists the baseline again. It stays only if there is nothing else to compare.
        others = [(name, run) for name, run in runs if not _same_file(run, baseline)]
        if others or live:
            runs = others
        runs.insert(0, (None if isinstance(baseline, Path) else "baseline", baseline))
    file_names = Counter(run.name for _, run in runs if isinstance(run, Path))

    def default_name(run: Any) -> str:
        if not isinstance(run, Path):
            return "run"
        return run.name if file_names[run.name] == 1 else run.as_posix()

    return [(name or default_name(run), run) for name, run in runs]


def _same_file(one: Any, other: Any) -> bool:
    return isinstance(one, Path) and isinstance(other, Path) and one.resolve() == other.resolve()


def listed_queries(settings: EvalSettings, qrels: Pairs) -> list[ListedQuery]:
    """Returns the queries to send, under the ids that the judgments use."""
    if not (settings.asks_target or settings.queries):
        return []
    judged = set(qrels.frame["query"].unique())
    if settings.queries is not None:
        listed = read_queries(settings.queries, settings.by, settings.query_columns)
        _refuse_other_numbering(settings.queries, listed, judged)
        ids = {text: query for query, text in qrels.texts.items()}
        # Where the judgments have the queries' text, it is a surer link than a line's number.
        if ids and (judged.isdisjoint(query.id for query in listed) or _ids_are_line_numbers(listed)):
            listed = [replace(query, id=ids.get(query.text, query.text)) for query in listed]
        elif judged.isdisjoint(query.id for query in listed) and not judged.isdisjoint(query.text for query in listed):
            listed = [replace(query, id=query.text) for query in listed]
        counts = defaultdict[str, float](float)
        for query in listed:
            counts[query.id] += query.count
        return [replace(query, count=counts[name]) for name, query in {query.id: query for query in listed}.items()]
    if beir_queries := beside_qrels(settings.qrels, "queries"):
        of_every_split = read_queries(beir_queries, settings.by, settings.query_columns)
        listed = [query for query in of_every_split if query.id in judged]
    else:
        listed = [ListedQuery(query, text) for query, text in qrels.texts.items() if query in judged]
    if not listed:
        raise InputError(
            "there are no queries to ask the target" + ("." if settings.runs else ", and no run to score."),
            "Give --queries FILE, or score files alone: searchproof eval QRELS RUN.",
        )
    return listed


def _refuse_other_numbering(path: Path, listed: Sequence[ListedQuery], judged: set[str]) -> None:
    """Cranfield numbers its topics with gaps, and its judgments from 1 up, so that equal numbers are other topics."""
    ids = [query.id for query in listed]
    in_order = {str(number) for number in range(1, len(ids) + 1)}
    if judged == in_order != set(ids) and container_of(path) == "text" and is_smart(list(islice(read_lines(path), 30))):
        raise InputError(
            f"{path} numbers its {len(ids):,} topics up to {ids[-1]}, and the judgments number them 1 to {len(ids)}.",
            "If the judgments go by each topic's place in the file, number the topics from 1 in that order.",
        )


def _ids_are_line_numbers(listed: Sequence[ListedQuery]) -> bool:
    return all(query.id == str(number) for number, query in enumerate(listed, 1))


def _add_live(
    sources: GatheredRuns,
    settings: EvalSettings,
    listed: list[ListedQuery],
    scorer: JudgedScorer,
    kept: KeptRows | None,
) -> None:
    from searchproof.proofs.eval.collect import collect_answers  # scoring files needs no client

    needed = max(measure.k or _DEFAULT_DEPTH for measure in scorer.measures)
    k = settings.k or min(settings.depth or max(needed, TOP), MAX_K)
    answers = collect_answers(
        replace(settings, corpus=settings.corpus or beside_qrels(settings.qrels, "corpus")), listed, k
    )
    sources.answers = answers
    sources.findings[:0] = answers.findings()
    asked = {query.id for query in listed}
    if unasked := [query for query in scorer.judgments.queries if query not in asked]:
        sources.findings.append(traps.unasked_queries(unasked))
    if any_remembered():
        keep_visible(scorer.judgments.frame["doc"])
    for side, name in enumerate(answers.names):
        run = run_of({record.id: hide(record.rankings[side]) for record in answers.records if not record.failure})
        scored = scorer.score(
            unique_name(name, sources.names), kept.of_todays_run(run) if kept else run, answers.failures
        )
        if side == 0:
            sources.runs.append(scored)
        else:  # the `--against` target is the baseline
            sources.runs.insert(0, scored)
        sources.findings += traps.in_run(scored, scorer, from_file=False, unasked=set(unasked))
        # A run with errors gets another name, so that it never replaces a complete one.
        stem = ("against" if side else "run") + (".partial" if answers.failures else "")
        path = beside_inputs(settings.out / f"{stem}{run_suffix(run)}")
        write_run(path, run)
        sources.saved[scored.name] = str(path)
    if deeper := [measure.name for measure in scorer.measures if (measure.k or 0) > k]:
        message = f"{k:,} hits were asked for, which is fewer than {', '.join(deeper)} can use. Raise --k."
        sources.findings.append(Finding("shallow-run", message, data={"k": k, "measures": deeper}))
