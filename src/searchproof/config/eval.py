"""Settings of judged evaluation."""

import os
import re
from collections.abc import Mapping
from itertools import islice, product
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from searchproof.config.common import (
    MODEL_TOKENS,
    Origin,
    ReadsJudgments,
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
from searchproof.config.values import (
    Count,
    Depth,
    Money,
    Port,
    Positive,
    Share,
    convert,
    named_values,
    refuse_repeated_names,
)
from searchproof.core.errors import InputError, did_you_mean
from searchproof.core.jsontext import typed_text
from searchproof.core.search import as_text

_LIVE_LOSS = 0.005  # new rows are unjudged, and push judged ones down by about this much
_OVERLAP_GATES = ("min_rbo", "max_top_changed", "max_newly_empty", "max_movers")
_GRADERS = ("cross-encoder:MODEL", "openai:MODEL", "anthropic:MODEL", "human", "python:module:function")
_MOST_CONFIGURATIONS = 200
_START_OF_A_RUN = re.compile(r'\{"format": ?\d+, ?"kind": ?"passages"|\{"query_id":.*"rank":|\S+\s+Q0(\s+\S+){3}')


class Contender(NamedTuple):
    """One of the live configurations that are compared."""

    target: TargetName | None
    params: Mapping[str, Any] = {}  # that are added to every query
    name: str | None = None  # if the target's own will not do


def _parse_targets(value: Any, base: Path) -> Any:
    """Returns one target, or a tuple of contenders."""
    if isinstance(value, Mapping):
        return tuple(Contender(parse_target(target, base), name=str(name)) for name, target in value.items())
    targets = [parse_target(one, base) for one in (value if isinstance(value, list | tuple) else [value])]
    return targets[0] if len(targets) == 1 else tuple(map(Contender, targets))


def _parse_sweep(given: list[Any], _: Path) -> tuple[tuple[str, tuple[Any, ...]], ...]:
    def split(text: str) -> tuple[str, list[Any]]:
        name, _, values = text.partition("=")
        return name, [typed_text(value.strip()) for value in values.split(",") if value.strip()]

    pairs = named_values(given, split)
    refuse_repeated_names((name for name, _ in pairs), "--sweep")
    for name, values in pairs:
        if not (name and isinstance(values, list | tuple | range) and values):
            raise InputError(f'--sweep "{name}" has no values to try.', "Write it like --sweep boost=1,2,4.")
    return tuple((name, tuple({repr(value): value for value in values}.values())) for name, values in pairs)


def _parse_grader(value: Any, base: Path) -> TargetName:
    if callable(value):
        return value  # type: ignore[no-any-return]
    grader = convert(value, str, base, "--grader")
    kind, _, argument = grader.partition(":")
    if not any(form.partition(":")[0] == kind and (argument or ":" not in form) for form in _GRADERS):
        raise InputError(f'"{grader}" is not a grader.', did_you_mean(grader, _GRADERS))
    return grader


def _parse_source(value: Any, base: Path) -> Any:
    """A path. From Python or an inline table, a dict or a data frame is taken as it is."""
    if isinstance(value, Mapping) or hasattr(type(value), "columns"):
        return value
    return convert(value, Path, base, "the judgments or run")


def _parse_runs(values: list[Any], base: Path) -> tuple[tuple[str | None, Any], ...]:
    named: list[tuple[str | None, Any]] = []
    for value in values:
        named += [(str(name), run) for name, run in value.items()] if _names_runs(value) else [(None, value)]
    return tuple((name, _parse_source(run, base)) for name, run in named)


def _names_runs(value: Any) -> bool:
    """A run maps queries to documents; one level more maps names to runs."""
    first = next(iter(value.values()), None) if isinstance(value, Mapping) else None
    if isinstance(first, Mapping):
        return isinstance(next(iter(first.values()), None), Mapping | list | tuple)
    return isinstance(first, str | os.PathLike) or hasattr(type(first), "columns")


def _parse_floors(values: list[Any], base: Path) -> tuple[tuple[str, float], ...]:
    def split(value: str) -> tuple[str, str]:
        measure, _, floor = value.rpartition("=")
        if not measure or ")" in floor:
            raise InputError(f'--min "{value}" is not a measure and its floor.', "Write it like --min nDCG@10=0.35.")
        return measure, floor.strip()

    return tuple((name, convert(floor, float, base, f"--min {name}")) for name, floor in named_values(values, split))


@settings
class EvalSettings(Targeted, Reporting, ReadsQueries, ReadsJudgments, TrustsExport):
    """Score runs against relevance judgments or known answers, or compare two live targets.

    With QRELS and no RUN, the queries go to the target, and its run is saved and scored. With --against,
    it also shows how much two targets' answers differ. With --questions, hits are scored by their text.
    A click log may stand for QRELS, and with --grader none is needed.
    """

    qrels: Any = setting(
        None, "The judgments or a click log: a file or a BEIR folder.", form="positional", parse=_parse_source
    )
    runs: tuple[tuple[str | None, Any], ...] = option(
        (), "The runs to score. The others are compared with the first.", "RUN", form="positional", parse=_parse_runs
    )
    target: Any = option(
        None,
        "What to score: a name from the config, a URL, KIND+URL or python:module:function. Repeat it to choose one.",
        "T",
        parse=_parse_targets,
        several=True,
    )
    sweep: tuple[tuple[str, tuple[Any, ...]], ...] = option(
        (), "Try each of these values as a parameter of the target, and choose one.", "NAME=A,B,C", parse=_parse_sweep
    )
    measures: tuple[str, ...] = option(
        (),
        "A measure, such as nDCG@10, 'AP(rel=2)' or map.  "
        "[default: nDCG@10, AP, RR, P@10, R@100; for clicks, Clicks@10; with --grader, DCG@10; "
        "for --questions, Coverage@5 and others]",
        "M",
        aliases=("m", "measure"),
        parse=lambda values, _: tuple(map(str, values)),
    )
    rel: Positive = setting(1, "The lowest grade that is relevant, where a measure does not say.", aliases=("l",))
    depth: Count | None = setting(None, "Score only this many documents for each query.", aliases=("M",))
    min: tuple[tuple[str, float], ...] = option(
        (), "Fail if a run scores under this.", "M=X", parse=_parse_floors, gate=True
    )
    baseline: Any = option(None, "A run to compare with. A significant loss fails.", "RUN", parse=_parse_source)
    save_baseline: Path | None = option(
        None,
        "Save the target's run here, as a later --baseline.",
        writes=r'\A(\{"format":\d+,"kind":"passages"|\{"query_id":|\S+ Q0 \S+ \d+ \d+ searchproof)',
    )
    fail_on_loss: bool | None = option(None, "Fail on a significant loss to the first run.")
    max_loss: Share | None = option(None, "The loss in a measure that is tolerated.  [default: 0; 0.005 when live]")
    weighted: bool = setting(False, "Weigh each query by its count in --queries.")
    by: tuple[str, ...] = option(
        (), "Give the measures by this column or parameter of --queries.", "COLUMN", commas=True
    )
    per_query: bool = option(False, "Show each query's values too.", aliases=("q",))
    format: Literal["table", "csv", "trec"] = option("table", "What to print; trec is trec_eval's three columns.")

    conversion_weight: Money = setting(0, "With a click log: how many further clicks a conversion is worth.", "X")
    grader: TargetName | None = option(
        None, f"Grades the hits that have no grade: {', '.join(_GRADERS)}.", "G", parse=_parse_grader
    )
    max_grades: Count | None = option(None, "Grade at most this many hits, the weightiest first.")
    show_field: tuple[str, ...] = option((), "A further column for the grader, such as a price.", "FIELD", commas=True)
    port: Port = option(0, "The port of the human grader's page; 0 picks a free one.", standby=True)
    base_url: str | None = option(None, "A language model's server, if not the provider's own.", "URL", standby=True)
    input_price: Money | None = option(None, "What a million tokens sent to the model cost.", standby=True)
    output_price: Money | None = option(None, "What a million tokens from the model cost.", standby=True)
    max_tokens: Count = option(MODEL_TOKENS, "The most tokens in a model's reply, with its reasoning.", standby=True)
    judge_timeout_s: Count = option(120, "How long a model or a function may take over one hit.", standby=True)

    questions: Path | None = setting(
        None, "In place of QRELS: questions with their verbatim answers, their source, or both.", rows=True
    )
    context_chars: Count | None = setting(None, "With --questions: first cut each list at this many characters.")
    queries: Path | None = setting(
        None, "The queries to ask: one a line, or a table with id, query and count.", rows=True
    )
    k: Depth | None = setting(
        None, "How many hits to ask for.  [default: what the measures need; 10 for the overlap]", standby=True
    )
    against: TargetName | None = option(
        None, "A target to compare with. Each query goes to both at once.", "T", parse=parse_target
    )
    min_rbo: Share | None = option(None, "With --against: fail if the rank-biased overlap is under this.")
    max_top_changed: Share | None = option(None, "With --against: fail if a larger share has a new top hit.")
    max_newly_empty: Share | None = option(None, "Fail if a larger share of the traffic now finds nothing.")
    max_movers: Share | None = option(None, "With --against: fail if a larger share has an overlap under 0.5.")

    selects_rows: ClassVar[bool] = False
    compares_days: ClassVar[bool] = True

    @property
    def contenders(self) -> list[Contender]:
        """Each target with each combination of the sweep's values."""
        targets = self.target if isinstance(self.target, tuple) else [Contender(self.target)]
        names = [name for name, _ in self.sweep]
        combinations = [dict(zip(names, values, strict=True)) for values in product(*dict(self.sweep).values())]
        if len(targets) * len(combinations) > _MOST_CONFIGURATIONS:
            raise InputError(
                f"--sweep makes over {_MOST_CONFIGURATIONS} configurations.", "Try fewer values at a time."
            )
        return [target._replace(params=params) for target, params in product(targets, combinations)]

    @property
    def is_choosing(self) -> bool:
        """Whether live configurations contend, each asked by itself.

        The gates then hold for the one that is chosen. A floor also holds for each target that the user named.
        """
        return self.asks_target and (bool(self.sweep) or isinstance(self.target, tuple))

    def name_of(self, contender: Contender, target: str) -> str:
        params = " ".join(f"{name}={as_text(value)}" for name, value in contender.params.items())
        is_the_only_target = params and not isinstance(self.target, tuple)
        return params if is_the_only_target else f"{contender.name or target} {params}".strip()

    @property
    def grader_kind(self) -> str | None:
        return "python" if callable(self.grader) else self.grader and self.grader.partition(":")[0]

    @property
    def _has_grades(self) -> bool:
        return self.qrels is not None or self.grader is not None

    @property
    def tolerated_loss(self) -> float:
        if self.max_loss is not None:
            return self.max_loss
        return _LIVE_LOSS if self.live else 0.0

    @property
    def tolerated_shrinkage(self) -> float:
        """To record is to accept today's export, however many of the judged rows or answers have left it."""
        return 1.0 if self.is_recording else self.max_retired

    @property
    def scores_passages(self) -> bool:
        """Whether the hits are scored by their text. The flag --questions sets aside the config's judgments."""
        overrides_judgments = self._is_flag("questions") and not self._is_flag("qrels")
        return self.questions is not None and (self.qrels is None or overrides_judgments)

    @property
    def names_a_baseline(self) -> bool:
        """Whether the first run is only there to be compared with, so that no floor applies to it."""
        return self.baseline is not None or (self.against is not None and self.asks_target)

    @property
    def gates_on_loss(self) -> bool:
        by_default = self.names_a_baseline or self.max_loss is not None
        return self.gates_on_judgments and (by_default if self.fail_on_loss is None else self.fail_on_loss)

    @property
    def compares_runs(self) -> bool:
        """Whether a judged run is compared with another."""
        sides = len(self.runs) + self.asks_target + self.is_choosing
        return self.gates_on_judgments and (self.names_a_baseline or sides > 1)

    @property
    def asks_target(self) -> bool:
        """Whether queries are sent. Runs on the command line set aside the config's targets.

        A target at the config's top level is there for other proofs, and is asked only if there is no run.
        """
        if not self.runs or not (self._has_grades or self.scores_passages):
            return True
        tables = {self.origins[name].table for name in ("target", "against", "sweep") if name in self.origins}
        return None in tables or (any(tables) and not self._is_flag("runs"))

    @property
    def compares_targets(self) -> bool:
        """Whether the overlap of two live targets is measured."""
        is_a_pair = self.against is not None and not (self.scores_passages or self.is_choosing)
        return is_a_pair and (self.asks_target or self._replays_a_log)

    @property
    def scores_runs(self) -> bool:
        """Whether judged figures are given. A query log never meets the judgments of the config's own queries."""
        if not self._has_grades or self.scores_passages:
            return False
        return not (
            self._replays_a_log and (self.runs or self.baseline is not None or "queries" in self.overridden_files)
        )

    @property
    def gates_on_judgments(self) -> bool:
        return self.scores_passages or (self.scores_runs and not self._replays_a_log)

    @property
    def _replays_a_log(self) -> bool:
        """Whether flags ask to compare two targets on other queries than the config's. Its judged gates then rest."""
        if not (self._is_flag("against") and self._is_flag("queries")) or self._is_flag("qrels") or self.grader:
            return False
        assert self.queries
        own = self.overridden_files.get("queries")
        return own is None or own.resolve() != self.queries.resolve()

    @property
    def can_be_recorded(self) -> bool:
        """Whether it scores one target's answers, which a stored run can then be compared with."""
        is_alone = self.against is None and not self.runs and not self.is_choosing
        return self.gates_on_judgments and self.asks_target and is_alone

    def _unused_by_the_grades(self) -> Unused:
        if not (self.gates_on_judgments and self.asks_target):
            yield from because("it needs a live target, and judgments, clicks or a grader", "sweep", "save_baseline")
        if self.qrels is None or not self.scores_runs:
            yield from because("no judgments are read", "grade_field", "grades", "conversion_weight")
        kind = None if self.scores_passages else self.grader_kind
        if kind is None:
            yield from because("it needs --grader", "max_grades", "show_field")
        if kind != "human":
            yield from because("the grader is not human", "port")
        if kind not in ("openai", "anthropic"):
            yield from because(
                "the grader is no language model", "base_url", "input_price", "output_price", "max_tokens"
            )
        if kind not in ("openai", "anthropic", "python"):
            yield from because("the grader is no language model or function", "judge_timeout_s")

    def unused(self) -> Unused:
        if not (self.live and self.gates_on_judgments):
            yield from because("it needs --live, and judgments or questions", "max_retired")
        yield from self._unused_by_the_grades()
        if self.scores_passages:
            yield from because("--questions has the queries and their answers", "queries", "rel", "depth", "grader")
        elif not self._has_grades and self.against is None:
            return  # there is nothing to do, and the command says so
        else:
            if self.qrels is not None:
                yield "questions", f"{self.origins['qrels'].label} names judgments, and only one of the two is scored"
            yield from because("it needs --questions", "context_chars")
        is_beir = isinstance(self.qrels, Path) and self.qrels.is_dir() and self.asks_target
        yield from self.unused_without(self.queries or self.scores_passages or is_beir)
        if not self.gates_on_judgments:
            yield from because("it needs judgments", "runs", "min", "baseline", "fail_on_loss", "max_loss")
        elif not self.gates_on_loss:
            yield from because("fail_on_loss is off", "max_loss")
        if not self.scores_runs and not self.scores_passages:
            yield from because("it needs judgments", "measures", "rel", "depth", "by")
        if not self.compares_targets:
            gates = [name for name in _OVERLAP_GATES if self._is_flag(name) or not self._is_flag("qrels")]
            if self.compares_runs or (self.recording and self.can_be_recorded):
                gates = [name for name in gates if name != "max_newly_empty"]
            yield from because("it is for comparing the ids of two live targets, with --against and --queries", *gates)
        if not self.asks_target and not self.compares_targets:
            yield from because("run files are scored, and no target is asked; --depth cuts a run", "k")
            yield "against", f"{self.origins['runs'].label} names run files; to ask a target too, put it under [eval]"


def with_runs_alone(values: dict[str, Any], origins: dict[str, Origin]) -> None:
    """With questions or a grader no judgments are needed, so the first file on the command line may be a run."""
    first = values.get("qrels")
    if not (isinstance(first, Path) and origins["qrels"].table is None and values.keys() & {"questions", "grader"}):
        return
    from searchproof.files.formats import container_of  # `--help` imports this module, and reads no file
    from searchproof.files.text import read_lines

    is_text = first.is_file() and container_of(first) not in ("parquet", "spreadsheet")
    if is_text and _START_OF_A_RUN.match("".join(islice(read_lines(first), 1))):
        values["runs"], origins["runs"] = ((None, values.pop("qrels")), *values.get("runs", ())), origins.pop("qrels")
