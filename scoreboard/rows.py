"""A row of the board, and what makes its result right."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from scoreboard.build import Build
from searchproof.core.report import Finding, Verdict

_SPARE_IDS = 3  # a finding that lists everything names nothing


@dataclass(frozen=True)
class Cause:
    """What a finding must have in order to point at a fault. Its examples do not count."""

    says: str = ""  # a regular expression, sought in "kind: message"
    names: tuple[str, ...] = ()  # ids that it must list, with few others

    def is_told_by(self, finding: Finding) -> bool:
        listed = set(finding.ids)
        named = not self.names or (listed >= set(self.names) and len(listed) <= len(self.names) + _SPARE_IDS)
        return named and re.search(self.says, f"{finding.kind}: {finding.message}") is not None


@dataclass(frozen=True)
class Row:
    name: str
    story: str
    build: Build
    expected: Verdict
    cause: Cause | None = None


def fault(name: str, story: str, build: Build, says: str = "", names: Iterable[str] = ()) -> Row:
    cause = Cause(says, tuple(names))
    assert cause != Cause(), f"{name} must declare what points at its cause"
    return Row(name, story, build, Verdict.FAIL, cause)


def harmless(name: str, story: str, build: Build) -> Row:
    return Row(name, story, build, Verdict.PASS)


def outage(name: str, story: str, build: Build) -> Row:
    return Row(name, story, build, Verdict.INCONCLUSIVE)
