"""The one question that every judge answers, and the four steps in which people and models answer it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from searchproof.config.bakeoff import JudgeSettings
from searchproof.core.search import Failure
from searchproof.proofs.bakeoff.store.records import Grid, Pack, Shown, Topic, Usage

QUESTION = "Would you open the right page from this list?"
GRADES = (
    "No: nothing here leads to it",
    "Unlikely: related, but not the right page",
    "Probably: it is there, but I would have to look",
    "Yes: it is plainly there, near the top",
)
TOP_GRADE = len(GRADES) - 1


@dataclass(frozen=True)
class Listing:
    """One pack's hits for one query."""

    topic: Topic
    pack: str
    hits: list[Shown]


@dataclass(frozen=True)
class Session:
    judge: str  # as its scores are stored
    shuffle: str
    topics: Sequence[Topic]
    packs: Mapping[str, Pack]
    settings: JudgeSettings
    function: Callable[..., Any] | None = None  # a judge that Python code handed over

    @property
    def argument(self) -> str:
        return self.judge.partition(":")[2]

    @property
    def file(self) -> Path:
        """The argument as a path, as short as it can be written."""
        path = (self.settings.dir.resolve() / self.argument).resolve()
        return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path

    def listings(self) -> Iterator[Listing]:
        """Every list but the empty ones, which score 0 with no judge asked."""
        for place, topic in enumerate(self.topics):
            yield from (Listing(topic, label, pack[place]) for label, pack in self.packs.items() if pack[place])


@dataclass
class Marks:
    scores: Grid = field(default_factory=dict)
    declined: set[str] = field(default_factory=set)
    failures: list[tuple[str, Failure]] = field(default_factory=list)  # by query id
    usage: Usage | None = None
    interrupted: bool = False
    saved: bool = False  # by the judge itself, as it went

    def give(self, listing: Listing, score: float) -> None:
        self.scores.setdefault(listing.topic.id, {})[listing.pack] = score


def by_rule(session: Session, topics: Iterable[Topic], rule: Callable[[Listing], float]) -> Marks:
    """Score the lists of these queries, and decline the others."""
    marks = Marks(declined={topic.id for topic in session.topics} - {topic.id for topic in topics})
    for listing in session.listings():
        if listing.topic.id not in marks.declined:
            marks.give(listing, rule(listing))
    return marks
