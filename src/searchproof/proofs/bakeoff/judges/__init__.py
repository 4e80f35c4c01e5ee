"""Step 3 scores the packs. Each judge has a file here, and an entry in `config/judges.py`."""

from searchproof.config.judges import kind_of
from searchproof.core.imports import load_own
from searchproof.proofs.bakeoff.judges.session import JudgingSession, Marks


def marks_for(session: JudgingSession) -> Marks:
    """Runs the judge that the session names."""
    marks: Marks = load_own(f"proofs.bakeoff.judges.{kind_of(session.judge).function}")(session)
    return marks
