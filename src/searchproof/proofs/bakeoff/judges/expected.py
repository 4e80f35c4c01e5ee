"""The judge `expected`, which gives 1 if a hit is on the expected domain, or is the expected URL or id."""

from searchproof.analysis.matching import is_expected
from searchproof.core.errors import InputError
from searchproof.proofs.bakeoff.judges.session import Listing, Marks, Session, by_rule


def judge(session: Session) -> Marks:
    topics = [topic for topic in session.topics if topic.expected]
    if not topics:
        raise InputError(
            "every query is open, so the expected judge has nothing to look for.",
            "Use another judge, or give expected answers and collect again with --fresh.",
        )
    return by_rule(session, topics, _found)


def _found(listing: Listing) -> float:
    return float(any(is_expected(hit.url, listing.topic.expected) for hit in listing.hits))
