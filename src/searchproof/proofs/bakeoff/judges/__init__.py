"""The judges, one in each file. They are listed in `config/judges.py`."""

from searchproof.config.judges import kind_of
from searchproof.core.imports import load_own
from searchproof.proofs.bakeoff.judges.session import Marks, Session


def marks_for(session: Session) -> Marks:
    marks: Marks = load_own(f"proofs.bakeoff.judges.{kind_of(session.judge).function}")(session)
    return marks
