"""Is an answer that no question retrieves in the index at all? The target is asked for it by its own words."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from searchproof.analysis.passages import Passage, held
from searchproof.core.rng import evenly
from searchproof.core.search import Hit, Query
from searchproof.core.words import start_of
from searchproof.diagnosis.experiments import Experiments, NoMoreExperiments
from searchproof.proofs.eval.passages.scoring import PassageTally
from searchproof.proofs.eval.passages.store import Retrieved

_TRIED = 40  # answers that were missed; each takes a query or more
_CONTROLS = 10  # answers that were retrieved, which show that this target finds a passage by its own words
_PAGE, _ROOMY = 10, 50  # hits; an answer that is not among so many was not merely crowded out


class Missed(NamedTuple):
    question: int
    answer: str


@dataclass
class Unretrieved:
    indexed: set[Missed] = field(default_factory=set)
    unfound: list[Missed] = field(default_factory=list)  # though the list had room, and other answers are found so
    tried: int = 0


def newly_missed(tally: PassageTally, before: PassageTally | None) -> list[Missed]:
    """Returns the answers that this run retrieves nothing of, leaving out those that the baseline missed too."""
    missed = [Missed(n, answer) for n, answers in sorted(tally.missed.items()) for answer in answers]
    if before is None:
        return missed
    return [
        Missed(n, answer) for n, answer in missed if n not in before.failures and answer not in before.missed.get(n, ())
    ]


def ask_by_answers(
    experiments: Experiments, tally: PassageTally, read: Callable[[Hit], Retrieved], before: PassageTally | None
) -> Unretrieved:
    questions, shown = tally.scorer.questions, Unretrieved()

    def query_for(missed: Missed) -> Query:
        return Query(start_of(missed.answer), _PAGE, questions[missed.question].query.params)

    def is_among(missed: Missed, hits: list[Hit]) -> bool:
        return bool(held(Passage(missed.answer), [Passage(read(hit).text or "") for hit in hits]).gains)

    missed, unfound = newly_missed(tally, before), []
    with suppress(NoMoreExperiments):
        for one in (missed[place] for place in evenly(range(len(missed)), _TRIED)):
            answer, depth = experiments.ask_deeply(query_for(one))
            shown.tried += answer.whole
            if is_among(one, answer.hits):
                shown.indexed.add(one)
            elif answer.whole:
                unfound.append((one, answer.hits, depth))
        retrieved = [n for n, question in enumerate(questions) if question.answers and n not in tally.missed]
        controls = [Missed(n, questions[n].answers[0]) for n in evenly(retrieved, _CONTROLS if unfound else 0)]
        if controls and all(is_among(one, experiments.ask(query_for(one)).hits) for one in controls):
            shown.unfound = [
                one for one, hits, depth in unfound if len(hits) >= _ROOMY or experiments.has_ended(hits, depth)
            ]
    return shown
