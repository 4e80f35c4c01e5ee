"""Asks live targets the questions. Each answer is saved and scored as it comes, and then the experiments are made."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from searchproof.analysis.matching import text_of
from searchproof.core.errors import InputError
from searchproof.core.gates import nearly_all
from searchproof.core.report import Finding
from searchproof.core.search import Answer, Hit, Query
from searchproof.core.wording import encodable, listed
from searchproof.diagnosis.embedding import SAMPLED, Indexed, OwnText
from searchproof.diagnosis.experiments import Experiments
from searchproof.files.corpus import Corpus
from searchproof.proofs.eval.collect import Meter, with_params
from searchproof.proofs.eval.passages.scoring import PassageScorer, PassageTally
from searchproof.proofs.eval.passages.store import PassageRecord, Retrieved, RunWriter, writing_run
from searchproof.proofs.eval.passages.unretrieved import Unretrieved, ask_by_answers
from searchproof.runner.collect import Stop
from searchproof.runner.progress import tracked
from searchproof.runner.sessions import TargetSession, in_step, open_session
from searchproof.targets.spec import TargetSpec

SOURCE = "source"
_HITS_CHECKED = 200  # if none of so many has a text, a setting is wrong


@dataclass(eq=False)
class Side:
    """One run: its credit, its file, and what experiments showed of its target."""

    tally: PassageTally
    path: Path
    known_faults: Sequence[str] = ()  # their kinds
    faults: list[Finding] = field(default_factory=list)
    unretrieved: Unretrieved | None = None
    retrieves_rows: bool = False  # the corpus is this target's own chunks
    params: Mapping[str, Any] | None = None  # of a sweep
    meter: Meter = field(default_factory=Meter)


class PassageReader:
    """A hit's text and source are its own, or else its corpus row's."""

    def __init__(self, corpus: Corpus | None, text_field: str) -> None:
        self._text_field, self._corpus = text_field, corpus
        self._row_of = {name: row for row, name in enumerate(corpus.ids)} if corpus else {}
        self._sources = corpus and corpus.sources

    def read(self, hit: Hit) -> Retrieved:
        text, source = text_of(hit, self._text_field), hit.field(SOURCE)
        if self._corpus and (row := self._row_of.get(hit.id)) is not None:
            text = self._corpus.texts[row] if text is None else text
            source = source or (self._sources[row] if self._sources else None)
        return Retrieved(hit.id, text if text is None or text.isascii() else encodable(text), source or None)

    def is_a_row(self, passage: Indexed) -> bool:
        row = self._row_of.get(passage.id)
        return self._corpus is not None and row is not None and self._corpus.texts[row] == passage.text

    def is_own(self, passage: Indexed, hit: Hit) -> bool:
        return self.read(hit).text == passage.text


def ask_targets(
    specs: Sequence[TargetSpec],
    sides: Sequence[Side],
    reader: PassageReader,
    before: PassageTally | None,
    *,
    experiment: bool,
) -> Stop:
    """Fills each target's side. After an outage or Ctrl-C, each question that is left has that as its failure."""
    scorer = sides[0].tally.scorer
    with ExitStack() as files:
        writers = [files.enter_context(writing_run(side.path)) for side in sides]
        with Stop() as stop, ExitStack() as opened:
            sessions = [opened.enter_context(open_session(spec)) for spec in specs]
            samples = _collect(sessions, sides, writers, reader)
            for session, side, writer, sample in zip(sessions, sides, writers, samples, strict=True):
                side.retrieves_rows = all(map(reader.is_a_row, sample))
                if experiment and not nearly_all(len(side.tally.failures), len(scorer.queries)):
                    experiments = Experiments.unasked(session)
                    side.faults = OwnText(experiments, reader.is_own).faults(sample)
                    if side is sides[0]:
                        side.unretrieved = ask_by_answers(experiments, side.tally, reader.read, before)
                side.known_faults = writer.faults = [finding.kind for finding in side.faults]
        for side, writer in zip(sides, writers, strict=True):
            for n in (~side.tally.seen).nonzero()[0].tolist():
                query = scorer.questions[n].query
                writer.add(record := PassageRecord(query.text, query.params, failure=stop.failure))
                side.tally.add(n, record)
    for side, writer in zip(sides, writers, strict=True):
        side.path = writer.path
    return stop


def _collect(
    sessions: Sequence[TargetSession], sides: Sequence[Side], writers: Sequence[RunWriter], reader: PassageReader
) -> list[list[Indexed]]:
    """Returns some of the passages that each target retrieved, from all through the run."""
    scorer = sides[0].tally.scorer
    size = len(scorer.questions)
    samples: list[dict[str, Indexed]] = [{} for _ in sides]
    for n, answers in tracked(_answers(sessions, sides[0]), "Asking", size):
        for side, writer, sample, answer in zip(sides, writers, samples, answers, strict=True):
            record = _record(scorer, n, answer, reader)
            writer.add(record)
            side.tally.add(n, record, [hit.score for hit in answer.hits])
            if side.tally.textless == side.tally.hits > 0 and (side.tally.hits >= _HITS_CHECKED or n == size - 1):
                _refuse_textless(scorer, side.tally.name, answer)
            if n % max(1, size // (4 * SAMPLED)) == 0:
                for hit in record.hits[: max(2, 4 * SAMPLED // size)]:
                    if hit.text and hit.text.strip():
                        sample.setdefault(hit.text, Indexed(hit.id, hit.text, record.params))
    return [list(sample.values()) for sample in samples]


def _answers(sessions: Sequence[TargetSession], first: Side) -> Iterator[tuple[int, Sequence[Answer]]]:
    scorer = first.tally.scorer

    def query(n: int) -> Query:
        return with_params(scorer.questions[n].query, first.params or {}).asking_for(scorer.k)

    numbers = range(len(scorer.questions))
    if len(sessions) == 1:
        with closing(sessions[0].ask(numbers, query)) as alone:
            for n, answer in alone:
                first.meter.add(answer, sessions[0].target)
                yield n, [answer]
        return
    with closing(in_step([session.target for session in sessions]).ask(numbers, query)) as paired:
        yield from paired


def _record(scorer: PassageScorer, n: int, answer: Answer, reader: PassageReader) -> PassageRecord:
    query = scorer.questions[n].query
    if not answer.whole:
        return PassageRecord(query.text, query.params, failure=answer.trouble)
    hits = [hit for hit, _ in scorer.within_context(map(reader.read, answer.hits[: scorer.k]))]
    return PassageRecord(query.text, query.params, hits, more=len(answer.hits) >= min(scorer.k, len(hits) + 1))


def _refuse_textless(scorer: PassageScorer, name: str, answer: Answer) -> None:
    if scorer.context_chars is not None or scorer.ideal.gained.any():
        fields = listed(answer.hits[0].fields, 12) if answer.hits and answer.hits[0].fields else "only an id"
        raise InputError(
            f"the hits of {name} have no text (they have: {fields}), and none is a row of a corpus.",
            'Name their field in the config, as fields = { text = "..." }, or give the chunks as --corpus.',
        )
