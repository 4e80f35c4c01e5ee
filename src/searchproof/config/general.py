"""Settings of the commands that belong to no one proof."""

from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import Any, ClassVar

from searchproof.config.cluster import Clustered
from searchproof.config.common import (
    MODEL_TOKENS,
    RUN,
    AllowsLag,
    CorpusSettings,
    Exporting,
    ReadsQueries,
    Reporting,
    Targeted,
    TargetName,
    TrustsExport,
    Unused,
    because,
    parse_target,
)
from searchproof.config.declare import option, setting, settings
from searchproof.config.file import Config
from searchproof.config.values import Count, Depth, Money, Natural, named_values, refuse_repeated_names
from searchproof.core.errors import InputError
from searchproof.core.jsontext import typed_text
from searchproof.core.search import as_text


def _parse_params(given: list[Any], _: Path) -> tuple[tuple[str, Any], ...]:
    def split(pair: str) -> tuple[str, Any]:
        name, equals, value = pair.partition("=")
        if not name or not equals:
            raise InputError(f'--param "{pair}" is not a name and a value.', "Write it like --param tenant=acme.")
        return name, typed_text(value) if value else None

    pairs = named_values(given, split)
    refuse_repeated_names((name for name, _ in pairs), "--param")
    return tuple(pairs)


@settings
class QuerySettings(Targeted, Reporting):
    """Send one query, and show the hits as searchproof reads them."""

    text: str | None = setting(None, "The query.", form="positional", may_be_empty=True)
    k: Depth = setting(10, "How many hits to ask for.")
    offset: Natural = setting(0, "How many hits to pass over, for a later page.")
    against: TargetName | None = option(
        None, "Ask this target too, and show the two answers side by side.", "T", parse=parse_target
    )
    param: tuple[tuple[str, Any], ...] = setting(
        (), "A parameter of the query. With no value, it is left out of the request.", "NAME=VALUE", parse=_parse_params
    )

    selects_rows: ClassVar[bool] = False

    @property
    def chosen_control(self) -> TargetName | None:
        """At the config's top level, `against` is for the commands that give a verdict."""
        return self.against if "against" in self.origins and self.origins["against"].table != "" else None

    def unused(self) -> Unused:
        yield from super().unused()
        if self.chosen_control is None:
            yield from because("at the top level it is for eval and run", "against")


@settings
class WhySettings(Targeted, Reporting):
    """Find out by experiment why a query does not find a row."""

    text: str | None = setting(None, "The query.", form="positional")
    expect: str | None = setting(
        None, "The id of the row that it should find.", "ID", parse=lambda value, _: as_text(value).strip()
    )
    param: tuple[tuple[str, Any], ...] = setting((), "A parameter of the query.", "NAME=VALUE", parse=_parse_params)

    selects_rows: ClassVar[bool] = False


@settings
class QuestionsSettings(CorpusSettings, Reporting, ReadsQueries):
    """Have a model write questions with verbatim answers, for eval --questions.

    Its replies are cached, so running it again pays only for what is still missing.
    """

    output: Path | None = setting(
        None, "The file to write, as JSON lines.", form="positional", writes=r'"origin": ?"model-written"'
    )
    model: str | None = setting(None, "The model: openai:MODEL or anthropic:MODEL.", "M")
    examples: Path | None = setting(None, "Questions that people really asked, whose style the model follows.")
    sample: Count = setting(100, "How many passages to ask for a question about.")
    base_url: str | None = setting(None, "The model's server, if not the provider's own.", "URL")
    input_price: Money | None = setting(None, "What a million tokens sent to the model cost.")
    output_price: Money | None = setting(None, "What a million tokens from the model cost.")
    max_tokens: Count = setting(MODEL_TOKENS, "The most tokens in a model's reply, with its reasoning.")
    model_timeout_s: Count = setting(120, "How long the model may take over one passage.")

    weighs_queries: ClassVar[bool] = False

    def unused(self) -> Unused:
        yield from self.unused_without(self.examples)


@settings
class ListsProofs(Clustered, Targeted, Reporting, TrustsExport, AllowsLag):
    """A command that works on the proofs listed under `[run]`."""

    proofs: tuple[str, ...] = setting((), "The proofs, such as recall.casual.", "A,B", commas=True)
    recording: Path | None = option(None, "The folder for each baseline that has no key of its own.", "DIR")
    budget: Count | None = option(None, "The most queries to send. They go where a fault is likeliest to show.")
    # What each proof's own settings are made from.
    given: Mapping[str, Any] = field(default_factory=dict)
    file: Config | None = None

    compares_days: ClassVar[bool] = True


@settings
class RunSettings(ListsProofs):
    """Run the proofs listed in searchproof.toml, for one verdict."""

    against: TargetName | None = option(
        None, "Compare with this target, such as production, in place of any recording.", "T", parse=parse_target
    )
    allow_reorder: bool = option(False, "With --against: report a change of order alone, and pass.", standby=True)
    config_has_eval: bool = False

    @property
    def chosen_control(self) -> TargetName | None:
        """At the config's top level, `against` is for `eval` alone if the config has or lists that."""
        is_for_eval = self.config_has_eval or "eval" in self.proofs
        return self.against if self._is_chosen("against") or not is_for_eval else None

    def unused(self) -> Unused:
        if self.chosen_control is None:
            yield from because("it needs --against", "allow_reorder")
            yield from because("at the top level it is for eval", "against")
        else:
            yield from because("--against compares with no earlier day", "max_retired", "max_pending")
            yield from because("--against asks both sides in step, from here", "cluster")
            if self._is_flag("recording"):
                yield from because("--against takes its place", "recording")


@settings
class RecordAllSettings(ListsProofs):
    """Record all that the listed proofs compare with. It writes everything, or nothing."""

    accept: bool = option(False, "Replace the recording even though today's search does not pass against it.")

    @property
    def lists_its_own_proofs(self) -> bool:
        """Whether a flag lists the proofs, and the config has a list too."""
        return self._is_flag("proofs") and bool(self.file and "proofs" in self.file.tables.get(RUN, ()))


@settings
class DemoSettings(Reporting):
    """Run every proof on a sound engine, then catch a broken one."""


@settings
class ReportSettings(Exporting):
    """Render a finished run again."""

    folder: Path | None = setting(None, "The run's --out folder.", "DIR", form="positional")


@settings
class TrendSettings(Reporting):
    """Show each tracked figure over time, and where a lasting drop began."""

    track: Path | None = setting(None, "The file that runs with --track have added to.", "F", form="positional")
