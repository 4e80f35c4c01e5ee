"""Asks live targets the queries, and keeps what they ranked."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from msgspec import Struct

from searchproof.analysis.ranking import entries_of, repeated_ids
from searchproof.analysis.ties import Score
from searchproof.config.eval import EvalSettings
from searchproof.core.gates import error_finding
from searchproof.core.report import Finding
from searchproof.core.search import Answer, Failure
from searchproof.files.queries import ListedQuery
from searchproof.proofs.eval.judged.traps import duplicate_documents
from searchproof.runner.collect import Stop, collect
from searchproof.runner.search import search_all, search_in_step
from searchproof.targets.opening import open_target
from searchproof.targets.spec import TargetSpec, target_spec


class QueryRecord(Struct, frozen=True, omit_defaults=True, gc=False):
    """The raw record of one query."""

    id: str
    query: str
    rankings: list[list[str]] = []  # from the target, then from the one it is compared against
    repeats: list[tuple[int, str]] = []  # the side, and a document that it returned again
    failure: Failure | None = None
    scores: list[list[Score]] = []  # of each ranking, where two targets are compared


@dataclass(frozen=True)
class LiveAnswers:
    """What one live target, or two, ranked for each query."""

    names: list[str]
    queries: Sequence[ListedQuery] = field(repr=False)
    records: list[QueryRecord] = field(repr=False)  # one for each query, in their order
    stop: Stop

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
    """Sends every query, and returns a record for each.

    After an outage or Ctrl-C, the record says why it has no answer.
    """
    specs = [target_spec(settings.target, settings)]
    if settings.against is not None:
        specs.append(target_spec(settings.against, settings))
    records: list[QueryRecord] = []
    with Stop() as stop:
        path = settings.out / "answers.jsonl"
        collect(
            _records(specs, queries, k),
            records.append,
            path=path,
            shape=QueryRecord,
            description="Asking",
            total=len(queries),
        )
    records += [QueryRecord(query.id, query.text, failure=stop.failure) for query in queries[len(records) :]]
    return LiveAnswers([spec.name for spec in specs], queries, records, stop)


def _records(specs: Sequence[TargetSpec], queries: Sequence[ListedQuery], k: int) -> Generator[QueryRecord, None, None]:
    with ExitStack() as stack:
        targets = [stack.enter_context(open_target(spec)) for spec in specs]
        if len(targets) > 1:
            paired = stack.enter_context(closing(search_in_step(targets, queries, lambda query: query.asking_for(k))))
            yield from (_record(query, sides, k) for query, sides in paired)
        else:
            answers = stack.enter_context(closing(search_all(targets[0], queries, lambda query: query.asking_for(k))))
            yield from (_record(query, [answer], k) for query, answer in answers)


def _record(query: ListedQuery, sides: Sequence[Answer], k: int) -> QueryRecord:
    if trouble := next((answer.trouble for answer in sides if not answer.whole), None):
        return QueryRecord(query.id, query.text, failure=trouble)
    rankings, repeats = [], []
    for side, answer in enumerate(sides):
        ids = [hit.id for hit in answer.hits[:k]]
        if duplicates := repeated_ids(ids):
            # A run cannot list a document twice, so a repeat keeps its place under a name that nothing judges.
            ids = [entry.name for entry in entries_of((doc, None, None) for doc in ids)]
        rankings.append(ids)
        repeats += [(side, doc) for doc in duplicates]
    scores = [[hit.score for hit in answer.hits[:k]] for answer in sides] if len(sides) > 1 else []
    return QueryRecord(query.id, query.text, rankings, repeats, scores=scores)
