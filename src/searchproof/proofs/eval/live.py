"""Asks live targets the queries, and keeps what they ranked."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from msgspec import Struct

from searchproof.config.eval import EvalSettings
from searchproof.core.errors import TargetError
from searchproof.core.report import Finding
from searchproof.core.search import Answer, Failure
from searchproof.core.verdicts import error_finding
from searchproof.files.queries import ListedQuery
from searchproof.proofs.eval.in_step import ask_in_step
from searchproof.proofs.eval.traps import repeated
from searchproof.runner.ask import ask_all
from searchproof.runner.log import record_log
from searchproof.runner.progress import tracked
from searchproof.targets.opening import open_target
from searchproof.targets.spec import TargetSpec, target_spec

_INTERRUPTED = Failure("not-sent", "not sent, since the run was interrupted.")


class Heard(Struct, frozen=True, omit_defaults=True, gc=False):
    """The raw record of one query."""

    id: str
    query: str
    rankings: list[list[str]] = []  # from the target, then from the one it is compared against
    repeats: list[tuple[int, str]] = []  # the side, and a document that it returned again
    failure: Failure | None = None


@dataclass(frozen=True)
class Asked:
    names: list[str]
    records: list[Heard] = field(repr=False)  # one for each query, in their order
    interrupted: bool

    @property
    def failures(self) -> list[tuple[str, Failure]]:
        return [(record.id, record.failure) for record in self.records if record.failure]

    def findings(self) -> Iterator[Finding]:
        if self.failures:
            yield error_finding(self.failures)
        for side, name in enumerate(self.names):
            if repeats := [(each.id, doc) for each in self.records for at, doc in each.repeats if at == side]:
                yield repeated(name, repeats)


def ask_live(settings: EvalSettings, queries: Sequence[ListedQuery], k: int) -> Asked:
    """Every query gets a record: after an outage or Ctrl-C, one that says why it has no answer."""
    specs = [target_spec(settings.target, settings)]
    specs += [target_spec(settings.against, settings)] if settings.against is not None else []
    path, unasked = settings.out / "answers.jsonl", None
    records: list[Heard] = []
    try:
        with record_log(path, Heard) as log, closing(_answers(specs, queries, k)) as answers:
            for query, sides in tracked(answers, "Asking", len(queries)):
                records.append(_heard(query, sides, k))
                log.append(records[-1])
    except TargetError as error:
        unasked = error.failure
    except KeyboardInterrupt:
        unasked = _INTERRUPTED
    records += [Heard(query.id, query.text, failure=unasked) for query in queries[len(records) :]]
    return Asked([spec.name for spec in specs], records, unasked is _INTERRUPTED)


def _answers(
    specs: Sequence[TargetSpec], queries: Sequence[ListedQuery], k: int
) -> Generator[tuple[ListedQuery, Sequence[Answer]], None, None]:
    with ExitStack() as stack:
        targets = [stack.enter_context(open_target(spec)) for spec in specs]
        if len(targets) > 1:
            yield from ask_in_step(targets, queries, lambda query: query.asking_for(k))
            return
        answers = stack.enter_context(closing(ask_all(targets[0], queries, lambda query: query.asking_for(k))))
        yield from ((query, [answer]) for query, answer in answers)


def _heard(query: ListedQuery, sides: Sequence[Answer], k: int) -> Heard:
    if trouble := next((answer.trouble for answer in sides if not answer.whole), None):
        return Heard(query.id, query.text, failure=trouble)
    rankings, repeats = [], []
    for side, answer in enumerate(sides):
        times = Counter(hit.id for hit in answer.hits)  # in the order of first sight
        rankings.append(list(times)[:k])
        repeats += [(side, doc) for doc, n in times.items() if n > 1]
    return Heard(query.id, query.text, rankings, repeats)
