"""Averages the judges' scores for each query and pack, and finds the queries that still lack scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import fsum

from searchproof.proofs.bakeoff.store.records import Grid, JudgeScores, Pack, Topic


@dataclass(frozen=True)
class JudgingTally:
    scores: Grid  # every pack, for each query that some judge finished
    missing: list[str]  # queries that no judge finished, or that one still owes
    left_out: list[str]  # open queries that every judge declined
    owed: dict[str, list[str]]  # judge to the queries that it has yet to finish


def tally(topics: Sequence[Topic], packs: Mapping[str, Pack], judges: Sequence[JudgeScores]) -> JudgingTally:
    """Averages the scores. A judge counts for a query only after scoring all its lists.

    Otherwise a lenient judge who scored only pack A would raise A's mean and not B's.
    """
    result = JudgingTally({}, [], [], {})
    declined = [_declined(judge, topics) for judge in judges]
    for index, topic in enumerate(topics):
        filled = {label for label, pack in packs.items() if pack[index]}
        rows = {
            judge.judge: judge.scores.get(topic.id, {})
            for judge, skips in zip(judges, declined, strict=True)
            if topic.id not in skips
        }
        finished = {name: row for name, row in rows.items() if filled <= row.keys()}
        if finished:
            means = {label: fsum(row[label] for row in finished.values()) / len(finished) for label in filled}
            result.scores[topic.id] = {label: means.get(label, 0.0) for label in packs}
        elif topic.expected is None and not rows:
            result.left_out.append(topic.id)
            continue
        if not finished or len(finished) < len(rows):
            result.missing.append(topic.id)
        for name in rows.keys() - finished.keys():
            result.owed.setdefault(name, []).append(topic.id)
    return result


def _declined(judge: JudgeScores, topics: Sequence[Topic]) -> set[str]:
    """Returns the queries that a judge need not score. One who scored only open queries owes no others."""
    with_answers = {topic.id for topic in topics if topic.expected}
    if judge.scores and with_answers.isdisjoint(judge.scores):
        return {*judge.declined, *with_answers}
    return set(judge.declined)
