"""The judge `python:module:function`, which calls `function(query, expected, hits)` for a score from 0 to 1."""

import msgspec

from searchproof.core.imports import load_function
from searchproof.proofs.bakeoff.judges.session import JudgingSession, Listing, Marks
from searchproof.runner.models.functions import scores_by


def judge(session: JudgingSession) -> Marks:
    def arguments(listing: Listing) -> tuple[object, ...]:
        return listing.topic.query, listing.topic.expected, msgspec.to_builtins(listing.hits)

    function = session.function or load_function(session.judge, session.settings.root)
    marks, listings = Marks(), list(session.listings())
    for listing, outcome in scores_by(function, session.judge, listings, arguments, session.settings.judge_timeout_s):
        if outcome.failure:
            marks.failures.append((listing.topic.id, outcome.failure))
        elif outcome.value is None:
            marks.declined.add(listing.topic.id)
        else:
            marks.give(listing, outcome.value)
    return marks
