"""What the page shows and saves. It knows lists by their column, so no pack can be followed between queries."""

from typing import Any

from searchproof.core.rng import SeededRng
from searchproof.proofs.bakeoff.judges.session import GRADES, QUESTION, TOP_GRADE, Session
from searchproof.proofs.bakeoff.store.folder import Folder
from searchproof.proofs.bakeoff.store.records import Grid, Scores


class JudgingState:
    def __init__(self, session: Session) -> None:
        self._session, self._folder = session, Folder(session.settings.dir)
        self._shuffle = self._folder.shuffle()
        self.scores = self._stored()

    def overview(self) -> dict[str, Any]:
        return {
            "judge": self._session.argument,
            "sitting": self._sitting(),
            "question": QUESTION,
            "grades": GRADES,
            "done": self.done(),
        }

    def done(self) -> list[bool]:
        """For each query, whether every list that needs a grade has one."""
        return [
            all(label in self.scores.get(topic.id, ()) for label, pack in self._session.packs.items() if pack[place])
            for place, topic in enumerate(self._session.topics)
        ]

    def query(self, place: int) -> dict[str, Any]:
        topic = self._session.topics[place]
        grades = {label: round(score * TOP_GRADE) for label, score in self.scores.get(topic.id, {}).items()}
        lists = [{"hits": self._session.packs[each][place], "grade": grades.get(each)} for each in self._columns(place)]
        return {"query": topic.query, "expected": topic.expected, "lists": lists}

    def save(self, sitting: str, place: int, column: int, grade: int) -> None:
        """Raises `LookupError` for a list that this desk never showed."""
        label = self._columns(place)[column]
        if sitting != self._sitting() or not self._session.packs[label][place]:
            raise LookupError
        with self._folder.locked():
            scores = self._stored()  # the same judge may have a second page open
            scores.setdefault(self._session.topics[place].id, {})[label] = grade / TOP_GRADE
            self._folder.save_scores(Scores(shuffle=self._shuffle.id, judge=self._session.judge, scores=scores))
        self.scores = scores

    def _sitting(self) -> str:
        """A page left open from another judge or shuffle has its columns in another order."""
        return f"{self._shuffle.id} {self._session.judge}"

    def _columns(self, place: int) -> list[str]:
        """Shuffled for each query and judge, and the same whenever they come back to it."""
        return SeededRng(self._sitting(), self._session.topics[place].id).shuffled(self._session.packs)

    def _stored(self) -> Grid:
        stored = self._folder.scores_of(self._session.judge, self._shuffle)
        return stored.scores if stored else {}
