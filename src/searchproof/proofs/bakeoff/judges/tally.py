"""Several judges' scores as one for each query and pack, and which queries still lack theirs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import fsum

from searchproof.proofs.bakeoff.store.records import Grid, Pack, Scores, Topic


@dataclass(frozen=True)
class Tally:
    scores: Grid  # every pack, for each query that some judge finished
    missing: list[str]  # queries that no judge finished, or that one still owes
    left_out: list[str]  # open queries that no judge scored
    owed: dict[str, list[str]]  # judge to the queries that it has yet to finish


def tally(topics: Sequence[Topic], packs: Mapping[str, Pack], judges: Sequence[Scores]) -> Tally:
    """A judge counts for a query only with all its lists scored, or a lenient one would favour some packs."""
    result = Tally({}, [], [], {})
    declined = [_declined(judge, topics) for judge in judges]
    for place, topic in enumerate(topics):
        filled = {label for label, pack in packs.items() if pack[place]}
        rows = {
            judge.judge: judge.scores.get(topic.id, {})
            for judge, skips in zip(judges, declined, strict=True)
            if topic.id not in skips
        }
        finished = {name: row for name, row in rows.items() if filled <= row.keys()}
        if finished:
            result.scores[topic.id] = {
                label: fsum(row[label] for row in finished.values()) / len(finished) if label in filled else 0.0
                for label in packs
            }
        elif topic.expected is None and not any(rows.values()):
            result.left_out.append(topic.id)
            continue
        if not finished or len(finished) < len(rows):
            result.missing.append(topic.id)
        for name in rows.keys() - finished.keys():
            result.owed.setdefault(name, []).append(topic.id)
    return result


def _declined(judge: Scores, topics: Sequence[Topic]) -> set[str]:
    """A judge who scored only open queries was brought in for those, and owes no others."""
    with_answers = {topic.id for topic in topics if topic.expected}
    return {*judge.declined, *(with_answers if with_answers.isdisjoint(judge.scores) else ())}
