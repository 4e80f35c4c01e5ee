"""The judge `expected`, which gives 1 if a hit is on the expected domain, or is the expected URL or id.

Where passages are expected, it gives the share of them that the list holds.
"""

from searchproof.analysis.markup import plain_text
from searchproof.analysis.matching import is_expected
from searchproof.analysis.passages import Passage, distinct_answers, held
from searchproof.core.errors import InputError
from searchproof.proofs.bakeoff.judges.session import JudgingSession, Listing, Marks, by_rule


def judge(session: JudgingSession) -> Marks:
    topics = [topic for topic in session.topics if topic.expected]
    if not topics:
        raise InputError(
            "every query is open, so the expected judge has nothing to look for.",
            "Use another judge, or give expected answers and collect again with --fresh.",
        )
    return by_rule(session, topics, _found)


def _found(listing: Listing) -> float:
    if any(is_expected(hit.url, listing.topic.expected) for hit in listing.hits):
        return 1.0
    answers = distinct_answers(filter(None, map(plain_text, listing.topic.passages))).values()
    passages = [Passage(hit.snippet) for hit in listing.hits]
    return sum(held(answer, passages).size for answer in answers) / max(1, sum(answer.size for answer in answers))
