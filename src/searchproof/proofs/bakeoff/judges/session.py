"""What every judge is given and returns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import UNSET, UnsetType

from searchproof.config.bakeoff import JudgeSettings
from searchproof.core.search import Failure
from searchproof.proofs.bakeoff.judges.rubric import Rubric, rubric_for
from searchproof.proofs.bakeoff.store.records import Grading, Grid, Manifest, Pack, PackHit, Topic
from searchproof.runner.models.usage import Usage


@dataclass(frozen=True)
class Listing:
    """One pack's hits for one query."""

    topic: Topic
    pack: str
    hits: list[PackHit]


@dataclass(frozen=True)
class JudgingSession:
    """What one judge is given: the queries and the packs, but never the key."""

    judge: str  # the name that its scores are stored under
    shuffle: str
    manifest: Manifest
    packs: Mapping[str, Pack]
    settings: JudgeSettings
    function: Callable[..., Any] | None = None  # a judge that Python code handed over

    @property
    def topics(self) -> list[Topic]:
        return self.manifest.queries

    @property
    def argument(self) -> str:
        return self.judge.partition(":")[2]

    @property
    def rubric(self) -> Rubric:
        return rubric_for(self.topics, self.settings.rubric)

    @property
    def file(self) -> Path:
        """The argument as a path, relative to the working folder where possible."""
        path = (self.settings.dir.resolve() / self.argument).resolve()
        return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path

    def listings(self) -> Iterator[Listing]:
        """Yields every list that has hits. An empty list scores 0 without a judge."""
        for index, topic in enumerate(self.topics):
            yield from (Listing(topic, label, pack[index]) for label, pack in self.packs.items() if pack[index])


@dataclass
class Marks:
    """What one judge returns."""

    scores: Grid = field(default_factory=dict)
    declined: set[str] = field(default_factory=set)
    failures: list[tuple[str, Failure]] = field(default_factory=list)  # by query id
    usage: Usage | None = None
    interrupted: bool = False
    grading: Grading | UnsetType = UNSET
    saved: bool = False  # the judge has already stored its scores
    kept_earlier: bool = False  # these were not stored, since an earlier run got further

    def give(self, listing: Listing, score: float) -> None:
        self.scores.setdefault(listing.topic.id, {})[listing.pack] = score


def by_rule(session: JudgingSession, topics: Iterable[Topic], rule: Callable[[Listing], float]) -> Marks:
    """Scores the lists of these queries by the rule, and declines the other queries."""
    marks = Marks(declined={topic.id for topic in session.topics} - {topic.id for topic in topics})
    for listing in session.listings():
        if listing.topic.id not in marks.declined:
            marks.give(listing, rule(listing))
    return marks
