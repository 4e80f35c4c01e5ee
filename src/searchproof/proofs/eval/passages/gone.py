"""On live data, an answer that has left the documents counts for neither side, and a renamed document is no loss."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path

from searchproof.analysis.passages import Passage
from searchproof.analysis.whole_export import ExportCheck, check_size
from searchproof.config.eval import EvalSettings
from searchproof.core.errors import InputError
from searchproof.core.report import Finding
from searchproof.core.wording import count
from searchproof.files.corpus import Corpus
from searchproof.files.questions import Question
from searchproof.proofs.eval.passages.documents import AnswerPresence, DocumentNames, document_of
from searchproof.proofs.eval.passages.store import PassageRecord, read_run

_NO_CORPUS = "With no --corpus, an answer that has left the documents cannot be told, and counts as a miss."


def without_gone(
    questions: list[Question], standings: Mapping[str, AnswerPresence], corpus: Corpus | None, settings: EvalSettings
) -> tuple[list[Question], ExportCheck]:
    if corpus is None:
        return questions, ExportCheck([], [Finding("no-corpus", _NO_CORPUS)])
    sources = corpus.sources
    rows_of = Counter(document_of(corpus.ids[row], sources[row] if sources else None) for row in corpus.probed)
    documents = DocumentNames(rows_of)
    gone = {answer for answer, standing in standings.items() if standing is AnswerPresence.ABSENT}
    is_of_chunks = len(rows_of) < rows_of.total()
    if gone and is_of_chunks:  # they do not show whether an editor or the chunker dropped a text
        gone -= {answer for answer, source in _sources(questions, gone, settings.baseline) if source in documents}
    names_them = any(source in documents for question in questions for source in question.sources)

    def today(question: Question) -> Question:
        answers = tuple(answer for answer in question.answers if answer not in gone)
        has_moved = names_them and not any(source in documents for source in question.sources)
        return replace(question, answers=answers, sources=() if has_moved else question.sources)

    pairs = [(question, today(question)) for question in questions]
    left = [now for was, now in pairs if _is_left(was, now)]
    if not left:
        raise InputError(
            "no answer is in any document of the corpus.",
            "Check that it is a whole export, and that the answers are quoted word for word.",
        )
    dropped = [was for was, now in pairs if not _is_left(was, now)]
    if not gone and not dropped:
        return left, ExportCheck([], [])
    finding = Finding(
        "gone-answers",
        f"{count(len(gone), 'answer')} left both sides, being in no document now. So did "
        f"{count(len(dropped), 'question')} with nothing left to find.",
        [was.query.id for was, now in pairs if was.answers != now.answers or not _is_left(was, now)],
        data={"answers": len(gone), "questions": len(dropped)},
    )
    if dropped and isinstance(settings.baseline, Path):  # those that it lacks had gone when it was saved
        saved = {record.question for record in _records(settings.baseline)}
        dropped = [question for question in dropped if question.query.text in saved]
    before = len(left) + len(dropped)
    gates, findings = check_size(len(left), before, "questions' answers", settings.tolerated_shrinkage)
    return left, ExportCheck(gates, [*findings, finding])


def _is_left(was: Question, now: Question) -> bool:
    """A question with answers needs one of them, and one with only sources needs a source."""
    return bool(now.answers if was.answers else now.sources) or was.has_no_answer


def _records(baseline: object) -> Iterator[PassageRecord]:
    stored = read_run(baseline) if isinstance(baseline, Path) else ()
    return (record for record in stored if isinstance(record, PassageRecord))


def _sources(questions: Sequence[Question], answers: Set[str], baseline: object) -> Iterator[tuple[str, str]]:
    """Yields each of the answers with a document that held it: its question's source, or that of a baseline's hit."""
    wanted = {question.query.text: own for question in questions if (own := answers & set(question.answers))}
    for question in questions:
        yield from ((answer, source) for answer in question.answers if answer in answers for source in question.sources)
    for record in _records(baseline):
        for answer in wanted.get(record.question, ()):
            holders = (hit for hit in record.hits if hit.text and Passage(answer) in Passage(hit.text))
            yield from ((answer, document_of(hit.id, hit.source)) for hit in holders)
