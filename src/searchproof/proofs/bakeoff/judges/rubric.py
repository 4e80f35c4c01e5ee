"""The question that people and models are asked of each list, and what each grade means."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from searchproof.core.errors import InputError
from searchproof.files.text import read_text
from searchproof.proofs.bakeoff.store.records import Topic


@dataclass(frozen=True)
class Rubric:
    question: str
    grades: tuple[str, str, str, str]
    expected: str  # what an expected answer may be


_PAGES = Rubric(
    "Would you open the right page from this list?",
    (
        "No: nothing here leads to it",
        "Unlikely: related, but not the right page",
        "Probably: it is there, but I would have to look",
        "Yes: it is plainly there, near the top",
    ),
    "a domain, a URL or an id",
)
_PASSAGES = Rubric(
    "Could you give the answer from these passages alone?",
    (
        "No: nothing here bears on it",
        "Hardly: on the topic, but without the answer",
        "Partly: some of the answer is there",
        "Yes: all of the answer is there",
    ),
    "the text that answers it",
)
_ANY_GRADES = ("Not at all", "A little", "Mostly", "Fully")


def rubric_for(topics: Iterable[Topic], path: Path | None = None) -> Rubric:
    """Returns the user's rubric, or else the one that fits the expected answers."""
    if path is None:
        return _PASSAGES if any(topic.passages for topic in topics) else _PAGES
    if not (question := read_text(path).strip()):
        raise InputError(f"the rubric {path} is empty.", "Write in it the question that judges answer of each list.")
    return Rubric(question, _ANY_GRADES, "a text, a domain, a URL or an id")
