"""Asks live targets the queries, and keeps what they ranked."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

from msgspec import Struct, structs

from searchproof.analysis.corpus import index_of
from searchproof.analysis.ranking import Entry, entries_of, ranking_of, repeated_ids, with_ties_aligned
from searchproof.analysis.ties import Ties
from searchproof.analysis.titles import Titles
from searchproof.config.eval import Contender, EvalSettings
from searchproof.core.gates import error_finding
from searchproof.core.report import Finding
from searchproof.core.search import Answer, Failure
from searchproof.files.corpus import read_corpus
from searchproof.files.queries import ListedQuery
from searchproof.proofs.eval.judged.traps import duplicate_documents
from searchproof.proofs.eval.measures.ordering import TOP
from searchproof.proofs.eval.measures.scoring import Spending
from searchproof.runner.collect import Stop, collect
from searchproof.runner.session import Deep
from searchproof.runner.sessions import in_step, open_session
from searchproof.targets.conditions import priced
from searchproof.targets.protocols import Target
from searchproof.targets.spec import TargetSpec, target_spec

_DEEPER, _DEEPEST = 40, 200

ReadSides = Callable[[Sequence[Answer]], Sequence[Answer]]


class QueryRecord(Struct, frozen=True, omit_defaults=True, gc=False):
    """The raw record of one query."""

    id: str
    query: str
    rankings: list[list[str]] = []  # from the target, then from the one it is compared against
    repeats: list[tuple[int, str]] = []  # the side, and a document that it returned again
    failure: Failure | None = None
    aligned: list[str] | None = None  # the second ranking with its ties in the first's order, if that is another


class HitNotes(Titles):
    """The hits' titles, and for a grader their fields."""

    def __init__(self, settings: EvalSettings) -> None:
        super().__init__(settings.corpus_source())
        self._keeps_fields = settings.grader is not None
        self.fields: dict[str, Mapping[str, Any]] = {}

    def note_answer(self, answer: Answer) -> None:
        self.note_all(answer.hits[: 2 * TOP])
        if self._keeps_fields:
            self.fields.update((hit.id, hit.fields) for hit in answer.hits if hit.fields)


@dataclass
class Meter:
    """What one target's answers have taken so far."""

    _latencies: list[float] = field(default_factory=list)
    _money: float = 0.0

    def add(self, answer: Answer, target: Target) -> None:
        if answer.whole:
            self._latencies.append(answer.latency_ms)
            self._money += priced(answer, target).cost.money

    @property
    def spending(self) -> Spending | None:
        return Spending(median(self._latencies), self._money / len(self._latencies)) if self._latencies else None


def with_params(query: ListedQuery, params: Mapping[str, Any]) -> ListedQuery:
    return replace(query, params={**(query.params or {}), **params}) if params else query


@dataclass(frozen=True)
class LiveAnswers:
    """What one live target, or two, ranked for each query."""

    names: list[str]
    queries: Sequence[ListedQuery] = field(repr=False)
    records: list[QueryRecord] = field(repr=False)  # one for each query, in their order
    stop: Stop
    titles: HitNotes
    spending: Spending | None = None  # of a target that was asked by itself

    @property
    def failures(self) -> list[tuple[str, Failure]]:
        return [(record.id, record.failure) for record in self.records if record.failure]

    def findings(self) -> Iterator[Finding]:
        if self.failures:
            yield error_finding(self.failures)
        for side, name in enumerate(self.names):
            repeats = [(record.id, doc) for record in self.records for at, doc in record.repeats if at == side]
            if repeats:
                yield duplicate_documents(name, repeats)


def collect_answers(settings: EvalSettings, queries: Sequence[ListedQuery], k: int) -> LiveAnswers:
    """Sends every query to the target, and in step to the one that it is compared against."""
    specs = [target_spec(name, settings) for name in (settings.target, *filter(None, [settings.against]))]
    return _collected(settings, specs, queries, k, HitNotes(settings), "answers.jsonl")


def collect_in_turn(
    settings: EvalSettings, contenders: Sequence[Contender], queries: Sequence[ListedQuery], k: int
) -> Iterator[LiveAnswers]:
    """Asks each contender by itself, so that its latency is its own. After Ctrl-C, the rest are left out."""
    specs, titles = [target_spec(one.target, settings) for one in contenders], HitNotes(settings)
    for number, (contender, spec) in enumerate(zip(contenders, specs, strict=True), 1):
        own = [with_params(query, contender.params) for query in queries]
        answers = _collected(settings, [spec], own, k, titles, f"answers-{number}.jsonl")
        yield replace(answers, names=[settings.name_of(contender, spec.name)])
        if answers.stop.interrupted:
            return


def _collected(
    settings: EvalSettings,
    specs: Sequence[TargetSpec],
    queries: Sequence[ListedQuery],
    k: int,
    titles: HitNotes,
    file: str,
) -> LiveAnswers:
    """Returns a record for each query. After an outage or Ctrl-C, the record says why it has no answer."""
    records, meter = list[QueryRecord](), Meter()
    with Stop() as stop:
        collect(
            _records(specs, queries, k, settings.k or TOP, titles, _by_family(settings), meter),
            records.append,
            path=settings.out / file,
            shape=QueryRecord,
            description="Asking",
            total=len(queries),
        )
    by_id = {record.id: record for record in records}
    records = [by_id.get(query.id) or QueryRecord(query.id, query.text, failure=stop.failure) for query in queries]
    return LiveAnswers([spec.name for spec in specs], queries, records, stop, titles, meter.spending)


def _by_family(settings: EvalSettings) -> ReadSides:
    """Where two targets show a family by different rows, the second's hit is taken for the first's."""
    if not (settings.collapse and settings.against is not None):
        return lambda sides: sides
    family_of = index_of(read_corpus(settings.required_corpus())).family_of

    def read(sides: Sequence[Answer]) -> Sequence[Answer]:
        shown = {family_of(hit.id): hit.id for hit in reversed(sides[0].hits)}
        hits = [structs.replace(hit, id=shown.pop(family_of(hit.id), hit.id)) for hit in sides[-1].hits]
        return [*sides[:-1], structs.replace(sides[-1], hits=hits)]

    return read


def _records(
    specs: Sequence[TargetSpec],
    queries: Sequence[ListedQuery],
    k: int,
    page: int,
    titles: HitNotes,
    read: ReadSides,
    meter: Meter,
) -> Generator[QueryRecord, None, None]:
    with ExitStack() as stack:
        sessions = [stack.enter_context(open_session(spec)) for spec in specs]
        if len(sessions) > 1:
            targets = [session.target for session in sessions]
            yield from stack.enter_context(closing(_paired_records(targets, queries, k, min(page, k), titles, read)))
        else:
            answers = stack.enter_context(closing(sessions[0].ask(queries, lambda query: query.asking_for(k))))
            for query, answer in answers:
                meter.add(answer, sessions[0].target)
                yield _record(query, [answer], k, titles)


def _paired_records(
    targets: Sequence[Target], queries: Sequence[ListedQuery], k: int, page: int, titles: HitNotes, read: ReadSides
) -> Generator[QueryRecord, None, None]:
    """Yields each query's record. If a tie runs past the end of both answers, they are asked for more hits."""
    session, ties = in_step(targets), Ties(true_ties=all(target.true_ties for target in targets))
    waiting = []
    with closing(session.ask(queries, lambda query: query.asking_for(k))) as paired:
        for query, sides in ((query, read(sides)) for query, sides in paired):
            record = _record(query, sides, k, titles)
            if not record.failure and record.rankings[0] != record.rankings[1]:
                record, may_go_on = _aligned(record, sides, k, page, ties)
                if may_go_on:
                    waiting.append(((query, record), k + _DEEPER))
                    continue
            yield record

    def go_on(case: tuple[ListedQuery, QueryRecord], deep: Deep[Sequence[Answer]]) -> bool:
        return deep.depth < _DEEPEST and _aligned(case[1], read(deep.answer), deep.depth, page, ties)[1]

    for (_, record), (sides, depth) in session.ask_deeper(
        waiting, lambda case, depth: case[0].asking_for(depth), go_on
    ):
        yield _aligned(record, read(sides), depth, page, ties)[0] if all(answer.whole for answer in sides) else record


def _aligned(
    record: QueryRecord, sides: Sequence[Answer], depth: int, page: int, ties: Ties
) -> tuple[QueryRecord, bool]:
    """Returns the record with its ties aligned, and whether the tie at the end of the page goes deeper still."""
    new, old = (ranking_of(answer.hits[:depth]) for answer in sides)
    # The first answers are the ones that are compared, and a deeper one may break its ties in yet another way.
    new, old = (_starting_with(names, hits) for names, hits in zip(record.rankings, (new, old), strict=True))
    aligned = [entry.name for entry in with_ties_aligned(old, new, page, ties)][: len(record.rankings[1])]
    differs = aligned[:page] != record.rankings[0][:page]
    may_go_on = differs and ties.may_go_on(old, page, depth) and not ties.tell_nothing(old, page)
    return structs.replace(record, aligned=None if aligned == record.rankings[1] else aligned), may_go_on


def _starting_with(names: Sequence[str], hits: Sequence[Entry]) -> list[Entry]:
    by_name = {entry.name: entry for entry in hits}
    first = [by_name.pop(name, Entry(name, 0, None)) for name in names]
    return first + list(by_name.values())


def _record(query: ListedQuery, sides: Sequence[Answer], k: int, titles: HitNotes) -> QueryRecord:
    if trouble := next((answer.trouble for answer in sides if not answer.whole), None):
        return QueryRecord(query.id, query.text, failure=trouble)
    rankings, repeats = [], []
    for side, answer in enumerate(sides):
        titles.note_answer(answer)
        ids = [hit.id for hit in answer.hits[:k]]
        if duplicates := repeated_ids(ids):
            # A run cannot list a document twice, so a repeat keeps its place under a name that nothing judges.
            ids = [entry.name for entry in entries_of((doc, None, None, ()) for doc in ids)]
        rankings.append(ids)
        repeats += [(side, doc) for doc in duplicates]
    return QueryRecord(query.id, query.text, rankings, repeats)
