"""Says why answers were not retrieved: a fault of the retriever, the chunker, the index, or the questions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from searchproof.analysis.titles import with_titles
from searchproof.core.gates import error_finding
from searchproof.core.report import Finding
from searchproof.core.wording import count, one_line
from searchproof.proofs.eval.passages.collect import Side
from searchproof.proofs.eval.passages.documents import AnswerPresence
from searchproof.proofs.eval.passages.scoring import PassageScorer, PassageTally
from searchproof.proofs.eval.passages.unretrieved import Missed, Unretrieved, newly_missed


def passage_findings(side: Side, before: Side | None, standings: Mapping[str, AnswerPresence]) -> Iterator[Finding]:
    """`standings` says where the corpus has each answer, if there is one."""
    sides = [side, before] if before else [side]
    known = before.known_faults if before else ()
    for tally in (one.tally for one in sides):
        if tally.failures:
            yield error_finding([(tally.scorer.queries[n], failure) for n, failure in sorted(tally.failures.items())])
            break
    yield from (fault for fault in side.faults if fault.kind not in known)
    if before and side.tally.has_other_chunks(before.tally) and side.tally.scorer.context_chars is None:
        sizes = {one.tally.name: round(one.tally.hit_size) for one in sides}
        said = " and ".join(f"{size:,} characters in {name}" for name, size in sizes.items())
        message = f"A hit has {said}, so the same k favours the larger. Compare at one cost, with --context-chars."
        yield Finding("unequal-context", message, data={"characters": sizes})
    yield from _about_answers(side, before.tally if before else None, standings)
    yield from (fault.as_known() for fault in side.faults if fault.kind in known)
    for one in sides:
        yield from _about_hits(one.tally)
    if written := sum(question.is_model_written for question in side.tally.scorer.questions):
        message = f"{count(written, 'question is', 'questions are')} model-written, and may be easier than people's."
        yield Finding("model-written", message, data={"questions": written})


def _about_answers(
    side: Side, before: PassageTally | None, standings: Mapping[str, AnswerPresence]
) -> Iterator[Finding]:
    tally, scorer, shown = side.tally, side.tally.scorer, side.unretrieved or Unretrieved()
    incomplete = [*_answers(tally.missed), *_answers(tally.split)]
    absent = sorted(one for one in incomplete if standings.get(one.answer) is AnswerPresence.ABSENT)
    # A retriever that is at fault may not find a passage even by its own words.
    unfound = [] if side.faults else sorted(set(shown.unfound) - set(absent))
    if unfound:
        kind, what = "not-indexed", "in the corpus and not indexed, or always filtered out"
        if not standings:
            kind, what = "answer-in-no-document", "in no document that the target has, or always filtered out"
        message = f"{_counted(unfound)} {what}: their own words do not find them, as they do other answers."
        yield _finding(kind, message, unfound, scorer, {"tried": shown.tried})
    explained = {*absent, *unfound}
    if missed := [one for one in newly_missed(tally, before) if one not in explained]:
        yield _never_retrieved(missed, shown, tally, before)
    if absent:
        message = (
            f"{_counted(absent)} in no document of the corpus, so no retriever could find them. "
            "An answer must be quoted word for word."
        )
        yield _finding("answer-in-no-document", message, absent, scorer, {"known": True} if before else {})
    every = (Missed(n, answer) for n, question in enumerate(scorer.questions) for answer in question.answers)
    in_chunks = {one for one in every if side.retrieves_rows and standings.get(one.answer) is AnswerPresence.SPLIT}
    if split := sorted(in_chunks.union(_answers(tally.split)) - explained):
        now, then = len(_answers(tally.split)), len(_answers(before.split)) if before else None
        message = f"{_counted(split)} split by the chunker, and no hit holds the whole."
        if before:
            message += f" In the hits, that is {now:,} for {tally.name} and {then:,} for {before.name}."
        yield _finding("answer-split", message, split, scorer, {"known": True} if then and then >= now else {})


def _never_retrieved(
    missed: list[Missed], shown: Unretrieved, tally: PassageTally, before: PassageTally | None
) -> Finding:
    scorer = tally.scorer
    place = f"the first {scorer.context_chars:,} characters" if scorer.context_chars else f"the top {scorer.depth:,}"
    message = f"{_counted(missed)} never retrieved: {tally.name} has no part of them in {place}"
    message += f", though {before.name} has." if before else "."
    if shown.indexed:
        message += f" Of {shown.tried:,} tried, {len(shown.indexed):,} are indexed, since their own words find them."
    missed.sort(key=lambda one: one not in shown.indexed)
    return _finding("never-retrieved", message, missed, scorer, {"tried": shown.tried, "indexed": len(shown.indexed)})


def _about_hits(tally: PassageTally) -> Iterator[Finding]:
    scorer, name = tally.scorer, tally.name
    if tally.textless and scorer.ideal.gained.any():
        message = f"{tally.textless:,} of the {tally.hits:,} hits of {name} have no text, and so hold no answer."
        yield Finding("no-text", message, data={"run": name, "hits": tally.textless})
    if tally.hits and not tally.knows_a_source and not scorer.ideal.gained.all():
        message = (
            f"No hit of {name} can be told to come from a source that the questions name. Give the hits a source "
            'field, or name theirs in the config: fields = { source = "..." }.'
        )
        yield Finding("no-source", message, data={"run": name})
    answered = len(scorer.queries) - len(tally.failures)
    if tally.hits and 2 * len(tally.short) > answered:
        room = f"{scorer.context_chars:,} characters" if scorer.context_chars else count(scorer.wanted, "hit")
        message = (
            f"For {count(len(tally.short), 'question')}, {name} gives less than the {room} that are scored, with at "
            f"most {count(int(tally.lengths.max()), 'hit')}. Raise --k, or the retriever's own k."
        )
        yield Finding("short-lists", message, [scorer.queries[n] for n in tally.short], data={"run": name})


def _answers(by_question: Mapping[int, Iterable[str]]) -> list[Missed]:
    return [Missed(n, answer) for n, answers in by_question.items() for answer in answers]


def _counted(answers: Sequence[Missed]) -> str:
    return count(len(answers), "answer is", "answers are")


def _finding(
    kind: str, message: str, answers: Sequence[Missed], scorer: PassageScorer, data: dict[str, Any]
) -> Finding:
    examples = [
        f'{scorer.queries[n]}: "{one_line(scorer.questions[n].query.text, 80)}" has the answer "{one_line(answer, 80)}"'
        for n, answer in answers[:3]
    ]
    questions = {scorer.queries[n]: scorer.questions[n].query.text for n, _ in answers}
    return with_titles(
        Finding(kind, message, list(questions), examples, {"answers": len(answers)} | data), questions.get
    )
