"""Says why answers were not retrieved: a fault of the retriever, the chunker, the index, or the questions."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any

from searchproof.core.gates import error_finding, nearly_all
from searchproof.core.kinds import kinds
from searchproof.core.report import Finding
from searchproof.core.stats import SIGNIFICANCE, sign_p_value
from searchproof.core.wording import count, listed, one_line
from searchproof.proofs.eval.passages.collect import Side
from searchproof.proofs.eval.passages.documents import AnswerPresence
from searchproof.proofs.eval.passages.scoring import UNASKED, PassageTally
from searchproof.proofs.eval.passages.unretrieved import Missed, Unretrieved, newly_missed


def passage_findings(side: Side, before: Side | None, shortfall: "Shortfall") -> Iterator[Finding]:
    sides = [side, before] if before else [side]
    for one in sides:
        failures = sorted(one.tally.failures.items())
        if errors := [(n, failure) for n, failure in failures if one is side or failure.kind != UNASKED]:
            yield error_finding([(one.tally.scorer.queries[n], failure) for n, failure in errors])
            break
    yield from shortfall.new_faults
    if before and side.tally.has_other_chunks(before.tally) and side.tally.scorer.context_chars is None:
        message = f"{_sizes(side.tally, before.tally)} The same k favours the larger, so give --context-chars."
        sizes = {one.tally.name: round(one.tally.hit_size) for one in sides}
        yield Finding("unequal-context", message, data={"characters": sizes})
    yield from shortfall.findings
    yield from (fault.as_known() for fault in side.faults if fault not in shortfall.new_faults)
    for one in sides:
        yield from _about_hits(one.tally)
    if written := sum(question.is_model_written for question in side.tally.scorer.questions):
        message = f"{count(written, 'question is', 'questions are')} model-written, and may be easier than people's."
        yield Finding("model-written", message, data={"questions": written})


def added_questions(baseline: PassageTally) -> Finding:
    added = list(compress(baseline.scorer.queries, baseline.unasked))
    message = (
        f"{baseline.name} lacks {count(len(added), 'question')}, which only a floor holds until it is saved again."
    )
    return Finding("added-questions", message, added, data={"questions": len(added)})


class Shortfall:
    """Why one side's hits lack answers. `standings` says where the corpus has each answer, if there is one.

    `causes` has each kind of finding that could have made a loss, with the ids of the questions that it touches.
    """

    def __init__(self, side: Side, before: Side | None, standings: Mapping[str, AnswerPresence]) -> None:
        self._tally, self._before = side.tally, before.tally if before else None
        self._scorer, self._shown = side.tally.scorer, side.unretrieved or Unretrieved()
        self.new_faults = [fault for fault in side.faults if not before or fault.kind not in before.known_faults]
        self.causes = {fault.kind: set(self._scorer.queries) for fault in self.new_faults}
        self.findings: list[Finding] = []

        incomplete = [*_answers(self._tally.missed), *_answers(self._tally.split)]
        absent = {one for one in incomplete if standings.get(one.answer) is AnswerPresence.ABSENT}
        missed = [one for one in newly_missed(self._tally, self._before) if one not in absent]
        # A retriever that is at fault may not find a passage even by its own words.
        unfound = set() if side.faults else set(self._shown.unfound) - absent
        # Only a sample was tried. If hardly any of it is indexed, it speaks for the rest.
        speaks_for_all = unfound and nearly_all(len(self._shown.unfound), self._shown.tried)
        unindexed = set(missed) - self._shown.indexed if speaks_for_all else unfound
        if unindexed:
            self._add_not_indexed(unindexed, len(unfound), has_a_corpus=bool(standings))
        if unretrieved := [one for one in missed if one not in unindexed]:
            self._add_never_retrieved(unretrieved)
        if absent:
            message = (
                f"{_counted(absent)} in no document of the corpus, so no retriever could find them. "
                "An answer must be quoted word for word."
            )
            self._add("answer-in-no-document", message, sorted(absent), is_news=before is None)
        split = set(_answers(self._tally.split))
        if side.retrieves_rows:
            every = _answers({n: question.answers for n, question in enumerate(self._scorer.questions)})
            split |= {one for one in every if standings.get(one.answer) is AnswerPresence.SPLIT}
        if split := split - absent - unindexed:
            self._add_split(sorted(split), missed)

    def _add_not_indexed(self, answers: Collection[Missed], unfound: int, *, has_a_corpus: bool) -> None:
        kind, what = "not-indexed", "in the corpus and not indexed"
        if not has_a_corpus:
            kind, what = "answer-in-no-document", "in no document that the target has"
        sources = Counter(source for one in answers for source in self._scorer.questions[one.question].sources)
        documents = [source for source, _ in sources.most_common()]
        whose = f" of {listed(documents, 3)}" if documents else ""
        message = (
            f"{count(len(answers), 'answer')}{whose} {'is' if len(answers) == 1 else 'are'} {what}, or always filtered "
            f"out. Of {self._shown.tried:,} tried, {unfound:,} are not found by their own words, as other answers are."
        )
        self.causes[kind] = self._ids(answers)
        self._add(kind, message, sorted(answers), tried=self._shown.tried, documents=documents)

    def _add_never_retrieved(self, answers: Sequence[Missed]) -> None:
        scorer, shown, before = self._scorer, self._shown, self._before
        room = f"the first {scorer.context_chars:,} characters" if scorer.context_chars else f"the top {scorer.depth:,}"
        message = f"{_counted(answers)} not in {room} of {self._tally.name}"
        message += f", though {before.name} has them there." if before else "."
        if shown.indexed:
            message += f" Of {shown.tried:,} tried, {len(shown.indexed):,} are indexed."
        self._add(
            "never-retrieved",
            message,
            sorted(answers, key=lambda one: one not in shown.indexed),
            is_news=not before or self._have_grown(self._tally.missed, before.missed),
            tried=shown.tried,
            indexed=len(shown.indexed),
        )

    def _add_split(self, answers: Sequence[Missed], missed: Sequence[Missed]) -> None:
        """A hit that is much smaller also has fewer words to be found by, so such chunks lose whole answers too."""
        tally, before = self._tally, self._before
        message = f"{_counted(answers)} split over several chunks"
        message += f", against {len(_answers(before.split)):,} in {before.name}." if before else "."
        has_grown = before is not None and self._have_grown(tally.split, before.split)
        if before and has_grown:
            is_smaller = tally.has_other_chunks(before) and tally.hit_size < before.hit_size
            message = f"The chunks are smaller, and {message} {_sizes(tally, before)}" if is_smaller else message
            self.causes["answer-split"] = self._ids([*answers, *missed] if is_smaller else answers)
        self._add("answer-split", message, answers, is_news=has_grown or not before)

    def _have_grown(self, now: Mapping[int, list[str]], then: Mapping[int, list[str]]) -> bool:
        """Any change of chunks cuts or misses some answers and mends others, so only a significant rise is news."""
        assert self._before
        unknown = self._tally.failures.keys() | self._before.failures.keys()
        rises, falls = len(now.keys() - then.keys() - unknown), len(then.keys() - now.keys() - unknown)
        return rises > falls and sign_p_value(rises, falls) <= SIGNIFICANCE

    def _ids(self, answers: Iterable[Missed]) -> set[str]:
        return {self._scorer.queries[one.question] for one in answers}

    def _add(self, kind: str, message: str, answers: Sequence[Missed], *, is_news: bool = True, **data: Any) -> None:
        """A comparison has one example, since its page shows the questions that lost, with their hits."""
        examples = [
            f'"{one_line(self._scorer.questions[n].query.text, 80)}" has the answer "{one_line(answer, 80)}"'
            for n, answer in answers[: 1 if self._before else 3]
        ]
        ids = list(dict.fromkeys(self._scorer.queries[one.question] for one in answers))
        step = {"next": kinds()[kind].next} if kind in self.causes else {}
        finding = Finding(kind, message, ids, examples, {"answers": len(answers)} | data | step)
        self.findings.append(finding if is_news else finding.as_known())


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


def _counted(answers: Collection[Missed]) -> str:
    return count(len(answers), "answer is", "answers are")


def _sizes(now: PassageTally, before: PassageTally) -> str:
    return f"A hit has {now.hit_size:,.0f} characters in {now.name}, and {before.hit_size:,.0f} in {before.name}."
