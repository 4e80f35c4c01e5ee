"""The judge `human`: what the grading page shows and saves. It never learns a list's pack."""

import uuid
from typing import Any

from searchproof.core.rng import SeededRng
from searchproof.proofs.bakeoff.judges.session import JudgingSession, Marks
from searchproof.proofs.bakeoff.store.folder import Folder
from searchproof.proofs.bakeoff.store.records import Grid, JudgeScores
from searchproof.runner.grading_page.server import serve_until_stopped
from searchproof.runner.models.grades import TOP_GRADE


def judge(session: JudgingSession) -> Marks:
    state = JudgingState(session)
    interrupted = serve_until_stopped(state, session.settings.port)
    return Marks(state.scores, interrupted=interrupted, saved=True)


class JudgingState:
    def __init__(self, session: JudgingSession) -> None:
        self._session, self._folder = session, Folder(session.settings.dir)
        self._shuffle, self._rubric = self._folder.shuffle(), session.rubric
        self.scores = self._stored()
        self.run = uuid.uuid4().hex

    def overview(self) -> dict[str, Any]:
        return {
            "judge": self._session.argument,
            "sitting": self._page_id(),
            "run": self.run,
            "question": self._rubric.question,
            "grades": self._rubric.grades,
            "done": self.done(),
        }

    def done(self) -> list[bool]:
        return [
            all(label in self.scores.get(topic.id, ()) for label, pack in self._session.packs.items() if pack[index])
            for index, topic in enumerate(self._session.topics)
        ]

    def query(self, index: int) -> dict[str, Any]:
        topic = self._session.topics[index]
        grades = {label: round(score * TOP_GRADE) for label, score in self.scores.get(topic.id, {}).items()}
        lists = [
            {"hits": self._session.packs[label][index], "grade": grades.get(label)} for label in self._columns(index)
        ]
        return {"query": topic.query, "expected": topic.expected, "lists": lists}

    def save(self, page_id: str, index: int, column: int, grade: int) -> None:
        label = self._columns(index)[column]
        if page_id != self._page_id() or not self._session.packs[label][index]:
            raise LookupError
        with self._folder.locked():
            scores = self._stored()  # the same judge may have a second page open
            scores.setdefault(self._session.topics[index].id, {})[label] = grade / TOP_GRADE
            self._folder.save_scores(JudgeScores(shuffle=self._shuffle.id, judge=self._session.judge, scores=scores))
        self.scores = scores

    def _page_id(self) -> str:
        """Identifies the shuffle and the judge. A page left open from another has its columns in another order."""
        return f"{self._shuffle.id} {self._session.judge}"

    def _columns(self, index: int) -> list[str]:
        """Returns the packs in an order that differs by query and judge, and is the same on every visit."""
        return SeededRng(self._page_id(), self._session.topics[index].id).shuffled(self._session.packs)

    def _stored(self) -> Grid:
        stored = self._folder.scores_of(self._session.judge, self._shuffle)
        return stored.scores if stored else {}
