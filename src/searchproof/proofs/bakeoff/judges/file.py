"""The judge `file:F`, which reads a score sheet that was filled in elsewhere."""

from searchproof.core.errors import InputError
from searchproof.proofs.bakeoff.judges.session import JudgingSession, Marks
from searchproof.proofs.bakeoff.judges.sheet import read_sheet


def judge(session: JudgingSession) -> Marks:
    cells = read_sheet(session.file, session.topics, list(session.packs), session.shuffle)
    # A query whose rows were deleted belongs to another judge. A query with blank rows is still to be scored.
    marks = Marks(declined={topic.id for topic in session.topics} - {query for query, _ in cells})
    for listing in session.listings():
        if (score := cells.get((listing.topic.id, listing.pack))) is not None:
            marks.give(listing, score)
    if not marks.scores:
        raise InputError(f"{session.file} has no scores in it.", "Fill in its grade or its score column, and save it.")
    return marks
