"""A case is a query, and what a right answer to it looks like."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, TypeAlias

from searchproof.analysis.corpus import Wanted
from searchproof.core.report import Finding
from searchproof.core.words import is_unspaced, word_spans
from searchproof.proofs.recall.cases.perturb.tokens import token_spans

STACKED = "+"  # joins the behaviours of one attack


class Case(Wanted, frozen=True, gc=False, omit_defaults=True):
    behavior: str | None = None
    rules: tuple[str, ...] = ()  # the profile's rules that changed the query
    params: dict[str, Any] | None = None
    origin: str | None = None  # an attack's file and line
    tags: dict[str, str] | None = None  # an attack's other columns, for `--by`

    @property
    def behaviors(self) -> list[str]:
        stacked = self.behavior.split(STACKED) if self.behavior else []
        return list(dict.fromkeys(stacked)) if all(stacked) else [self.behavior or ""]  # "c++" is one name

    @property
    def name(self) -> str:
        """The name under which a finding lists the case."""
        return self.row or self.origin or self.query


@dataclass(frozen=True)
class Plan:
    """The cases of one run, with the notes, metrics and findings that came from making them."""

    cases: list[Case]
    notes: list[str] = field(default_factory=list)  # for the headline
    metrics: Mapping[str, Any] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    provenance: Mapping[str, Any] = field(default_factory=dict)
    is_sample: bool = True  # other cases might have been drawn
    is_partial: bool = False  # a budget had no room for all of the cases
    for_rows: Callable[[Set[str]], list[Case]] | None = None  # makes cases for rows that a baseline lacks, by their ids


Planner: TypeAlias = Callable[[list[Case] | None], Plan]  # given a baseline's cases, it replays those


def first_words(text: str, most: int) -> tuple[str, bool]:
    """Returns the text up to the end of its first `most` words, and whether anything was left out.

    What is written without a space, such as d'entretien or 4.2.17, is kept whole.
    """
    spans = word_spans(text)
    for (start, end), (following, _) in pairwise(spans[most - 1 :]):
        gap = text[end:following]
        if any(map(str.isspace, gap)) or is_unspaced(text[start]) or is_unspaced(text[following]):
            return text[: start + token_spans(text[start:following])[0][1]], True  # with the end of C++
    return text, False
