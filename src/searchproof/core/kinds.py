"""What is known about each kind of finding. `kinds.toml` declares them all."""

import tomllib
from enum import StrEnum
from functools import cache
from importlib.resources import files

from msgspec import Struct, convert

from searchproof.core.report import Finding


class Role(StrEnum):
    CAUSE = "cause"  # it was shown, by an experiment or by direct evidence
    SLICE = "slice"  # what the failing cases share: a correlation
    SYMPTOM = "symptom"  # it says only that something failed
    WARNING = "warning"  # a reason to doubt the verdict, or why there is none
    NOTE = "note"  # it is left to the proof's own report


class FindingKind(Struct, frozen=True, forbid_unknown_fields=True):
    role: Role
    means: str
    next: str
    data: tuple[str, ...] = ()  # its keys, beyond those that the reference lists for a whole proof
    values: dict[str, tuple[str, ...]] = {}  # of the keys that have only a few
    forbidden: bool = False  # it is about hits that must not be shown, which do the most harm
    usual: bool = False  # a sound engine has some of it, so it is news only where a gate fails
    may_follow: bool = False  # another cause may bring it about, and then takes its place
    of_rows: bool = False  # its ids are rows that it has befallen, so what they share may say why
    key: tuple[str, ...] = ()  # two findings of this kind are one if they agree in these keys of their data
    joins: str | None = None  # the kind that another proof has for the same fault
    spoilt_by: tuple[str, ...] = ()  # beside a cause of one of these kinds, its measurement shows nothing of its own
    cause_hints: tuple[str, ...] = ()  # with one of these as its `hint`, a symptom is direct evidence of a cause


@cache
def kinds() -> dict[str, FindingKind]:
    by_role = tomllib.loads(files("searchproof.core").joinpath("kinds.toml").read_text(encoding="utf-8"))
    return {
        name: convert(fields | {"role": role}, FindingKind)
        for role, declared in by_role.items()
        for name, fields in declared.items()
    }


def kind_of(finding: Finding) -> FindingKind:
    """A rule of the user's own may have any name, and is known by its `condition`."""
    return kinds()["own-rule" if "condition" in finding.data else finding.kind]


def role_of(finding: Finding) -> Role:
    kind = kind_of(finding)
    return Role.CAUSE if finding.data.get("hint") in kind.cause_hints else kind.role
