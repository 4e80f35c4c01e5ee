"""Settings of the contract commands."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, cast

from msgspec import Meta, Struct

from searchproof.config.common import (
    AllowsLag,
    CorpusSettings,
    ReadsQueries,
    Reporting,
    Targeted,
    TrustsExport,
    Unused,
    because,
    parse_headers,
)
from searchproof.config.declare import option, setting, settings
from searchproof.config.values import Depth, Positive, Share
from searchproof.core.errors import InputError

Endpoint = Literal["own", "base", "command", "target"]  # "own" is each suite's own call or target

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


class RankingRule(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where an answer's hits are, and how far a score may drift."""

    hits: str = "$.results"
    id: str = "id"
    score: str = "score"
    tolerance: Annotated[float, Meta(ge=0, le=1e300)] | None = None  # absolute; without one, ties are relative
    relative_tolerance: Share | None = None
    margin: Share | None = None  # on live data, scores that are closer than this share may change places
    true_ties: bool | None = None  # for a suite with no target to say so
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


@dataclass(frozen=True)
class Site:
    """What the rules' settings say of the site, from which a comparison with a control makes its own cases."""

    queries: Path | None = None  # the log
    filters: tuple[str, ...] = ()
    sorts: tuple[tuple[str, str], ...] = ()
    paging: bool = False


@settings
class ContractSettings(Reporting):
    """What every contract command has."""

    dir: Path = option(Path("contract"), "The folder of golden files.", "DIR")
    suites: dict[str, SuiteTable] = setting({}, "Suites by name.", form="key")


@settings
class SuiteSettings(ContractSettings):
    only: tuple[str, ...] = setting((), "Just these suites.", "A,B", commas=True)


@settings
class CaseSettings(SuiteSettings, ReadsQueries):
    """A command that reads the suites' cases."""

    weighs_queries: ClassVar[bool] = False

    def unused(self) -> Unused:
        yield from self.unused_without(any(suite.queries for suite in self.suites.values()))


@settings
class ReplaySettings(CaseSettings, Targeted):
    """A command that runs the suites' cases."""

    base: str | None = option(None, "Ask this deploy over HTTP: a URL, or a target's name.", "URL|NAME")
    header: tuple[tuple[str, str], ...] = option(
        (),
        "A header for --base; ${NAME} is filled in.",
        "'NAME: VALUE'",
        aliases=("headers",),
        parse=parse_headers,
        standby=True,
    )
    command: str | None = option(None, "Ask this program, which reads and writes JSON lines.", "'PROGRAM ARGS'")
    timeout_s: Positive | None = option(None, "Seconds to wait for one answer.  [default: the target's]")
    dataset: Path | None = setting(
        None, "The data behind the answers; its hash is part of the contract.", makes="corpus"
    )
    dataset_sha256: str | None = option(None, "The hash that the dataset must have.", form="key")

    selects_rows: ClassVar[bool] = False
    compares_days: ClassVar[bool] = True

    @property
    def endpoint(self) -> Endpoint:
        """Who is asked. A flag for one of --base, --command and --target overrides the config's choice of another."""
        chosen = [name for name in ("base", "command", "target") if self._is_chosen(name)]
        named = chosen or [name for name in ("base", "command") if getattr(self, name)]
        if len(named) > 1:
            raise InputError(
                "more than one of --base, --command and --target was given.", "Ask one endpoint at a time."
            )
        return cast("Endpoint", named[0]) if named else "own"

    @property
    def command_folder(self) -> Path:
        """The folder that `command` starts in. Like a path, it is relative to where it was written."""
        return Path() if self._is_flag("command") else self.root

    @property
    def must_ask_target(self) -> bool:
        """Whether --target would have no effect at all if no suite asked it."""
        return self.endpoint == "target" and "target" not in self.used_elsewhere

    def unused(self) -> Unused:
        yield from super().unused()
        suites = [suite for name, suite in self.suites.items() if name in self.only or not self.only]
        if not suites:
            return
        written_for_contracts = "target" in self.origins and self.origins["target"].table
        if self.endpoint == "target":
            if not any(suite.queries or suite.http for suite in suites):
                yield from because("no suite has queries or an http route by which to ask a target", "target")
        elif written_for_contracts and not any(suite.queries and not suite.target for suite in suites):
            yield from because('no suite of queries needs it; a deploy is named with base = "NAME"', "target")
        if self.endpoint == "command" or (self.endpoint == "own" and not any(suite.queries for suite in suites)):
            yield from because("nothing is asked over HTTP without --base", "header")


@settings
class RecordSettings(ReplaySettings):
    """Record what each suite answers, as golden files."""


@settings
class CheckSettings(ReplaySettings, TrustsExport, AllowsLag):
    """Check that every recorded answer still holds."""

    strict: bool = setting(False, "Demand the same canonical bytes: no ties, no tolerance, and 1 is not 1.0.")
    site: Site = field(default_factory=Site)

    def unused(self) -> Unused:
        yield from super().unused()
        if self.strict and self._is_flag("live"):
            yield from because("--strict forgives nothing", "live")
        if self.strict or not (self.live and self.corpus):
            yield from because("it needs --live and a corpus", "max_retired", "max_pending")


@settings
class ReviewSettings(CorpusSettings, SuiteSettings):
    """Show the last check's changes, worst first."""


@settings
class AcceptSettings(CaseSettings):
    """Take the reviewed changes into the contract."""


@settings
class CanarySettings(CheckSettings):
    """Replay the contract against a deploy, once or on a schedule."""

    every: float | None = option(None, "Replay at this period until stopped.", "6h", parse=_parse_period)
    webhook: str | None = option(None, "POST here when the state changes; ${NAME} is filled in.", "URL")
    history: Path | None = setting(
        None, "The file of past rounds.  [default: history.jsonl in --out]", writes='"announced":'
    )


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
