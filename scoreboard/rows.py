"""A row of the board, and what makes its result right."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from scoreboard.build import Build
from searchproof.core.report import Finding, Verdict

_SPARE_IDS = 3  # a finding that lists everything names nothing


@dataclass(frozen=True)
class Cause:
    """What a finding must have in order to point at a fault. Its wording does not count."""

    kinds: tuple[str, ...] = ()  # it must be of one of these
    data: Mapping[str, Any] = field(default_factory=dict)  # facts that it must have
    names: tuple[str, ...] = ()  # ids that it must list, with few others

    def is_told_by(self, finding: Finding) -> bool:
        listed = set(finding.ids)
        named = not self.names or (listed >= set(self.names) and len(listed) <= len(self.names) + _SPARE_IDS)
        facts = [finding.data, *finding.data.get("tiers", ())]  # each tier has its own slice
        has_facts = any(
            all(name in each and each[name] == value for name, value in self.data.items()) for each in facts
        )
        return named and has_facts and (not self.kinds or finding.kind in self.kinds)

    def __str__(self) -> str:
        facts = (f"{name}={value!r}" for name, value in self.data.items())
        return " ".join([" or ".join(self.kinds), *facts, *self.names]).strip()


def told(kind: str, **data: Any) -> Cause:
    return Cause((kind,), data)


def trait(**data: Any) -> Cause:
    """A slice that the failing cases share, or that marks the cases which a fallback tier answered."""
    return Cause(("shared-trait", "split-tiers"), data)


@dataclass(frozen=True)
class Row:
    name: str
    story: str
    build: Build
    expected: Verdict
    cause: Cause | None = None


def fault(name: str, story: str, build: Build, cause: Cause | None = None, names: Iterable[str] = ()) -> Row:
    cause = replace(cause or Cause(), names=tuple(names))
    assert cause != Cause(), f"{name} must declare what points at its cause"
    return Row(name, story, build, Verdict.FAIL, cause)


def harmless(name: str, story: str, build: Build) -> Row:
    return Row(name, story, build, Verdict.PASS)


def outage(name: str, story: str, build: Build) -> Row:
    return Row(name, story, build, Verdict.INCONCLUSIVE)
