"""The records that a bake-off stores. Every file carries its format, except packs: theirs is in `shuffle.json`."""

from functools import cached_property
from typing import Any

from msgspec import UNSET, Struct, UnsetType

from searchproof.analysis.passages import is_telling
from searchproof.core.jsontext import digest
from searchproof.core.search import Cost, Failure, Hit
from searchproof.core.words import is_unspaced
from searchproof.runner.models.usage import Usage

FORMAT = 1

Grid = dict[str, dict[str, float]]  # query id to pack to a score from 0 to 1


class Topic(Struct, frozen=True, omit_defaults=True):
    id: str
    query: str
    expected: str | None  # None is "open"
    params: dict[str, Any] | None = None
    answers: list[str] = []  # the passages that `expected` was joined from

    @property
    def passages(self) -> list[str]:
        """The expected answer as verbatim texts, unless it is a domain, a URL or an id."""
        text = self.expected or ""
        is_prose = is_telling(text) and (len(text.split()) > 2 or is_unspaced(text))
        return self.answers or ([text] if is_prose else [])


class Manifest(Struct, frozen=True, kw_only=True, dict=True):
    """The protocol, which every contender is collected under."""

    format: int = FORMAT
    k: int
    queries: list[Topic]

    @cached_property
    def protocol(self) -> str:
        return digest([self.k, [[topic.id, topic.query, topic.expected, topic.params] for topic in self.queries]])


class Result(Struct, frozen=True, kw_only=True):
    """One contender's answer to one query."""

    id: str
    query: str
    hits: list[Hit] = []
    latency_ms: float = 0.0
    calls: int = 0
    credits: float = 0.0
    money: float = 0.0
    partial: str | None = None
    failure: Failure | None = None
    meta: dict[str, Any] = {}

    @property
    def cost(self) -> Cost:
        return Cost(self.calls, self.credits, self.money)

    @property
    def trouble(self) -> Failure | None:
        """The failure, or the reason why the answer is partial. None if the answer is complete."""
        return self.failure or (Failure("partial", self.partial) if self.partial else None)


class Dump(Struct, frozen=True, kw_only=True):
    """One contender's answers to every query."""

    format: int = FORMAT
    contender: str
    kind: str
    protocol: str
    setup: str  # a digest of the target's table
    priced: bool  # whether a cost of 0 means free, rather than unknown
    date: str
    results: list[Result]


class PackHit(Struct, frozen=True, forbid_unknown_fields=True):
    """A hit as judges see it."""

    rank: int
    url: str
    title: str
    snippet: str


Pack = list[list[PackHit]]


class Shuffle(Struct, frozen=True, kw_only=True):
    """The facts about the packs that give no contender away."""

    format: int = FORMAT
    id: str
    protocol: str
    snippet_chars: int
    clip: int | None
    packs: dict[str, str]  # each one's digest
    whole_passages: bool = False  # `snippet_chars` applies only to web pages
    context_chars: int | None = None


class Key(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    shuffle: str
    packs: dict[str, str]  # pack to contender
    dumps: dict[str, str]  # pack to the digest of the results that it was made from


class Grading(Struct, frozen=True):
    """How a judge was told to read its judgments, so that `reveal` reads them in the same way."""

    grade_field: str | None = None
    grades: tuple[tuple[str, float], ...] = ()


class JudgeScores(Struct, frozen=True, kw_only=True):
    """One judge's scores."""

    format: int = FORMAT
    shuffle: str
    judge: str  # as it is named to --judge, with any path relative to the bake-off's folder
    scores: Grid = {}
    declined: list[str] = []  # the queries that this judge leaves to others
    usage: Usage | None = None
    grading: Grading | UnsetType = UNSET


class Frozen(Struct, frozen=True, kw_only=True):
    """The scores as they stood when the key was opened."""

    format: int = FORMAT
    shuffle: str
    date: str
    judges: list[JudgeScores]
    uncut: list[JudgeScores]  # the automatic judges' scores for the lists before they were cut


def results_digest(dump: Dump) -> str:
    """Returns a digest of named fields only, so that old keys still fit after `Result` gains a field."""
    return digest(
        [[result.id, result.latency_ms, [[hit.id, hit.fields] for hit in result.hits]] for result in dump.results]
    )
