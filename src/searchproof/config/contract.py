"""Settings of the contract commands."""

import re
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from searchproof.config.common import Reporting, Targeted, parse_headers
from searchproof.config.declare import setting, settings
from searchproof.config.values import Depth, Positive
from searchproof.core.errors import InputError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class RankingRule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where an answer's hits are, and how far a score may drift."""

    hits: str = "$.results"
    id: str = "id"
    score: str = "score"
    tolerance: Annotated[float, Meta(ge=0, le=1e300)] = 1e-6
    record_depth: Depth | None = None
    depth_arg: str = "k"  # the argument that asks for more hits


class SuiteTable(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`[contract.suites.NAME]`: `cases` with `call` or `http`, or the short form, `queries` with `target`."""

    cases: Path | None = None
    call: Any = None  # "python:module:function", "command:PROGRAM", or from Python the function itself
    http: str | None = None
    body: Any = None
    select: str | None = None
    http_select: str | None = None
    ignore: list[str] | str = []
    ranking: RankingRule | None = None
    record_depth: Depth | None = None
    queries: Path | None = None
    target: Any = None
    k: Depth | None = None


def _parse_period(given: Any, _: Path) -> float:
    period = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhd])", str(given).strip().lower())
    if not period or not float(period[1]):
        raise InputError(f'--every "{given}" is not a period.', "Write it like 30s, 15m, 6h or 1d.")
    return float(period[1]) * _SECONDS[period[2]]


@settings
class ContractSettings(Reporting):
    """What every contract command has."""

    dir: Path = setting(Path("contract"), "The folder of golden files.", "DIR")
    suites: dict[str, SuiteTable] = setting({}, "Suites by name.", form="key")


@settings
class SuiteSettings(ContractSettings):
    only: tuple[str, ...] = setting((), "Just these suites.", "A,B", commas=True)


@settings
class ReplaySettings(SuiteSettings, Targeted):
    """A command that runs the suites' cases."""

    base: str | None = setting(None, "Ask this deploy over HTTP: a URL, or a target's name.", "URL|NAME")
    header: tuple[tuple[str, str], ...] = setting(
        (), "A header for --base; ${NAME} is filled in.", "'NAME: VALUE'", aliases=("headers",), parse=parse_headers
    )
    command: str | None = setting(None, "Ask this port, a program that speaks JSON lines.", "'PROGRAM ARGS'")
    timeout_s: Positive | None = setting(None, "Seconds to wait for one answer.  [default: the target's]")
    dataset: Path | None = setting(None, "The data behind the answers; its hash is part of the contract.")
    dataset_sha256: str | None = setting(None, "The hash that the dataset must have.", form="key")


@settings
class RecordSettings(ReplaySettings):
    """Record what each suite answers, as golden files."""


@settings
class CheckSettings(ReplaySettings):
    """Check that every recorded answer still holds."""

    strict: bool = setting(False, "Demand the same canonical bytes: no ties, no tolerance, and 1 is not 1.0.")


@settings
class ReviewSettings(SuiteSettings):
    """Show the last check's changes, worst first."""


@settings
class AcceptSettings(SuiteSettings):
    """Take the reviewed changes into the contract."""


@settings
class CanarySettings(CheckSettings):
    """Replay the contract against a deploy, once or on a schedule."""

    every: float | None = setting(None, "Replay at this period until stopped.", "6h", parse=_parse_period)
    webhook: str | None = setting(None, "POST here when the state changes; ${NAME} is filled in.", "URL")
    history: Path | None = setting(None, "The file of past rounds.  [default: history.jsonl in --out]")


@settings
class OpenapiSettings(SuiteSettings):
    """Infer openapi.json from the recorded HTTP answers."""


@settings
class LockSettings(ContractSettings):
    """Write vendor.lock.json, with each contract file's hash."""

    release: str | None = setting(None, "The release that the contract came from.  [default: git describe]", "NAME")


@settings
class VerifyLockSettings(ContractSettings):
    """Name any contract file that differs from the lock."""
