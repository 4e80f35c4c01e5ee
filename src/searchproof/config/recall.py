"""Settings of the recall harnesses."""

from pathlib import Path
from typing import Any, ClassVar

from searchproof.config.cluster import Clustered
from searchproof.config.common import AllowsLag, Reporting, Targeted, TrustsExport, Unused, because
from searchproof.config.declare import flag_for, option, setting, settings
from searchproof.config.values import Count, Depth, Natural, Share, convert, named_values
from searchproof.core.errors import InputError
from searchproof.core.search import Match, as_text

PROFILES = ("english", "gurmukhi-roman")
EVERY_BEHAVIOR = "*"
_MAKE_CASES = ("sample", "sections", "where", "seed", "max_words", "profile", "typos", "behavior", "stack")


def _parse_profile(value: Any, base: Path) -> str | Path:
    return str(value) if value in PROFILES else convert(value, Path, base, "the profile")


def _parse_sections(ranges: list[Any], _: Path) -> tuple[str, ...]:
    return tuple(map(as_text, ranges))


def _parse_floors(floors: list[Any], base: Path) -> tuple[tuple[str, float], ...]:
    def split(floor: str) -> tuple[str, str]:
        name, _equals, share = floor.rpartition("=")
        return name.strip() or EVERY_BEHAVIOR, share.strip()

    pairs = named_values(floors, split)
    if len(dict(pairs)) < len(pairs):
        raise InputError("--min-by-behavior gives one behaviour two floors.", "Keep one of them.")
    shape: Any = Share
    return tuple((name, convert(share, shape, base, f'the floor for "{name}"')) for name, share in pairs)


@settings
class RecallSettings(Clustered, Targeted, Reporting, TrustsExport, AllowsLag):
    sample: Count | None = setting(None, "Run this many cases, chosen by the seed.")
    sections: tuple[str, ...] = setting(
        (), "Probe only the rows in these sections.", "FIRST-LAST", commas=True, parse=_parse_sections
    )
    k: Depth = setting(10, "How many hits to ask for; never fewer than three.")
    match: Match = setting(
        "words", "What is right: any hit with the row's words, the id of any row with those words, or its own id alone."
    )
    by: tuple[str, ...] = option((), "Give pass rates by this column.", "FIELD", commas=True)
    min_pass_at_1: Share | None = option(None, "Fail if fewer than this share come first.")
    min_pass_at_3: Share | None = option(None, "Fail if fewer than this share reach the top three.")
    save_baseline: Path | None = setting(
        None, "Store each case with its query and rank.", writes=r'"proof": ?"recall\.'
    )
    baseline: Path | None = option(None, "Replay the queries stored here, and list what was lost and gained.")
    max_lost: Natural = option(0, "Fail if more cases than this are lost against the baseline.")
    fail_on_net_loss: bool = option(False, "Fail only if more cases are lost than gained, in place of --max-lost.")
    resume: bool = option(False, "Finish the run in --out, and send only the queries that it lacks an answer to.")

    compares_days: ClassVar[bool] = True

    def unused(self) -> Unused:
        if not (self.baseline or self.save_baseline or self.recording or self.control):
            yield from because(
                "there is no --baseline to lose cases against",
                "max_lost",
                "fail_on_net_loss",
                "max_retired",
                "max_pending",
            )
        elif not self.live:
            yield from because("it needs --live", "max_retired", "max_pending")

    @property
    def limits_lost(self) -> bool:
        """Whether `max_lost` is a gate. Beside `fail_on_net_loss`, it is one only if it was written as near."""
        if not self.fail_on_net_loss:
            return True
        own, other = self.origins.get("max_lost"), self.origins.get("fail_on_net_loss")
        return own is not None and (other is None or own.distance <= other.distance)

    @property
    def case_flags(self) -> list[str]:
        """The flags that choose or make cases. They do nothing while a baseline's cases are replayed."""
        return [flag_for(name) for name in _MAKE_CASES if self._is_flag(name)]


@settings
class CapabilitiesSettings(Clustered, Targeted, Reporting):
    """Find out what the engine can do: stems, typos, prefixes, which columns it searches, and more."""

    synonyms: Path | None = setting(None, "Synonyms to try, with a comma between them and a group on each line.")
    require: tuple[str, ...] = option(
        (), "Fail if one of these works for under half of its pairs.", "A,B", commas=True, gate=True
    )
    save_baseline: Path | None = setting(None, "Store each capability's rate.", writes=r'"proof": ?"recall\.capab')
    baseline: Path | None = option(None, "Fail if a capability has fallen significantly since this was stored.")
    match: Match = setting("words", "What is right: any hit with the row's words, or only the id of such a row.")

    compares_days: ClassVar[bool] = True


@settings
class RoundtripSettings(RecallSettings):
    """Type each row's own text, and see whether it comes back."""

    max_words: Count | None = setting(None, "Type only the first N words of each row.")


@settings
class CasualSettings(RecallSettings):
    """Type the start of each row as someone half-remembers it."""

    sample: Count = setting(600, "Probe this many rows, chosen by the seed.")
    profile: str | Path | None = setting(
        None,
        "How people misquote: english, gurmukhi-roman or a TOML file.  [default: the one that suits the corpus]",
        "NAME|FILE",
        parse=_parse_profile,
    )
    max_words: Count = setting(6, "Type the first N words of each row.")
    typos: Natural = setting(0, "Add this many keyboard slips to each case.")


@settings
class ChaosSettings(RecallSettings):
    """Type messy queries, from attack files or generated from the corpus."""

    files: tuple[Path, ...] = setting((), "Attack files, or globs.", "FILE", form="positional")
    sample: Count | None = setting(None, "Run this many attacks.  [default: all in the files, or 600 generated]")
    behavior: tuple[str, ...] = setting((), "Run only these behaviours.", "A,B", commas=True)
    stack: Count = setting(1, "Apply this many behaviours to each generated attack.")
    save_attacks: Path | None = setting(
        None, "Write the attacks out as JSON lines, for editing.", writes=r'\A\{"agent":"'
    )
    section_tolerance: Natural | None = setting(
        None,
        "How many sections from the expected one a hit may lie.  [default: 1 if they are numbers, or else 0]",
        standby=True,
    )
    min_by_behavior: tuple[tuple[str, float], ...] = option(
        (),
        "Fail if fewer of a behaviour's cases reach the top three. A bare share is for every behaviour.",
        "[NAME=]X",
        commas=True,
        parse=_parse_floors,
        gate=True,
    )

    def unused(self) -> Unused:
        yield from super().unused()
        if self.files:
            yield from because("it is for generated attacks, and attack files were named", "where")
            if self.stack > 1:
                yield from because("it is for generated attacks, and attack files were named", "stack")
        elif not self.baseline:
            yield from because("generated attacks expect a row, and no section", "section_tolerance")
