"""A row of the board, and what makes its result right."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypeVar

from searchproof.core.gates import worst
from searchproof.core.report import Finding, Verdict

T = TypeVar("T")
Change: TypeAlias = Callable[[T], T]

READ_FINDINGS = 3  # a cause that is told further down is as good as untold
_SPARE_IDS = 3  # a finding that lists everything names nothing
# These say that something failed or changed, and not why. Any other finding of a run claims a cause.
_SYMPTOMS = (
    *("unexplained", "lost", "fell", "gate", "never-found", "no-results"),
    *("outranked", "ranking", "no-longer-matches", "significant-loss", "error"),
)


def unchanged(value: T) -> T:
    return value


@dataclass(frozen=True)
class Cause:
    """What a finding must have in order to point at a fault. Its wording does not count."""

    kinds: tuple[str, ...] = ()  # it must be of one of these
    data: Mapping[str, Any] = field(default_factory=dict)  # facts that it must have
    names: tuple[str, ...] = ()  # ids that it must list, with few others

    def is_told_by(self, finding: Finding) -> bool:
        if finding.kind == "weight-changed" and "what-rose" in self.kinds:
            return self._is_the_weight(finding.data)
        listed = set(finding.ids)
        named = not self.names or (listed >= set(self.names) and len(listed) <= len(self.names) + _SPARE_IDS)
        facts = [finding.data, *finding.data.get("tiers", ())]  # each tier has its own slice
        has_facts = any(
            all(name in each and each[name] == value for name, value in self.data.items()) for each in facts
        )
        return named and has_facts and (not self.kinds or finding.kind in self.kinds)

    def _is_the_weight(self, moved: Mapping[str, Any]) -> bool:
        """A weight that moved says what rose, and more: it must be that column's, and have moved that way."""
        has_grown, wanted = moved["now"] > moved["before"], self.data
        if wanted.get("by") == "field":
            return (moved["feature"] if has_grown else moved.get("beside")) == wanted["to"]
        if "value" in wanted:
            return has_grown and moved["feature"] == f"{wanted['field']} = {wanted['value']}"
        return moved["feature"] == wanted["field"] and has_grown == (wanted["direction"] == "higher")

    def __str__(self) -> str:
        facts = (f"{name}={value!r}" for name, value in self.data.items())
        return " ".join([" or ".join(self.kinds), *facts, *self.names]).strip()


def told(kind: str, **data: Any) -> Cause:
    return Cause((kind,), data)


def trait(**data: Any) -> Cause:
    """A slice that the failing cases share, or that marks the cases which a fallback tier answered."""
    return Cause(("shared-trait", "split-tiers"), data)


def lacks(capability: str, **data: Any) -> Cause:
    return told("capability-lost", capability=capability, **data)


@dataclass(frozen=True)
class Row:
    name: str
    story: str
    build: Any  # of its own site
    expected: Verdict
    cause: Cause | None = None
    also: tuple[Cause, ...] = ()  # what else is true of the fault, and may be said
    day: int = 0  # of churn since the recording
    is_a_known_miss: bool = False  # it counts as wrong in the totals, and does not fail the board
    from_the_start: bool = False  # the recording is of this build too


@dataclass(frozen=True)
class Result:
    proofs: dict[str, Verdict]
    findings: list[tuple[str, Finding]]  # the first few of each proof, or all of those that `run` merged
    ndcg: Verdict | None = None
    snapshot: Verdict | None = None
    lines: int | None = None  # that `run` printed

    @property
    def verdict(self) -> Verdict:
        return worst(self.proofs.values())

    def diagnosis(self, row: Row) -> tuple[str, Finding] | None:
        told_first = self.findings if self.lines is None else self.findings[:READ_FINDINGS]
        statements = ((proof, part) for proof, finding in told_first for part in _statements(finding))
        return next((pair for pair in statements if row.cause and row.cause.is_told_by(pair[1])), None)

    def false_causes(self, row: Row) -> list[Finding]:
        """Returns the claims of a run's findings that the row does not declare to be true."""
        if self.lines is None or self.verdict is Verdict.PASS or row.expected is Verdict.INCONCLUSIVE:
            return []
        true = [replace(cause, names=()) for cause in (row.cause, *row.also) if cause]
        statements = (part for _, finding in self.findings for part in _statements(finding))
        claims = (
            part
            for part in statements
            if part.kind not in _SYMPTOMS or (part.kind == "ranking" and "hint" in part.data)
        )
        return [claim for claim in claims if not any(cause.is_told_by(claim) for cause in true)]

    def is_right(self, row: Row) -> bool:
        is_named = row.cause is None or self.diagnosis(row) is not None
        return self.verdict is row.expected and is_named and not self.false_causes(row)


def _statements(finding: Finding) -> list[Finding]:
    """Returns a merged finding, and each part of its evidence that its message repeats."""
    evidence = (part for part in finding.data.get("evidence", ()) if part["kind"] != finding.kind)
    said = (
        Finding(part["kind"], part["message"], data=part["data"])
        for part in evidence
        if part["message"] in finding.message
    )
    return [finding, *said]


def fault(
    name: str, story: str, build: Any, cause: Cause | None = None, names: Iterable[str] = (), also: Iterable[Cause] = ()
) -> Row:
    cause = replace(cause or Cause(), names=tuple(names))
    assert cause != Cause(), f"{name} must declare what points at its cause"
    return Row(name, story, build, Verdict.FAIL, cause, tuple(also))


def harmless(name: str, story: str, build: Any, **keys: Any) -> Row:
    return Row(name, story, build, Verdict.PASS, **keys)


def outage(name: str, story: str, build: Any, **keys: Any) -> Row:
    return Row(name, story, build, Verdict.INCONCLUSIVE, **keys)
