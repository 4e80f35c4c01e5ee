"""Gathers the runs to be scored, from files, from Python and from live targets, and gives each a name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from searchproof.config.eval import EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.limits import MAX_K
from searchproof.core.report import Finding
from searchproof.core.secrets import any_remembered, hide, keep_visible
from searchproof.files.ownership import beside_inputs
from searchproof.files.queries import ListedQuery, read_queries
from searchproof.files.trec.qrels import beside_qrels
from searchproof.files.trec.runs import read_run, run_of, run_suffix, write_run
from searchproof.files.trec.tables import Pairs
from searchproof.proofs.eval.judged import traps
from searchproof.proofs.eval.measures.ordering import TOP
from searchproof.proofs.eval.measures.scoring import Scored, Scorer

if TYPE_CHECKING:
    from searchproof.proofs.eval.collect import Asked

_UNCUT_DEPTH = 100  # hits asked for when a measure has no cut-off


@dataclass
class Gathered:
    runs: list[Scored] = field(default_factory=list)  # the baseline first
    has_baseline: bool = False  # the first was named as one, so no floor applies to it
    texts: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    saved: dict[str, str] = field(default_factory=dict)  # where each live run was written
    asked: "Asked | None" = None


def gather(settings: EvalSettings, qrels: Pairs, scorer: Scorer) -> Gathered:
    live = settings.asks_target
    against = live and settings.against is not None
    if against and settings.baseline is not None:
        raise InputError("--baseline and --against each name what to compare with.", "Keep one of them.")
    gathered = Gathered(has_baseline=against or settings.baseline is not None, texts=dict(qrels.texts))
    listed = _queries(settings, qrels, scorer) if live or settings.queries else []
    gathered.texts |= {query.id: query.text for query in listed}
    # Files come first, so that a slip in one costs no waiting.
    for name, source in _named(settings, live):
        run = scorer.score(_unused(name, gathered), read_run(source, name))
        gathered.runs.append(run)
        gathered.findings += traps.in_run(run, scorer, from_file=isinstance(source, Path))
    if live:
        _add_live(gathered, settings, listed, scorer)
    return gathered


def _named(settings: EvalSettings, live: bool) -> list[tuple[str, Any]]:
    runs, baseline = list(settings.runs), settings.baseline
    if baseline is not None:
        others = [(name, run) for name, run in runs if not _same_file(run, baseline)]  # as `runs/*` gives it
        runs = [(None if isinstance(baseline, Path) else "baseline", baseline), *(others if others or live else runs)]
    names = Counter(run.name for _, run in runs if isinstance(run, Path))

    def default(run: Any) -> str:
        return (run.name if names[run.name] == 1 else run.as_posix()) if isinstance(run, Path) else "run"

    return [(name or default(run), run) for name, run in runs]


def _unused(name: str, gathered: Gathered) -> str:
    taken = {run.name for run in gathered.runs}
    return next(each for n in range(1, len(taken) + 2) if (each := f"{name} ({n})" if n > 1 else name) not in taken)


def _same_file(one: Any, other: Any) -> bool:
    return isinstance(one, Path) and isinstance(other, Path) and one.resolve() == other.resolve()


def _queries(settings: EvalSettings, qrels: Pairs, scorer: Scorer) -> list[ListedQuery]:
    judged = set(scorer.judgments.queries)
    if settings.queries is not None:
        listed = read_queries(settings.queries)
        ids = {text: query for query, text in qrels.texts.items()}
        # Where the judgments have the queries' text, it is a surer link than a line's number.
        if ids and (judged.isdisjoint(each.id for each in listed) or _numbered(listed)):
            listed = [replace(each, id=ids.get(each.text, each.text)) for each in listed]
        elif judged.isdisjoint(each.id for each in listed) and not judged.isdisjoint(each.text for each in listed):
            listed = [replace(each, id=each.text) for each in listed]
        return list({each.id: each for each in listed}.values())
    if beside := beside_qrels(settings.qrels, "queries"):
        listed = [each for each in read_queries(beside) if each.id in judged]  # it holds every split's
    else:
        listed = [ListedQuery(query, text) for query, text in qrels.texts.items() if query in judged]
    if not listed:
        raise InputError(
            "there are no queries to ask the target" + ("." if settings.runs else ", and no run to score."),
            "Give --queries FILE, or score files alone: searchproof eval QRELS RUN.",
        )
    return listed


def _numbered(listed: Sequence[ListedQuery]) -> bool:
    return all(each.id == str(number) for number, each in enumerate(listed, 1))


def _add_live(gathered: Gathered, settings: EvalSettings, listed: list[ListedQuery], scorer: Scorer) -> None:
    from searchproof.proofs.eval.collect import ask_live  # scoring files needs no client

    needed = max(measure.k or _UNCUT_DEPTH for measure in scorer.measures)
    k = settings.k or min(settings.depth or max(needed, TOP), MAX_K)
    asked = ask_live(replace(settings, corpus=settings.corpus or beside_qrels(settings.qrels, "corpus")), listed, k)
    gathered.asked = asked
    gathered.findings[:0] = asked.findings()
    if any_remembered():
        keep_visible(scorer.judgments.frame["doc"])
    for side, name in enumerate(asked.names):
        run = run_of({each.id: hide(each.rankings[side]) for each in asked.records if not each.failure})
        scored = scorer.score(_unused(name, gathered), run, asked.failures)
        gathered.runs.insert(0 if side else len(gathered.runs), scored)
        gathered.findings += traps.in_run(scored, scorer, from_file=False)
        # A run with holes never replaces a whole one.
        stem = ("against" if side else "run") + (".partial" if asked.failures else "")
        path = beside_inputs(settings.out / f"{stem}{run_suffix(run)}")
        write_run(path, run)
        gathered.saved[scored.name] = str(path)
    if deeper := [measure.name for measure in scorer.measures if (measure.k or 0) > k]:
        message = f"{k:,} hits were asked for, which is fewer than {', '.join(deeper)} can use. Raise --k."
        gathered.findings.append(Finding("shallow-run", message))
