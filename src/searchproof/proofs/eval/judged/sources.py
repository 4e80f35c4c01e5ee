"""Gathers the runs to be scored, from files, from Python and from live targets, and gives each a name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from searchproof.config.eval import Contender, EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.limits import MAX_K
from searchproof.core.report import Finding
from searchproof.core.search import Failure
from searchproof.core.secrets import any_remembered, hide, keep_visible
from searchproof.files.formats import container_of
from searchproof.files.ownership import beside_inputs
from searchproof.files.queries import ListedQuery, read_queries
from searchproof.files.tagged import is_smart
from searchproof.files.text import read_lines
from searchproof.files.trec.qrels import beside_qrels
from searchproof.files.trec.runs import read_run, run_of, run_suffix, write_run
from searchproof.files.trec.tables import Pairs
from searchproof.proofs.eval.judged.gone import KeptRows
from searchproof.proofs.eval.measures.formulas import Measure
from searchproof.proofs.eval.measures.ordering import TOP
from searchproof.proofs.eval.measures.scoring import Spending
from searchproof.proofs.eval.runs.report import unique_name

if TYPE_CHECKING:
    from searchproof.proofs.eval.collect import LiveAnswers

_DEFAULT_DEPTH = 100  # hits asked for when a measure has no cut-off


class GivenRun(NamedTuple):
    name: str
    pairs: Pairs
    failures: Sequence[tuple[str, Failure]] = ()
    from_file: bool = False
    is_baseline: bool = False  # it goes before the runs that came earlier
    spending: Spending | None = None
    params: Mapping[str, Any] | None = None


@dataclass
class RunSources:
    """Gives the runs one at a time, since each may be large, and keeps what was learnt on the way."""

    settings: EvalSettings
    kept: KeptRows | None
    findings: list[Finding] = field(default_factory=list)
    saved: dict[str, str] = field(default_factory=dict)  # where each live run was written
    answers: "LiveAnswers | None" = None
    _names: list[str] = field(default_factory=list)

    def runs(self, listed: Sequence[ListedQuery], k: int, judged_ids: Iterable[str]) -> Iterator[GivenRun]:
        """Files come first, so that a mistake in one is found before any query is sent."""
        settings, kept = self.settings, self.kept
        for name, source in _named_runs(settings, settings.asks_target):
            pairs = read_run(source, name)
            pairs = kept.of_run(pairs) if kept else pairs
            yield GivenRun(self._unique(name), pairs, from_file=isinstance(source, Path))
            del pairs  # the next run may be as large
        for answers, side, stem, params in self._live(listed, k) if settings.asks_target else ():
            if any_remembered():
                keep_visible(judged_ids)
            run = run_of({record.id: hide(record.rankings[side]) for record in answers.records if not record.failure})
            # A run with errors gets another name, so that it never replaces a complete one.
            path = beside_inputs(settings.out / f"{stem}{'.partial' * bool(answers.failures)}{run_suffix(run)}")
            write_run(path, run)
            self.saved[name := self._unique(answers.names[side])] = str(path)
            pairs = kept.of_todays_run(run) if kept else run
            yield GivenRun(
                name, pairs, answers.failures, is_baseline=stem == "against", spending=answers.spending, params=params
            )

    def _live(
        self, listed: Sequence[ListedQuery], k: int
    ) -> "Iterator[tuple[LiveAnswers, int, str, Mapping[str, Any] | None]]":
        """Yields the answers that hold each live run, its side in them, its file's stem, and its parameters."""
        from searchproof.proofs.eval.collect import collect_answers, collect_in_turn  # scoring files needs no client

        settings = self.settings
        if not settings.is_choosing:
            self.answers = collect_answers(settings, listed, k)
            self.findings[:0] = self.answers.findings()
            for side, stem in enumerate(["run", "against"][: len(self.answers.names)]):
                yield self.answers, side, stem, None
            return
        contenders = {f"run-{number}": one for number, one in enumerate(settings.contenders, 1)}
        contenders = ({"against": Contender(settings.against)} if settings.against else {}) | contenders
        asked = collect_in_turn(settings, list(contenders.values()), listed, k)
        for (stem, contender), answers in zip(contenders.items(), asked, strict=False):
            self.answers = answers
            self.findings += answers.findings()
            yield answers, 0, stem, contender.params

    def _unique(self, name: str) -> str:
        self._names.append(unique_name(name, self._names))
        return self._names[-1]


def depth_to_ask(settings: EvalSettings, measures: Sequence[Measure], uncut: int = _DEFAULT_DEPTH) -> int:
    needed = max(measure.k or uncut for measure in measures)
    return settings.k or min(settings.depth or max(needed, TOP), MAX_K)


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
