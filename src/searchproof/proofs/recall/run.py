"""The state of one recall run: its criteria, and everything that its report is built from."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from searchproof.analysis.churn import Churn
from searchproof.config.recall import EVERY_BEHAVIOR, RecallSettings
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.report import Finding
from searchproof.proofs.recall.baseline.file import Baseline, Stamp
from searchproof.proofs.recall.baseline.fresh import FreshGroup
from searchproof.proofs.recall.baseline.retired import Retirement
from searchproof.proofs.recall.cases.case import Case, Plan
from searchproof.proofs.recall.scoring import Results
from searchproof.targets.spec import TargetSpec


@dataclass(frozen=True)
class Criteria:
    """The criteria that differ between the three recall commands."""

    top: int = 1  # a case below this rank is a miss, to be explained
    types_own_text: bool = False
    section_tolerance: int | None = None
    behavior_floors: Mapping[str, float] = field(default_factory=dict)

    def check_floors(self, cases: Iterable[Case]) -> None:
        """Raises if a floor names a behaviour that no case has, since that floor would test nothing."""
        if named := self.behavior_floors.keys() - {EVERY_BEHAVIOR}:
            present = {name for case in cases for name in case.behaviors}
            if unknown := named - present:
                name = min(unknown)
                raise InputError(f'a floor is set for "{name}", but no case is of it.', did_you_mean(name, present))


class CaseSet(NamedTuple):
    """The plan's first cases are the baseline's, if there is one. The fresh groups follow."""

    plan: Plan
    baseline: Baseline | None
    fresh: Sequence[FreshGroup] = ()


@dataclass(frozen=True)
class RecallRun:
    settings: RecallSettings
    criteria: Criteria
    stamp: Stamp
    plan: Plan
    baseline: Baseline | None
    results: Results
    alike: Sequence[int]  # for each case, the rows that its words cannot tell apart
    churn: Churn | None = None  # with --live and a corpus
    retirement: Retirement | None = None
    data_has_changed: bool = False  # since the baseline, as far as is known, and `live` allows for that
    fresh: Sequence[FreshGroup] = ()
    absent: Set[str] = frozenset()  # those of the fresh rows that are shown not to be indexed
    shown: Sequence[Finding] = ()  # the faults that rows show when they are asked for by their own text
    target: TargetSpec | None = None  # if it answered well enough for experiments
    finds_nothing: bool = False  # the target returned no hits, even for rows typed exactly

    @property
    def ambiguous(self) -> int:
        """The number of cases whose words several rows hold."""
        return sum(case.part and rows > 1 for case, rows in zip(self.plan.cases, self.alike, strict=True))
