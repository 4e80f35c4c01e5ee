"""Settings of the bake-off commands."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from searchproof.config.common import (
    MODEL_TOKENS,
    KnowsTargets,
    ReadsJudgments,
    ReadsQueries,
    Reporting,
    TargetName,
    Unused,
    because,
    parse_target,
)
from searchproof.config.declare import option, setting, settings
from searchproof.config.judges import FORMS, JUDGES, file_of, kind_of
from searchproof.config.values import Count, Depth, Money, Natural, Port, convert
from searchproof.core.frameworks import as_search


def _parse_contenders(given: list[Any], base: Path) -> tuple[tuple[str, TargetName], ...]:
    """Each as (name, target). A function goes by its own name, and a mapping names its targets."""
    pairs: list[tuple[Any, Any]] = []
    for contender in given:
        if isinstance(contender, Mapping):
            pairs += contender.items()
        else:
            pairs.append((getattr(as_search(contender), "__name__", contender), contender))
    return tuple((str(name), parse_target(target, base)) for name, target in pairs)


def _parse_judges(given: list[Any], base: Path) -> tuple[TargetName, ...]:
    def located(judge: Any) -> TargetName:
        if callable(judge):
            return judge  # type: ignore[no-any-return]
        if reads := file_of(str(judge)):
            kind, path = reads
            return f"{kind}:{convert(path, Path, base, 'the judge')}"
        return str(judge)

    return tuple(map(located, given))


@settings
class BakeoffSettings(Reporting, ReadsQueries):
    dir: Path = option(Path("bakeoff"), "The bake-off's folder.", "DIR")
    queries: Path | None = setting(None, "The queries: one a line, or a table with id, query and expected.", rows=True)
    expected: Path | None = setting(
        None, 'Line for line with the queries: a domain, a URL, an id, or "open".', standby=True
    )
    contenders: tuple[tuple[str, TargetName], ...] = option(
        (), "The targets that contend.", "A,B", commas=True, parse=_parse_contenders, standby=True
    )

    weighs_queries: ClassVar[bool] = False

    def unused(self) -> Unused:
        yield from self.unused_without(self.queries)
        if self.queries is None:
            yield from because("it goes line for line with --queries, which was not given", "expected")


@settings
class CollectSettings(BakeoffSettings, KnowsTargets):
    """Collect each contender's results.

    Running it again asks only for what is still missing, so nothing is paid for twice.
    """

    names: tuple[str, ...] = setting((), "The contenders to collect now.  [default: all]", "NAME", form="positional")
    k: Depth = setting(10, "How many hits to ask for.")
    max_cost: Money | None = setting(None, "Stop before this run spends more than this.")
    fresh: bool = setting(False, "Ask every query again, under the queries and k as they are now.")

    selects_rows: ClassVar[bool] = False


@settings
class BlindSettings(BakeoffSettings):
    """Shuffle the results into anonymous packs."""

    clip: Depth | None = setting(None, "Show judges at most this many hits of each list.", "K")
    snippet_chars: Natural | None = setting(
        None, "Cut each hit's text to this many characters.  [default: 160 for a web page; a passage is not cut]"
    )
    context_chars: Count | None = setting(None, "Cut each list at this many characters, and not to an equal count.")
    force: bool = setting(False, "Shuffle again although judging has begun. Its scores are set aside.")

    @property
    def whole_passages(self) -> bool:
        return self.snippet_chars is None

    @property
    def snippet_length(self) -> int:
        return 160 if self.snippet_chars is None else self.snippet_chars


@settings
class JudgeSettings(BakeoffSettings, ReadsJudgments):
    """Score the packs, without the key."""

    judge: tuple[TargetName, ...] = setting(
        (), f"One of: {FORMS}. A person may give a name, as in human:NAME.", "J", parse=_parse_judges
    )
    rubric: Path | None = setting(None, "A text file with the question that people and models are asked.")
    port: Port = setting(0, "The port of the human judge's page; 0 picks a free one.", standby=True)
    base_url: str | None = setting(None, "A model judge's server, if not the provider's own.", "URL", standby=True)
    input_price: Money | None = setting(None, "What a million tokens sent to the model cost.", standby=True)
    output_price: Money | None = setting(None, "What a million tokens from the model cost.", standby=True)
    max_tokens: Count = setting(MODEL_TOKENS, "The most tokens in a model's reply, with its reasoning.", standby=True)
    judge_timeout_s: Count = setting(120, "How long a model or a function may take over one list.", standby=True)

    def unused(self) -> Unused:
        yield from super().unused()
        yield from because("a judge never learns who contends", "contenders")
        kinds = [JUDGES["python"] if callable(judge) else kind_of(judge) for judge in self.judge]
        if JUDGES["qrels"] not in kinds:
            yield from because("no judge reads judgments", "grade_field", "grades")
        if kinds and JUDGES["human"] not in kinds:
            yield from because("no judge is human", "port")
        if kinds and not any(kind.model or kind == JUDGES["human"] for kind in kinds):
            yield from because("no judge is human or a model", "rubric")
        if kinds and not any(kind.model for kind in kinds):
            yield from because("no judge is a model", "base_url", "input_price", "output_price", "max_tokens")
            if JUDGES["python"] not in kinds:
                yield from because("no judge is a model or a function", "judge_timeout_s")


@settings
class RevealSettings(BakeoffSettings):
    """Open the key, and name the best contender."""

    partial: bool = setting(False, "Go on although scores are missing.")

    def unused(self) -> Unused:
        yield from super().unused()
        yield from because("the key already says who contended", "contenders")
