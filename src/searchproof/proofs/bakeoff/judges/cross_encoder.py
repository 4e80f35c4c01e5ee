"""The judge `cross-encoder:MODEL`. A list's score is its hits' DCG, over that of k perfect ones."""

import math

from searchproof.proofs.bakeoff.judges.session import JudgingSession, Marks
from searchproof.runner.models.cross_encoder import cross_encoder_grades


def judge(session: JudgingSession) -> Marks:
    listings, marks = list(session.listings()), Marks()
    pairs = [(one.topic.query, f"{hit.title} {hit.snippet}".strip()) for one in listings for hit in one.hits]
    grades = iter(cross_encoder_grades(session.argument, pairs))
    discounts = [1 / math.log2(rank + 2) for rank in range(session.manifest.k)]
    for listing in listings:
        gain = math.fsum(next(grades) * discount for discount in discounts[: len(listing.hits)])
        marks.give(listing, gain / math.fsum(discounts))
    return marks
