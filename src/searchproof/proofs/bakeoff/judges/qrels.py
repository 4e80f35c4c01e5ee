"""The judge `qrels:F`, which divides the grade of a list's best hit by the query's best grade."""

from dataclasses import replace

from searchproof.core.errors import InputError
from searchproof.core.urls import page_key
from searchproof.core.wording import listed
from searchproof.files.trec.qrels import read_qrels
from searchproof.proofs.bakeoff.judges.session import JudgingSession, Listing, Marks, by_rule
from searchproof.proofs.bakeoff.store.records import Grading


def judge(session: JudgingSession) -> Marks:
    grading = Grading(session.settings.grade_field, session.settings.grades)
    qrels = read_qrels(session.file, grading.grade_field, dict(grading.grades))
    relevant: dict[str, dict[str, float]] = {}
    for topic in session.topics:
        graded = sorted((qrels.get(topic.id) or qrels.get(topic.query) or {}).items(), key=lambda pair: pair[1])
        if pages := {page_key(doc): grade for doc, grade in graded if grade > 0}:
            relevant[topic.id] = pages
    if not relevant:
        raise InputError(
            f"{session.file} has nothing relevant for any query here: its queries are {listed(qrels)}, "
            f"and the bake-off's are {listed(topic.id for topic in session.topics)}.",
            "Use the same query ids in both.",
        )

    def best(listing: Listing) -> float:
        grades = relevant[listing.topic.id]
        return max(grades.get(page_key(hit.url), 0.0) for hit in listing.hits) / max(grades.values())

    marks = by_rule(session, [topic for topic in session.topics if topic.id in relevant], best)
    return marks if grading == Grading() else replace(marks, grading=grading)
