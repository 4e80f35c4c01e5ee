"""Settings of judged evaluation."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from searchproof.config.common import Reporting, Targeted, TargetName, parse_target
from searchproof.config.declare import setting, settings
from searchproof.config.values import Count, Depth, Positive, Share, convert, named_values
from searchproof.core.errors import InputError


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
class EvalSettings(Targeted, Reporting):
    """Score runs against relevance judgments, or compare two live targets.

    With QRELS and no RUN, the queries go to the target, and its run is saved and scored. With --against and no
    QRELS, it shows how much two targets' answers differ.
    """

    qrels: Any = setting(None, "The judgments: a file or a BEIR folder.", form="positional", parse=_parse_source)
    runs: tuple[tuple[str | None, Any], ...] = setting(
        (), "The runs to score. The others are compared with the first.", "RUN", form="positional", parse=_parse_runs
    )
    measures: tuple[str, ...] = setting(
        (),
        "A measure, such as nDCG@10, 'AP(rel=2)' or map.  [default: nDCG@10, AP, RR, P@10, R@100]",
        "M",
        aliases=("m", "measure"),
        parse=lambda values, _: tuple(map(str, values)),
    )
    rel: Positive = setting(1, "The lowest grade that is relevant, where a measure does not say.", aliases=("l",))
    depth: Count | None = setting(None, "Score only this many documents for each query.", aliases=("M",))
    min: tuple[tuple[str, float], ...] = setting((), "Fail if a run scores under this.", "M=X", parse=_parse_floors)
    baseline: Any = setting(None, "A run to compare with. A significant loss fails.", "RUN", parse=_parse_source)
    fail_on_loss: bool | None = setting(None, "Fail on a significant loss to the first run.")
    per_query: bool = setting(False, "Show each query's values too.", aliases=("q",))
    format: Literal["table", "csv", "trec"] = setting("table", "What to print; trec is trec_eval's three columns.")

    queries: Path | None = setting(None, "The queries to ask: one a line, or a table with id, query and count.")
    k: Depth | None = setting(None, "How many hits to ask for.  [default: what the measures need; 10 without QRELS]")
    against: TargetName | None = setting(None, "A target to compare with, asked in step.", "T", parse=parse_target)
    min_rbo: Share | None = setting(None, "Without QRELS: fail if the rank-biased overlap is under this.")
    max_top_changed: Share | None = setting(None, "Without QRELS: fail if a larger share has a new top hit.")
    max_newly_empty: Share | None = setting(None, "Without QRELS: fail if a larger share now finds nothing.")
    max_movers: Share | None = setting(None, "Without QRELS: fail if a larger share has an overlap under 0.5.")
